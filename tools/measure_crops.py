"""Express the crops that FairFace and Hopenet were trained on in terms of a detector's box, for `standard`.

    python -m tools.measure_crops

Both crops are defined by landmarks, which `standard` does not have. Here MediaPipe supplies them on generated faces.
MTCNN stands in for S3FD, since both learned their boxes from WIDER FACE.
"""

import numpy as np
import torch
import torch.nn.functional as F
from facenet_pytorch import MTCNN

import bench
from bench.metrics.intervals import Array

from .faces import to_bytes
from .landmarks import find_landmarks

SEED, FACES = 40_000, 200

CHIP_POINTS = [33, 133, 362, 263, 2]
"""The four corners of the eyes from left to right, and the base of the nose."""
CHIP_TEMPLATE = np.array([0.1206 + 0.2137j, 0.3341 + 0.2291j, 0.6461 + 0.2290j, 0.8596 + 0.2135j, 0.4901 + 0.6278j])
"""Where dlib's `get_face_chips` puts those points in a unit square before padding, as x + iy."""
CHIP_PADDING = 0.25

JAW = [127, 234, 93, 132, 58, 172, 150, 176, 152, 400, 379, 397, 288, 361, 323, 454, 356]
BROWS = [70, 63, 105, 66, 107, 336, 296, 334, 293, 300]
LOOSENESS = 0.3
"""The middle of the range from which Hopenet's training draws the margin k."""


def fairface_square(points: Array) -> tuple[float, float]:
    """Return the side of the aligned chip, and the row of its centre."""
    found = points[CHIP_POINTS, 0] + 1j * points[CHIP_POINTS, 1]
    # Multiplying by a complex number turns and scales, so this line is the similarity from template to image.
    zoom, origin = np.polyfit(CHIP_TEMPLATE, found, 1)
    centre = zoom * (0.5 + 0.5j) + origin
    return abs(zoom) * (1 + 2 * CHIP_PADDING), centre.imag


def hopenet_square(points: Array) -> tuple[float, float]:
    """Return the side of the mean training crop, and the row of its centre.

    Training widens the landmarks' box one edge after another, resizes its shorter side to 240 px, and cuts 224 px.
    """
    outline = points[JAW + BROWS, :2]
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    left -= 0.6 * LOOSENESS * (right - left)
    top -= 2 * LOOSENESS * (bottom - top)
    right += 0.6 * LOOSENESS * (right - left)
    bottom += 0.6 * LOOSENESS * (bottom - top)
    return min(right - left, bottom - top) * 224 / 240, (top + bottom) / 2


def main() -> None:
    draft, detector = bench.load_generator("stylegan2-draft"), MTCNN(min_face_size=64)
    with torch.no_grad():
        faces = torch.cat([draft.render(latents) for latents in draft.sample(FACES, SEED).split(8)])
    images = to_bytes(F.interpolate(faces, 256, mode="bilinear"))
    squares = {"FairFace": fairface_square, "Hopenet": hopenet_square}
    measured: dict[str, list[tuple[float, float]]] = {name: [] for name in squares}
    for image, points in zip(images, find_landmarks(images), strict=True):
        boxes, _ = detector.detect(image.permute(1, 2, 0).numpy())
        if boxes is None or np.isnan(points).any():
            continue
        left, top, right, bottom = boxes[0]
        unit = ((right - left) * (bottom - top)) ** 0.5
        for name, square in squares.items():
            side, row = square(points)
            measured[name].append((side / unit, (row - (top + bottom) / 2) / unit))
    for name, values in measured.items():
        (scale, drop), deviations = np.mean(values, axis=0), np.std(values, axis=0)
        print(f"{name}: scale {scale:.2f}, drop {drop:.2f}; deviations {deviations.round(2)}; {len(values)} faces")


if __name__ == "__main__":
    main()
