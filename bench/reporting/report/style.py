"""How every figure looks, and how it is saved."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from ...errors import InputError
from ...files import whole_file

STYLE = {
    "text.parse_math": False,  # A label with two dollars is not a formula.
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "svg.fonttype": "none",
}
FORMATS = {
    ".pdf": {"CreationDate": None},
    ".svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    ".png": {},
    ".jpg": None,
}
MARKERS = "osD^vP*X<>"
LONGEST_LABEL = 28


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. It also sets aside the user's own matplotlibrc."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page shows it in the browser's font.
        yield


def look(number: int) -> dict[str, Any]:
    """A method's colour and marker, which tell it apart in grey too."""
    return {"color": f"C{number % 10}", "marker": MARKERS[(number + number // 10) % len(MARKERS)], "markersize": 3}


def folded(label: str, width: int = LONGEST_LABEL) -> str:
    return "\n".join(label[start : start + width] for start in range(0, len(label), width))


def panels(count: int, across: int, size: tuple[float, float], **options: Any) -> tuple[Figure, list[Any]]:
    """A grid of `count` axes, each of about `size` inches."""
    across = min(across, count)
    down = -(-count // across)
    figure = Figure(figsize=(max(size[0] * across, 4) + 0.5, size[1] * down + 0.8), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    labels: Sequence[str] = [folded(label) for label in handles]
    figure.legend(list(handles.values()), labels, loc="outside right center", frameon=False)
    figure.set_figwidth(figure.get_figwidth() + 0.5 + 0.06 * min(max(map(len, labels), default=0), LONGEST_LABEL))


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--out is {path}. Give a file that ends in one of {', '.join(FORMATS)}.")


def save(figure: Figure, path: Path) -> None:
    with whole_file(path) as scratch:
        figure.savefig(scratch, format=path.suffix.lower()[1:], dpi=160, metadata=FORMATS[path.suffix.lower()])


def as_svg(figure: Figure, name: str) -> str:
    """An element for a page. `name` keeps its clip paths apart from other figures'."""
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(text := io.StringIO(), format="svg", metadata=FORMATS[".svg"])
    return "<svg" + text.getvalue().partition("<svg")[2]
