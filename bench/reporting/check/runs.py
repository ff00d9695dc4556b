"""Hold a run to another of the same setup."""

from ...errors import InputError
from ...runs.read import DCI, STAGE_OF, Results, differences
from ...runs.sources import PUBLISHED
from .cells import EXACT, Tolerance, Verdict, compare_row, rows_by_key


def _errors(tolerance: Tolerance) -> dict[str, Tolerance]:
    return dict.fromkeys(("error", "low", "high"), tolerance) | {"n": EXACT}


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
FREE_SETTINGS = ("search", "precision")
"""They are meant to leave the figures alone, which a check can then show."""


def against_run(run: Results, source: Results, verdict: Verdict) -> None:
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
        found, expected = rows_by_key(run, table), rows_by_key(source, table)
        for key, row in (expected | found).items():
            name, stage = " ".join(map(str, (table, *key))), row.get("stage", STAGE_OF.get(table, table))
            if key in expected:
                compare_row(verdict, name, found.get(key), expected[key], cells)
            elif stage in theirs["methods"].get(key[0], {}).get("stages", ()):
                verdict.add(False, f"{name}: the row is missing from the source")
    if new := [label for label in ours["methods"] if label not in theirs["methods"]]:
        verdict.note(f"Not in the source, so not compared: {', '.join(new)}.")
