"""One step of training, and the state that it changes."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parametrize

from ..editors.base import Trainable
from .batches import Batch
from .objective import Objective

AVERAGING = 9
"""Step n weighs as n ** (AVERAGING - 1) in the running mean."""


class Learner:
    def __init__(self, objective: Objective, device: torch.device, distributed: bool = False) -> None:
        self.objective, self.recipe = objective.to(device).train(), objective.recipe
        self.module: nn.Module = DistributedDataParallel(objective) if distributed else objective
        self.weights = [weight for weight in objective.editor.parameters() if weight.requires_grad]
        self.averages = [weight.detach().clone() for weight in self.weights]
        groups: list[dict[str, Any]] = [{"params": self.weights}, {"params": objective.reconstructor.parameters()}]
        self.optimiser = torch.optim.Adam(groups, self.recipe.reconstructor_rate, fused=True)
        self.steps = 0

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and return its measures. Nothing here waits for the device."""
        self.steps += 1
        warmth = min(self.steps / (self.recipe.warmup + 1), 1.0)
        self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate * warmth
        self.optimiser.zero_grad()
        measures = self.module(*batch)
        measures[0].backward(inputs=[*self.weights, *self.objective.reconstructor.parameters()])  # Not the generator.
        self.optimiser.step()
        share = AVERAGING / (self.steps + AVERAGING - 1) if self.recipe.averaged else 1.0
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.lerp_(weight.detach(), share)
        return measures.detach()

    def is_finite(self) -> bool:
        return bool(torch.stack([weight.isfinite().all() for weight in self.objective.parameters()]).all())

    def state(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "networks": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "averages": self.averages,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.objective.load_state_dict(state["networks"])
        self.optimiser.load_state_dict(state["optimiser"])
        for average, stored in zip(self.averages, state["averages"], strict=True):
            average.copy_(stored)

    @torch.no_grad()
    def trained_tensors(self) -> dict[str, Tensor]:
        """The state dict of the averaged editor in its plain form, with no parametrisation."""
        editor: Trainable = copy.deepcopy(self.objective.editor)
        for weight, average in zip((w for w in editor.parameters() if w.requires_grad), self.averages, strict=True):
            weight.copy_(average)
        tensors = {key: value for key, value in editor.state_dict().items() if "parametrizations." not in key}
        for prefix, module in editor.named_modules():
            if parametrize.is_parametrized(module):
                for name in module.parametrizations:
                    tensors[f"{prefix}.{name}".lstrip(".")] = getattr(module, name)
        return {key: value.cpu().contiguous() for key, value in tensors.items()}
