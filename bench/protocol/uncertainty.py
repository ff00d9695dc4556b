"""Let an interval cover the whole procedure: the test latents, the amount, and the choice of the index.

Another seed would have drawn other latents. It would have found another amount on them, and perhaps another index. So a
test also measures its figure on a few latents for *nearby edits*: a weaker one, which shows how the figure follows the
amount, and the search's rivals. Each resample of the latents then gets the amount that it would have been normalised
to, and each rival's figure in the share of seeds under which that rival might be chosen.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..edits import Edit
from ..errors import EditorError
from ..metrics.intervals import RESAMPLES, Array, Resampling
from .samples import Samples, for_intervals

if TYPE_CHECKING:
    from torch import Tensor

    from .method_run import MethodRun

NEARBY_LATENTS = 32
WEAKER = 0.75
TESTED, WEAKER_EDIT = "tested", "weaker"
RIVALS = ("first rival", "second rival")
POWERS = (-3, 6)
"""The bounds on the power of the rise that a figure is taken to follow."""


def resampling_of(settings: Mapping[str, Any]) -> Resampling:
    """Return the resamples of a run's latents. After a race, the tests and the normalisation share their first ones."""
    is_shared = settings.get("search") == "race" and settings["protocol_version"] >= 3
    return Resampling(max(settings["samples"], settings["normalization_samples"] if is_shared else 0), settings["seed"])


def rivals(run: "MethodRun", target: str) -> Iterator[tuple[str, Edit, float]]:
    """Yield the name, the edit and the chance of each index that another seed might have chosen for the target."""
    chosen, *others = run.found[target]
    for name, rival in zip(RIVALS, others, strict=False):
        if rival.slope:
            distance = run.edits[target].amount / chosen.unit * chosen.slope / rival.slope
            yield name, Edit(rival.direction, distance * rival.unit), rival.chance


def nearby_edits(run: "MethodRun", stage: str, target: str) -> Iterator[tuple[str, "Tensor", Edit]]:
    """Yield the name of each nearby edit, its latents and the edit. The test keeps its samples of them under that name.

    They belong in the stage `for_intervals(stage)`. The paper's search has none, so its intervals cover the test
    latents alone.
    """
    if not run.settings.is_raced:
        return
    latents, edit = run.pools.tests[:NEARBY_LATENTS], run.edits[target]
    column, step = run.settings.attributes.index(target), run.settings.steps[target]
    before = run.before()[: len(latents), column]
    rises = (run.after(target)[: len(latents), column] - before) / step
    run.samples.keep((for_intervals(stage), target, f"rise {TESTED}", target), rises)
    weaker = (WEAKER_EDIT, edit._replace(amount=WEAKER * edit.amount), np.nan)
    for name, nearby, chance in [weaker, *rivals(run, target)]:
        with suppress(EditorError):  # An edit that is not tested must not make the method fail.
            rises = (run.read_for_tests(latents, [nearby], is_tested=False)[:, column] - before) / step
            run.samples.keep((for_intervals(stage), target, f"rise {name}", target), rises, nearby.amount)
            run.samples.keep((for_intervals(stage), target, f"chance {name}", target), np.array([chance]))
            yield name, latents, nearby


def amount_factors(samples: Samples, target: str, resampling: Resampling) -> Array:
    """Return the replicates of the factor by which the edit's rise must be scaled for it to be one step again."""
    rises = samples.scores(for_intervals("normalization"), target, "rise", target)
    means = resampling.means(rises[:, None])[:, 0]
    # The amount was accepted a little off the step, and the resamples make up for that too.
    factors = 1 / (np.nan_to_num(means / means[0], nan=1).clip(0.2) * np.nanmean(rises))
    return np.r_[1.0, factors[1:]]


def rival_shares(chances: list[float], target: str, seed: int) -> Array:
    """Return replicates, (1 + RESAMPLES, rivals), of the share of all seeds under which each rival would be chosen.

    A rival that wins the share Φ(z) of the search's resamples lies z standard errors from winning. That lead is itself
    known only to one standard error, so the true share is taken as Φ(z + a normal draw). Row 0 is the edit as measured.
    The draws follow from the chances, so two methods whose searches were the same stay paired.
    """
    random = np.random.default_rng([seed, *target.encode(), *(round(1e6 * chance) for chance in chances)])
    shares = ndtr(ndtri(chances) + random.standard_normal((1 + RESAMPLES, len(chances))))
    shares[0] = 0
    return shares / shares.sum(axis=1, keepdims=True).clip(1)


def over_the_procedure(
    figure: Callable[[str | None, Resampling], Array], samples: Samples, stage: str, target: str, resampling: Resampling
) -> Array:
    """Return the replicates, (1 + RESAMPLES, K), of K figures of one edit. Row 0 is as it was measured.

    `figure` computes such replicates from the samples of a nearby edit, given its name, or of the tested one for None.
    """
    tested, own = figure(None, resampling), for_intervals(stage)
    if not samples.has(own, target, f"rise {WEAKER_EDIT}", target):
        return tested
    is_nearby = np.arange(resampling.count) < NEARBY_LATENTS
    few = replace(resampling, kept=is_nearby if resampling.kept is None else is_nearby & resampling.kept)

    def rise(name: str) -> Array:
        return few.means(samples.scores(own, target, f"rise {name}", target)[:, None])

    on_few = figure(None, few)
    with np.errstate(all="ignore"):
        growth = np.log(on_few[0] / figure(WEAKER_EDIT, few)[0]) / np.log(rise(TESTED)[0] / rise(WEAKER_EDIT)[0])
        powers = np.nan_to_num(growth, posinf=0, neginf=0).clip(*POWERS)
        names = [name for name in RIVALS if samples.has(own, target, f"rise {name}", target)]
        chances = [float(samples.scores(own, target, f"chance {name}", target)[0]) for name in names]
        replicates = tested
        for name, shares in zip(names, rival_shares(chances, target, resampling.seed).T, strict=True):
            at_equal_rise = figure(name, few) * (rise(TESTED) / rise(name)).clip(0.5, 2) ** powers
            gaps = np.nan_to_num(at_equal_rise - on_few, posinf=0, neginf=0)
            replicates = (replicates + shares[:, None] * gaps).clip(0)
        return replicates * amount_factors(samples, target, resampling)[:, None] ** powers
