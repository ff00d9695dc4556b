"""Give every face of `tools.faces` the seven scores that the compact head learns.

    python -m tools.label_faces

Pose, smile and skin tone come from landmarks. Age, gender and bangs come from `labels.csv`, whose
faces were model-labelled on the sheets of `tools.contact_sheets`:

    age     apparent years
    gender  apparent presentation, from 0 (masculine) through 2 (unclear) to 4 (feminine)
    bangs   hair over the forehead, from 0 (none) to 3 (full)

A ridge regression on DINOv2 features of the mobile image at 224 px carries those three to the other faces.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from bench.devices import keep_freed_memory
from bench.files import whole_file
from bench_predictors.backbones import dinov2, normalise, resize
from bench_predictors.compact import STEPS

from .faces import CHUNK, CHUNKS, FIRST_SEED, PLAIN, WORK, cached, from_bytes, load_faces
from .landmarks import find_landmarks, measure_faces

LABELS = Path(__file__).with_name("labels.csv")
TARGETS = WORK / "targets.safetensors"
MARGIN = 0.15
"""The ends of the gender and bangs scales lie this far inside 0 to 1, so that ordinary faces do not saturate."""


def describe_chunk(network: torch.nn.Module, chunk: int) -> Tensor:
    """Return the class token and a 4 x 4 grid of patch tokens for each face."""
    with torch.autocast("cpu", torch.bfloat16):
        batches = load_faces([chunk])[1].split(8)
        tokens = torch.cat([network(normalise(resize(from_bytes(images), 224))) for images in batches]).float()
    grid = F.avg_pool2d(tokens[:, 1:].mT.unflatten(2, (16, 16)), 4).flatten(1)
    return torch.cat([tokens[:, 0], grid / 2], dim=1)


def ridge(known: Tensor, labels: Tensor, features: Tensor) -> tuple[Tensor, float]:
    """Predict (N,) labels for `features`, with the penalty that leave-one-out prefers, and give that check's r."""
    centre, mean = known.mean(dim=0), labels.mean()
    # There are more features than faces, so the regression is solved through the faces' inner products.
    # The constant that is added to them lets it fit an intercept.
    inner_products = ((known - centre) @ (known - centre).T).double()
    values, vectors = torch.linalg.eigh(inner_products + known.var(dim=0).sum())
    fits = []
    for penalty in values[:-1].mean() * torch.logspace(-2, 1, 13):
        inverse = vectors / (values + penalty) @ vectors.T
        weights = inverse @ (labels - mean)
        misses_when_left_out = weights / inverse.diagonal()
        fits.append((misses_when_left_out, weights))
    misses, weights = min(fits, key=lambda fit: fit[0].square().mean().item())
    predictions = (features - centre) @ ((known - centre).T @ weights.float()) + mean
    return predictions, np.corrcoef(labels, labels - misses)[0, 1]


def main() -> None:
    keep_freed_memory()
    network = dinov2(224)
    features = torch.cat([cached("teacher", chunk, describe_chunk, network) for chunk in CHUNKS])
    _, images = load_faces(CHUNKS)
    points = find_landmarks(images)
    targets = {
        name: torch.tensor(values)
        for name, values in measure_faces(images, points, points[: len(PLAIN) * CHUNK]).items()
    }

    labels = pd.read_csv(LABELS)
    rows = torch.tensor(((labels["seed"] - FIRST_SEED) * CHUNK + labels["row"]).to_numpy())
    for name, top in {"age": 100, "gender": 4, "bangs": 3}.items():
        given = torch.tensor(labels[name].to_numpy() / top)
        given = given if name == "age" else MARGIN + (1 - 2 * MARGIN) * given
        predictions, r = ridge(features[rows], given, features)
        targets[name] = predictions.clamp(0.01, 0.99)
        print(f"{name}: leave-one-out r = {r:.3f} with the {len(rows)} labels")
    with whole_file(TARGETS) as scratch:
        save_file({"targets": torch.stack([targets[name].float() for name in STEPS], dim=1)}, scratch)


if __name__ == "__main__":
    main()
