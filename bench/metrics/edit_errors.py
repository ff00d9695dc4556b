"""The paper's errors as pure functions of per-latent scores. A NaN drops its latent from that figure alone."""

import numpy as np
from numpy.typing import NDArray

from .intervals import Array, Estimate, bootstrap

UNIT_EDIT = 0.1
"""The normalised amount of one edit, t̃."""


def covariance(amounts: Array, scores: Array) -> Array:
    """Measure how each latent's score follows the amount over a sweep.

        covariance[n] = mean over s of (amounts[s] - mean amount) * (scores[n, s] - mean score)

    A latent with a NaN in its sweep is dropped. If that leaves none, each is measured over the part
    of its sweep that has scores, so that an index is not lost because its far end hides the face.

    Args:
        amounts: Shape (S,).
        scores: Shape (N, S).

    Returns:
        Shape (N,), NaN for dropped latents.

    >>> covariance(np.array([-1.0, 1.0]), np.array([[5.0, 1.0], [0.0, np.nan]]))
    array([-2., nan])
    """
    scored = np.isfinite(scores)
    counts = scored.sum(axis=1)
    needed = len(amounts) if (counts == len(amounts)).any() else 2
    with np.errstate(invalid="ignore"):
        centred = amounts - (scored @ amounts / counts)[:, None]
        return np.where(counts >= needed, np.nansum(centred * scores, axis=1) / counts, np.nan)


def commutativity_error(forward: Array, reverse: Array, step: float | Array) -> Array:
    """Measure how much the order of the edits changes an attribute.

        error[n] = 100 * |forward[n] - reverse[n]| * 0.1 / step

    Args:
        forward: Scores after the edits in the given order, shape (N,).
        reverse: Scores of the same latents after the reverse order, shape (N,).
        step: The change in the score that counts as one edit.

    Returns:
        Percent, with one edit worth 10, shape (N,).

    >>> commutativity_error(np.array([30.0]), np.array([32.0]), step=5.0)
    array([4.])
    """
    return 100 * np.abs(forward - reverse) * UNIT_EDIT / step


def side_effect_error(changes: Array, target_changes: Array, seed: int) -> Estimate:
    """Measure how far an edit moves another attribute, against how far it moves its target.

        error = 100 * mean |changes| / mean |target_changes|

    Both means are over the latents that have both scores. A mean of ratios would explode where a
    target barely moves.

    Args:
        changes: Changes of the other attribute in units of its step, shape (N,). With shape (N, K),
            K pairs of attribute and target, the result is the mean of their K errors.
        target_changes: Changes of the target in units of its step, of the same shape.
        seed: Decides the resamples of the interval.

    >>> side_effect_error(np.array([0.5, -0.5]), np.array([2.0, 0.0]), seed=0).value
    50.0
    """
    return bootstrap(side_effect_columns(changes, target_changes), side_effect_of_means, seed)


def side_effect_columns(changes: Array, target_changes: Array) -> Array:
    """Put each absolute change beside its target's, (N, 2K), and NaN for both where one is."""
    pairs = np.abs(np.stack([changes, target_changes], axis=-1)).reshape(len(changes), -1, 2)
    pairs[np.isnan(pairs).any(axis=-1)] = np.nan
    return pairs.reshape(len(pairs), -1)


def side_effect_of_means(means: Array) -> Array:
    return 100 * (means[..., ::2] / means[..., 1::2]).mean(axis=-1)


def identity_error(before: NDArray[np.floating], after: NDArray[np.floating]) -> Array:
    """Measure how far an edit moves the identity embedding.

        error[n] = 100 * (1 - cosine(before[n], after[n]))

    Args:
        before: Embeddings of the unedited images, shape (N, E).
        after: Embeddings of the edited images, shape (N, E).

    Returns:
        Percent, from 0 to 200, shape (N,); NaN where an embedding is NaN or zero.

    >>> identity_error(np.array([[1.0, 0.0]]), np.array([[0.0, 3.0]]))
    array([100.])
    """
    across, first, second = (
        np.einsum("ne,ne->n", a, b, dtype=np.float64) for a, b in [(before, after), (before, before), (after, after)]
    )
    with np.errstate(invalid="ignore"):
        return 100 * (1 - np.clip(across / np.sqrt(first * second), -1, 1))
