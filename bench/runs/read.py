"""The format of a run folder, and how to read one. `docs/run-folder.md` describes every column."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, describe
from ..files import whole_file

FORMAT_VERSION = 2
RECORD, PICTURES, FIGURES = "run.json", "pictures", "figures"
RESTORE = "Restore it as the run wrote it, or run again into a new folder."
PROBE_TOLERANCE = 1e-3
"""Relative. Room for another device's rounding."""

DCI = ("disentanglement", "completeness", "informativeness")
COLUMNS = {
    "identification": "method attribute index covariance low high n shared_with direction "
    "runner_up runner_up_covariance margin cosine",
    "search": "method attribute index covariance n standard_error images",
    "normalization": "method attribute index amount achieved status low high n",
    "commutativity": "method group attribute error low high n",
    "side_effects": "method target attribute error low high n",
    "identity": "method target error low high n",
    "averages": "method stage error low high n",
    "fid": "method target strength extractor fid kid floor n low high kid_low kid_high kid_floor n_reference",
    "dci": "method disentanglement completeness informativeness n status coordinates attributes disentanglement_low "
    "disentanglement_high completeness_low completeness_high informativeness_low informativeness_high",
    "curves": "method target strength error low high n",
    "samples": "method stage target variant amount latent attribute score",
}
TEXT = {
    "method",
    "attribute",
    "shared_with",
    "direction",
    "status",
    "group",
    "target",
    "stage",
    "extractor",
    "variant",
    "attributes",
}
WHOLE = dict.fromkeys(["index", "runner_up", "images", "coordinates"], "Int64") | dict.fromkeys(
    ["n", "n_reference", "latent"], "int64"
)
NOT_IN_VERSION_1 = {
    "dci",
    "curves",
    "runner_up",
    "runner_up_covariance",
    "margin",
    "cosine",
    "standard_error",
    "images",
}
STAGE_OF = {"search": "identification", "side_effects": "side-effects", "curves": "figures"}
"""The stage that writes a table, where it has another name and the table has no column `stage`."""

# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe precedes it.
FORMULA = r"'*[=+\-@]"


def _types(table: str) -> dict[str, str]:
    return {column: "str" if column in TEXT else WHOLE.get(column, "float64") for column in COLUMNS[table].split()}


def conform(table: str, rows: pd.DataFrame | None = None) -> pd.DataFrame:
    """Give `rows` the table's columns and types; without rows, return the empty table."""
    types = _types(table)
    rows = (pd.DataFrame() if rows is None else rows).reindex(columns=list(types)).reset_index(drop=True)
    return rows.astype(types)


def _respell(rows: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    spellings = {
        column: {
            text: re.sub(pattern, replacement, text)
            for text in rows[column].dropna().unique()
            if re.match(pattern, text)
        }
        for column in rows.columns
        if rows[column].dtype == "str"
    }
    return rows.replace({column: changed for column, changed in spellings.items() if changed})


def without_formulas(rows: pd.DataFrame) -> pd.DataFrame:
    return _respell(rows, f"^(?={FORMULA})", "'")


def write_table(folder: Path, table: str, rows: pd.DataFrame) -> None:
    with whole_file(folder / f"{table}.csv") as scratch:
        without_formulas(rows).to_csv(scratch, index=False, lineterminator="\n")


def _read_table(folder: Path, table: str, absent: set[str]) -> pd.DataFrame:
    path, types = folder / f"{table}.csv", {name: kind for name, kind in _types(table).items() if name not in absent}
    blanks = {column: [""] for column in types.keys() - TEXT}  # A method may well be called NA.
    try:
        rows = pd.read_csv(path, usecols=list(types), dtype=types, keep_default_na=False, na_values=blanks)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). {RESTORE}") from error
    return _respell(conform(table, rows), f"^'(?={FORMULA})", "")


def same_component(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Compare two components by their records in `run.json`."""
    a, b = np.array(first["probe"]), np.array(second["probe"])
    alike = (
        first["hash"] == second["hash"] and len({each["factory"] for each in (first, second) if "factory" in each}) < 2
    )
    return alike and bool(np.linalg.norm(a - b) <= PROBE_TOLERANCE * np.linalg.norm(a))


def differences(stored: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Name each setting and component, the methods apart, that both records have and in which they differ."""
    found = [
        f"{name} was {stored['settings'][name]} and is now {value}"
        for name, value in new["settings"].items()
        if stored["settings"].get(name, value) != value
        and (name != "steps" or value.keys() == stored["settings"][name].keys())
    ]
    # The probes run on the seed's latents and the generator's images, so they differ when those do.
    if stored["settings"]["seed"] == new["settings"]["seed"]:
        for role, now in new["components"].items():
            if not same_component(before := stored["components"].get(role, now), now):
                changed = before["spec"] == now["spec"]
                found.append(
                    f"the weights or code of the {role} '{now['spec']}' have changed (any edit of its file counts)"
                    if changed
                    else f"the {role} was '{before['spec']}' and is now '{now['spec']}'"
                )
                break
    return found


def pictures_file(folder: Path, label: str) -> Path:
    """A label may hold anything, so the file is named by its hash."""
    return folder / PICTURES / f"{hashlib.sha256(label.encode()).hexdigest()[:16]}.npz"


@dataclass
class Results:
    """The content of a run folder: `run.json`, and each CSV file by its stem."""

    record: dict[str, Any]
    frames: dict[str, pd.DataFrame]


def read_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
        if version in (1, FORMAT_VERSION):
            for key in ("settings", "components", "methods", "seconds"):
                record[key] = dict(record[key])
        if version == 1:
            of_fid = {"reference": None, "fid_pool": "separate", "strengths": [0.1]}
            implied = {"precision": "float32", **(of_fid if "fid_samples" in record["settings"] else {})}
            record["settings"] = implied | record["settings"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is not a run folder: cannot read {RECORD} ({describe(error)}). "
            "Give the folder that `bench run --out` wrote."
        ) from error
    if version not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade latent-edit-bench."
        )
    return record


def rows_of_stages(table: str, rows: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Select a table's rows by pairs of label and stage."""
    stages = rows["stage"] if "stage" in rows else [STAGE_OF.get(table, table)] * len(rows)
    return rows[pd.MultiIndex.from_arrays([rows["method"], stages]).isin(pairs)].reset_index(drop=True)


def read_results(folder: Path, samples: bool = True, whole: bool = True) -> Results:
    """Read the rows that `run.json` vouches for. Any others are from a command that was cut short.

    With `whole`, a table that has lost rows is refused.
    """
    record = read_record(folder)
    finished = [(label, stage) for label, method in record["methods"].items() for stage in method["stages"]]
    frames, absent = {}, NOT_IN_VERSION_1 if record["format_version"] == 1 else set()
    for table in COLUMNS:
        if samples or table != "samples":
            stored = finished and table not in absent and (whole or (folder / f"{table}.csv").exists())
            rows = _read_table(folder, table, absent) if stored else conform(table)
            frames[table] = rows_of_stages(table, rows, finished)
            expected = sum(method["rows"].get(table, 0) for method in record["methods"].values())
            if whole and len(frames[table]) != expected:
                raise InputError(
                    f"{folder / table}.csv has {len(frames[table])} rows, not the {expected} in {RECORD}. {RESTORE}"
                )
    return Results(record, frames)
