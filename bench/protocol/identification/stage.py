"""The first stage: give each attribute an index, by a search unless the index is given, declared or matched."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import EditorError
from ...metrics.intervals import NO_FIGURE, Array, mean
from ..declarations import COUNT, EXACT, INTERVAL, NUMBER, TEXT, WHOLE, Stage, Table, Tolerance
from . import exhaustive
from .evidence import Candidate, Evidence
from .looks import Looks
from .matching import matched_indices
from .race import LEAST_LATENTS
from .screening import search_by_race

if TYPE_CHECKING:
    from ..method_run import MethodRun
    from ..settings import Settings

LEAST_CHANCE = 0.003
MOST_RIVALS = 2


def _mean(values: Array) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _without_search(run: "MethodRun", looks: Looks, name: str, index: int) -> Evidence:
    """Measure the covariance of an index that is not in doubt. It tells the normalisation where to start."""
    settings, race = run.settings, looks.race()
    if not settings.is_raced and name not in run.given:
        return Evidence(index, {index: exhaustive.covariances(run, index)[settings.attributes.index(name)]})
    if settings.is_raced:
        # An editor need not work at the amounts of a search that it is spared. The normalisation then starts from zero.
        with suppress(EditorError):
            race.extend([index], min(LEAST_LATENTS, race.latents))
            slopes = race.per_length(index, run.scorer.networks.attributes.index(name))
            return Evidence(index, {index: settings.covariance_per_slope(name) * slopes})
    return Evidence(index, {index: np.array([np.nan])})


def _candidates(run: "MethodRun", looks: Looks, name: str, evidence: Evidence) -> list[Candidate]:
    """List the chosen index, and after it those that another seed might have chosen."""
    likely = [index for index, chance in evidence.chances.items() if chance >= LEAST_CHANCE and index != evidence.index]
    indices = [evidence.index, *sorted(likely, key=lambda index: -evidence.chances[index])[:MOST_RIVALS]]
    units = [looks.known_units.get(index, 1.0) for index in indices]
    scale = run.settings.covariance_per_slope(name)
    slopes = np.nan_to_num([_mean(evidence.covariances[index]) / scale for index in indices])
    chances = [evidence.chances.get(index, 1.0) for index in indices]
    return [Candidate(*each) for each in zip(indices, units, slopes.tolist(), chances, strict=True)]


def _record_search(run: "MethodRun", name: str, evidence: Evidence) -> dict[str, Any]:
    """Fill `search.csv`, and return the columns of `identification.csv` that speak of the other indices."""
    for index, values in evidence.covariances.items():
        scored = values[np.isfinite(values)]
        error = scored.std(ddof=1) / np.sqrt(len(scored)) if len(scored) > 1 else np.nan
        columns = {"standard_error": error, "images": evidence.images[index], "chance": evidence.chances.get(index)}
        found = NO_FIGURE._replace(value=_mean(values), n=len(scored))
        run.record("search", "covariance", found, attribute=name, index=index, **columns)
    own = _mean(evidence.covariances[evidence.index])
    if evidence.runner_up is None or not own:
        return {}
    other = _mean(evidence.covariances[evidence.runner_up])
    return {
        "runner_up": evidence.runner_up,
        "runner_up_covariance": other,
        "margin": 1 - abs(other / own),
        "tied_with": "+".join(map(str, evidence.tied_with)),
        "chance": evidence.chances.get(evidence.index),
    }


def _record(run: "MethodRun", name: str, evidence: Evidence | None, **columns: Any) -> None:
    if evidence is None:
        run.record("identification", "covariance", NO_FIGURE, attribute=name)
        return
    index, titles = evidence.index, run.editor.traits.direction_names
    sharing = [other for other, candidates in run.found.items() if other != name and candidates[0].direction == index]
    columns |= {
        "index": index,
        "shared_with": "+".join(sharing),
        "direction": str(titles[index]) if len(titles) else "",
    }
    if name in run.given:
        run.record("identification", "covariance", NO_FIGURE, attribute=name, **columns)
        return
    covariances = evidence.covariances[index]
    run.record("identification", "covariance", mean(covariances, run.settings.seed), attribute=name, **columns)
    if run.settings.is_raced:
        run.samples.keep(("identification", name, "covariance", name), covariances)
    else:
        exhaustive.keep_sweep(run, name, index)


def identify(run: "MethodRun") -> None:
    """Find the index that controls each attribute."""
    looks, is_named = Looks(run), run.editor.traits.attribute_indices is not None
    matched = {} if is_named else {name: found for name, found in matched_indices(run).items() if name not in run.given}
    known = {name: index for name, (index, _) in matched.items()} | dict(run.given)
    unknown = [] if is_named else [name for name in run.settings.attributes if name not in known]
    searched: dict[str, Evidence] = {}
    if unknown:
        searched = (
            search_by_race(looks, unknown) if run.settings.is_raced else exhaustive.search_exhaustively(run, unknown)
        )
    evidence = searched | {name: _without_search(run, looks, name, index) for name, index in known.items()}

    names = run.settings.attributes
    run.found = {name: _candidates(run, looks, name, evidence[name]) for name in names if name in evidence}
    for name in names:
        columns = _record_search(run, name, searched[name]) if name in searched else {}
        _record(run, name, evidence.get(name), **columns, cosine=matched[name][1] if name in matched else None)


def _cost(settings: "Settings", indices: int) -> int:
    if not settings.is_raced:
        return indices * settings.search_samples * len(settings.sweep)
    return min(4 * indices, 1000) + 2 * min(indices, 3 * len(settings.attributes)) * min(settings.search_samples, 48)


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
                "tied_with": TEXT,
                "chance": NUMBER,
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
                "chance": NUMBER,
            },
            keys=["attribute", "index"],
        ),
    ],
    cost=_cost,
    bound=["search", "search_samples", "sweep_range", "sweep_step"],
    needs_edits=False,
)
