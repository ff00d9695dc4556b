"""Find a z whose image under the mapping network is near a given latent."""

import copy

import torch
from torch import Tensor

from .jacobians import MappingNetwork

EXAMPLES = 8192
"""How many pairs of z and latent the linear guess is fitted to."""
STEPS, RATE = 100, 0.1
RIDGE = 1e-3
"""The share of the latents' total variance that is added to each axis before it is whitened."""


class Inverter:
    """Inverts a mapping network: it makes a linear guess, and then minimises the whitened miss with Adam.

    It works in float64, so that a row's result does not depend on its batch.
    """

    def __init__(self, mapping: MappingNetwork) -> None:
        self.mapping = copy.deepcopy(mapping.module).double()
        z = mapping.draw_noise(EXAMPLES, 0)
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
            # A regression's guess is too short, so it is stretched to the usual length of a z.
            size = z.square().mean(dim=1, keepdim=True).sqrt().clamp_min(1e-12)
            z = (z * self.spread / size).requires_grad_()
            optimiser = torch.optim.Adam([z])
            for step in range(STEPS):
                optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
                optimiser.zero_grad()
                miss = (self.mapping(z) - latents) @ self.whiten
                miss.square().sum().backward()
                optimiser.step()
        return z.detach().float()
