"""DeCurvEd (Aoshima and Matsubara, 2023): edits along the axes of a learned coordinate system."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from bench.errors import EditorError

from .base import Trainable
from .flow import Flow

DURATION = 0.1
SOLVER_STEPS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
SOLVER_ERROR = 2e-5
FARTHEST = 15.0  # The normalisation looks this far.


class Curvilinear(Trainable):
    """f⁻¹(f(z) + t e_k), where f is a flow followed by a rotation.

    `directions` holds the rotation's first rows. The paper has no rotation, so they start as e_k.
    """

    def __init__(
        self, dim: int, num_directions: int, widths: Sequence[int], duration: float = DURATION, steps: int = 8
    ) -> None:
        super().__init__()
        self.num_directions = num_directions
        self.flow = Flow(dim, widths, duration, steps)
        self.directions = nn.Parameter(torch.eye(num_directions, dim), requires_grad=False)

    def layout(self) -> dict[str, Any]:
        flow = {name: getattr(self.flow, name) for name in ("dim", "widths", "duration", "steps")}
        return {"num_directions": self.num_directions, **flow}

    def coordinates(self, z: Tensor) -> Tensor:
        """The editable part of f(z), (B, num_directions). An edit adds its amount to one column."""
        return self.flow(z) @ self.directions.T

    def _shift_and_return(self, v: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        return self.flow.inverse(v + amount[:, None] * self.directions[index])

    def forward(self, z: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        return self._shift_and_return(self.flow(z), index, amount)

    def edit_with_penalty(self, z: Tensor, index: Tensor, amount: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty is the mean square of Hutchinson's estimate of log det ∂f/∂z."""
        v, estimates = self.flow.with_estimates(z, probes)
        return self._shift_and_return(v, index, amount), estimates.sum(dim=1).square().mean()

    @torch.no_grad()
    def choose_solver_steps(self, z: Tensor) -> None:
        """Take the fewest steps at which edits of `z`, short and long, agree with twice as many steps."""
        exact = copy.deepcopy(self).cpu().double().eval()
        z, index = z.cpu().double(), torch.arange(len(z)) % self.num_directions
        amount = FARTHEST * torch.linspace(-1, 1, len(z), dtype=z.dtype) ** 3

        def edited(steps: int) -> Tensor:
            exact.flow.steps = steps
            return exact(z, index, amount)

        for steps in SOLVER_STEPS:
            if (edited(steps) - edited(2 * steps)).abs().max() < SOLVER_ERROR * z.std().clamp_min(1):
                self.flow.steps = steps
                return
        raise EditorError(f"The flow is too stiff: {SOLVER_STEPS[-1]} solver steps do not bring its error down.")
