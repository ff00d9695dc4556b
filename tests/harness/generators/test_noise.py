"""Truncated z against SciPy's quantiles, and against NumPy's copy of torch's random stream."""

import numpy as np
import pytest
from scipy import stats

from bench.generators.noise import draw_normal


@pytest.mark.parametrize("bound", [0.01, 0.7, 2, 10])
def test_truncated_z_are_the_quantiles_of_the_mersenne_twisters_low_24_bits(bound):
    words = np.random.RandomState(5).randint(2**32, size=(50, 40), dtype=np.uint32)
    uniform = (words % 2**24 + 0.5) / 2**24
    wanted = stats.truncnorm.ppf(uniform, -bound, bound)
    np.testing.assert_allclose(draw_normal(50, 40, 5, bound), wanted, rtol=1e-6)
