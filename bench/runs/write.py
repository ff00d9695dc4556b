"""Write a run folder so that results of different settings never mix, and a cut never leaves half of one.

`run.json` lists the stages that each method has finished, and is written after the CSV files. Rows
that it does not list are dropped on reading.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..files import locked_folder, whole_file, write_text
from .read import (
    COLUMNS,
    FORMAT_VERSION,
    PICTURES,
    RECORD,
    Results,
    conform,
    differences,
    pictures_file,
    read_record,
    read_results,
    same_component,
    write_table,
)

CACHE = "scores.sqlite"
TABLES = "tables"


def refuse_conflicts(path: Path, new: Mapping[str, Any]) -> None:
    if not (path / RECORD).exists():
        ours = [CACHE, TABLES, PICTURES, *(f"{table}.csv" for table in COLUMNS)]
        if taken := [name for name in ours if (path / name).exists()]:
            raise InputError(
                f"{path} is not a run folder (it has no {RECORD}), and a run would overwrite its "
                f"{', '.join(taken)}. Choose another --out."
            )
        return
    stored = read_record(path)
    if found := differences(stored, new):
        raise InputError(
            f"{path} holds results of other settings: {'; '.join(found)}. "
            "Choose another --out, or repeat the stored settings. Nothing was changed."
        )
    for label, now in new["methods"].items():
        before = stored["methods"].get(label)
        if before is None or before["status"] == "failed":
            continue
        remedy = "Give it a new label with --method LABEL=SPEC, or choose another --out. Nothing was changed."
        if before["index"] != now["index"]:
            was, is_now = (method["index"] or "not given" for method in (before, now))
            raise InputError(f"{path} holds results of '{label}' whose --index was {was}; it is now {is_now}. {remedy}")
        if before.get("match") != now.get("match"):
            was, is_now = (method.get("match") or "not given" for method in (before, now))
            raise InputError(f"{path} holds results of '{label}' whose --match was {was}; it is now {is_now}. {remedy}")
        if not same_component(before, now):
            raise InputError(
                f"{path} holds results of another editor under the label '{label}': the weights or code of "
                f"'{now['spec']}' differ from those stored for '{before['spec']}'. {remedy}"
            )


class RunFolder:
    def __init__(self, path: Path, new: Mapping[str, Any]) -> None:
        self.path = path
        if (path / RECORD).exists():
            self.results = read_results(path)
        else:
            empty = {**new, "methods": {}, "images_rendered": 0, "seconds": {}}
            self.results = Results(empty, {table: conform(table) for table in COLUMNS})
        self.record = self.results.record
        self.record.update(
            {key: new[key] for key in ("versions", "device", "batch_size")},
            settings=new["settings"] | self.record["settings"],
            components=new["components"] | self.record["components"],
        )
        self.save_record()

    def save_record(self) -> None:
        write_text(self.path / RECORD, json.dumps(self.record, indent=2) + "\n")

    def finished(self, label: str) -> list[str]:
        """The stages that need not run again. A method that failed starts afresh."""
        method = self.record["methods"].get(label)
        return method["stages"] if method and method["status"] == "ok" else []

    def commit(
        self,
        label: str,
        method: Mapping[str, Any],
        stages: Sequence[str],
        frames: Mapping[str, pd.DataFrame],
        error: str | None = None,
        pictures: Mapping[str, Any] | None = None,
    ) -> None:
        """Add the rows of a method's newly finished stages, or note its `error`. Finished stages always stay."""
        kept = self.finished(label)
        methods = self.record["methods"]
        if not kept and label in methods:
            methods[label] = {**methods[label], "status": "failed", "stages": [], "rows": {}}
            self.save_record()
        for table, rows in self.results.frames.items():
            rows = rows if kept else rows[rows["method"] != label]
            self.results.frames[table] = pd.concat([rows, conform(table, frames.get(table))], ignore_index=True)
            write_table(self.path, table, self.results.frames[table])
        if pictures:
            with whole_file(pictures_file(self.path, label)) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, **pictures)
        self.record["format_version"] = FORMAT_VERSION  # Only now do all files have its columns.
        methods[label] = {
            **method,
            "status": "failed" if error and not kept else "ok",
            "error": error,
            "stages": [*kept, *stages],
            "rows": {table: int((rows["method"] == label).sum()) for table, rows in self.results.frames.items()},
        }
        self.save_record()


@contextmanager
def open_folder(path: Path, new: Mapping[str, Any]) -> Iterator[RunFolder]:
    """Lock the folder for a command whose settings, components and methods are those of the record `new`."""
    refuse_conflicts(path, new)  # Before the lock, whose file would be a change to a refused folder.
    with locked_folder(path, TABLES, PICTURES):
        refuse_conflicts(path, new)
        yield RunFolder(path, new)
