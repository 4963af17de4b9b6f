"""Search in a continuous class, by splitting the volume of its posterior."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, Oracle, Summary, Told
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.sample import Estimate, Sample
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._finite.signs import check_size, parse_sign
from bayes_gbs._inference.domain import Domain, Points
from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._math.information import binary_entropy, log, vote_score
from bayes_gbs._support.checks import seed_from, whole, within
from bayes_gbs._support.packing import checksum, differences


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


@dataclass(frozen=True, eq=False)
class VolumeBelief(Belief):
    """Equally weighted draws of θ from the posterior; none if no draw fitted an answer. A truth is a θ."""

    problem: ContinuousClass
    log_prior: Callable[[np.ndarray], Any]
    seed: int
    draws: np.ndarray
    answers: tuple[Told, ...] = ()
    closed: frozenset[int] = frozenset()

    hypotheses = ()
    posterior = np.zeros(0)

    @property
    def queries(self) -> Sequence[int]:
        return range(len(self.problem.points))

    def index(self, query: Any) -> int:
        return whole("query", query, most=len(self.problem.points) - 1)

    def parse(self, query: int, answer: Any) -> int:
        return parse_sign(answer)

    def update(self, query: int, answer: int) -> VolumeBelief:
        if not len(self.draws):
            return self
        answers = (*self.answers, (query, answer))
        draws = self._moved(answers, np.random.default_rng([self.seed, len(answers), 1]))
        return replace(self, draws=draws, answers=answers)

    @cached_property
    def n_plus(self) -> np.ndarray:
        """How many draws answer +1 to each query."""
        return (
            self._plus(self.draws, slice(None)).sum(axis=0)
            if len(self.draws)
            else np.zeros(len(self.queries))
        )

    @property
    def minority(self) -> np.ndarray:
        return np.minimum(self.n_plus, len(self.draws) - self.n_plus) * self.open

    def predictive(self, query: int) -> dict[int, float]:
        yes = float(with_flips(self._share_plus[query], self.problem.noise))
        return {1: yes, -1: 1 - yes} if len(self.draws) else {1: 0.0, -1: 0.0}

    @property
    def information(self) -> np.ndarray:
        noise = np.float64(self.problem.noise)
        return np.maximum(binary_entropy(with_flips(self._share_plus, noise)) - binary_entropy(noise), 0)

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        queries = np.flatnonzero(self.open)
        return Shortlist(queries, self.minority[queries] / len(self.draws))

    def estimates(self, prob: float) -> list[Estimate]:
        return Sample(
            {"theta": self.draws}, np.full(len(self.draws), 1 / max(len(self.draws), 1)), frozenset()
        ).estimates(prob)

    @property
    def exhausted(self) -> bool:
        return not self.minority.any()

    @property
    def entropy(self) -> float:
        """That of a point's sign, on average over the points."""
        return float(binary_entropy(self._share_plus).mean())

    def summary(self, rng: np.random.Generator) -> Summary:
        if not len(self.draws):
            return Summary((), None, 1.0)
        mean = self.draws.mean(axis=0)
        return Summary((tuple(mean.ravel().tolist()) if mean.ndim else float(mean),), None)

    def draw(self, rng: np.random.Generator) -> Any:
        """A draw that is moved on, so that the truth is not one of the search's own."""
        if not len(self.draws):
            raise ValueError(RULED_OUT)
        return rng.choice(self._moved(self.answers, rng))

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        plus = self._true_signs(truth)
        return lambda query: 1 if plus[self.index(query)] != (rng.random() < self.problem.noise) else -1

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        """Over the points: the odds that a draw's sign is wrong, the share on which the vote is, and its claim."""
        plus = self._share_plus if len(self.draws) else np.full(len(self.queries), 0.5)
        true = np.where(self._true_signs(truth), plus, 1 - plus)
        return float(log(1 - true.mean()) - log(true.mean())), *vote_score(true)

    @property
    def _share_plus(self) -> np.ndarray:
        return self.n_plus / max(len(self.draws), 1)

    def _true_signs(self, truth: Any) -> np.ndarray:
        if np.shape(truth) != self.draws.shape[1:] or np.asarray(truth).dtype.kind not in "iuf":
            raise ValueError(
                f"the truth of a continuous class is a value of θ, of shape {self.draws.shape[1:]}"
            )
        return self._plus(np.asarray(truth, float)[None], slice(None))[0]

    def _plus(self, draws: np.ndarray, queries: Any) -> np.ndarray:
        points = self.problem.points[queries]
        plus = np.asarray(self.problem.classify(draws, points)) > 0
        if plus.shape != (len(draws), len(points)):
            raise ValueError(
                f"classify must give draws by points, {(len(draws), len(points))}, not {plus.shape}"
            )
        return plus

    def _log_likelihood(self, draws: np.ndarray, answers: tuple[Told, ...]) -> np.ndarray:
        if not answers:
            return np.zeros(len(draws))
        queries, signs = np.array(answers).T
        right = self._plus(draws, queries) == (signs > 0)
        return log(np.where(right, 1 - self.problem.noise, self.problem.noise)).sum(axis=1)

    def _moved(self, answers: tuple[Told, ...], rng: np.random.Generator) -> np.ndarray:
        """Fresh draws given some ``answers``, which begin with the belief's own; none if no draw fits them."""
        import jax

        from bayes_gbs._inference.particles import Chains, Particles, equalised, tempered

        (count, *shape), size = self.draws.shape, self.draws[0].size

        def evaluate(position: Points) -> Chains:
            draws = np.asarray(position.real).reshape(count, *shape)
            settled = np.asarray(self.log_prior(draws)) + self._log_likelihood(draws, self.answers)
            return Chains(position, draws, settled, self._log_likelihood(draws, answers[len(self.answers) :]))

        domain = Domain([size, 0], {"theta": (0, slice(0, size), (size,))})
        with jax.enable_x64(True):
            start = evaluate(Points(self.draws.reshape(count, size), np.zeros((count, 0), int)))
            particles = tempered(
                domain, start, Particles(*start[:3], np.zeros(count)), evaluate, len(answers), rng
            )
            if not (particles.log_weights > -np.inf).any():
                return self.draws[:0]
            return equalised(
                domain, evaluate(particles.position), particles, evaluate, len(answers), rng
            ).values


class VolumeSplitting(Loop[VolumeBelief]):
    """Ask where the posterior draws are most evenly split; after each answer, resample and move them.

    The moves are those of a model's particles. They shrink with the posterior, so the draws stay distinct however
    small its volume. ``result.best`` holds the posterior mean of θ.

    Parameters
    ----------
    n_draws
        With S draws, W on M candidates is accurate to about √(2 ln(2M/δ)/S).
    """

    kind = "volume_splitting"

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
        self.problem, seed = problem, seed_from(seed)
        n_draws = whole("n_draws", n_draws, least=10, most=10**6)
        check_size(n_draws, len(problem.points))

        def log_prior(draws: Any) -> Any:
            density = jax.numpy.where(problem.prior.support(draws), problem.prior.log_prob(draws), -np.inf)
            return density.reshape(len(draws), -1).sum(axis=1)

        with jax.enable_x64(True):
            key = jax.random.key(np.random.default_rng(seed).integers(2**31))
            draws = np.asarray(problem.prior.sample(key, (n_draws,)), float)
        belief = VolumeBelief(problem, jax.enable_x64(True)(jax.jit(log_prior)), seed, draws)
        super().__init__(belief, confidence=None, budget=budget, seed=seed)

    @property
    def draws(self) -> np.ndarray:
        """Draws of θ from the posterior."""
        return self.belief.draws.copy()

    def _job_settings(self) -> dict[str, Any]:
        problem = self.problem
        return {
            "n_draws": len(self.initial.draws),
            "points": checksum(problem.points),
            "noise": problem.noise,
        }


def restore(settings: dict[str, Any], problem: Any) -> VolumeSplitting:
    """A fresh search from its saved settings."""
    search = VolumeSplitting(problem, **{name: settings[name] for name in ("n_draws", "budget", "seed")})
    if changed := differences(search._job_settings(), settings):
        raise ValueError(f"the problem differs from the saved one in its {changed[0]}; pass the same one")
    return search
