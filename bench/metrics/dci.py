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
"""The ridge penalties to choose from. Each is multiplied by the number of latents."""
PER_FACTOR = 4
"""How many coordinates count for each factor."""
FOLDS, REFITS = 5, 200
FEWEST_LATENTS = 10


class Scores(NamedTuple):
    """The three figures of DCI, and which of the factors they are of."""

    disentanglement: Estimate
    completeness: Estimate
    informativeness: Estimate
    used: NDArray[np.bool_]


def _varies(columns: Array) -> NDArray[np.bool_]:
    """Tell for each column whether its values differ by more than single precision's rounding."""
    low = np.fmin.reduce(columns, axis=0, initial=np.inf)
    high = np.fmax.reduce(columns, axis=0, initial=-np.inf)
    return high - low > 1e-6 * np.maximum(np.abs(low), np.abs(high))


def _normal_scores(columns: Array) -> Array:
    """Replace each column by standardised normal quantiles of its ranks, so that its scale and skew do not count."""
    from scipy.stats import rankdata  # This import is slow, as are those of scikit-learn, and most runs need neither.

    scores = ndtri(rankdata(columns, axis=0) / (len(columns) + 1))
    return (scores - scores.mean(axis=0)) / scores.std(axis=0)


def _concentration(importance: Array, base: int) -> float:
    """Average 1 - entropy over the rows, each weighed by its total."""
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
    """Return the penalty under which leave-one-out predictions are best."""
    from sklearn.linear_model import RidgeCV

    return float(RidgeCV(alphas=PENALTIES * len(x)).fit(x, y).alpha_) / len(x)


def _ridge(x: Array, y: Array, penalty: float) -> Array:
    """Return the (K, A) coefficients of a ridge regression through the origin."""
    from sklearn import config_context
    from sklearn.linear_model import ridge_regression

    with config_context(assume_finite=True, skip_parameter_validation=True):  # The checks cost more than a small fit.
        coefficients = ridge_regression(x, y, penalty, solver="cholesky", check_input=False)
    return coefficients.reshape(y.shape[1], -1).T


def _fit(x: Array, y: Array, weights: Array, penalty: float) -> Array:
    """Regress on all coordinates, and again on the most important alone. Return (K, A) coefficients."""
    counted = weights > 0
    scales = np.sqrt(weights[counted] / weights.sum())[:, None]
    x, y = x[counted] * scales, y[counted] * scales
    coefficients = _ridge(x, y, penalty) if x.size else np.zeros((0, y.shape[1]))
    by_importance = np.argsort(-np.square(coefficients).sum(axis=1))
    kept, dropped = np.split(by_importance, [PER_FACTOR * y.shape[1]])
    if len(dropped):
        coefficients[dropped] = 0
        coefficients[kept] = _ridge(x[:, kept], y, penalty)
    return coefficients


def _held_out_errors(x: Array, y: Array, penalty: float) -> Array:
    """Return the (N, A) squared errors of predictions for latents that took no part in the fit."""
    errors = np.zeros_like(y)
    for fold in range(FOLDS):
        is_held_out = np.arange(len(x)) % FOLDS == fold
        coefficients = _fit(x, y, 1.0 - is_held_out, penalty)
        errors[is_held_out] = (y[is_held_out] - x[is_held_out] @ coefficients) ** 2
    return errors


def _concentrations(x: Array, y: Array, penalty: float, seed: int) -> list[Estimate]:
    """Estimate disentanglement and completeness, with intervals from fits to resampled latents."""
    count, random = len(x), np.random.default_rng(seed)

    def figures(weights: Array) -> tuple[float, float]:
        return from_importance(_fit(x, y, weights, penalty) ** 2)

    resamples = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(REFITS))
    refits = [figures(times_drawn.astype(float)) for times_drawn in resamples]
    # A refit has twice the noise in its coefficients, which shifts its figures. So only their spread is taken.
    low, middle, high = np.quantile(refits, [0.025, 0.5, 0.975], axis=0)
    values = np.array(figures(np.ones(count)))
    lows, highs = (values + low - middle).clip(0, 1), (values + high - middle).clip(0, 1)
    return [Estimate(float(values[each]), float(lows[each]), float(highs[each]), count) for each in range(2)]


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
    is_scored = np.isfinite(factors[:, used]).all(axis=1)
    codes, factors = codes[is_scored], factors[is_scored]
    used &= _varies(factors)
    if len(factors) < FEWEST_LATENTS or not used.any():
        return Scores(NO_FIGURE, NO_FIGURE, NO_FIGURE, np.zeros_like(used))

    x, y = _normal_scores(codes[:, _varies(codes)]), _normal_scores(factors[:, used])
    penalty = _penalty(x, y) if x.size else 1.0
    disentanglement, completeness = _concentrations(x, y, penalty, seed)
    # The factors have unit variance, so R² is one less the mean squared error.
    informativeness = bootstrap(_held_out_errors(x, y, penalty), lambda means: (1 - means).clip(0).mean(axis=-1), seed)
    return Scores(disentanglement, completeness, informativeness, used)
