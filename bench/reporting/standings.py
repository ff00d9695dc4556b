"""Order a setup's methods by their average errors, and say which of them its latents can tell apart.

All methods edit the same latents, so the interval of a difference resamples both methods' latents together. Two
intervals can overlap while their paired difference is clear. Methods are compared only on latents whose faces they
have both kept, so that losing a hard face gains nothing, and only on the attributes that they all offer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..metrics.intervals import Estimate, Mask, estimate
from ..protocol.declarations import Average, Stage
from ..protocol.uncertainty import resampling_of
from ..runs.comparable import Setup

RESOLUTION, ROUNDING = 0.003, 1e-4
"""Amounts are solved only so finely, and networks round. A difference below this share of the averages, plus this many
percent, may be due to that alone, however alike it is on all latents."""


@dataclass(frozen=True)
class Standings:
    """The ranking of a setup's methods in one test."""

    averages: dict[str, Estimate]
    """Each method's average on the latents that all have kept, the lowest first."""
    differences: dict[tuple[str, str], Estimate]
    """For each pair in that order, the second's average less the first's, on the latents that both have kept."""
    attributes: Sequence[str] = ()
    """The attributes whose edits are averaged."""
    spreads: dict[str, float] = field(default_factory=dict)
    """The standard deviation over seeds of each method that has several."""

    def ties(self, label: str) -> list[str]:
        """Return the methods whose paired difference from this one could be zero."""
        close = [pair for pair, gap in self.differences.items() if label in pair and not (gap.low > 0 or gap.high < 0)]
        return [other for pair in close for other in pair if other != label]


class _Seed:
    """Computes the methods' averages in one test under one seed, on whichever latents a comparison needs."""

    def __init__(self, setup: Setup, test: Stage, attributes: Sequence[str], seed: int) -> None:
        self.test, self.settings = test, setup.settings | {"attributes": list(attributes)}
        self.resampling = replace(resampling_of(self.settings), seed=seed)
        ran = [
            label for label, method in setup.methods.items() if test.name in method.stages or method.status == "failed"
        ]
        self.samples = {label: setup.samples(label) for label in ran}
        self.kept = {label: each.scored(test.name, self.resampling.count) for label, each in self.samples.items()}
        self._known: dict[tuple[str, bytes], Average | None] = {}

    def kept_by(self, labels: Sequence[str]) -> Mask:
        return np.all([self.kept[label] for label in labels if label in self.kept], axis=0)

    def average(self, label: str, beside: Sequence[str]) -> Average | None:
        """Return a method's average on the latents that it and the methods `beside` it have all kept."""
        assert self.test.ranking
        kept = self.kept_by([label, *beside])
        if (label, kept.tobytes()) not in self._known:
            found = self.test.ranking.average(self.samples[label], self.settings, replace(self.resampling, kept=kept))
            self._known[label, kept.tobytes()] = found if found and estimate(*found).n else None
        return self._known[label, kept.tobytes()]


def _averages(seeds: Sequence[_Seed], label: str, beside: Sequence[str]) -> list[Average]:
    """Return a method's average under each seed that ran it. If any lacks one, the others would flatter it."""
    found = [seed.average(label, beside) for seed in seeds if label in seed.samples]
    return [average for average in found if average] if all(found) else []


def _mean(averages: Sequence[Average]) -> Average:
    return Average(np.mean([each.replicates for each in averages], axis=0), min(each.n for each in averages))


def _difference(seeds: Sequence[_Seed], first: str, second: str) -> Estimate:
    """Pair two methods on the seeds that ran both. Without any, their difference is not paired."""
    seeds = [seed for seed in seeds if {first, second} <= seed.samples.keys()] or seeds
    low, high = (_mean(_averages(seeds, label, [first, second])) for label in (first, second))
    gap = estimate(high.replicates - low.replicates, min(low.n, high.n))
    unresolved = ROUNDING + RESOLUTION * abs(high.replicates[0] + low.replicates[0]) / 2
    return gap._replace(
        low=0.0 if 0 < gap.low < unresolved else gap.low, high=0.0 if 0 < -gap.high < unresolved else gap.high
    )


def shared_attributes(setup: Setup, labels: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the wanted attributes that the methods all offer. One that would leave none is passed over."""
    offers = [offered for label in labels if (offered := setup.methods[label].offers) is not None]
    shared = list(wanted)
    for offered in sorted(offers, key=len, reverse=True):
        shared = [name for name in shared if name in offered] or shared
    return shared


def standings(setup: Setup, test: Stage, attributes: Sequence[str] | None = None) -> Standings:
    """Rank the methods that have an average in a test, over the edits of `attributes` or of all."""
    labels = setup.tested(test.name)
    names = shared_attributes(setup, labels, [name for name in setup.attributes if name in (attributes or [name])])
    parts = [part for part in setup.seeds if part.tested(test.name)]
    if not parts or not names:
        return Standings({}, {})
    # Seeds that share the user's test latents must share their resamples too, or pooling would narrow the intervals.
    seeds = [
        _Seed(part, test, names, (part if setup.has_independent_seeds else parts[0]).settings["seed"]) for part in parts
    ]
    ranked = [label for label in labels if _averages(seeds, label, [])]
    by_seed = {label: found for label in ranked if (found := _averages(seeds, label, ranked))}
    averages = {label: estimate(*_mean(found)) for label, found in by_seed.items()}
    order = sorted(averages, key=lambda label: averages[label].value)
    values = {label: [each.replicates[0] for each in found] for label, found in by_seed.items() if len(found) > 1}
    return Standings(
        averages={label: averages[label] for label in order},
        differences={pair: _difference(seeds, *pair) for pair in combinations(order, 2)},
        attributes=names,
        spreads={label: float(np.std(each, ddof=1)) for label, each in values.items()},
    )
