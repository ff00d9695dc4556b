"""Draw figures that were measured at several strengths, with a line for each method."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...runs.comparable import Setup
from ..tables.layouts import distance_name
from .style import add_legend, folded, look, pages, panels

PANEL_HEIGHT = 1.1


def _targets(setup: Setup, rows: pd.DataFrame) -> list[str]:
    return [name for name in setup.attributes if name in set(rows["target"])]


def _lines(setup: Setup, rows: pd.DataFrame, target: str) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Yield the label, the rows and the look of each method that has rows for a target."""
    for number, label in enumerate(setup.methods):
        own = rows[(rows["method"] == label) & (rows["target"] == target)]
        if len(own):
            yield setup.shown(label), own, look(number)


def _with_no_edit(rows: pd.DataFrame, **figures: float) -> pd.DataFrame:
    """Add the point at strength 0, and put the rows in the order of their strengths."""
    return pd.concat([rows, pd.DataFrame([{"strength": 0.0, **figures}])]).sort_values("strength")


def distances(setup: Setup) -> list[Figure]:
    """Draw the Fréchet distance against the strength, in a panel for each attribute."""
    rows, figures = setup.frames["fid"].dropna(subset="fid"), []
    for targets in pages(_targets(setup, rows), 2, PANEL_HEIGHT):
        figure, axes = panels(len(targets), 2, PANEL_HEIGHT, sharey=True)
        handles = {}
        for panel, target in zip(axes, targets, strict=True):
            for label, own, style in _lines(setup, rows, target):
                floor = own["floor"].iloc[0]
                line = _with_no_edit(own, fid=floor, low=floor, high=floor)
                (handles[label],) = panel.plot(line["strength"], line["fid"], linewidth=0.8, **style)
                panel.fill_between(line["strength"], line["low"], line["high"], color=style["color"], alpha=0.12, lw=0)
            panel.set_title(folded(target))
            panel.xaxis.set_major_locator(MaxNLocator(4))
        figure.supxlabel("edit strength (0.1 is one step)")
        figure.supylabel(folded(f"{distance_name([setup])} ({setup.name_of('features')})"))
        add_legend(figure, handles)
        figures.append(figure)
    return figures
