"""MobileStyleGAN (Belousov, 2021) in plain torch, built from the constants of its published graphs.

The published network takes one w. To accept the teacher's 18, each convolution here reads the w of
the StyleGAN2 convolution at the same feature resolution, and the RGB layer the mean of the last three.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import frozen
from .layers import pixel_norm

NUM_LAYERS = 18
NUM_BLOCKS = 7
SLOPE = 0.2

Constants = Sequence[tuple[str, Tensor]]


def following(constants: Constants, name: str, count: int) -> list[Tensor]:
    """Return the constant called `name` and the `count - 1` after it, which have no stable names."""
    start = [found for found, _ in constants].index(name)
    return [value for _, value in constants[start : start + count]]


def inverse_haar(bands: Tensor, style: Tensor | float = 1.0) -> Tensor:
    """Turn (B, 4C, H, W) wavelet bands, times `style`, into (B, C, 2H, 2W). C low bands, then 3 high ones each."""
    batch, channels, height, width = bands.shape
    bands = (bands * (style / 2)).permute(0, 2, 3, 1)[:, :, None, :, None]  # (B, H, 1, W, 1, 4C)
    low, high = bands[..., : channels // 4], bands[..., channels // 4 :]
    vertical, horizontal, diagonal = high.unflatten(-1, (-1, 3)).unbind(-1)
    signs = torch.arange(1, -2, -2, dtype=bands.dtype, device=bands.device)
    by_row, by_column = signs[:, None, None, None], signs[:, None]
    pixels = low.addcmul(vertical, by_row).addcmul(horizontal.addcmul(diagonal, by_row), by_column)
    return pixels.reshape(batch, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


class Mapping(nn.Module):
    """StyleGAN2's mapping from z to w, with its learning-rate scales folded in."""

    def __init__(self, constants: Constants) -> None:
        super().__init__()
        self.weights = frozen(torch.stack([value for _, value in constants if value.shape == (512, 512)]))
        self.biases = frozen(torch.stack([value for _, value in constants if value.shape == (512,)]))

    def forward(self, z: Tensor) -> Tensor:
        x = pixel_norm(z)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = F.leaky_relu(F.linear(x, weight, bias), SLOPE) * math.sqrt(2)
        return x


class Style(nn.Module):
    """The factors (B, C, 1, 1) by which one w scales a layer's input channels."""

    def __init__(self, constants: Constants, name: str, scaled: bool = True) -> None:
        super().__init__()
        weight, bias, after = following(constants, f"{name}.modulation.weight", 3)
        scale = after.item() if scaled else 1.0
        self.weight = frozen(weight * scale)
        self.bias = frozen(bias.flatten() * scale)

    def forward(self, w: Tensor) -> Tensor:
        return F.linear(w, self.weight, self.bias)[:, :, None, None]


class Stem(nn.Module):
    """The learned 4 x 4 input and its full 3 x 3 convolution."""

    def __init__(self, constants: Constants) -> None:
        super().__init__()
        self.style = Style(constants, "m.conv1.conv")
        start, weight, noise, bias = following(constants, "m.input.input", 4)
        self.start, self.weight, self.offset = frozen(start), frozen(weight), frozen(noise + bias)

    def forward(self, w: Tensor) -> Tensor:
        return F.leaky_relu(F.conv2d(self.start * self.style(w), self.weight, padding=1) + self.offset, SLOPE)


class SeparableLayer(nn.Module):
    """Modulate, depthwise 3 x 3, pointwise (demodulation folded in), fixed noise, leaky ReLU."""

    def __init__(self, constants: Constants, name: str) -> None:
        super().__init__()
        self.style = Style(constants, f"{name}.conv")
        depthwise, pointwise, noise, bias = following(constants, f"{name}.conv.weight_dw", 4)
        self.depthwise, self.pointwise = frozen(depthwise.squeeze(1)), frozen(pointwise)
        self.noise, self.bias = frozen(noise), frozen(bias.flatten())

    def spread(self, x: Tensor, w: Tensor) -> Tensor:
        return F.conv2d(x, self.depthwise, padding=1, groups=x.shape[1]).mul_(self.style(w))

    def mix(self, x: Tensor, noise: bool = False) -> Tensor:
        x = F.conv2d(x, self.pointwise, self.bias)
        return F.leaky_relu_(x.add_(self.noise) if noise else x, SLOPE)

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        return self.mix(self.spread(x, w), noise=True)


class Block(nn.Module):
    """Double the resolution. Block `number` stands for StyleGAN2's layers 2 * number + 1 and + 2."""

    def __init__(self, constants: Constants, number: int) -> None:
        super().__init__()
        self.layer = 2 * number + 1
        self.style = Style(constants, f"m.layers.{number}.up", scaled=False)
        self.first = SeparableLayer(constants, f"m.layers.{number}.conv1")
        self.second = SeparableLayer(constants, f"m.layers.{number}.conv2")

    def forward(self, x: Tensor, ws: Tensor) -> Tensor:
        x = inverse_haar(x, self.style(ws[:, self.layer]))
        return self.second(self.first(x, ws[:, self.layer]), ws[:, self.layer + 1])


class ToImage(nn.Module):
    """A modulated 1 x 1 convolution to the wavelet bands of the RGB image."""

    def __init__(self, constants: Constants) -> None:
        super().__init__()
        name = f"m.layers.{NUM_BLOCKS - 1}.to_img.conv"
        self.style = Style(constants, name)
        weight, bias = following(constants, f"{name}.weight", 2)
        self.weight, self.bias = frozen(weight), frozen(bias.flatten())

    def modulate(self, x: Tensor, ws: Tensor) -> Tensor:
        return x * self.style(ws[:, 2 * NUM_BLOCKS + 1 :].mean(dim=1))

    def bands(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias)

    def forward(self, x: Tensor, ws: Tensor) -> Tensor:
        return inverse_haar(self.bands(self.modulate(x, ws)))


class Synthesis(nn.Module):
    """From (B, 18, 512) latents to (B, 3, 1024, 1024) images."""

    def __init__(self, constants: Constants) -> None:
        super().__init__()
        self.stem = Stem(constants)
        self.blocks: Any = nn.ModuleList(Block(constants, number) for number in range(NUM_BLOCKS))
        self.to_image = ToImage(constants)

    def features(self, ws: Tensor, blocks: int) -> Tensor:
        """Stop after `blocks` blocks, at a side of 4 * 2**blocks."""
        x = self.stem(ws[:, 0])
        for block in self.blocks[:blocks]:
            x = block(x, ws)
        return x

    def forward(self, ws: Tensor) -> Tensor:
        return self.to_image(self.features(ws, NUM_BLOCKS), ws)
