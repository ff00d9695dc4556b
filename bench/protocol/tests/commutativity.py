"""The commutativity test: how much the order of a group of edits changes the result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...edits import Cells
from ...metrics.edit_errors import commutativity_error
from ...metrics.intervals import NO_FIGURE, Array, Resampling, estimate
from ..declarations import INTERVAL, NUMBER, TEXT, Average, Ranking, Stage, Table, Tolerance, error_within
from ..losses import is_destructive
from ..samples import Samples

if TYPE_CHECKING:
    from ..method_run import MethodRun

NAME = "commutativity"
ORDERS = ("forward", "reverse")


def _errors(
    samples: Samples, group: Sequence[str], steps: Mapping[str, float], resampling: Resampling
) -> tuple[Array, NDArray[np.intp]]:
    """Return the replicates of the error in each of the group's attributes, and the number of latents behind each."""
    title = "+".join(group)
    forward, reverse = (
        np.column_stack([samples.scores(NAME, title, order, name) for name in group]) for order in ORDERS
    )
    errors = commutativity_error(forward, reverse, np.array([steps[name] for name in group]))
    return resampling.means(errors), resampling.counts(errors)


def _measure_group(run: "MethodRun", group: Sequence[str]) -> None:
    latents, title = run.pools.tests, "+".join(group)
    chain = [run.edits[name] for name in group]
    cells = Cells.grid(len(latents), [chain, chain[::-1]])
    scores = run.read_cells(latents, cells, run.stored_scores, paired=True)
    forward, reverse = scores[0::2], scores[1::2]
    columns = {name: run.settings.attributes.index(name) for name in group}

    # Edits that are harmless alone may be too much together. The faces that survive would then flatter the method.
    in_both = forward + reverse
    if np.isnan(in_both).any() and is_destructive(run.before(run.stored_scores), in_both):
        for name, column in columns.items():
            survivors = int(np.isfinite(in_both[:, column]).sum())
            run.record("commutativity", "error", NO_FIGURE._replace(n=survivors), group=title, attribute=name)
        return

    for name, column in columns.items():
        run.samples.keep((NAME, title, "forward", name), forward[:, column])
        run.samples.keep((NAME, title, "reverse", name), reverse[:, column])
    errors, counts = _errors(run.samples, group, run.settings.steps, run.resampling)
    for name, replicates, count in zip(group, errors.T, counts, strict=True):
        run.record("commutativity", "error", estimate(replicates, count), group=title, attribute=name)


def measure(run: "MethodRun") -> None:
    """How much the order of a group of edits changes its attributes."""
    for group in run.settings.groups:
        if set(group) <= run.edits.keys():
            _measure_group(run, group)


def average(samples: Samples, settings: Mapping[str, Any], resampling: Resampling) -> Average | None:
    """Average over every attribute of every group, if the method has them all."""
    groups = settings["groups"]
    if not groups or not all(samples.has(NAME, "+".join(group), "forward", group[0]) for group in groups):
        return None
    errors, counts = zip(*(_errors(samples, group, settings["steps"], resampling) for group in groups), strict=True)
    return Average(np.hstack(errors).mean(axis=1), np.concatenate(counts).min())


TEST = Stage(
    name=NAME,
    measure=measure,
    tables=[
        Table(
            name="commutativity",
            columns={"group": TEXT, "attribute": TEXT, "error": NUMBER, **INTERVAL},
            keys=["group", "attribute"],
            tolerances=error_within(Tolerance(0.02, 0.05)),
        )
    ],
    cost=lambda settings, _: 2 * len(settings.groups) * settings.samples,
    bound=["samples", "groups"],
    is_default=True,
    ranking=Ranking(title="Commutativity", average=average, digits=2, is_stored=False),
)
