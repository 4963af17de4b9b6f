"""Where the truths and the answers of a simulation come from."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs import bounds
from bayes_gbs._core.belief import Belief, Oracle, place_of
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._finite.noise import Noise, hardest
from bayes_gbs._finite.problem import checked_noise
from bayes_gbs._finite.state import State
from bayes_gbs._finite.truths import node_law, row_law, row_law_of
from bayes_gbs._math.information import drawn, surprise
from bayes_gbs._simulation.trials import Trials
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.text import quoted
from bayes_gbs.algorithms._signs import WithPosterior

NONE_OF_THESE = "none of these"
MakeOracle = Callable[[Any, np.random.Generator], Oracle]

#: What the bounds need of a run. NaN stands for "not one number".
_UNKNOWN = dict.fromkeys(
    ("noise", "true_noise", "initial_odds", "n_targets", "entropy_bits", "bits_per_answer"), math.nan
)


def worlds_of(belief: Belief, truth: Any, true_noise: Any, oracle: Any) -> FiniteWorlds | DrawnWorlds:
    """What the arguments of `simulate` stand for. Whatever they leave open is drawn from ``belief``."""
    if oracle is not None and (true_noise is not None or not callable(oracle)):
        raise ValueError("oracle must be a callable (truth, rng), given instead of true_noise")
    if (state := finite_state(belief)) is not None:
        noise = checked_noise(state.problem, "true_noise", true_noise)
        return FiniteWorlds(state, _row_law(state, truth), noise, true_noise is None, oracle)
    if true_noise is not None:
        raise ValueError(
            "true_noise needs a Problem; for other answers than this job's model gives, pass oracle="
        )
    if truth is None:
        return DrawnWorlds(belief, (), np.ones(0), oracle)
    if isinstance(truth, list | range | np.ndarray) and np.shape(truth) == (len(belief.hypotheses),):
        try:
            belief.score(truth, np.random.default_rng(0))
        except ValueError:  # It is no truth, such as labels, so it is the weights of the hypotheses.
            truth = dict(zip(belief.hypotheses, truth, strict=True))
    weights = truth if isinstance(truth, Mapping) else {0: 1}
    truths = [
        _unnamed(candidate, belief) for candidate in (weights if isinstance(truth, Mapping) else [truth])
    ]
    for candidate in truths:  # A bad one is refused before any work.
        belief.score(candidate, np.random.default_rng(0))
    return DrawnWorlds(belief, tuple(truths), distribution("truth", weights, list(weights)), oracle)


def finite_state(belief: Belief) -> State | None:
    """The posterior over a `Problem` that a belief is, or holds."""
    state = belief.state if isinstance(belief, WithPosterior) else belief
    return state if isinstance(state, State) else None


@dataclass(frozen=True, eq=False)
class DrawnWorlds:
    """For any belief: truths from ``truths`` by their ``weights``, or if there are none from the belief."""

    source: Belief
    truths: tuple[Any, ...]
    weights: np.ndarray
    oracle: MakeOracle | None

    def draw(self, trials: Trials, trial: int) -> tuple[Any, Oracle]:
        rng = trials.rng(trial, 0)
        truth = (
            self.truths[drawn(self.weights, np.float64(rng.random()))]
            if self.truths
            else self.source.draw(rng)
        )
        return truth, made_oracle(self.oracle or self.source.oracle, truth, trials, trial)

    def place(self, truth: Any) -> int:
        """Its index among the hypotheses; -1 for a truth of another kind, such as labels."""
        try:
            return place_of(self.source, truth)
        except ValueError:
            return -1

    def score(self, belief: Any, truth: Any, rng: np.random.Generator) -> tuple[float, ...]:
        """`Belief.score`, and then any `Record.estimates`."""
        return belief.score(truth, rng)

    def constants(self, belief: Belief) -> dict[str, Any]:
        return _UNKNOWN | {"oracle": "the belief's" if self.oracle is None else "the user's"}


@dataclass(frozen=True, eq=False)
class FiniteWorlds:
    """For a finite class, whose truths and answers each take one uniform number, in a batch or one by one.

    Attributes
    ----------
    rows
        The chance that each row is the truth.
    own_noise
        Whether ``noise`` is that of ``source``, so that what the answers have told of it counts.
    """

    source: State
    rows: np.ndarray
    noise: Noise
    own_noise: bool
    oracle: MakeOracle | None

    def draw(self, trials: Trials) -> tuple[np.ndarray, np.ndarray]:
        """The true row and the true noise node of each trial."""
        uniforms = trials.for_truths()
        ends = np.cumsum(self.rows)
        rows = np.searchsorted(ends / ends[-1], uniforms[:, 0], side="right")
        nodes = node_law(self.source, rows) if self.own_noise else np.exp(self.noise.log_weight)[None]
        return rows, drawn(nodes, uniforms[:, 1])

    def place(self, rows: np.ndarray) -> np.ndarray:
        """Their hypotheses, and one past the last for "none of these"."""
        problem = self.source.problem
        owner = problem.layout.hypothesis
        rows = np.minimum(rows, problem.layout.n_inside)
        return rows if owner is None else np.append(owner, [len(problem.hypotheses)])[rows]

    def constants(self, belief: Belief) -> dict[str, Any]:
        """What the diagnostics need in order to set the bounds beside a run that starts from ``belief``."""
        state = finite_state(belief)
        assert state is not None
        problem = state.problem
        truth, start = (
            np.bincount(problem.layout.target_of_row, mass) for mass in (self.rows, state.mass.sum(axis=0))
        )
        with np.errstate(divide="ignore"):
            odds = float(truth[truth > 0] @ (1 / start[truth > 0] - 1))
        modelled = problem.likelihood.has_noise and self.oracle is None
        alpha, beta = hardest(self.noise, problem.noise_rates) if modelled else (None, None)
        if problem.likelihood.is_signs:
            flips = self.noise.flips if modelled else None
            bits = 1.0 if flips is None else bounds.capacity(flips.min())
        else:
            bits = math.log2(
                max(len(problem.likelihood.answers(query)) for query in problem.likelihood.first)
            )
        return {
            "noise": math.nan if beta is None else beta,
            "true_noise": math.nan if alpha is None else alpha,
            "initial_odds": odds,
            "n_targets": int(np.count_nonzero(truth)),
            "entropy_bits": float(surprise(truth / truth.sum()).sum() / math.log(2)) + 0.0,  # Never -0.
            "bits_per_answer": bits,
        } | ({} if self.oracle is None else {"oracle": "the user's"})


def made_oracle(make: MakeOracle, truth: Any, trials: Trials, trial: int) -> Oracle:
    oracle = make(truth, trials.rng(trial, 1))
    if not callable(oracle):
        raise ValueError(
            f"oracle(truth, rng) must return the function that answers queries, not {quoted(oracle)}"
        )
    return oracle


def _unnamed(truth: Any, belief: Any) -> Any:
    """None for "none of these", unless a hypothesis has that name."""
    return (
        None
        if isinstance(truth, str) and truth == NONE_OF_THESE and truth not in belief.hypotheses
        else truth
    )


def _row_law(state: State, truth: Any) -> np.ndarray:
    problem, names = state.problem, state.problem.hypotheses
    if truth is None:
        log_posterior = state.log_posterior
        if not np.isfinite(log_posterior).any():
            raise ValueError(RULED_OUT)
        weights = np.exp(log_posterior - log_posterior.max())
        return row_law(state, np.append(weights / weights.sum(), 0))
    truth = getattr(truth, "probs", truth)
    if not isinstance(truth, Mapping) and (
        truth in names if isinstance(truth, tuple) else np.ndim(truth) == 0
    ):
        return row_law_of(state, _unnamed(truth, problem))
    if not isinstance(truth, Mapping):
        return row_law(state, np.append(distribution("truth", truth, names), 0))
    given = {_unnamed(name, problem): weight for name, weight in truth.items()}
    return row_law(state, distribution("truth", dict.fromkeys([*names, None], 0) | given, [*names, None]))
