"""`compact`: small heads of ours on a frozen ResNet-18, for faces that are aligned as in FFHQ."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.kernels import Convolution
from bench.weights.lookup import fingerprint

from .backbones import RESNET, ResNetTrunk, resize
from .precision import without_autocast

ATTRIBUTES_FILE = Path(__file__).with_name("compact_attributes.safetensors")
IDENTITY_FILE = Path(__file__).with_name("compact_identity.safetensors")
PRESENCE_FILE = Path(__file__).with_name("compact_presence.safetensors")
SIDE = 128
STEPS = {"age": 0.1, "gender": 0.1, "skin_tone": 0.1, "bangs": 0.1, "smile": 0.1, "pitch": 5.0, "yaw": 5.0}
FRACTIONS = 5
"""This many of the first attributes run from 0 to 1. The others are angles."""
DEGREES = 25.0
"""The attribute head gives an angle in units of this many degrees."""


class Features(nn.Module):
    """Computes what the heads read: ResNet-18's second and third stages side by side, (B, 384, 8, 8)."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = ResNetTrunk()

    def forward(self, images: Tensor) -> Tensor:
        early, late = self.trunk(resize(images, SIDE))
        return torch.cat([F.avg_pool2d(early.float(), 2), late.float()], dim=1)


class AttributeHead(nn.Module):
    """Reads the scores (B, 7) in the order of `STEPS`, and a logit (B,) of there being anything like a face."""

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
        fractions = raw[:, :FRACTIONS].sigmoid()
        angles = DEGREES * raw[:, FRACTIONS:-1]
        return torch.cat([fractions, angles], dim=1), raw[:, -1]


class PresenceHead(nn.Module):
    """Tells a face from a ruin. It returns a margin (B,), which is positive where the face is sound."""

    def __init__(self) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(384, 1, 1))
        self.spread = nn.Buffer(torch.ones(384, 1, 1))
        self.threshold = nn.Buffer(torch.zeros(()))
        self.layers = nn.Sequential(
            Convolution(384, 48, 1),
            nn.SiLU(),
            Convolution(48, 32, 3),
            nn.SiLU(),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(32 * 8 * 8, 32),
            nn.SiLU(),
            nn.Linear(32, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        soundness = self.layers((features - self.centre) / self.spread)[:, 0]
        return soundness - self.threshold


class IdentityHead(nn.Module):
    """Projects the inner face's mean features on axes along which people differ and poses do not: (B, 256)."""

    def __init__(self) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(384))
        self.axes = nn.Buffer(torch.zeros(384, 256))

    @staticmethod
    def inner_face(features: Tensor) -> Tensor:
        """Average the cells that hold the eyes, nose and mouth of an aligned face."""
        return features[:, :, 2:7, 2:6].mean(dim=(2, 3))

    def forward(self, features: Tensor) -> Tensor:
        with without_autocast(features.device):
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
        self.features = Features()
        self.attributes = AttributeHead()
        self.presence = PresenceHead()
        self.identity = IdentityHead()
        self.attributes.load_state_dict(load_file(ATTRIBUTES_FILE))
        self.presence.load_state_dict(load_file(PRESENCE_FILE))
        self.identity.load_state_dict(load_file(IDENTITY_FILE))
        self.fingerprint = fingerprint(RESNET, ATTRIBUTES_FILE, PRESENCE_FILE, IDENTITY_FILE)
        self.eval().requires_grad_(False)

    def scores_of(self, features: Tensor) -> dict[str, Tensor]:
        """Read the scores off the features. They are NaN unless both heads see a face."""
        with without_autocast(features.device):
            scores, face_logit = self.attributes(features)
            is_face = (face_logit > 0) & (self.presence(features) > 0)
        scores = scores.where(is_face[:, None], torch.nan)
        return dict(zip(STEPS, scores.unbind(1), strict=True))

    def score(self, images: Tensor) -> dict[str, Tensor]:
        return self.scores_of(self.features(images))

    def score_and_embed(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        features = self.features(images)
        return self.scores_of(features), self.identity(features)

    def embed(self, images: Tensor) -> Tensor:
        """Embed every image, even one without a face: an edit that destroys the face has lost the identity."""
        return self.identity(self.features(images))
