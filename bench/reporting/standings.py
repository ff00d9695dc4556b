"""Order a setup's methods by their average errors, and say which of them its latents can tell apart.

All methods edit the same latents, so the interval of a difference resamples both methods' latents together. Two
intervals can overlap while their paired difference is clear. Methods are compared only on latents whose faces they
have both kept, so that losing a hard face gains nothing.
"""

from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..metrics.intervals import Estimate, Mask, Resampling, estimate
from ..protocol.declarations import Average, Stage
from ..runs.comparable import Setup


class Standings(NamedTuple):
    """The ranking of a setup's methods in one test."""

    averages: dict[str, Estimate]
    """Each method's average on the latents that all have kept, the lowest first."""
    differences: dict[tuple[str, str], Estimate]
    """For each pair in that order, the second's average less the first's, on the latents that both have kept."""

    def ties(self, label: str) -> list[str]:
        """Return the methods whose paired difference from this one could be zero."""
        close = [pair for pair, gap in self.differences.items() if label in pair and not (gap.low > 0 or gap.high < 0)]
        return [other for pair in close for other in pair if other != label]


@dataclass
class _Averages:
    """Computes the methods' averages in one test, on whichever latents a comparison needs."""

    setup: Setup
    test: Stage
    _known: dict[tuple[str, bytes], Average | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count = self.setup.settings["samples"]
        self.samples = {label: self.setup.samples(label) for label in self.setup.tested(self.test.name)}
        self.kept = {label: samples.scored(self.test.name, self.count) for label, samples in self.samples.items()}

    def on(self, label: str, kept: Mask) -> Average | None:
        assert self.test.ranking
        if (label, kept.tobytes()) not in self._known:
            resampling = Resampling(self.count, self.setup.record.settings.seed, kept)
            found = self.test.ranking.average(self.samples[label], self.setup.settings, resampling)
            self._known[label, kept.tobytes()] = found if found and estimate(*found).n else None
        return self._known[label, kept.tobytes()]

    def difference(self, first: str, second: str) -> Estimate:
        kept = self.kept[first] & self.kept[second]
        low, high = self.on(first, kept), self.on(second, kept)
        assert low
        assert high
        return estimate(high.replicates - low.replicates, min(low.n, high.n))


def standings(setup: Setup, test: Stage) -> Standings:
    """Rank the methods that have an average in a test."""
    if not setup.tested(test.name):
        return Standings({}, {})
    found = _Averages(setup, test)
    ranked = [label for label, kept in found.kept.items() if found.on(label, kept)]
    common = np.all([np.ones(found.count, bool), *(found.kept[label] for label in ranked)], axis=0)
    averages = {label: estimate(*average) for label in ranked if (average := found.on(label, common))}
    order = sorted(averages, key=lambda label: averages[label].value)
    differences = {pair: found.difference(*pair) for pair in combinations(order, 2)}
    return Standings({label: averages[label] for label in order}, differences)
