"""The Fréchet means and the pseudorank, on planted answers and against Pymanopt."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pymanopt.manifolds import Grassmann, SpecialOrthogonalGroup
from scipy.optimize import brentq

from bench_methods.fitted.means import basis_mean, nearest_rotation, rotation_mean, subspace_mean
from bench_methods.fitted.pseudorank import TRACY_WIDOM, pseudorank

pytestmark = pytest.mark.filterwarnings("ignore:logm result may be inaccurate", "ignore:__array_wrap__")


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def orthonormal(rows):
    left, _, right = torch.linalg.svd(rows, full_matrices=False)
    return left @ right


def turned(rotation, seed, count, spread):
    skew = noise(seed, count, *rotation.shape) * spread
    return torch.matrix_exp(skew - skew.mT) @ rotation


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.02, 0.25))
def test_the_subspace_mean_is_stationary_for_pymanopt_and_beats_the_extrinsic_one(seed, spread):
    frames = orthonormal(orthonormal(noise(seed, 3, 9)) + spread * noise(seed + 1, 12, 3, 9))
    mean, manifold = subspace_mean(frames), Grassmann(9, 3)
    points, extrinsic = frames.mT.numpy(), np.linalg.svd(frames.flatten(0, 1))[2][:3].T
    for objective, point in [(mean.objective, mean.point.T.numpy()), (mean.extrinsic_objective, extrinsic)]:
        assert objective == pytest.approx(np.mean([manifold.dist(point, other) ** 2 for other in points]), rel=1e-6)
    assert np.linalg.norm(np.mean([manifold.log(mean.point.T.numpy(), other) for other in points], axis=0)) < 2e-4
    assert mean.converged
    assert mean.objective <= mean.extrinsic_objective


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.02, 0.25))
def test_the_rotation_mean_is_stationary_for_pymanopt_and_beats_the_extrinsic_one(seed, spread):
    rotations = turned(nearest_rotation(noise(seed, 5, 5)), seed + 1, 12, spread)
    mean, manifold = rotation_mean(rotations), SpecialOrthogonalGroup(5)
    logarithms = [manifold.log(mean.point.numpy(), other) for other in rotations.numpy()]
    assert mean.objective == pytest.approx(np.mean(np.sum(np.square(logarithms), axis=(1, 2))), rel=1e-6)
    assert np.linalg.norm(np.mean(logarithms, axis=0)) < 3e-4
    assert mean.objective <= mean.extrinsic_objective
    assert torch.linalg.det(mean.point) == pytest.approx(1)


def test_the_mean_of_lines_in_a_plane_has_their_mean_angle():
    angles = torch.tensor([0.0, 0.0, 1.2]).double()
    mean = subspace_mean(torch.stack([angles.cos(), angles.sin()], dim=1)[:, None])
    assert (mean.point[0, 1] / mean.point[0, 0]).atan() == pytest.approx(0.4, abs=1e-4)
    assert not subspace_mean(torch.stack([angles.cos(), angles.sin()], dim=1)[:, None], iterations=0).converged


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_basis_is_recovered_through_noise_and_random_signs(seed):
    planted = orthonormal(noise(seed, 6, 40))
    frames = orthonormal(turned(torch.eye(6).double(), seed, 300, 0.15) @ planted + 0.05 * noise(seed + 9, 300, 6, 40))
    frames = frames * noise(seed + 5, 300, 6, 1).sign()
    subspace = subspace_mean(frames).point
    assert torch.linalg.svdvals(subspace @ planted.T).min() > 0.995
    assert (basis_mean(subspace, frames).point * planted).sum(dim=1).abs().min() > 0.995


def test_the_quantiles_are_tracy_and_widoms():
    assert TRACY_WIDOM.isf([0.1, 0.05, 0.01]) == pytest.approx([0.4501, 0.9793, 2.0234], abs=0.01)


@pytest.mark.parametrize("rank", [1, 7, 30])
@pytest.mark.parametrize("level", [0, 1e-3, 0.15])
def test_a_planted_rank_is_found(rank, level):
    signal = (orthonormal(noise(0, rank, 100)).T * torch.linspace(1, 0.6, rank)) @ orthonormal(noise(1, rank, 100))
    variances = torch.linalg.svdvals(signal + level * noise(2, 20, 100, 100) / 10).square().numpy()
    assert np.median(pseudorank(variances, 100)) == rank


def passes_kritchman_and_nadlers_first_test(values, n, quantile):
    """Their two equations for one signal rho and the noise's variance, solved for the variance by bracketing."""
    top, rest = values[0], len(values) - 1

    def excess(variance):
        rho = np.roots([1, -(top + variance * (1 - rest / n)), top * variance]).real.max()
        return values.sum() - rho - rest * variance

    variance = brentq(excess, values[1:].mean(), 1.2 * values.mean())
    a, b = np.sqrt(n - 0.5), np.sqrt(rest - 0.5)
    return n * top > variance * ((a + b) ** 2 + quantile * (a + b) * (1 / a + 1 / b) ** (1 / 3))


@pytest.mark.parametrize(
    ("alpha", "quantile", "level"), [(0.01, 2.0234, 0.031), (0.1, 0.4501, 0.194), (0.3, -0.5923, 0.46)]
)
def test_pure_noise_passes_for_signal_as_often_as_in_kritchman_and_nadlers_test(alpha, quantile, level):
    """Their alpha is nominal. Each level is the true one for 60 x 80, as 20,000 other matrices give it."""
    variances = torch.linalg.svdvals(noise(0, 1000, 60, 80)).square().numpy()
    ours = pseudorank(variances, 80, theta=1e-6, alpha=alpha) > 0
    theirs = [passes_kritchman_and_nadlers_first_test(values, 80, quantile) for values in variances]
    assert np.mean(ours != theirs) <= 0.005  # Our quantiles are those of a gamma distribution.
    assert ours.mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / len(ours)))
