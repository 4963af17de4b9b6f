import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import check_estimator

from bayes_gbs import BayesianKernelHalfspace, KernelHalfspaceClassifier, kernel


def in_ball(n, d, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = (X[:, 0] * X[:, -1] + rng.normal(size=n) > 0.3).astype(int)
    y[:2] = 0, 1
    return X / np.linalg.norm(X, axis=1).max(), y


def test_reference_values(reference):
    (case,) = reference("kernel_erm")
    data = case["input"]
    assert kernel.norm_bound(data["L"]) == pytest.approx(case["expected"]["B_erf"])
    for fit in case["expected"]["fits"]:
        model = KernelHalfspaceClassifier(B=fit["B"], normalize=False).fit(data["X"], data["y"])
        assert model.objective_ == pytest.approx(fit["objective"], abs=1e-6)
        assert model.decision_function(data["X"]) + 0.5 == pytest.approx(fit["train_unclipped"], abs=1e-3)
        assert model.predict_proba(data["X_test"])[:, 1] == pytest.approx(fit["test_unclipped"], abs=1e-3)
        assert kernel.sample_size(fit["B"], data["epsilon"], data["delta"]) == fit["sample_size"]


@pytest.mark.parametrize("base", [kernel.Linear(), kernel.RBF(0.5)])
@pytest.mark.parametrize("B", [0.3, 10, 1000])
def test_optimum_equals_that_of_the_dual(base, B):
    """No function in the ball has a loss below the dual's value at any point of the cube."""
    X, y = in_ball(60, 3, 0)
    gram = 1 / (1 - base(X, X) / 2)

    def negated(u):
        norm = np.sqrt(B * u @ gram @ u)
        return norm - u @ y, B * gram @ u / norm - y

    found = minimize(
        negated,
        y - 0.5,
        jac=True,
        method="SLSQP",
        bounds=[(-1, 1)] * 60,
        options={"ftol": 1e-14, "maxiter": 2000},
    )
    model = KernelHalfspaceClassifier(B, normalize=False, base_kernel=base).fit(X, y)
    assert model.objective_ == pytest.approx(-found.fun / 60, abs=2e-6)


@given(n=st.integers(2, 40), d=st.integers(1, 4), log_B=st.floats(-3, 4), rank=st.sampled_from([None, 3]))
def test_reported_numbers_describe_the_fitted_function(n, d, log_B, rank):
    X, y = in_ball(n, d, n)
    model = KernelHalfspaceClassifier(10**log_B, normalize=False, rank=rank).fit(X, y)
    Z, c = model.support_vectors_, model.dual_coef_
    assert c @ (1 / (1 - Z @ Z.T / 2)) @ c <= model.B_ * (1 + 1e-3)
    assert np.abs(1 / (1 - X @ Z.T / 2) @ c - y).mean() == pytest.approx(model.objective_, abs=1e-7)
    assert model.lower_bound_ <= model.objective_ + 1e-7
    assert rank or model.objective_ - model.lower_bound_ < 1e-5


def test_low_rank_brackets_the_exact_optimum():
    X, y = in_ball(300, 6, 1)
    exact, rough = (KernelHalfspaceClassifier(20, False, rank=rank).fit(X, y) for rank in (None, 40))
    assert len(rough.support_vectors_) == 40
    assert 0 < rough.lower_bound_ < exact.objective_ < rough.objective_


def test_unconverged_fit_warns_and_its_gap_is_true():
    X, y = in_ball(100, 2, 2)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        early = KernelHalfspaceClassifier(100, max_iter=3).fit(X, y)
    assert 0 < early.objective_ - KernelHalfspaceClassifier(100).fit(X, y).objective_ <= early.duality_gap_


def test_cross_validation_learns_moons_on_any_scale():
    X, y = make_moons(500, noise=0.15, random_state=0)
    X, y = np.column_stack([X * [1e9, 1e-9] + [5e9, 0], np.full(500, 0.1)]), np.array(["out", "in"])[y]
    model = KernelHalfspaceClassifier().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.93
    assert model.cv_loss_[model.B_] <= min(model.cv_loss_.values()) + 1e-3
    assert np.isfinite(model.decision_function([[1e300, -1e300, 7]])).all()


def test_norms_above_one_are_refused_without_normalize():
    X, y = in_ball(20, 2, 3)
    model = KernelHalfspaceClassifier(1, normalize=False).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="normalize=True"):
        model.fit(np.hstack([X, X]), y)
    with pytest.raises(ValueError, match="norm 1.01"):
        model.predict([[1.01, 0]])
    assert (model.predict_proba(X) == before).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"B": -1}, "B must be"),
        ({"B": np.nan}, "B must be"),
        ({"rank": 0}, "rank must be"),
        ({"normalize": "no"}, "normalize must be"),
        ({"base_kernel": "poly"}, "base kernel must be"),
        ({"base_kernel": lambda a, b: 4 * a @ b.T}, "scale the kernel"),
        ({"base_kernel": lambda a, b: -a @ b.T}, "semidefinite"),
        ({"base_kernel": lambda a, b: 1.0}, "shape"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        KernelHalfspaceClassifier(**settings).fit(*in_ball(20, 2, 3))


def test_too_many_points():
    with pytest.raises(ValueError, match="over the limit"):
        KernelHalfspaceClassifier().fit(*in_ball(100_001, 1, 0))


@pytest.mark.parametrize("rank", [None, 10])
def test_each_class_is_fitted_against_the_rest(rank):
    X, y = make_blobs(50, centers=4, cluster_std=3, random_state=0)
    y = np.array(["d", "a", "c", "b"])[y]
    model = KernelHalfspaceClassifier(20, rank=rank).fit(X, y)
    rest = OneVsRestClassifier(KernelHalfspaceClassifier(20, rank=rank)).fit(X, y)
    assert model.decision_function(2 * X) == pytest.approx(rest.decision_function(2 * X), abs=1e-7)
    for name in ("objective_", "duality_gap_", "lower_bound_", "dual_coef_"):
        assert getattr(model, name) == pytest.approx(
            np.array([getattr(one, name) for one in rest.estimators_])
        )


def test_probabilities_keep_the_order_of_values_outside_the_unit_interval(monkeypatch):
    model = KernelHalfspaceClassifier(1).fit(np.eye(3), ["a", "b", "c"])
    values = np.array([[-0.3, -0.1, -0.2], [1.2, 1.3, -4], [0.2, 0.1, 0.7], [0, 0, 1e-15], [-9, 9, 0]])
    monkeypatch.setattr(model, "decision_function", lambda X: values - 0.5)
    for row, chances in zip(values, model.predict_proba(None), strict=True):
        level = brentq(lambda level, row=row: np.maximum(row - level, 0).sum() - 1, -10, 10)
        assert chances == pytest.approx(np.maximum(row - level, 0))
    assert "".join(model.predict(None)) == "bbccb"


def test_classes_too_small_for_the_folds_leave_cross_validation_to_the_others():
    X, y = make_blobs([9, 9, 2, 1], centers=[[0, 0], [0, 9], [9, 0], [9, 9]], random_state=0)
    model = KernelHalfspaceClassifier().fit(X, y)
    assert model.cv_loss_[model.B_] < 0.4 < max(model.cv_loss_.values())
    assert model.predict([[0, 0], [0, 9], [9, 0]]).tolist() == [0, 1, 2]
    assert KernelHalfspaceClassifier().fit(np.eye(5), [0, 0, 0, 1, 2]).cv_loss_ == {}


def test_too_many_classes():
    with pytest.raises(ValueError, match="101 classes, over the limit of 100"):
        KernelHalfspaceClassifier().fit(np.ones((303, 1)), np.arange(303) % 101)


@pytest.mark.parametrize("estimator", [KernelHalfspaceClassifier, BayesianKernelHalfspace])
@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", np.nan, "a"],
        ["a", "b", None, "a"],
        [0, 1, np.nan, 0],
        pd.Series(["a", "b", pd.NA, "a"], dtype="string"),
        pd.Series([True, False, pd.NA, True], dtype="boolean"),
        pd.Categorical(["a", "b", None, "a"]),
    ],
)
def test_a_missing_label_is_named_and_never_becomes_a_class(estimator, y):
    with pytest.raises(ValueError, match=r"no label .* in 1 row: 2; drop"):
        estimator().fit(np.eye(4), y)


@pytest.mark.versions
@pytest.mark.slow
def test_scikit_learn_contract():
    check_estimator(KernelHalfspaceClassifier(B=100), on_skip=None)
