"""The test `lpips`: the perceptual distance of an edited image from its original."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...edits import Cells
from ...metrics.intervals import Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..samples import Samples

if TYPE_CHECKING:
    from ..method_run import MethodRun

NAME = "lpips"


def _mean_distance(samples: Samples, target: str, resampling: Resampling) -> Average:
    distances = samples.scores(NAME, target, "error", NAME)[:, None]
    return Average(resampling.means(distances)[:, 0], resampling.counts(distances)[0])


def measure(run: "MethodRun") -> None:
    """The perceptual distance, LPIPS, of an edited image from its original."""
    targets, count = list(run.edits), run.settings.samples
    for target in targets:
        run.after(target, "scores")  # Only the predictors can tell that an edit destroys its faces.

    # The edits of one latent stand side by side, so that a batch renders their original once.
    indices = np.array([run.edits[target].direction for target in targets])
    amounts = np.column_stack([run.amounts(target) for target in targets])
    cells = Cells.single(np.arange(count)[:, None], indices, amounts)
    distances = run.read_cells(run.pools.tests, cells, "lpips").reshape(count, len(targets)).astype(float)
    for target, own in zip(targets, distances.T, strict=True):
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
