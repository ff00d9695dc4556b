"""Read the option `--index`, by which the user skips the search for an attribute."""

import re
from collections.abc import Mapping, Sequence

from ..errors import InputError, unknown
from .settings import check_tested


def given_indices(
    given: str | Sequence[str] | Mapping[str, int], attributes: Sequence[str], directions: Mapping[str, int]
) -> dict[str, dict[str, int]]:
    """Read `[LABEL:]attribute=K` options. One with a label overrides one without.

    Args:
        given: The options.
        attributes: The attributes under test.
        directions: Each method's number of directions, by label.

    Returns:
        For each label, the attributes whose search is skipped, with their indices.
    """
    if isinstance(given, Mapping):
        given = [f"{name}={index}" for name, index in given.items()]
    chosen: dict[str | None, dict[str, int]] = {None: {}, **{label: {} for label in directions}}
    for option in [given] if isinstance(given, str) else given:
        for text in filter(str.strip, re.split(r"(?<=\d)\s*,", option)):
            match = re.fullmatch(r"\s*(?:(.+):)?(.+?)\s*=\s*(-?\d{1,18})\s*", text)
            if not match:
                raise InputError(f"--index is '{text}'. Write attribute=K or LABEL:attribute=K, such as age=3.")
            label, name, index = match[1], match[2], int(match[3])
            if label not in chosen:
                raise unknown("method label in --index:", label, directions)
            check_tested("--index", name, attributes)
            if chosen[label].setdefault(name, index) != index:
                raise InputError(f"--index gives {name} both {chosen[label][name]} and {index}. Keep one.")
    indices = {label: chosen[None] | chosen[label] for label in directions}
    for label, count in directions.items():
        for name, index in indices[label].items():
            if not 0 <= index < count:
                raise InputError(
                    f"--index {name}={index} is out of range: '{label}' has {count} direction(s). "
                    f"Give an index from 0 to {count - 1}, or write LABEL:{name}={index} for one method alone."
                )
    return indices
