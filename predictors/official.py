"""`official`: the paper's predictors as its code uses them. docs/official.md lists the faults that this keeps."""

import io
import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from bench import Generator, GeneratorTraits

from .arcface import face_region
from .backbones import as_rgb, normalise
from .classifiers import ANGLES, CELEBA_HEADS, degrees
from .paper_set import STEPS, PaperSet

FRAME, SIDE = 256, 224
JPEG_QUALITY = 95
RADIANS = dict(zip(ANGLES, (1.1, 0.5, 0.3), strict=True))


def stretch(images: Tensor) -> Tensor:
    """Spread each image over 0 to 255 by its own extremes, and cut it to whole numbers."""
    images = as_rgb(images)
    low, high = images.amin(dim=(1, 2, 3), keepdim=True), images.amax(dim=(1, 2, 3), keepdim=True)
    return ((images - low) / (high - low).clamp_min(1e-12) * 255).floor()


def through_jpeg(photos: Tensor) -> Tensor:
    decoded = []
    for photo in photos.nan_to_num().byte().permute(0, 2, 3, 1).cpu().numpy():
        Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
        decoded.append(np.array(Image.open(file)))
    return torch.from_numpy(np.stack(decoded)).permute(0, 3, 1, 2).to(photos).where(photos.isfinite(), photos)


def scaled(photos: Tensor, size: int | tuple[int, int]) -> Tensor:
    return F.interpolate(photos, size, mode="bilinear", antialias=False)


def crop(frame: Tensor, box: list[float], padding: float) -> Tensor:
    """Cut a (3, 256, 256) frame's face out for a classifier. As in the authors' code, x picks the rows."""
    x1, y1 = (max(int((1 - padding) * edge) - 50, 0) for edge in box[:2])
    x2, y2 = (max(int((1 + padding) * edge) + margin, 0) for edge, margin in zip(box[2:], (50, 30), strict=True))
    face = frame[None, :, x1:x2, y1:y2]
    if not face.numel():  # The box lies outside the frame. The authors' code stops here.
        return frame.new_full((3, SIDE, SIDE), torch.nan)
    height, width = (int(SIDE * side / min(face.shape[2:])) for side in face.shape[2:])
    top, left = (round((side - SIDE) / 2) for side in (height, width))
    return normalise(scaled(face, (height, width))[:, :, top : top + SIDE, left : left + SIDE] / 127.5 - 1)[0]


def crops(frames: Tensor, boxes: list[list[float]], padding: float) -> Tensor:
    return torch.stack([crop(frame, box, padding) for frame, box in zip(frames, boxes, strict=True)])


def class_and_confidence(logits: Tensor) -> Tensor:
    """(argmax + top probability) / classes."""
    top, place = logits.softmax(dim=-1).max(dim=-1)
    return (place + top) / logits.shape[-1]


def fairface_scores(logits: Tensor) -> dict[str, Tensor]:
    return {
        "age": class_and_confidence(logits[:, 9:]),
        "gender": logits[:, 7:9].softmax(dim=1)[:, 1],
        "race": class_and_confidence(logits[:, :7]),
    }


def celeba_input(photos: Tensor, signed: bool, low: float = 0.0, high: float = 255.0) -> Tensor:
    """ImageNet's statistics on pixels in [0, 1], or on ones in [-1, 1] if `signed`.

    The authors take `low` and `high` from the batch, which after `stretch` spans 0 to 255.
    """
    pixels = scaled((photos - low) / (high - low), SIDE)
    return normalise(2 * (2 * pixels - 1 if signed else pixels) - 1)


class Official(PaperSet):
    """S3FD, FairFace, Hopenet, the CelebA classifier and ArcFace, exactly as the paper's code uses them."""

    pixel_range = (-1.0, 1.0)

    def __init__(self) -> None:
        super().__init__("official")
        self.signed = True
        self.ranges = dict.fromkeys(STEPS, (0.0, 1.0)) | {
            name: (-math.degrees(limit), math.degrees(limit)) for name, limit in RADIANS.items()
        }

    def adapt_to(self, generator: Generator) -> None:
        """The authors scale the CelebA classifier's input in one way for StyleGAN2, and in another for the rest."""
        self.signed = GeneratorTraits.of(generator).gan_type in (None, "StyleGAN2")

    def score_photos(self, photos: Tensor) -> dict[str, Tensor]:
        frames = scaled(photos, FRAME)
        boxes = [
            found[0, :4].tolist() if len(found) else [0.0, 0.0, FRAME, FRAME] for found in self.detector.detect(frames)
        ]
        celeba = class_and_confidence(self.celeba(celeba_input(photos, self.signed)))
        return {
            **fairface_scores(self.fairface(crops(frames, boxes, 0.25))),
            **dict(zip(CELEBA_HEADS, celeba.unbind(1), strict=True)),
            **degrees(self.hopenet(crops(frames, boxes, 0.0))),
        }

    def score(self, images: Tensor) -> dict[str, Tensor]:
        return self.score_photos(stretch(images))

    def score_jpeg(self, images: Tensor) -> dict[str, Tensor]:
        """The authors' search and commutativity read their images back from JPEG files."""
        return self.score_photos(through_jpeg(stretch(images)))

    def embed(self, images: Tensor) -> Tensor:
        return self.identity(face_region(scaled(stretch(images), FRAME) / 127.5 - 1))
