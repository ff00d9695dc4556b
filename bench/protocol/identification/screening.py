"""Run the default search: screen many indices by gradients where that saves images, and then race."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from .evidence import Evidence
from .looks import Looks
from .race import LEAST_LATENTS, Race

if TYPE_CHECKING:
    from ..method_run import MethodRun

LEAST_GRADIENTS, MOST_GRADIENTS = 24, 64
"""The gradient of a score at one latent is mostly roughness. With too few latents it screens poorly."""
MOST_GLANCED = 256
"""Up to this many indices, each also gets one look, which shows an effect that sets in only along the way."""
BY_GRADIENT, BY_GLANCE = 10, 2


def _fields(looks: Looks, race: Race, columns: dict[str, int]) -> dict[int, list[int]]:
    """Choose the indices that enter the race for each attribute."""
    indices = np.arange(looks.run.editor.object.num_directions)
    # A latent's gradients cost one image and a backward pass of two for each attribute. They may take half the images
    # of a first look at every index.
    latents = min(ceil(2 * len(indices) / (1 + 2 * len(columns))), race.latents, MOST_GRADIENTS)
    predicted = looks.predicted(indices, latents, list(columns)) if latents >= LEAST_GRADIENTS else None
    if predicted is None:
        return dict.fromkeys(columns.values(), indices.tolist())
    is_glanced = len(indices) <= MOST_GLANCED
    glanced = indices.tolist() if is_glanced else []
    race.extend(glanced, 1)
    fields = {}
    for column, slopes in zip(columns.values(), predicted.T, strict=True):
        glances = np.nan_to_num([race.per_length(index, column, 1)[0] for index in glanced])
        by_gradient = np.argsort(-np.abs(slopes), kind="stable")[: BY_GRADIENT if is_glanced else 2 * BY_GRADIENT]
        by_glance = np.argsort(-np.abs(glances), kind="stable")[:BY_GLANCE]
        fields[column] = sorted({*by_gradient.tolist(), *by_glance.tolist()})
    return fields


def search_by_race(looks: Looks, names: list[str]) -> dict[str, Evidence]:
    run: MethodRun = looks.run
    race = looks.race()
    columns = {name: run.scorer.networks.attributes.index(name) for name in names}
    finals = race.finals(_fields(looks, race, columns))
    images = {index: 2 * len(lengths) for index, lengths in race.lengths.items()}
    results = {}
    for name, column in columns.items():
        if column not in finals:
            continue
        finalists, contest = finals[column]
        scale = run.settings.covariance_per_slope(name)
        covariances = {index: scale * race.per_length(index, column) for index in sorted(race.slopes)}
        winner = finalists[contest.winner]
        others = [index for index in covariances if index != winner and np.isfinite(covariances[index]).any()]
        # An estimate from a glance may be large by luck, so those that raced for longer come first.
        runner_up = max(
            others,
            key=lambda index: (index in finalists, images[index] >= LEAST_LATENTS, abs(np.nanmean(covariances[index]))),
            default=None,
        )
        tied_with = [finalists[place] for place in contest.tied if place != contest.winner]
        chances = dict(zip(finalists, contest.chances.tolist(), strict=True))
        results[name] = Evidence(winner, covariances, images, runner_up, tied_with, chances)
    return results
