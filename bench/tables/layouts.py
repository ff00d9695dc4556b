"""Lay a run's figures out as the paper does: Tables 3, 4, 5, A1 and A2, the distances, and the edits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10, nan
from typing import Any

import pandas as pd

from ..paper import TABLE_A1
from .model import MISSING, Cell, Entry, Mark, Row, Section, Table
from .notes import abbreviate, caveats, legend
from .setups import Setup

SEVERE = 90
RANKING = "Lowest in bold, second lowest underlined."

Group = tuple[str, ...]


def _entry(value: Any, digits: int, mark: Mark | None = None) -> Entry:
    return MISSING if pd.isna(value) or not isfinite(value) else Entry(f"{value:z.{digits}f}", mark)


def _figure(rows: Mapping[Any, Mapping[str, Any]], *key: str, column: str = "error") -> float:
    return rows[key][column] if key in rows else nan


def _ranked(figures: Mapping[str, list[list[float]]], digits: int) -> list[Row]:
    """Make a row of each method's cells of figures, and mark the lowest in each place. Equal print ranks equally."""

    def ranked(value: float, cell: int, place: int) -> Entry:
        rivals = [round(cells[cell][place], digits) for cells in figures.values() if isfinite(cells[cell][place])]
        lower = sum(rival < round(value, digits) for rival in rivals)
        marks: dict[int, Mark] = {0: "best", 1: "second"} if len(rivals) > 2 else {0: "best"}
        return _entry(value, digits, marks.get(lower) if len(figures) > 1 else None)

    return [
        Row(label, [[ranked(value, i, j) for j, value in enumerate(cell)] for i, cell in enumerate(cells)])
        for label, cells in figures.items()
    ]


@dataclass
class Layouts:
    setups: Sequence[Setup]

    def __post_init__(self) -> None:
        self.attributes: list[str] = list(dict.fromkeys(self._all("attributes")))
        self.groups: list[Group] = list(dict.fromkeys(map(tuple, self._all("groups"))))
        self.short = abbreviate(self.attributes)

    def _all(self, setting: str) -> Iterable[Any]:
        return (item for setup in self.setups for item in setup.settings.get(setting, []))

    def _table(
        self,
        what: str,
        header: list[str],
        rows: Callable[[Setup, list[str]], list[Row]],
        source: tuple[str, str, str],
        notes: Sequence[str],
        stubs: int = 0,
    ) -> Table:
        """Make a section of each setup that ran the stage. `source` is the stage, its table and its pool's size."""
        stage, _, pool = source
        setups = [setup for setup in self.setups if setup.tested(stage)]
        sections, all_notes = [], list(notes)
        for setup in setups:
            title = f"{setup.title}, {setup.settings[pool]} latents"
            if stage == "fid":
                title += f", features of {setup.name_of('features')}"
                title += f", against {setup.name_of('reference')}" if setup.settings["reference"] else ""
            if stage == "identity" and setup.name_of("identity") != setup.name_of("predictors"):
                title += f", identity by {setup.name_of('identity')}"
            found = " ".join(caveats(setup, *source))
            if len(self.setups) > 1:
                title += f", seed {setup.settings['seed']} ({', '.join(setup.sources)})"
                found = found and f"In {', '.join(setup.sources)}. {found}"
            sections.append(Section(title, rows(setup, setup.tested(stage))))
            all_notes += filter(None, [found])
        if len(sections) == 1:
            what, sections = f"{what} on {sections[0].title}", [Section("", sections[0].rows)]
        elif not sections:
            what, all_notes = (
                f"{what} on {'; '.join(setup.title for setup in self.setups)}",
                ["No method was measured."],
            )
        return Table(f"{what}.", header, sections, all_notes, stubs)

    def edits(self) -> Table:
        def rows(setup: Setup, labels: list[str]) -> list[Row]:
            found = setup.lookup("identification", "attribute")
            made = []
            for (label, name), row in setup.lookup("normalization", "attribute").items():
                figures = (_figure(found, label, name, column="covariance"), row["amount"], row["achieved"])
                entries = [Entry(name), _entry(row["index"], 0), *(_entry(value, 3) for value in figures)]
                status = Entry(row["status"], None if row["status"] == "ok" else "severe")
                made.append(Row(label, [[entry] for entry in (*entries, status)]))
            return made

        header = ["Attribute", "Index", "Covariance", "Amount", "Achieved", "Status"]
        source = ("normalization", "normalization", "normalization_samples")
        return self._table("Identified and normalised edits", header, rows, source, [], stubs=1)

    def commutativity(self, groups: Sequence[Group]) -> Table:
        def rows(setup: Setup, labels: list[str]) -> list[Row]:
            errors = setup.lookup("commutativity", "group", "attribute")
            figures = {
                label: [[_figure(errors, label, "+".join(group), name) for name in group] for group in groups]
                for label in labels
            }
            return _ranked(figures, 2)

        header = ["+".join(self.short[name] for name in group) for group in groups]
        notes = [f"{legend(self.short)} {RANKING}" if groups else "No group of attributes was tested."]
        return self._table(
            "Commutativity errors [%]", header, rows, ("commutativity", "commutativity", "samples"), notes
        )

    def side_effects(self) -> Table:
        def cell(error: float, is_target: bool) -> Cell:
            return [_entry(error, 0, "target" if is_target else "severe" if round(error, 6) >= SEVERE else None)]

        def rows(setup: Setup, labels: list[str]) -> list[Row]:
            errors = setup.lookup("side_effects", "target", "attribute")
            return [
                Row(
                    label,
                    [[Entry(self.short[target])]]
                    + [cell(_figure(errors, label, target, name), name == target) for name in self.attributes],
                )
                for label in labels
                for target in setup.settings["attributes"]
            ]

        notes = [f"{legend(self.short)} Severe side effects, from {SEVERE}% up, are in bold red."]
        header = ["Target", *self.short.values()]
        return self._table(
            "Side effect errors [%]", header, rows, ("side-effects", "side_effects", "samples"), notes, 1
        )

    def identity(self) -> Table:
        def rows(setup: Setup, labels: list[str]) -> list[Row]:
            errors, averages = setup.lookup("identity", "target"), setup.lookup("averages", "stage")
            figures = {
                label: [[_figure(errors, label, name)] for name in self.attributes]
                + [[_figure(averages, label, "identity")]]
                for label in labels
            }
            return _ranked(figures, 1)

        notes = [f"{legend(self.short)} Avg.: their mean, where all have a figure. {RANKING}"]
        header = [*self.short.values(), "Avg."]
        return self._table("Identity errors [%]", header, rows, ("identity", "identity", "samples"), notes)

    def distance(self, what: str, column: str, floor_column: str, scale: float) -> Table:
        def rows(setup: Setup, labels: list[str]) -> list[Row]:
            found = setup.lookup("fid", "target")
            figures = {
                label: [[scale * _figure(found, label, name, column=column)] for name in self.attributes]
                for label in labels
            }
            lowest = scale * max(found.values(), key=lambda row: row["n"], default={}).get(floor_column, nan)
            # Features come in any scale, so print three significant digits of a typical figure.
            typical = scale * setup.frames["fid"][column].abs().median()
            digits = min(max(2 - floor(log10(typical)), 0), 9) if typical > 0 else 2
            return [*_ranked(figures, digits), Row("(floor: no edit)", [[_entry(lowest, digits)]] * len(self.short))]

        given = any(setup.settings.get("reference") for setup in self.setups)
        against = "the reference, where one is named, or else against " * given
        notes = [f"{legend(self.short)} Edited images against {against}unedited images of other latents. {RANKING}"]
        return self._table(what, list(self.short.values()), rows, ("fid", "fid", "fid_samples"), notes)

    def files(self) -> dict[str, list[Table]]:
        """Return the tables of each `.tex` file, by its stem."""
        pairs = [group for group in self.groups if len(group) == 2]
        extractors = [setup.record["components"]["features"] for setup in self.setups if setup.tested("fid")]
        is_fid = extractors and all(extractor.get("distance") == "FID" for extractor in extractors)
        files = {
            "table3": [self.commutativity(pairs or self.groups)],
            "table4": [self.side_effects()],
            "table5": [self.identity()],
            "fid": [
                self.distance("FID" if is_fid else "Fréchet distance", "fid", "floor", 1),
                self.distance("KID \N{MULTIPLICATION SIGN} 1000", "kid", "kid_floor", 1000),
            ],
        }
        if set(self.groups) == set(TABLE_A1):
            files["tableA1"] = [self.commutativity(self.groups)]
        elif pairs and pairs != self.groups:
            files["tableA2"] = [self.commutativity([group for group in self.groups if group not in pairs])]
        return files | {"edits": [self.edits()]}
