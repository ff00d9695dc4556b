"""The random draws of each step. The seed, the worker and the step's number alone decide them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..editors.flow import split_probes
from ..fitted.principal import FIRST_SEED
from .recipes import Recipe

BLOCK = 64
"""Steps drawn at once, so that no step waits for a copy to the device."""


class Batch(NamedTuple):
    latents: Tensor
    """(ceil(B / edits_per_latent), dim). Pair i edits latent i // edits_per_latent."""
    direction: Tensor
    amount: Tensor
    probes: Tensor
    """(P, B, dim)."""


@torch.no_grad()
def draw_block(generator: Any, recipe: Recipe, number: int, rank: int, size: int, device: torch.device) -> list[Batch]:
    """Return one worker's batches of `size` pairs, for the steps from `number * BLOCK` on."""
    random = np.random.default_rng([recipe.seed, rank, number])
    count, seed = BLOCK * -(-size // recipe.edits_per_latent), int(random.integers(FIRST_SEED, 2 * FIRST_SEED))
    if recipe.truncation:
        latents = generator.sample_truncated(count, seed, recipe.truncation)
    else:
        latents = generator.sample(count, seed)
    low, high, least = recipe.amounts
    index = random.integers(recipe.directions, size=(BLOCK, size))
    amount = np.maximum(random.uniform(low, high, (BLOCK, size)), least) * random.choice([-1, 1], (BLOCK, size))
    bits = random.integers(2, size=(BLOCK, size, latents.shape[1]), dtype=np.int8)
    columns = (
        latents.to(device, torch.float32).unflatten(0, (BLOCK, -1)),
        torch.as_tensor(index, device=device),
        torch.as_tensor(amount, dtype=torch.float32, device=device),
        split_probes(2.0 * torch.as_tensor(bits, device=device) - 1, min(recipe.probes, latents.shape[1])),
    )
    return [Batch(*row) for row in zip(*columns, strict=True)]
