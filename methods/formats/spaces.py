"""Refuse to apply an editor of Z to latents of W, or the other way round."""

from pathlib import Path
from typing import Any

from bench.errors import InputError, unknown


def check_space(path: Path, space: str | None, generator: Any) -> None:
    """Either side may not know its space, and is then taken on trust."""
    if space is None:
        return
    if (space := str(space).lower()) not in ("w", "z"):
        raise unknown("space", space, ["w", "z"])
    theirs = str(getattr(generator, "space", None)).lower()
    if (theirs in ("w", "z") or theirs.startswith("layer ")) and theirs != space:
        is_styled = getattr(generator, "gan_type", None) == "StyleGAN2"
        remedy = f"Add :space={space} to --gan" if is_styled else "Use the generator it was made for"
        own = f"; or, if it does belong to {theirs.upper()}, add :space={theirs} to its own spec" * (len(theirs) == 1)
        raise InputError(
            f"{path} edits latents of {space.upper()}, and the generator is being edited in {theirs.capitalize()}. "
            f"{remedy}{own}."
        )
