"""Stage 1: find the index that controls each attribute."""

from functools import partial

import numpy as np
import torch

from ...metrics import edit_errors, intervals
from ...metrics.intervals import NO_FIGURE, Array
from ...scoring.scorer import Cells, Edit
from ..method_run import MethodRun
from .search import Search, Whole


def _clipped(run: MethodRun, scores: dict[str, Array]) -> Array:
    ranges = run.settings.ranges
    return np.stack([found.clip(*ranges.get(name, (-np.inf, np.inf))) for name, found in scores.items()], axis=-1)


def _look(run: MethodRun, indices: Whole, rows: Whole, places: Whole) -> Array:
    cells = Cells(torch.tensor(rows), torch.tensor(indices)[:, None], torch.tensor(run.settings.sweep[places, None]))
    return _clipped(run, run.scores_at(run.pools.search, cells, jpeg=True))


def _search(run: MethodRun, searched: list[int]) -> Search:
    settings, pool, directions = run.settings, run.pools.search, run.editor.object.num_directions
    search = Search(partial(_look, run), settings.sweep, len(pool), directions, list(settings.steps.values()))
    if searched and settings.search == "exhaustive":
        search.sweep(range(directions))
    elif searched:
        search.race(searched, _clipped(run, run.scores(pool, [[]], jpeg=True))[0])
    return search


def _record_contest(run: MethodRun, search: Search, column: int, name: str) -> dict[str, float]:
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


def _mean_shifts(run: MethodRun, indices: range | list[int]) -> torch.Tensor:
    """The unit vector of each index's mean shift of the search pool at t = 1, summed over any layers."""
    pool, shifts = run.pools.search, []
    for index in indices:
        edited = run.scorer.edited(run.editor, pool, Cells.grid(len(pool), [[Edit(index, 1.0)]])).cpu()
        shifts.append((edited.reshape(len(pool), -1, pool.shape[1]) - pool[:, None].cpu()).sum(dim=(0, 1)))
    return torch.nn.functional.normalize(torch.stack(shifts).double())


def match(run: MethodRun, model: MethodRun, indices: dict[str, int]) -> None:
    """For each attribute, take the index whose shift is most nearly parallel to that of `model`'s index."""
    if indices:
        own = _mean_shifts(run, range(run.editor.object.num_directions))
        cosines, best = (_mean_shifts(model, list(indices.values())) @ own.T).abs().max(dim=1)
        run.matched = dict(zip(indices, zip(best.tolist(), cosines.tolist(), strict=True), strict=True))


def identify(run: MethodRun) -> None:
    """Per attribute, take the index with the largest absolute mean covariance, unless it is given or matched."""
    settings = run.settings
    names = list(settings.steps)
    run.found = {name: Edit(index, 1.0) for name, index in run.given.items()}
    searched = [column for column, name in enumerate(names) if name not in {*run.given, *run.matched}]
    search = _search(run, searched)

    estimates, columns = {}, {}
    for column, name in enumerate(names):
        if column in searched and len(search.ranking(column)):
            best, columns[name] = int(search.ranking(column)[0]), _record_contest(run, search, column, name)
        elif name in run.matched and name not in run.given:
            best, columns[name] = run.matched[name][0], {"cosine": run.matched[name][1]}
        else:
            continue
        sweep = run.sweeps[name] = search.scores_of(best)[..., column]
        estimates[name] = intervals.mean(edit_errors.covariance(settings.sweep, sweep), settings.seed)
        run.found[name] = Edit(best, -1.0 if estimates[name].value < 0 else 1.0)
        amounts, latents = settings.sweep.repeat(len(sweep)), np.tile(np.arange(len(sweep)), len(settings.sweep))
        run.keep("identification", name, "sweep", name, sweep.T.ravel(), amounts, latents)

    indices = {name: run.found[name].direction for name in names if name in run.found}
    titles = list(map(str, getattr(run.editor.object, "direction_names", [])))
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
