"""Make the recorded runs' tables again, and the tables in the README and the docs that come from them.

    python -m tools.leaderboard

A generated table stands between the comments `<!-- NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.metrics.intervals import Estimate
from bench.protocol.tests import TESTS
from bench.protocol.tests.disentanglement import FIGURES as DCI
from bench.reporting.standings import Standings, standings
from bench.reporting.tables import write_tables
from bench.reporting.tables.ranking import with_interval
from bench.runs.comparable import Setup, sort_runs
from bench.runs.read import read_results

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "docs/leaderboard.md")
STAGES = ("side-effects", "identity", "commutativity")


def _setup(name: str) -> Setup:
    return sort_runs({name: read_results(ROOT / "results" / name)})[0]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _name(setup: Setup, label: str) -> str:
    return f"`{label}`" + " (supervised)" * bool(setup.methods[label].taught_by)


def _average(found: Standings, label: str, digits: int = 1) -> str:
    return with_interval(found.averages[label], digits) if label in found.averages else "-"


def _headline(setup: Setup, found: dict[str, Standings]) -> str:
    order = dict.fromkeys([*found["side-effects"].averages, *setup.methods])
    commuting = found["commutativity"].averages
    rows = (
        [
            _name(setup, label),
            str(setup.methods[label].num_directions),
            *(_average(found[stage], label) for stage in STAGES[:2]),
            f"{commuting[label].value:.2f}" if label in commuting else "-",
        ]
        for label in order
    )
    return _markdown(["Method", "Indices", "Side effects", "Identity", "Commutativity"], rows)


def _gaps(setup: Setup, found: Standings) -> str:
    order = list(found.averages)
    rows = (
        [
            _name(setup, label),
            with_interval(found.differences[above, label], 1) if above else "",
            ", ".join(f"`{other}`" for other in found.ties(label)),
        ]
        for above, label in zip(["", *order], order, strict=False)
    )
    return _markdown(["Method", "Behind the row above", "Cannot be told from"], rows)


def _dci(setup: Setup) -> str:
    measured = [row for row in setup.lookup("dci").values() if row["status"] == "ok"]
    rows = (
        [
            _name(setup, row["method"]),
            *(with_interval(Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], 0), 2) for name in DCI),
        ]
        for row in sorted(measured, key=lambda row: -row["disentanglement"])
    )
    return _markdown(["Method", *map(str.capitalize, DCI)], rows)


def tables() -> dict[str, str]:
    draft, twins = _setup("draft"), [_setup("draft-as-mobile"), _setup("mobile")]
    on_draft = {stage: standings(draft, TESTS[stage]) for stage in STAGES}
    columns = [standings(setup, TESTS[stage]) for stage in STAGES[:2] for setup in twins]
    both = ([_name(twins[0], label), *(_average(found, label) for found in columns)] for label in columns[0].averages)
    return {
        "leaderboard": _headline(draft, on_draft),
        "side-effects": _gaps(draft, on_draft["side-effects"]),
        "identity": _gaps(draft, on_draft["identity"]),
        "dci": _dci(draft),
        "mobile": _markdown(["Method", "Side effects, draft", "mobile", "Identity, draft", "mobile"], both),
    }


def pages() -> dict[Path, str]:
    """Return what each page should hold."""
    made = tables()
    return {
        ROOT / page: re.sub(
            r"(?s)(<!-- ([\w-]+) -->\n).*?(<!-- end -->)",
            lambda match: match[1] + made[match[2]] + match[3],
            (ROOT / page).read_text(encoding="utf-8"),
        )
        for page in PAGES
    }


def main() -> None:
    for folder in (path.parent for path in ROOT.glob("results/*/run.json")):
        write_tables({folder.name: read_results(folder)}, folder / "tables")
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
