"""Search in a continuous class, by splitting the volume of its posterior."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_gbs._numerics.checks import whole, within
from bayes_gbs._numerics.information import log
from bayes_gbs._problems.recipes import checksum, same
from bayes_gbs._problems.signs import check_size, parse_sign
from bayes_gbs._search.loop import Loop, Told, Verdict, pick_best

_MOVES = 12


@dataclass(frozen=True)
class ContinuousClass:
    """Hypotheses with a continuous parameter θ.

    Attributes
    ----------
    prior
        A NumPyro distribution of θ, which is a number or a vector.
    classify
        ``classify(draws, points)`` gives a matrix, draws by points, that is positive or true where h_θ(x) = +1.
    points
        The candidate queries. Query i asks for the label of ``points[i]``.
    noise
        The chance that an answer is flipped.
    """

    prior: Any
    classify: Callable[[np.ndarray, np.ndarray], Any]
    points: Any
    noise: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", within("noise", self.noise, 0, 0.5, "[)"))
        object.__setattr__(self, "points", np.asarray(self.points, float))
        if not hasattr(self.prior, "log_prob") or self.prior.support.is_discrete:
            raise ValueError(
                f"prior must be a continuous NumPyro distribution, not a {type(self.prior).__name__}"
            )
        if not self.points.ndim or not len(self.points):
            raise ValueError("points must hold at least one candidate query")


@dataclass(frozen=True)
class _State:
    """Equally weighted draws from the posterior; none if no draw fitted an answer."""

    draws: np.ndarray
    answers: tuple[Told, ...] = ()
    closed: frozenset[int] = frozenset()


class VolumeSplitting(Loop[_State]):
    """Ask where the posterior draws are most evenly split; after each answer, resample and move them.

    The moves are Metropolis steps along differences of draws, which shrink with the posterior, so the draws
    stay distinct however small its volume. ``result.best`` holds the posterior mean of θ.

    Parameters
    ----------
    n_draws
        With S draws, W on M candidates is accurate to about √(2 ln(2M/δ)/S).
    """

    _kind = "volume_splitting"

    def __init__(
        self,
        problem: ContinuousClass,
        *,
        n_draws: int = 1000,
        budget: int | None = None,
        seed: int | None = None,
    ) -> None:
        import jax

        if not isinstance(problem, ContinuousClass):
            raise ValueError(
                "problem must be a ContinuousClass; JSON cannot hold one, so load needs problem= too"
            )
        self.problem, self._n_draws = problem, whole("n_draws", n_draws, least=10, most=10**6)
        check_size(self._n_draws, len(problem.points))

        def log_prior(draws: Any) -> Any:
            density = jax.numpy.where(problem.prior.support(draws), problem.prior.log_prob(draws), -np.inf)
            return density.reshape(len(draws), -1).sum(axis=1)

        self._log_prior = jax.enable_x64(True)(jax.jit(log_prior))
        super().__init__(confidence=None, budget=budget, seed=seed)

    @property
    def draws(self) -> np.ndarray:
        """Draws of θ from the posterior."""
        return self._state.draws.copy()

    def _plus(self, draws: np.ndarray, queries: Any) -> np.ndarray:
        points = self.problem.points[queries]
        plus = np.asarray(self.problem.classify(draws, points)) > 0
        if plus.shape != (len(draws), len(points)):
            raise ValueError(
                f"classify must give draws by points, {(len(draws), len(points))}, not {plus.shape}"
            )
        return plus

    def _log_likelihood(self, draws: np.ndarray, answers: tuple[Told, ...]) -> np.ndarray:
        queries, signs = np.array(answers).T
        right = self._plus(draws, queries) == (signs > 0)
        return log(np.where(right, 1 - self.problem.noise, self.problem.noise)).sum(axis=1)

    def _start(self) -> _State:
        import jax

        with jax.enable_x64(True):
            key = jax.random.key(np.random.default_rng(self._seed).integers(2**31))
            return _State(np.asarray(self.problem.prior.sample(key, (self._n_draws,)), float))

    def _update(self, state: _State, query: int, answer: Any) -> _State:
        if answer is None or not len(state.draws):
            return replace(state, closed=state.closed | {query})
        answers = (*state.answers, (query, answer))
        rng = np.random.default_rng([self._seed, len(answers), 1])
        weights = np.cumsum(np.exp(self._log_likelihood(state.draws, answers[-1:])))
        if weights[-1] == 0:
            return _State(state.draws[:0], answers, state.closed)
        evenly = (np.arange(self._n_draws) + rng.random()) / self._n_draws
        draws = state.draws[np.searchsorted(weights, evenly * weights[-1], side="right")]
        return _State(self._moved(draws, answers, rng), answers, state.closed)

    def _moved(self, draws: np.ndarray, answers: tuple[Told, ...], rng: np.random.Generator) -> np.ndarray:
        def log_density(values: np.ndarray) -> np.ndarray:
            return np.asarray(self._log_prior(values)) + self._log_likelihood(values, answers)

        density, spread = log_density(draws), draws.copy()
        for _ in range(_MOVES):
            step = rng.permutation(spread) - rng.permutation(spread)
            proposed = draws + step * rng.uniform(0.1, 1.5) / np.sqrt(draws[0].size)
            proposed_density = log_density(proposed)
            accept = -rng.exponential(size=len(draws)) < proposed_density - density
            draws[accept], density[accept] = proposed[accept], proposed_density[accept]
        return draws

    def _choose(self, state: _State, rng: np.random.Generator) -> int | None:
        plus = self._plus(state.draws, slice(None)).sum(axis=0)
        minority = np.minimum(plus, len(state.draws) - plus)
        minority[list(state.closed)] = 0
        return pick_best(minority, rng) if minority.any() else None

    def _summarise(self, state: _State) -> Verdict:
        if not len(state.draws):
            return Verdict((), None, 1.0, "no_fit")
        mean = state.draws.mean(axis=0)
        return Verdict((tuple(mean.ravel().tolist()) if mean.ndim else float(mean),), None)

    def _repeatable(self) -> bool:
        return True

    def _index(self, query: Any) -> int:
        return whole("query", query, most=len(self.problem.points) - 1)

    def _name(self, query: int) -> int:
        return query

    def _parse(self, query: int, answer: Any) -> int:
        return parse_sign(answer)

    def _settings(self) -> dict[str, Any]:
        return {
            "n_draws": self._n_draws,
            "points": checksum(self.problem.points),
            "noise": self.problem.noise,
        }

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        search = cls(problem, n_draws=settings["n_draws"], budget=settings["budget"], seed=settings["seed"])
        if changed := [name for name, value in search._settings().items() if not same(value, settings[name])]:
            raise ValueError(f"the problem differs from the saved one in its {changed[0]}; pass the same one")
        return search
