"""The side effect test: how far an edit of one attribute moves each of the others."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.edit_errors import side_effect_error
from ...metrics.intervals import Array, Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..samples import Samples

if TYPE_CHECKING:
    from ..method_run import MethodRun

NAME = "side-effects"


def _errors(
    samples: Samples, target: str, steps: Mapping[str, float], resampling: Resampling
) -> tuple[Array, NDArray[np.intp]]:
    """Return the replicates of the target's error in each attribute, and the number of latents behind each."""

    def changes_of(name: str) -> Array:
        before, after = (samples.scores(NAME, target, variant, name) for variant in ("before", "after"))
        return (after - before) / steps[name]

    changes, own = np.column_stack([changes_of(name) for name in steps]), changes_of(target)
    return side_effect_error(changes, own, resampling), resampling.counts(changes + own[:, None])


def measure(run: "MethodRun") -> None:
    """How far an edit moves each other attribute, against how far it moves its own."""
    steps, before = run.settings.steps, run.before()
    for target in run.edits:
        after = run.after(target)
        for column, name in enumerate(steps):
            run.samples.keep((NAME, target, "before", name), before[:, column])
            run.samples.keep((NAME, target, "after", name), after[:, column], run.amounts(target))
        errors, counts = _errors(run.samples, target, steps, run.resampling)
        for name, replicates, count in zip(steps, errors.T, counts, strict=True):
            run.record("side_effects", "error", estimate(replicates, count), target=target, attribute=name)


def average(samples: Samples, settings: Mapping[str, Any], resampling: Resampling) -> Average | None:
    """Average the errors off the diagonal, if the method has every edit."""
    steps = settings["steps"]
    if len(steps) < 2 or not all(samples.has(NAME, target, "after", target) for target in steps):
        return None
    means, fewest = [], []
    for column, target in enumerate(steps):
        errors, counts = _errors(samples, target, steps, resampling)
        means.append(np.delete(errors, column, axis=1).mean(axis=1))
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
        )
    ],
    cost=lambda settings, _: (len(settings.attributes) + 1) * settings.samples,
    bound=["samples"],
    reads=["scores"],
    is_default=True,
    ranking=Ranking(title="Side effects", average=average),
)
