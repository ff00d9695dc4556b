"""A table before it is set in LaTeX or in the terminal. Every string in it is plain text."""

from dataclasses import dataclass, field
from typing import Literal

Mark = Literal["best", "second", "severe", "target", "missing"]


@dataclass(frozen=True)
class Entry:
    text: str
    mark: Mark | None = None


MISSING = Entry("-", "missing")
Cell = list[Entry]
"""Several entries share a cell, parted by slashes."""


@dataclass(frozen=True)
class Row:
    method: str
    cells: list[Cell]


@dataclass(frozen=True)
class Section:
    """Rows that can be compared with each other. It has a title only beside other sections."""

    title: str
    rows: list[Row]


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    stubs: int = 0
    """How many of the first columns name the row, as the method does."""

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]
