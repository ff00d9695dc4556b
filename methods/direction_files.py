"""Read a direction file, or a folder of them, as one method. No code in a file is ever run."""

import pickle
import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.contracts import Generator
from bench.errors import InputError, describe

from .directions import Directions

SUFFIXES = (".npy", ".pt", ".pth")
OTHER_ARRAYS = (".npz", ".pkl", ".safetensors")
MAX_BYTES = 2**28
SAVE_AGAIN = "Save the directions as one plain array, with numpy.save(path, array) or torch.save(tensor, path)."


def _load(path: Path) -> Tensor:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB, too large for a direction file. {SAVE_AGAIN}")
        if path.suffix.lower() == ".npy":
            stored = torch.from_numpy(np.lib.format.open_memmap(path, "r").astype(np.float64, casting="same_kind"))
        else:
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects that only running its code could load. {SAVE_AGAIN}"
        ) from error
    except Exception as error:  # What a damaged file raises depends on where the damage is.
        raise InputError(
            f"Cannot read {path}: it is truncated, or not an array of numbers ({describe(error).partition('. ')[0]}). "
            f"Copy it again. {SAVE_AGAIN}"
        ) from error
    if not isinstance(stored, Tensor) or stored.is_complex():
        raise InputError(f"{path} holds a {type(stored).__name__}, not a tensor of real numbers. {SAVE_AGAIN}")
    return stored.detach().to_dense().double()


def _arrange(array: Tensor, path: Path, width: int, layers: int | None) -> Tensor:
    """Return (K, 1, width), or (K, layers, width) if a direction differs between layers."""
    shape = tuple(array.shape)
    if not 1 <= array.ndim <= 3 or shape[-1] != width or 0 in shape:
        layered = f", or (K, {layers}, {width}) by layer" if layers else ""
        raise InputError(
            f"{path} has shape {shape}, but this generator's latents have shape ({width},). "
            f"Save ({width},) for one direction, (K, {width}) for several{layered}."
        )
    if array.ndim == 2 and len(array) == layers:
        if not (array == array[0]).all():
            raise InputError(
                f"{path} has shape {shape}, which could be {layers} directions or one for each of {layers} layers. "
                f"Save it as ({layers}, 1, {width}) for the first, or (1, {layers}, {width}) for the second."
            )
        array = array[0]
    elif array.ndim == 2 and len(array) == width and not torch.allclose(array, array.T, equal_nan=True):
        raise InputError(
            f"{path} has shape {shape}, so its directions could be the rows or the columns. "
            f"Make them the rows, and save it as ({width}, 1, {width})."
        )
    array = array if array.ndim == 3 else array.reshape(-1, 1, width)
    if (array == array[:, :1]).all():
        return array[:, :1]
    if array.shape[1] != layers:
        takes = f"({layers}, {width}) by layer" if layers else f"({width},), and it declares no num_layers"
        raise InputError(
            f"{path} has shape {shape}, with layers that differ, but this generator's latents have shape {takes}. "
            "Use directions made for this generator."
        )
    return array


def _read_file(path: Path, generator: Generator) -> Tensor:
    array = _load(path)
    if not array.isfinite().all():
        raise InputError(f"{path} holds NaN or infinite values. Save the directions again.")
    directions = _arrange(array, path, generator.latent_dim, getattr(generator, "num_layers", None))
    if empty := (directions == 0).flatten(1).all(dim=1).nonzero().flatten().tolist():
        raise InputError(f"Direction {empty[0]} of {path} is all zeros, so it has no direction. Remove it.")
    return directions


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Put `dir2` before `dir10`, whatever the letter case."""
    parts = re.split(r"([0-9]+)", path.stem.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def _list_folder(folder: Path) -> list[Path]:
    visible = [path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir()]
    if unread := sorted(path.name for path in visible if path.suffix.lower() in OTHER_ARRAYS):
        raise InputError(
            f"{folder} holds {', '.join(unread)}, which cannot be read as directions: only {', '.join(SUFFIXES)} can. "
            "Convert or move them."
        )
    return sorted((path for path in visible if path.suffix.lower() in SUFFIXES), key=_natural_order)


def read(path: Path, generator: Generator) -> Directions | None:
    """Return the editor of all the directions at `path`, or None if it is no direction file and holds none."""
    files = _list_folder(path) if path.is_dir() else [path] if path.suffix.lower() in SUFFIXES else []
    if not files:
        return None
    parts = [_read_file(file, generator) for file in files]
    names = [
        file.name if len(part) == 1 else f"{file.name}[{row}]"
        for file, part in zip(files, parts, strict=True)
        for row in range(len(part))
    ]
    layers = max(part.shape[1] for part in parts)
    return Directions(torch.cat([part.expand(-1, layers, -1) for part in parts]).squeeze(1), names)
