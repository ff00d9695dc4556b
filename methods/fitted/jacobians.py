"""Local bases (Choi et al., 2022): the singular vectors of a mapping network's Jacobian."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bench.errors import InputError
from bench.kernels import dense
from bench.scoring.checked_calls import blamed_on

from .principal import fitting_seed

CHECKED = 512


class LocalBasis(NamedTuple):
    variances: Tensor
    """All squared singular values, the largest first."""
    vectors: Tensor
    """The left singular vectors, as rows in the same order."""


def draw_noise(generator: Any, count: int, seed: int) -> Tensor:
    """Draw z on the CPU as the generator does: standard normal, within its truncation if it has one."""
    z = torch.empty(count, getattr(generator, "noise_dim", generator.latent_dim))
    random = torch.Generator().manual_seed(fitting_seed(seed))
    if hasattr(generator, "sample_truncated") and (bound := getattr(generator, "truncation", None)):
        return nn.init.trunc_normal_(z, a=-bound, b=bound, generator=random)
    return z.normal_(generator=random)


@torch.no_grad()
def mapping_of(generator: Any, method: str) -> nn.Module:
    """Return a frozen float32 copy of the network from z to the editing space, on the CPU."""
    if not isinstance(mapping := getattr(generator, "mapping", None), nn.Module):
        raise InputError(
            f"{method} needs a mapping network from z to the editing space, and this generator has none. Use a "
            "StyleGAN2 that is not edited in Z, or give your generator a torch module `mapping` (docs/plugins.md)."
        )
    mapping = copy.deepcopy(mapping).cpu().float().eval().requires_grad_(False)
    with blamed_on("The generator's mapping(z)", f"{method} calls it with standard normal z of shape (B, noise_dim)."):
        mapped, sampled = mapping(draw_noise(generator, CHECKED, 0)), generator.sample(CHECKED, 0).cpu().float()
    spread = sampled.var(dim=0).sum()
    if (
        mapped.shape != sampled.shape
        or (mapped.mean(dim=0) - sampled.mean(dim=0)).square().sum() > 0.1 * spread
        or not 2 / 3 < mapped.var(dim=0).sum() / spread < 3 / 2
    ):
        raise InputError(
            f"{method} needs the generator's mapping(z) to give the latents that its sample gives, and they differ in "
            "shape, mean or spread. Put all that sample does to z into `mapping`."
        )
    return mapping


def jacobian(mapping: nn.Module, z: Tensor) -> Tensor:
    """∂ mapping / ∂z at one z: (latent_dim, noise_dim)."""
    with torch.inference_mode(False), torch.enable_grad():
        return torch.func.jacrev(lambda point: mapping(point[None])[0])(z.clone()).detach()


def local_basis(matrix: Tensor) -> LocalBasis:
    """The eigenvectors of J Jᵀ cost a third of an SVD, and the leading ones are as good."""
    with torch.no_grad():
        values, vectors = torch.linalg.eigh(dense(matrix, matrix))
    return LocalBasis(values.flip(0).clamp_min(0)[: min(matrix.shape)], vectors.T.flip(0))
