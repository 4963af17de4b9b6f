"""The zero-one-loss learner of Shalev-Shwartz, Shamir and Sridharan."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold

from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.estimator import KernelClassifier
from bayes_gbs._kernel.inputs import Matrix, Scaler
from bayes_gbs._kernel.kernels import Composed, Kernel, Linear, blocks, checked_kernel, diagonal
from bayes_gbs._kernel.points import Points, as_points, norms
from bayes_gbs._kernel.solver import dual_bound, solve
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted

_PATH = 10 ** np.arange(-0.5, 6.1, 0.5)
_PATH_TOL = 1e-3
_FOLDS = 5
#: The B of a sample without two classes large enough to cross-validate.
_FALLBACK_B = 100.0

_EXACT_UP_TO = 2000
_LOW_RANK = 1000
_MOST_CELLS = 10**8
_ROUNDING = 1e-9


class KernelHalfspaceClassifier(KernelClassifier):
    """Minimise the mean absolute loss over ‖v‖² ≤ B, in the space of the kernel 1/(1 − k(x, x′)/2).

    The result competes at once with every halfspace whose transfer function needs no more than B; see
    `bayes_gbs.kernel.norm_bound`. With more than two classes, up to 100, there is one function f for each class
    against the rest, all under the same B.

    Parameters
    ----------
    B
        The bound on the squared norm. None chooses it by 5-fold cross-validation of the absolute loss.
    normalize
        Whether to standardise the points and scale them into the unit ball. If not, k(x, x) > 1 is an error.
    base_kernel
        The inner product k: ``"linear"``, ``"rbf"``, or a callable ``k(X, Z)`` with k(x, x) ≤ 1.
    rank
        The most landmark points that span the solution. None is exact up to 2,000 points, and 1,000 beyond.
    tol
        The duality gap at which the solver stops.
    max_iter
        The number of iterations after which it gives up, with a ConvergenceWarning.

    Attributes
    ----------
    B_
        The bound that was used.
    objective_
        The mean absolute loss on the training points, before clipping.
    duality_gap_
        The most by which ``objective_`` exceeds the best in the span of the landmarks.
    lower_bound_
        No function with ‖v‖² ≤ B has a smaller training loss, whatever the rank.
    cv_loss_
        The held-out absolute loss of `predict_proba` at each B that was tried; empty if none was. With more
        than two classes it is summed over them.
    support_vectors_, dual_coef_
        The scaled landmarks x_i and the c_i of f(x) = Σ c_i K(x_i, x). After a fit on sparse points the
        landmarks stay sparse: they have a ``shape``, rows to slice, and ``toarray()``.
    n_iter_
        The most iterations that any function took.

    Notes
    -----
    With more than two classes, ``objective_``, ``duality_gap_`` and ``lower_bound_`` have an entry for each of
    ``classes_``, and ``dual_coef_`` has a row for each.

    Examples
    --------
    >>> corners = [[1, 1], [-1, -1], [1, -1], [-1, 1]]
    >>> model = KernelHalfspaceClassifier(B=100).fit(corners, ["same", "same", "mixed", "mixed"])
    >>> model.predict([[0.8, -0.9]]).tolist()
    ['mixed']
    """

    _most_points = 100_000

    def __init__(
        self,
        B: float | None = None,
        normalize: bool = True,
        *,
        base_kernel: str | Kernel = "linear",
        rank: int | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
    ) -> None:
        self.B = B
        self.normalize = normalize
        self.base_kernel = base_kernel
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter

    def decision_function(self, X: Any) -> np.ndarray:
        """f(x) − 1/2, unclipped: positive for the second of two ``classes_``. With more, points × classes."""
        points = self._in_ball(self._checked(X))
        values = [self._kernel(part, self.support_vectors_) @ self.dual_coef_.T for part in blocks(points)]
        return np.concatenate(values) - 0.5

    def predict_proba(self, X: Any) -> np.ndarray:
        """f clipped to [0, 1], beside its complement. With more classes, the probabilities nearest to their f.

        This is how often the paper's randomised classifier gives each label. The absolute loss pushes it
        towards 0 and 1, so it is not a calibrated probability; `BayesianKernelHalfspace` gives those.
        """
        values = self.decision_function(X) + 0.5
        chances = _chances(values.reshape(len(values), -1))
        return np.hstack([1 - chances, chances]) if values.ndim == 1 else chances

    def _fit(self, matrix: Matrix, labels: np.ndarray) -> None:
        B = None if self.B is None else within("B", self.B, 1e-100, 1e100)
        tol = within("tol", self.tol, 0, 1, "(]")
        max_iter = whole("max_iter", self.max_iter, least=1)
        rank = self._rank(len(labels))
        points = self._learn_scale(matrix)

        basis = Basis.spanning(self._kernel, points, rank=rank, tolerance=1e-11).principal(points, 1e-15)
        features = basis.features(points)
        self.cv_loss_ = _cross_validate(features, labels, max_iter) if B is None else {}
        self.B_ = B or _smallest_near_best(self.cv_loss_)
        targets = _targets(labels)
        solutions = [solve(features, target, self.B_, tol=tol, max_iter=max_iter) for target in targets]

        self.support_vectors_ = basis.landmarks
        self.dual_coef_ = _by_class([basis.mixing @ solution.weights for solution in solutions])
        self.objective_ = _by_class([solution.objective for solution in solutions])
        self.duality_gap_ = _by_class([solution.gap for solution in solutions])
        self.n_iter_ = max(solution.n_iter for solution in solutions)
        duals = np.array([solution.dual for solution in solutions])
        pulls = np.concatenate([self._kernel(part, points) @ duals.T for part in blocks(points, 128)]).T
        self.lower_bound_ = _by_class(
            [dual_bound(u, y, self.B_, pull @ u) for u, y, pull in zip(duals, targets, pulls, strict=True)]
        )
        if (gap := np.max(self.duality_gap_)) > tol:
            warnings.warn(
                f"the duality gap is {gap:.2g} after {max_iter:,} iterations, above tol={tol:g}; "
                "raise max_iter or tol, or lower B",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _rank(self, n_points: int) -> int:
        if self.rank is None:
            return n_points if n_points <= _EXACT_UP_TO else _LOW_RANK
        rank = min(whole("rank", self.rank, least=1), n_points)
        if rank * n_points > _MOST_CELLS:
            raise ValueError(
                f"rank {rank:,} needs too much memory for {n_points:,} points; "
                f"lower it to {_MOST_CELLS // n_points:,}"
            )
        return rank

    def _learn_scale(self, matrix: Matrix) -> Points:
        """Fix the scaling and the kernel, and return the points in the unit ball."""
        if not isinstance(self.normalize, bool | np.bool_):
            raise ValueError(f"normalize must be True or False, not {quoted(self.normalize)}")
        self._scaler = Scaler.fit(matrix) if self.normalize else None
        scaled = as_points(matrix) if self._scaler is None else self._scaler(matrix)
        self._radius = float(norms(scaled).max()) or 1.0
        self._kernel = Composed(checked_kernel(self.base_kernel, scaled / self._radius))
        return self._in_ball(matrix)

    def _in_ball(self, matrix: Matrix) -> Points:
        if self._scaler is None:
            points = as_points(matrix)
        else:
            points = self._scaler(matrix)
            points /= np.maximum(norms(points), self._radius)[:, None]
        squares = diagonal(self._kernel.base, points)
        if not squares.max() <= 1 + _ROUNDING:
            can_normalize = self._scaler is None and self._kernel.base == Linear()
            raise ValueError(
                f"row {squares.argmax()} of X has norm {squares.max() ** 0.5:.6g} under the base kernel, "
                f"and the limit is 1; scale {'X, or set normalize=True' if can_normalize else 'the kernel'}"
            )
        return points


def _targets(labels: np.ndarray) -> np.ndarray:
    """The 0 or 1 that each function aims for at each point. Two classes need only the second's function."""
    last = labels.max()
    return (labels == np.arange(last == 1, last + 1)[:, None]).astype(float)


def _by_class(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else np.array(values)


def _chances(values: np.ndarray) -> np.ndarray:
    """The probabilities nearest to ``values``, which are points × functions.

    Projecting onto the simplex does to (1 − f, f) what clipping does to f. Unlike clipping each class, it keeps
    the largest value ahead when several are above 1 or all are below 0.
    """
    if values.shape[1] == 1:
        return np.clip(values, 0, 1)
    behind = values - values.max(axis=1, keepdims=True)
    levels = (np.sort(behind)[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, values.shape[1] + 1)
    return np.maximum(behind - levels.max(axis=1, keepdims=True), 0)


def _cross_validate(features: np.ndarray, labels: np.ndarray, max_iter: int) -> dict[float, float]:
    """The held-out absolute loss along `_PATH`. A fold is decomposed once, and each B starts from the last."""
    sizes = np.bincount(labels)
    targets = _targets(labels)
    n_folds = int(min(_FOLDS, np.sort(sizes)[-2]))
    if n_folds < 2:
        return {}
    losses = np.zeros(len(_PATH))
    # A class too small to be in every fold is dealt out with the largest.
    strata = np.where(sizes[labels] < n_folds, sizes.argmax(), labels)
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=0).split(strata, strata)
    for train, test in progress(folds, "choosing B", n_folds):
        seen = features[train]
        squares, turn = np.linalg.eigh(seen.T @ seen)
        turn = turn[:, squares > 1e-14 * squares[-1]]
        seen, unseen = seen @ turn, features[test] @ turn
        values = np.empty((len(_PATH), len(test), len(targets)))
        for function, target in enumerate(targets):
            solution = None
            for step, B in enumerate(_PATH):
                solution = solve(seen, target[train], B, tol=_PATH_TOL, max_iter=max_iter, start=solution)
                values[step, :, function] = unseen @ solution.weights
        losses += [np.abs(_chances(at_B) - targets.T[test]).sum() for at_B in values]
    return dict(zip(_PATH.tolist(), (losses / len(labels)).tolist(), strict=True))


def _smallest_near_best(losses: dict[float, float]) -> float:
    """The least B whose loss is the best to the accuracy of the path."""
    return min((B for B in losses if losses[B] <= min(losses.values()) + _PATH_TOL), default=_FALLBACK_B)
