"""Stage 2: find the amount at which each edit has the same strength, t̃ = 0.1."""

import numpy as np

from ...metrics import intervals
from ...metrics.intervals import NO_FIGURE, Array
from ...scoring.scorer import Edit
from ..method_run import MethodRun
from ..settings import SWEEP_STEP
from .crossing import nearest_crossing
from .scout import Scout

REACH = 5
"""How far to look, in sweep ranges."""
TRUSTED = 3.0
"""A scout that understates the rise by more than this factor says nothing about the other side either."""


def _scout(run: MethodRun, name: str) -> Scout | None:
    if name not in run.sweeps or run.settings.official:  # The official sweep is clipped, and so says too little.
        return None
    settings, sweep, index = run.settings, run.sweeps[name], run.found[name].direction
    start, step = sweep[:, sweep.shape[1] // 2, None], settings.steps[name]
    if (scored := np.isfinite(start[:, 0])).sum() < 2:
        return None

    def further(distance: float) -> Array:
        scores = run.scores(run.pools.search, [[Edit(index, -distance)], [Edit(index, distance)]])[name].T
        return (scores - start)[scored] / step

    return Scout(
        settings.sweep, (sweep - start)[scored] / step, further, settings.sweep_range / 4, REACH * settings.sweep_range
    )


def _normalize(run: MethodRun, name: str) -> None:
    index, sign = run.found[name]
    pool, step = run.pools.normalization, run.settings.steps[name]
    before = run.scores(pool, [[]])[name][0]
    after: dict[float, Array] = {}
    rises: dict[float, float] = {}

    def rise(amount: float) -> float:
        """The mean change in steps, over the latents scored both before and after."""
        if amount not in after:
            after[amount] = run.scores(pool, [[Edit(index, amount)]])[name][0]
        changes = after[amount] - before
        if np.isfinite(changes).any():
            rises[amount] = float(np.nanmean(changes)) / step
        return rises.get(amount, 0.0)

    reach, known, clear = REACH * run.settings.sweep_range, None, (0.0, 0.0)
    if scout := _scout(run, name):
        known = scout.guess(rise, sign)
        if next(iter(rises.values()), 1.0) < TRUSTED:
            clear = scout.clear(abs(known or 0))
    amount = nearest_crossing(rise, SWEEP_STEP, reach, sign, clear, known)
    if amount is None and any(clear):  # A few latents' word is not enough to call a step unreachable.
        amount = nearest_crossing(rise, SWEEP_STEP, reach, sign)
    if amount is not None:
        run.edits[name] = Edit(index, amount)
    closest = amount or min(rises or after, key=lambda tried: abs(rises.get(tried, 0.0) - 1))
    achieved = intervals.mean(after[closest] - before, run.settings.seed)
    status = "unreachable" if amount is None else "ok"
    run.record("normalization", "achieved", achieved, attribute=name, index=index, amount=amount, status=status)
    run.keep("normalization", name, "before", name, before)
    run.keep("normalization", name, "after", name, after[closest], closest)


def normalize(run: MethodRun) -> None:
    """Per attribute, find the signed amount nearest zero at which the mean score rises by its step."""
    for name in run.settings.steps:
        if name in run.found:
            _normalize(run, name)
        else:
            run.record("normalization", "achieved", NO_FIGURE, attribute=name, status="unreachable")
