"""Local dimension (Choi et al., 2023): how many of a Jacobian's singular values stand out from noise.

The test is Kritchman and Nadler's (2008). Eigenvalue k is signal while it exceeds what the largest
eigenvalue of pure noise would reach, with the noise's level estimated from the eigenvalues after it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import gamma

Array = NDArray[Any]

THETA, ALPHA = 0.01, 0.1
TRACY_WIDOM = gamma(46.446, loc=-9.84801, scale=0.186054)
"""A shifted gamma distribution stands for Tracy-Widom's first."""
REFINEMENTS = 20


def _noise_level(values: Array, k: int, n: int) -> Array:
    """Estimate the noise's variance in each row of eigenvalues, if the first k are signal and there were n samples.

    The mean of the other eigenvalues is too low, because the first k hold some of the noise. That part depends on the
    level itself, so it is added back by a fixed point.
    """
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
        alpha: The tail of the Tracy-Widom distribution that counts as signal. In a small matrix, noise passes more
            often than this, because its level is estimated as if the tested value were signal.

    >>> pseudorank(np.array([[9.0, 4.0] + [0.0] * 30]), columns=32)
    array([2])
    """
    values = np.maximum(variances, theta * variances[:, :1])
    quantile = TRACY_WIDOM.isf(alpha)
    ranks = np.zeros(len(values), int)
    for k in range(1, values.shape[1]):
        still_rising = np.flatnonzero(ranks == k - 1)
        if not len(still_rising):
            break
        # These are the centre and scale of the largest eigenvalue of unit noise in the remaining dimensions.
        a, b = np.sqrt(columns - 0.5), np.sqrt(values.shape[1] - k - 0.5)
        centre, scale = (a + b) ** 2, (a + b) * np.cbrt(1 / a + 1 / b)
        edge = (centre + quantile * scale) / columns
        level = _noise_level(values[still_rising], k, columns)
        ranks[still_rising] += values[still_rising, k - 1] > edge * level
    return ranks
