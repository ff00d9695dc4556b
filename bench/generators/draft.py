"""`stylegan2-draft`: the mobile network's first three blocks, then a small head in place of the rest."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..kernels import Convolution
from .mapping import SLOPE
from .mobile import WEIGHTS, FaceGenerator
from .mobile_network import SeparableLayer, inverse_haar

HEAD_FILE = Path(__file__).with_name("draft_head.safetensors")
EXACT_BLOCKS = 3
FINE_LAYERS = (slice(8, 9), slice(9, 11), slice(11, 13), slice(13, 15), slice(15, 18))


class Modulated(nn.Module):
    """A convolution whose output channels a style scales and shifts."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs, kernel)
        self.modulation = nn.Linear(256, 2 * outputs)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, shift = self.modulation(style)[:, :, None, None].chunk(2, dim=1)
        return F.leaky_relu_(torch.addcmul(shift, self.convolution(x), 1 + gain), SLOPE)


class Head(nn.Module):
    """Predict the mobile image averaged down to 128 px, from what `Draft.head_inputs` returns."""

    def __init__(self) -> None:
        super().__init__()
        self.style = nn.Linear(512 * len(FINE_LAYERS), 256)
        self.colours = Modulated(67, 96, 1)
        self.tint = Convolution(96, 48, 1)
        self.first = Modulated(128, 128, 1)
        self.narrow = Modulated(128, 48, 1)
        self.noise = nn.Parameter(torch.zeros(1, 64, 64))
        self.residual = Modulated(48, 48, 3)
        self.last = Modulated(48, 48, 1)
        self.to_pixels = Convolution(48, 12, 3)

    def forward(self, detail: Tensor, sketch: Tensor, fine: Tensor) -> Tensor:
        style = F.silu(self.style(fine))
        tint = self.tint(self.colours(sketch, style))
        tint = F.interpolate(tint, 64, mode="bilinear").to(style.dtype)
        x = self.narrow(self.first(detail, style), style)
        x = x + tint.add_(self.noise.to(style.dtype))
        x = self.last(x + self.residual(x, style), style)
        return F.pixel_shuffle(self.to_pixels(x), 2)


def _on_flat_colour(layer: SeparableLayer, x: Tensor, w: Tensor) -> Tensor:
    """Apply the layer, without its noise, as if neighbouring pixels were equal. A kernel then acts as its sum."""
    kernel_sums = layer.depthwise.sum(dim=(1, 2, 3))[:, None, None]
    gain = kernel_sums * layer.style(w)
    return layer.mix(x * gain.to(x.dtype))


class Draft(FaceGenerator):
    """The faces of stylegan2-mobile at 128 px, fast enough for a laptop."""

    pixel_range = (-1.0, 1.0)

    def __init__(self, head: Head | None = None, *, space: str | int = "w", truncation: float | None = None) -> None:
        super().__init__(space, truncation)
        if head is None:
            head = Head().requires_grad_(False)
            head.load_state_dict(load_file(HEAD_FILE))
            self.take_fingerprint(*WEIGHTS, HEAD_FILE)
        self.head = head

    def head_inputs(self, ws: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run the frozen part on (B, 18, 512) latents.

        Returns:
            The detail, (B, 128, 64, 64): the fourth block up to its first costly convolution.
            The sketch, (B, 67, 16, 16): the rest of the network, run on that detail averaged down,
            as if each pixel were a flat patch. It holds the colours that the fine layers choose.
            The fine layers' w, (B, 2560).
        """
        blocks = self.synthesis.blocks
        x = self.synthesis.features(ws, EXACT_BLOCKS)
        block = blocks[EXACT_BLOCKS]
        w = ws[:, block.layer]
        detail = block.first.spread(inverse_haar(x, block.style(w)), w)

        x = block.first.mix(F.avg_pool2d(detail, 4))
        x = _on_flat_colour(block.second, x, ws[:, block.layer + 1])
        for block in blocks[EXACT_BLOCKS + 1 :]:
            w = ws[:, block.layer]
            low = x.shape[1] // 4  # A flat patch has only the low band, which is the first quarter of the channels.
            x = _on_flat_colour(block.first, x[:, :low] * (block.style(w)[:, :low] / 2), w)
            x = _on_flat_colour(block.second, x, ws[:, block.layer + 1])
        x = self.synthesis.to_image.modulate(x, ws)
        sketch = torch.cat([self.synthesis.to_image.bands(x)[:, :3], x], dim=1)
        fine = torch.cat([ws[:, layers].mean(dim=1) for layers in FINE_LAYERS], dim=1)
        return detail, sketch, fine

    def render(self, latents: Tensor) -> Tensor:
        return self.head(*self.head_inputs(self.per_layer(latents))).contiguous()
