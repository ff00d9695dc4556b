"""LinearGANSpace (Voynov and Babenko, 2020): a learned shift that is the same at every latent."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import Trainable
from .directions import coordinates_along
from .warped import STEP

TYPES = ("orthogonal", "projective", "plain")


class Linear(Trainable):
    """z + shift, where the shift depends on `linear_type`.

    - orthogonal: t d_k, with orthonormal directions. Only these edits add up and undo.
    - plain: t d_k + b.
    - projective: t d_k + b, scaled to length |t|.
    """

    def __init__(self, dim: int, num_directions: int, linear_type: str = "orthogonal") -> None:
        super().__init__()
        if linear_type not in TYPES:
            raise ValueError(f"linear_type must be one of {', '.join(TYPES)}, not {linear_type!r}")
        self.num_directions, self.linear_type = num_directions, linear_type
        self.directions = nn.Parameter(torch.eye(num_directions, dim))
        self.bias = None if linear_type == "orthogonal" else nn.Parameter(torch.zeros(dim))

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
        """The authors add up steps of 0.15, each with the bias."""
        steps, size = (amount.abs() / STEP + 1e-5).floor(), amount.sign() * STEP
        rest = amount - steps * size
        step, last = (self.edit(latents, index, part) - latents for part in (size, rest))
        parts = [(steps, step), (rest.abs() > 1e-5, last)]
        return latents + sum(torch.einsum("b,b...->b...", times.to(latents), shift) for times, shift in parts)
