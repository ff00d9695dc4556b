"""`standard`: the paper's networks, read smoothly and without the faults of its code. Nothing leaves the device."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench import Features

from .backbones import normalise, resize
from .classifiers import AGE_LOGITS, CELEBA_HEADS, TRAINED_RACE_LOGITS, degrees, expected_bin, probability_of_female
from .paper_set import PaperSet
from .precision import without_autocast
from .s3fd import OVERLAP, THRESHOLD

FRAME = 256
"""The detector reads images of this side, and boxes are in their pixels."""
SIDE = 224
"""FairFace and Hopenet read crops of this side."""
CELEBA_SIDE = 128
"""Talk-to-Edit averages the whole image down to this side for its classifier."""
BGR_MEAN = (104.0, 117.0, 123.0)


class Framing(NamedTuple):
    """Says where a network's square crop lies. The unit is the geometric mean of the sides of the face's box."""

    scale: float
    """The side of the crop."""
    drop: float
    """How far the centre of the crop lies below that of the box."""


# These are the crops that the two networks were trained on, as `python -m tools.measure_crops` finds them.
FAIRFACE_FRAMING = Framing(scale=1.09, drop=0.08)
HOPENET_FRAMING = Framing(scale=1.13, drop=0.02)


def _area(boxes: Tensor) -> Tensor:
    """Return the areas of boxes that are given as x1, y1, x2, y2. A box that is inside out has none."""
    return (boxes[..., 2:] - boxes[..., :2]).relu().prod(dim=-1)


def best_face(boxes: Tensor, scores: Tensor) -> Tensor:
    """Average the (B, N, 4) candidates around each image's best one, or give NaN where none is a face.

    The best one alone would jump from anchor to anchor along an edit. Here each fades in and out.
    """
    best = boxes.take_along_dim(scores.argmax(dim=1)[:, None, None], dim=1)
    top_left = torch.maximum(boxes[..., :2], best[..., :2])
    bottom_right = torch.minimum(boxes[..., 2:], best[..., 2:])
    intersection = _area(torch.cat([top_left, bottom_right], dim=2))
    overlap = intersection / (_area(boxes) + _area(best) - intersection)
    weights = ((scores - THRESHOLD).relu() * (overlap - OVERLAP).relu())[:, :, None]
    return (weights * boxes).sum(dim=1) / weights.sum(dim=1)


def crop(images: Tensor, boxes: Tensor, framing: Framing) -> Tensor:
    """Cut a square for each box out of square images, at fractions of a pixel. Edges are repeated."""
    units = _area(boxes).sqrt()
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).unbind(1)
    centres = torch.stack([x, y + framing.drop * units], dim=1)

    # The sampling grid runs from -1 to 1 across the image.
    zoom = torch.diag_embed((framing.scale * units / FRAME)[:, None].expand(-1, 2))
    shift = (2 * centres / FRAME - 1)[:, :, None]
    transforms = torch.cat([zoom, shift], dim=2).nan_to_num()
    with without_autocast(images.device):
        grid = F.affine_grid(transforms, [len(images), 3, SIDE, SIDE], align_corners=False)
    # Stopping at the centres of the outermost pixels repeats the edges, also where torch has no border padding.
    limit = 1 - 1 / images.shape[-1]
    return F.grid_sample(images, grid.clamp(-limit, limit), align_corners=False)


def mean_class(logits: Tensor) -> Tensor:
    """Return the expected class on the paper's scale, on which each class is an equal part of 0 to 1."""
    return (expected_bin(logits) + 0.5) / logits.shape[-1]


class Standard(PaperSet):
    """The paper's face predictors with smooth scores, and NaN where there is no face."""

    pixel_range = (-1.0, 1.0)

    def __init__(self, identity: Features | None = None) -> None:
        super().__init__("standard", identity)
        self.bgr_mean = nn.Buffer(torch.tensor(BGR_MEAN)[:, None, None])

    def _find_faces(self, images: Tensor) -> Tensor:
        """Return the box (B, 4) of each image's face, or NaN."""
        bgr = 127.5 * (resize(images, FRAME).flip(1) + 1)
        return best_face(*self.detector.candidates(bgr - self.bgr_mean))

    def score(self, images: Tensor) -> dict[str, Tensor]:
        images = images.clamp(-1, 1)
        boxes = self._find_faces(images)
        # A face fills about half of an aligned image, so its crop from this one is hardly enlarged or shrunk.
        larger = normalise(resize(images, 2 * SIDE))
        fairface = self.fairface(crop(larger, boxes, FAIRFACE_FRAMING))
        hopenet = self.hopenet(crop(larger, boxes, HOPENET_FRAMING))
        celeba = self.celeba(normalise(resize(images, CELEBA_SIDE)))
        scores = {
            "age": mean_class(fairface[:, AGE_LOGITS]),
            "gender": probability_of_female(fairface),
            "race": 1 - fairface[:, TRAINED_RACE_LOGITS].softmax(dim=1)[:, 0],
            **dict(zip(CELEBA_HEADS, mean_class(celeba).unbind(1), strict=True)),
            **degrees(hopenet),
        }
        has_face = boxes[:, 0].isfinite()
        return {name: score.where(has_face, torch.nan) for name, score in scores.items()}

    def embed(self, images: Tensor) -> Tensor:
        """Leave it to the identity network what becomes of an image without a face. ArcFace embeds it."""
        return self.identity.embed(images)
