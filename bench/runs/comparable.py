"""Sort runs into setups. A setup holds the runs whose figures can be compared, and ranked, with each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..protocol.declarations import Tolerance
from ..protocol.samples import Samples
from ..protocol.variants import VARIANTS
from .differences import different_cells, different_components, different_method, different_settings, different_states
from .read import rows_of_stages
from .schema import MethodRecord, Results, RunRecord, StoredSettings
from .sources import PUBLISHED

SUPERVISED = "\N{DAGGER}"
SAME_FIGURE = Tolerance(1e-6, 1e-4)


@dataclass(eq=False)
class Setup:
    """The methods and rows of one or more runs with the same settings and components."""

    record: RunRecord
    sources: list[str] = field(default_factory=list)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def takes(self, record: RunRecord) -> bool:
        return not (
            different_settings(self.record, record)
            or different_components(self.record, record)
            or different_states(self.record, record, only_shared=True)
        )

    def _is_twin(self, label: str, run: Results) -> bool:
        """Tell whether a run's method is the one of its label here: the same editor, with the same figures."""
        known, method = self.methods[label], run.record.methods[label]
        if different_method(label, known, method) or known.status != method.status:
            return False
        shared = [(label, stage) for stage in method.stages if stage in known.stages]
        names = [name for name in run.frames if name != "samples"]
        ours, theirs = (
            {name: rows_of_stages(name, each[name], shared) for name in names} for each in (self.frames, run.frames)
        )
        return not any(different_cells(ours, theirs, SAME_FIGURE))

    def add(self, source: str, run: Results) -> None:
        """Take in a run's methods. A label that is taken by other results gains the name of its folder."""
        labels, new = {}, []
        for label, method in run.record.methods.items():
            is_known = label in self.methods
            is_twin = is_known and self._is_twin(label, run)
            known = self.methods[label].stages if is_twin else []
            added = [stage for stage in method.stages if stage not in known]
            labels[label] = f"{label} ({source})" if is_known and not is_twin else label
            self.methods[labels[label]] = method.model_copy(update={"stages": [*known, *added]})
            new += [(label, stage) for stage in added]
        for table, rows in run.frames.items():
            rows = rows_of_stages(table, rows, new)
            rows = rows.assign(method=rows["method"].map(labels))
            self.frames[table] = pd.concat([self.frames[table], rows]) if table in self.frames else rows
        self.sources.append(source)
        self.record.settings = StoredSettings.model_validate(run.record.settings.as_json() | self.settings)
        self.record.components = run.record.components | self.record.components

    @property
    def methods(self) -> dict[str, MethodRecord]:
        return self.record.methods

    @property
    def settings(self) -> dict[str, Any]:
        return self.record.settings.as_json()

    def shown(self, label: str) -> str:
        """Return a method's label, with a mark if it is supervised."""
        is_supervised = label in self.methods and self.methods[label].taught_by
        return label + SUPERVISED if is_supervised else label

    @property
    def is_published(self) -> bool:
        return self.record.settings.protocol == PUBLISHED

    @property
    def attributes(self) -> list[str]:
        return self.record.settings.attributes

    @property
    def groups(self) -> list[tuple[str, ...]]:
        return [tuple(group) for group in self.settings.get("groups", [])]

    def name_of(self, role: str) -> str:
        return self.record.components[role].name

    @property
    def title(self) -> str:
        settings = self.record.settings
        parts = [
            f"{self.name_of('generator')} with {self.name_of('predictors')} predictors",
            "as published by Aoshima and Matsubara (2023)"
            if self.is_published
            else VARIANTS[settings.protocol].caption,
            "in bfloat16" if settings.precision == "bfloat16" else "",
        ]
        return ", ".join(filter(None, parts))

    def tested(self, stage: str) -> list[str]:
        """Return the methods to show in the stage's table: those that ran it, and beside them those that failed."""
        if not any(stage in method.stages for method in self.methods.values()):
            return []
        return [label for label, method in self.methods.items() if stage in method.stages or method.error]

    def lookup(self, table: str, *keys: str) -> dict[tuple[Any, ...], dict[Any, Any]]:
        """Index a table's rows by the method and `keys`."""
        return {tuple(row[key] for key in ("method", *keys)): row for row in self.frames[table].to_dict("records")}

    def samples(self, label: str) -> Samples:
        rows = self.frames["samples"]
        return Samples.from_rows(rows[rows["method"] == label])


def sort_runs(runs: Mapping[str, Results]) -> list[Setup]:
    """Group runs, which are keyed by a name to show."""
    setups: list[Setup] = []
    for source, run in runs.items():
        setup = next((setup for setup in setups if setup.takes(run.record)), None)
        if setup is None:
            setup = Setup(run.record.model_copy(update={"methods": {}}))
            setups.append(setup)
        setup.add(source, run)
    return setups
