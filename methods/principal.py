"""The principal components of a generator's latents."""

from typing import NamedTuple

import torch
from torch import Tensor

from bench.contracts import Generator

CHUNKS, CHUNK = 25, 4096
FIRST_SEED = 2**31  # The pools of a run have smaller seeds.


class Principal(NamedTuple):
    mean: Tensor
    axes: Tensor
    """One per row, the largest variance first. Each points the way of its largest coordinate."""
    variances: Tensor


@torch.no_grad()
def principal_components(generator: Generator) -> Principal:
    """Fit 102,400 seeded latents, in float64."""
    count = CHUNKS * CHUNK
    total = torch.zeros(generator.latent_dim, dtype=torch.float64)
    products = torch.outer(total, total)
    for chunk in range(CHUNKS):
        latents = generator.sample(CHUNK, FIRST_SEED + chunk).cpu().double()
        total += latents.sum(dim=0)
        products += latents.T @ latents
    values, vectors = torch.linalg.eigh(products - torch.outer(total, total) / count)
    axes = vectors.T.flip(0)
    signs = axes.gather(1, axes.abs().argmax(dim=1, keepdim=True)).sign()
    return Principal(total / count, axes * signs, values.flip(0) / count)
