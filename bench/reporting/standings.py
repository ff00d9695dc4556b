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
"""Amounts are corrected only so finely, and networks round. A difference below this share of the averages, plus
this many percent, may be due to that alone, however alike it is on all latents."""


@dataclass(frozen=True)
class Standings:
    """The ranking of a setup's methods in one test."""

    averages: dict[str, Estimate]
    """Each method's average on the latents that all have kept, the lowest first."""
    differences: dict[tuple[str, str], Estimate]
    """For each pair in that order, the second's average less the first's, on the latents that both have kept."""
    attributes: Sequence[str] = ()
    """The attributes whose edits are averaged."""
    seeds: Sequence[int] = ()
    """The seeds that are averaged: those that ran every ranked method, if there are any."""
    spreads: dict[str, float] = field(default_factory=dict)
    """The standard deviation over seeds of each method that has several."""

    def ties(self, label: str) -> list[str]:
        """Return the methods whose paired difference from this one could be zero."""
        close = [pair for pair, gap in self.differences.items() if label in pair and not (gap.low > 0 or gap.high < 0)]
        return [other for pair in close for other in pair if other != label]


class _Seed:
    """Computes the methods' averages in one test under one seed, on whichever latents a comparison needs."""

    def __init__(self, whole: Setup, setup: Setup, test: Stage) -> None:
        self.test, self.settings = test, whole.settings | setup.settings
        # Seeds that share the user's test latents share their resamples too, or pooling would narrow the intervals.
        self.resampling = resampling_of(self.settings if whole.has_independent_seeds else whole.settings)
        ran = [label for label, method in setup.methods.items() if test.name in method.stages or method.error]
        self.samples = {label: setup.samples(label) for label in ran}
        self.kept = {label: each.scored(test.name, self.resampling.count) for label, each in self.samples.items()}
        self._known: dict[tuple[object, ...], Average | None] = {}

    def kept_by(self, labels: Sequence[str]) -> Mask:
        return np.all([self.kept[label] for label in labels if label in self.kept], axis=0)

    def average(self, label: str, beside: Sequence[str], attributes: Sequence[str]) -> Average | None:
        """Return a method's average on the latents that it and the methods `beside` it have all kept."""
        assert self.test.ranking
        kept = self.kept_by([label, *beside])
        request = (label, kept.tobytes(), *attributes)
        if request not in self._known:
            settings = self.settings | {"attributes": list(attributes)}
            found = self.test.ranking.average(self.samples[label], settings, replace(self.resampling, kept=kept))
            self._known[request] = found if found and estimate(*found).n else None
        return self._known[request]


def _mean(averages: Sequence[Average]) -> Average:
    return Average(np.mean([each.replicates for each in averages], axis=0), min(each.n for each in averages))


def _gap(first: Average, second: Average) -> Estimate:
    """Return the second average less the first. An interval that ends within the resolution of zero reaches it."""
    gap = estimate(second.replicates - first.replicates, min(first.n, second.n))
    unresolved = ROUNDING + RESOLUTION * abs(first.replicates[0] + second.replicates[0]) / 2
    low = 0.0 if 0 < gap.low < unresolved else gap.low
    high = 0.0 if 0 < -gap.high < unresolved else gap.high
    return gap._replace(low=low, high=high)


class Comparison:
    """Compares the methods of one setup in one test, over the edits of `attributes` or of all."""

    def __init__(self, setup: Setup, test: Stage, attributes: Sequence[str] | None = None) -> None:
        self.setup, labels = setup, setup.tested(test.name)
        self.wanted = [name for name in setup.attributes if attributes is None or name in attributes]
        self.seeds = [_Seed(setup, part, test) for part in setup.seeds] if labels else []
        self.ranked = [label for label in labels if self._averages(label, [], self._offered(label), self.seeds)]

    def _offered(self, label: str) -> list[str]:
        offers = self.setup.methods[label].offers
        return [name for name in self.wanted if offers is None or name in offers]

    @staticmethod
    def _averages(
        label: str, beside: Sequence[str], attributes: Sequence[str], seeds: Sequence[_Seed]
    ) -> list[Average]:
        """Return a method's average under each seed that ran it. If any lacks one, the others would flatter it."""
        found = [seed.average(label, beside, attributes) for seed in seeds if label in seed.samples and attributes]
        return [average for average in found if average] if all(found) else []

    def standings(self, labels: Sequence[str]) -> Standings:
        """Rank methods on the attributes and seeds that they share. One that would leave no attribute is left out."""
        attributes = self.wanted
        for offered in sorted(map(self._offered, labels), key=len, reverse=True):
            attributes = [name for name in attributes if name in offered] or attributes
        labels = [label for label in labels if self._averages(label, [], attributes, self.seeds)]
        seeds = [seed for seed in self.seeds if set(labels) <= seed.samples.keys()] or self.seeds
        by_seed = {label: found for label in labels if (found := self._averages(label, labels, attributes, seeds))}
        averages = {label: estimate(*_mean(found)) for label, found in by_seed.items()}
        order = sorted(averages, key=lambda label: averages[label].value)
        values = {label: [each.replicates[0] for each in found] for label, found in by_seed.items() if len(found) > 1}
        return Standings(
            averages={label: averages[label] for label in order},
            differences={
                pair: _gap(*(_mean(self._averages(label, pair, attributes, seeds)) for label in pair))
                for pair in combinations(order, 2)
            },
            attributes=attributes,
            seeds=[seed.settings["seed"] for seed in seeds],
            spreads={label: float(np.std(each, ddof=1)) for label, each in values.items()},
        )


def standings(setup: Setup, test: Stage, attributes: Sequence[str] | None = None) -> Standings:
    """Rank all the methods that have an average in a test."""
    comparison = Comparison(setup, test, attributes)
    return comparison.standings(comparison.ranked)
