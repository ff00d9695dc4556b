"""Take the array of directions out of a file, with what the file says about it. No code in a file is ever run."""

import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.errors import InputError, describe, unknown
from bench.weights import checkpoints

SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".pkl", ".safetensors")
MAX_BYTES = 2**28
SAVE_AGAIN = "Save the directions as one plain array, with numpy.save(path, array) or torch.save(tensor, path)."
KNOWN_KEYS = ("lat_comp", "comp", "eigvec")
"""Of GANSpace, of e4e's copy of it, and of rosinality's closed-form factorisation."""
EDITOR_KEYS = {"log_mat_half", "linear.weight", "SUPPORT_SETS"}


@dataclass(frozen=True)
class Stored:
    array: Tensor
    layout: str | None = None
    space: str | None = None
    layers: range | None = None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB, too large for a direction file. {SAVE_AGAIN}")


def _choose_key(path: Path, keys: list[str], key: str | None) -> str:
    if key is None and EDITOR_KEYS & set(keys):
        raise InputError(f"{path} holds the weights of a trained editor, not directions. Give its experiment folder.")
    if key is not None and key not in keys:
        raise unknown(f"key in {path}:", key, keys)
    if chosen := key or next((known for known in KNOWN_KEYS if known in keys), keys[0] if len(keys) == 1 else None):
        return chosen
    raise InputError(
        f"{path} holds a dict of {len(keys)} entries ({', '.join(keys[:8])}), not one array. Say which has the "
        f"directions, as in {path.name}:key=NAME. For a trained editor, give its whole folder."
    )


def _open_numpy(path: Path, key: str | None) -> Any:
    try:
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, "r")
        with zipfile.ZipFile(path) as archive:  # GANSpace keeps huge activations beside the directions.
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            key = _choose_key(path, list(members), key)
            _check_size(path, archive.getinfo(members[key]).file_size)
            return {key: np.lib.format.read_array(archive.open(members[key]))}
    except InputError:
        raise
    except Exception as error:  # What a damaged file raises depends on where the damage is.
        raise InputError(
            f"Cannot read {path}: it is truncated, or not an array of numbers ({describe(error).partition('. ')[0]}). "
            f"Copy it again. {SAVE_AGAIN}"
        ) from error


def _numbers(path: Path, value: Any) -> Tensor:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        value = torch.from_numpy(np.array(value, np.float64))
    if not isinstance(value, Tensor) or value.is_complex():
        kind = getattr(value, "dtype", type(value).__name__)
        raise InputError(f"{path} holds a {kind}, not an array of real numbers. {SAVE_AGAIN}")
    if not (value := value.detach().to_dense().double()).isfinite().all():
        raise InputError(f"{path} holds NaN or infinite values. Save the directions again.")
    return value


def _with_ganspace_facts(path: Path, entries: Mapping[str, Any], stored: Stored) -> Stored:
    if entries.get("edit_type") == "activation":
        raise InputError(f"{path} is an edit of GANSpace's activations, not of latents. Export it in its latent mode.")
    if "edit_start" in entries and "edit_end" in entries:
        stored = replace(stored, layers=range(int(entries["edit_start"]), int(entries["edit_end"])))
    # Only the name of GANSpace's cache file tells its space.
    named = re.search(r"_n\d+(_w)?(_seed\d+)?$", path.stem)
    return replace(stored, space=entries.get("latent_space") or (named and ("w" if named[1] else "z")))


def load(path: Path, key: str | None = None) -> Stored:
    suffix = path.suffix.lower()
    if suffix != ".npz":
        _check_size(path, path.stat().st_size)
    content = _open_numpy(path, key) if suffix in (".npy", ".npz") else checkpoints.load(path)
    if not isinstance(content, Mapping):
        if key is not None:
            raise InputError(f"{path} holds one array, with no keys. Leave key={key} out.")
        return Stored(_numbers(path, content))
    entries = {str(name): value for name, value in content.items()}
    key = _choose_key(path, list(entries), key)
    stored = Stored(_numbers(path, entries[key]), {"eigvec": "columns", "lat_comp": "rows", "comp": "rows"}.get(key))
    if key != "lat_comp":
        return replace(stored, space="w" if key in KNOWN_KEYS else None)
    if stored.array.ndim > 3:  # ProgGAN's latents are maps of one pixel.
        stored = replace(stored, array=stored.array.squeeze())
    return _with_ganspace_facts(path, entries, stored)
