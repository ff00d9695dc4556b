"""ProgGAN (Karras et al., 2018), from the PyTorch port that the paper's code uses."""

from itertools import count, takewhile

import torch.nn.functional as F
from torch import Tensor, nn

from ..weights.checkpoints import State, Tensors
from .base import FromNoise
from .layers import Affine, doubled, pixel_norm


def _convolution(tensors: Tensors, name: str, padding: int | None = None) -> Affine:
    weight = tensors.take(f"{name}.conv.weight") * tensors.take(f"{name}.wscale.scale")
    return Affine(weight, tensors.take(f"{name}.wscale.b"), padding)


class ProgGAN(FromNoise):
    gan_type = "ProgGAN"
    paper_recipe = "paper-proggan"
    official_search = (8, None)
    sweep_range = 4.5
    default_attributes = ("smile", "bangs", "pitch", "yaw")
    batch_size = 4
    pixel_range = (-1.0, 1.0)

    def __init__(self, state: State, model: str | None = None, *, truncation: float | None = None) -> None:
        super().__init__(truncation)
        tensors = Tensors(state)
        self.latent_dim, self.latent_space = state["features.0.conv.weight"].shape[1], model and f"{model} Z"
        numbers = takewhile(lambda number: f"features.{number}.conv.weight" in state, count())
        self.blocks = nn.ModuleList(_convolution(tensors, f"features.{n}", None if n else 3) for n in numbers)
        self.output = _convolution(tensors, "output")
        tensors.finish()

    def input_weights(self) -> list[Tensor]:
        return [next(self.blocks.parameters()).movedim(1, -1).flatten(0, -2)]

    def render(self, latents: Tensor) -> Tensor:
        x = self.checked(latents)[:, :, None, None]
        for number, block in enumerate(self.blocks):
            x = pixel_norm(x)
            x = F.leaky_relu(block(doubled(x) if number and number % 2 == 0 else x), 0.2)
        return self.output(pixel_norm(x))
