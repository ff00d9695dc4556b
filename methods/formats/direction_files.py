"""Read a direction file, or a folder of them, as one method."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench.contracts import Generator
from bench.errors import InputError, unknown

from ..editors.directions import Directions
from ..editors.layer_ranges import only_in, read_range
from .direction_arrays import SUFFIXES, Stored, load
from .spaces import check_space

LAYOUTS = ("rows", "columns", "layers")


def _ambiguous(path: Path, shape: tuple[int, ...], choices: str, layouts: tuple[str, str]) -> InputError:
    first, second = (f"{path.name}:layout={layout}" for layout in layouts)
    return InputError(
        f"{path} has shape {shape}, {choices}. Write {first} for the first, or {second} for the second. "
        "A space and a range of layers are declared in the same way: layout=rows,space=w,layers=0-7."
    )


def _matrix(array: Tensor, layout: str | None, path: Path, width: int, layers: int | None) -> Tensor:
    """Return a 2-D array as (K, 1, width), or as (1, L, width) if it is one direction by layer."""
    shape = tuple(array.shape)
    if layout == "columns" or (layout is None and shape[0] == width != shape[1] and shape[1] < width):
        return array.T[:, None]
    if layout is None and shape[0] > 1 and (array == array[0]).all():
        layout = "layers"
    elif layout is None and shape == (layers, width):
        choices = f"which could be {layers} directions or one for each of {layers} layers"
        raise _ambiguous(path, shape, choices, ("rows", "layers"))
    elif layout is None and shape == (width, width) and not torch.allclose(array, array.T):
        raise _ambiguous(path, shape, "so its directions could be the rows or the columns", ("rows", "columns"))
    return array[None] if layout == "layers" else array[:, None]


def _arrange(stored: Stored, path: Path, width: int, layers: int | None) -> Tensor:
    """Return (K, 1, width), or (K, layers, width) if a direction differs between layers."""
    array, shape = torch.atleast_2d(stored.array), tuple(stored.array.shape)
    if array.ndim == 2 and array.numel():
        array = _matrix(array, stored.layout, path, width, layers)
    elif stored.layout == "columns":
        raise InputError(f"{path} has shape {shape}, and only a matrix has columns. Leave the layout out.")
    if layers and array.shape[1:] == (1, layers * width):
        array = array.reshape(-1, layers, width)
    if array.ndim != 3 or array.shape[-1] != width or 0 in shape:
        layered = f", or (K, {layers}, {width}) by layer" if layers else ""
        raise InputError(
            f"{path} has shape {shape}, but this generator's latents have shape ({width},). "
            f"Save ({width},) for one direction, (K, {width}) for several{layered}."
        )
    if (array == array[:, :1]).all():
        return array[:, :1]
    if array.shape[1] != layers:
        takes = f"({layers}, {width}) by layer" if layers else f"({width},), and it declares no num_layers"
        raise InputError(
            f"{path} has shape {shape}, with layers that differ, but this generator's latents have shape {takes}. "
            "Use directions made for this generator."
        )
    return array


def _read_file(path: Path, generator: Generator, key: str | None, declared: dict[str, Any]) -> Tensor:
    stored, layers = replace(load(path, key), **declared), getattr(generator, "num_layers", None)
    by_layer = layers is not None and layers > 1 and stored.array.shape[-2:] == (layers, generator.latent_dim)
    check_space(path, stored.space or ("w" if by_layer and stored.layout != "rows" else None), generator)
    directions = _arrange(stored, path, generator.latent_dim, layers)
    if stored.layers is not None:
        directions = only_in(stored.layers, directions, path, layers)
    if empty := (directions == 0).flatten(1).all(dim=1).nonzero().flatten().tolist():
        raise InputError(f"Direction {empty[0]} of {path} is all zeros, so it has no direction. Remove it.")
    return directions


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Put `dir2` before `dir10`, whatever the letter case."""
    parts = re.split(r"([0-9]+)", path.stem.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def read(
    path: Path,
    generator: Generator,
    *,
    layout: str | None = None,
    space: str | None = None,
    layers: str | int | None = None,
    key: str | None = None,
) -> Directions | None:
    """Return the editor of all the directions at `path`, or None if it is no direction file and holds none."""
    visible = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    files = sorted(
        (file for file in visible if not file.is_dir() and file.suffix.lower() in SUFFIXES), key=_natural_order
    )
    if not files:
        return None
    if layout is not None and layout not in LAYOUTS:
        raise unknown("layout", str(layout), LAYOUTS)
    options = {"layout": layout, "space": space, "layers": None if layers is None else read_range(layers)}
    declared = {name: value for name, value in options.items() if value is not None}
    parts = [_read_file(file, generator, None if key is None else str(key), declared) for file in files]
    names = [
        file.name if len(part) == 1 else f"{file.name}[{row}]"
        for file, part in zip(files, parts, strict=True)
        for row in range(len(part))
    ]
    depth = max(part.shape[1] for part in parts)
    return Directions(torch.cat([part.expand(-1, depth, -1) for part in parts]).squeeze(1), names)
