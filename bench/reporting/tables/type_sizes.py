"""Guess how much room text takes in LaTeX, so that tables can be cut to fit before they are compiled.

Lengths are in ems of the tables' 8-point type. The widths are those of Computer Modern, rounded up. Times, which most
conferences use, is narrower.
"""

from functools import lru_cache
from math import ceil
from string import ascii_lowercase, ascii_uppercase, digits

from .escape import SPECIAL, TYPESET
from .model import Cell, Entry

COLUMN, PAGE = 28.6, 56.5
"""The widths that a column and the text have at least in most two-column formats: 229 and 452 points."""
PAGE_LINES = 51
"""The lines of a table, with its notes, that fit below a caption on a page of 550 points."""
GAP, WIDEST_GAP = 0.75, 2.0
"""The space between two columns, and how far it grows where there is room."""

WIDTHS = {
    **dict.fromkeys(ascii_lowercase, 0.59),
    **dict.fromkeys(ascii_uppercase + "+_w", 0.83),
    **dict.fromkeys(digits + "/aog", 0.535),
    **dict.fromkeys("cez\N{DAGGER}\N{DOUBLE DAGGER}", 0.48),
    **dict.fromkeys("rst()I", 0.42),
    **dict.fromkeys(" -fj", 0.36),
    **dict.fromkeys("il.,:;[]", 0.3),
    "m": 0.89,
}
WIDEST_LETTER, CODE_POINT = 1.1, 6.0
BOLD, ASIDE, SUPERSCRIPT = 1.16, 0.94, 0.9
"""The widths of these kinds of type, against that of the plain one."""
RAGGED = 0.75
"""How much of a line is sure to be filled when it breaks between words."""


def _letter_width(letter: str) -> float:
    has_glyph = letter in TYPESET or letter in SPECIAL
    return WIDTHS.get(letter, WIDEST_LETTER if has_glyph else CODE_POINT)


@lru_cache(maxsize=4096)
def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


def _entry_width(entry: Entry) -> float:
    weight = BOLD if entry.mark in ("best", "severe", "passed-over", "missing") else 1
    aside = ASIDE * text_width(f" {entry.aside}") if entry.aside else 0
    return weight * text_width(entry.text) + aside + SUPERSCRIPT * text_width(entry.superscript)


def cell_width(cell: Cell) -> float:
    return sum(map(_entry_width, cell)) + text_width(" / ") * max(len(cell) - 1, 0)


def lines(width: float, room: float) -> int:
    """Return how many lines a text of some width takes when it is broken to fit into `room`."""
    return 1 if width <= room else ceil(width / (RAGGED * room))
