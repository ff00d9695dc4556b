"""S3FD (Zhang et al., 2017), the paper's face detector, under the published keys."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from .precision import without_autocast

BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""The width and the number of convolutions of each block of VGG-16."""
SOURCES = {"conv3_3_norm": 256, "conv4_3_norm": 512, "conv5_3_norm": 512, "fc7": 1024, "conv6_2": 512, "conv7_2": 256}
"""The width of each layer from which faces are detected, from the finest to the coarsest."""
THRESHOLD = 0.5
"""A box with a higher score is a face."""
OVERLAP = 0.3
"""Two boxes show the same face if their intersection is more than this share of their union."""


class L2Norm(nn.Module):
    """Scales the features at each place to length 1, and then each channel by a learned weight."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = x.float()
        return x / (x.norm(dim=1, keepdim=True) + 1e-10) * self.weight[:, None, None]


class S3FD(nn.Module):
    """Finds faces. Each cell of six feature maps has a square anchor box, which it scores and adjusts."""

    def __init__(self) -> None:
        super().__init__()
        inputs = 3
        for block, (width, depth) in enumerate(BLOCKS, 1):
            for layer in range(1, depth + 1):
                self.add_module(f"conv{block}_{layer}", nn.Conv2d(inputs, width, 3, padding=1))
                inputs = width
        self.fc6 = nn.Conv2d(512, 1024, 3, padding=3)
        self.fc7 = nn.Conv2d(1024, 1024, 1)
        self.conv6_1 = nn.Conv2d(1024, 256, 1)
        self.conv6_2 = nn.Conv2d(256, 512, 3, stride=2, padding=1)
        self.conv7_1 = nn.Conv2d(512, 128, 1)
        self.conv7_2 = nn.Conv2d(128, 256, 3, stride=2, padding=1)
        for level, (name, width) in enumerate(SOURCES.items()):
            if name.endswith("norm"):
                self.add_module(name, L2Norm(width))
            # The last class is the face. The finest level has three classes of background, and the others have one.
            classes = 4 if level == 0 else 2
            self.add_module(f"{name}_mbox_conf", nn.Conv2d(width, classes, 3, padding=1))
            self.add_module(f"{name}_mbox_loc", nn.Conv2d(width, 4, 3, padding=1))

    def _feature_maps(self, x: Tensor) -> list[Tensor]:
        """Return the output of each of `SOURCES`."""
        maps = []
        for block, (_, depth) in enumerate(BLOCKS, 1):
            for number in range(1, depth + 1):
                x = self.get_submodule(f"conv{block}_{number}")(x).relu_()
            if block >= 3:
                maps.append(self.get_submodule(f"conv{block}_3_norm")(x))
            x = F.max_pool2d(x, 2)
        for first, second in [(self.fc6, self.fc7), (self.conv6_1, self.conv6_2), (self.conv7_1, self.conv7_2)]:
            x = second(first(x).relu_()).relu_()
            maps.append(x)
        return maps

    def forward(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each level's logits of background and face (B, 2, H, W), and its offsets (B, 4, H, W)."""
        levels = []
        for name, features in zip(SOURCES, self._feature_maps(x), strict=True):
            with without_autocast(x.device):
                logits = self.get_submodule(f"{name}_mbox_conf")(features.float())
                offsets = self.get_submodule(f"{name}_mbox_loc")(features.float())
            background, face = logits[:, :-1].amax(dim=1), logits[:, -1]
            levels.append((torch.stack([background, face], dim=1), offsets))
        return levels

    def candidates(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return every anchor's box (B, N, 4) as x1, y1, x2, y2, and its score (B, N)."""
        boxes, scores = [], []
        for level, (logits, offsets) in enumerate(self(x)):
            stride = 2 ** (level + 2)
            rows, columns = (torch.arange(size, device=x.device) + 0.5 for size in logits.shape[2:])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
            # An anchor is four strides wide. The offsets move it in tenths of that, and scale it in fifths of a log.
            centres = stride * (cells + 0.4 * offsets[:, :2])
            halves = 2 * stride * (0.2 * offsets[:, 2:]).exp()
            corners = torch.cat([centres - halves, centres + halves], dim=1)
            boxes.append(corners.flatten(2).mT)
            scores.append(logits.softmax(dim=1)[:, 1].flatten(1))
        return torch.cat(boxes, dim=1), torch.cat(scores, dim=1)

    def detect(self, x: Tensor) -> list[Tensor]:
        """Return each image's faces, the best first, as (n, 5): the box and its score."""
        found = []
        for boxes, scores in zip(*self.candidates(x), strict=True):
            is_face = scores > THRESHOLD
            boxes, scores = boxes[is_face], scores[is_face]
            # The published code counts both ends of a side as pixels, which makes each box one pixel larger.
            kept = nms(boxes + boxes.new_tensor([0, 0, 1, 1]), scores, OVERLAP)
            found.append(torch.cat([boxes, scores[:, None]], dim=1)[kept])
        return found
