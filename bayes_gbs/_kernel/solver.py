"""Least absolute loss over a ball: min mean|Φw − y| subject to ‖w‖² ≤ B.

ADMM, written as a fixed-point iteration on one vector, with Anderson acceleration. The columns of Φ are
orthogonal, so a step costs two products with Φ, whatever B and the penalty are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

_CHECK_EVERY = 10
_BALANCE_EVERY = 100
_MEMORY = 20
_FIRST_PENALTY = 10.0


@dataclass(frozen=True)
class Solution:
    """Feasible primal ``weights`` and ``dual`` values, with the bounds on the optimum that they prove."""

    weights: np.ndarray
    dual: np.ndarray
    objective: float
    lower_bound: float
    penalty: float
    n_iter: int

    @property
    def gap(self) -> float:
        """The most by which ``objective`` can exceed the optimum."""
        return max(self.objective - self.lower_bound, 0.0)


def dual_bound(dual: np.ndarray, labels: np.ndarray, B: float, squared_norm: float) -> float:
    """The dual objective at u in [−1, 1]^m, given uᵀGu, or at u = 0 if that is larger."""
    return max(float(dual @ labels - math.sqrt(B) * math.sqrt(max(squared_norm, 0))) / len(labels), 0.0)


def solve(
    features: np.ndarray,
    labels: np.ndarray,
    B: float,
    *,
    tol: float,
    max_iter: int,
    start: Solution | None = None,
) -> Solution:
    """Iterate until the duality gap is at most ``tol``, starting from the solution for another B if given."""
    squares = np.einsum("ij,ij->j", features, features)
    weights, dual, penalty = np.zeros(len(squares)), np.zeros(len(labels)), _FIRST_PENALTY
    if start is not None:
        weights, dual, penalty = start.weights, start.dual, start.penalty
    objective, lower_bound = math.inf, -math.inf
    point = features @ weights - dual / penalty
    marks = (features @ weights, dual)
    accelerator = _Anderson(len(labels))
    multiplier = 0.0
    for iteration in range(1, max_iter + 1):
        u = np.clip(penalty * (labels - point), -1, 1)
        near = point + u / penalty
        w, multiplier = _fit_in_ball((near + u / penalty) @ features, squares, B, multiplier)
        fitted = features @ w
        point = accelerator.next(point, fitted - near)

        if iteration % _CHECK_EVERY and iteration < max_iter:
            continue
        if (loss := float(np.abs(fitted - labels).mean())) < objective:
            weights, objective = w, loss
        # Each half of the step implies a dual point, and either may prove the higher bound.
        for candidate in (u, np.clip(u + penalty * (near - fitted), -1, 1)):
            pull = candidate @ features
            if (bound := dual_bound(candidate, labels, B, pull @ pull)) > lower_bound:
                dual, lower_bound = candidate, bound
        if objective - lower_bound <= tol:
            break
        if iteration % _BALANCE_EVERY == 0:
            penalty = _balanced(penalty, np.linalg.norm(near - marks[0]), np.linalg.norm(u - marks[1]))
            point, marks, accelerator = near - u / penalty, (near, u), _Anderson(len(labels))
    return Solution(weights, dual, objective, lower_bound, penalty, iteration)


def _balanced(penalty: float, primal_move: np.floating, dual_move: np.floating) -> float:
    """A penalty nearer to the one under which the primal and the dual travel equally far."""
    ratio = float((dual_move + 1e-12) / (penalty * primal_move + 1e-12))
    return min(max(penalty * min(max(ratio, 0.1), 10) ** 0.5, 1e-2), 1e6)


def _fit_in_ball(pull: np.ndarray, squares: np.ndarray, B: float, guess: float) -> tuple[np.ndarray, float]:
    """Least squares within the ball, w = pull/(squares + λ), and λ ≥ 0 from Newton's method on 1/‖w‖."""
    multiplier, radius = guess, math.sqrt(B)
    for _ in range(50):
        scales = 1 / (squares + multiplier)
        weights = pull * scales
        norm = math.sqrt(weights @ weights)
        if norm == 0 or abs(norm / radius - 1) < 1e-12 or (multiplier == 0 and norm < radius):
            break
        multiplier = max(multiplier + (norm / radius - 1) / ((weights / norm) ** 2 @ scales), 0)
    return weights * (radius / max(norm, radius)), multiplier


class _Anderson:
    """Extrapolate x ← x + r(x) from its last steps, falling back to the plain step if r grows."""

    def __init__(self, size: int) -> None:
        self._changes, self._moves = np.zeros((2, _MEMORY, size))
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._count = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def next(self, point: np.ndarray, residual: np.ndarray) -> np.ndarray:
        plain = point + residual
        last, self._last = self._last, (plain, residual)
        if last is None:
            return plain
        if self._count and residual @ residual > 2 * (last[1] @ last[1]):
            self._count, self._last = 0, None
            return last[0]
        slot, self._count = self._count % _MEMORY, self._count + 1
        used = min(self._count, _MEMORY)
        self._moves[slot], self._changes[slot] = plain - last[0], residual - last[1]
        changes = self._changes[:used]
        self._products[slot, :used] = self._products[:used, slot] = changes @ changes[slot]
        products = self._products[:used, :used]
        ridge = 1e-8 * (products.trace() + residual @ residual) + 1e-300
        return (
            plain - np.linalg.solve(products + ridge * np.eye(used), changes @ residual) @ self._moves[:used]
        )
