"""Pairs of images whose difference in scores is known. They make the head steady.

A twin is a face of `views.crowd` with one thing changed. Each function returns the twins of one chunk: their
`features`, and the `change` (N, 9) in their scores.
"""

from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.generators.mobile import Mobile
from bench_predictors.compact import SIDE, STEPS

from ..faces import CHUNK, FIRST_SEED
from . import skin, views
from .teachers import carried_scores, landmarks_of

SKIN_TONE, PITCH, YAW = (list(STEPS).index(name) for name in ("skin_tone", "pitch", "yaw"))
SEED = FIRST_SEED + 500_000


def crowd_scores(chunk: int) -> Tensor:
    return views.stored("crowd-scores", chunk, lambda: {"scores": carried_scores(views.crowd(chunk))})["scores"]


def _random(chunk: int) -> torch.Generator:
    return torch.Generator().manual_seed(SEED + chunk)


@cache
def _slopes_and_axes() -> tuple[Tensor, Tensor, Tensor]:
    """Return the slopes (9, 512) of the scores in steps along W's principal axes, those axes, and their variances."""
    chunks = views.CROWD[:20]
    latents = torch.cat([views.crowd(chunk)["latents"] for chunk in chunks])
    scores = torch.cat([crowd_scores(chunk) for chunk in chunks]) / torch.tensor(list(STEPS.values()))
    variances, axes = torch.linalg.eigh(latents.T.cov())
    covariances = (scores - scores.mean(dim=0)).T @ (latents - latents.mean(dim=0)) @ axes / len(latents)
    return covariances / (variances + 0.02), axes, variances.clamp_min(1e-6)


def _shifts(changes: Tensor, random: torch.Generator) -> Tensor:
    """Return shifts of w that make about these (N, 9) changes, in steps.

    Each is the shortest in a metric of its own between the Euclidean one and W's covariance, so that the head is not
    taught to favour one direction for an attribute.
    """
    slopes, axes, variances = _slopes_and_axes()
    ways = slopes * variances ** torch.rand(len(changes), 1, 1, generator=random)
    amounts = torch.linalg.solve(slopes @ ways.mT, changes)
    return torch.einsum("na,nad->nd", amounts, ways) @ axes.T


def turned(chunk: int) -> views.Chunk:
    """Turn the head by an edit of the coarse layers. Only the pose may change."""
    random = _random(chunk)
    changes = torch.zeros(CHUNK, len(STEPS))
    changes[:, [PITCH, YAW]] = torch.randn(CHUNK, 2, generator=random) * torch.tensor([0.8, 2.0])
    is_coarse = torch.arange(18)[:, None] < torch.randint(4, 9, (CHUNK, 1, 1), generator=random)
    twins = views.render(views.crowd(chunk)["latents"][:, None] + is_coarse * _shifts(changes, random)[:, None])
    change = (carried_scores(twins) - crowd_scores(chunk)) * (changes != 0)
    return {"features": twins["features"].half(), "change": change}


def edited(chunk: int) -> views.Chunk:
    """Move one attribute by a step or two, and the face a little towards or away from another."""
    random, latents = _random(chunk), views.crowd(chunk)["latents"]
    target = F.one_hot(torch.randint(len(STEPS), (CHUNK,), generator=random), len(STEPS))
    shifts = _shifts(1.5 * target * torch.randn(CHUNK, 1, generator=random), random)
    shifts += 0.15 * torch.randn(CHUNK, 1, generator=random) * (latents.roll(1, dims=0) - latents)
    twins = views.render(latents + shifts)
    return {"features": twins["features"].half(), "change": carried_scores(twins) - crowd_scores(chunk)}


def _jittered(images: Tensor, random: torch.Generator) -> Tensor:
    """Shift and zoom each image by a pixel or two."""
    frames = torch.eye(2, 3) * (1 + 0.015 * torch.randn(len(images), 1, 1, generator=random))
    frames[:, :, 2] = 0.02 * torch.randn(len(images), 2, generator=random)
    grid = F.affine_grid(frames, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, mode="bicubic", padding_mode="reflection", align_corners=False)


def _unchanged(images: Tensor) -> views.Chunk:
    return {"features": views.describe(images).half(), "change": torch.zeros(len(images), len(STEPS))}


def relit(chunk: int) -> views.Chunk:
    """Show the face in another light, and slightly moved."""
    random = _random(chunk)
    return _unchanged(_jittered(skin.relit(views.crowd(chunk)["images"].float(), random), random))


def mirrored(chunk: int) -> views.Chunk:
    """Mirror the face, which reverses its yaw."""
    twins = _unchanged(views.crowd(chunk)["images"].float().flip(3))
    twins["change"][:, YAW] = -2 * crowd_scores(chunk)[:, YAW]
    return twins


def recoloured(chunk: int) -> views.Chunk:
    """Darken or lighten the skin alone, so that its tone is read off its colour and not off the face's features."""
    images = views.crowd(chunk)["images"].float()
    points = landmarks_of(images).nan_to_num(128.0)
    colours = skin.lit_colour(images, points)
    darkening = 1.1 * torch.rand(CHUNK, generator=_random(chunk)) - 0.35
    others = skin.with_other_skin(images, colours, darkening)
    twins = _unchanged(others)
    # A face in the shade looks much the same, so only half of the change is put down to the skin.
    twins["change"][:, SKIN_TONE] = (skin.tone(skin.lit_colour(others, points)) - skin.tone(colours)) / 2
    return twins


def at_full_size(chunk: int) -> views.Chunk:
    """Render the face with the mobile generator, whose images are sharper."""
    return _unchanged(Mobile().render_for(views.crowd(chunk)["latents"], SIDE))


KINDS: dict[Callable[[int], views.Chunk], range] = {
    turned: range(20),
    edited: range(20, 40),
    relit: range(40, 65),
    mirrored: range(65, 80),
    recoloured: range(80, 88),
    at_full_size: range(88, 91),
}
"""The chunks of the crowd that get each kind of twin."""


def twins(kind: Callable[[int], views.Chunk], chunk: int) -> views.Chunk:
    return views.stored(kind.__name__, chunk, lambda: kind(chunk))
