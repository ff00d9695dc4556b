"""What is installed, and the weight files that it needs. Nothing is built to find out."""

import inspect
from collections.abc import Sequence
from importlib.metadata import EntryPoint
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import InputError, describe, unknown
from ..loading.specs import Kind, registered
from ..weights.lookup import WeightFile

OPTIONS: dict[Kind, str] = {
    "generator": "--gan",
    "method": "--method",
    "predictors": "--predictors",
    "features": "--features",
}


def _describe(point: EntryPoint) -> tuple[str, str]:
    try:
        factory = point.load()
    except Exception as error:  # One broken package must not hide the others.
        return "", f"Cannot be imported: {describe(error)}"
    files = getattr(factory, "weight_files", ())
    state = "none needed" if not files else "present" if all(file.find() for file in files) else "to download"
    state = "by generator" if hasattr(factory, "weight_files_for") else state
    return state, (inspect.getdoc(factory) or "").partition("\n")[0]


def show() -> None:
    table = Table(box=None, pad_edge=False)
    for title in ("Option", "Name", "Weights", ""):
        table.add_column(title, no_wrap=bool(title))
    for kind, option in OPTIONS.items():
        for name, point in registered(kind).items():
            table.add_row(*map(Text, (option, name, *_describe(point))))
    Console().print(table)


def weight_files(names: Sequence[str]) -> list[WeightFile]:
    """Return the files that the named components and their defaults need."""
    points = [(name, point) for kind in OPTIONS for name, point in registered(kind).items()]

    def factory(name: str) -> Any:
        if not (found := [point for known, point in points if known == name]):
            raise unknown("name", name, dict(points))
        return found[0].load()

    named = [factory(name) for name in names or ["stylegan2-draft"]]
    defaults = [getattr(each, member, None) for each in named for member in ("default_predictors", "default_features")]
    files: list[WeightFile] = []
    for needed in [*named, *(factory(name) for name in defaults if name in dict(points))]:
        files += getattr(needed, "weight_files", ())
        if hasattr(needed, "weight_files_for"):
            if not (published := [file for other in named for file in needed.weight_files_for(other)]):
                raise InputError("A published editor belongs to a generator. Name one too, as in: bench fetch proggan")
            files += published
    return list(dict.fromkeys(files))
