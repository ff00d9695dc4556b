"""`standard`: the paper's networks, read smoothly and without the faults of its code. Nothing leaves the device."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .backbones import normalise, resize
from .classifiers import CELEBA_HEADS, degrees, expected_bin
from .paper_set import PaperSet
from .s3fd import OVERLAP, THRESHOLD

FRAME, SIDE = 256, 224
BGR_MEAN = (104.0, 117.0, 123.0)
RACES = 4
FAIRFACE_SCALE, HOPENET_SCALE = 1.3, 1.75
"""A crop's side, over the geometric mean of the box's sides."""


def best_face(boxes: Tensor, scores: Tensor) -> Tensor:
    """Average the (B, N, 4) candidates around each image's best one, or give NaN where none is a face.

    The best one alone would jump from anchor to anchor along an edit. Here each fades in and out.
    """
    best = boxes.take_along_dim(scores.argmax(dim=1)[:, None, None], dim=1)
    shared = (torch.minimum(boxes[..., 2:], best[..., 2:]) - torch.maximum(boxes[..., :2], best[..., :2])).relu()
    areas = ((box[..., 2:] - box[..., :2]).prod(dim=2) for box in (boxes, best))
    overlap = shared.prod(dim=2) / (sum(areas) - shared.prod(dim=2))
    weights = ((scores - THRESHOLD).relu() * (overlap - OVERLAP).relu())[:, :, None]
    return (weights * boxes).sum(dim=1) / weights.sum(dim=1)


def crop(images: Tensor, boxes: Tensor, scale: float) -> Tensor:
    """Cut a square around each box of the 256 px frame, at fractions of a pixel. Edges are repeated."""
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).prod(dim=1).sqrt()
    zoom = torch.diag_embed((scale * sides / FRAME)[:, None].expand(-1, 2))
    transforms = torch.cat([zoom, (2 * centres / FRAME - 1)[:, :, None]], dim=2).nan_to_num()
    grid = F.affine_grid(transforms, [len(images), 3, SIDE, SIDE], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def mean_class(logits: Tensor) -> Tensor:
    """The expected class, on the paper's scale: each class is an equal part of 0 to 1."""
    return (expected_bin(logits) + 0.5) / logits.shape[-1]


class Standard(PaperSet):
    """The paper's face predictors with smooth scores, and NaN where there is no face."""

    pixel_range = (-1.0, 1.0)

    def __init__(self, identity: Any = None) -> None:
        super().__init__("standard", identity)
        self.bgr_mean = torch.nn.Buffer(torch.tensor(BGR_MEAN)[:, None, None])

    def score(self, images: Tensor) -> dict[str, Tensor]:
        images = images.clamp(-1, 1)
        frames, larger = resize(images, FRAME), normalise(resize(images, 2 * SIDE))
        boxes = best_face(*self.detector.candidates(127.5 * (frames.flip(1) + 1) - self.bgr_mean))
        fairface = self.fairface(crop(larger, boxes, FAIRFACE_SCALE)).float()
        scores = {
            "age": mean_class(fairface[:, 9:]),
            "gender": fairface[:, 7:9].softmax(dim=1)[:, 1],
            "race": 1 - fairface[:, :RACES].softmax(dim=1)[:, 0],
            **dict(zip(CELEBA_HEADS, mean_class(self.celeba(F.avg_pool2d(larger, 2))).unbind(1), strict=True)),
            **degrees(self.hopenet(crop(larger, boxes, HOPENET_SCALE))),
        }
        return {name: score.where(boxes[:, 0].isfinite(), torch.nan) for name, score in scores.items()}

    def embed(self, images: Tensor) -> Tensor:
        """An image without a face is embedded too: an edit that destroys the face has lost the identity."""
        return self.identity.embed(images)
