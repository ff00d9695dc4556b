"""LinearGANSpace (Voynov and Babenko, 2020): a learned shift that is the same at every latent."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import Trainable
from .directions import coordinates_along
from .warped import STEP

TYPES = ("orthogonal", "projective", "plain")
ROUNDING = 1e-5
"""An amount this close to a whole number of steps has no remainder."""


class Linear(Trainable):
    """The editor that takes z to z + shift, where the shift depends on `linear_type`.

    - orthogonal: t d_k, with orthonormal directions.
    - free: t d_k, with any directions. A supervised editor has these.
    - plain: t d_k + b.
    - projective: t d_k + b, scaled to length |t|.

    Only the first two add up and undo.
    """

    def __init__(self, dim: int, num_directions: int, linear_type: str = "orthogonal") -> None:
        super().__init__()
        if linear_type not in (*TYPES, "free"):
            raise ValueError(f"linear_type must be one of {', '.join(TYPES)} or free, not {linear_type!r}")
        self.num_directions, self.linear_type = num_directions, linear_type
        self.directions = nn.Parameter(torch.eye(num_directions, dim))
        self.bias = None if linear_type in ("orthogonal", "free") else nn.Parameter(torch.zeros(dim))

    def layout(self) -> dict[str, Any]:
        return {"dim": self.directions.shape[1], "num_directions": self.num_directions, "linear_type": self.linear_type}

    def coordinates(self, z: Tensor) -> Tensor:
        return coordinates_along(self.directions, z)

    def forward(self, z: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        shift = amount[:, None] * self.directions[index]
        if self.bias is not None:
            shift = shift + self.bias
        if self.linear_type == "projective":
            shift = amount.abs()[:, None] * F.normalize(shift, dim=1)
        return z + shift

    def edit_officially(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        """Edit as the authors' code does: in whole steps of 0.15 and a remainder, each with the bias."""
        whole_steps = (amount.abs() / STEP + ROUNDING).floor()
        step = amount.sign() * STEP
        remainder = amount - whole_steps * step

        def shift(size: Tensor, times: Tensor) -> Tensor:
            return torch.einsum("b,b...->b...", times.to(latents), self.edit(latents, index, size) - latents)

        return latents + (shift(step, whole_steps) + shift(remainder, remainder.abs() > ROUNDING))
