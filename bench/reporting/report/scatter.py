"""`bench scatter`: one method against another, with a point for each run, such as one for each layer of the mapping."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...errors import InputError
from ...runs.comparable import Setup, sort_runs
from ...runs.csv_files import write_csv
from ...runs.schema import Results
from ..tables.layouts import distance_name
from .style import add_legend, check_format, folded, look, panels, save, styled

ESTIMATE = ("", "_low", "_high")


def _estimates(setup: Setup, label: str) -> dict[tuple[str, str], list[float]]:
    """A method's figures with their intervals, by measure and by what else tells them apart."""
    found = {}
    if row := setup.lookup("dci").get((label,)):
        found["DCI disentanglement", ""] = [row[f"disentanglement{end}"] for end in ESTIMATE]
    for (method, target, strength), row in setup.lookup("fid", "target", "strength").items():
        if method == label:
            measure = f"{distance_name([setup])} ({row['extractor']})"
            found[measure, f"{target} {strength:g}"] = [row["fid"], row["low"], row["high"]]
    return found


def points(runs: Mapping[str, Results], x: str, y: str) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for setup in sort_runs(runs):
        across, up = _estimates(setup, x), _estimates(setup, y)
        if not (both := [key for key in across if key in up and pd.notna([across[key][0], up[key][0]]).all()]):
            raise InputError(
                f"{', '.join(setup.sources)} has neither DCI nor a distance for both '{x}' and '{y}'. "
                f"Its methods are {', '.join(setup.methods)}; give --x and --y two that ran with --tests dci or fid."
            )
        for key in both:
            names = {
                "run": ", ".join(setup.sources),
                "generator": setup.name_of("generator"),
                "measure": key[0],
                "edit": key[1],
            }
            columns = [axis + end for axis in "xy" for end in ESTIMATE]
            rows.append(names | dict(zip(columns, across[key] + up[key], strict=True)))
    return pd.DataFrame(rows)


def _draw(rows: pd.DataFrame, x: str, y: str) -> Figure:
    by_measure, runs = rows.groupby("measure", sort=False), list(rows["run"].unique())
    (figure, axes), handles = panels(by_measure.ngroups, 2, (3.0, 2.4)), {}
    for panel, (measure, part) in zip(axes, by_measure, strict=True):
        for run, own in part.groupby("run", sort=False):
            bars = {
                f"{axis}err": [(own[axis] - own[f"{axis}_low"]).abs(), (own[f"{axis}_high"] - own[axis]).abs()]
                for axis in "xy"
            }
            handles[str(run)] = panel.errorbar(
                own["x"], own["y"], **bars, linestyle="", elinewidth=0.6, **look(runs.index(run))
            )[0]
        limits = (min(panel.get_xlim()[0], panel.get_ylim()[0]), max(panel.get_xlim()[1], panel.get_ylim()[1]))
        panel.plot(limits, limits, color="black", linewidth=0.6)
        better = "above" if str(measure).startswith("DCI") else "below"
        panel.set(xlim=limits, ylim=limits, aspect="equal", xlabel=folded(x), ylabel=folded(y))
        panel.set_title(f"{measure}\n{folded(y)} is better {better} the line")
    add_legend(figure, handles)
    return figure


def write_scatter(runs: Mapping[str, Results], x: str, y: str, path: Path) -> Path:
    """Write the plot, and its points to the CSV file that is returned."""
    check_format(path)
    rows, table = points(runs, x, y), path.with_name(f"{path.stem}.points.csv")
    with styled():
        save(_draw(rows, x, y), path)
    write_csv(table, rows)
    return table
