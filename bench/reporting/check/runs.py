"""Hold a run to another of the same setup."""

from ...errors import InputError
from ...protocol.stages import STAGE_OF, TABLES
from ...runs.differences import different_components, different_settings
from ...runs.schema import Results, RunRecord
from ...runs.sources import PUBLISHED
from .cells import Verdict, compare_row, rows_by_key

FREE_SETTINGS = ("search", "precision", "protocol_version")
"""The settings whose effect on the figures a check may be meant to show."""


def _refuse_other_setups(ours: RunRecord, theirs: RunRecord) -> None:
    names = {role: (was.name, ours.components.get(role, was).name) for role, was in theirs.components.items()}
    found = different_settings(theirs, ours, apart_from=FREE_SETTINGS)
    found += [f"the {role} was '{was}' and is now '{now}'" for role, (was, now) in names.items() if was != now]
    if found:
        raise InputError(
            f"The two runs have other setups, so their cells cannot be compared: {'; '.join(found)}. "
            f"Repeat the source's settings, or check against {PUBLISHED}."
        )


def against_run(run: Results, source: Results, verdict: Verdict) -> None:
    ours, theirs = run.record, source.record
    _refuse_other_setups(ours, theirs)
    for change in different_settings(theirs, ours) + different_components(theirs, ours):
        verdict.note(f"Note: {change}.")
    for table in TABLES.values():
        if not table.tolerances:
            continue
        found, expected = rows_by_key(run, table.name), rows_by_key(source, table.name)
        for key, row in (expected | found).items():
            name, label = " ".join(map(str, (table.name, *key))), key[0]
            stage = STAGE_OF.get(table.name) or row["stage"]
            if key in expected:
                compare_row(verdict, name, found.get(key), expected[key], table.tolerances)
            elif label in theirs.methods and stage in theirs.methods[label].stages:
                verdict.add(False, f"{name}: the row is missing from the source")
    if new := [label for label in ours.methods if label not in theirs.methods]:
        verdict.note(f"Not in the source, so not compared: {', '.join(new)}.")
