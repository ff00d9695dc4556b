"""The stage that gathers what `bench report` draws: identity against strength, strips of edits, and a round trip."""

from contextlib import suppress

import numpy as np

from ..errors import EditorError
from ..metrics import edit_errors, intervals
from ..scoring.scorer import Edit, scaled
from .method_run import MethodRun

STRENGTHS = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)
CURVE_LATENTS = 16
TRIP_STRENGTH, TRIP_EDITS = 0.2, 4


def _curve(run: MethodRun, target: str, edit: Edit) -> None:
    latents = run.pools.tests[:CURVE_LATENTS]
    before = run.read(latents, [], "identity")
    for strength in STRENGTHS:
        with suppress(EditorError):
            errors = edit_errors.identity_error(before, run.read(latents, [scaled(edit, strength)], "identity"))
            run.record("curves", "error", intervals.mean(errors, run.settings.seed), target=target, strength=strength)
            run.keep("figures", target, "error", "identity", errors, scaled(edit, strength).amount)


def gather(run: MethodRun) -> None:
    """These edits are longer than the tests'. What an editor cannot make of them is left out, and fails nothing."""
    names, (face, traveller) = list(run.settings.steps), run.pools.pictures.split(1)
    draw, pictures = run.scorer.pictures, run.pictures
    original = draw(run.editor, face, [[]])
    pictures["strengths"] = np.array(sorted([0.0, *STRENGTHS]))
    for target, edit in run.edits.items():
        _curve(run, target, edit)
        with suppress(EditorError):
            frames = draw(run.editor, face, [[scaled(edit, strength)] for strength in STRENGTHS])
            pictures[f"strip_{names.index(target)}"] = np.insert(frames, len(STRENGTHS) // 2, original[0], axis=0)

    # Undoing edits in the order in which they were made leads back only if they commute.
    trip = [(name, sign * TRIP_STRENGTH) for sign in (1, -1) for name in list(run.edits)[-TRIP_EDITS:]]
    chain = [scaled(run.edits[name], strength) for name, strength in trip]
    with suppress(EditorError):
        pictures["trip"] = draw(run.editor, traveller, [chain[:end] for end in range(len(chain) + 1)])
        pictures["trip_attributes"] = np.array([names.index(name) for name, _ in trip])
        pictures["trip_strengths"] = np.array([strength for _, strength in trip])
