"""What a reader must know to read a table rightly: its abbreviations, and why figures are missing."""

from collections.abc import Iterator, Sequence

from ...runs.comparable import SUPERVISED, Setup

NO_EDIT = {"unreachable": "the step is unreachable", "destructive": "the edit destroys over a tenth of the faces"}
"""The statuses of an attribute that has no edit to test, each with its reason."""


def abbreviate(names: Sequence[str]) -> dict[str, str]:
    """Shorten names to their initials, as the paper does, or to as many letters as tell them apart.

    >>> abbreviate(["age", "smile", "skin_tone"])
    {'age': 'A', 'smile': 'Sm', 'skin_tone': 'Sk'}
    """

    def shortest(name: str) -> str:
        for length in range(1, 4):
            if sum(other[:length].lower() == name[:length].lower() for other in names) == 1:
                return name[:length].capitalize()
        return name

    return {name: shortest(name) for name in names}


def legend(short: dict[str, str]) -> str:
    return ", ".join(f"{letters}: {name}" for name, letters in short.items()) + "."


def caveats(setup: Setup, stage: str, table: str, pool: str) -> Iterator[str]:
    """Yield a sentence for each kind of gap or doubt in one setup's part of a table."""
    shown = setup.tested(stage)
    if note := setup.record.notes.get(stage):
        yield note
    if setup.is_published:
        return
    for label in shown:
        if teacher := setup.methods[label].taught_by:
            yield f"{SUPERVISED} {label} is supervised: it was taught by the {teacher} predictors."

    def rows_of(name: str) -> Iterator[dict[str, str]]:
        return (row for key, row in setup.lookup(name, "attribute").items() if key[0] in shown)

    failed = [
        label
        for label, method in setup.methods.items()
        if method.status == "failed" or (method.error and stage not in method.stages)
    ]
    if failed:
        yield f"Failed: {', '.join(failed)}."
    if stage == "dci":
        for (label,), row in setup.lookup("dci").items():
            if row["status"] != "ok":
                yield f"{label}: {row['status']}{', as it has no coordinates' * (row['status'] == 'not applicable')}."
            elif (used := row["attributes"]) != "+".join(setup.attributes):
                yield f"{label}: of {used} alone, as the others are constant or mostly unscored."
        return
    if matched := [f"{label} to {other}" for label in shown if (other := setup.methods[label].match)]:
        yield f"Indices matched by cosine, not searched: {'; '.join(matched)}."
    for status, reason in NO_EDIT.items():
        missed: dict[str, list[str]] = {}
        for row in rows_of("normalization"):
            if row["status"] == status:
                missed.setdefault(row["method"], []).append(row["attribute"])
        if missed:
            listed = "; ".join(f"{label} ({', '.join(names)})" for label, names in missed.items())
            yield f"No figure where {reason}: {listed}."
    shared = {
        f"{row['method']} ({', '.join(sorted([row['attribute'], *row['shared_with'].split('+')]))})": None
        for row in rows_of("identification")
        if row["shared_with"]
    }
    if shared:
        yield f"Attributes that share an index: {'; '.join(shared)}."
    rows, size = setup.frames[table], setup.settings.get(pool, 0)
    columns = ["n"] if setup.settings.get("reference") else ["n", "n_reference"]
    fewest = rows.set_index("method").filter(columns).min(axis=1).groupby("method", sort=False).min()
    if short := [
        f"{label} (n is as low as {n} of {size})" for label, n in fewest.items() if n < size and label not in failed
    ]:
        yield f"Some faces could not be scored: {'; '.join(short)}."
