"""Make the tables in the README and the docs from the recorded runs.

A generated table stands between the comments `<!-- NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from bench.metrics.intervals import Estimate
from bench.protocol.tests import TESTS
from bench.protocol.tests.disentanglement import FIGURES as DCI
from bench.reporting.citation import versions
from bench.reporting.standings import Comparison
from bench.reporting.tables.ranking import with_interval
from bench.runs.comparable import Setup, sort_runs
from bench.runs.read import read_results

from . import plan
from .record import is_done

PAGES = ("README.md", "docs/leaderboard.md")
SIDE_EFFECTS, IDENTITY, COMMUTATIVITY = "side-effects", "identity", "commutativity"
NOT_MEASURED, NO_AVERAGE = "not run", "-"
PAIRS = [
    ("curvilinear-supervised", "interfacegan"),
    ("curvilinear-supervised", "interfacegan-conditional"),
    ("curvilinear-supervised", "linear-supervised"),
    ("curvilinear-supervised", "warped-supervised"),
    ("linear-supervised", "interfacegan"),
    ("curvilinear", "linear"),
    ("curvilinear", "warped"),
    ("curvilinear", "ganspace"),
]
"""The comparisons that the page's claims rest on."""


def _folders(judge: str) -> list[Path]:
    return sorted({job.folder for job in _done() if job.judge == judge})


@cache
def _done() -> list[plan.Job]:
    return [job for job in plan.jobs() if is_done(job)]


def _seeds(judge: str, label: str) -> list[int]:
    return sorted(job.seed for job in _done() if (job.judge, job.label) == (judge, label))


@cache
def _setup(judge: str) -> Setup:
    (setup,) = sort_runs({folder.name: read_results(folder) for folder in _folders(judge)})
    return setup


@cache
def _comparison(judge: str, stage: str, attributes: tuple[str, ...] | None = None) -> Comparison:
    return Comparison(_setup(judge), TESTS[stage], attributes)


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _average(judge: str, stage: str, label: str) -> Estimate | None:
    comparison = _comparison(judge, stage)
    return comparison.standings([label]).averages[label] if label in comparison.ranked else None


def _cell(judge: str, stage: str, label: str) -> str:
    if not _seeds(judge, label):
        return NOT_MEASURED
    if (average := _average(judge, stage, label)) is None:
        return NO_AVERAGE
    return f"{average.value:.2f}" if stage == COMMUTATIVITY else with_interval(average, 1)


def _success(judge: str, label: str) -> str:
    if not _seeds(judge, label):
        return NOT_MEASURED
    shares = _setup(judge).frames["success"].query("method == @label")["reached"]
    return f"{100 * shares.mean():.0f}" if shares.count() == len(_setup(judge).attributes) else NO_AVERAGE


def _board(labels: Sequence[str]) -> str:
    def side_effects(label: str) -> float:
        average = _average("compact", SIDE_EFFECTS, label)
        return average.value if average else float("inf")

    rows = (
        [
            f"`{label}`",
            str(len(_seeds("compact", label))),
            _cell("compact", SIDE_EFFECTS, label),
            _cell("clip", SIDE_EFFECTS, label),
            _cell("compact", IDENTITY, label),
            _success("compact", label),
            _cell("compact", COMMUTATIVITY, label),
        ]
        for label in sorted((label for label in labels if _seeds("compact", label)), key=side_effects)
    )
    header = ["Method", "Seeds", "Side effects", "Side effects, `clip`", "Identity", "Success", "Commutativity"]
    waiting = ", ".join(f"`{label}`" for label in labels if not _seeds("compact", label))
    return _markdown(header, rows) + f"\nNot run yet: {waiting}.\n" * bool(waiting)


def _difference(judge: str, stage: str, first: str, second: str) -> str:
    """Give the first method's average less the second's, in bold if the interval excludes zero."""
    if not (_seeds(judge, first) and _seeds(judge, second)):
        return NOT_MEASURED
    comparison = _comparison(judge, stage)
    if not {first, second} <= set(comparison.ranked):
        return NO_AVERAGE
    ((better, _), gap), *_ = comparison.standings([first, second]).differences.items()
    if better == first:
        gap = gap._replace(value=-gap.value, low=-gap.high, high=-gap.low)
    text = with_interval(gap, 2 if stage == COMMUTATIVITY else 1)
    return f"**{text}**" if gap.low > 0 or gap.high < 0 else text


def _differences() -> str:
    columns = [("compact", SIDE_EFFECTS), ("clip", SIDE_EFFECTS), ("compact", IDENTITY), ("compact", COMMUTATIVITY)]
    rows = ([f"`{pair[0]}`", f"`{pair[1]}`", *(_difference(*column, *pair) for column in columns)] for pair in PAIRS)
    return _markdown(["Method", "Less", "Side effects", "Side effects, `clip`", "Identity", "Commutativity"], rows)


def _steadiness() -> str:
    rows = []
    for label in (*plan.SUPERVISED, *plan.UNSUPERVISED):
        comparison = _comparison("compact", SIDE_EFFECTS)
        if label in comparison.ranked and (spreads := comparison.standings([label]).spreads):
            parts = [part for part in _setup("compact").seeds if label in part.methods]
            averages = (part.lookup("averages", "stage")[label, SIDE_EFFECTS] for part in parts)
            rows.append([f"`{label}`", ", ".join(f"{row['error']:.1f}" for row in averages), f"{spreads[label]:.1f}"])
    return _markdown(["Method", "Side effects under each seed", "Standard deviation"], rows)


def _published() -> str:
    rows = []
    for label, (_, names) in plan.PUBLISHED.items():
        if not _seeds("compact", label):
            rows.append([", ".join(names), f"`{label}`", NOT_MEASURED, NOT_MEASURED])
            continue
        labels = [label, *plan.LEADERS]
        found = [_comparison("compact", stage, tuple(names)).standings(labels) for stage in (SIDE_EFFECTS, IDENTITY)]
        for each in found[0].averages:
            rows.append([", ".join(names), f"`{each}`", *(with_interval(own.averages[each], 1) for own in found)])
    return _markdown(["Edits", "Method", "Side effects", "Identity"], rows)


def _mobile() -> str:
    stages = (SIDE_EFFECTS, IDENTITY)
    rows = [
        [f"`{label}`", *(_cell("mobile", stage, label) for stage in stages), _success("mobile", label)]
        for label in plan.LEADERS
    ]
    rows.append(["The difference", *(_difference("mobile", stage, *plan.LEADERS) for stage in stages), ""])
    return _markdown(["Method", "Side effects", "Identity", "Success"], rows)


def _dci() -> str:
    if not _folders("dci"):
        return "Not run yet.\n"
    measured = [row for row in _setup("dci").lookup("dci").values() if row["status"] == "ok"]
    rows = (
        [
            f"`{row['method']}`",
            *(with_interval(Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], 0), 2) for name in DCI),
        ]
        for row in sorted(measured, key=lambda row: -row["disentanglement"])
    )
    return _markdown(["Method", *map(str.capitalize, DCI)], rows)


TABLES = {
    "supervised": lambda: _board([*plan.SUPERVISED, *plan.SELECTED_BY_PREDICTORS]),
    "unsupervised": lambda: _board([*plan.UNSUPERVISED, *plan.FURTHER_UNSUPERVISED]),
    "headline": lambda: _board(plan.SUPERVISED),
    "differences": _differences,
    "steadiness": _steadiness,
    "published": _published,
    "mobile": _mobile,
    "dci": _dci,
    "versions": lambda: versions(_setup("compact"), list(_setup("compact").methods)) + "\n",
}


def pages() -> dict[Path, str]:
    """Return what each page should hold."""
    return {
        plan.ROOT / page: re.sub(
            r"(?s)(<!-- ([\w-]+) -->\n).*?(<!-- end -->)",
            lambda match: match[1] + TABLES[match[2]]() + match[3],
            (plan.ROOT / page).read_text(encoding="utf-8"),
        )
        for page in PAGES
    }


def write_pages() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
