"""GANSpace (Härkönen et al., 2020): the principal axes of the latents."""

from bench.contracts import Generator
from bench.options import MAX_SAMPLES, check_range

from .directions import Directions
from .principal import CHUNK, CHUNKS, principal_components

DIRECTIONS = 10


def ganspace(generator: Generator, *, directions: int = DIRECTIONS) -> Directions:
    """The first principal axes of the generator's latents (GANSpace)."""
    check_range("The option directions", directions, 1, MAX_SAMPLES)
    axes = principal_components(generator).axes[:directions]
    return Directions(axes, fingerprint=f"ganspace {len(axes)} of {CHUNKS * CHUNK}")
