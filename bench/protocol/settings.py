"""The settings that decide a run's figures, with the paper's values as defaults."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from ..contracts import Generator, Predictors
from ..errors import InputError, unknown
from ..metrics.intervals import Array
from ..options import Options, choose, split_list
from ..paper import PAPER_GROUPS

SWEEP_STEP = 0.15
SWEEP_RANGE = 3.0
SEARCH_LATENTS = 12


@dataclass(frozen=True)
class Settings:
    steps: dict[str, float]
    """The attributes under test, in order, each with its step."""
    groups: tuple[tuple[str, ...], ...]
    tests: tuple[str, ...]
    sweep_range: float
    samples: int
    fid_samples: int
    seed: int
    search: str
    protocol: str
    search_samples: int
    normalization_samples: int
    dci_samples: int
    strengths: tuple[float, ...]
    precision: str
    fid_pool: str
    """`shared` if it starts with the test latents, or `separate`."""
    search_truncation: float | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """To which the search clips each attribute's scores."""
    reference: str | None = None
    """The hash of the user's reference for the Fréchet distance."""

    @property
    def official(self) -> bool:
        return self.protocol == "official"

    @property
    def raised(self) -> int:
        """How many of the test latents are edited the way that raises the attribute."""
        return -(-self.samples // 2) if self.official else self.samples

    @property
    def sweep(self) -> Array:
        """The amounts of the search: multiples of δ within ±τ."""
        count = int(self.sweep_range / SWEEP_STEP + 1e-9)
        return SWEEP_STEP * np.arange(-count, count + 1, dtype=float)

    def binding(self) -> dict[str, Any]:
        """The settings that these tests depend on, which a run folder therefore holds fixed."""
        sharing = ["fid"] if self.fid_pool == "shared" else []
        used_by = {
            "groups": ({"commutativity"}, [list(group) for group in self.groups]),
            "samples": ({"commutativity", "side-effects", "identity", "figures", *sharing}, self.samples),
            "fid_samples": ({"fid"}, self.fid_samples),
            "reference": ({"fid"}, self.reference),
            "fid_pool": ({"fid"}, self.fid_pool),
            "strengths": ({"fid"}, list(self.strengths)),
            "dci_samples": ({"dci"}, self.dci_samples),
        }
        return {
            "attributes": list(self.steps),
            "steps": self.steps,
            "seed": self.seed,
            "protocol": self.protocol,
            "search": self.search,
            "precision": self.precision,
            "sweep_range": self.sweep_range,
            "sweep_step": SWEEP_STEP,
            "search_samples": self.search_samples,
            "normalization_samples": self.normalization_samples,
            **{name: value for name, (tests, value) in used_by.items() if tests & set(self.tests)},
        }


def default_groups(attributes: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Take the groups of each of the paper's setups whose attributes are all there; pair up what that leaves out.

    >>> default_groups(["age", "smile", "yaw"])
    (('age', 'smile'), ('age', 'yaw'), ('smile', 'yaw'))
    """
    groups = [group for setup in PAPER_GROUPS if set().union(*setup) <= set(attributes) for group in setup]
    covered = set().union(*groups)
    groups += [pair for pair in combinations(attributes, 2) if not set(pair) <= covered]
    return tuple(dict.fromkeys(groups))


def _check_tested(option: str, name: str, attributes: Sequence[str]) -> None:
    if name not in attributes:
        raise unknown(f"attribute in {option}:", name, attributes, "Others must first be named in --attributes.")


def _groups(given: str | Sequence[str | Sequence[str]], attributes: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    groups = [tuple(split_list(group, "+")) for group in (split_list(given) if isinstance(given, str) else given)]
    for group in groups or [()]:
        for name in group:
            _check_tested("--groups", name, attributes)
        if len(group) < 2 or len(set(group)) < len(group):
            raise InputError(
                f"The group '{'+'.join(group)}' in --groups has no order to reverse. "
                "Join two or more different attributes with +, and groups with commas: a+b,c+d."
            )
    return tuple(dict.fromkeys(groups))


def search_of(generator: Generator, protocol: str) -> tuple[int, float | None]:
    """The default size of the search pool, and the bound on its z."""
    usual = (SEARCH_LATENTS, None)
    return getattr(generator, "official_search", usual) if protocol == "official" else usual


def resolve(options: Options, generator: Generator, predictors: Predictors, stored: Mapping[str, Any]) -> Settings:
    """Fill in the defaults, and check the options against what the predictors can score.

    `stored` holds the settings of the folder that the run goes on in, if there is one.
    """
    known = list(predictors.steps)
    default = getattr(generator, "default_attributes", ())
    if not default or not set(default) <= set(known):
        default = getattr(predictors, "default_attributes", known)
    attributes = choose("attribute", default if options.attributes is None else options.attributes, known)
    sweep_range = getattr(generator, "sweep_range", SWEEP_RANGE)
    if not isinstance(sweep_range, Real) or not SWEEP_STEP <= float(sweep_range) <= 100:
        raise InputError(f"The generator's sweep_range is {sweep_range}. It must be from {SWEEP_STEP} to 100.")
    search_samples, search_truncation = search_of(generator, options.protocol)
    return Settings(
        steps={name: float(predictors.steps[name]) for name in attributes},
        groups=default_groups(attributes) if options.groups is None else _groups(options.groups, attributes),
        tests=tuple(split_list(options.tests)),
        sweep_range=float(sweep_range),
        samples=int(options.samples),
        fid_samples=int(options.fid_samples),
        seed=int(options.seed),
        search=options.search or stored.get("search", "race"),
        precision=options.precision,
        dci_samples=int(options.dci_samples),
        strengths=options.all_strengths,
        fid_pool=stored.get("fid_pool", "shared"),
        protocol=options.protocol,
        search_samples=int(options.search_samples or search_samples),
        normalization_samples=int(options.normalization_samples),
        search_truncation=search_truncation,
        ranges=getattr(predictors, "ranges", {}) if options.protocol == "official" else {},
    )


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
            _check_tested("--index", name, attributes)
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
