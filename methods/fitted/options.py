"""Check the options that the fitted methods share."""

from numbers import Real
from typing import Any

from bench.errors import InputError
from bench.options import MAX_SAMPLES, check_range

DIRECTIONS = 200
"""As many as the paper searches."""


def check_count(name: str, value: Any, least: int = 1, most: int = MAX_SAMPLES) -> None:
    check_range(f"The option {name}", value, least, most)


def check_seed(seed: Any) -> None:
    check_count("seed", seed, 0, 2**63 - 1)


def check_number(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"The option {name} is {value!r}. Give a number from {low:g} to {high:g}.")


def with_seed(fingerprint: str, seed: int) -> str:
    return f"{fingerprint}, seed {seed}" if seed else fingerprint
