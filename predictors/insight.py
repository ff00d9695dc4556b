"""`insightface`: age, gender, pose and identity from that package's buffalo_l models."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from bench.weights.checkpoints import reading_as
from bench.weights.downloads import WebFile
from bench.weights.lookup import fingerprint

from .backbones import resize

NAMES = ("det_10g.onnx", "genderage.onnx", "1k3d68.onnx", "w600k_r50.onnx")
MODELS = tuple(
    WebFile(
        name,
        "80ffe37d8a5940d59a7384c201a2a38d4741f2f3c51eef46ebb28218a7b0ca2f",
        "https://github.com/deepinsight/insightface/releases/download/v0.7/buffalo_l.zip",
        "buffalo_l",
        beside=NAMES,
    )
    for name in NAMES
)
FRAME = 256
STEPS = {"age": 0.1, "gender": 0.1, "pitch": 5.0, "yaw": 5.0, "roll": 5.0}


class InsightFace:
    """Age, gender, pose and identity from InsightFace, whose models are for non-commercial use."""

    default_attributes = ("age", "gender", "pitch", "yaw")
    weight_files = MODELS
    pixel_range = (-1.0, 1.0)
    needs_extra = ("insightface", "insightface")

    def __init__(self) -> None:
        from insightface.model_zoo import get_model

        self.steps, models = dict(STEPS), []
        for file in MODELS:
            with reading_as(file.name, path := file.fetch()), redirect_stdout(StringIO()):
                models.append(get_model(str(path)))
        self.detector, self.attributes, self.landmarks, self.recogniser = models
        self.detector.prepare(0, input_size=(FRAME, FRAME))
        self.fingerprint = fingerprint(*MODELS)

    def _faces(self, images: Tensor) -> Iterator[tuple[int, np.ndarray, Any]]:
        """Yield the row, the BGR bytes and the main face of each image that has one."""
        from insightface.app.common import Face

        frames = (127.5 * (resize(images.clamp(-1, 1), FRAME).flip(1) + 1)).round().nan_to_num().byte()
        for row, frame in enumerate(frames.permute(0, 2, 3, 1).contiguous().cpu().numpy()):
            boxes, points = self.detector.detect(frame, max_num=1)
            if len(boxes):
                yield row, frame, Face(bbox=boxes[0, :4], kps=points[0], det_score=boxes[0, 4])

    def _age_and_gender(self, frame: np.ndarray, face: Any) -> tuple[float, float]:
        """Run the network as the package does, but keep its raw output, which the package rounds."""
        from insightface.utils import face_align

        model, corners = self.attributes, face.bbox.reshape(2, 2)
        side = model.input_size[0]
        crop, _ = face_align.transform(frame, corners.mean(axis=0), side, side / np.ptp(corners, axis=0).max() / 1.5, 0)
        blob = (crop[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32) - model.input_mean) / model.input_std
        female, male, centuries = model.session.run(None, {model.input_name: blob})[0][0]
        return centuries, softmax([female, male])[0]

    def score(self, images: Tensor) -> dict[str, Tensor]:
        scores = np.full((len(images), len(STEPS)), np.nan, np.float32)
        for row, frame, face in self._faces(images):
            self.landmarks.get(frame, face)
            scores[row] = [*self._age_and_gender(frame, face), *face.pose]
        return dict(zip(STEPS, torch.from_numpy(scores).unbind(1), strict=True))

    def embed(self, images: Tensor) -> Tensor:
        embeddings = np.full((len(images), self.recogniser.output_shape[1]), np.nan, np.float32)
        for row, frame, face in self._faces(images):
            embeddings[row] = self.recogniser.get(frame, face)
        return torch.from_numpy(embeddings)
