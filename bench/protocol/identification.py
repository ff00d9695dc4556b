"""Stage 1: find the index that controls each attribute."""

import numpy as np

from .. import metrics
from ..metrics import NO_FIGURE, Array
from ..scorer import Edit
from .trial import Trial


def sweep(trial: Trial, index: int) -> dict[str, Array]:
    """Return each attribute's scores along one index, shape (latents, amounts)."""
    chains = [[Edit(index, amount)] for amount in trial.settings.sweep]
    found = trial.scores(trial.pools.search, chains, jpeg=True)
    return {name: scores.T.clip(*trial.settings.ranges.get(name, (-np.inf, np.inf))) for name, scores in found.items()}


def search_exhaustively(trial: Trial) -> dict[str, Array]:
    """Return each attribute's covariances with every index, shape (indices, latents)."""
    amounts = trial.settings.sweep
    rows = [
        {name: metrics.covariance(amounts, scores) for name, scores in sweep(trial, index).items()}
        for index in range(trial.editor.object.num_directions)
    ]
    return {name: np.stack([row[name] for row in rows]) for name in trial.settings.steps}


def identify(trial: Trial) -> None:
    """Per attribute, take the index with the largest absolute mean covariance, unless the user gave one."""
    settings = trial.settings
    trial.found = {name: Edit(index, 1.0) for name, index in trial.given.items()}
    searched = [name for name in settings.steps if name not in trial.given]
    covariances = search_exhaustively(trial) if searched else {}

    estimates = {}
    for name in searched:
        scored = np.isfinite(covariances[name]).sum(axis=1)
        if not scored.any():
            continue
        means = np.nansum(covariances[name], axis=1) / np.where(scored, scored, np.nan)
        for index, (value, count) in enumerate(zip(means, scored, strict=True)):
            trial.record("search", "covariance", NO_FIGURE._replace(value=value, n=count), attribute=name, index=index)
        best = int(np.nanargmax(np.abs(means)))
        trial.found[name] = Edit(best, -1.0 if means[best] < 0 else 1.0)
        estimates[name] = metrics.mean(covariances[name][best], settings.seed)
        for amount, scores in zip(settings.sweep, sweep(trial, best)[name].T, strict=True):
            trial.keep("identification", name, "sweep", name, scores, amount)

    indices = {name: trial.found[name].direction for name in settings.steps if name in trial.found}
    names = list(map(str, getattr(trial.editor.object, "direction_names", [])))
    for name in settings.steps:
        trial.record(
            "identification",
            "covariance",
            estimates.get(name, NO_FIGURE),
            attribute=name,
            index=indices.get(name),
            shared_with="+".join(other for other in indices if other != name and indices[other] == indices.get(name)),
            direction=names[indices[name]] if names and name in indices else "",
        )
