"""Find a z whose image under the mapping network is near a given latent."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from .jacobians import draw_noise

EXAMPLES = 8192
STEPS, RATE = 100, 0.1
RIDGE = 1e-3
"""Of the latents' total variance."""


class Inverter:
    """A linear guess, then Adam on the whitened miss. It works in float64, so a row's batch does not matter."""

    def __init__(self, generator: Any, mapping: nn.Module) -> None:
        self.mapping = copy.deepcopy(mapping).double()
        z = draw_noise(generator, EXAMPLES, 0)
        with torch.no_grad():
            latents, z = mapping(z).double(), z.double()
        self.mean, self.spread = latents.mean(dim=0), z.std()
        variances, axes = torch.linalg.eigh(latents.T.cov())
        self.whiten = axes * (variances + RIDGE * variances.sum()).rsqrt()
        self.guess = self.whiten @ ((latents - self.mean) @ self.whiten).T @ z / len(z)

    def __call__(self, latents: Tensor) -> Tensor:
        with torch.inference_mode(False), torch.enable_grad():
            latents = latents.detach().double().clone()
            z = (latents - self.mean) @ self.guess
            z = (z * self.spread / z.square().mean(dim=1, keepdim=True).sqrt().clamp_min(1e-12)).requires_grad_()
            optimiser = torch.optim.Adam([z])
            for step in range(STEPS):
                optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
                optimiser.zero_grad()
                ((self.mapping(z) - latents) @ self.whiten).square().sum().backward()
                optimiser.step()
        return z.detach().float()
