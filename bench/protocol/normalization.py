"""Stage 2: find the amount at which each edit has the same strength, t̃ = 0.1."""

import numpy as np

from .. import metrics
from ..metrics import NO_FIGURE, Array
from ..scorer import Edit
from .crossing import nearest_crossing
from .identification import sweep
from .settings import SWEEP_STEP
from .trial import Trial

REACH = 5
"""How far to look, in sweep ranges."""
SAFELY_SHORT = 0.8


def _clear_range(trial: Trial, name: str) -> tuple[float, float]:
    """Return the amounts below and above zero up to which the search's sweep stays safely short of the step."""
    if name in trial.given or trial.settings.official:  # The official sweep is clipped, and so says too little.
        return 0.0, 0.0
    amounts, scores = trial.settings.sweep, sweep(trial, trial.found[name].direction)[name]
    middle = len(amounts) // 2
    rises = (scores - scores[:, middle, None]) / trial.settings.steps[name]
    safe = rises.mean(axis=0) + 2 * rises.std(axis=0, ddof=1) / np.sqrt(len(rises)) < SAFELY_SHORT
    below, above = (np.cumprod(side).sum() for side in (safe[:middle][::-1], safe[middle + 1 :]))
    return float(amounts[middle - below]), float(amounts[middle + above])


def _normalize(trial: Trial, name: str) -> None:
    index, sign = trial.found[name]
    pool, step = trial.pools.normalization, trial.settings.steps[name]
    before = trial.scores(pool, [[]])[name][0]
    after: dict[float, Array] = {}
    rises: dict[float, float] = {}

    def rise(amount: float) -> float:
        """The mean change in steps, over the latents scored both before and after."""
        after[amount] = trial.scores(pool, [[Edit(index, amount)]])[name][0]
        changes = after[amount] - before
        if np.isfinite(changes).any():
            rises[amount] = float(np.nanmean(changes)) / step
        return rises.get(amount, 0.0)

    amount = nearest_crossing(rise, SWEEP_STEP, REACH * trial.settings.sweep_range, sign, _clear_range(trial, name))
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
