"""`--match`: take the indices that are most nearly parallel to another method's, in place of a search."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ...edits import Cells, Edit
from ...errors import EditorError
from ...metrics.intervals import Array

if TYPE_CHECKING:
    from ..method_run import MethodRun

LATENTS = 12


def _headings(run: "MethodRun", indices: Iterable[int]) -> Array:
    """Return the unit vector of each index's mean shift at t = 1, summed over any layers."""
    pool, totals = run.pools.search[:LATENTS], []
    for index in indices:
        shifts = run.scorer.shifts(run.editor, pool, Cells.grid(len(pool), [[Edit(index, 1.0)]]))
        totals.append(shifts.sum(dim=(0, 1)).double().numpy())
    return np.stack(totals) / np.linalg.norm(totals, axis=1, keepdims=True).clip(1e-12)


def matched_indices(run: "MethodRun") -> dict[str, tuple[int, float]]:
    """Return, for each attribute that the model has an index for, this method's most parallel index and its cosine."""
    if not run.model or not run.model.found:
        return {}
    if run.pools.is_in_styles != run.model.pools.is_in_styles:
        raise EditorError(f"it edits another space than '{run.model.label}', so their indices cannot be matched")
    theirs = _headings(run.model, [candidates[0].direction for candidates in run.model.found.values()])
    cosines = np.abs(theirs @ _headings(run, range(run.editor.object.num_directions)).T)
    return {name: (int(row.argmax()), float(row.max())) for name, row in zip(run.model.found, cosines, strict=True)}
