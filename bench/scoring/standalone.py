"""Score latents outside a run, as a method that learns from predictors must."""

from typing import Any

import torch
from torch import Tensor

from ..contracts import Generator
from ..devices import full_precision
from ..loading import specs
from ..loading.specs import Component, Device
from ..metrics.intervals import Array
from .batching import Batches
from .checked_calls import CheckedCalls


def score_latents(
    generator: Generator, predictors: Any, latents: Tensor, *, device: Device = "cpu"
) -> dict[str, Array]:
    """Render each latent and return its scores, (N,) for each attribute, with NaN where there is no face."""
    if not isinstance(predictors, Component):
        predictors = specs.find("predictors", predictors).build(device=device)
    maker = Component(generator, "generator", type(generator).__name__)
    networks = CheckedCalls(maker, {"scores": predictors}, torch.device(device))
    with full_precision():
        rows = Batches(networks).measure(latents, ["scores"])["scores"].astype(float)
    return {name: rows[:, networks.attributes.index(name)] for name in predictors.object.steps}
