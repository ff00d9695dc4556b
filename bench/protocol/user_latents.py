"""Read the user's own test latents, which `--latents` names."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..loading.components import LoadedGenerator
from ..options import MAX_SAMPLES
from ..scoring.batching import Batches
from ..weights import checkpoints

TRIED = 16
AVERAGE = re.compile(r"(^|/)((latent|dlatent|w)_(avg|mean)|mean_latent)$")
"""Encoders save the generator's mean latent beside their codes under such names. It is no one's face."""
LARGEST_FILE = 2**32


def _arrays(stored: Any) -> dict[str, Tensor]:
    """Collect the arrays of real numbers that a file holds, by their names."""
    if isinstance(stored, Mapping | list | tuple):
        items = stored.items() if isinstance(stored, Mapping) else enumerate(stored)
        return {f"{key}/{name}".rstrip("/"): array for key, value in items for name, array in _arrays(value).items()}
    if isinstance(stored, np.ndarray) and stored.dtype.kind == "f":
        return {"": torch.from_numpy(stored.astype(np.float64 if stored.itemsize > 4 else np.float32))}
    return {"": stored.detach()} if isinstance(stored, Tensor) and stored.is_floating_point() else {}


def _stacked(path: Path, width: int, layers: int | None) -> Tensor:
    """Return the file's one array of latents, or its many arrays of one latent each as a single array."""
    found = _arrays(checkpoints.load(path))
    fitting = {
        name: array for name, array in found.items() if array.shape[-1:] == (width,) and not AVERAGE.search(name)
    }
    if not fitting:
        shapes = ", ".join(str(tuple(array.shape)) for array in list(found.values())[:3]) or "no array of real numbers"
        raise InputError(f"{path} holds {shapes}. --latents needs (N, {width}), or (N, layers, {width}) for W+.")
    if len(fitting) == 1:
        (latents,) = fitting.values()
        if latents.shape == (layers, width) and layers != 1:
            raise InputError(
                f"{path} has shape {tuple(latents.shape)}, which could be one W+ code or {layers} latents. "
                f"Save it as (1, {layers}, {width}) or as ({layers}, 1, {width})."
            )
        return latents[None] if latents.ndim == 1 else latents
    codes = [array.reshape(-1, width) for array in fitting.values()]
    if {len(code) for code in codes} not in ({1}, {layers}):
        raise InputError(f"{path} holds several arrays of latents: {', '.join(list(fitting)[:5])}. Save one by itself.")
    return torch.stack(codes)


def read_latents(path: Path, generator: LoadedGenerator, like: Tensor) -> Tensor:
    """Return the latents as (N, D) or (N, L, D), with the type and device of the generator's own, `like`."""
    width, layers = generator.object.latent_dim, generator.traits.num_layers
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE // 2**30} GB. Save fewer latents for --latents.")
    latents = _stacked(path, width, layers)
    while latents.ndim > 2 and latents.shape[1] == 1:
        latents = latents.squeeze(1)
    if latents.shape[1:] not in {(width,), (layers, width)}:
        allowed = f" or (N, {layers}, {width})" if layers else ", as it declares no num_layers"
        raise InputError(
            f"{path} has shape {tuple(latents.shape)}, and '{generator.spec}' takes (N, {width}){allowed}."
        )
    if not 1 <= len(latents) <= MAX_SAMPLES:
        raise InputError(f"{path} holds {len(latents):,} latents. --latents takes from 1 to {MAX_SAMPLES:,}.")
    if len(broken := (~latents.flatten(1).isfinite().all(dim=1)).nonzero()):
        raise InputError(f"Latent {int(broken[0])} of {path} holds NaN or infinity. Remove it.")
    return latents.to(like.dtype).to(like.device).contiguous()


def digest(latents: Tensor) -> str:
    return hashlib.sha256(latents.cpu().double().numpy().tobytes()).hexdigest()


def refuse_if_faceless(path: Path, latents: Tensor, batches: Batches) -> None:
    """Refuse latents of which most give no face. Figures on the few others would say nothing about the user's faces."""
    tried = latents[np.linspace(0, len(latents) - 1, min(TRIED, len(latents))).round().astype(int)]
    faceless = int(np.isnan(batches.measure(tried, ["scores"])["scores"]).all(axis=1).sum())
    if 2 * faceless <= len(tried):
        return
    generator = batches.networks.generator
    if latents.ndim == 3 and generator.traits.approximates_layers:
        cause = (
            "This generator only approximates the layers of the original StyleGAN2, and cannot render W+ codes that "
            "were made for that. Use --gan stylegan2, or latents in W."
        )
    else:
        cause = "They may belong to another generator or another space, or be offsets from the mean latent."
    raise InputError(
        f"The latents in {path} give no faces on '{generator.spec}': the predictors find none in {faceless} of "
        f"{len(tried)}. {cause}"
    )
