"""The paper's loss (its equation 7): can a second network tell which edit was made, and how large it was?"""

from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..editors.base import Trainable
from .recipes import Recipe
from .rendering import Renderer

MEASURES = ("loss", "classification", "regression", "penalty", "accuracy")


def in_precision(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Return the context in which the networks of images compute."""
    return nullcontext() if precision == "float32" else torch.autocast(device.type, torch.bfloat16)


class Objective(nn.Module):
    """Holds the editor and the reconstructor, and computes their loss. The generator is neither trained nor stored.

    `precision` is that of the generator and the reconstructor. The editor and the loss stay in float32.
    """

    def __init__(
        self, editor: Trainable, reconstructor: nn.Module, renderer: Renderer, recipe: Recipe, precision: str
    ) -> None:
        super().__init__()
        self.editor = editor
        self.reconstructor = reconstructor
        self.renderer = renderer
        self.recipe = recipe
        self.precision = precision

    def forward(self, latents: Tensor, index: Tensor, amount: Tensor, probes: Tensor) -> Tensor:
        """Return the values of `MEASURES` on one batch."""
        recipe = self.recipe

        def per_pair(rows: Tensor) -> Tensor:
            return rows.repeat_interleave(recipe.edits_per_latent, dim=0)[: len(index)]

        edited, penalty = self.editor.edit_with_penalty(per_pair(latents), index, amount, probes)
        with in_precision(self.precision, latents.device):
            with torch.no_grad():
                before = per_pair(self.renderer(latents))
            logits, estimate = self.reconstructor(before, self.renderer(edited))
        classification = F.cross_entropy(logits.float(), index)
        regression = F.l1_loss(estimate.float(), amount)
        loss = classification + recipe.regression_weight * regression + recipe.penalty_weight * penalty
        accuracy = (logits.argmax(dim=1) == index).float().mean()
        return torch.stack([loss, classification, regression, penalty, accuracy])
