"""The zero-one-loss learner of Shalev-Shwartz, Shamir and Sridharan."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold

from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.estimator import BinaryClassifier
from bayes_gbs._kernel.inputs import Scaler
from bayes_gbs._kernel.kernels import Composed, Kernel, Linear, blocks, checked_kernel, diagonal
from bayes_gbs._kernel.solver import dual_bound, solve
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted

_PATH = 10 ** np.arange(-0.5, 6.1, 0.5)
_PATH_TOL = 1e-3
_FOLDS = 5
#: The B of a sample with a class too small to cross-validate.
_FALLBACK_B = 100.0

_EXACT_UP_TO = 2000
_LOW_RANK = 1000
_MOST_CELLS = 10**8
_ROUNDING = 1e-9


class KernelHalfspaceClassifier(BinaryClassifier):
    """Minimise the mean absolute loss over ‖v‖² ≤ B, in the space of the kernel 1/(1 − k(x, x′)/2).

    The result competes at once with every halfspace whose transfer function needs no more than B; see
    `bayes_gbs.kernel.norm_bound`.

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
        The held-out loss of each B that was tried; empty if none was.
    support_vectors_, dual_coef_
        The scaled landmarks x_i and the c_i of f(x) = Σ c_i K(x_i, x).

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
        """f(x) − 1/2, unclipped: positive for the second of ``classes_``."""
        points = self._in_ball(self._checked(X))
        values = [self._kernel(part, self.support_vectors_) @ self.dual_coef_ for part in blocks(points)]
        return np.concatenate(values) - 0.5

    def predict_proba(self, X: Any) -> np.ndarray:
        """f clipped to [0, 1], beside its complement.

        This is how often the paper's randomised classifier gives each label. The absolute loss pushes it
        towards 0 and 1, so it is not a calibrated probability; `BayesianKernelHalfspace` gives those.
        """
        second = np.clip(self.decision_function(X) + 0.5, 0, 1)
        return np.column_stack([1 - second, second])

    def _fit(self, points: np.ndarray, labels: np.ndarray) -> None:
        B = None if self.B is None else within("B", self.B, 1e-100, 1e100)
        tol = within("tol", self.tol, 0, 1, "(]")
        max_iter = whole("max_iter", self.max_iter, least=1)
        rank = self._rank(len(points))
        points = self._learn_scale(points)

        basis = Basis.spanning(self._kernel, points, rank=rank, tolerance=1e-11).principal(points, 1e-15)
        features = basis.features(points)
        self.cv_loss_ = _cross_validate(features, labels, max_iter) if B is None else {}
        self.B_ = B or _smallest_near_best(self.cv_loss_)
        solution = solve(features, labels, self.B_, tol=tol, max_iter=max_iter)

        self.support_vectors_, self.dual_coef_ = basis.landmarks, basis.mixing @ solution.weights
        self.objective_, self.duality_gap_, self.n_iter_ = solution.objective, solution.gap, solution.n_iter
        pull = np.concatenate([self._kernel(part, points) @ solution.dual for part in blocks(points, 128)])
        self.lower_bound_ = dual_bound(solution.dual, labels, self.B_, pull @ solution.dual)
        if solution.gap > tol:
            warnings.warn(
                f"the duality gap is {solution.gap:.2g} after {max_iter:,} iterations, above tol={tol:g}; "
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

    def _learn_scale(self, points: np.ndarray) -> np.ndarray:
        """Fix the scaling and the kernel, and return the points in the unit ball."""
        if not isinstance(self.normalize, bool | np.bool_):
            raise ValueError(f"normalize must be True or False, not {quoted(self.normalize)}")
        self._scaler = Scaler.fit(points) if self.normalize else None
        scaled = points if self._scaler is None else self._scaler(points)
        self._radius = float(np.linalg.norm(scaled, axis=1).max()) or 1.0
        self._kernel = Composed(checked_kernel(self.base_kernel, scaled / self._radius))
        return self._in_ball(points)

    def _in_ball(self, points: np.ndarray) -> np.ndarray:
        if self._scaler is not None:
            points = self._scaler(points)
            points /= np.maximum(np.linalg.norm(points, axis=1), self._radius)[:, None]
        squares = diagonal(self._kernel.base, points)
        if not squares.max() <= 1 + _ROUNDING:
            can_normalize = self._scaler is None and self._kernel.base == Linear()
            raise ValueError(
                f"row {squares.argmax()} of X has norm {squares.max() ** 0.5:.6g} under the base kernel, "
                f"and the limit is 1; scale {'X, or set normalize=True' if can_normalize else 'the kernel'}"
            )
        return points


def _cross_validate(features: np.ndarray, labels: np.ndarray, max_iter: int) -> dict[float, float]:
    """The held-out absolute loss along `_PATH`. A fold is decomposed once, and each B starts from the last."""
    n_folds = int(min(_FOLDS, labels.sum(), (1 - labels).sum()))
    if n_folds < 2:
        return {}
    losses = np.zeros(len(_PATH))
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=0).split(labels, labels)
    for train, test in progress(folds, "choosing B", n_folds):
        seen = features[train]
        squares, turn = np.linalg.eigh(seen.T @ seen)
        turn = turn[:, squares > 1e-14 * squares[-1]]
        seen, unseen, solution = seen @ turn, features[test] @ turn, None
        for step, B in enumerate(_PATH):
            solution = solve(seen, labels[train], B, tol=_PATH_TOL, max_iter=max_iter, start=solution)
            losses[step] += np.abs(np.clip(unseen @ solution.weights, 0, 1) - labels[test]).sum()
    return dict(zip(_PATH.tolist(), (losses / len(labels)).tolist(), strict=True))


def _smallest_near_best(losses: dict[float, float]) -> float:
    """The least B whose loss is the best to the accuracy of the path."""
    return min((B for B in losses if losses[B] <= min(losses.values()) + _PATH_TOL), default=_FALLBACK_B)
