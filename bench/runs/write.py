"""Write a run folder so that results of different setups never mix, and a cut never leaves half of one.

`run.json` lists the stages that each method has finished, and is written after the CSV files. Rows
that it does not list are dropped on reading.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..files import locked_folder, whole_file, write_text
from ..protocol.declarations import Stage
from ..protocol.settings import PROTOCOL_VERSION
from ..protocol.stages import TABLES
from .csv_files import write_csv
from .differences import different_components, different_method, different_settings
from .read import damaged_tables, read_record, read_results
from .schema import (
    CACHE,
    PICTURES,
    RECORD,
    TABLES_FOLDER,
    MethodRecord,
    Results,
    RunRecord,
    StoredSettings,
    pictures_file,
)

NEW_LABEL = "Give it a new label with --method LABEL=SPEC, or choose another --out."


def stored_record(path: Path) -> RunRecord | None:
    """Return the record of the folder that a run is to go on in, or None for a new one. Any other folder is refused."""
    if not (path / RECORD).exists():
        ours = [CACHE, TABLES_FOLDER, PICTURES, *(f"{table}.csv" for table in TABLES)]
        if taken := [name for name in ours if (path / name).exists()]:
            raise InputError(
                f"{path} is not a run folder (it has no {RECORD}), and a run would overwrite its "
                f"{', '.join(taken)}. Choose another --out."
            )
        return None
    record = read_record(path)
    if record.settings.protocol_version != PROTOCOL_VERSION:
        raise InputError(
            f"{path} was measured by version {record.settings.protocol_version} of the protocol, and this release has "
            f"version {PROTOCOL_VERSION}, so it takes no new methods or tests. It still opens for "
            "`bench tables`, `rank`, `report`, `check` and `edit`. Choose another --out. Nothing was changed."
        )
    return record


def refuse_conflicts(path: Path, stored: RunRecord, new: RunRecord) -> None:
    """Refuse a command whose record shows that its results would not belong with the stored ones."""
    if found := different_settings(stored, new) or different_components(stored, new):
        raise InputError(
            f"{path} holds results of other settings: {'; '.join(found)}. "
            "Choose another --out, or repeat the stored settings. Nothing was changed."
        )
    for label, now in new.methods.items():
        before = stored.methods.get(label)
        if before and before.finished and not now.error and (reason := different_method(label, before, now)):
            raise InputError(f"{path} holds {reason}. {NEW_LABEL} Nothing was changed.")


class RunFolder:
    """A locked run folder, with its content in memory."""

    def __init__(self, path: Path, results: Results) -> None:
        self.path, self.results, self.record = path, results, results.record

    def save_record(self) -> None:
        write_text(self.path / RECORD, json.dumps(self.record.as_json(), indent=2) + "\n")

    def accept(self, new: RunRecord) -> None:
        """Take over the settings and components of a command that has been found to belong here."""
        record = self.record
        record.versions, record.device, record.batch_size = new.versions, new.device, new.batch_size
        record.settings = StoredSettings.model_validate(record.settings.as_json() | new.settings.as_json())
        for role, now in new.components.items():
            stored_state = record.components.get(role, now).state
            if restless := [name for name, value in stored_state.items() if value is None]:
                now.state = now.state | dict.fromkeys(restless)
        record.components = record.components | new.components
        self.save_record()

    def finished(self, label: str) -> list[Stage]:
        return self.record.methods[label].finished if label in self.record.methods else []

    def whole_rows(self, label: str) -> dict[str, pd.DataFrame]:
        """Return a method's rows of the tables that have lost none of them."""
        damaged = damaged_tables(self.results, label)
        frames = self.results.frames.items()
        return {name: rows[rows["method"] == label] for name, rows in frames if name not in damaged}

    def _replace_rows(self, label: str, frames: Mapping[str, pd.DataFrame]) -> None:
        order = {name: place for place, name in enumerate(dict.fromkeys([*self.record.methods, label]))}
        for name, own in frames.items():
            others = self.results.frames[name]
            if own.empty and others.empty and (self.path / f"{name}.csv").exists():
                continue
            others = others[others["method"] != label]
            rows = own
            if len(others):
                rows = pd.concat([others, own], ignore_index=True)
                rows = rows.sort_values(
                    "method", key=lambda labels: labels.map(order), kind="stable", ignore_index=True
                )
            write_csv(self.path / f"{name}.csv", rows)
            self.results.frames[name] = rows

    def commit(
        self, label: str, method: MethodRecord, frames: Mapping[str, pd.DataFrame], pictures: Mapping[str, Any]
    ) -> None:
        """Store all of a method's rows, in place of any that it had."""
        self._replace_rows(label, frames)
        if pictures:
            with whole_file(pictures_file(self.path, label)) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, **pictures)
        method.rows = {name: len(rows) for name, rows in frames.items()}
        self.record.methods = self.record.methods | {label: method}
        self.save_record()

    def commit_failure(self, label: str, method: MethodRecord, error: str) -> None:
        """Mark a method as failed in `normalization.csv`. The rows of the stages that it finished earlier stay."""
        table = TABLES["normalization"]
        marks = {"method": label, "attribute": self.record.settings.attributes, "status": "failed", "n": 0}
        marked = table.conform(pd.DataFrame(marks))
        if not self.finished(label):
            failed = method.model_copy(update={"status": "failed", "error": error, "stages": [table.name]})
            self.commit(
                label, failed, {name: each.conform() for name, each in TABLES.items()} | {table.name: marked}, {}
            )
            return
        method, rows = self.record.methods[label], self.results.frames[table.name].query("method == @label")
        rows = table.conform(rows.assign(status="failed")) if len(rows) else marked
        self._replace_rows(label, {table.name: rows})
        method.error, method.rows = error, method.rows | {table.name: len(rows)}
        method.stages = list(dict.fromkeys([*method.stages, table.name]))
        self.save_record()


@contextmanager
def open_folder(path: Path, new: RunRecord) -> Iterator[RunFolder]:
    """Lock the folder for a command whose settings, components and methods are those of the record `new`."""
    with locked_folder(path, TABLES_FOLDER, PICTURES):
        if stored_record(path):
            folder = RunFolder(path, read_results(path, whole=False))
            refuse_conflicts(path, folder.record, new)
        else:
            empty = new.model_copy(update={"methods": {}, "images_rendered": 0, "seconds": {}}, deep=True)
            folder = RunFolder(path, Results(empty, {name: table.conform() for name, table in TABLES.items()}))
            folder.save_record()
        for label in folder.record.methods:
            if folder.finished(label) and label not in new.methods and (lost := damaged_tables(folder.results, label)):
                raise InputError(
                    f"{path / lost[0]}.csv has lost rows of '{label}'. Name that method too, and they are made again "
                    f"from the stored scores: --method {label}={folder.record.methods[label].spec}"
                )
        yield folder
