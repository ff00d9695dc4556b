"""Grids of generated images with their labels: the strips and the round trip that a run has stored."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...errors import InputError, describe
from ...runs.comparable import Setup
from ...runs.read import RESTORE
from ...runs.schema import pictures_file
from .style import folded

INCHES = 0.8


@dataclass(frozen=True)
class Strip:
    label: str
    captions: list[str]
    frames: NDArray[np.uint8]
    """Shape (len(captions), H, W, 3)."""


def draw(strips: list[Strip], inches: float = INCHES) -> Figure:
    """A strip has its captions above it unless the one before has the same. Text grows with a picture's `inches`."""
    captioned = [
        before is None or before.captions != strip.captions
        for before, strip in zip([None, *strips], strips, strict=False)
    ]
    labels = [folded(strip.label, 18) for strip in strips]
    left = 0.15 + 0.07 * max(len(line) for label in labels for line in label.split("\n"))
    width = left + INCHES * max(len(strip.frames) for strip in strips)
    top = height = (INCHES + 0.03) * len(strips) + 0.3 * sum(captioned)
    zoom = inches / INCHES
    figure = Figure(figsize=(zoom * width, zoom * height))
    for strip, label, has_captions in zip(strips, labels, captioned, strict=True):
        top -= INCHES + 0.03 + 0.3 * has_captions
        panel = figure.add_axes((left / width, top / height, INCHES * len(strip.frames) / width, INCHES / height))
        panel.imshow(
            np.hstack(list(strip.frames)), extent=(0, len(strip.frames), 0, 1), aspect="auto", interpolation="none"
        )
        panel.set_axis_off()
        panel.text(-0.06, 0.5, label, ha="right", va="center", size=8 * zoom)
        for place, caption in enumerate(strip.captions if has_captions else ()):
            panel.text(place + 0.5, 1.04, caption, ha="center", va="bottom", size=7 * zoom)
    return figure


def _stored(folder: Path, label: str) -> dict[str, Any]:
    if not (path := pictures_file(folder, label)).exists():
        return {}
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Delete it to go without. {RESTORE}") from error


def stored_sheets(folder: Path, setup: Setup) -> tuple[dict[str, list[Strip]], list[Strip]]:
    """Return each attribute's strips, and the round trips: one for each method that has it."""
    strips: dict[str, list[Strip]] = {name: [] for name in setup.attributes}
    trips = []
    for label in setup.tested("figures"):
        arrays, shown = _stored(folder, label), setup.shown(label)
        for number, name in enumerate(setup.attributes):
            if f"strip_{number}" in arrays:
                captions = [f"{strength:+g}" if strength else "original" for strength in arrays["strengths"]]
                strips[name].append(Strip(shown, captions, arrays[f"strip_{number}"]))
        if "trip" in arrays:
            edits = zip(arrays["trip_attributes"], arrays["trip_strengths"], strict=True)
            captions = [
                "original",
                *(f"{setup.attributes[number]}\n{strength:+g}" for number, strength in edits),
                "end - start\n(times 4)",
            ]
            frames = arrays["trip"]
            left = np.clip(128 + 4 * (frames[-1].astype(int) - frames[0]), 0, 255).astype(np.uint8)
            trips.append(Strip(shown, captions, np.concatenate([frames, left[None]])))
    return {name: found for name, found in strips.items() if found}, trips
