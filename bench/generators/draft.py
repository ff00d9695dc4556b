"""`stylegan2-draft`: the mobile network's first three blocks, then a small head in place of the rest."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..weights import fingerprint
from .mobile import WEIGHTS, FaceGenerator, read_graph
from .mobile_network import SLOPE, Block, Constants, inverse_haar

HEAD_FILE = Path(__file__).with_name("draft_head.safetensors")
EXACT_BLOCKS = 3
FINE_LAYERS = (slice(8, 9), slice(9, 11), slice(11, 13), slice(13, 15), slice(15, 18))


class Neck(nn.Module):
    """The cheap start of the mobile network's fourth block: 32 x 32 features to (B, 128, 64, 64)."""

    def __init__(self, constants: Constants) -> None:
        super().__init__()
        block = Block(constants, EXACT_BLOCKS)
        self.layer, self.styles = block.layer, nn.ModuleList([block.style, block.first.style])
        self.depthwise = block.first.depthwise

    def forward(self, x: Tensor, ws: Tensor) -> Tensor:
        before, after = (style(ws[:, self.layer]) for style in self.styles)
        x = inverse_haar(x * before)
        return F.conv2d(x, self.depthwise, padding=1, groups=x.shape[1]) * after


class Modulated(nn.Module):
    """A convolution whose output channels a style scales and shifts."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        self.modulation = nn.Linear(256, 2 * outputs)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, shift = self.modulation(style)[:, :, None, None].chunk(2, dim=1)
        return F.leaky_relu_(self.convolution(x).mul(1 + gain).add_(shift), SLOPE)


class Head(nn.Module):
    """Predict the mobile image averaged down to 128 px. The fine layers' w set its colours."""

    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Buffer(torch.ones(128, 1, 1))
        self.mean_w = nn.Buffer(torch.zeros(512))
        self.fine = nn.Linear(512 * len(FINE_LAYERS), 256)
        self.first = Modulated(128, 128, 1)
        self.narrow = Modulated(128, 48, 1)
        self.noise = nn.Parameter(torch.zeros(1, 64, 64))
        self.residual = Modulated(48, 48, 3)
        self.last = Modulated(48, 64, 1)
        self.to_pixels = nn.Conv2d(64, 12, 3, padding=1)

    def forward(self, x: Tensor, ws: Tensor) -> Tensor:
        fine = torch.cat([ws[:, layers].mean(dim=1) - self.mean_w for layers in FINE_LAYERS], dim=1)
        style = F.silu(self.fine(fine))
        x = self.narrow(self.first(x / self.spread.to(x.dtype), style), style) + self.noise.to(x.dtype)
        x = self.last(x + self.residual(x, style), style)
        return F.pixel_shuffle(self.to_pixels(x), 2)


class Draft(FaceGenerator):
    """The faces of stylegan2-mobile at 128 px, fast enough for a laptop."""

    def __init__(self, head: Head | None = None) -> None:
        synthesis = read_graph(*WEIGHTS[2:])
        super().__init__(synthesis, EXACT_BLOCKS)
        self.neck = Neck(synthesis)
        if head is None:
            head = Head().requires_grad_(False)
            head.load_state_dict(load_file(HEAD_FILE))
            self.fingerprint = fingerprint(*WEIGHTS, HEAD_FILE)
        self.head = head

    def features(self, ws: Tensor) -> Tensor:
        return self.neck(self.trunk(ws), ws)

    def render(self, latents: Tensor) -> Tensor:
        ws = self.per_layer(latents)
        return self.head(self.features(ws), ws).contiguous()
