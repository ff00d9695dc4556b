"""The z that a generator starts from, drawn so that a seed means the same on every device and release of torch."""

import math

import torch
from torch import Tensor

HALF_STEP = 2.0**-25
"""`torch.rand` gives multiples of 2⁻²⁴ from zero on. Their midpoints are symmetric, and never 0 or 1."""


def draw_normal(count: int, dim: int, seed: int, bound: float | None = None) -> Tensor:
    """Draw (count, dim) standard normal values on the CPU, truncated to ±`bound` if that is given.

    A truncated value is the quantile of a uniform u:

        z = √2 · erf⁻¹((2u - 1) · erf(bound / √2))

    `torch.nn.init.trunc_normal_` is of no use here, because its algorithm differs between releases.
    """
    random = torch.Generator().manual_seed(seed)
    if bound is None:
        return torch.randn(count, dim, generator=random)
    uniform = torch.rand(count, dim, generator=random, dtype=torch.float32).double() + HALF_STEP
    share_within = math.erf(bound / math.sqrt(2))
    z = math.sqrt(2) * torch.erfinv((2 * uniform - 1) * share_within)
    return z.float()
