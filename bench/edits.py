"""Edits as plain data: what the stages ask the scorer for."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

UNIT_EDIT = 0.1
"""The strength of one edit: the paper's t̃ at which the attribute rises by one step."""

Output = Literal["scores", "jpeg_scores", "identity", "features", "lpips"]
"""What can be read off an image. `lpips` is its distance from the unedited image, and is asked for by itself."""


class Edit(NamedTuple):
    """One call of an editor: an index, and an amount in the editor's own units."""

    direction: int
    amount: float

    def at(self, strength: float) -> Self:
        """Take a normalised edit, whose strength is 0.1, to another strength."""
        return self._replace(amount=self.amount * (strength / UNIT_EDIT))


Chain = Sequence[Edit]
"""Edits applied one after another, each by its own call of `edit`. The empty chain edits nothing."""


class Cells(NamedTuple):
    """M images to make. Each is a row of a pool of latents, after a chain of L edits.

    `rows` has shape (M,), and `indices` and `amounts` have shape (M, L).
    """

    rows: NDArray[np.int64]
    indices: NDArray[np.int64]
    amounts: NDArray[np.float64]

    @classmethod
    def grid(cls, count: int, chains: Sequence[Chain]) -> Self:
        """Apply every chain, all of one length, to each of `count` latents, latent by latent."""
        indices = np.array([[edit.direction for edit in chain] for chain in chains], np.int64)
        amounts = np.array([[edit.amount for edit in chain] for chain in chains], np.float64)
        rows = np.arange(count).repeat(len(chains))
        return cls(rows, np.tile(indices, (count, 1)), np.tile(amounts, (count, 1)))

    @classmethod
    def single(cls, rows: NDArray[np.int64], indices: NDArray[np.int64], amounts: NDArray[np.float64]) -> Self:
        """Make one edit in each cell. The three arrays are broadcast against each other, and then flattened."""
        rows, indices, amounts = (column.flatten() for column in np.broadcast_arrays(rows, indices, amounts))
        return cls(rows, indices[:, None], amounts[:, None])

    def part(self, span: slice) -> Self:
        return type(self)(self.rows[span], self.indices[span], self.amounts[span])
