"""The three shapes in which latents travel, and the rule by which an editor of W edits a code of W+.

A batch is (B, D) in the generator's editing space, or (B, L, D) with a latent for each layer. Style channels travel as
(B, 1, 1, S), so that the cache, the workers and the renderer can tell them from latents by their shape alone.
"""

from torch import Tensor

STILL = 1e-3
"""A layer counts as unmoved if its shift is shorter than this share of the longest."""


def is_styles(latents: Tensor) -> bool:
    return latents.ndim == 4


def from_styles(styles: Tensor) -> Tensor:
    """Wrap (B, S) style channels for the journey."""
    return styles[:, None, None, :]


def by_layer(latents: Tensor) -> Tensor:
    """View latents of any of the three shapes as (B, L, D), where L is 1 unless the layers differ."""
    return latents.reshape(len(latents), -1, latents.shape[-1])


def lengths(shifts: Tensor) -> Tensor:
    """Measure (B, L, D) shifts by the root mean square length of the layers that they move.

    >>> import torch
    >>> lengths(torch.tensor([[[3.0, 4.0], [3.0, 4.0], [0.0, 0.0]]]))
    tensor([5.], dtype=torch.float64)
    """
    each = shifts.norm(dim=2).double()
    moved = (each > STILL * each.amax(dim=1, keepdim=True)).sum(dim=1)
    return (each.square().sum(dim=1) / moved.clamp_min(1)).sqrt()


def differ_by_layer(shifts: Tensor) -> bool:
    """Tell whether any of (B, L, D) shifts moves its layers differently."""
    return bool((shifts - shifts.mean(dim=1, keepdim=True)).norm() > STILL * shifts.norm())
