"""The order of the stages, and a guess at the work in each."""

from collections.abc import Callable, Mapping

from ..scoring.scorer import EMBEDDING_COST
from . import evaluation, figures
from .identification.stage import identify
from .method_run import MethodRun
from .normalization.stage import normalize
from .settings import Settings

TYPICAL_EVALUATIONS = 4

STAGES: dict[str, Callable[[MethodRun], None]] = {
    "identification": identify,
    "normalization": normalize,
    "identity": evaluation.identity,
    "side-effects": evaluation.side_effects,
    "fid": evaluation.distances,
    "commutativity": evaluation.commutativity,
    "dci": evaluation.disentanglement,
    "figures": figures.gather,
}
WITHOUT_EDITS = ("identification", "normalization", "dci")
"""The stages that run even if no attribute has reached its step."""


def plan(settings: Settings, directions: int, given: Mapping[str, int]) -> dict[str, int]:
    """Return the stages that one method goes through, each with its expected work in the scorer's units."""
    attributes, searched, sweep = len(settings.steps), len(settings.steps) - len(given), len(settings.sweep)
    looks = (
        directions * sweep
        if settings.search == "exhaustive"
        else 2 * directions + min(searched + 1, directions) * sweep
    )
    work = {
        "identification": looks * settings.search_samples * (searched > 0),
        "normalization": attributes * TYPICAL_EVALUATIONS * settings.normalization_samples,
        "identity": (attributes + 1) * settings.samples,
        "side-effects": (attributes + 1) * settings.samples,
        "fid": (attributes * len(settings.strengths) + 2) * settings.fid_samples * EMBEDDING_COST,
        "commutativity": 2 * len(settings.groups) * settings.samples,
        "dci": settings.dci_samples,
        "figures": attributes * len(figures.STRENGTHS) * (min(figures.CURVE_LATENTS, settings.samples) + 1),
    }
    first = () if set(settings.tests) == {"dci"} else ("identification", "normalization")
    return {stage: work[stage] for stage in STAGES if stage in (*first, *settings.tests)}
