"""Plots of one run's figures. Each is None if the run has nothing for it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...paper import is_severe
from ...runs.comparable import Setup
from ..tables.layouts import distance_name
from .style import add_legend, folded, look, panels

HOTTEST = 150


def side_effects(setup: Setup) -> Figure | None:
    if (rows := setup.frames["side_effects"]).empty:
        return None
    names, by_method = setup.attributes, rows.groupby("method", sort=False)
    side = 0.9 + 0.27 * len(names)
    figure, axes = panels(by_method.ngroups, 3, (side, side))
    for panel, (label, own) in zip(axes, by_method, strict=True):
        errors = own.pivot(index="target", columns="attribute", values="error").reindex(index=names, columns=names)
        values = np.where(np.eye(len(names)), np.nan, errors)
        mesh = panel.pcolormesh(values, cmap="OrRd", vmin=0, vmax=HOTTEST, edgecolors="white", linewidth=0.5)
        for (row, column), value in np.ndenumerate(errors.to_numpy()):
            severe = row != column and is_severe(value)
            ink = {
                "color": "white" if severe else "grey" if row == column else "black",
                "weight": "bold" if severe else "normal",
            }
            panel.text(
                column + 0.5,
                row + 0.5,
                "-" if np.isnan(value) else f"{value:.0f}",
                ha="center",
                va="center",
                size=7,
                **ink,
            )
        ticks = np.arange(len(names)) + 0.5
        panel.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor")
        panel.set_yticks(ticks, names)
        panel.set(title=folded(setup.shown(str(label))), aspect="equal", ylim=(len(names), 0), frame_on=False)
        panel.tick_params(length=0)
    figure.colorbar(mesh, ax=axes, shrink=0.6, extend="max", label="side effect [%]")
    figure.supylabel("edited attribute")
    figure.supxlabel("attribute that moves")
    return figure


def _against_strength(setup: Setup, rows: pd.DataFrame, column: str, title: str, rest: Any) -> Figure | None:
    """A panel for each attribute and a line for each method. `rest` gives the figure of no edit from a line's rows."""
    if rows.empty:
        return None
    targets = [name for name in setup.attributes if name in set(rows["target"])]
    (figure, axes), handles = panels(len(targets), 3, (2.1, 1.8), sharey=True), {}
    for panel, target in zip(axes, targets, strict=True):
        for number, label in enumerate(setup.methods):
            if (own := rows[(rows["method"] == label) & (rows["target"] == target)]).empty:
                continue
            start = pd.DataFrame([{"strength": 0.0, column: rest(own), "low": rest(own), "high": rest(own)}])
            line = pd.concat([own, start]).sort_values("strength")
            (handles[setup.shown(label)],) = panel.plot(line["strength"], line[column], linewidth=1, **look(number))
            panel.fill_between(
                line["strength"], line["low"], line["high"], color=look(number)["color"], alpha=0.12, linewidth=0
            )
        panel.set_title(target)
    figure.supxlabel("edit strength (0.1 is one step)")
    figure.supylabel(title)
    add_legend(figure, handles)
    return figure


def identity(setup: Setup) -> Figure | None:
    return _against_strength(setup, setup.frames["curves"], "error", "identity error [%]", lambda _: 0.0)


def distances(setup: Setup) -> Figure | None:
    if not setup.tested("fid"):
        return None
    title = f"{distance_name([setup])} ({setup.name_of('features')})"
    return _against_strength(setup, setup.frames["fid"], "fid", title, lambda rows: rows["floor"].iloc[0])


def covariances(setup: Setup) -> Figure | None:
    if (rows := setup.frames["search"]).empty:
        return None
    labels, winners = list(rows["method"].unique()), setup.lookup("identification", "attribute")
    names = [name for name in setup.attributes if name in set(rows["attribute"])]
    figure, axes = panels(len(labels) * len(names), len(names), (1.5, 1.05), sharey="col")
    for panel, (label, name) in zip(axes, ((label, name) for label in labels for name in names), strict=True):
        own = rows[(rows["method"] == label) & (rows["attribute"] == name)]
        panel.vlines(own["index"], 0, own["covariance"], color="0.55", linewidth=min(40 / max(len(own), 1), 2) + 0.2)
        if len(own):
            index, value = (winners[label, name][key] for key in ("index", "covariance"))
            panel.plot([index, index], [0, value], color="C3", linewidth=1.2, marker="o", markersize=3, markevery=[1])
            panel.annotate(str(index), (index, value), (4, 0), textcoords="offset points", color="C3", va="center")
        panel.set(
            title=name if label == labels[0] else "", ylabel=folded(setup.shown(label), 14) if name == names[0] else ""
        )
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.margins(0.08, 0.15)
        panel.tick_params(labelsize=6)
    figure.supxlabel("index")
    figure.supylabel("covariance of amount and score")
    return figure
