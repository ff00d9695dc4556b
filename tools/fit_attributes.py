"""Fit the attribute head of the compact predictors, and write it into the package.

    python -m tools.fit_attributes

It learns the targets of `tools.label_faces` from the mobile and the draft image of each face, and
from their mirror images. It also learns to tell faces from images that have nothing like one. The finer line between
a face and a ruin is drawn by `tools.presence.fit`.
"""

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from bench.devices import keep_freed_memory
from bench.generators.draft import Draft
from bench_predictors.backbones import resize
from bench_predictors.compact import ATTRIBUTES_FILE, SIDE, STEPS, AttributeHead, Features

from .faces import CHUNK, CHUNKS, FIRST_SEED, TRAINING, cached, from_bytes, load_faces, ship, to_bytes
from .label_faces import TARGETS
from .landmarks import find_landmarks

EPOCHS = 16
BATCH = 64
FACELESS_PER_BATCH = 4
FACELESS_CHUNKS = 4
YAW = list(STEPS).index("yaw")


def describe(features: Features, images: Tensor) -> Tensor:
    """Return the frozen features of the images, in bfloat16 to save memory."""
    return torch.cat([features(batch) for batch in images.split(16)]).bfloat16().contiguous()


def describe_faces(features: Features, draft: Draft, chunk: int) -> Tensor:
    """Return (4, CHUNK, 384, 8, 8): mobile, draft, and the two mirrored."""
    ws, images = load_faces([chunk])
    mobile_images = resize(from_bytes(images), SIDE)
    draft_images = torch.cat([draft.render(batch) for batch in ws.split(8)])
    views = [mobile_images, draft_images, mobile_images.flip(3), draft_images.flip(3)]
    return torch.stack([describe(features, view) for view in views])


def describe_faceless(features: Features, draft: Draft, chunk: int) -> Tensor:
    """Describe noise of every grain, shuffled faces, and draft images so far off that MediaPipe finds no face."""
    seed = FIRST_SEED + 300_000 + chunk
    torch.manual_seed(seed)
    noise = []
    for grain in (1, 2, 4, 8, 16, 32, 64, 128):
        cells = torch.randn(12, 3, grain, grain) * torch.rand(12, 1, 1, 1)
        colours = torch.rand(12, 3, 1, 1)
        noise.append(F.interpolate(cells, SIDE, mode="bilinear") + colours * 2 - 1)
    tiles = F.unfold(draft.render(draft.sample(32, seed)), 16, stride=16)
    shuffled = F.fold(tiles[:, :, torch.randperm(tiles.shape[2])], SIDE, 16, stride=16)
    far = draft.sample(CHUNK, seed) + torch.randn(CHUNK, 512) * (2 + 10 * torch.rand(CHUNK, 1))
    images = torch.cat([draft.render(batch) for batch in far.split(8)])
    points = find_landmarks(to_bytes(F.interpolate(images, 256, mode="bilinear")))
    lost = np.isnan(points[:, 0, 0])
    return describe(features, torch.cat([*noise, shuffled, images[torch.from_numpy(lost)]]))


def train(head: AttributeHead, faces: Tensor, targets: Tensor, faceless: Tensor) -> None:
    """Minimise the error in each attribute's own deviations. NaN targets teach nothing."""
    sample = faces[:2000].float()
    head.centre.copy_(sample.mean(dim=(0, 2, 3))[:, None, None])
    head.spread.copy_(sample.std(dim=(0, 2, 3))[:, None, None] + 0.01)
    deviations = torch.tensor(np.nanstd(targets.numpy(), axis=0))
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, EPOCHS * len(faces) // BATCH, pct_start=0.1)
    is_face = (torch.arange(BATCH + FACELESS_PER_BATCH) < BATCH).float()
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(faces)).split(BATCH):
            faceless_rows = torch.randint(len(faceless), (FACELESS_PER_BATCH,))
            with torch.autocast("cpu", torch.bfloat16):
                scores, presence = head(torch.cat([faces[rows], faceless[faceless_rows]]))
            misses = ((scores[:BATCH] - targets[rows]) / deviations)[targets[rows].isfinite()]
            loss = F.huber_loss(misses, torch.zeros_like(misses), delta=0.5)
            loss = loss + 0.2 * F.binary_cross_entropy_with_logits(presence, is_face)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    head.eval().requires_grad_(False)


def main() -> None:
    keep_freed_memory()
    features, draft = Features(), Draft()
    faces = torch.cat([cached("resnet", chunk, describe_faces, features, draft) for chunk in CHUNKS], dim=1)
    faceless = torch.cat(
        [cached("faceless", chunk, describe_faceless, features, draft) for chunk in range(FACELESS_CHUNKS)]
    )
    targets = load_file(TARGETS)["targets"].repeat(4, 1, 1)
    targets[2:, :, YAW] *= -1  # A mirror reverses yaw.

    torch.manual_seed(0)
    head = AttributeHead()
    count = len(TRAINING) * CHUNK
    train(head, faces[:, :count].flatten(0, 1), targets[:, :count].flatten(0, 1), faceless)
    ship(head, ATTRIBUTES_FILE)

    for view, generator in enumerate(["mobile", "draft"]):
        scores, presence = head(faces[view, count:].float())
        agreement = [
            np.ma.corrcoef(a, np.ma.masked_invalid(b))[0, 1]
            for a, b in zip(scores.T, targets[view, count:].T, strict=True)
        ]
        print(f"held-out {generator} faces: {(presence < 0).sum()} of {len(presence)} not found; r with the targets:")
        print("   ", ", ".join(f"{name} {r:.3f}" for name, r in zip(STEPS, agreement, strict=True)))


if __name__ == "__main__":
    main()
