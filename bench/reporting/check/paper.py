"""Hold a run to the paper: to its cells on its own setup, and to its claims on any."""

from collections.abc import Iterator

from ...paper import is_severe
from ...protocol.declarations import Tolerance
from ...protocol.stages import STAGE_OF
from ...runs.schema import Results
from ...runs.sources import published
from .cells import Verdict, compare_row, rows_by_key

COMMUTES_TO = 0.9
"""Percent: the paper's largest error of a method that commutes."""
COMMUTING, WARPED = ("linear", "curvilinear"), "warped"
OF_PAPER = {
    "commutativity": {"error": Tolerance(COMMUTES_TO, 0.5)},
    "side_effects": {"error": Tolerance(10, 0.25)},
    "identity": {"error": Tolerance(3, 0.25)},
}
"""Wide, since the paper's latents and indices are not published."""


def _in_paper(run: Results) -> dict[str, str]:
    """The run's labels that name one of the paper's methods, with that method."""
    names = {label: label.removesuffix("-published") for label in run.record.methods}
    return {label: name for label, name in names.items() if name in (*COMMUTING, WARPED)}


def _against_cells(run: Results, paper: Results, verdict: Verdict) -> None:
    for table, cells in OF_PAPER.items():
        found, expected = rows_by_key(run, table), rows_by_key(paper, table)
        for label, name in _in_paper(run).items():
            method = run.record.methods[label]
            if STAGE_OF.get(table, table) not in method.stages and not method.error:
                continue
            for (other, *key), row in expected.items():
                if other == name and (
                    table != "commutativity" or key[0].split("+") in run.record.settings.as_json()["groups"]
                ):
                    compare_row(verdict, " ".join((table, label, *key)), found.get((label, *key)), row, cells)


def _against_claims(run: Results, verdict: Verdict) -> None:
    errors = run.frames["commutativity"]
    errors = errors.set_index(errors["group"] + " " + errors["attribute"])
    of = {label: errors[errors["method"] == label]["error"] for label in _in_paper(run)}
    commuting = [label for label, name in _in_paper(run).items() if name in COMMUTING]
    for label in commuting:
        if of[label].empty:
            verdict.add(False, f"commutativity {label}: it has no figure")
            continue
        edits = run.frames["normalization"].query("method == @label and status == 'unreachable'")
        for group in run.record.settings.as_json().get("groups", []):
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
    frames, count = run.frames, len(run.record.settings.as_json()["attributes"])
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


def against_paper(run: Results, verdict: Verdict) -> None:
    papers, components = published(), run.record.components
    generator = components["generator"].name
    official = {components[role].name for role in ("predictors", "identity") if role in components} == {"official"}
    settings = run.record.settings.as_json()
    attributes = papers[generator].record.settings.as_json()["attributes"] if generator in papers else ()
    if official and settings["protocol"] == "official" and set(settings["attributes"]) == set(attributes):
        verdict.note(f"This is the paper's setup on {generator}, so its cells are compared.")
        _against_cells(run, papers[generator], verdict)
    else:
        verdict.note("This is not the paper's setup, so only the claims that hold on any are checked.")
    _against_claims(run, verdict)
    _show_rankings(run, papers["stylegan2"], verdict)
