"""Turn figures into a table's entries, and mark the best of them."""

from collections.abc import Iterable, Mapping, Sequence
from math import floor, isfinite, log10, nan
from statistics import median
from typing import Any, NamedTuple

import pandas as pd

from .model import MISSING, Entry, Mark, Row

Rows = Mapping[Any, Mapping[str, Any]]
"""The rows of a CSV file by their keys, as `Setup.lookup` returns them."""
MOST_DIGITS = 9
USUAL_LOSS = 0.02
"""Predictors lose up to this share of the faces under any edit, so a smaller gap in `n` says nothing of a method."""


class Measured(NamedTuple):
    """A figure, and the number of latents that it rests on."""

    value: float
    n: int


def entry(value: Any, digits: int, mark: Mark | None = None) -> Entry:
    """Print a figure with so many decimals, or a dash if there is none."""
    if pd.isna(value) or not isfinite(value):
        return MISSING
    return Entry(f"{value:z.{digits}f}", mark)


def measured(rows: Rows, *key: Any, column: str = "error", scale: float = 1) -> Measured:
    """Look a figure up. It is NaN if its row is not there."""
    if key not in rows:
        return Measured(nan, 0)
    return Measured(scale * rows[key][column], rows[key].get("n", 0))


def digits_for(values: Iterable[float]) -> int:
    """Return the number of decimals that gives a typical value three significant digits.

    >>> digits_for([0.0123, 0.02, nan]), digits_for([250.0]), digits_for([])
    (4, 0, 2)
    """
    typical = median([abs(value) for value in values if isfinite(value)] or [0])
    if typical == 0:
        return 2
    return min(max(2 - floor(log10(typical)), 0), MOST_DIGITS)


def _ranks_before(first: Measured, second: Measured) -> bool:
    if abs(first.n - second.n) > USUAL_LOSS * max(first.n, second.n):
        return first.n > second.n
    return first.value < second.value


def marked(rivals: Sequence[Measured], digits: int, highest_wins: bool = False) -> list[Entry]:
    """Print the figures of several methods for the same thing, and mark the best and the second.

    Figures that print alike rank alike. A figure ranks after all that rest on clearly more latents, because the faces
    that an edit destroys may be the ones on which it would have done worst.

    >>> [each.mark for each in marked([Measured(1.0, 95), Measured(2.0, 100), Measured(3.0, 100)], digits=1)]
    ['passed-over', 'best', 'second']
    """
    sign = -1 if highest_wins else 1
    present = [Measured(sign * round(value, digits), n) for value, n in rivals if isfinite(value)]
    marks: dict[int, Mark] = {0: "best", 1: "second"} if len(present) > 2 else {0: "best"}

    def mark_of(figure: Measured) -> Mark | None:
        value = sign * round(figure.value, digits)
        place_by_value = sum(rival.value < value for rival in present)
        place = sum(_ranks_before(rival, Measured(value, figure.n)) for rival in present)
        if place > place_by_value and place_by_value in marks:
            return "passed-over"
        return marks.get(place)

    return [entry(figure.value, digits, mark_of(figure) if len(rivals) > 1 else None) for figure in rivals]


def ranked_rows(figures: Mapping[str, list[list[Measured]]], digits: int, highest_wins: bool = False) -> list[Row]:
    """Make a row of each method's cells of figures. Those that stand in the same place are rivals."""
    rows = [Row(label, [[] for _ in cells]) for label, cells in figures.items()]
    for column, cells in enumerate(zip(*figures.values(), strict=True)):
        for rivals in zip(*cells, strict=True):
            for row, found in zip(rows, marked(rivals, digits, highest_wins), strict=True):
                row.cells[column].append(found)
    return rows
