"""Bayesian search over a `Problem`: the paper's soft-decision search, and its generalisation to tables."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import name_of
from bayes_gbs._core.choice import GENERAL, Choose
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.loop import Change, Loop, add_change, answers_of, changes_of, rebase, step_rng
from bayes_gbs._core.parametric import ModelRule, Parametric, parametric
from bayes_gbs._core.result import Result
from bayes_gbs._core.sample import USUAL_PROB
from bayes_gbs._finite import policies as rules
from bayes_gbs._finite.batch import most_informative_after
from bayes_gbs._finite.joint import Conflict
from bayes_gbs._finite.narrowing import members, narrowed
from bayes_gbs._finite.problem import Problem, space_of
from bayes_gbs._finite.recipes import recipe
from bayes_gbs._finite.state import State, initial_belief, joint_of
from bayes_gbs._support.checks import distribution, seed_from, whole, within
from bayes_gbs._support.text import counted, listing, printable, quoted

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree


class Search(Loop[Any]):
    """Ask where the weighted hypotheses disagree most, update, and stop when sure.

    Parameters
    ----------
    problem
        From `Problem`, a family, `read_table`, `read_cases` or `from_numpyro`.
    policy
        "modified_sgbs" (the default for signs with symmetric noise), "information" (the default otherwise),
        "sgbs", "random", an object from `bayes_gbs.policies`, or a callable ``policy(state, rng)`` that returns
        an index into ``problem.queries``, or for a space of designs the design.
    confidence
        Stop once the leader has this posterior probability. None never stops for being sure. Under particles it
        applies only to a discrete target.
    budget
        Stop after this many answers.
    seed
        Breaks ties. The same seed and answers give the same queries.
    precision
        For a NumPyro model: an SD for some sites or elements. The search also stops once all are that small.
    goal, decisions
        For a NumPyro model, what its designs are chosen for: "information" about the target, a small "variance" of
        the target, or a small expected ``loss(decision, sites)`` of the best of some ``decisions``. ``sites`` maps
        each name, deterministic ones too, to an array of draws, and the loss returns a number for each draw.
    check_fit
        Whether a NumPyro model's search ends in ``"misfit"`` once the answers contradict it. If not, that is a note.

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
        precision: Mapping[str, float] | None = None,
        goal: str | Callable[[Any, Mapping[str, np.ndarray]], Any] = "information",
        decisions: Iterable[Any] | None = None,
        check_fit: bool = True,
    ) -> None:
        belief, criterion = initial_belief(problem), Criterion.of(goal, decisions)
        stop = ModelRule.of(precision, belief, check_fit)
        if criterion != Criterion():
            if policy is not None:
                raise ValueError("a goal is a way to choose the queries, and so is a policy; give only one")
            policy = criterion.checked(parametric("this goal", belief))
        limits: dict[str, Any] = {"confidence": confidence, "budget": budget, "seed": seed}
        super().__init__(belief, policy=rules.resolve(policy, belief), stop=stop, **limits)
        self._problem: Problem = self.initial.problem
        if isinstance(belief, Parametric):
            self.kind = "experiment"
            if not belief.is_continuous and (self.confidence or 0) > belief.most_confidence:
                raise ValueError(
                    f"these particles cannot show a confidence of {confidence}; lower it, or use more"
                )

    @property
    def problem(self) -> Problem:
        """What is searched, as it was before any `narrow` or `rule_out`."""
        return self._problem

    @property
    def state(self) -> Any:
        """What a policy sees now, the `belief`."""
        return self.belief

    @property
    def posterior(self) -> pd.Series:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        import pandas as pd

        if not len(self.problem.hypotheses):
            if self.belief.is_continuous:
                raise ValueError(
                    "particles list no hypotheses of a continuous target; see summary, marginal and draws"
                )
            return self.marginal(*self.belief.targets)
        return pd.Series(self.belief.posterior, pd.Index(self.problem.hypotheses), name="probability")

    def summary(self, prob: float = USUAL_PROB) -> pd.DataFrame:
        """For a NumPyro model: each site's ``mean``, ``sd`` and equal-tailed interval, from ``low`` to ``high``.

        An element of an array has its own row, such as "w[0]". On a grid, the interval spreads each point's mass over
        its stretch. Any of the result's ``notes`` are also given as warnings.
        """
        import pandas as pd

        prob = within("prob", prob, 0, 1, "()")
        return (
            pd.DataFrame(self._trusted("summary").sample.estimates(prob))
            .set_index("name")
            .rename_axis("site")
        )

    def expected_loss(self) -> pd.Series:
        """For a search whose goal is a loss: its posterior mean for each decision. ``idxmin()`` is the one to take."""
        import pandas as pd

        if not (isinstance(self.policy, Criterion) and self.policy.decisions):
            raise ValueError("this search has no loss; give it goal=loss and decisions=")
        belief, decisions = (
            self._trusted("a loss"),
            pd.Index(self.policy.decisions, name="decision", tupleize_cols=False),
        )
        if not belief.sample.weights.any():
            raise ValueError(RULED_OUT)
        return pd.Series(belief.sample.weights @ belief.losses(self.policy), decisions, name="expected loss")

    def draws(self, n: int = 1000, *, seed: int | None = None) -> DataTree:
        """For a NumPyro model: ``n`` equally weighted posterior draws as ArviZ data, in one chain.

        The answers are its ``observed_data`` and the designs its ``constant_data``, along the dimension ``answer``,
        and each answer has its ``log_likelihood``. ``seed`` is by default the search's own.
        """
        n, rng = (
            whole("n", n, least=1, most=10**6),
            np.random.default_rng(self.seed if seed is None else seed_from(seed)),
        )
        return self._trusted("draws").draws(
            [told for told in answers_of(self) if told[1] is not None], n, rng
        )

    def marginal(self, name: str, *others: str, bins: int = 30) -> pd.Series:
        """The posterior of something besides the hypothesis, by value.

        ``name`` is "noise" (or "false_positive" or "false_negative", for a pair), "group" for a table with
        groups, or a site or element of the user's model, which is joint with any ``others``. A rate's values are the
        nodes of a quadrature rule, and particles are gathered in ``bins``, each at its mean. So
        ``marginal.index @ marginal`` is the mean.
        """
        import pandas as pd

        if others or isinstance(self.belief, Parametric):
            names = [*(name if isinstance(name, list | tuple) else [name]), *others]
            return parametric("a joint marginal", self.belief).sample.marginal(
                names, whole("bins", bins, least=1)
            )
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
        return pd.Series(mass, name="probability").groupby(pd.Series(values, name=name)).sum()

    def suggest(self, count: int) -> list[Any]:
        """Up to ``count`` queries to ask together, beginning with that of `ask`.

        Each further one is the most informative for its cost, given the answers that those before may get. Unlike
        `ask_batch`, it never repeats a query, and no two are equal columns.
        """
        count = whole("count", count, least=1)
        batch = self.ask_batch(1)
        if not batch:
            return []
        if not isinstance(self.belief, State):
            return list(dict.fromkeys(self.ask_batch(count)))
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

    def narrow(
        self,
        *,
        hypotheses: Iterable[Any] | None = None,
        queries: Iterable[Any] | None = None,
        prior: Any = None,
    ) -> None:
        """Go on with only some hypotheses (or groups), only some queries, or another prior. All answers stand.

        Each replaces the last of its kind, so naming every hypothesis brings them all back. The probability of
        "none of these" before any answer stays. The change is saved, and `undo` takes it back.
        """
        space, change = space_of(self.problem), dict[str, Any]()
        if hypotheses is not None:
            change["hypotheses"] = members(space, hypotheses)
        if queries is not None:
            change["queries"] = sorted(
                map(space.query_index, [queries] if isinstance(queries, str) else queries)
            )
        if prior is not None:
            change["prior"] = distribution("prior", prior, space.hypotheses).tolist()
        self._change(change)

    def rule_out(self, *hypotheses: Any) -> None:
        """Record that the truth is none of these hypotheses, or groups. The others and "none of these" gain alike."""
        names, known = hypotheses, self.problem.hypotheses
        if (
            len(names) == 1 and isinstance(names[0], list | tuple | set) and names[0] not in known
        ):  # Such as ``best``.
            names = tuple(names[0])
        self._change({"out": members(space_of(self.problem), names)} if names else {})

    def _change(self, change: Change) -> None:
        if self.kind != "search":
            raise ValueError(
                "a NumPyro model is narrowed through its prior and its designs; build it again with those"
            )
        if change:
            add_change(self, partial(narrowed, self.problem), change)

    def settings(self) -> dict[str, Any]:
        """The problem, the policy and any precision."""
        general = next(({"name": name} for name, own in GENERAL.items() if own is self.policy), None)
        general = {"name": "variance"} if self.policy == Criterion("variance") else general
        policy = {"policy": general or rules.to_json(self.policy)}
        changes = {"changes": list(changes_of(self))} if changes_of(self) else {}
        if not isinstance(self.initial, Parametric):
            return {"problem": recipe(self.problem)} | policy | changes
        rule = self.stop if isinstance(self.stop, ModelRule) else ModelRule({})
        unchecked = {} if rule.check_fit else {"check_fit": False}
        return {"model": self.initial.fingerprint(), "precision": rule.precision or None} | unchecked | policy

    def _described(self, result: Result) -> Result:
        if result.reason == "running" or not (found := conflicts(self, result.best)):
            return super()._described(result)
        said = "; ".join(f"{query}: {answer}, expected {expected}" for query, answer, expected in found)
        note = (
            f"{counted(len(found), 'answer conflicts', 'answers conflict')} with {result.best[0]} ({said}). "
            "The specimen may not be in the key, or an answer may be wrong."
        )
        return replace(result, notes=(printable(note),))

    def _vet(self, query: Any, answer: Any) -> None:
        if isinstance(self.initial, Parametric) and answer is not None:
            self.initial.vet(query, answer)

    def _trusted(self, purpose: str) -> Parametric:
        belief = parametric(purpose, self.belief)
        for note in self.result.notes:
            warnings.warn(note, RuntimeWarning, stacklevel=3)
        return belief


def explanation(search: Search, hypothesis: Any) -> list[tuple[Any, Any, str, float]]:
    """The rows of `Search.explain`, which need no pandas."""
    space_of(search.problem)
    joint = joint_of(search.belief)
    member = joint.member(hypothesis)
    return [
        (name_of(search.belief, query), answer, *joint.explanation(member, query, answer))
        for query, answer in answers_of(search)
    ]


def conflicts(search: Search, best: tuple[Any, ...]) -> list[Conflict]:
    """For a key or cases, the answers that conflict with the leader ``best``."""
    if not (best and isinstance(search.belief, State)):
        return []
    return joint_of(search.belief).conflicts(best[0], answers_of(search))


def restore(settings: dict[str, Any], problem: Problem, policy: Any) -> Search:
    """A fresh search from its saved settings."""
    limits = {name: settings[name] for name in ("confidence", "budget", "seed")}
    by_name = policy is None and settings["policy"] in [{"name": name} for name in GENERAL]
    if policy is None and settings["policy"] == {"name": "variance"}:
        policy = Criterion("variance")
    policy = settings["policy"]["name"] if by_name else rules.from_json(settings["policy"], policy)
    stopping = {"precision": settings.get("precision"), "check_fit": settings.get("check_fit", True)}
    search = Search(problem, policy=policy, **stopping, **limits)
    if settings.get("changes"):
        rebase(search, partial(narrowed, search.problem), settings["changes"])
    return search


def whole_prior(search: Search) -> np.ndarray:
    """The prior that stands, before any subset or ruling out."""
    given = [change["prior"] for change in changes_of(search) if "prior" in change]
    return np.array(given[-1] if given else search.problem.prior)
