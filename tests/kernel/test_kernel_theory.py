import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from bayes_gbs import kernel
from bayes_gbs._kernel.inputs import MOST_CLASSES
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


@given(**BELIEFS | {"noise": st.floats(1e-4, 0.45)}, label=st.sampled_from([0, 1]))
def test_tilt_of_two_classes_matches_quadrature(mean, variance, jitter, noise, label):
    def likelihood(f):
        return noise + (1 - 2 * noise) * special.ndtr((2 * label - 1) * f / jitter**0.5)

    mass, first, second = (expect(lambda f, k=k: f**k * likelihood(f), mean, variance) for k in range(3))
    means, spread = gaussian.opposed(np.array([mean])), np.array([variance + jitter])
    lead = gaussian.lead(means / spread**0.5, np.array([label]))
    tilt = gaussian.label_tilt(means, spread, lead, noise)
    assert gaussian.with_flips(lead.chance, noise) == pytest.approx(mass)
    assert gaussian.contrast(means + variance * tilt.slope) == pytest.approx(first / mass, abs=1e-7)
    assert variance - variance**2 * tilt.curvature == pytest.approx(second / mass - (first / mass) ** 2)
    site = gaussian.site(means, np.array([variance]), tilt)[0]
    precision, shift = site[0], gaussian.contrast(site[1:])
    assert precision >= 0
    assert (mean / variance + shift) / (1 / variance + precision) == pytest.approx(first / mass, abs=1e-7)


def exact_chances(scores):
    winning, step = np.linspace(-9, 9, 121, retstep=True)
    gaps = (scores.max() - scores)[:, None] + winning
    below = special.log_ndtr(gaps)
    return np.exp(below.sum(axis=0) - below - gaps**2 / 2).sum(axis=1) * step / math.sqrt(2 * math.pi)


@pytest.mark.parametrize("n_classes", [2, 3, 10, MOST_CLASSES])
def test_winning_chances_are_within_a_thousandth(n_classes):
    """The hardest case for the grid is one class ahead of many that tie."""
    rng = np.random.default_rng(0)
    ahead = np.outer(np.arange(-2, 7, 0.2), np.arange(n_classes) == 0)
    scores = np.vstack([ahead, rng.normal(size=(30, n_classes)) * np.geomspace(0.1, 5, 30)[:, None]]) + 40
    exact = np.array([exact_chances(row) for row in scores])
    assert np.abs(gaussian.winning_chances(scores) - exact).max() < 1e-3
    for labels in (exact.argmax(axis=1), rng.integers(n_classes, size=len(scores))):
        own = exact[np.arange(len(scores)), labels]
        assert gaussian.lead(scores, labels).chance == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize(("n_classes", "noise"), [(3, 0.01), (3, 0.3), (20, 0.1)])
def test_site_gives_the_moments_of_simulated_labels(n_classes, noise):
    rng, variance, jitter, n = np.random.default_rng(0), 0.8, 0.3, 200_000
    mean = np.linspace(1, -1, n_classes)
    latent = mean + variance**0.5 * rng.standard_normal((n, n_classes))
    seen = (latent + jitter**0.5 * rng.standard_normal(latent.shape)).argmax(axis=1)
    seen = (seen + (rng.random(n) < noise) * rng.integers(1, n_classes, n)) % n_classes
    latent -= latent.mean(axis=1, keepdims=True)

    labels, means, spread = np.arange(3), np.tile(mean, (3, 1)), np.full(3, variance + jitter)
    lead = gaussian.lead(means / spread[:, None] ** 0.5, labels)
    sites = gaussian.site(means, np.full(3, variance), gaussian.label_tilt(means, spread, lead, noise), 0.3)
    for label, chance, (precision, *shift) in zip(labels, lead.chance, sites, strict=True):
        kept, narrowed = latent[seen == label], 1 / (1 / variance + precision)
        error = 4 * (narrowed / len(kept)) ** 0.5
        assert gaussian.with_flips(chance, noise, n_classes) == pytest.approx(len(kept) / n, abs=0.004)
        assert narrowed * (mean / variance + shift) == pytest.approx(kept.mean(axis=0), abs=error)
        n_free = n_classes - 1
        assert narrowed == pytest.approx(kept.var(axis=0).sum() / n_free, abs=1.5 * error / n_free**0.5)


@given(**BELIEFS)
def test_expected_entropy_matches_quadrature(mean, variance, jitter, noise):
    def entropy(f):
        return binary_entropy(noise + (1 - 2 * noise) * special.ndtr(f / jitter**0.5))

    found = gaussian.expected_entropy(mean, variance, jitter, noise)
    assert found == pytest.approx(expect(entropy, mean, variance), abs=0.005)


@pytest.mark.parametrize("mean", [[100.0, -100.0], [100.0, -100.0, 0.0]])
def test_an_impossible_looking_label_is_taken_for_a_flip(mean):
    means = np.array([mean])
    tilt = gaussian.label_tilt(means, np.ones(1), gaussian.lead(means, np.array([1])), 1e-4)
    assert gaussian.site(means, np.full(1, 0.5), tilt) == pytest.approx(0)
