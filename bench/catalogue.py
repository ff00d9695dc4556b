"""What is installed, and the weight files that it needs. Nothing is built to find out."""

import inspect
from collections.abc import Sequence
from importlib.metadata import EntryPoint

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .errors import describe, unknown
from .specs import Kind, registered
from .weights import WeightFile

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
    """Return the files that the named components and their defaults need; without names, those of all."""
    points = {name: point for kind in OPTIONS for name, point in registered(kind).items()}
    files: list[WeightFile] = []
    for name in names or points:
        if name not in points:
            raise unknown("name", name, points)
        factory = points[name].load()
        defaults = [getattr(factory, member, None) for member in ("default_predictors", "default_features")]
        for needed in [factory, *(points[default].load() for default in defaults if default in points)]:
            files += getattr(needed, "weight_files", ())
    return list(dict.fromkeys(files))
