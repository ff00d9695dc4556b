"""Rank a run's methods by their average errors, and say which of them its latents can tell apart.

All methods edit the same latents, so the interval of a difference resamples both methods' latents together.
Two intervals can overlap while their paired difference is clear.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...metrics import edit_errors, intervals
from ...metrics.intervals import Array, Estimate
from ...runs.comparable import Setup
from .layouts import Short, entry, table_of
from .model import MISSING, Entry, Row, Table

TITLES = {"side-effects": "Side effects", "identity": "Identity", "commutativity": "Commutativity"}


class Figure(NamedTuple):
    """A function of the means of per-latent columns."""

    columns: Array
    statistic: Callable[[Array], Array]


def _figure(setup: Setup, label: str, stage: str) -> Figure | None:
    """Rebuild a method's average from `samples.csv`. None unless it has every edit."""
    samples, steps = setup.frames["samples"], setup.settings["steps"]
    rows = samples[(samples["method"] == label) & (samples["stage"] == stage)]
    wanted = setup.groups if stage == "commutativity" else steps
    if rows.empty or rows["target"].nunique() < len(wanted):
        return None
    wide = rows.pivot(index="latent", columns=["variant", "target", "attribute"], values="score")
    if stage == "identity":
        return Figure(wide.to_numpy(), lambda means: means.mean(axis=-1))
    first, second = (pd.DataFrame(wide[variant]) for variant in rows["variant"].unique())
    sizes = np.array([steps[name] for name in first.columns.get_level_values("attribute")])
    if stage == "commutativity":
        return Figure(
            edit_errors.commutativity_error(first.to_numpy(), second.to_numpy(), sizes),
            lambda means: means.mean(axis=-1),
        )
    changes = (second - first) / sizes
    if not (pairs := [(target, name) for target in steps for name in steps if name != target]):
        return None
    others, own = (changes[keys].to_numpy() for keys in (pairs, [(target, target) for target, _ in pairs]))
    return Figure(edit_errors.side_effect_columns(others, own), edit_errors.side_effect_of_means)


def _difference(first: Figure, second: Figure, seed: int) -> Estimate:
    cut = first.columns.shape[1]
    both = np.hstack([first.columns, second.columns])
    return intervals.bootstrap(
        both, lambda means: first.statistic(means[..., :cut]) - second.statistic(means[..., cut:]), seed
    )


class Standings(NamedTuple):
    averages: dict[str, Estimate]
    """The lowest first."""
    differences: dict[tuple[str, str], Estimate]
    """The second's average less the first's, for each pair in that order."""

    def ties(self, label: str) -> list[str]:
        """The methods whose paired difference from this one could be zero."""
        close = [pair for pair, difference in self.differences.items() if label in pair and not difference.low > 0]
        return [other for pair in close for other in pair if other != label]


def standings(setup: Setup, stage: str) -> Standings:
    seed = setup.settings["seed"]
    figures = {label: figure for label in setup.tested(stage) if (figure := _figure(setup, label, stage))}
    averages = {label: intervals.bootstrap(*figure, seed) for label, figure in figures.items()}
    order = sorted((label for label in averages if averages[label].n), key=lambda label: averages[label].value)
    differences = {(low, high): _difference(figures[high], figures[low], seed) for low, high in combinations(order, 2)}
    return Standings({label: averages[label] for label in order}, differences)


def with_interval(estimate: Estimate, digits: int) -> str:
    value, low, high = (entry(each, digits).text for each in estimate[:3])
    return value if low == MISSING.text else f"{value} ({low} to {high})"


def _table(setups: list[Setup], stage: str) -> Table:
    digits = 2 if stage == "commutativity" else 1

    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        found, rows = standings(setup, stage), []
        order = list(found.averages)
        for place, (label, average) in enumerate(found.averages.items()):
            gap = Entry(with_interval(found.differences[order[place - 1], label], digits)) if place else MISSING
            ties = Entry(", ".join(str(order.index(other) + 1) for other in found.ties(label)))
            rows.append(Row(label, [[Entry(str(place + 1))], [Entry(with_interval(average, digits))], [gap], [ties]]))
        rows += [Row(label, [[MISSING]] * 4) for label in labels if label not in order]
        return ["Rank", "Average", "Behind the row above", "Ties with ranks"], rows

    note = (
        "Intervals are 95%. A tie is a paired difference whose interval holds zero, with no correction for many pairs."
    )
    return table_of(
        f"{TITLES[stage]}, average errors [%]", setups, (stage, stage.replace("-", "_"), "samples"), body, note
    )


def rankings(setups: list[Setup]) -> list[Table]:
    ours = [setup for setup in setups if not setup.is_published]
    return [table for stage in TITLES if (table := _table(ours, stage)).rows]
