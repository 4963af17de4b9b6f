"""Bayesian search over a `Problem`: the paper's soft-decision search, and its generalisation to tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bayes_gbs._core.choice import Choose
from bayes_gbs._core.loop import Loop, answers_of, step_rng
from bayes_gbs._finite.problem import Problem, space_of
from bayes_gbs._finite.recipes import recipe
from bayes_gbs._finite.state import State, initial_state, joint_of
from bayes_gbs._policies import rules
from bayes_gbs._policies.batch import most_informative_after
from bayes_gbs._support.checks import whole
from bayes_gbs._support.text import listing, quoted

if TYPE_CHECKING:
    import pandas as pd


class Search(Loop[State]):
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

    kind = "search"

    def __init__(
        self,
        problem: Problem,
        *,
        policy: str | Choose | None = None,
        confidence: float | None = 0.95,
        budget: int | None = None,
        seed: int | None = None,
    ) -> None:
        state = initial_state(problem)
        super().__init__(
            state, policy=rules.resolve(policy, state), confidence=confidence, budget=budget, seed=seed
        )

    @property
    def problem(self) -> Problem:
        """What is searched."""
        return self.initial.problem

    @property
    def state(self) -> State:
        """What a policy sees now, the `belief`."""
        return self.belief

    @property
    def posterior(self) -> pd.Series:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        import pandas as pd

        return pd.Series(self.belief.posterior, pd.Index(self.problem.hypotheses), name="probability")

    def marginal(self, name: str) -> pd.Series:
        """The posterior of something besides the hypothesis, by value.

        ``name`` is "noise" (or "false_positive" or "false_negative", for a pair), "group" for a table with
        groups, or a site of the user's model. A rate's values are the nodes of a quadrature rule, so
        ``marginal.index @ marginal`` is its mean.
        """
        import pandas as pd

        space, joint = space_of(self.problem), joint_of(self.belief).mass
        rates = ["noise"] if len(space.noise.rates) == 1 else ["false_positive", "false_negative"]
        rates = rates if space.likelihood.has_noise and space.noise.per_query is None else []
        if name in space.layout.latents:
            values = space.layout.latents[name]
            mass = joint.sum(axis=0)[: len(values)]
        elif name in rates:
            values, mass = space.noise.basis[:, 1 + rates.index(name)], joint.sum(axis=1)
        else:
            allowed = listing([*space.layout.latents, *rates]) or "nothing"
            raise ValueError(f"there is no marginal of {quoted(name)}; this problem has {allowed}")
        labels = (
            [tuple(value) for value in values.reshape(len(values), -1).tolist()]
            if values.ndim > 1
            else values
        )
        return pd.Series(mass, name="probability").groupby(pd.Series(labels, name=name)).sum()

    def suggest(self, count: int) -> list[Any]:
        """Up to ``count`` queries to ask together, beginning with that of `ask`.

        Each further one is the most informative for its cost, given the answers that those before may get. Unlike
        `ask_batch`, it never repeats a query, and no two are equal columns.
        """
        count = whole("count", count, least=1)
        batch = self.ask_batch(1)
        if not batch:
            return []
        count = count if self.budget is None else min(count, self.budget - self.result.n_queries)
        first = [self.belief.index(batch[0])]
        rest = most_informative_after(self.belief, first, count - 1, step_rng(self), repeats=False)
        return batch + [self.problem.queries[query] for query in rest]

    def explain(self, hypothesis: Any) -> pd.DataFrame:
        """Each answer so far, with its ``verdict`` on a hypothesis: "match", "conflict" or "unknown".

        ``probability`` is the chance of that answer if the hypothesis is true. A group stands for its
        likeliest member.
        """
        import pandas as pd

        return pd.DataFrame(
            explanation(self, hypothesis), columns=["query", "answer", "verdict", "probability"]
        )

    def settings(self) -> dict[str, Any]:
        """The problem and the policy."""
        return {"problem": recipe(self.problem), "policy": rules.to_json(self.policy)}


def explanation(search: Search, hypothesis: Any) -> list[tuple[Any, Any, str, float]]:
    """The rows of `Search.explain`, which need no pandas."""
    joint = joint_of(search.belief)
    member = joint.member(hypothesis)
    return [
        (search.problem.queries[query], answer, *joint.explanation(member, query, answer))
        for query, answer in answers_of(search)
    ]


def restore(settings: dict[str, Any], problem: Problem, policy: Any) -> Search:
    """A fresh search from its saved settings."""
    limits = {name: settings[name] for name in ("confidence", "budget", "seed")}
    return Search(problem, policy=rules.from_json(settings["policy"], policy), **limits)
