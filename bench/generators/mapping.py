"""StyleGAN2's mapping network, whole or in part."""

import math
from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor, nn

from .layers import Affine, pixel_norm

SLOPE, GAIN = 0.2, math.sqrt(2)


class Mapping(nn.Module):
    """Dense layers with their learning-rate scales folded in. Only a part that starts at z normalises its input."""

    def __init__(self, layers: Iterable[Affine], from_z: bool = True) -> None:
        super().__init__()
        self.layers, self.from_z = nn.ModuleList(layers), from_z

    def forward(self, x: Tensor) -> Tensor:
        x = pixel_norm(x) if self.from_z else x
        for layer in self.layers:
            x = F.leaky_relu(layer(x), SLOPE) * GAIN
        return x
