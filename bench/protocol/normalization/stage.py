"""Stage 2: find the amount at which each edit has the same strength, t̃ = 0.1."""

from typing import TYPE_CHECKING

import numpy as np

from ...edits import Cells, Edit
from ...metrics import intervals
from ...metrics.intervals import NO_FIGURE, Array
from ..declarations import EXACT, INTERVAL, NUMBER, TEXT, WHOLE, Stage, Table, Tolerance
from ..losses import is_destructive
from ..settings import SWEEP_STEP
from .crossing import nearest_crossing
from .scout import Scout

if TYPE_CHECKING:
    from ..method_run import MethodRun

REACH = 5
"""How far to look, in sweep ranges."""
TRUSTED = 3.0
"""A scout that understates the rise by more than this factor says nothing about the other side either."""


def _scout(run: "MethodRun", name: str) -> Scout | None:
    if (
        name not in run.sweeps or run.settings.protocol == "official"
    ):  # The official sweep is clipped, and so says too little.
        return None
    settings, sweep, index = run.settings, run.sweeps[name], run.found[name].direction
    start, step = sweep[:, sweep.shape[1] // 2, None], settings.steps[name]
    if (scored := np.isfinite(start[:, 0])).sum() < 2:
        return None

    def further(distance: float) -> Array:
        cells = Cells.grid(len(run.pools.search), [[Edit(index, -distance)], [Edit(index, distance)]])
        scores = run.read_cells(run.pools.search, cells)[:, settings.attributes.index(name)].reshape(-1, 2)
        return (scores - start)[scored] / step

    return Scout(
        settings.sweep, (sweep - start)[scored] / step, further, settings.sweep_range / 4, REACH * settings.sweep_range
    )


def _normalize(run: "MethodRun", name: str) -> None:
    index, sign = run.found[name]
    pool, step = run.pools.normalization, run.settings.steps[name]
    column = run.settings.attributes.index(name)
    before = run.read(pool, [])[:, column]
    after: dict[float, Array] = {}
    rises: dict[float, float] = {}

    def rise(amount: float) -> float:
        """The mean change in steps, over the latents scored both before and after."""
        if amount not in after:
            after[amount] = run.read(pool, [Edit(index, amount)])[:, column]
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
    closest = amount or min(rises or after, key=lambda tried: abs(rises.get(tried, 0.0) - 1))
    achieved = intervals.mean(after[closest] - before, run.settings.seed)
    if amount is None:
        status = "unreachable"
    elif is_destructive(run.read(pool, []), run.read(pool, [Edit(index, amount)])):
        status = "destructive"
    else:
        status, run.edits[name] = "ok", Edit(index, amount)
    run.record("normalization", "achieved", achieved, attribute=name, index=index, amount=amount, status=status)
    run.samples.keep(("normalization", name, "before", name), before)
    run.samples.keep(("normalization", name, "after", name), after[closest], closest)


def normalize(run: "MethodRun") -> None:
    """Per attribute, find the signed amount nearest zero at which the mean score rises by its step."""
    for name in run.settings.steps:
        if name in run.found:
            _normalize(run, name)
        else:
            run.record("normalization", "achieved", NO_FIGURE, attribute=name, status="unreachable")


NORMALIZATION = Stage(
    name="normalization",
    measure=normalize,
    tables=[
        Table(
            name="normalization",
            columns={
                "attribute": TEXT,
                "index": WHOLE,
                "amount": NUMBER,
                "achieved": NUMBER,
                "status": TEXT,
                **INTERVAL,
            },
            keys=["attribute"],
            tolerances={
                "amount": Tolerance(0, 0.02),
                **dict.fromkeys(["status", "index", "n"], EXACT),
                **dict.fromkeys(["achieved", "low", "high"], Tolerance(1e-4, 0.02)),
            },
        )
    ],
    cost=lambda settings, _: 4 * len(settings.attributes) * settings.normalization_samples,
    bound=["normalization_samples"],
    needs_edits=False,
)
