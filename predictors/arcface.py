"""ArcFace (Deng et al., 2019), the IR-SE50 network that the paper measures identity with."""

import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import SqueezeExcitation

from bench.weights.checkpoints import fill
from bench.weights.lookup import fingerprint

from .backbones import resize
from .paper_files import ARCFACE

STAGES = {64: 3, 128: 4, 256: 14, 512: 3}


class Unit(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.shortcut_layer: nn.Module = nn.MaxPool2d(1, stride)
        if inputs != width:
            self.shortcut_layer = nn.Sequential(nn.Conv2d(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width))
        gate = SqueezeExcitation(width, width // 16)
        gate.fc1.bias = gate.fc2.bias = None
        self.res_layer = nn.Sequential(
            *(nn.BatchNorm2d(inputs), nn.Conv2d(inputs, width, 3, 1, 1, bias=False), nn.PReLU(width)),
            *(nn.Conv2d(width, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), gate),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.res_layer(x) + self.shortcut_layer(x)


def face_region(frames: Tensor) -> Tensor:
    """The fixed crop of aligned faces at 256 px that the network reads, at 112 px."""
    return F.adaptive_avg_pool2d(frames[:, :, 35:223, 32:220], 112)


class ArcFace(nn.Module):
    """The paper's identity network, for aligned faces."""

    weight_files = (ARCFACE,)
    pixel_range = (-1.0, 1.0)

    def __init__(self) -> None:
        super().__init__()
        self.input_layer = nn.Sequential(nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.BatchNorm2d(64), nn.PReLU(64))
        ends = nn.BatchNorm2d(512), nn.Identity(), nn.Flatten(), nn.Linear(512 * 7 * 7, 512), nn.BatchNorm1d(512)
        self.output_layer = nn.Sequential(*ends)
        self.body = nn.Sequential()
        for width, units in STAGES.items():
            self.body.extend([Unit(max(width // 2, 64), width, 2), *(Unit(width, width, 1) for _ in range(units - 1))])
        fill(self, "ArcFace", ARCFACE.fetch())
        self.fingerprint = fingerprint(ARCFACE)

    def forward(self, faces: Tensor) -> Tensor:
        """From (B, 3, 112, 112) in [-1, 1] to unit vectors."""
        return F.normalize(self.output_layer(self.body(self.input_layer(faces))), dim=1)

    def embed(self, images: Tensor) -> Tensor:
        return self(face_region(resize(images.clamp(-1, 1), 256)))
