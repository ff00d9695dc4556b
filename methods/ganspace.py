"""GANSpace (Härkönen et al., 2020): the principal axes of the latents."""

import torch

from bench.contracts import Generator

from .directions import Directions

DIRECTIONS = 10
CHUNKS, CHUNK = 25, 4096
FIRST_SEED = 2**31  # The pools of a run have smaller seeds.


def ganspace(generator: Generator, directions: int = DIRECTIONS) -> Directions:
    """The first principal axes of the generator's latents (GANSpace).

    They are fitted to 102,400 seeded latents, and each points the way of its largest coordinate.
    """
    total = torch.zeros(generator.latent_dim, dtype=torch.float64)
    products = torch.outer(total, total)
    with torch.no_grad():
        for chunk in range(CHUNKS):
            latents = generator.sample(CHUNK, FIRST_SEED + chunk).cpu().double()
            total += latents.sum(dim=0)
            products += latents.T @ latents
    scatter = products - torch.outer(total, total) / (CHUNKS * CHUNK)
    axes = torch.linalg.eigh(scatter).eigenvectors.T.flip(0)[:directions]
    signs = axes.gather(1, axes.abs().argmax(dim=1, keepdim=True)).sign()
    return Directions(axes * signs, fingerprint=f"ganspace {len(axes)} of {CHUNKS * CHUNK}")
