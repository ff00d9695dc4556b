"""Read how far an edited image is from its original, where each one's embedding is far too large to keep.

A pair of latents travels as one row, of shape (2, ...), so the cache and the workers treat it as they treat a latent.
Only the squared distance between the two embeddings leaves the batch.
"""

import torch
from torch import Tensor

from ..edits import Output
from .checked_calls import CheckedCalls

DISTANCE: Output = "lpips"
"""The output that is read off a pair."""
MOST_AT_ONCE = 12
"""How many pairs have their embeddings in memory together."""


def join(edited: Tensor, originals: Tensor) -> Tensor:
    """Pair latents up. If an edit has given each layer a latent of its own, the original is repeated for each."""
    if originals.ndim < edited.ndim:
        originals = originals[:, None]
    if edited.ndim < originals.ndim:
        edited = edited[:, None]
    return torch.stack(torch.broadcast_tensors(edited, originals.to(edited)), dim=1)


def _distances(networks: CheckedCalls, pairs: Tensor) -> Tensor:
    """An original that several pairs share is rendered once. No call is given more images than there are pairs."""
    latents, places = pairs.flatten(0, 1).cpu().unique(dim=0, return_inverse=True)
    embeddings: list[Tensor] = []
    for part in latents.to(pairs.device).split(len(pairs)):
        images = networks.render(part, networks.side_for([DISTANCE]))
        images = images.float() if images.dtype == torch.bfloat16 else images
        embeddings += networks.read_on_device([DISTANCE], images)[DISTANCE].float().unbind()
    differences = (embeddings[edited] - embeddings[original] for edited, original in places.view(-1, 2).tolist())
    return torch.stack([difference.square().sum() for difference in differences])


def distances(networks: CheckedCalls, pairs: Tensor) -> Tensor:
    """Return the squared distance between the embeddings of each pair's images, with shape (B, 1)."""
    return torch.cat([_distances(networks, part) for part in pairs.split(MOST_AT_ONCE)])[:, None]
