"""The control: what the search finds among directions that mean nothing."""

import torch

from bench.contracts import Generator
from bench.options import MAX_SAMPLES, check_range

from .directions import Directions
from .ganspace import DIRECTIONS

SEED = 2**32 - 1  # Not a seed of any latents.


def random_directions(generator: Generator, *, directions: int = DIRECTIONS) -> Directions:
    """Seeded isotropic directions, as many as ganspace has (the control)."""
    check_range("The option directions", directions, 1, MAX_SAMPLES)
    random = torch.Generator().manual_seed(SEED)
    drawn = torch.stack([torch.randn(generator.latent_dim, generator=random) for _ in range(directions)])
    return Directions(drawn[: generator.latent_dim], fingerprint=f"random {directions} from {SEED}")
