import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from bayes_gbs import BayesianKernelHalfspace, KernelHalfspaceClassifier, kernel
from bayes_gbs._core import storage
from bayes_gbs._kernel import inputs, kernels, samples
from bayes_gbs._kernel.inputs import Scaler, checked_points, packed_points, unpacked_points
from bayes_gbs._kernel.points import columns, dense, inner, squared_norms
from bayes_gbs._support import packing
from bayes_gbs._support.packing import pack, unpack

FORMATS = [
    getattr(sparse, f"{name}_{sort}")
    for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    for sort in ("array", "matrix")
]


def table(n, seed):
    """Columns from nearly empty to full, then an empty one, a constant one, and one far from 0."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (n, 5)) * (rng.random((n, 5)) < [0.1, 0.3, 0.5, 0.9, 1]) * [1, 1e-200, 1e200, 1, 1]
    return np.column_stack([X, np.zeros(n), np.full(n, 0.1), 1e3 + rng.normal(size=n)])


def scaled_by_definition(X, new, rare):
    varies = np.ptp(X, axis=0) > 0

    def scores(points):
        z = (points - X.mean(axis=0)) / np.where(varies, X.std(axis=0), 1) * varies
        return np.where(abs(z) > 2, np.sign(z) * (2 + np.log(np.maximum(abs(z), 2) - 1)), z)

    own = scores(X)
    spread = abs(own - np.median(own, axis=0)).mean(axis=0) / np.where(varies, own.std(axis=0), 1)
    weight = np.minimum(spread / rare**0.5, 1) if rare else 1
    return scores(new) * weight / np.sqrt(((own * weight) ** 2).sum(axis=1).mean())


@given(n=st.integers(2, 30), seed=st.integers(0, 99), rare=st.sampled_from([0, 0.1, 0.5]))
def test_scaling_follows_its_definition_in_blocks_and_when_sparse(n, seed, rare):
    X, new = table(n, seed), np.vstack([table(4, seed + 1), np.zeros(8)])
    tame = [1, 1e200, 1e-200, 1, 1, 1, 1, 1]
    expected = scaled_by_definition(X * tame, new * tame, rare)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_BLOCK_CELLS", 3 * n)
        patch.setattr(inputs, "_BLOCK_CELLS", 16)
        for fitted_on in (X, sparse.csr_array(X)):
            scaler = Scaler.fit(fitted_on, rare=rare)
            assert scaler(new) == pytest.approx(expected, abs=1e-7)
            assert dense(scaler(sparse.csr_array(new))) == pytest.approx(expected, abs=1e-7)


@given(n=st.integers(3, 20), seed=st.integers(0, 99))
def test_sparse_points_act_as_their_dense_copy(n, seed):
    X, divisor = table(n, seed), np.arange(1.0, n + 1)[:, None]
    left = Scaler.fit(X)(sparse.csr_array(X)) / divisor
    right = -2 * Scaler.fit(table(9, seed + 1))(sparse.csr_array(X))[[2, 0, 2]]
    A, B = Scaler.fit(X)(X) / divisor, -2 * Scaler.fit(table(9, seed + 1))(X)[[2, 0, 2]]
    for one, other in ((left, right), (left, B), (A, right)):
        assert inner(one, other) == pytest.approx(A @ B.T, abs=1e-11)
        assert inner(other, one) == pytest.approx(B @ A.T, abs=1e-11)
    assert squared_norms(left[1:]) == pytest.approx((A[1:] ** 2).sum(axis=1), abs=1e-12)
    assert columns(left, [7, 1]) == pytest.approx(A[:, [7, 1]], abs=1e-12)
    assert inner(left, right[:0]).shape == (n, 0)
    with pytest.raises(TypeError, match="toarray"):
        left[:, :2]


def test_columns_far_from_zero_lose_no_digits():
    X = 1e12 + np.random.default_rng(0).normal(size=(30, 4))
    scaler = Scaler.fit(X)
    points = scaler(sparse.csr_array(X))
    assert np.abs(inner(points, points) - scaler(X) @ scaler(X).T).max() < 2e-14


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("form", FORMATS)
def test_every_sparse_format_is_read_and_checked(form):
    X = np.array([[0, 0, 0], [0, 2, 0], [3, 0, 4]])
    points = checked_points("X", form(X))
    assert isinstance(points, sparse.csr_array) and points.dtype == float and (points.toarray() == X).all()
    with pytest.raises(ValueError, match="X holds -inf in row 2, column 0"):
        checked_points("X", form(np.where(X == 3, -np.inf, X)))


def test_repeated_entries_are_summed_in_a_copy():
    given = sparse.csr_array(([1.0, 0.0, 2.0, 5.0], [1, 0, 1, 0], [0, 3, 4]))
    points = checked_points("X", given)
    assert (points.data.tolist(), points.indices.tolist()) == ([3, 5], [1, 0])
    model = KernelHalfspaceClassifier(1).fit(given, [0, 1])
    assert model.decision_function(given) == pytest.approx(model.decision_function([[0, 3], [5, 0]]))
    assert given.data.tolist() == [1, 0, 2, 5]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (sparse.csr_array([[1j, 0]]), "complex"),
        (sparse.csr_array((0, 2)), "one row per point"),
        (sparse.coo_array([1, 2]), "one row per point"),
        (sparse.csr_array((2, 3)), "give the 2 of the pool"),
        (np.float32([[1, 2], [3, np.nan]]), "nan in row 1, column 1"),
    ],
)
def test_bad_points(values, message):
    with pytest.raises(ValueError, match=message):
        checked_points("X", values, 2)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_float32_pool_is_scaled_without_full_size_temporaries(monkeypatch):
    monkeypatch.setattr(samples, "_BLOCK_CELLS", 2**14)
    X = checked_points("X", np.random.default_rng(0).standard_normal((2000, 500), np.float32))
    assert X.dtype == np.float32
    assert peak_bytes(lambda: Scaler.fit(X, rare=0.5)) < X.nbytes / 4
    scaler = Scaler.fit(X)
    assert peak_bytes(lambda: scaler(X)) < 2.4 * X.nbytes
    assert (scaler(X[:9]) == Scaler.fit(X.astype(float))(X[:9].astype(float))).all()


@pytest.mark.slow
@pytest.mark.parametrize("model", [KernelHalfspaceClassifier(10), BayesianKernelHalfspace(kernels=["rbf"])])
def test_a_wide_sparse_matrix_is_never_made_dense(model):
    X = sparse.random_array((200, 50_000), density=2e-4, random_state=0)
    assert peak_bytes(lambda: model.fit(X, np.arange(200) % 2).predict(X)) < 8 * 200 * 50_000 / 4


def own_kernel(left, right):
    assert type(left) is type(right) is np.ndarray and max(left.size, right.size) <= 160
    return np.exp(-np.abs(left[:, None] - right).sum(axis=2))


@pytest.mark.parametrize(
    "model",
    [
        KernelHalfspaceClassifier(10, tol=1e-9),
        KernelHalfspaceClassifier(10, False, base_kernel="rbf", rank=20, tol=1e-9),
        BayesianKernelHalfspace(kernels=["linear", kernel.RBF(0.5)]),
    ],
)
def test_classifiers_cannot_tell_sparse_from_dense(model):
    X, new = (table(n, n)[:, [0, 3, 4, 5, 6, 7]] for n in (40, 10))
    y = X[:, 1] > X[:, 2]
    expected = model.fit(X, y).predict_proba(new)
    assert model.predict_proba(sparse.csc_matrix(new)) == pytest.approx(expected, abs=1e-8)
    model.fit(sparse.coo_array(X), y)
    for points in (new, sparse.csr_array(new)):
        assert model.predict_proba(points) == pytest.approx(expected, abs=1e-5)


def test_a_kernel_of_the_user_is_handed_small_arrays(monkeypatch):
    X = table(45, 0)
    y, matrix = X[:, 3] > X[:, 4], sparse.csr_array(X)
    unlimited = BayesianKernelHalfspace(
        kernels=[kernel.Composed(lambda a, b: np.exp(-abs(a[:, None] - b).sum(2)))]
    )
    expected = unlimited.fit(X, y).predict_proba(X)
    monkeypatch.setattr(kernels, "_DENSE_CELLS", 160)
    model = BayesianKernelHalfspace(kernels=[kernel.Composed(own_kernel)]).fit(matrix, y)
    assert model.predict_proba(matrix) == pytest.approx(expected, abs=1e-6)
    assert model.kernels_[0].base is own_kernel
    assert KernelHalfspaceClassifier(100, base_kernel=own_kernel).fit(matrix, y).score(matrix, y) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.array, sparse.coo_matrix])
@pytest.mark.parametrize("scale", [0, 1])
def test_saved_points_come_back_exactly(dtype, form, scale):
    X = (scale * table(9, 0)[:, 3:]).astype(dtype)
    saved = json.loads(json.dumps(packed_points(checked_points("X", form(X)))))
    points = unpacked_points(saved)
    assert points.dtype == dtype and sparse.issparse(points) == (form is not np.array)
    assert (sparse.coo_array(points).toarray() == X).all()
    assert form is not np.array or saved == pack(X)


@pytest.mark.parametrize(
    "damage",
    [
        {"indices": pack(np.array([0, 1, 3]))},
        {"indices": pack(np.array([0, -1, 2]))},
        {"indices": pack(np.array([0, 1.5, 2]))},
        {"indptr": pack(np.array([0, 9, 2, 3]))},
        {"indptr": pack(np.array([0, 1, 2, 2]))},
        {"indptr": pack(np.array([], int))},
        {"data": pack(np.ones((3, 1)))},
        {"data": pack(np.ones(3)) | {"data": "AAAA"}},
        {"data": None},
        {"shape": [4, 3]},
        {"shape": [3]},
        {"shape": [3, 10**30]},
        {"shape": [3, "3"]},
    ],
)
def test_damaged_points_are_refused(damage):
    with pytest.raises(ValueError, match="damaged"):
        unpacked_points(packed_points(checked_points("X", sparse.eye_array(3))) | damage)


def test_a_large_array_is_deflated_only_where_that_pays(monkeypatch):
    monkeypatch.setattr(packing, "_LARGE", 1000)
    noise = np.random.default_rng(0).normal(size=5000)
    assert len(pack(noise)["data"]) > noise.nbytes * 4 / 3 and (unpack(pack(noise)) == noise).all()
    assert len(pack(noise.round())["data"]) < noise.nbytes / 2


def test_a_file_too_large_to_load_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 500)
    with pytest.raises(ValueError, match="could not be loaded"):
        storage.write(tmp_path / "a.json", "loop", {"pool": "0" * 500}, [], None)
    assert not list(tmp_path.iterdir())
