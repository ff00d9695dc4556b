import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.protocol.normalization.crossing import nearest_crossing


def crossing(curve, sign=1):
    return nearest_crossing(curve, least=0.15, reach=15, sign=sign)


@given(st.floats(0.002, 14.9), st.sampled_from([-1, 1]), st.sampled_from([0.5, 1, 2, 3]), st.sampled_from([-1, 1]))
def test_a_power_curve_is_solved_on_whichever_side_it_rises(distance, side, power, guess):
    def curve(t):
        return math.copysign(abs(t / distance) ** power, t * side)

    assert curve(crossing(curve, guess)) == pytest.approx(1, abs=0.01)


@given(st.sampled_from([0.15, 0.45, 1.2, 1.95]), st.floats(0.985, 1.015))
def test_a_line_is_solved_finely_even_if_a_stride_lands_close(stride_end, ratio):
    assert crossing(lambda t: t / (stride_end * ratio)) == pytest.approx(stride_end * ratio, rel=1.1e-3)


@given(st.floats(0.3, 14), st.floats(1.1, 3))
def test_the_nearer_of_two_sides_wins_whatever_the_covariance_says(near, ratio):
    assert crossing(lambda t: max(-t / near, t / (near * ratio))) == pytest.approx(-near, rel=0.01)


@given(st.floats(1.02, 3), st.floats(0.15, 4))
def test_the_first_crossing_of_a_wave_is_found(height, frequency):
    found = crossing(lambda t: height * math.sin(frequency * t))
    assert 0 < found < math.pi / 2 / frequency
    assert height * math.sin(frequency * found) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_tie_goes_to_the_sign_of_the_covariance(sign):
    assert crossing(lambda t: t**2 / 4, sign) == pytest.approx(2 * sign, rel=0.005)


def test_a_narrow_hump_before_a_later_rise_is_not_stepped_over():
    def curve(t):
        return 1.2 * math.exp(-(((t - 2.3) / 0.4) ** 2)) + max(t - 8, 0)

    assert crossing(curve) == pytest.approx(2.3 - 0.4 * math.sqrt(math.log(1.2)), rel=0.005)


@pytest.mark.parametrize("height", [0.995, 1.0, 1.5])
def test_a_plateau_is_entered_at_its_start(height):
    assert crossing(lambda t: min((t / 3.1) ** 3, height)) == pytest.approx(3.1, rel=0.005)


@pytest.mark.parametrize(
    "curve",
    [lambda t: 0.0, lambda t: 0.98 * math.tanh(t), lambda t: -abs(t), lambda t: 2.0 * (t > 1), lambda t: t / 15.2],
)
def test_a_curve_that_is_never_one_has_no_crossing(curve):
    assert crossing(curve) is None


def test_a_line_costs_few_evaluations_and_none_far_beyond_the_answer():
    tried = []
    crossing(lambda t: tried.append(t) or t / 2)
    assert len(tried) == len(set(tried)) <= 12
    assert max(map(abs, tried)) < 2.5
