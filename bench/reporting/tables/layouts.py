"""Lay a run's figures out as the paper does: Tables 3, 4, 5, A1 and A2; then the distances, DCI and the edits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import floor, isfinite, log10, nan
from typing import Any

import pandas as pd

from ...edits import UNIT_EDIT
from ...paper import SEVERE, TABLE_A1, is_severe
from ...protocol.tests.disentanglement import FIGURES as DCI
from ...runs.comparable import Setup
from .model import MISSING, Cell, Entry, Mark, Row, Section, Table
from .notes import abbreviate, caveats, legend

RANKING = "Lowest in bold, second lowest underlined."

Group = tuple[str, ...]
Short = Mapping[str, str]
Body = Callable[[Setup, list[str], Short], tuple[list[str], list[Row]]]
"""Makes one setup's header and rows, given the methods to show and the attributes' abbreviations."""


def entry(value: Any, digits: int, mark: Mark | None = None) -> Entry:
    return MISSING if pd.isna(value) or not isfinite(value) else Entry(f"{value:z.{digits}f}", mark)


def _figure(rows: Mapping[Any, Mapping[str, Any]], *key: Any, column: str = "error") -> float:
    return rows[key][column] if key in rows else nan


def _ranked(figures: Mapping[str, list[list[float]]], digits: int, sign: int = 1) -> list[Row]:
    """Make a row of each method's cells of figures, and mark the lowest in each place. Equal print ranks equally."""

    def ranked(value: float, cell: int, place: int) -> Entry:
        rivals = [round(cells[cell][place], digits) for cells in figures.values() if isfinite(cells[cell][place])]
        lower = sum(sign * rival < sign * round(value, digits) for rival in rivals)
        marks: dict[int, Mark] = {0: "best", 1: "second"} if len(rivals) > 2 else {0: "best"}
        return entry(value, digits, marks.get(lower) if len(figures) > 1 else None)

    return [
        Row(label, [[ranked(value, i, j) for j, value in enumerate(cell)] for i, cell in enumerate(cells)])
        for label, cells in figures.items()
    ]


def _title(setup: Setup, stage: str, pool: str, alone: bool) -> str:
    if setup.is_published:
        return setup.title
    title = f"{setup.title}, {setup.settings[pool]} latents" if pool in setup.settings else setup.title
    if stage == "fid":
        title += f", features of {setup.name_of('features')}"
        title += f", against {setup.name_of('reference')}" if setup.settings["reference"] else ""
    if stage == "identity" and setup.name_of("identity") != setup.name_of("predictors"):
        title += f", identity by {setup.name_of('identity')}"
    return title if alone else f"{title}, seed {setup.settings['seed']} ({', '.join(setup.sources)})"


def table_of(
    what: str, setups: Sequence[Setup], source: tuple[str, str, str], body: Body, note: str = "", stubs: int = 0
) -> Table:
    """Make a section of each setup that ran the stage. `source` is the stage, its table and its pool's size.

    In `note`, {} stands for the legend of the abbreviations.
    """
    stage, _, pool = source
    if not (shown := [setup for setup in setups if setup.tested(stage)]):
        return Table(f"{what} on {'; '.join(setup.title for setup in setups)}.", [], ["No method was measured."])
    short = abbreviate(list(dict.fromkeys(name for setup in shown for name in setup.attributes)))
    sections, notes = [], [note.format(legend(short))]
    for setup in shown:
        header, rows = body(setup, setup.tested(stage), short)
        rows = [replace(row, method=setup.shown(row.method)) for row in rows]
        sections.append(Section(_title(setup, stage, pool, alone=len(setups) == 1), header, rows))
        found = " ".join(caveats(setup, *source))
        notes.append(f"In {', '.join(setup.sources)}. {found}" if found and len(setups) > 1 else found)
    if len(sections) == 1:
        what, sections = f"{what} on {sections[0].title}", [replace(sections[0], title="")]
    return Table(f"{what}.", sections, [note for note in notes if note], stubs)


def edits(setups: Sequence[Setup]) -> Table:
    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        found, rows = setup.lookup("identification", "attribute"), []
        for (label, name), row in setup.lookup("normalization", "attribute").items():
            covariance, second, margin = (
                _figure(found, label, name, column=key) for key in ("covariance", "runner_up", "margin")
            )
            entries = [
                Entry(name),
                entry(row["index"], 0),
                entry(covariance, 3),
                entry(second, 0),
                entry(100 * margin, 0),
            ]
            entries.append(entry(row["amount"], 3) if row["status"] == "ok" else Entry(row["status"], "severe"))
            entries.append(entry(row["achieved"], 3))
            rows.append(Row(label, [[each] for each in entries]))
        return ["Attribute", "Index", "Covariance", "Next", "Margin", "Amount", "Achieved"], rows

    source = ("normalization", "normalization", "normalization_samples")
    note = "Next: the runner-up. Margin: by how many percent its covariance is smaller."
    return table_of("Identified and normalised edits", setups, source, body, note, stubs=1)


def commutativity(setups: Sequence[Setup], groups_of: Callable[[Setup], list[Group]]) -> Table:
    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        errors, groups = setup.lookup("commutativity", "group", "attribute"), groups_of(setup)
        figures = {
            label: [[_figure(errors, label, "+".join(group), name) for name in group] for group in groups]
            for label in labels
        }
        return ["+".join(short[name] for name in group) for group in groups], _ranked(figures, 2)

    note = f"{{}} {RANKING}" if any(map(groups_of, setups)) else "No group of attributes was tested."
    return table_of("Commutativity errors [%]", setups, ("commutativity", "commutativity", "samples"), body, note)


def side_effects(setups: Sequence[Setup]) -> Table:
    def cell(error: float, is_target: bool) -> Cell:
        return [entry(error, 0, "target" if is_target else "severe" if is_severe(error) else None)]

    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        errors, names = setup.lookup("side_effects", "target", "attribute"), setup.attributes
        rows = [
            Row(
                label,
                [
                    [Entry(short[target])],
                    *(cell(_figure(errors, label, target, name), name == target) for name in names),
                ],
            )
            for label in labels
            for target in names
        ]
        return ["Target", *(short[name] for name in names)], rows

    note = f"{{}} Severe side effects, from {SEVERE}% up, are in bold red."
    return table_of("Side effect errors [%]", setups, ("side-effects", "side_effects", "samples"), body, note, stubs=1)


def identity(setups: Sequence[Setup]) -> Table:
    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        errors, averages = setup.lookup("identity", "target"), setup.lookup("averages", "stage")
        figures = {
            label: [
                *([_figure(errors, label, name)] for name in setup.attributes),
                [_figure(averages, label, "identity")],
            ]
            for label in labels
        }
        return [*(short[name] for name in setup.attributes), "Avg."], _ranked(figures, 1)

    note = f"{{}} Avg.: their mean, where all have a figure. {RANKING}"
    return table_of("Identity errors [%]", setups, ("identity", "identity", "samples"), body, note)


def distance(setups: Sequence[Setup], what: str, column: str, floor_column: str, scale: float) -> Table:
    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        found = {key[:2]: row for key, row in setup.lookup("fid", "target", "strength").items() if key[2] == UNIT_EDIT}
        figures = {
            label: [[scale * _figure(found, label, name, column=column)] for name in setup.attributes]
            for label in labels
        }
        lowest = scale * max(found.values(), key=lambda row: row["n"], default={}).get(floor_column, nan)
        # Features come in any scale, so print three significant digits of a typical figure.
        typical = scale * pd.Series([row[column] for row in found.values()], dtype=float).abs().median()
        digits = min(max(2 - floor(log10(typical)), 0), 9) if typical > 0 else 2
        rows = [*_ranked(figures, digits), Row("(floor: no edit)", [[entry(lowest, digits)]] * len(setup.attributes))]
        return [short[name] for name in setup.attributes], rows

    against = "the reference, where one is named, or else against " * any(
        setup.settings.get("reference") for setup in setups
    )
    note = f"{{}} Edited images against {against}unedited images of other latents. {RANKING}"
    return table_of(what, setups, ("fid", "fid", "fid_samples"), body, note)


def disentanglement(setups: Sequence[Setup]) -> Table:
    def body(setup: Setup, labels: list[str], short: Short) -> tuple[list[str], list[Row]]:
        found = setup.lookup("dci")
        ranked = _ranked(
            {label: [[_figure(found, label, column=name)] for name in DCI] for label in labels}, 3, sign=-1
        )
        sizes = [entry(_figure(found, label, column="coordinates"), 0) for label in labels]
        rows = [Row(row.method, [*row.cells, [size]]) for row, size in zip(ranked, sizes, strict=True)]
        return [*(name.capitalize() for name in DCI), "Coordinates"], rows

    return table_of("DCI", setups, ("dci", "dci", "dci_samples"), body, "Highest in bold, second highest underlined.")


def distance_name(setups: Sequence[Setup]) -> str:
    extractors = [setup.record.components["features"] for setup in setups if setup.tested("fid")]
    return "FID" if extractors and all(each.distance == "FID" for each in extractors) else "Fréchet distance"


def files(setups: Sequence[Setup]) -> dict[str, list[Table]]:
    """Return the tables of each `.tex` file, by its stem, in the paper's order."""

    def pairs(setup: Setup) -> list[Group]:
        return [group for group in setup.groups if len(group) == 2] or setup.groups

    def larger(setup: Setup) -> list[Group]:
        return [group for group in setup.groups if group not in pairs(setup)]

    like_a1 = [setup for setup in setups if set(setup.groups) == set(TABLE_A1)]
    others = [setup for setup in setups if set(setup.groups) != set(TABLE_A1)]
    made = {
        "table3": [commutativity([setup for setup in setups if not (setup.is_published and setup in like_a1)], pairs)],
        "table4": [side_effects(setups)],
        "table5": [identity(setups)],
    }
    if like_a1:
        made["tableA1"] = [commutativity(like_a1, lambda setup: setup.groups)]
    if like_a2 := list(filter(larger, others)):
        made["tableA2"] = [commutativity(like_a2, larger)]
    if ours := [setup for setup in setups if not setup.is_published]:
        kid = distance(ours, "KID \N{MULTIPLICATION SIGN} 1000", "kid", "kid_floor", 1000)
        made["fid"] = [distance(ours, distance_name(ours), "fid", "floor", 1), kid]
        if any(setup.tested("dci") for setup in ours):
            made["dci"] = [disentanglement(ours)]
        made["edits"] = [edits(ours)]
    return made
