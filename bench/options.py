"""The options as the user gives them, shared by the command line, `bench.run` and `bench.train`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from .errors import InputError, unknown

DEFAULT_TESTS = ("commutativity", "side-effects", "identity", "fid", "figures")
TESTS = (*DEFAULT_TESTS, "dci")
PRECISIONS = ("float32", "bfloat16")
MAX_STRENGTHS = 20
MAX_SAMPLES = 100_000
MAX_STEPS = 10_000_000
MAX_PAIRS = 4096


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `bench run --help`. A spec may also be the object itself, and `method` may map labels to specs."""

    method: Any
    gan: Any
    predictors: Any = None
    identity: Any = None
    features: Any = None
    reference: str | Path | None = None
    out: str | Path = "run"
    attributes: str | Sequence[str] | None = None
    groups: str | Sequence[str | Sequence[str]] | None = None
    index: str | Sequence[str] | Mapping[str, int] = ()
    tests: str | Sequence[str] = DEFAULT_TESTS
    samples: int = 100
    fid_samples: int = 200
    search_samples: int | None = None
    normalization_samples: int = 100
    dci_samples: int = 2000
    strengths: str | Sequence[float] = ()
    match: str | None = None
    search: str | None = None
    precision: str = "float32"
    compile: bool = False
    protocol: str = "standard"
    seed: int = 0
    batch_size: int | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        check_range("--samples", self.samples, 1, MAX_SAMPLES)
        check_range("--fid-samples", self.fid_samples, 2, MAX_SAMPLES)
        check_range("--normalization-samples", self.normalization_samples, 1, MAX_SAMPLES)
        if self.search_samples is not None:
            check_range("--search-samples", self.search_samples, 2, MAX_SAMPLES)
        check_range("--seed", self.seed, 0, 2**63 - 1)
        if self.batch_size is not None:
            check_range("--batch-size", self.batch_size, 1, MAX_SAMPLES)
        check_range("--dci-samples", self.dci_samples, 10, MAX_SAMPLES)
        if self.search is not None:
            choose("search", [self.search], ["race", "exhaustive"])
        choose("precision", [self.precision], PRECISIONS)
        if len(self.all_strengths) > MAX_STRENGTHS:
            raise InputError(f"--strengths has {len(self.all_strengths)} values. Give at most {MAX_STRENGTHS}.")
        choose("protocol", [self.protocol], ["standard", "official"])
        choose("test", self.tests, TESTS, may_be_empty=not isinstance(self.tests, str))

    @property
    def all_strengths(self) -> tuple[float, ...]:
        """Those given and the paper's 0.1, rising."""
        given = split_list(self.strengths) if isinstance(self.strengths, str) else self.strengths
        return tuple(sorted({0.1, *(read_strength("--strengths", value) for value in given)}))

    @property
    def folder(self) -> Path:
        return Path(self.out).expanduser()


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """See `bench train --help`. None leaves a setting to the recipe."""

    method: str
    gan: Any
    out: str | Path
    recipe: str | None = None
    steps: int | None = None
    directions: int | None = None
    batch_size: int | None = None
    seed: int = 0
    learning_rate: float | None = None
    reconstructor: str | None = None
    linear_type: str | None = None
    predictors: Any = None
    precision: str | None = None
    compile: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        limits = {"steps": (0, MAX_STEPS), "directions": (1, MAX_SAMPLES), "batch_size": (2, MAX_PAIRS)}
        for name, (least, most) in (limits | {"seed": (0, 2**63 - 1)}).items():
            if (value := getattr(self, name)) is not None:
                check_range(f"--{name.replace('_', '-')}", value, least, most)
                object.__setattr__(self, name, int(value))  # A NumPy number could not be recorded.
        if (rate := self.learning_rate) is not None:
            if not isinstance(rate, Real) or not 0 < rate < math.inf:
                raise InputError(f"--learning-rate is {rate!r}. Give a positive number, such as 1e-4.")
            object.__setattr__(self, "learning_rate", float(rate))
        if self.precision is not None:
            choose("precision", [self.precision], PRECISIONS)

    @property
    def folder(self) -> Path:
        return Path(self.out).expanduser()


def check_range(option: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{option} is {value!r}. Give a whole number from {least} to {most:,}.")


def read_strength(option: str, value: Any) -> float:
    with suppress(ValueError, TypeError):
        if 0 < abs(strength := float(value)) <= 2:
            return strength
    raise InputError(f"{option} has {value!r}. Give a normalised amount within ±2 and not 0: one edit is 0.1.")


def split_list(items: str | Sequence[str], separator: str = ",") -> list[str]:
    """Read `a, b,` as ['a', 'b']. A sequence is already a list."""
    return [item.strip() for item in items.split(separator) if item.strip()] if isinstance(items, str) else list(items)


def choose(what: str, items: str | Sequence[str], known: Sequence[str], may_be_empty: bool = False) -> tuple[str, ...]:
    """Return the chosen names, each once and in the order given, or refuse the first unknown one."""
    chosen = tuple(dict.fromkeys(split_list(items)))
    for name in chosen:
        if name not in known:
            raise unknown(what, name, known)
    if not chosen and not may_be_empty:
        raise InputError(f"No {what} was given. Choose from: {', '.join(known)}.")
    return chosen
