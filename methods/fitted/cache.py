"""Keep slow fits in the cache, under a hash of all that decides them."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from bench.files import whole_file
from bench.weights.lookup import cache_folder

WORTH_KEEPING = 1.0
"""Seconds."""

Fit = tuple[Tensor, dict[str, Any]]
"""Directions, and facts about them that JSON can hold."""


def fit_file(settings: str, evidence: Iterable[Tensor]) -> Path:
    """`evidence` must tell the generator, and any predictors, from every other."""
    digest = hashlib.sha256(f"{version('latent-edit-bench')} {settings}".encode())
    for tensor in evidence:
        digest.update(tensor.detach().cpu().double().numpy().tobytes())
    return cache_folder() / "fits" / f"{digest.hexdigest()[:32]}.safetensors"


def remembered(path: Path, fit: Callable[[], Fit]) -> Fit:
    """A cache that is damaged or cannot be written only costs time."""
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as stored:
        return stored.get_tensor("directions"), json.loads(stored.metadata()["facts"])
    start = time.monotonic()
    with torch.no_grad():
        directions, facts = fit()
    if time.monotonic() - start > WORTH_KEEPING:
        with suppress(OSError), whole_file(path) as scratch:
            scratch.write_bytes(save({"directions": directions.contiguous()}, {"facts": json.dumps(facts)}))
    return directions, facts
