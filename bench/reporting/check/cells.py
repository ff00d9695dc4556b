"""Compare rows cell by cell, and keep the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...protocol.declarations import Tolerance
from ...protocol.stages import TABLES
from ...runs.differences import shown
from ...runs.schema import Results


@dataclass
class Verdict:
    """The lines that a check prints, and its counts."""

    lines: list[str] = field(default_factory=list)
    passed: int = 0
    failed: int = 0

    def add(self, holds: bool, text: str) -> None:
        self.passed, self.failed = self.passed + holds, self.failed + (not holds)
        self.lines.append(f"{'ok  ' if holds else 'FAIL'} {text}")

    def note(self, text: str) -> None:
        self.lines.append(f"     {text}")


def rows_by_key(run: Results, table: str) -> dict[tuple[Any, ...], dict[Any, Any]]:
    return TABLES[table].by_key(run.frames[table])


def compare_row(verdict: Verdict, name: str, found: Any, expected: Any, cells: Mapping[str, Tolerance]) -> None:
    """One line for the row: its first cell, and any that disagree."""
    if found is None:
        verdict.add(False, f"{name}: the row is missing")
        return
    wrong = [column for column, tolerance in cells.items() if not tolerance.allows(found[column], expected[column])]
    listed = dict.fromkeys([next(iter(cells)), *wrong])
    said = (f"{column} {shown(found[column])} against {shown(expected[column])} ({cells[column]})" for column in listed)
    verdict.add(not wrong, f"{name}: {'; '.join(said)}")
