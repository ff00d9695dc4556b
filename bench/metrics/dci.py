"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018) of coordinates for factors.

Every editor is judged on equally many coordinates, and by ridge regression. Trees and the lasso pick a few
coordinates for each factor, and the more they have to pick from, the less their picks overlap: they would call a
large random basis disentangled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, ndtri

from .intervals import NO_FIGURE, Array, Estimate, bootstrap

PENALTIES = np.logspace(-6, 1, 15)
"""Per latent."""
PER_FACTOR = 4
"""Coordinates that count, for each factor."""
FOLDS, REFITS = 5, 200
FEWEST = 10


class Scores(NamedTuple):
    disentanglement: Estimate
    completeness: Estimate
    informativeness: Estimate
    used: NDArray[np.bool_]
    """Which factors vary."""


def _varies(columns: Array) -> NDArray[np.bool_]:
    """By more than single precision's rounding."""
    low, high = np.fmin.reduce(columns, axis=0, initial=np.inf), np.fmax.reduce(columns, axis=0, initial=-np.inf)
    return high - low > 1e-6 * np.maximum(np.abs(low), np.abs(high))


def _normal_scores(columns: Array) -> Array:
    """Replace each column by standardised normal quantiles of its ranks, so that its scale and skew do not count."""
    from scipy.stats import rankdata  # It takes a while.

    scores = ndtri(rankdata(columns, axis=0) / (len(columns) + 1))
    return (scores - scores.mean(axis=0)) / scores.std(axis=0)


def _concentration(importance: Array, base: int) -> float:
    """The mean of 1 - entropy over the rows, each weighed by its total."""
    rows = importance[importance.sum(axis=1) > 0]
    if base < 2 or not len(rows):
        return np.nan
    entropies = entr(rows / rows.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(base)
    return float(np.average(1 - entropies, weights=rows.sum(axis=1)).clip(0, 1))


def from_importance(importance: Array) -> tuple[float, float]:
    """Return disentanglement and completeness, given how much each of K coordinates matters to each of A factors.

    Completeness looks at a factor's A most important coordinates, so that spare ones do not change it.
    It needs two coordinates, and disentanglement two factors.

    >>> from_importance(np.array([[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])), from_importance(np.ones((3, 2)))
    ((1.0, 1.0), (0.0, 0.0))
    """
    factors = importance.shape[1]
    leading = np.sort(importance, axis=0)[-max(factors, 2) :]
    return _concentration(importance, factors), _concentration(leading.T, len(leading))


def _penalty(x: Array, y: Array) -> float:
    """Return the one under which leave-one-out predictions are best."""
    left, values, _ = np.linalg.svd(x, full_matrices=False)

    def error(penalty: float) -> float:
        kept = values**2 / (values**2 + penalty * len(x))
        leverage = left**2 @ kept + 1 / len(x)
        return float(np.mean(((y - left @ (kept[:, None] * (left.T @ y))) / (1 - leverage)[:, None]) ** 2))

    return min(PENALTIES, key=error)


def _fit(x: Array, y: Array, weights: Array, penalty: float) -> Array:
    """Regress on all coordinates, and again on the most important alone. Return (K, A) coefficients."""
    weighted = x.T * (weights / weights.sum())
    products, across = weighted @ x + penalty * np.eye(x.shape[1]), weighted @ y
    kept = np.argsort(-np.square(np.linalg.solve(products, across)).sum(axis=1))[: PER_FACTOR * y.shape[1]]
    coefficients = np.zeros_like(across)
    coefficients[kept] = np.linalg.solve(products[np.ix_(kept, kept)], across[kept])
    return coefficients


def dci(codes: Array, factors: Array, seed: int) -> Scores:
    """Regress the factors on the 4A coordinates that matter most. Importance is a squared coefficient.

    Args:
        codes: An editor's coordinates, shape (N, K).
        factors: Shape (N, A), continuous or not. One that is constant, or mostly NaN, is left out; then so is
            a latent with a NaN.
        seed: Decides the resamples.

    Returns:
        Figures from 0 to 1, higher being better. Informativeness is the mean R² of predictions for latents
        held out of both the choice and the fit.
    """
    used = _varies(factors) & (np.isfinite(factors).mean(axis=0) >= 0.5)
    rows = np.isfinite(factors[:, used]).all(axis=1)
    used &= _varies(factors[rows])
    if (count := int(rows.sum())) < FEWEST or not used.any():
        return Scores(NO_FIGURE, NO_FIGURE, NO_FIGURE, np.zeros_like(used))
    x, y = _normal_scores(codes[rows][:, _varies(codes[rows])]), _normal_scores(factors[rows][:, used])
    penalty, errors = _penalty(x, y), np.zeros_like(y)
    for held in (np.arange(count) % FOLDS == fold for fold in range(FOLDS)):
        errors[held] = (y[held] - x[held] @ _fit(x, y, 1.0 - held, penalty)) ** 2

    def fitted(weights: Array) -> tuple[float, float]:
        return from_importance(_fit(x, y, weights, penalty) ** 2)

    # A refit has twice the noise in its coefficients, so its spread is taken and not its place.
    random = np.random.default_rng(seed)
    refits = np.array(
        [fitted(np.bincount(random.integers(count, size=count), minlength=count).astype(float)) for _ in range(REFITS)]
    )
    low, middle, high = np.quantile(refits, [0.025, 0.5, 0.975], axis=0)
    first, second = (
        Estimate(value, *np.clip([value - below, value + above], 0, 1).tolist(), count)  # type: ignore[call-arg]
        for value, below, above in zip(fitted(np.ones(count)), middle - low, high - middle, strict=True)
    )
    return Scores(first, second, bootstrap(errors, lambda means: (1 - means).clip(0).mean(axis=-1), seed), used)
