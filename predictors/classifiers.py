"""FairFace, Hopenet and the CelebA classifier: ResNets with their own heads, under the published keys.

Each takes (B, 3, 224, 224) images with ImageNet's statistics, and returns logits.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet

DEPTHS = [3, 4, 6, 3]
ANGLES = ("yaw", "pitch", "roll")
CELEBA_HEADS = {
    "bangs": "classifier06Bangs",
    "eyeglasses": "classifier16Eyeglasses",
    "beard": "classifier25No_Beard",
    "smile": "classifier32Smiling",
    "celeba_age": "classifier40Young",
}


class FairFace(ResNet):
    """(B, 18): race in 0 to 6, of which this file's network learned four; male and female; nine bins of age."""

    def __init__(self) -> None:
        super().__init__(BasicBlock, DEPTHS, num_classes=18)


class Hopenet(ResNet):
    """(B, 3, 66): bins of 3 degrees from -99, for each of `ANGLES`."""

    def __init__(self) -> None:
        super().__init__(Bottleneck, DEPTHS)
        self.fc = nn.Identity()
        self.fc_yaw, self.fc_pitch, self.fc_roll = (nn.Linear(2048, 66) for _ in ANGLES)
        self.fc_finetune = nn.Linear(2051, 3)  # Stored, but not used.

    def forward(self, x: Tensor) -> Tensor:
        features = super().forward(x)
        return torch.stack([head(features) for head in (self.fc_yaw, self.fc_pitch, self.fc_roll)], dim=1)


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(OrderedDict(fc=nn.Linear(inputs, outputs), bn=nn.BatchNorm1d(outputs), relu=nn.ReLU()))


class CelebA(ResNet):
    """(B, 5, 6): six degrees of each of `CELEBA_HEADS`."""

    def __init__(self) -> None:
        super().__init__(Bottleneck, DEPTHS)
        self.fc, self.stem = nn.Identity(), _dense(2048, 512)
        for name in CELEBA_HEADS.values():
            self.add_module(name, nn.Sequential(_dense(512, 256), nn.Linear(256, 6)))

    def forward(self, x: Tensor) -> Tensor:
        features = self.stem(super().forward(x))
        return torch.stack([self.get_submodule(name)(features) for name in CELEBA_HEADS.values()], dim=1)


def expected_bin(logits: Tensor) -> Tensor:
    return logits.float().softmax(dim=-1) @ torch.arange(logits.shape[-1], dtype=torch.float32, device=logits.device)


def degrees(logits: Tensor) -> dict[str, Tensor]:
    return dict(zip(ANGLES, (3 * expected_bin(logits) - 99).unbind(1), strict=True))
