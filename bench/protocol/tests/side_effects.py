"""The side effect test: how far an edit of one attribute moves each of the others."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.edit_errors import side_effect_error
from ...metrics.intervals import Array, Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..samples import Samples, for_intervals
from ..uncertainty import nearby_edits, over_the_procedure
from . import success

if TYPE_CHECKING:
    from ..method_run import MethodRun

NAME = "side-effects"


def _errors(
    samples: Samples, target: str, steps: Mapping[str, float], resampling: Resampling
) -> tuple[Array, NDArray[np.intp]]:
    """Return the replicates of the target's error in each attribute, and the number of latents behind each."""

    def changes_of(nearby: str | None) -> tuple[Array, Array]:
        stage, variant = (for_intervals(NAME), nearby) if nearby else (NAME, "after")
        after = np.column_stack([samples.scores(stage, target, variant, name) for name in steps])
        before = np.column_stack([samples.scores(NAME, target, "before", name) for name in steps])
        changes = (after - before[: len(after)]) / list(steps.values())
        return changes, changes[:, list(steps).index(target)]

    def errors_of(nearby: str | None, latents: Resampling) -> Array:
        return side_effect_error(*changes_of(nearby), latents)

    changes, own = changes_of(None)
    return over_the_procedure(errors_of, samples, NAME, target, resampling), resampling.counts(changes + own[:, None])


def measure(run: "MethodRun") -> None:
    """How far an edit moves each other attribute, against how far it moves its own."""
    steps, before = run.settings.steps, run.before()
    for target in run.edits:
        after = run.after(target)
        success.record(run, target, before, after)
        for column, name in enumerate(steps):
            run.samples.keep((NAME, target, "before", name), before[:, column])
            run.samples.keep((NAME, target, "after", name), after[:, column], run.amounts(target))
        for nearby, latents, edit in nearby_edits(run, NAME, target):
            for name, scores in zip(steps, run.read(latents, [edit]).T, strict=True):
                run.samples.keep((for_intervals(NAME), target, nearby, name), scores, edit.amount)
        errors, counts = _errors(run.samples, target, steps, run.resampling)
        for name, replicates, count in zip(steps, errors.T, counts, strict=True):
            run.record("side_effects", "error", estimate(replicates, count), target=target, attribute=name)


def average(samples: Samples, settings: Mapping[str, Any], resampling: Resampling) -> Average | None:
    """Average the errors off the diagonal, if the method has every edit."""
    steps, targets = settings["steps"], settings["attributes"]
    if len(steps) < 2 or not all(samples.has(NAME, target, "after", target) for target in targets):
        return None
    means, fewest = [], []
    for target in targets:
        errors, counts = _errors(samples, target, steps, resampling)
        means.append(np.delete(errors, list(steps).index(target), axis=1).mean(axis=1))
        fewest.append(counts.min())
    return Average(np.mean(means, axis=0), min(fewest))


TEST = Stage(
    name=NAME,
    measure=measure,
    tables=[
        Table(
            name="side_effects",
            columns={"target": TEXT, "attribute": TEXT, "error": NUMBER, **INTERVAL},
            keys=["target", "attribute"],
            tolerances=error_within(Tolerance(0.5, 0.02)),
        ),
        success.TABLE,
    ],
    cost=lambda settings, _: (len(settings.attributes) + 1) * settings.samples,
    bound=["samples"],
    reads=["scores"],
    is_default=True,
    ranking=Ranking(title="Side effects", average=average),
)
