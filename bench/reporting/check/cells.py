"""Compare rows cell by cell, and keep the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ...runs.read import Results

KEYS = {
    "identification": ["attribute"],
    "normalization": ["attribute"],
    "commutativity": ["group", "attribute"],
    "side_effects": ["target", "attribute"],
    "identity": ["target"],
    "averages": ["stage"],
    "fid": ["target", "strength"],
    "dci": [],
    "curves": ["target", "strength"],
}


class Tolerance(NamedTuple):
    absolute: float = 0.0
    relative: float = 0.0

    def __str__(self) -> str:
        parts = {f"{self.absolute:g}": self.absolute, f"{self.relative:.0%}": self.relative}
        return " + ".join(text for text, size in parts.items() if size) or "exact"


EXACT = Tolerance()


@dataclass
class Verdict:
    lines: list[str] = field(default_factory=list)
    passed: int = 0
    failed: int = 0

    def add(self, holds: bool, text: str) -> None:
        self.passed, self.failed = self.passed + holds, self.failed + (not holds)
        self.lines.append(f"{'ok  ' if holds else 'FAIL'} {text}")

    def note(self, text: str) -> None:
        self.lines.append(f"     {text}")


def _agree(found: Any, expected: Any, tolerance: Tolerance) -> bool:
    if pd.isna(found) or pd.isna(expected):
        return bool(pd.isna(found) and pd.isna(expected))
    if found == expected or tolerance == EXACT:
        return bool(found == expected)
    return bool(abs(found - expected) <= tolerance.absolute + tolerance.relative * abs(expected))


def _shown(value: Any) -> str:
    return "none" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value)


def rows_by_key(run: Results, table: str) -> dict[tuple[Any, ...], dict[Any, Any]]:
    return {tuple(row[key] for key in ("method", *KEYS[table])): row for row in run.frames[table].to_dict("records")}


def compare_row(verdict: Verdict, name: str, found: Any, expected: Any, cells: Mapping[str, Tolerance]) -> None:
    """One line for the row: its first cell, and any that disagree."""
    if found is None:
        verdict.add(False, f"{name}: the row is missing")
        return
    wrong = [column for column, tolerance in cells.items() if not _agree(found[column], expected[column], tolerance)]
    shown = dict.fromkeys([next(iter(cells)), *wrong])
    said = (
        f"{column} {_shown(found[column])} against {_shown(expected[column])} ({cells[column]})" for column in shown
    )
    verdict.add(not wrong, f"{name}: {'; '.join(said)}")
