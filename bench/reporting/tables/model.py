"""A table before it is set in LaTeX, HTML or the terminal. Every string in it is plain text."""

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
    header: list[str]
    rows: list[Row]

    def widened(self, width: int) -> "Section":
        more = width - len(self.header)
        rows = [Row(row.method, row.cells + [[]] * more) for row in self.rows]
        return Section(self.title, self.header + [""] * more, rows)


@dataclass
class Table:
    caption: str
    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    stubs: int = 0
    """How many of the first columns name the row, as the method does."""

    def __post_init__(self) -> None:
        self.width = max((len(section.header) for section in self.sections), default=0)
        self.sections = [section.widened(self.width) for section in self.sections]

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    @property
    def header(self) -> list[str] | None:
        """The header that all sections share, if they do."""
        first, *others = [section.header for section in self.sections] or [[]]
        return first if all(other == first for other in others) else None
