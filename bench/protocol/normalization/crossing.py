"""Find where a costly curve through the origin first rises to 1, on either side of zero."""

from collections.abc import Callable
from dataclasses import dataclass, field

from scipy.optimize import brentq, minimize_scalar

TOLERANCE = 0.01
"""A curve has reached 1 if it is this near."""
PRECISION = 0.001
"""The walk aims this near, where the curve allows it."""
LEAST_HUMP = 0.05


@dataclass
class _Side:
    """A walk away from zero on one side. Distances are positive."""

    curve: Callable[[float], float]
    sign: float
    least: float
    reach: float
    points: list[float] = field(default_factory=lambda: [0.0])
    seen: dict[float, float] = field(default_factory=lambda: {0.0: 0.0})

    def at(self, distance: float) -> float:
        if distance not in self.seen:
            self.seen[distance] = self.curve(self.sign * distance)
        return self.seen[distance]

    def next_point(self) -> float:
        """Stride further with distance, but only just past where the latest slope would arrive."""
        here = self.points[-1]
        if here == 0:
            return self.least
        stride = min(2 * here, max(self.reach / 20, here / 3))
        slope = (self.at(here) - self.at(self.points[-2])) / (here - self.points[-2])
        if slope > 0:
            stride = min(stride, 1.1 * (1 - self.at(here)) / slope)
        return here + max(stride, self.least)

    def step_to(self, distance: float) -> tuple[float, float] | None:
        """Walk on. Return an interval whose far end has reached 1, if this step shows one."""
        self.points.append(distance)
        if self.at(distance) >= 1 - TOLERANCE:
            return self.points[-2], distance
        if len(self.points) > 2:
            start, middle, end = self.points[-3:]
            ends = self.at(start), self.at(end)
            # The top of a hump between three points may reach 1 although none of them does.
            if self.at(middle) > max(*ends, 0) and self.at(middle) - min(ends) > LEAST_HUMP:
                options = {"maxiter": 8, "xatol": (end - start) / 50}
                top = minimize_scalar(lambda x: -self.at(x), bounds=(start, end), options=options).x  # type: ignore[call-overload]
                if self.at(top) >= 1 - TOLERANCE:
                    return start, top
        return None

    def solve(self, near: float, far: float) -> float | None:
        """Return the crossing in the interval; None if the curve jumps over 1."""
        if self.at(far) < 1 + 2 * PRECISION and self.at(beyond := min(1.05 * far, self.reach)) > self.at(far):
            far = beyond
        # Aiming below the far end's height finds the start of a plateau at 1, not just any point on it.
        goal = min(max(self.at(far) - 2 * PRECISION, 1 - TOLERANCE + PRECISION), 1, self.at(far))

        def miss(distance: float) -> float:
            return 0.0 if abs(self.at(distance) - goal) <= PRECISION else self.at(distance) - goal

        brentq(miss, near, far, maxiter=30, disp=False)
        best = min((x for x in self.seen if near <= x <= far), key=lambda x: (abs(miss(x)), x))
        return float(best) if abs(self.at(best) - 1) <= TOLERANCE else None


def nearest_crossing(curve: Callable[[float], float], least: float, reach: float, sign: float) -> float | None:
    """Find the signed amount nearest zero at which `curve` is 1, to within `TOLERANCE`.

    Both sides are walked outwards together, so nothing far beyond the answer is evaluated.

    Args:
        curve: Zero at zero. It is evaluated once at each amount.
        least: The shortest stride of the walk.
        reach: How far to look.
        sign: The side that wins a tie.

    Returns:
        None if the curve does not get there.

    >>> round(nearest_crossing(lambda t: -t / 4, least=0.15, reach=15, sign=1), 6)
    -4.0
    """
    sides = [_Side(curve, side, least, reach) for side in (sign, -sign)]
    best, limit = None, reach
    while sides := [side for side in sides if side.points[-1] < limit]:
        side = min(sides, key=_Side.next_point)
        if interval := side.step_to(min(side.next_point(), limit)):
            sides.remove(side)
            distance = side.solve(*interval)
            if distance is not None and (best is None or distance < limit * (1 - TOLERANCE)):
                best, limit = side.sign * distance, distance
    return best
