"""Bayesian search over a `Problem`: the paper's soft-decision search, and its generalisation to tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_gbs._numerics.checks import whole
from bayes_gbs._numerics.text import listing, quoted
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search import rules
from bayes_gbs._search.batch import batch
from bayes_gbs._search.loop import TIE, Verdict
from bayes_gbs._search.on_problem import ProblemLoop, checked_problem
from bayes_gbs._search.state import State

if TYPE_CHECKING:
    import pandas as pd


class Search(ProblemLoop[State]):
    """Ask where the weighted hypotheses disagree most, update, and stop when sure.

    Parameters
    ----------
    problem
        From `Problem`, a family, `read_table`, `read_cases` or `from_numpyro`.
    policy
        "modified_sgbs" (the default for signs with symmetric noise), "information" (the default otherwise),
        "sgbs", "random", an object from `bayes_gbs.policies`, or a callable ``policy(state, rng)`` that returns
        an index into ``problem.queries``.
    confidence
        Stop once the leader has this posterior probability. None never stops for being sure.
    budget
        Stop after this many answers.
    seed
        Breaks ties. The same seed and answers give the same queries.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> Search(families.thresholds(64), seed=0).run(lambda query: query > 40)
    Result(best=(40,), probability=1.0, n_queries=6, reason='confident', none_of_these=0.0)
    """

    _kind = "search"

    def __init__(
        self,
        problem: Problem,
        *,
        policy: str | rules.Choose | None = None,
        confidence: float | None = 0.95,
        budget: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.problem = checked_problem(problem)
        self._policy = rules.resolve(policy, problem)
        super().__init__(confidence=confidence, budget=budget, seed=seed)

    @property
    def state(self) -> State:
        """What a policy sees now."""
        return self._state

    @property
    def posterior(self) -> pd.Series:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        import pandas as pd

        return pd.Series(self._state.posterior, pd.Index(self.problem.hypotheses), name="probability")

    def marginal(self, name: str) -> pd.Series:
        """The posterior of something besides the hypothesis, by value.

        ``name`` is "noise" (or "false_positive" or "false_negative", for a pair), "group" for a table with
        groups, or a site of the user's model. A rate's values are the nodes of a quadrature rule, so
        ``marginal.index @ marginal`` is its mean.
        """
        import pandas as pd

        problem, joint = self.problem, self._state._joint
        rates = ["noise"] if len(problem._noise.rates) == 1 else ["false_positive", "false_negative"]
        rates = rates if problem._likelihood.has_noise else []
        if name in problem._layout.latents:
            values = problem._layout.latents[name]
            mass = joint.sum(axis=0)[: len(values)]
        elif name in rates:
            values, mass = problem._noise.basis[:, 1 + rates.index(name)], joint.sum(axis=1)
        else:
            allowed = listing([*problem._layout.latents, *rates]) or "nothing"
            raise ValueError(f"there is no marginal of {quoted(name)}; this problem has {allowed}")
        labels = (
            [tuple(value) for value in values.reshape(len(values), -1).tolist()]
            if values.ndim > 1
            else values
        )
        return pd.Series(mass, name="probability").groupby(pd.Series(labels, name=name)).sum()

    def suggest(self, count: int) -> list[Any]:
        """Up to ``count`` queries to ask together, beginning with `ask`'s. No two are equal columns.

        Each further one is the most informative for its cost, given the answers that those before may get.
        """
        count = whole("count", count, least=1)
        first = None if self.ask() is None else self._next()
        if first is None:
            return []
        count = count if self._budget is None else min(count, self._budget - self._n_queries)
        return [self._name(query) for query in batch(self._state, first, count, self._rng())]

    def explain(self, hypothesis: Any) -> pd.DataFrame:
        """Each answer so far, with its ``verdict`` on a hypothesis: "match", "conflict" or "unknown".

        ``probability`` is the chance of that answer if the hypothesis is true. A group stands for its
        likeliest member.
        """
        import pandas as pd

        return pd.DataFrame(
            self._explanation(hypothesis), columns=["query", "answer", "verdict", "probability"]
        )

    def _explanation(self, hypothesis: Any) -> list[tuple[Any, Any, str, float]]:
        problem, likelihood = self.problem, self.problem._likelihood
        if hypothesis in (problem._layout.groups or ()) and hypothesis not in problem.hypotheses:
            members = np.flatnonzero(problem._layout.latents["group"] == hypothesis)
            hypothesis = problem.hypotheses[members[self._state.log_posterior[members].argmax()]]
        share = problem._row_mass(np.arange(len(problem.hypotheses)) == problem._hypothesis_index(hypothesis))
        rows = np.flatnonzero(share)
        share, mean_rates = (
            share[rows].astype(float),
            np.exp(problem._noise.log_weight) @ problem._noise.basis,
        )
        lines = []
        for query, answer in self._answers:
            verdict, chance = "unknown", np.nan
            if answer is not None:
                chance = float(mean_rates @ likelihood.terms(query, answer)[:, rows] @ share)
                if likelihood.known(query)[rows].any():
                    verdict = "match" if likelihood.fits(query, answer)[rows].any() else "conflict"
            lines.append((self._name(query), answer, verdict, chance))
        return lines

    def _leaders(self, count: int) -> list[tuple[tuple[Any, ...], float]]:
        """The names and probabilities of the likeliest targets that are still possible."""
        mass = (
            np.exp(self._log_targets(self._state) - self._state._scores.belief.log_total)
            if self.result.best
            else []
        )
        order = np.argsort(np.negative(mass), kind="stable")[:count]
        return [
            (self.problem._named(target), float(mass[target]))
            for target in order.tolist()
            if mass[target] > 0
        ]

    def _log_targets(self, state: State) -> np.ndarray:
        log_mass = state._scores.belief.log_mass
        return log_mass[:-1] if self.problem.none_of_these else log_mass

    def _start(self) -> State:
        return State._initial(self.problem)

    def _update(self, state: State, query: int, answer: Any) -> State:
        return state._after(query, answer)

    def _exhausted(self, state: State) -> bool:
        return not state._scores.live and state._last_resort is None

    def _choose(self, state: State, rng: np.random.Generator) -> int | None:
        return state._checked_choice(self._policy(state, rng)) if state._scores.live else state._last_resort

    def _summarise(self, state: State) -> Verdict:
        belief, log_mass = state._scores.belief, self._log_targets(state)
        top = belief.log_scale + belief.lead if not self.problem.none_of_these else log_mass.max()
        if top == -np.inf:
            return Verdict((), 0.0, 1.0, "no_fit")
        tied = np.flatnonzero(log_mass >= top - TIE)
        leader = int(
            tied[0]
            if len(tied) == 1
            else np.random.default_rng([self._seed, self._n_queries, 1]).choice(tied)
        )

        def probability(target: int) -> float:
            return float(np.exp(-np.logaddexp(0, belief.log_odds_against(belief.log_mass[target]))))

        return Verdict(
            self.problem._named(leader),
            probability(leader),
            probability(-1) if self.problem.none_of_these else 0.0,
        )

    def _repeatable(self) -> bool:
        return self.problem._likelihood.repeatable

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"policy": rules.to_json(self._policy)}

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        policy = rules.from_json(settings["policy"], policy)
        return cls(
            problem,
            policy=policy,
            confidence=settings["confidence"],
            budget=settings["budget"],
            seed=settings["seed"],
        )
