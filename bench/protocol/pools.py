"""The seeded pools of latents. Every method sees the same ones."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..contracts import Generator
from ..errors import InputError
from .settings import NORMALIZATION_LATENTS, SEARCH_LATENTS, Settings


@dataclass(frozen=True)
class Pools:
    search: Tensor
    normalization: Tensor
    tests: Tensor
    fid: Tensor
    fid_reference: Tensor


def _draw(generator: Generator, count: int, seed: int) -> Tensor:
    latents = generator.sample(count, seed)
    if not isinstance(latents, Tensor) or latents.shape != (count, generator.latent_dim):
        raise InputError(
            f"The generator's sample({count}, seed) returned a {type(latents).__name__} of shape "
            f"{tuple(np.shape(latents))}. It must return a tensor of shape {(count, generator.latent_dim)}."
        )
    return latents.detach()


def check_sampling(generator: Generator, seed: int, other_seed: int) -> None:
    first, again, other = (_draw(generator, SEARCH_LATENTS, each) for each in (seed, seed, other_seed))
    if not torch.allclose(first, again, atol=1e-4) or torch.equal(first, other):
        raise InputError(
            "The generator's sample(count, seed) must give the same latents for one seed and others for another, "
            "and it does not. Draw them with generator=torch.Generator().manual_seed(seed)."
        )


def draw_pools(generator: Generator, settings: Settings) -> Pools:
    """Draw each pool with a seed of its own, so that the size of one does not change another."""
    seeds = (np.random.SeedSequence(settings.seed).generate_state(5) >> 1).tolist()
    check_sampling(generator, *seeds[:2])
    counts = (SEARCH_LATENTS, NORMALIZATION_LATENTS, settings.samples, settings.fid_samples, settings.fid_samples)
    return Pools(*(_draw(generator, count, seed) for count, seed in zip(counts, seeds, strict=True)))
