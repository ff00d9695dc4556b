"""The control: what the search finds among directions that mean nothing."""

import torch

from bench import Generator

from ..editors.directions import Directions
from .options import DIRECTIONS, check_count, check_seed
from .principal import fitting_seed


def random_directions(generator: Generator, *, directions: int = DIRECTIONS, seed: int = 0) -> Directions:
    """Seeded isotropic directions, as many as ganspace has (the control)."""
    check_count("directions", directions)
    check_seed(seed)
    # These seeds count down from the top, so that the directions are not the latents that another method is fitted on.
    random = torch.Generator().manual_seed(fitting_seed(-1 - seed))
    count = min(directions, generator.latent_dim)
    drawn = [torch.randn(generator.latent_dim, generator=random) for _ in range(count)]
    return Directions(torch.stack(drawn), fitted_by="random")
