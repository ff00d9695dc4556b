"""What a search hands on about one attribute."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...metrics.intervals import Array


@dataclass(frozen=True)
class Evidence:
    """An attribute's index, and what the choice rests on."""

    index: int
    covariances: dict[int, Array]
    """For each index that was tried, the covariance of each latent that it met, with NaN where the face was lost."""
    images: dict[int, int] = field(default_factory=dict)
    runner_up: int | None = None
    tied_with: list[int] = field(default_factory=list)
    chances: dict[int, float] = field(default_factory=dict)
    """For each finalist of a race, the share of resamples of the search pool in which it wins."""


class Candidate(NamedTuple):
    """An index that the normalisation may try for an attribute."""

    direction: int
    unit: float
    """The amount that makes a shift of length 1. Under the paper's rule it is 1, whatever the length."""
    slope: float
    """The attribute's mean rise, in steps, for each such unit. It is 0 where nothing is known."""
    chance: float = 1.0
