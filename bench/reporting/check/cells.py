"""Compare rows cell by cell, and keep the verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...protocol.declarations import Tolerance
from ...protocol.stages import TABLES
from ...runs.differences import shown
from ...runs.schema import Results
from ..statuses import missing_edits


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


def why_no_edit(run: Results, label: str, attributes: Iterable[str]) -> str:
    """Return a clause that says why a method has no edit of one of the attributes, or nothing if it has them all."""
    missing = missing_edits(run.frames["normalization"], label)
    for name in attributes:
        if name in missing:
            return ", as the method failed" if missing[name] == "failed" else f", as {name} is {missing[name]}"
    return ""


def edited_in(row: Mapping[str, Any], run: Results) -> list[str]:
    """Name the attributes whose edits a row of a table rests on."""
    if "group" in row:
        return row["group"].split("+")
    if "target" in row:
        return [row["target"]]
    return [row["attribute"]] if "attribute" in row else run.record.settings.attributes


def compare_row(verdict: Verdict, name: str, found: Any, expected: Any, cells: Mapping[str, Tolerance]) -> None:
    """Add one line for a row, which shows its first cell and any that disagree."""
    wrong = [column for column, tolerance in cells.items() if not tolerance.allows(found[column], expected[column])]
    listed = dict.fromkeys([next(iter(cells)), *wrong])
    said = (f"{column} {shown(found[column])} against {shown(expected[column])} ({cells[column]})" for column in listed)
    verdict.add(not wrong, f"{name}: {'; '.join(said)}")
