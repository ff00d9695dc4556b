"""Lay out the rankings of the tests that have one."""

from collections.abc import Sequence

from ...metrics.intervals import Estimate
from ...protocol.declarations import Stage
from ...protocol.tests import TESTS
from ...runs.comparable import Setup
from ..standings import Standings, standings
from .entries import entry
from .model import MISSING, Entry, Row, Table
from .names import AttributeNames
from .sections import common_title, table_of

HOW_TO_READ = (
    "Intervals are 95%. A tie is a paired difference whose interval holds zero, with no correction for many pairs. "
    "Methods are compared on the faces that they all kept."
)


def with_interval(estimate: Estimate, digits: int) -> str:
    value, low, high = (entry(each, digits).text for each in estimate[:3])
    return value if low == MISSING.text else f"{value} ({low} to {high})"


def averaged_attributes(setup: Setup, found: Standings) -> str:
    """Say which edits and seeds the averages are of, if that is not all of them."""
    parts = []
    if list(found.attributes) != setup.attributes:
        parts.append(f"the edits of {', '.join(found.attributes)}")
    if len(found.seeds) < len(setup.seeds):
        parts.append(f"seed {', '.join(map(str, found.seeds))}")
    return f"Averages are over {' and '.join(parts)} alone." if parts and found.averages else ""


def _table(setups: list[Setup], test: Stage, attributes: Sequence[str] | None) -> Table:
    assert test.ranking
    digits, notes = test.ranking.digits, []

    def body(setup: Setup, labels: list[str], names: AttributeNames) -> tuple[list[str], list[Row]]:
        found, rows = standings(setup, test, attributes), []
        order = list(found.averages)
        header = ["Rank", "Average", "Behind the row above", "Ties with ranks", *["SD over seeds"] * bool(setup.pooled)]
        for place, (label, average) in enumerate(found.averages.items()):
            entries = [
                Entry(str(place + 1)),
                Entry(with_interval(average, digits)),
                Entry(with_interval(found.differences[order[place - 1], label], digits)) if place else MISSING,
                Entry(", ".join(str(order.index(other) + 1) for other in found.ties(label))),
                entry(found.spreads.get(label), digits),
            ]
            rows.append(Row(label, [[each] for each in entries[: len(header)]]))
        rows += [Row(label, [[MISSING]] * len(header)) for label in labels if label not in order]
        notes.append(averaged_attributes(setup, found))
        return header, rows

    source = (test.name, test.tables[0].name, "samples")
    what = f"{common_title(setups, test)}, average errors {test.ranking.unit}".strip()
    table = table_of(what, setups, source, body, HOW_TO_READ)
    table.notes += filter(None, dict.fromkeys(notes))
    return table


def rankings(setups: list[Setup], attributes: Sequence[str] | None = None) -> list[Table]:
    """Return a table for each test that has a ranking, over the edits of `attributes` or of all."""
    ours = [setup for setup in setups if not setup.is_published]
    tables = [_table(ours, test, attributes) for test in TESTS.values() if test.ranking]
    return [table for table in tables if table.rows]
