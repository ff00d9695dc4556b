"""The stage that gathers the pictures that `bench report` shows: strips of edits, and a round trip.

These edits are longer than those of the tests. What an editor cannot make of them is left out, and fails nothing.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ...errors import EditorError
from ..declarations import INTERVAL, NUMBER, TEXT, Stage, Table

if TYPE_CHECKING:
    from torch import Tensor

    from ..method_run import MethodRun

STRENGTHS = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)
TRIP_STRENGTH, TRIP_EDITS = 0.2, 4
CURVES = Table(
    name="curves",
    columns={"target": TEXT, "strength": NUMBER, "error": NUMBER, **INTERVAL},
    keys=["target", "strength"],
)
"""Folders of format 2 hold identity errors against nominal strength here. Nothing adds to it, or checks it."""


def _strip(run: "MethodRun", target: str, face: "Tensor") -> None:
    """Draw one face at each strength, with the original in the middle."""
    chains = [[run.edits[target].at(strength)] for strength in STRENGTHS]
    chains.insert(len(STRENGTHS) // 2, [])
    run.pictures[f"strip_{run.settings.attributes.index(target)}"] = run.scorer.pictures(run.editor, face, chains)


def _round_trip(run: "MethodRun", face: "Tensor") -> None:
    """Make a few edits and undo them in the order in which they were made. That leads back only if they commute."""
    names = list(run.edits)[-TRIP_EDITS:]
    trip = [(name, sign * TRIP_STRENGTH) for sign in (1, -1) for name in names]
    chain = [run.edits[name].at(strength) for name, strength in trip]
    run.pictures["trip"] = run.scorer.pictures(run.editor, face, [chain[:end] for end in range(len(chain) + 1)])
    run.pictures["trip_attributes"] = np.array([run.settings.attributes.index(name) for name, _ in trip])
    run.pictures["trip_strengths"] = np.array([strength for _, strength in trip])


def measure(run: "MethodRun") -> None:
    """Gathers the pictures for `bench report`."""
    face, traveller = run.pools.pictured(2).split(1)
    run.pictures["strengths"] = np.array(sorted([0.0, *STRENGTHS]))
    for target in run.edits:
        with suppress(EditorError):
            _strip(run, target, face)
    with suppress(EditorError):
        _round_trip(run, traveller)


TEST = Stage(
    name="figures",
    measure=measure,
    tables=[CURVES],
    cost=lambda settings, _: len(settings.attributes) * (len(STRENGTHS) + 1) + 2 * TRIP_EDITS + 1,
    is_default=True,
)
