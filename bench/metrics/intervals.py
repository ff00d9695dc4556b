"""Estimates with 95% intervals, from resampling latents. A NaN drops its latent from that figure alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure, its 95% interval, and the number of latents that counted."""

    value: float
    low: float
    high: float
    n: int


NO_FIGURE = Estimate(np.nan, np.nan, np.nan, 0)


def _resamples(count: int, seed: int) -> Iterator[Array]:
    """Yield how often each of `count` rows is drawn, (resamples, count), a few resamples at a time."""
    random = np.random.default_rng(seed)
    at_once = max(2**18 // count, 1)
    for done in range(0, RESAMPLES, at_once):
        size = min(at_once, RESAMPLES - done)
        draws = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        yield np.bincount(draws.ravel(), minlength=size * count).reshape(size, count).astype(float)


def bootstrap(columns: Array, statistic: Callable[[Array], Array], seed: int) -> Estimate:
    """Estimate a function of column means, with a percentile interval from resampling the rows.

    Args:
        columns: One row per latent, shape (N, K). A NaN is left out of its column's mean.
        statistic: Takes means of shape (..., K) to figures of shape (...).
        seed: Decides the resamples.

    Returns:
        `NO_FIGURE` if the statistic is undefined, and no interval for a single latent.
    """
    columns = columns[~np.isnan(columns).all(axis=1)]
    count = len(columns)
    if count == 0:
        return NO_FIGURE
    present, values = np.isfinite(columns).astype(float), np.nan_to_num(columns)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(values.sum(axis=0) / present.sum(axis=0)))
        if not np.isfinite(value):
            return NO_FIGURE
        if count == 1:
            return Estimate(value, np.nan, np.nan, 1)
        figures = np.concatenate([statistic((times @ values) / (times @ present)) for times in _resamples(count, seed)])
    low, high = np.nanquantile(figures, [0.025, 0.975], method="inverted_cdf")
    return Estimate(value, min(float(low), value), max(float(high), value), count)


def mean(values: Array, seed: int) -> Estimate:
    """Estimate the mean of (N,) values; for (N, K), the mean of the K columns' means."""
    return bootstrap(values.reshape(len(values), -1), lambda means: means.mean(axis=-1), seed)
