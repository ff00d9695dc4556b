"""Find the index with the largest absolute covariance of amount and score, by a race or by sweeping all.

A latent's covariance is var(t) times the mean of its slopes (score(t) - score(0)) / t, weighted by t². So slopes
at amounts drawn in proportion to t² estimate the covariance over the whole sweep, whatever the curve's shape.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...metrics import edit_errors
from ...metrics.intervals import Array

Whole = NDArray[np.intp]
Look = Callable[[Whole, Whole, Whole], Array]
"""From M indices, latents and places in the sweep to the (M, A) scores there."""

SHIFTS = np.array([0, 4, 2, 6, 1, 5, 3, 7]) / 8
"""Of a latent's quantiles. The first one, two, four and eight are evenly spread."""
FIRST_LOOK = 8
"""The fewest images for an index."""
CAUTION = 1.6
"""Standard errors by which an estimate may be short. On faces the true errors are about 0.7 of those."""
TIE = 0.01
"""An index that could be ahead by no more than this share is not followed up."""
NEAR_TIE = 0.02
NEGLIGIBLE = 0.01
"""A covariance, in steps, at which an edit of 5τ moves a score by about a twentieth of its step."""
INDICES_AT_ONCE = 64


def _places(amounts: Array, latents: int) -> Whole:
    """Return the (8, N) places of the sweep to look at, in order. Each row spreads the latents over the whole sweep."""
    centred = np.arange(latents) - (latents - 1) / 2
    jitter = (centred * (np.sqrt(5) - 1) / 2 + 0.5) % 1  # So that later rows bring new amounts.
    quantiles = ((np.arange(latents) + jitter) / latents + SHIFTS[:, None]) % 1
    moving = np.flatnonzero(amounts)
    return moving[np.searchsorted(np.cumsum(amounts[moving] ** 2)[:-1] / np.sum(amounts**2), quantiles)]


def _mean(values: Array) -> tuple[Array, Whole]:
    """The means of the finite values of (N, A), and their counts."""
    counts = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(counts, counts, np.nan), counts


class Search:
    """What is known of K indices for A attributes on N latents.

    Attributes:
        covariance: Shape (K, A). Exact for a swept index, else an estimate. NaN if nothing could be scored.
        error: Its standard error; 0 for a swept index.
        counted: The latents behind it.
        images: Shape (K,): how many were scored.
        sweeps: The (N, S, A) scores of the swept indices that lead for some attribute.
    """

    def __init__(self, look: Look, amounts: Array, latents: int, directions: int, steps: Sequence[float]) -> None:
        self.look, self.amounts, self.latents, self.steps = look, amounts, latents, np.array(steps)
        self.covariance, self.error = np.full((2, directions, len(steps)), np.nan)
        self.counted = np.zeros((directions, len(steps)), int)
        self.images, self.swept = np.zeros(directions, int), np.zeros(directions, bool)
        self.sweeps: dict[int, Array] = {}
        self._places, self._seen = _places(amounts, latents), dict[int, Array]()

    def ranking(self, attribute: int) -> Whole:
        """The indices that have a covariance, best first. Of two that are equal but for rounding, a swept one leads."""
        sizes = np.abs(self.covariance[:, attribute]) * (1 + 1e-6 * self.swept)
        return np.argsort(-sizes, kind="stable")[: np.isfinite(sizes).sum()]

    def scores_of(self, index: int) -> Array:
        """Return the (N, S, A) scores of an index's whole sweep."""
        if index in self.sweeps:
            return self.sweeps[index]
        scores = np.zeros((self.latents, len(self.amounts), len(self.steps)))
        missing = np.ones(scores.shape[:2], bool)
        for places, seen in zip(self._places, self._seen.get(index, ()), strict=False):
            scores[np.arange(self.latents), places], missing[np.arange(self.latents), places] = seen, False
        rows, places = np.nonzero(missing)
        scores[rows, places] = self.look(np.full(len(rows), index), rows, places)
        return scores

    def sweep(self, indices: Iterable[int]) -> None:
        for index in indices:
            scores = self.sweeps[index] = self.scores_of(index)
            each = np.stack(
                [edit_errors.covariance(self.amounts, column) for column in np.moveaxis(scores, 2, 0)], axis=1
            )
            self.covariance[index], self.counted[index] = _mean(each)
            self.error[index], self.images[index], self.swept[index] = 0, scores[..., 0].size, True
            kept = np.array(sorted(self.sweeps))
            leaders = kept[np.nan_to_num(np.abs(self.covariance[kept]), nan=-1).argmax(axis=0)]
            self.sweeps = {int(leader): self.sweeps[leader] for leader in leaders}

    def _estimate(self, index: int, unedited: Array) -> None:
        seen = self._seen[index]
        values = (seen - unedited) / self.amounts[self._places[: len(seen)], None] * np.mean(self.amounts**2)
        mean, whole = _mean(values.mean(axis=0))
        if len(seen) == 1:
            deviations = (values[0] - mean) * np.sqrt(whole / np.maximum(whole - 1, 1))
        else:  # Every latent counts in the end, so the doubt is only in its amounts: compare two halves of them.
            # Two looks have opposite signs, and so differ also by the curve's even part, which cancels in their mean.
            deviations = np.subtract(*values.reshape(2, -1, *values.shape[1:]).mean(axis=1)) / (
                3 if len(seen) == 2 else 2
            )
        error = np.sqrt(np.nansum(deviations**2, axis=0)) / np.maximum(whole, 1)
        anything = np.isfinite(unedited).any(axis=0) | np.isfinite(seen).any(axis=(0, 1))
        self.covariance[index] = np.where(anything, np.nan_to_num(mean), np.nan)
        self.error[index] = np.where(anything & (whole < 2), np.inf, error)
        self.counted[index], self.images[index] = whole, seen[..., 0].size

    def _look_further(self, indices: Whole, looks: int, unedited: Array) -> None:
        """Bring indices that have had equally many looks at each latent up to `looks`."""
        for start in range(0, len(indices), INDICES_AT_ONCE):
            part = indices[start : start + INDICES_AT_ONCE]
            places = self._places[self.images[part[0]] // self.latents : looks]
            cells = np.broadcast_arrays(part[:, None, None], np.arange(self.latents), places)
            found = self.look(*(column.ravel() for column in cells)).reshape(*cells[0].shape, -1)
            for index, scores in zip(part.tolist(), found, strict=True):
                self._seen[index] = np.concatenate([self._seen[index], scores]) if index in self._seen else scores
                self._estimate(index, unedited)

    def _undecided(self, attribute: int) -> list[int]:
        """The indices to learn more of: the leader, any that could overtake it, and a doubtful runner-up."""
        order = self.ranking(attribute)
        if not len(order):
            return []
        sizes, errors = np.abs(self.covariance[order, attribute]), self.error[order, attribute]
        wanted = sizes + CAUTION * errors > max((1 + TIE) * sizes[0], NEGLIGIBLE * self.steps[attribute])
        wanted[0] = True
        if len(order) > 1 and sizes[0] > 0:
            vague = errors[1] > TIE * sizes[0] and self.images[order[1]] < self._places.size
            wanted[1] |= vague or sizes[1] > (1 - NEAR_TIE) * sizes[0]
        return order[wanted & ~self.swept[order]].tolist()

    def _rests_on_few(self, attribute: int, unedited: Array) -> bool:
        """Whether fewer than half the latents carry an attribute's changes, as when it is rare.

        One look may then take all of those the wrong way, and see neither an effect nor a doubt.
        """
        changes = np.nansum(
            [np.abs(seen[0, :, attribute] - unedited[:, attribute]) for seen in self._seen.values()], axis=0
        )
        slopes = changes / np.abs(self.amounts[self._places[0]])
        return slopes.sum() ** 2 < self.latents / 2 * np.square(slopes).sum()

    def race(self, attributes: Sequence[int], unedited: Array) -> None:
        """Look at every index, double the looks at those that matter, and end with whole sweeps.

        No index is out for good: if a leader's sweep falls short of its estimate, others matter again.
        `unedited` holds the (N, A) scores at t = 0.
        """
        first = next(looks for looks in (1, 2, 4, 8) if looks * self.latents >= FIRST_LOOK)
        self._look_further(np.arange(len(self.images)), first, unedited)
        if first == 1 and any(self._rests_on_few(attribute, unedited) for attribute in attributes):
            self._look_further(np.arange(len(self.images)), 2, unedited)
        while len(wanted := np.unique([index for each in attributes for index in self._undecided(each)])):
            least = self.images[wanted].min()
            if least < self._places.size:
                self._look_further(wanted[self.images[wanted] == least], 2 * least // self.latents, unedited)
            else:  # One at a time and the likeliest first, since each sweep can settle the others' fate.
                sizes = np.nan_to_num(np.abs(self.covariance[:, attributes]))
                self.sweep([int(wanted[(sizes[wanted] / (sizes.max(axis=0) + 1e-300)).max(axis=1).argmax()])])
