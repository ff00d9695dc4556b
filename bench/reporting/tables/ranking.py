"""Lay out the rankings of the tests that have one."""

from ...metrics.intervals import Estimate
from ...protocol.declarations import Stage
from ...protocol.tests import TESTS
from ...runs.comparable import Setup
from ..standings import standings
from .entries import entry
from .model import MISSING, Entry, Row, Table
from .names import AttributeNames
from .sections import table_of


def with_interval(estimate: Estimate, digits: int) -> str:
    value, low, high = (entry(each, digits).text for each in estimate[:3])
    return value if low == MISSING.text else f"{value} ({low} to {high})"


def _table(setups: list[Setup], test: Stage) -> Table:
    assert test.ranking
    digits = test.ranking.digits

    def body(setup: Setup, labels: list[str], names: AttributeNames) -> tuple[list[str], list[Row]]:
        found, rows = standings(setup, test), []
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
        f"{test.ranking.title}, average errors [%]", setups, (test.name, test.tables[0].name, "samples"), body, note
    )


def rankings(setups: list[Setup]) -> list[Table]:
    ours = [setup for setup in setups if not setup.is_published]
    tables = [_table(ours, test) for test in TESTS.values() if test.ranking]
    return [table for table in tables if table.rows]
