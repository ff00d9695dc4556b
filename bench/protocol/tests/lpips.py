"""The test `lpips`: the perceptual distance of an edited image from its original."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...edits import Cells
from ...metrics.intervals import Array, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Ranking, Stage, Table, Tolerance, error_within
from ..per_edit import MeanError
from ..uncertainty import NEARBY_LATENTS, nearby_edits

if TYPE_CHECKING:
    from torch import Tensor

    from ..method_run import MethodRun

NAME = "lpips"
ERROR = MeanError(NAME)


def _distances(run: "MethodRun", latents: "Tensor", indices: Sequence[int], amounts: Array) -> Array:
    """Return the (N, E) distances of E edits of N latents, given amounts of the shape (N, E) or (E,)."""
    # The edits of one latent stand side by side, so that a batch renders their original once.
    cells = Cells.single(np.arange(len(latents))[:, None], np.array(indices), amounts)
    return run.read_cells(latents, cells, "lpips").reshape(len(latents), len(indices)).astype(float)


def _keep_nearby_edits(run: "MethodRun") -> None:
    """Measure the edits from which the intervals learn what another amount or index would have given."""
    nearby = {(target, name): edit for target in run.edits for name, _, edit in nearby_edits(run, NAME, target)}
    if not nearby:
        return
    indices, amounts = zip(*nearby.values(), strict=True)
    distances = _distances(run, run.pools.tests[:NEARBY_LATENTS], indices, np.array(amounts))
    for (target, name), own, amount in zip(nearby, distances.T, amounts, strict=True):
        run.samples.keep(ERROR.key(target, name), own, amount)


def measure(run: "MethodRun") -> None:
    """The perceptual distance, LPIPS, of an edited image from its original."""
    for target in run.edits:
        run.after(target, "scores")  # Only the predictors can tell that an edit destroys its faces.
    indices = [edit.direction for edit in run.edits.values()]
    amounts = np.column_stack([run.amounts(target) for target in run.edits])
    distances = _distances(run, run.pools.tests, indices, amounts)
    _keep_nearby_edits(run)
    for target, own in zip(run.edits, distances.T, strict=True):
        run.samples.keep(ERROR.key(target), own, run.amounts(target))
        run.record(NAME, "error", estimate(*ERROR.of_edit(run.samples, target, run.resampling)), target=target)


TEST = Stage(
    name=NAME,
    measure=measure,
    tables=[
        Table(
            name=NAME,
            columns={"target": TEXT, "error": NUMBER, **INTERVAL},
            keys=["target"],
            tolerances=error_within(Tolerance(1e-4, 0.03)),
            caption="LPIPS",
        )
    ],
    cost=lambda settings, _: (2 * len(settings.attributes) + 1) * settings.samples,
    bound=["samples"],
    reads=["scores", "lpips"],
    ranking=Ranking(title="LPIPS", average=ERROR.average, digits=3, unit=""),
)
