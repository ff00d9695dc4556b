"""The paper's loss (its equation 7): can a second network tell which edit was made, and how large it was?"""

from collections.abc import Callable
from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..editors.base import Trainable
from .recipes import Recipe

MEASURES = ("loss", "classification", "regression", "penalty", "accuracy")


def shrink(images: Tensor, size: int | None) -> Tensor:
    """Average each side that is longer than `size` down to it."""
    if size is None or max(images.shape[2:]) <= size:
        return images
    return F.adaptive_avg_pool2d(images, (min(images.shape[2], size), min(images.shape[3], size)))


class Objective(nn.Module):
    """Everything that learns. The generator is only called, so it is neither trained nor stored.

    With `mixed`, generator and reconstructor run in bfloat16. The editor and the loss stay in float32.
    """

    def __init__(
        self,
        editor: Trainable,
        reconstructor: nn.Module,
        render: Callable[[Tensor], Tensor],
        recipe: Recipe,
        mixed: bool,
    ) -> None:
        super().__init__()
        self.editor, self.reconstructor = editor, reconstructor
        self.render, self.recipe, self.mixed = render, recipe, mixed

    def forward(self, latents: Tensor, index: Tensor, amount: Tensor, probes: Tensor) -> Tensor:
        """Return the values of `MEASURES` on one batch."""
        recipe = self.recipe

        def per_pair(rows: Tensor) -> Tensor:
            return rows.repeat_interleave(recipe.edits_per_latent, dim=0)[: len(index)]

        edited, penalty = self.editor.edit_with_penalty(per_pair(latents), index, amount, probes)
        with torch.autocast(latents.device.type, torch.bfloat16) if self.mixed else nullcontext():
            with torch.no_grad():  # Of a copy, since a generator may write to its input.
                before = per_pair(shrink(self.render(latents.clone()).float(), recipe.image_size))
            logits, estimate = self.reconstructor(before, shrink(self.render(edited).float(), recipe.image_size))
        classification = F.cross_entropy(logits.float(), index)
        regression = F.l1_loss(estimate.float(), amount)
        loss = classification + recipe.regression_weight * regression + recipe.penalty_weight * penalty
        return torch.stack([loss, classification, regression, penalty, (logits.argmax(dim=1) == index).float().mean()])
