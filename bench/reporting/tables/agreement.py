"""Say whether setups that cannot be pooled, such as two judges of the same editors, order the methods alike."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from ...protocol.declarations import Stage
from ...protocol.tests import TESTS
from ...runs.comparable import Setup
from ..standings import Comparison, Standings


class Agreement(NamedTuple):
    """How two rankings of the same methods compare.

    Attributes:
        swapped: The pairs whose order differs.
        contradicted: Those of them that neither ranking calls a tie.
        tau: Kendall's rank correlation, from -1 for opposite orders to 1 for the same.
    """

    first: Standings
    second: Standings
    swapped: list[tuple[str, str]]
    contradicted: list[tuple[str, str]]
    tau: float


def agreement(first: Setup, second: Setup, test: Stage, attributes: Sequence[str] | None = None) -> Agreement | None:
    """Compare the editors that both setups rank, over the edits of the attributes that both have."""
    names = [name for name in attributes or first.attributes if name in first.attributes and name in second.attributes]
    ours, theirs = Comparison(first, test, names), Comparison(second, test, names)
    labels = [label for label in ours.ranked if label in theirs.ranked]
    labels = [label for label in labels if first.methods[label].has_same_hash(second.methods[label])]
    if len(labels) < 2:
        return None
    one, other = ours.standings(labels), theirs.standings(labels)
    pairs = [pair for pair in one.differences if set(pair) <= other.averages.keys()]
    if not pairs:
        return None
    swapped = [pair for pair in pairs if pair not in other.differences]
    contradicted = [(a, b) for a, b in swapped if b not in one.ties(a) and b not in other.ties(a)]
    return Agreement(one, other, swapped, contradicted, 1 - 2 * len(swapped) / len(pairs))


def _verdict(found: Agreement) -> str:
    def listed(pairs: Sequence[tuple[str, str]]) -> str:
        return "; ".join(f"{first} and {second}" for first, second in pairs)

    if not found.swapped:
        return "they order the methods alike"
    if not found.contradicted:
        return f"they order the methods alike but for ties, which change places: {listed(found.swapped)}"
    return f"they order the methods differently. Clearly reversed: {listed(found.contradicted)}"


def agreements(setups: Sequence[Setup], attributes: Sequence[str] | None = None) -> list[str]:
    """Return a few lines for each pair of setups."""
    lines = []
    for first, second in combinations(setups, 2):
        names = [", ".join(setup.sources) for setup in (first, second)]
        lines.append(f"Do {names[0]} ({first.title}) and {names[1]} ({second.title}) order the methods alike?")
        said = len(lines)
        for test in TESTS.values():
            if test.ranking and (found := agreement(first, second, test, attributes)):
                title = " and ".join(dict.fromkeys([first.title_of(test), second.title_of(test)]))
                lines.append(f"  {title}: {_verdict(found)} (Kendall's tau {found.tau:.2f}).")
                for name, own in zip(names, found[:2], strict=True):
                    lines.append(f"    {name}, edits of {', '.join(own.attributes)}: {' < '.join(own.averages)}")
        if len(lines) == said:
            lines.append("  That cannot be told: they do not rank two of the same editors on a common attribute.")
    return lines
