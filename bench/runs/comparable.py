"""Sort runs into setups: the runs whose figures can be compared, and ranked, with each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .read import Results, differences, rows_of_stages, same_component
from .sources import PUBLISHED

SUPERVISED = "\N{DAGGER}"


@dataclass(eq=False)
class Setup:
    record: dict[str, Any]
    """The settings and components, as in `run.json`."""
    sources: list[str] = field(default_factory=list)
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def add(self, source: str, run: Results) -> None:
        """Take in a run's methods. A label that is taken by another editor gains the name of its folder."""
        labels, new = {}, []
        for label, method in run.record["methods"].items():
            twin = self.methods.get(label)
            same = (
                twin
                and same_component(twin, method)
                and all(twin.get(key) == method.get(key) for key in ("index", "match", "status"))
            )
            known = twin["stages"] if twin and same else []
            added = [stage for stage in method["stages"] if stage not in known]
            labels[label] = f"{label} ({source})" if twin and not same else label
            self.methods[labels[label]] = {**method, "stages": [*known, *added]}
            new += [(label, stage) for stage in added]
        for table, rows in run.frames.items():
            rows = rows_of_stages(table, rows, new)
            rows = rows.assign(method=rows["method"].map(labels))
            self.frames[table] = pd.concat([self.frames[table], rows]) if table in self.frames else rows
        self.sources.append(source)
        for key in ("settings", "components", "notes"):
            self.record[key] = run.record.get(key, {}) | self.record.get(key, {})

    @property
    def settings(self) -> dict[str, Any]:
        return self.record["settings"]

    def shown(self, label: str) -> str:
        """A method's label, with a mark if it is supervised."""
        return label + SUPERVISED * ("taught_by" in self.methods.get(label, {}))

    @property
    def is_published(self) -> bool:
        return self.settings["protocol"] == PUBLISHED

    @property
    def attributes(self) -> list[str]:
        return self.settings["attributes"]

    @property
    def groups(self) -> list[tuple[str, ...]]:
        return [tuple(group) for group in self.settings.get("groups", [])]

    def name_of(self, role: str) -> str:
        return self.record["components"][role]["name"]

    @property
    def title(self) -> str:
        protocol = {"official": ", official protocol", PUBLISHED: ", as published by Aoshima and Matsubara (2023)"}
        how = protocol.get(self.settings["protocol"], "") + ", in bfloat16" * (
            self.settings.get("precision") == "bfloat16"
        )
        return f"{self.name_of('generator')} with {self.name_of('predictors')} predictors{how}"

    def tested(self, stage: str) -> list[str]:
        """The methods to show in the stage's table: those that ran it, and beside them those that failed."""
        if not any(stage in method["stages"] for method in self.methods.values()):
            return []
        return [label for label, method in self.methods.items() if stage in method["stages"] or method["error"]]

    def lookup(self, table: str, *keys: str) -> dict[tuple[Any, ...], dict[Any, Any]]:
        """Index a table's rows by the method and `keys`."""
        return {tuple(row[key] for key in ("method", *keys)): row for row in self.frames[table].to_dict("records")}


def sort_runs(runs: Mapping[str, Results]) -> list[Setup]:
    setups: list[Setup] = []
    for source, run in runs.items():
        setup = next((setup for setup in setups if not differences(setup.record, run.record)), None)
        if setup is None:
            setups.append(setup := Setup({"settings": {}, "components": {}}))
        setup.add(source, run)
    return setups
