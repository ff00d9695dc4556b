"""The seeded pools of latents. Every method sees the same ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..contracts import Generator
from ..errors import InputError
from .settings import SEARCH_LATENTS, Settings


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


def _seeds(settings: Settings) -> list[int]:
    return (np.random.SeedSequence(settings.seed).generate_state(5) >> 1).tolist()


def draw_search_pool(generator: Any, settings: Settings, truncation: float | None) -> Tensor:
    """A generator that has a truncation of its own, or cannot truncate, draws as usual."""
    if truncation and hasattr(generator, "sample_truncated") and not getattr(generator, "truncation", None):
        return generator.sample_truncated(settings.search_samples, _seeds(settings)[0], truncation).detach()
    return _draw(generator, settings.search_samples, _seeds(settings)[0])


def draw_pools(generator: Generator, settings: Settings) -> Pools:
    """Draw each pool with a seed of its own, so that the size of one does not change another."""
    seeds = _seeds(settings)
    check_sampling(generator, *seeds[:2])
    counts = (settings.normalization_samples, settings.samples, settings.fid_samples, settings.fid_samples)
    others = (_draw(generator, count, seed) for count, seed in zip(counts, seeds[1:], strict=True))
    return Pools(draw_search_pool(generator, settings, settings.search_truncation), *others)
