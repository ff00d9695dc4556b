"""Keep sensitive arithmetic in float32 while `--precision bfloat16` speeds up the convolutions before it.

bfloat16 has eight significant bits. That is enough inside a deep network, where many roundings average out. It is not
enough for a network's last layer, for a score, or for a position in an image, which would move in visible jumps.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Return a context in which operations on `device` keep the type of their inputs."""
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    return torch.autocast(device.type, enabled=False)


class Float32Linear(nn.Linear):
    """A dense layer that computes in float32, whatever the layers before it did."""

    def forward(self, x: Tensor) -> Tensor:
        with without_autocast(x.device):
            return super().forward(x.float())
