"""The control: what the search finds among directions that mean nothing."""

import torch

from bench.contracts import Generator

from ..editors.directions import Directions
from .options import DIRECTIONS, check_count, check_seed
from .principal import fitting_seed


def random_directions(generator: Generator, *, directions: int = DIRECTIONS, seed: int = 0) -> Directions:
    """Seeded isotropic directions, as many as ganspace has (the control)."""
    check_count("directions", directions)
    check_seed(seed)
    random = torch.Generator().manual_seed(seed := fitting_seed(-1 - seed))
    drawn = [torch.randn(generator.latent_dim, generator=random) for _ in range(min(directions, generator.latent_dim))]
    return Directions(torch.stack(drawn), fingerprint=f"random {directions} from {seed}")
