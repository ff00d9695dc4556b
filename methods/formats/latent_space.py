"""Tell whether a generator has the latent space that an editor was trained in.

Two generators share a space if they declare the same `latent_space`, or else if they map the same z to
the same w, or make the same pictures, seen from afar, of the same latents. Equal samples of Z would
prove nothing: every Z is N(0, I).
"""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.contracts import Generator
from bench.devices import full_precision

LANDMARKS, SIDE = 6, 8
TOLERANCE = 0.1
"""Of the differences between the pictures."""


def thumbnails(generator: Generator, latents: Tensor) -> Tensor:
    """Render each latent by itself, at 8 px."""
    with full_precision():
        like = generator.sample(1, 0)
        images = [generator.render(latent.to(like, copy=True)) for latent in latents.split(1)]
        return torch.cat([F.adaptive_avg_pool2d(image.float().cpu(), SIDE) for image in images])


def landmarks(generator: Generator) -> dict[str, Tensor]:
    """A few latents and their pictures, to be stored with an editor."""
    with full_precision():
        latents = generator.sample(LANDMARKS, 0).float().cpu()
    return {"latents": latents, "thumbnails": thumbnails(generator, latents)}


def difference(generator: Generator, record: Mapping[str, Any], marks: Mapping[str, Tensor]) -> str | None:
    """Say how the generator's space differs from the one of `record` and `marks`, or return None."""
    if generator.latent_dim != record["latent_dim"]:
        return f"its latents have {generator.latent_dim} dimensions, not {record['latent_dim']}"
    theirs, ours = getattr(generator, "latent_space", None), record["latent_space"]
    if theirs and ours:
        return None if theirs == ours else f"its latent space is {theirs}, not {ours}"
    if getattr(generator, "space", None) == "w":
        with full_precision():
            if (generator.sample(LANDMARKS, 0).cpu() - marks["latents"]).norm() < 1e-3 * marks["latents"].norm():
                return None
    found, stored = thumbnails(generator, marks["latents"]), marks["thumbnails"]
    if found.shape == stored.shape and (found - stored).norm() <= TOLERANCE * (stored - stored.mean(dim=0)).norm():
        return None
    return "it makes other pictures of the same latents"
