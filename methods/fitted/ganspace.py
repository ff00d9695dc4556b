"""GANSpace (Härkönen et al., 2020): the principal axes of the latents."""

from torch import Tensor

from bench.contracts import Generator

from ..editors.directions import Directions
from .cache import fit_file, remembered
from .options import DIRECTIONS, check_count, check_seed, with_seed
from .principal import CHUNK, CHUNKS, fitting_seed, principal_components


def principal_axes(generator: Generator, seed: int = 0) -> Tensor:
    path = fit_file("principal axes", [generator.sample(CHUNK, fitting_seed(CHUNKS * seed))])
    return remembered(path, lambda: (principal_components(generator, seed).axes, {}))[0]


def ganspace(generator: Generator, *, directions: int = DIRECTIONS, seed: int = 0) -> Directions:
    """The first principal axes of the generator's latents (GANSpace)."""
    check_count("directions", directions)
    check_seed(seed)
    axes = principal_axes(generator, seed)[:directions]
    return Directions(axes, fingerprint=with_seed(f"ganspace {len(axes)} of {CHUNKS * CHUNK}", seed))
