"""The test `lpips`: the perceptual distance of an edited image from its original."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...edits import Cells
from ...metrics.intervals import Array, Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..samples import Samples, for_intervals
from ..uncertainty import NEARBY_LATENTS, nearby_edits, over_the_procedure

if TYPE_CHECKING:
    from torch import Tensor

    from ..method_run import MethodRun

NAME = "lpips"


def _mean_distance(samples: Samples, target: str, resampling: Resampling) -> Average:
    def distances_of(nearby: str | None) -> Array:
        stage, variant = (for_intervals(NAME), nearby) if nearby else (NAME, "error")
        return samples.scores(stage, target, variant, NAME)[:, None]

    def means_of(nearby: str | None, latents: Resampling) -> Array:
        return latents.means(distances_of(nearby))

    replicates = over_the_procedure(means_of, samples, NAME, target, resampling)
    return Average(replicates[:, 0], resampling.counts(distances_of(None))[0])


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
        run.samples.keep((for_intervals(NAME), target, name, NAME), own, amount)


def measure(run: "MethodRun") -> None:
    """The perceptual distance, LPIPS, of an edited image from its original."""
    for target in run.edits:
        run.after(target, "scores")  # Only the predictors can tell that an edit destroys its faces.
    indices = [edit.direction for edit in run.edits.values()]
    amounts = np.column_stack([run.amounts(target) for target in run.edits])
    distances = _distances(run, run.pools.tests, indices, amounts)
    _keep_nearby_edits(run)
    for target, own in zip(run.edits, distances.T, strict=True):
        run.samples.keep((NAME, target, "error", NAME), own, run.amounts(target))
        run.record(NAME, "error", estimate(*_mean_distance(run.samples, target, run.resampling)), target=target)


def average(samples: Samples, settings: Mapping[str, Any], resampling: Resampling) -> Average | None:
    """Average over all attributes, if the method has every edit."""
    if not all(samples.has(NAME, target, "error", NAME) for target in settings["attributes"]):
        return None
    cells = [_mean_distance(samples, target, resampling) for target in settings["attributes"]]
    return Average(np.mean([cell.replicates for cell in cells], axis=0), min(cell.n for cell in cells))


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
    ranking=Ranking(title="LPIPS", average=average, digits=3, unit=""),
)
