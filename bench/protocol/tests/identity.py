"""The identity test: how far an edit moves the face's identity embedding."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...metrics.edit_errors import identity_error
from ...metrics.intervals import Array, Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..samples import Samples, for_intervals
from ..uncertainty import nearby_edits, over_the_procedure

if TYPE_CHECKING:
    from ..method_run import MethodRun

NAME = "identity"


def _mean_error(samples: Samples, target: str, resampling: Resampling) -> Average:
    def errors_of(nearby: str | None) -> Array:
        stage, variant = (for_intervals(NAME), nearby) if nearby else (NAME, "error")
        return samples.scores(stage, target, variant, "identity")[:, None]

    replicates = over_the_procedure(
        lambda nearby, some: some.means(errors_of(nearby)), samples, NAME, target, resampling
    )
    return Average(replicates[:, 0], resampling.counts(errors_of(None))[0])


def measure(run: "MethodRun") -> None:
    """How far an edit moves the identity embedding."""
    before = run.before("identity")
    for target in run.edits:
        run.after(target, "scores")  # An embedding may be given even where the predictors see that the face is gone.
        errors = identity_error(before, run.after(target, "identity"))
        run.samples.keep((NAME, target, "error", "identity"), errors, run.amounts(target))
        for nearby, latents, edit in nearby_edits(run, NAME, target):
            errors = identity_error(before[: len(latents)], run.read(latents, [edit], "identity"))
            run.samples.keep((for_intervals(NAME), target, nearby, "identity"), errors, edit.amount)
        run.record("identity", "error", estimate(*_mean_error(run.samples, target, run.resampling)), target=target)


def average(samples: Samples, settings: Mapping[str, Any], resampling: Resampling) -> Average | None:
    """Average over all attributes. Leaving out a missing one would reward a method for missing the hard ones."""
    if not all(samples.has(NAME, target, "error", "identity") for target in settings["attributes"]):
        return None
    cells = [_mean_error(samples, target, resampling) for target in settings["attributes"]]
    return Average(np.mean([cell.replicates for cell in cells], axis=0), min(cell.n for cell in cells))


TEST = Stage(
    name=NAME,
    measure=measure,
    tables=[
        Table(
            name="identity",
            columns={"target": TEXT, "error": NUMBER, **INTERVAL},
            keys=["target"],
            tolerances=error_within(Tolerance(0.01, 0.03)),
        )
    ],
    cost=lambda settings, _: (len(settings.attributes) + 1) * settings.samples,
    bound=["samples"],
    reads=["scores", "identity"],
    is_default=True,
    ranking=Ranking(title="Identity", average=average),
)
