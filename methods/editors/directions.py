"""The editor that adds a fixed direction: z + t * d_k."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def unit_length(directions: Tensor) -> Tensor:
    """Scale (K, D) directions to length 1, and (K, L, D) ones to a root mean square length of 1 per layer.

    Layers that a direction leaves alone do not count, so one vector is the same edit of a layer
    whether it is given once, for every layer, or for a few.
    """
    layered = directions.double().reshape(len(directions), -1, directions.shape[-1])
    layered = layered / layered.abs().amax(dim=(1, 2), keepdim=True)  # Squares of any scale stay finite.
    squares = layered.square().sum(dim=2)
    lengths = (squares.sum(dim=1) / (squares > 0).sum(dim=1)).sqrt()
    return (layered / lengths[:, None, None]).reshape(directions.shape).float()


def coordinates_along(directions: Tensor, latents: Tensor) -> Tensor:
    """Express (B, D) latents in (K, D) or (K, L, D) directions by least squares. An edit then moves one column."""
    dual = torch.linalg.pinv(directions.flatten(1).double(), rtol=1e-6).unflatten(0, (-1, latents.shape[1])).sum(dim=0)
    return (latents.to(dual) @ dual).to(latents)


class Directions(nn.Module):
    """Linear edits along directions of shape (K, D), or (K, layers, D) where layers differ.

    Args:
        directions: Of any non-zero length.
        names: One for each direction, shown beside its index.
        fingerprint: Stands for the directions in the content hash, if they are computed and their
            last bits depend on the machine.
        provenance: How they were fitted, for the records.
        taught_by: The predictors that supervised them, if any did.
    """

    def __init__(
        self,
        directions: Tensor,
        names: Sequence[str] = (),
        fingerprint: str | None = None,
        provenance: dict[str, Any] | None = None,
        taught_by: str | None = None,
    ) -> None:
        super().__init__()
        self.directions = nn.Buffer(unit_length(directions))
        self.num_directions = len(directions)
        self.direction_names = list(names)
        self.fingerprint, self.provenance, self.taught_by = fingerprint, provenance, taught_by

    def layout(self) -> dict[str, Any]:
        """The arguments, the directions apart, that build this editor again."""
        return {"names": self.direction_names} | {
            name: getattr(self, name) for name in ("fingerprint", "provenance", "taught_by")
        }

    def coordinates(self, latents: Tensor) -> Tensor:
        return coordinates_along(self.directions, latents)

    def edit(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        shifts = self.directions[index.to(self.directions.device)].to(latents)
        shifts = torch.einsum("b,b...->b...", amount.to(latents), shifts)
        if latents.ndim < shifts.ndim:
            return latents[:, None] + shifts
        return latents + (shifts[:, None] if shifts.ndim < latents.ndim else shifts)
