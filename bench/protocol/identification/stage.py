"""Stage 1: find the index that controls each attribute."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...edits import Cells, Edit
from ...metrics import edit_errors, intervals
from ...metrics.intervals import NO_FIGURE, Array
from ..declarations import COUNT, EXACT, INTERVAL, NUMBER, TEXT, WHOLE, Stage, Table, Tolerance
from .search import Search, Whole

if TYPE_CHECKING:
    from ..method_run import MethodRun


def _clipped(run: "MethodRun", scores: Array) -> Array:
    ranges = [run.settings.score_ranges.get(name, (-np.inf, np.inf)) for name in run.settings.attributes]
    return scores.clip(*np.array(ranges).T)


def _look(run: "MethodRun", indices: Whole, rows: Whole, places: Whole) -> Array:
    cells = Cells.single(rows, indices, run.settings.sweep[places])
    return _clipped(run, run.read_cells(run.pools.search, cells, run.stored_scores))


def _search(run: "MethodRun", searched: list[int]) -> Search:
    settings, pool, directions = run.settings, run.pools.search, run.editor.object.num_directions
    search = Search(partial(_look, run), settings.sweep, len(pool), directions, list(settings.steps.values()))
    if searched and settings.search == "exhaustive":
        search.sweep(range(directions))
    elif searched:
        search.race(searched, _clipped(run, run.read(pool, [], run.stored_scores)))
    return search


def _record_contest(run: "MethodRun", search: Search, column: int, name: str) -> dict[str, float]:
    """Fill `search.csv`, and return the runner-up's columns."""
    for index, images in enumerate(search.images):
        estimate = NO_FIGURE._replace(value=search.covariance[index, column], n=search.counted[index, column])
        more = {"standard_error": search.error[index, column], "images": images}
        run.record("search", "covariance", estimate, attribute=name, index=index, **more)
    best, *others = search.ranking(column)
    if not others or not search.covariance[best, column]:
        return {}
    first, second = search.covariance[[best, others[0]], column]
    return {"runner_up": others[0], "runner_up_covariance": second, "margin": max(1 - abs(second / first), 0.0)}


def _mean_shifts(run: "MethodRun", indices: range | list[int]) -> Array:
    """The unit vector of each index's mean shift of the search pool at t = 1, summed over any layers."""
    pool, shifts = run.pools.search, []
    for index in indices:
        edited = run.scorer.edited(run.editor, pool, Cells.grid(len(pool), [[Edit(index, 1.0)]])).cpu()
        shifts.append((edited.reshape(len(pool), -1, pool.shape[1]) - pool[:, None].cpu()).sum(dim=(0, 1)).double())
    found = np.stack(shifts)
    return found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-12)


def _match(run: "MethodRun") -> dict[str, tuple[int, float]]:
    """For each attribute, take the index whose shift is most nearly parallel to that of `model`'s index."""
    if not run.model or not run.model.found:
        return {}
    own = _mean_shifts(run, range(run.editor.object.num_directions))
    cosines = np.abs(_mean_shifts(run.model, [edit.direction for edit in run.model.found.values()]) @ own.T)
    return {name: (int(row.argmax()), float(row.max())) for name, row in zip(run.model.found, cosines, strict=True)}


def identify(run: "MethodRun") -> None:
    """Per attribute, take the index with the largest absolute mean covariance, unless it is given or matched."""
    settings = run.settings
    names, matched = list(settings.steps), _match(run)
    run.found = {name: Edit(index, 1.0) for name, index in run.given.items()}
    searched = [column for column, name in enumerate(names) if name not in {*run.given, *matched}]
    search = _search(run, searched)

    estimates, columns = {}, {}
    for column, name in enumerate(names):
        if column in searched and len(search.ranking(column)):
            best, columns[name] = int(search.ranking(column)[0]), _record_contest(run, search, column, name)
        elif name in matched and name not in run.given:
            best, columns[name] = matched[name][0], {"cosine": matched[name][1]}
        else:
            continue
        sweep = run.sweeps[name] = search.scores_of(best)[..., column]
        estimates[name] = intervals.mean(edit_errors.covariance(settings.sweep, sweep), settings.seed)
        run.found[name] = Edit(best, -1.0 if estimates[name].value < 0 else 1.0)
        amounts, latents = settings.sweep.repeat(len(sweep)), np.tile(np.arange(len(sweep)), len(settings.sweep))
        run.samples.keep(("identification", name, "sweep", name), sweep.T.ravel(), amounts, latents)

    indices = {name: run.found[name].direction for name in names if name in run.found}
    titles = list(map(str, run.editor.traits.direction_names))
    for name in names:
        run.record(
            "identification",
            "covariance",
            estimates.get(name, NO_FIGURE),
            attribute=name,
            index=indices.get(name),
            shared_with="+".join(other for other in indices if other != name and indices[other] == indices.get(name)),
            direction=titles[indices[name]] if titles and name in indices else "",
            **columns.get(name, {}),
        )


IDENTIFICATION = Stage(
    name="identification",
    measure=identify,
    tables=[
        Table(
            name="identification",
            columns={
                "attribute": TEXT,
                "index": WHOLE,
                "covariance": NUMBER,
                **INTERVAL,
                "shared_with": TEXT,
                "direction": TEXT,
                "runner_up": WHOLE,
                "runner_up_covariance": NUMBER,
                "margin": NUMBER,
                "cosine": NUMBER,
            },
            keys=["attribute"],
            tolerances={
                "index": EXACT,
                "n": EXACT,
                **dict.fromkeys(["covariance", "low", "high"], Tolerance(1e-6, 0.01)),
            },
        ),
        Table(
            name="search",
            columns={
                "attribute": TEXT,
                "index": WHOLE,
                "covariance": NUMBER,
                "n": COUNT,
                "standard_error": NUMBER,
                "images": WHOLE,
            },
            keys=["attribute", "index"],
        ),
    ],
    cost=lambda settings, indices: settings.search_samples * (2 * indices + min(7, indices) * len(settings.sweep)),
    bound=["search", "search_samples", "sweep_range", "sweep_step"],
    needs_edits=False,
)
