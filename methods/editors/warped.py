"""WarpedGANSpace (Tzelepis et al., 2021): edits along the gradients of sums of Gaussians."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import Trainable

STEP = 0.15
"""The length of one step along a path in the authors' code."""


class Warped(Trainable):
    """The editor that follows a vector field for each index.

    Field k is -Σ_j alpha_kj exp(-gamma_k |z - s_kj|²) (z - s_kj), scaled to length 1.

    An edit follows it in whole steps of 0.15, then by the remainder. It starts as the authors' does:
    pairs of centres (s, -s) in random directions, at radii from 1 to 4, and gamma = 1 / dim.

    With `has_speeds`, each field has a length of its own in place of 1, so that amounts can count steps.
    """

    longest: float | None = None
    """A bound on the amounts, which spares reading them back from the device."""

    def __init__(self, dim: int, num_directions: int, dipoles: int, has_speeds: bool = False) -> None:
        super().__init__()
        self.num_directions = num_directions
        radii = 1 + 3 * torch.arange(num_directions) / num_directions
        poles = F.normalize(torch.randn(num_directions, dipoles, 1, dim), dim=3) * radii[:, None, None, None]
        self.centres = nn.Parameter(torch.cat([poles, -poles], dim=2).flatten(1, 2))  # (K, 2 * dipoles, dim)
        self.alphas = nn.Buffer(torch.tensor([1.0, -1.0]).repeat(num_directions, dipoles))
        self.log_gammas = nn.Parameter(torch.full((num_directions,), -math.log(dim)))
        self.has_speeds = has_speeds
        if has_speeds:
            self.log_speeds = nn.Parameter(torch.zeros(num_directions))

    def layout(self) -> dict[str, Any]:
        count, poles, dim = self.centres.shape
        speeds = {"has_speeds": True} if self.has_speeds else {}
        return {"dim": dim, "num_directions": count, "dipoles": poles // 2} | speeds

    def forward(self, z: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        centres, alphas = self.centres[index], self.alphas[index]
        gammas = self.log_gammas[index, None].exp()
        squares = centres.square().sum(dim=2)
        speeds = self.log_speeds[index].exp() if self.has_speeds else 1.0
        longest = self.longest or max(amount.abs().tolist(), default=0.0)
        for step in range(math.ceil(longest / STEP)):
            # Scaling to length 1 cancels any common factor, and softmax keeps far Gaussians from underflowing.
            exponents = gammas * (2 * torch.einsum("bjd,bd->bj", centres, z) - squares)
            weights = alphas * exponents.softmax(dim=1)
            field = torch.einsum("bj,bjd->bd", weights, centres) - weights.sum(dim=1, keepdim=True) * z
            size = speeds * amount.sign() * (amount.abs() - step * STEP).clamp(0, STEP)
            z = z + size[:, None] * F.normalize(field, dim=1)
        return z
