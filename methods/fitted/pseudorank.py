"""Local dimension (Choi et al., 2023): how many of a Jacobian's singular values stand out from noise.

The test is Kritchman and Nadler's (2008). Eigenvalue k is signal while it exceeds what the largest
eigenvalue of pure noise would reach, with the noise's level estimated from the eigenvalues after it.
"""

import numpy as np
from scipy.stats import gamma

from bench.metrics.intervals import Array

THETA, ALPHA = 0.01, 0.1
TRACY_WIDOM = gamma(46.446, loc=-9.84801, scale=0.186054)
"""A shifted gamma distribution stands for Tracy-Widom's first."""
REFINEMENTS = 20


def _noise_level(values: Array, k: int, n: int) -> Array:
    """The first k of each row's p eigenvalues hold some noise too. Add that back, by a fixed point."""
    signal, rest = values[:, :k], values.shape[1] - k
    left = values[:, k:].sum(axis=1, keepdims=True)
    level = left / rest
    for _ in range(REFINEMENTS):
        half = (signal + level * (1 - rest / n)) / 2
        true = half + np.sqrt(np.maximum(half**2 - signal * level, 0))
        level = (left + (signal - true).sum(axis=1, keepdims=True)) / rest
    return level[:, 0]


def pseudorank(variances: Array, columns: int, theta: float = THETA, alpha: float = ALPHA) -> Array:
    """Count the singular values of each of N matrices that are not noise.

    Args:
        variances: Their squares, (N, p), the largest first.
        columns: The matrices' longer side.
        theta: Squares below this share of the largest are raised to it, so that the far tail,
            which falls faster than noise would, cannot pass for a very low noise level.
        alpha: The nominal chance of taking noise for one more dimension.

    >>> pseudorank(np.array([[9.0, 4.0] + [0.0] * 30]), columns=32)
    array([2])
    """
    values = np.maximum(variances, theta * variances[:, :1])
    ranks, quantile = np.zeros(len(values), int), TRACY_WIDOM.isf(alpha)
    for k in range(1, values.shape[1]):
        if not len(rows := np.flatnonzero(ranks == k - 1)):
            break
        a, b = np.sqrt(columns - 0.5), np.sqrt(values.shape[1] - k - 0.5)
        edge = ((a + b) ** 2 + quantile * (a + b) * np.cbrt(1 / a + 1 / b)) / columns
        ranks[rows] += values[rows, k - 1] > edge * _noise_level(values[rows], k, columns)
    return ranks
