"""`compact`: small heads of ours on a frozen ResNet-18, for FFHQ-aligned faces."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.kernels import Convolution
from bench.weights.lookup import fingerprint

from .backbones import RESNET, ResNetTrunk, resize

ATTRIBUTES_FILE = Path(__file__).with_name("compact_attributes.safetensors")
IDENTITY_FILE = Path(__file__).with_name("compact_identity.safetensors")
SIDE = 128
STEPS = {"age": 0.1, "gender": 0.1, "skin_tone": 0.1, "bangs": 0.1, "smile": 0.1, "pitch": 5.0, "yaw": 5.0}
FRACTIONS = 5
"""The first attributes run from 0 to 1; the rest are degrees."""
DEGREES = 25.0


class Features(nn.Module):
    """What the heads read: ResNet-18's second and third stages, (B, 384, 8, 8)."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = ResNetTrunk()

    def forward(self, images: Tensor) -> Tensor:
        early, late = self.trunk(resize(images, SIDE))
        return torch.cat([F.avg_pool2d(early, 2), late], dim=1)


class AttributeHead(nn.Module):
    """Return the scores (B, 7) in the order of `STEPS`, and the logit (B,) of there being a face."""

    def __init__(self) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(384, 1, 1))
        self.spread = nn.Buffer(torch.ones(384, 1, 1))
        self.layers = nn.Sequential(
            Convolution(384, 96, 1),
            nn.SiLU(),
            Convolution(96, 48, 3),
            nn.SiLU(),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(48 * 8 * 8, 128),
            nn.SiLU(),
            nn.Linear(128, len(STEPS) + 1),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.layers((features - self.centre) / self.spread).float()
        return torch.cat([raw[:, :FRACTIONS].sigmoid(), DEGREES * raw[:, FRACTIONS:-1]], dim=1), raw[:, -1]


class IdentityHead(nn.Module):
    """Project the inner face's mean features on axes along which people differ and poses do not: (B, 256)."""

    def __init__(self) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(384))
        self.axes = nn.Buffer(torch.zeros(384, 256))

    @staticmethod
    def inner_face(features: Tensor) -> Tensor:
        return features[:, :, 2:7, 2:6].mean(dim=(2, 3))

    def forward(self, features: Tensor) -> Tensor:
        return (self.inner_face(features) - self.centre) @ self.axes


class Compact(nn.Module):
    """Age, gender, skin tone, bangs, smile, pitch, yaw and identity of FFHQ-aligned faces, on a laptop."""

    default_attributes = ("age", "gender", "skin_tone", "bangs", "pitch", "yaw")
    weight_files = (RESNET,)
    averages_to = SIDE
    pixel_range = (-1.0, 1.0)

    def __init__(self) -> None:
        super().__init__()
        self.steps = dict(STEPS)
        self.features, self.attributes, self.identity = Features(), AttributeHead(), IdentityHead()
        self.attributes.load_state_dict(load_file(ATTRIBUTES_FILE))
        self.identity.load_state_dict(load_file(IDENTITY_FILE))
        self.fingerprint = fingerprint(RESNET, ATTRIBUTES_FILE, IDENTITY_FILE)
        self.eval().requires_grad_(False)

    def _scores(self, features: Tensor) -> dict[str, Tensor]:
        scores, presence = self.attributes(features)
        return dict(zip(STEPS, torch.where(presence[:, None] > 0, scores, torch.nan).unbind(1), strict=True))

    def score(self, images: Tensor) -> dict[str, Tensor]:
        return self._scores(self.features(images))

    def score_and_embed(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        features = self.features(images)
        return self._scores(features), self.identity(features)

    def embed(self, images: Tensor) -> Tensor:
        """An image without a face is embedded too: an edit that destroys the face has lost the identity."""
        return self.identity(self.features(images))
