"""The stage that gathers what `bench report` draws: identity against strength, strips of edits, and a round trip."""

from contextlib import suppress

import numpy as np

from .. import metrics
from ..errors import EditorError
from ..scorer import Edit, scaled
from .trial import Trial

STRENGTHS = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)
CURVE_LATENTS = 16
TRIP_STRENGTH, TRIP_EDITS = 0.2, 4


def _curve(trial: Trial, target: str, edit: Edit) -> None:
    latents = trial.pools.tests[:CURVE_LATENTS]
    before = trial.read(latents, [], "identity")
    for strength in STRENGTHS:
        with suppress(EditorError):
            errors = metrics.identity_error(before, trial.read(latents, [scaled(edit, strength)], "identity"))
            trial.record("curves", "error", metrics.mean(errors, trial.settings.seed), target=target, strength=strength)
            trial.keep("figures", target, "error", "identity", errors, scaled(edit, strength).amount)


def gather(trial: Trial) -> None:
    """These edits are longer than the tests'. What an editor cannot make of them is left out, and fails nothing."""
    names, (face, traveller) = list(trial.settings.steps), trial.pools.pictures.split(1)
    draw, pictures = trial.scorer.pictures, trial.pictures
    original = draw(trial.editor, face, [[]])
    pictures["strengths"] = np.array(sorted([0.0, *STRENGTHS]))
    for target, edit in trial.edits.items():
        _curve(trial, target, edit)
        with suppress(EditorError):
            frames = draw(trial.editor, face, [[scaled(edit, strength)] for strength in STRENGTHS])
            pictures[f"strip_{names.index(target)}"] = np.insert(frames, len(STRENGTHS) // 2, original[0], axis=0)

    # Undoing edits in the order in which they were made leads back only if they commute.
    trip = [(name, sign * TRIP_STRENGTH) for sign in (1, -1) for name in list(trial.edits)[-TRIP_EDITS:]]
    chain = [scaled(trial.edits[name], strength) for name, strength in trip]
    with suppress(EditorError):
        pictures["trip"] = draw(trial.editor, traveller, [chain[:end] for end in range(len(chain) + 1)])
        pictures["trip_attributes"] = np.array([names.index(name) for name, _ in trip])
        pictures["trip_strengths"] = np.array([strength for _, strength in trip])
