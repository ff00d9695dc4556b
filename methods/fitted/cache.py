"""Keep slow fits in the user's cache, under a hash of their data, their settings and the code that makes them."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from bench.files import sha256, whole_file
from bench.weights.lookup import cache_folder

WORTH_KEEPING = 1.0
"""A fit that takes fewer seconds than this is not stored."""
CODE = Path(__file__).parent
"""The folder of all our code that a stored fit has passed through."""
LIBRARIES = ("latent-edit-bench", "numpy", "scikit-learn", "scipy", "torch")


class Fit(NamedTuple):
    """Fitted directions, and facts about them that JSON can hold."""

    directions: Tensor
    facts: dict[str, Any]


def _digest(text: str, tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for tensor in tensors:
        digest.update(str(tuple(tensor.shape)).encode())
        digest.update(tensor.detach().cpu().double().numpy().tobytes())
    return digest.hexdigest()


def _file(settings: Mapping[str, Any], data: Iterable[Tensor]) -> Path:
    code = [sha256(source) for source in sorted(CODE.glob("*.py"))]
    versions = [version(library) for library in LIBRARIES]
    name = _digest(repr([settings, code, versions]), data)[:32]
    return cache_folder() / "fits" / f"{name}.safetensors"


def _read(path: Path) -> Fit | None:
    """Return the stored fit, or None if there is none or it is damaged."""
    with suppress(OSError, SafetensorError, KeyError, TypeError), safe_open(path, "pt") as stored:
        directions, notes = stored.get_tensor("directions"), stored.metadata()
        if _digest(notes["facts"], [directions]) == notes["checksum"]:
            return Fit(directions, json.loads(notes["facts"]))
    return None


def _write(path: Path, fit: Fit) -> None:
    facts = json.dumps(fit.facts)
    notes = {"facts": facts, "checksum": _digest(facts, [fit.directions])}
    with suppress(OSError), whole_file(path) as scratch:
        scratch.write_bytes(save({"directions": fit.directions.contiguous()}, notes))


def remembered(fit: Callable[[], Fit], settings: Mapping[str, Any], data: Iterable[Tensor]) -> Fit:
    """Return what `fit` gives, from the cache if it is there. A damaged or read-only cache only costs time.

    `settings` and `data` together must decide the fit: whatever they leave out can change without being noticed.
    """
    path = _file(settings, data)
    if stored := _read(path):
        return stored
    start = time.monotonic()
    with torch.no_grad():
        fresh = fit()
    if time.monotonic() - start > WORTH_KEEPING:
        _write(path, fresh)
    return fresh
