"""Use the search's few latents to tell the normalisation, which has many, where to look."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...metrics.intervals import Array

SAFELY_SHORT = 0.8
NEARLY, CLEARLY_OVER = 0.6, 1.05
HUMP = 0.03
"""A rise and fall of this size among a few latents may be a large one among all."""
CLOSE = 0.005
"""How near to 1 ends the search at once."""
GUESSES = 6
LEAST_SLOPE = 0.1
"""Of a line through the origin. A flatter curve may have been at 1 for a while."""


@dataclass
class Scout:
    """A cheap sample of a costly curve.

    Attributes:
        amounts: Shape (S,), rising, and symmetric about a zero in the middle.
        rises: Shape (N, S): each latent's change in steps.
        further: Gives the (N, 2) rises at -t and t.
    """

    amounts: Array
    rises: Array
    further: Callable[[float], Array]
    stride: float
    reach: float

    @staticmethod
    def _before_any_hump(means: Array) -> int:
        """The number of leading points up to the top of the first hump, or up to the first NaN."""
        heights = np.maximum.accumulate(means)
        end = int(np.argmax(np.r_[(np.minimum(heights - means, heights) > HUMP) | np.isnan(means), True]))
        return end if end == len(means) or np.isnan(means[end]) else int(np.argmax(means[:end])) + 1

    def _side(self, sign: float) -> tuple[Array, Array, Array]:
        """Distances from zero, with the mean rise and its upper bound. Where a face is lost they are NaN."""
        outwards = slice(len(self.amounts) // 2, None, int(sign))
        rises = self.rises[:, outwards]
        mean = rises.mean(axis=0)
        return np.abs(self.amounts[outwards]), mean, mean + 2 * rises.std(axis=0, ddof=1) / np.sqrt(len(rises))

    def _stride_on(self) -> bool:
        if (distance := min(self.amounts[-1] + max(self.stride, self.amounts[-1] / 4), self.reach)) <= self.amounts[-1]:
            return False
        below, above = self.further(distance).T
        self.amounts, self.rises = np.r_[-distance, self.amounts, distance], np.c_[below, self.rises, above]
        return True

    def clear(self, limit: float) -> tuple[float, float]:
        """The distances below and above zero up to which the curve stays safely short of 1, as far as `limit`."""

        def ends() -> list[float]:
            found = []
            for distances, means, upper in map(self._side, (-1, 1)):
                safe = np.cumprod(upper < SAFELY_SHORT).sum()
                smooth = self._before_any_hump(means[:safe]) == safe  # A walk from zero looks into humps.
                found.append(float(distances[safe - 1]) if smooth else 0.0)
            return found

        while self.amounts[-1] < limit and self.amounts[-1] in ends() and self._stride_on():
            pass
        below, above = ends()
        return below, above

    def _climb(self, sign: float, level: float) -> tuple[Array, Array] | None:
        """The side's distances and means, if it rises to over `level` with no hump on the way."""
        distances, means, _ = self._side(sign)
        heights = np.maximum.accumulate(means)
        end = self._before_any_hump(means)
        return (distances[:end], heights[:end]) if heights[end - 1] >= CLEARLY_OVER * level else None

    def _level(self) -> float:
        """Walk on until the mean is over 1. If it levels off near there, return a height that it does pass."""
        while not (top := np.nanmax(means := self.rises.mean(axis=0))) >= CLEARLY_OVER:
            if np.isnan(means[[0, -1]]).all() or not self._stride_on():
                return float(SAFELY_SHORT * top) if top > NEARLY else 1.0
        return 1.0

    def guess(self, curve: Callable[[float], float], sign: float) -> float | None:
        """Try for a signed amount at which `curve` is 1, taking it to have the scout's shape. `sign` wins a tie."""
        level = self._level()
        if not (climbs := {side: climb for side in (sign, -sign) if (climb := self._climb(side, level))}):
            return None
        side = min(climbs, key=lambda side: np.interp(level, *climbs[side][::-1]) * (1 + CLOSE * (side != sign)))
        distances, heights = climbs[side]
        here, before = float(np.interp(level, heights, distances)), None
        for _ in range(GUESSES):
            rise = curve(side * here)
            slope = rise / here if before is None else (rise - before[1]) / (here - before[0])
            if not slope * here > LEAST_SLOPE:
                return None
            if abs(rise - 1) <= CLOSE:
                return side * here if before or level == 1 else None
            by_shape = before is None and level / rise <= heights[-1]
            there = float(np.interp(level / rise, heights, distances)) if by_shape else here + (1 - rise) / slope
            if not 0 < (there := min(there, 2 * here, self.reach)) != here:
                return None
            here, before = there, (here, rise)
        return None
