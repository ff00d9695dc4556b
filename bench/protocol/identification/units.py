"""Bring an editor's indices to one length, so that the editor's own units decide nothing."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...metrics.intervals import Array

MeanLengths = Callable[[NDArray[np.int64], Array], Array]
"""Given C indices and an amount for each, it returns the mean lengths of their shifts."""

ROUNDS = 8
PRECISION = 1e-3
DIGITS = 4
LEAST_GROWTH = 0.15
"""A shift whose length grows more slowly than this power of the amount has saturated."""


def _amounts_for(length: float, indices: NDArray[np.int64], mean_lengths: MeanLengths) -> Array:
    """Solve for the amounts that give shifts of one length, by secants through logarithms. NaN marks a failure."""
    amounts, growth = np.ones(len(indices)), np.ones(len(indices))
    lengths = mean_lengths(indices, amounts)
    for _ in range(ROUNDS):
        is_open = (lengths > 0) & (growth > LEAST_GROWTH) & (np.abs(lengths / length - 1) > PRECISION)
        if not is_open.any():
            break
        factors = (length / lengths[is_open]) ** (1 / growth[is_open].clip(0.5, 4))
        amounts[is_open] *= factors
        found = mean_lengths(indices[is_open], amounts[is_open])
        # A shift that is too long must get shorter in the end, even if it is saturated where it is now.
        measured = np.log(found.clip(1e-300) / lengths[is_open]) / np.log(factors)
        growth[is_open] = np.where(found > length, measured.clip(0.5), measured)
        lengths[is_open] = found
    with np.errstate(divide="ignore"):
        return np.where(np.abs(lengths / length - 1) < 0.1, amounts * length / lengths, np.nan)


def units_of(indices: NDArray[np.int64], mean_lengths: MeanLengths, usual_length: float) -> Array:
    """Return each index's amount per unit of length, as it is for a shift of the usual length.

    An index that never gets that far is measured on a shorter shift. One that does not move at all keeps its units.

    >>> units_of(np.arange(2), lambda indices, amounts: amounts * np.array([0.01, 4])[indices], usual_length=2)
    array([100.  ,   0.25])
    """
    units = np.full(len(indices), np.nan)
    for length in (usual_length, usual_length / 4, usual_length / 16):
        if (unknown := np.isnan(units)).any():
            units[unknown] = _amounts_for(length, indices[unknown], mean_lengths) / length
    # With few digits, another device's rounding seldom changes an edit, and a unit vector's unit is exactly 1.
    return np.array([float(f"{unit:.{DIGITS}g}") for unit in np.nan_to_num(units, nan=1.0)])
