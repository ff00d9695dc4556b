"""A user's reference for the Fréchet distance: a folder of images, or a file of their statistics."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from rich.console import Console
from rich.progress import track
from torch import Tensor

from ..errors import InputError, describe
from ..files import files_under, sha256, whole_file
from ..metrics.distances import Gaussian
from ..weights import checkpoints

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")
KEPT_FEATURES = 10_000
"""KID needs features themselves, and gets those of at most this many images, evenly spread."""
INCEPTION_WIDTH = 2048
FORMAT_VERSION = 1
TOLERANCE = 1e-3
REMAKE = "Give the folder of images, or make the file with `bench statistics` and the same --features."

Embed = Callable[[Tensor], NDArray[np.floating]]


@dataclass(frozen=True)
class Reference:
    gaussian: Gaussian
    features: NDArray[np.floating] | None
    count: int
    """Of images. 0 if the file does not say."""
    digest: str
    image_shape: tuple[int, ...] = ()


def _read_image(path: Path, channels: int) -> Tensor:
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # Converting 16 bits would clip them.
                image = Image.fromarray((np.array(image) / 257).round().astype(np.uint8))
            pixels = np.atleast_3d(np.array(image.convert("L" if channels == 1 else "RGB")))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the reference image {path} ({describe(error)}). Repair or remove it.") from error
    return torch.from_numpy(pixels).permute(2, 0, 1) / 127.5 - 1


def _batches(images: Iterator[Tensor], size: int) -> Iterator[Tensor]:
    for _, alike in groupby(images, key=lambda image: image.shape):
        while batch := list(islice(alike, size)):
            yield torch.stack(batch)


def from_images(folder: Path, embed: Embed, batch_size: int, channels: int = 3) -> Reference:
    """Read every image under `folder`, apart from hidden ones. Memory does not grow with their number."""
    paths = [
        path
        for path in sorted(files_under(folder))
        if path.suffix.lower() in IMAGE_SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    if len(paths) < 2:
        raise InputError(f"{folder} holds {len(paths)} image(s) ({', '.join(IMAGE_SUFFIXES)}). A reference needs two.")
    shown = track(paths, "Reference images", console=Console(stderr=True), transient=True)
    seen, count, stride, kept = 0, 0, -(-len(paths) // KEPT_FEATURES), []
    origin: Any = None
    total: Any = 0.0
    products: Any = 0.0
    for images in _batches((_read_image(path, channels) for path in shown), batch_size):
        rows, shape = embed(images), images.shape[1:]
        kept.append(rows[-seen % stride :: stride])
        seen += len(rows)
        if len(rows := rows[np.isfinite(rows).all(axis=1)].astype(np.float64)):
            origin = rows[0] if origin is None else origin  # Sums about a member lose no digits.
            count, total = count + len(rows), total + (rows - origin).sum(axis=0)
            products += (rows - origin).T @ (rows - origin)
    if count < 2:
        raise InputError(f"The extractor could read only {count} of the images in {folder}. A reference needs two.")
    covariance = (products - np.outer(total, total) / count) / (count - 1)
    digest = hashlib.sha256(" ".join(sorted(map(sha256, paths))).encode()).hexdigest()
    return Reference(Gaussian.of(origin + total / count, covariance), np.concatenate(kept), count, digest, shape)


def _entries(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() != ".npz":
        stored = checkpoints.load(path)
        return stored if isinstance(stored, Mapping) else {}
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except Exception as error:  # What a damaged file raises depends on where the damage is.
        raise InputError(f"Cannot read {path} ({describe(error)}). {REMAKE}") from error


def _probe(embed: Embed, shape: Any) -> NDArray[np.floating]:
    """An extractor is known by its features of one fixed picture."""
    waves = torch.arange(int(np.prod(shape)), dtype=torch.float64).pow(1.5).sin()
    return np.nan_to_num(embed(waves.float().reshape(1, *map(int, shape)))[0])


def _other_extractor(path: Path, entries: Mapping[str, Any], extractor: Mapping[str, Any], embed: Embed) -> str | None:
    """Other tools' files do not name their extractor, but 2,048 features are those of Inception."""
    width = np.size(entries.get("mu", entries.get("mean")))
    if "probe" in entries and entries["probe"].any():  # A face recogniser gives none for the fixed picture.
        stored, found = entries["probe"], _probe(embed, entries["image_shape"])
        same = stored.shape == found.shape and np.linalg.norm(stored - found) <= TOLERANCE * np.linalg.norm(stored)
        return None if same else f"'{entries['extractor']}', which gives other features"
    if "extractor" in entries:
        return None if str(entries["extractor"]) == extractor["name"] else f"'{entries['extractor']}'"
    if width == INCEPTION_WIDTH and extractor.get("distance") != "FID":
        return "Inception, to judge by its 2,048 features"
    return (
        "clean-fid's own resize, to judge by its name" if width == INCEPTION_WIDTH and "_clean_" in path.name else None
    )


def from_file(path: Path, extractor: Mapping[str, Any], embed: Embed, width: int) -> Reference:
    """`extractor` is the run's record of its extractor, whose features have `width` values."""
    entries = _entries(path)
    if int(entries.get("format_version", 1)) > FORMAT_VERSION:
        raise InputError(f"{path} was made by a later release. Upgrade latent-edit-bench.")
    keys = next((pair for pair in [("mu", "sigma"), ("mean", "cov")] if set(pair) <= entries.keys()), None)
    if keys is None:
        raise InputError(f"{path} holds no statistics: neither mu and sigma, nor mean and cov. {REMAKE}")
    mean, covariance = np.asarray(entries[keys[0]], np.float64).ravel(), np.asarray(entries[keys[1]], np.float64)
    if covariance.shape != 2 * mean.shape or not np.isfinite(mean.sum() + covariance.sum()):
        raise InputError(f"{path} holds no finite covariance for its {len(mean)} means. {REMAKE}")
    other = _other_extractor(path, entries, extractor, embed)
    if other or len(mean) != width:
        raise InputError(
            f"{path} was made with another extractor ({other or f'one of {len(mean)} features, not {width}'}) than "
            f"this run's '{extractor['name']}', so a distance to it would mean nothing. {REMAKE}"
        )
    features = entries.get("features") if "probe" in entries else None
    return Reference(Gaussian.of(mean, covariance), features, int(entries.get("count", 0)), sha256(path))


def write_statistics(path: Path, reference: Reference, extractor: str, embed: Embed) -> None:
    """`mu` and `sigma` are what pytorch-fid reads too."""
    mean, root = reference.gaussian
    assert reference.features is not None
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            format_version=FORMAT_VERSION,
            mu=mean,
            sigma=root.T @ root,
            features=reference.features,
            count=reference.count,
            extractor=extractor,
            image_shape=reference.image_shape,
            probe=_probe(embed, reference.image_shape),
        )
