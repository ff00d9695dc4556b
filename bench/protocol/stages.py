"""The order of the stages, and a guess at the work in each."""

from collections.abc import Callable, Mapping

from ..scorer import EMBEDDING_COST
from . import evaluation
from .identification import identify
from .normalization import normalize
from .settings import Settings
from .trial import Trial

TYPICAL_EVALUATIONS = 8

STAGES: dict[str, Callable[[Trial], None]] = {
    "identification": identify,
    "normalization": normalize,
    "commutativity": evaluation.commutativity,
    "identity": evaluation.identity,  # Before the side effects, which then need no image of their own.
    "side-effects": evaluation.side_effects,
    "fid": evaluation.distances,
}


def plan(settings: Settings, directions: int, given: Mapping[str, int]) -> dict[str, int]:
    """Return the stages that one method goes through, each with its expected work in the scorer's units."""
    attributes = len(settings.steps)
    work = {
        "identification": directions * len(settings.sweep) * settings.search_samples * (len(given) < attributes),
        "normalization": attributes * TYPICAL_EVALUATIONS * settings.normalization_samples,
        "commutativity": 2 * len(settings.groups) * settings.samples,
        "identity": (attributes + 1) * settings.samples * EMBEDDING_COST,
        "side-effects": (attributes + 1) * settings.samples,
        "fid": (attributes + 2) * settings.fid_samples * EMBEDDING_COST,
    }
    return {stage: work[stage] for stage in STAGES if stage in ("identification", "normalization", *settings.tests)}
