"""The principal components of a generator's latents."""

from typing import NamedTuple

import torch
from torch import Tensor

from bench.contracts import Generator

CHUNKS, CHUNK = 25, 4096
FIRST_SEED = 2**31


class Principal(NamedTuple):
    mean: Tensor
    axes: Tensor
    """One per row, the largest variance first."""
    variances: Tensor


def fitting_seed(number: int) -> int:
    """A seed that no pool of a run has."""
    return FIRST_SEED + number % FIRST_SEED


def with_positive_peaks(axes: Tensor) -> Tensor:
    """Give each row the sign that makes its largest coordinate positive."""
    return axes * axes.gather(1, axes.abs().argmax(dim=1, keepdim=True)).sign()


@torch.no_grad()
def principal_components(generator: Generator, seed: int = 0) -> Principal:
    """Fit 102,400 seeded latents, in float64."""
    count = CHUNKS * CHUNK
    total = torch.zeros(generator.latent_dim, dtype=torch.float64)
    products = torch.outer(total, total)
    for chunk in range(CHUNKS):
        latents = generator.sample(CHUNK, fitting_seed(CHUNKS * seed + chunk)).cpu().double()
        total += latents.sum(dim=0)
        products += latents.T @ latents
    values, vectors = torch.linalg.eigh(products - torch.outer(total, total) / count)
    return Principal(total / count, with_positive_peaks(vectors.T.flip(0)), values.flip(0) / count)
