"""How an edit fares face by face, as shares of the faces. A mean of one step can hide that most of them barely move."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from .intervals import NO_FIGURE, Array, Estimate

REACHED = 0.5
"""The change, in steps, from which a face counts as edited."""
ROUNDING = 1e-5
"""A change, in steps, that may be due to rounding alone."""
Z = 1.959963984540054
"""The normal quantile of a 95% interval."""


class Outcomes(NamedTuple):
    """The shares of faces that an edit moves far enough, moves backwards, and destroys. The rest move too little."""

    reached: Estimate
    wrong_way: float
    lost: float


def share(hits: int, count: int) -> Estimate:
    """Estimate a share with Wilson's 95% interval. Unlike a bootstrap, it still has a width if all or none are hits.

    >>> round(share(100, 100).low, 3)
    0.963
    """
    if not count:
        return NO_FIGURE
    centre = (hits + Z**2 / 2) / (count + Z**2)
    reach = Z * sqrt(hits * (count - hits) / count + Z**2 / 4) / (count + Z**2)
    low = centre - reach if hits else 0.0
    high = centre + reach if hits < count else 1.0
    return Estimate(hits / count, low, high, count)


def outcomes(before: Array, after: Array, target: int, steps: Array) -> Outcomes:
    """Count what becomes of the faces that had a score of the target before an edit.

    A face is lost if any score that it had is gone. It then counts neither as reached nor as gone the wrong way.

    Args:
        before: Scores of the unedited images, shape (N, A), with NaN for what could not be read.
        after: The same of the edited images.
        target: The column of the edited attribute.
        steps: The change that was meant for each latent, shape (N,). It is negative where the score was to fall.

    >>> found = outcomes(np.zeros((4, 1)), np.array([[1.0], [0.2], [-0.1], [np.nan]]), 0, np.ones(4))
    >>> found.reached.value, found.wrong_way, found.lost
    (0.25, 0.25, 0.25)
    """
    had_face = np.isfinite(before[:, target])
    count = int(had_face.sum())
    if not count:
        return Outcomes(NO_FIGURE, np.nan, np.nan)
    is_lost = had_face & (np.isfinite(before) & ~np.isfinite(after)).any(axis=1)
    progress = ((after[:, target] - before[:, target]) / steps)[had_face & ~is_lost]
    reached = share(int((progress >= REACHED - ROUNDING).sum()), count)
    return Outcomes(reached, float((progress < -ROUNDING).sum() / count), float(is_lost.sum() / count))
