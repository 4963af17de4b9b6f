import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from bayes_gbs import kernel
from bayes_gbs._math import gaussian
from bayes_gbs._math.information import binary_entropy

TRANSFERS = [kernel.sigmoid, kernel.erf, kernel.piecewise_linear]


@pytest.mark.parametrize("transfer", TRANSFERS)
@given(L=st.floats(0.05, 20))
def test_transfer_is_a_half_at_zero_and_steepest_there(transfer, L):
    a = np.linspace(-1, 1, 20001)
    slopes = np.diff(transfer(a, L)) / np.diff(a)
    assert transfer(0, L) == 0.5
    assert slopes.min() >= 0
    assert slopes.max() == pytest.approx(L, rel=1e-4) == slopes[10000]


@pytest.mark.parametrize(
    ("L", "B"), [(0.5, 0.92220), (1, 504.07), (2, 1.2588e18), (3, 7.0535e44), (9, math.inf)]
)
def test_erf_bound(L, B):
    assert kernel.norm_bound(L) == pytest.approx(B, rel=1e-4)


@pytest.mark.parametrize(("L", "B"), [(1, 2.808), (2, 1385), (3, 1.100e5)])
def test_sigmoid_bound_by_a_polynomial(L, B):
    assert kernel.norm_bound(L, "sigmoid") == math.inf
    assert kernel.norm_bound(L, "sigmoid", accuracy=0.05) == pytest.approx(B, rel=1e-3)


@pytest.mark.parametrize("L", [0.1, 0.3, 0.5])
def test_sigmoid_bound_matches_parseval(L):
    circle = math.sqrt(2) * np.exp(2j * np.pi * np.arange(4096) / 4096)
    assert kernel.norm_bound(L, "sigmoid") == pytest.approx(
        np.mean(np.abs(1 + np.exp(-4 * L * circle)) ** -2)
    )


def test_piecewise_linear_bound():
    assert kernel.norm_bound(0.4, "piecewise_linear") == pytest.approx(0.57)
    assert kernel.norm_bound(0.4, "piecewise_linear", accuracy=1e-6) == pytest.approx(0.57)
    assert kernel.norm_bound(0.6, "piecewise_linear") == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernel.erf(0, -1), "L must be"),
        (lambda: kernel.norm_bound(math.nan), "L must be"),
        (lambda: kernel.norm_bound(1, "tanh"), "transfer must be"),
        (lambda: kernel.norm_bound(50, "piecewise_linear", accuracy=1e-6), "degree over"),
        (lambda: kernel.sample_size(math.inf, 0.1), "B must be"),
        (lambda: kernel.sample_size(1, 0), "epsilon must be"),
        (lambda: kernel.RBF(0), "length must be"),
        (lambda: kernel.Composed(kernel.Linear())(np.ones((1, 2)), np.ones((1, 2))), "unit ball"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def expect(function, mean, variance):
    z = np.linspace(-12, 12, 20001)
    return integrate.trapezoid(function(mean + z * variance**0.5) * stats.norm.pdf(z), z)


BELIEFS = {
    "mean": st.floats(-2, 2),
    "variance": st.floats(0.2, 3),
    "jitter": st.floats(0.01, 2),
    "noise": st.floats(0, 0.45),
}


@given(**BELIEFS, sign=st.sampled_from([-1, 1]))
def test_tilt_matches_quadrature(mean, variance, jitter, noise, sign):
    def likelihood(f):
        return noise + (1 - 2 * noise) * special.ndtr(sign * f / jitter**0.5)

    mass, first, second = (expect(lambda f, k=k: f**k * likelihood(f), mean, variance) for k in range(3))
    tilt = gaussian.probit_tilt(mean, variance + jitter, sign, noise)
    assert np.exp(tilt.log_mass) == pytest.approx(mass)
    assert mean + variance * tilt.slope == pytest.approx(first / mass, abs=1e-7)
    assert variance - variance**2 * tilt.curvature == pytest.approx(second / mass - (first / mass) ** 2)
    precision, shift = gaussian.site(mean, variance, tilt)
    assert precision >= 0
    assert (mean / variance + shift) / (1 / variance + precision) == pytest.approx(first / mass, abs=1e-7)


@given(**BELIEFS)
def test_expected_entropy_matches_quadrature(mean, variance, jitter, noise):
    def entropy(f):
        return binary_entropy(noise + (1 - 2 * noise) * special.ndtr(f / jitter**0.5))

    found = gaussian.expected_entropy(mean, variance, jitter, noise)
    assert found == pytest.approx(expect(entropy, mean, variance), abs=0.005)


def test_tilt_survives_an_impossible_looking_label():
    assert np.isfinite(gaussian.probit_tilt(-100.0, 1.0, 1, 0.0)).all()
