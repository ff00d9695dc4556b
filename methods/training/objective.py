"""The paper's loss (its equation 7): can a second network tell which edit was made, and how large it was?"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..editors.base import Trainable
from .loss import Loss
from .recipes import Recipe
from .rendering import Renderer


def in_precision(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Return the context in which the networks of images compute."""
    return nullcontext() if precision == "float32" else torch.autocast(device.type, torch.bfloat16)


class Objective(Loss):
    """Holds the editor and the reconstructor, and computes their loss. The generator is neither trained nor stored."""

    measures = ("loss", "classification", "regression", "penalty", "accuracy")
    recipe: Recipe

    def __init__(
        self, editor: Trainable, reconstructor: nn.Module, renderer: Renderer, recipe: Recipe, precision: str
    ) -> None:
        super().__init__()
        self.editor = editor
        self.reconstructor = reconstructor
        self.renderer = renderer
        self.recipe = recipe
        self.precision = precision

    def companions(self) -> list[dict[str, Any]]:
        return [{"params": list(self.reconstructor.parameters()), "lr": self.recipe.reconstructor_rate}]

    def save_memory(self) -> bool:
        """Halve the generator's chunks."""
        if self.renderer.chunk == 1:
            return False
        self.renderer.chunk //= 2
        return True

    def status(self, means: list[float]) -> str:
        loss, *_, accuracy = means
        return f"loss {loss:.2f}, {accuracy:.0%} right"

    def forward(self, latents: Tensor, index: Tensor, amount: Tensor, probes: Tensor) -> Tensor:
        """Return the values of `measures` on one batch."""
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
