"""`bench check`: hold a run to another run, or to the paper."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .errors import InputError
from .paper import is_severe
from .results import DCI, STAGE_OF, Results, differences, read_results
from .sources import PUBLISHED, published

COMMUTES_TO = 0.9
"""Percent: the paper's largest error of a method that commutes."""
COMMUTING, WARPED = ("linear", "curvilinear"), "warped"


class Tolerance(NamedTuple):
    absolute: float = 0.0
    relative: float = 0.0

    def __str__(self) -> str:
        parts = {f"{self.absolute:g}": self.absolute, f"{self.relative:.0%}": self.relative}
        return " + ".join(text for text, size in parts.items() if size) or "exact"


EXACT = Tolerance()


def _errors(tolerance: Tolerance) -> dict[str, Tolerance]:
    return dict.fromkeys(("error", "low", "high"), tolerance) | {"n": EXACT}


KEYS = {
    "identification": ["attribute"],
    "normalization": ["attribute"],
    "commutativity": ["group", "attribute"],
    "side_effects": ["target", "attribute"],
    "identity": ["target"],
    "averages": ["stage"],
    "fid": ["target", "strength"],
    "dci": [],
    "curves": ["target", "strength"],
}
OF_RUNS = {
    "identification": {"index": EXACT, "n": EXACT}
    | dict.fromkeys(("covariance", "low", "high"), Tolerance(1e-6, 0.01)),
    "normalization": {"amount": Tolerance(0, 0.02), "status": EXACT, "index": EXACT, "n": EXACT}
    | dict.fromkeys(("achieved", "low", "high"), Tolerance(1e-4, 0.02)),
    "commutativity": _errors(Tolerance(0.02, 0.05)),
    "side_effects": _errors(Tolerance(0.5, 0.02)),
    "identity": _errors(Tolerance(0.01, 0.03)),
    "averages": _errors(Tolerance(0.01, 0.03)),
    "fid": dict.fromkeys(("fid", "low", "high", "floor"), Tolerance(1e-6, 0.03))
    | dict.fromkeys(("kid", "kid_low", "kid_high", "kid_floor"), Tolerance(1e-4, 0.05))
    | dict.fromkeys(("n", "n_reference", "extractor"), EXACT),
    "dci": {name + end: Tolerance(0.01) for name in DCI for end in ("", "_low", "_high")}
    | {"n": EXACT, "status": EXACT},
    "curves": _errors(Tolerance(0.01, 0.03)),
}
"""Room for another machine's rounding, and for an amount that was solved to within half a percent."""
OF_PAPER = {
    "commutativity": {"error": Tolerance(COMMUTES_TO, 0.5)},
    "side_effects": {"error": Tolerance(10, 0.25)},
    "identity": {"error": Tolerance(3, 0.25)},
}
"""Wide, since the paper's latents and indices are not published."""
FREE_SETTINGS = ("search", "precision")
"""They are meant to leave the figures alone, which a check can then show."""


@dataclass
class Verdict:
    lines: list[str] = field(default_factory=list)
    passed: int = 0
    failed: int = 0

    def add(self, holds: bool, text: str) -> None:
        self.passed, self.failed = self.passed + holds, self.failed + (not holds)
        self.lines.append(f"{'ok  ' if holds else 'FAIL'} {text}")

    def note(self, text: str) -> None:
        self.lines.append(f"     {text}")


def _agree(found: Any, expected: Any, tolerance: Tolerance) -> bool:
    if pd.isna(found) or pd.isna(expected):
        return bool(pd.isna(found) and pd.isna(expected))
    if found == expected or tolerance == EXACT:
        return bool(found == expected)
    return bool(abs(found - expected) <= tolerance.absolute + tolerance.relative * abs(expected))


def _shown(value: Any) -> str:
    return "none" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value)


def _rows(run: Results, table: str) -> dict[tuple[Any, ...], dict[Any, Any]]:
    return {tuple(row[key] for key in ("method", *KEYS[table])): row for row in run.frames[table].to_dict("records")}


def _compare_row(verdict: Verdict, name: str, found: Any, expected: Any, cells: Mapping[str, Tolerance]) -> None:
    """One line for the row: its first cell, and any that disagree."""
    if found is None:
        verdict.add(False, f"{name}: the row is missing")
        return
    wrong = [column for column, tolerance in cells.items() if not _agree(found[column], expected[column], tolerance)]
    shown = dict.fromkeys([next(iter(cells)), *wrong])
    said = (
        f"{column} {_shown(found[column])} against {_shown(expected[column])} ({cells[column]})" for column in shown
    )
    verdict.add(not wrong, f"{name}: {'; '.join(said)}")


def _against_run(run: Results, source: Results, verdict: Verdict) -> None:
    ours, theirs = run.record, source.record
    fixed = {name: value for name, value in ours["settings"].items() if name not in (*FREE_SETTINGS, "fid_pool")}
    other = differences(theirs, {"settings": fixed, "components": {}}) + [
        f"the {role} was '{was['name']}' and is now '{ours['components'][role]['name']}'"
        for role, was in theirs["components"].items()
        if ours["components"].get(role, was)["name"] != was["name"]
    ]
    if other:
        raise InputError(
            f"The two runs have other setups, so their cells cannot be compared: {'; '.join(other)}. "
            f"Repeat the source's settings, or check against {PUBLISHED}."
        )
    for change in differences(theirs, {**ours, "settings": fixed}):
        verdict.note(f"Note: {change}.")
    for table, cells in OF_RUNS.items():
        if table == "fid" and len({each["settings"].get("fid_pool") for each in (ours, theirs)} - {None}) > 1:
            verdict.note("The distances are not compared: a folder of format 1 took them on other latents.")
            continue
        found, expected = _rows(run, table), _rows(source, table)
        for key, row in (expected | found).items():
            name, stage = " ".join(map(str, (table, *key))), row.get("stage", STAGE_OF.get(table, table))
            if key in expected:
                _compare_row(verdict, name, found.get(key), expected[key], cells)
            elif stage in theirs["methods"].get(key[0], {}).get("stages", ()):
                verdict.add(False, f"{name}: the row is missing from the source")
    if new := [label for label in ours["methods"] if label not in theirs["methods"]]:
        verdict.note(f"Not in the source, so not compared: {', '.join(new)}.")


def _in_paper(run: Results) -> dict[str, str]:
    """The run's labels that name one of the paper's methods, with that method."""
    names = {label: label.removesuffix("-published") for label in run.record["methods"]}
    return {label: name for label, name in names.items() if name in (*COMMUTING, WARPED)}


def _against_cells(run: Results, paper: Results, verdict: Verdict) -> None:
    for table, cells in OF_PAPER.items():
        found = _rows(run, table)
        for label, name in _in_paper(run).items():
            method = run.record["methods"][label]
            if STAGE_OF.get(table, table) not in method["stages"] and not method["error"]:
                continue
            for (other, *key), row in _rows(paper, table).items():
                if other == name and (
                    table != "commutativity" or key[0].split("+") in run.record["settings"]["groups"]
                ):
                    _compare_row(verdict, " ".join((table, label, *key)), found.get((label, *key)), row, cells)


def _against_claims(run: Results, verdict: Verdict) -> None:
    errors = run.frames["commutativity"]
    errors = errors.set_index(errors["group"] + " " + errors["attribute"])
    of = {label: errors[errors["method"] == label]["error"] for label in _in_paper(run)}
    commuting = [label for label, name in _in_paper(run).items() if name in COMMUTING]
    for label in commuting:
        if of[label].empty:
            verdict.add(False, f"commutativity {label}: it has no figure")
        edits = run.frames["normalization"].query("method == @label and status == 'unreachable'")
        for group in run.record["settings"].get("groups", []) if len(of[label]) else []:
            if missed := sorted(set(group) & set(edits["attribute"])):
                verdict.note(f"commutativity {label} {'+'.join(group)}: no figure, as {missed[0]} is unreachable")
            elif not {f"{'+'.join(group)} {name}" for name in group} <= set(of[label].index):
                verdict.add(False, f"commutativity {label} {'+'.join(group)}: a row is missing")
        for key, error in of[label].items():
            verdict.add(
                0 <= error <= COMMUTES_TO,
                f"commutativity {label} {key}: {error:.3g}, from 0 to {COMMUTES_TO}",
            )
    for warped in of.keys() - commuting:
        for label in commuting:
            worse, better = (errors.mean() for errors in of[warped].align(of[label], join="inner"))
            verdict.add(
                worse > better, f"commutativity {warped} is worse than {label}: means {worse:.3g} and {better:.3g}"
            )


def _summaries(run: Results) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield the figures by which the paper ranks its methods, by label. One that lacks an attribute's edit has none."""
    frames, count = run.frames, len(run.record["settings"]["attributes"])
    others = frames["side_effects"].query("target != attribute")
    for what, rows, least in [
        ("mean side effect", others, count * (count - 1)),
        ("share of severe side effects", others.assign(error=100.0 * is_severe(others["error"])), count * (count - 1)),
        ("mean identity error", frames["identity"], count),
    ]:
        errors = {label: rows[rows["method"] == label]["error"] for label in _in_paper(run)}
        yield what, {label: found.mean() for label, found in errors.items() if found.count() >= max(least, 1)}


def _show_rankings(run: Results, paper: Results, verdict: Verdict) -> None:
    verdict.note("The paper's rankings, which do not decide the result:")
    for (what, ours), (_, theirs) in zip(_summaries(run), _summaries(paper), strict=True):
        best = min(theirs, key=theirs.__getitem__)
        state = "not measured"
        if best in ours and (rivals := [value for label, value in ours.items() if label != best]):
            state = "holds" if ours[best] < min(rivals) else "does not hold"
        figures = [
            "; ".join(f"{label} {value:.2f}" for label, value in each.items()) or "none" for each in (theirs, ours)
        ]
        verdict.note(f"{best} has the lowest {what}: {state}. Paper: {figures[0]}. This run: {figures[1]}.")


def _against_paper(run: Results, verdict: Verdict) -> None:
    papers, components = published(), run.record["components"]
    generator = components["generator"]["name"]
    official = {components[role]["name"] for role in ("predictors", "identity") if role in components} == {"official"}
    settings = run.record["settings"]
    attributes = papers[generator].record["settings"]["attributes"] if generator in papers else ()
    if official and settings["protocol"] == "official" and set(settings["attributes"]) == set(attributes):
        verdict.note(f"This is the paper's setup on {generator}, so its cells are compared.")
        _against_cells(run, papers[generator], verdict)
    else:
        verdict.note("This is not the paper's setup, so only the claims that hold on any are checked.")
    _against_claims(run, verdict)
    _show_rankings(run, papers["stylegan2"], verdict)


def check(folder: Path, against: str) -> Verdict:
    """Rows that a folder has lost are for the check to find, so both are read as they are."""
    run, verdict = read_results(folder.expanduser(), samples=False, whole=False), Verdict()
    if against == PUBLISHED:
        _against_paper(run, verdict)
    else:
        _against_run(run, read_results(Path(against).expanduser(), samples=False, whole=False), verdict)
    if not verdict.passed + verdict.failed:
        lack = (
            f"no method is labelled {' or '.join(COMMUTING)}" if against == PUBLISHED else f"{against} holds no figure"
        )
        raise InputError(f"There is nothing to check: {lack}. Labels are set with --method LABEL=SPEC.")
    return verdict
