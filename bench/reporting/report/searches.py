"""Draw what the search saw: each index's covariance with each attribute."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...runs.comparable import Setup
from .style import PAGE, SMALL, folded, pages, panels

MOST_WITH_PANELS = 10
"""Up to so many attributes, each has a panel of its own. Beyond that, each is a row of a heat map."""
ACROSS, PANEL_HEIGHT, ROW_HEIGHT = 3, 0.85, 0.115
CHOSEN = "C3"


def _draw_stems(panel: Axes, rows: pd.DataFrame, chosen: int | None) -> None:
    thickness = min(30 / len(rows), 2) + 0.2
    panel.vlines(rows["index"], 0, rows["covariance"], color="0.55", linewidth=thickness)
    for index, value in rows.loc[rows["index"] == chosen, ["index", "covariance"]].itertuples(index=False):
        panel.plot([index, index], [0, value], color=CHOSEN, linewidth=1.2, marker="o", markersize=2.5, markevery=[1])
        label = panel.annotate(str(index), (index, value), (3, 0), textcoords="offset points", size=SMALL)
        label.set(color=CHOSEN, va="center", in_layout=False)
    panel.xaxis.set_major_locator(MaxNLocator(2, integer=True))
    panel.yaxis.set_major_locator(MaxNLocator(2))
    panel.margins(0.08, 0.15)


def _as_panels(setup: Setup, rows: pd.DataFrame, chosen: dict[tuple[str, str], int]) -> list[Figure]:
    searches = {
        (str(label), str(name)): own for (label, name), own in rows.groupby(["method", "attribute"], sort=False)
    }
    figures = []
    for keys in pages(list(searches), ACROSS, PANEL_HEIGHT):
        figure, axes = panels(len(keys), ACROSS, PANEL_HEIGHT)
        for panel, (label, name) in zip(axes, keys, strict=True):
            _draw_stems(panel, searches[label, name], chosen.get((label, name)))
            panel.set_title(f"{folded(setup.shown(label), 16)}\n{folded(name, 16)}", size=SMALL)
        figure.supxlabel("index")
        figure.supylabel("covariance of amount and score")
        figures.append(figure)
    return figures


def _as_heat_maps(setup: Setup, label: str, rows: pd.DataFrame, chosen: dict[tuple[str, str], int]) -> list[Figure]:
    sizes = rows.pivot(index="attribute", columns="index", values="covariance").abs()
    sizes = sizes.reindex(columns=range(rows["index"].max() + 1))
    figures = []
    for names in pages(list(rows["attribute"].unique()), 1, ROW_HEIGHT):
        figure, (panel,) = panels(1, 1, 0.4 + ROW_HEIGHT * len(names), PAGE)
        shares = sizes.loc[names].div(sizes.loc[names].max(axis=1), axis=0)
        image = panel.imshow(shares, cmap="Greys", vmin=0, vmax=1, aspect="auto", interpolation="none")
        winners = [chosen.get((label, name), float("nan")) for name in names]
        panel.plot(winners, range(len(names)), "o", color=CHOSEN, markersize=2.5)
        panel.set_yticks(range(len(names)), names)
        panel.set(title=setup.shown(label), xlabel="index")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(image, aspect=40, pad=0.02, label="size of the covariance, against the row's largest")
        figures.append(figure)
    return figures


def covariances(setup: Setup) -> list[Figure]:
    """Draw every search that had several indices to choose from."""
    rows = setup.frames["search"].dropna(subset="covariance")
    rows = rows[rows.groupby(["method", "attribute"])["index"].transform("size") > 1]
    identified = setup.frames["identification"].dropna(subset="index")
    chosen = {(row["method"], row["attribute"]): int(row["index"]) for row in identified.to_dict("records")}
    if len(setup.attributes) <= MOST_WITH_PANELS:
        return _as_panels(setup, rows, chosen)
    by_method = rows.groupby("method", sort=False)
    return [figure for label, own in by_method for figure in _as_heat_maps(setup, str(label), own, chosen)]
