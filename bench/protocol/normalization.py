"""Stage 2: find the amount at which each edit has the same strength, t̃ = 0.1."""

import numpy as np

from .. import metrics
from ..metrics import NO_FIGURE, Array
from ..scorer import Edit
from .crossing import nearest_crossing
from .scout import Scout
from .settings import SWEEP_STEP
from .trial import Trial

REACH = 5
"""How far to look, in sweep ranges."""
TRUSTED = 3.0
"""A scout that understates the rise by more than this factor says nothing about the other side either."""


def _scout(trial: Trial, name: str) -> Scout | None:
    if name not in trial.sweeps or trial.settings.official:  # The official sweep is clipped, and so says too little.
        return None
    settings, sweep, index = trial.settings, trial.sweeps[name], trial.found[name].direction
    start, step = sweep[:, sweep.shape[1] // 2, None], settings.steps[name]
    if (scored := np.isfinite(start[:, 0])).sum() < 2:
        return None

    def further(distance: float) -> Array:
        scores = trial.scores(trial.pools.search, [[Edit(index, -distance)], [Edit(index, distance)]])[name].T
        return (scores - start)[scored] / step

    return Scout(
        settings.sweep, (sweep - start)[scored] / step, further, settings.sweep_range / 4, REACH * settings.sweep_range
    )


def _normalize(trial: Trial, name: str) -> None:
    index, sign = trial.found[name]
    pool, step = trial.pools.normalization, trial.settings.steps[name]
    before = trial.scores(pool, [[]])[name][0]
    after: dict[float, Array] = {}
    rises: dict[float, float] = {}

    def rise(amount: float) -> float:
        """The mean change in steps, over the latents scored both before and after."""
        if amount not in after:
            after[amount] = trial.scores(pool, [[Edit(index, amount)]])[name][0]
        changes = after[amount] - before
        if np.isfinite(changes).any():
            rises[amount] = float(np.nanmean(changes)) / step
        return rises.get(amount, 0.0)

    reach, known, clear = REACH * trial.settings.sweep_range, None, (0.0, 0.0)
    if scout := _scout(trial, name):
        known = scout.guess(rise, sign)
        if next(iter(rises.values()), 1.0) < TRUSTED:
            clear = scout.clear(abs(known or 0))
    amount = nearest_crossing(rise, SWEEP_STEP, reach, sign, clear, known)
    if amount is None and any(clear):  # A few latents' word is not enough to call a step unreachable.
        amount = nearest_crossing(rise, SWEEP_STEP, reach, sign)
    if amount is not None:
        trial.edits[name] = Edit(index, amount)
    closest = amount or min(rises or after, key=lambda tried: abs(rises.get(tried, 0.0) - 1))
    achieved = metrics.mean(after[closest] - before, trial.settings.seed)
    status = "unreachable" if amount is None else "ok"
    trial.record("normalization", "achieved", achieved, attribute=name, index=index, amount=amount, status=status)
    trial.keep("normalization", name, "before", name, before)
    trial.keep("normalization", name, "after", name, after[closest], closest)


def normalize(trial: Trial) -> None:
    """Per attribute, find the signed amount nearest zero at which the mean score rises by its step."""
    for name in trial.settings.steps:
        if name in trial.found:
            _normalize(trial, name)
        else:
            trial.record("normalization", "achieved", NO_FIGURE, attribute=name, status="unreachable")
