"""Label faces with pose and smile from MediaPipe's 468 face landmarks."""

import numpy as np
import torch
import torch.nn.functional as F
from ai_edge_litert.interpreter import Interpreter
from scipy.spatial.transform import Rotation
from torch import Tensor

from bench.metrics.intervals import Array
from bench.weights.lookup import WheelFile

MODEL = WheelFile(
    "face_landmark.tflite",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    requirement="mediapipe==0.10.21",
    wheel_checksum="05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",  # CPython 3.11, Linux, x86-64.
    folder="mediapipe/modules/face_landmark",
)
TOP, LEFT, CROP = 20, 10, 236
"""The model reads this square of an aligned face at 256 px, resized to `SIDE`."""
SIDE = 192

RIGID = [10, 151, 9, 168, 6, 197, 195, 5, 4, 33, 133, 362, 263, 127, 356, 234, 454, 54, 284, 21, 251]
"""These points lie on the forehead, nose, eye corners and temples, which an expression hardly moves."""
MOUTH_CORNERS, LIP_MIDDLES = [61, 291], [13, 14]


def run_landmark_model(images: Tensor) -> tuple[Array, Array]:
    """Return MediaPipe's points (N, 468, 3) in pixels, and its logit (N,) of there being a face.

    Args:
        images: Bytes, shape (N, 3, 256, 256).
    """
    model = Interpreter(str(MODEL.fetch()), num_threads=torch.get_num_threads())
    model.allocate_tensors()
    points_output, logit_output = (output["index"] for output in model.get_output_details())
    points, logits = np.empty((len(images), 468, 3)), np.empty(len(images))
    for row, image in enumerate(images):
        crop = image[None, :, TOP : TOP + CROP, LEFT : LEFT + CROP] / 255
        crop = F.interpolate(crop, SIDE, mode="bilinear", antialias=True)
        model.set_tensor(model.get_input_details()[0]["index"], crop.permute(0, 2, 3, 1).contiguous().numpy())
        model.invoke()
        points[row] = model.get_tensor(points_output).reshape(468, 3) * CROP / SIDE + (LEFT, TOP, 0)
        logits[row] = model.get_tensor(logit_output).item()
    return points, logits


def find_landmarks(images: Tensor) -> Array:
    """Return (N, 468, 3) points of (N, 3, 256, 256) byte images, in their pixels; NaN where there is no face."""
    points, logits = run_landmark_model(images)
    points[logits <= 0] = np.nan
    return points


def _standardised(points: Array) -> Array:
    """Move and scale each face so that its rigid points have the mean 0 and the norm 1."""
    centred = points - points[..., RIGID, :].mean(axis=-2, keepdims=True)
    return centred / np.linalg.norm(centred[..., RIGID, :], axis=(-2, -1), keepdims=True)


def measure_faces(points: Array, plain: Array) -> dict[str, Array]:
    """Return yaw, pitch and smile, (N,) each. The faces at `plain` landmarks define the average."""
    average = np.nanmean(_standardised(plain), axis=0)

    def pose_and_mouth(face: Array) -> list[float]:
        if np.isnan(face).any():
            return [np.nan] * 4
        rotation = Rotation.align_vectors(face[RIGID], average[RIGID])[0]
        yaw, pitch, _ = -rotation.as_euler("YXZ", degrees=True)  # To the image's right, and up, are positive.
        frontal = rotation.inv().apply(face)
        corners = frontal[MOUTH_CORNERS]
        mouth_width = corners[1, 0] - corners[0, 0]
        corner_lift = frontal[LIP_MIDDLES, 1].mean() - corners[:, 1].mean()
        return [yaw, pitch, mouth_width, corner_lift]

    measured, usual = (np.array([pose_and_mouth(face) for face in _standardised(x)]) for x in (points, plain))
    mouth = (measured[:, 2:] - np.nanmean(usual[:, 2:], axis=0)) / np.nanstd(usual[:, 2:], axis=0)
    return {
        "yaw": measured[:, 0],
        "pitch": measured[:, 1],
        "smile": 1 / (1 + np.exp(-1.2 * mouth.mean(axis=1))),
    }
