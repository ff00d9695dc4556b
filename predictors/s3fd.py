"""S3FD (Zhang et al., 2017), the paper's face detector, under the published keys."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
SOURCES = {"conv3_3_norm": 256, "conv4_3_norm": 512, "conv5_3_norm": 512, "fc7": 1024, "conv6_2": 512, "conv7_2": 256}
THRESHOLD, OVERLAP = 0.5, 0.3


class L2Norm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x / (x.norm(dim=1, keepdim=True) + 1e-10) * self.weight[:, None, None]


class S3FD(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = 3
        for block, (width, depth) in enumerate(BLOCKS, 1):
            for layer in range(1, depth + 1):
                self.add_module(f"conv{block}_{layer}", nn.Conv2d(inputs, width, 3, padding=1))
                inputs = width
        self.fc6, self.fc7 = nn.Conv2d(512, 1024, 3, padding=3), nn.Conv2d(1024, 1024, 1)
        self.conv6_1, self.conv6_2 = nn.Conv2d(1024, 256, 1), nn.Conv2d(256, 512, 3, 2, 1)
        self.conv7_1, self.conv7_2 = nn.Conv2d(512, 128, 1), nn.Conv2d(128, 256, 3, 2, 1)
        for level, (name, width) in enumerate(SOURCES.items()):
            if name.endswith("norm"):
                self.add_module(name, L2Norm(width))
            self.add_module(f"{name}_mbox_conf", nn.Conv2d(width, 2 if level else 4, 3, padding=1))
            self.add_module(f"{name}_mbox_loc", nn.Conv2d(width, 4, 3, padding=1))

    def forward(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each level's logits of background and face (B, 2, H, W), and its offsets (B, 4, H, W)."""
        layer, maps = self.get_submodule, []
        for block, (_, depth) in enumerate(BLOCKS, 1):
            for number in range(1, depth + 1):
                x = layer(f"conv{block}_{number}")(x).relu_()
            if block >= 3:
                maps.append(layer(f"conv{block}_3_norm")(x))
            x = F.max_pool2d(x, 2)
        for first, second in [(self.fc6, self.fc7), (self.conv6_1, self.conv6_2), (self.conv7_1, self.conv7_2)]:
            maps.append(x := second(first(x).relu_()).relu_())
        levels = []
        for name, features in zip(SOURCES, maps, strict=True):
            logits = layer(f"{name}_mbox_conf")(features)
            logits = torch.stack([logits[:, :-1].amax(dim=1), logits[:, -1]], dim=1)
            levels.append((logits, layer(f"{name}_mbox_loc")(features)))
        return levels

    def candidates(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return every anchor's box (B, N, 4) as x1, y1, x2, y2, and its score (B, N)."""
        boxes, scores = [], []
        for level, (logits, offsets) in enumerate(self(x)):
            stride, offsets = 2 ** (level + 2), offsets.float()
            rows, columns = (torch.arange(size, device=x.device) + 0.5 for size in logits.shape[2:])
            centres = stride * (torch.stack(torch.meshgrid(columns, rows, indexing="xy")) + 0.4 * offsets[:, :2])
            halves = 2 * stride * (0.2 * offsets[:, 2:]).exp()
            boxes.append(torch.cat([centres - halves, centres + halves], dim=1).flatten(2).mT)
            scores.append(logits.float().softmax(dim=1)[:, 1].flatten(1))
        return torch.cat(boxes, dim=1), torch.cat(scores, dim=1)

    def detect(self, x: Tensor) -> list[Tensor]:
        """Return each image's faces, the best first, as (n, 5): the box and its score."""
        found = []
        for boxes, scores in zip(*self.candidates(x), strict=True):
            boxes, scores = boxes[scores > THRESHOLD], scores[scores > THRESHOLD]
            kept = nms(boxes + boxes.new_tensor([0, 0, 1, 1]), scores, OVERLAP)  # Both ends count as pixels.
            found.append(torch.cat([boxes, scores[:, None]], dim=1)[kept])
        return found
