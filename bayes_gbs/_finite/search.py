"""Bayesian search over a `Problem`: the paper's soft-decision search, and its generalisation to tables."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Told
from bayes_gbs._core.choice import Choose, is_built_in
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.lookahead import Lookahead
from bayes_gbs._core.loop import Change
from bayes_gbs._core.order import OrderedLoop, is_ordered
from bayes_gbs._core.parametric import ModelRule, Parametric, parametric
from bayes_gbs._core.result import Result
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.saved import Entry
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._finite import policies
from bayes_gbs._finite.batch import AveragedFutures
from bayes_gbs._finite.conflicts import conflicts_with, explanation
from bayes_gbs._finite.narrowing import named_hypotheses
from bayes_gbs._finite.problem import Problem, checked_problem, finite
from bayes_gbs._finite.recipes import recipe
from bayes_gbs._finite.state import State
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.text import counted, listing, printable, quoted

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree


class Search(OrderedLoop):
    """Ask where the weighted hypotheses disagree most, update, and stop when sure.

    Parameters
    ----------
    problem
        From `Problem`, a family, `read_table`, `read_cases` or `from_numpyro`.
    policy
        "modified_sgbs" (the default for signs with symmetric noise), "information" (the default otherwise),
        "lookahead" (the default for a model with a state, given a ``budget``), "sgbs", "random", an object from
        `bayes_gbs.policies`, or a callable ``policy(state, rng)`` that returns an index into ``problem.queries``, or
        for a space of designs the design.
    stop, allow
        Your own rules, as for any `Loop`. A ``precision`` and ``check_fit`` hold beside ``stop``.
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
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
        confidence: float | None = 0.95,
        budget: int | None = None,
        seed: int | None = None,
        precision: Mapping[str, float] | None = None,
        goal: str | Callable[[Any, Mapping[str, np.ndarray]], Any] = "information",
        decisions: Iterable[Any] | None = None,
        check_fit: bool = True,
    ) -> None:
        belief, criterion = checked_problem(problem).initial_belief(), Criterion.of(goal, decisions)
        if policy is None and budget is not None and is_ordered(belief):
            policy = "lookahead"
        if isinstance(policy, Criterion):  # As a saved search gives it.
            self._criterion = policy
        if criterion != Criterion():
            self._criterion = criterion.checked(parametric("this goal", belief))
            if policy is None:
                policy = criterion
            elif type(policies.resolve(policy, belief)) is not Lookahead:
                raise ValueError(
                    "a goal is a way to choose the queries, and so is any policy but 'lookahead'; give only one"
                )
        super().__init__(
            belief,
            policy=policies.resolve(policy, belief),
            stop=stop,
            allow=allow,
            confidence=confidence,
            budget=budget,
            seed=seed,
        )
        self._problem, self._stop = problem, ModelRule.around(self._stop, precision, belief, check_fit)
        if isinstance(belief, Parametric):
            self.kind, self._estimated = "experiment", "site"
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

    def expected_loss(self) -> pd.Series:
        """For a search whose goal is a loss: its posterior mean for each decision. ``idxmin()`` is the one to take."""
        import pandas as pd

        if not self._criterion.decisions:
            raise ValueError("this search has no loss; give it goal=loss and decisions=")
        belief, decisions = (
            self._trusted("a loss"),
            pd.Index(self._criterion.decisions, name="decision", tupleize_cols=False),
        )
        if not belief.sample.weights.any():
            raise ValueError(RULED_OUT)
        return pd.Series(
            belief.sample.weights @ belief.losses(self._criterion), decisions, name="expected loss"
        )

    def draws(self, n: int = 1000, *, seed: int | None = None) -> DataTree:
        """For a NumPyro model: ``n`` equally weighted posterior draws as ArviZ data, in one chain.

        The answers are its ``observed_data`` and the designs its ``constant_data``, along the dimension ``answer``,
        and each answer has its ``log_likelihood``. ``seed`` is by default the search's own.
        """
        n, rng = (
            whole("n", n, least=1, most=10**6),
            np.random.default_rng(self.seed if seed is None else seed_from(seed)),
        )
        return self._trusted("draws").draws([told for told in self.answers if told[1] is not None], n, rng)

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
        latents, rates, joint = self.problem.layout.latents, self.belief._rates, self.belief.mass
        if name in latents:
            values = latents[name]
            mass = joint.sum(axis=0)[: len(values)]
        elif name in rates:
            values, mass = rates[name], joint.sum(axis=1)
        else:
            allowed = listing([*latents, *rates]) or "nothing"
            raise ValueError(f"there is no marginal of {quoted(name)}; this problem has {allowed}")
        return pd.Series(mass, name="probability").groupby(pd.Series(values, name=name)).sum()

    def suggest(self, count: int) -> list[Any]:
        """Up to ``count`` queries to ask together, beginning with that of `ask`.

        Each further one is the most informative for its cost, given the answers that those before may get. Unlike
        `ask_batch`, it never repeats a query, and no two are equal columns.
        """
        count = whole("count", count, least=1)
        if is_ordered(self.belief):
            raise ValueError("the designs of a model with a state form a sequence; use ask_batch")
        if not (isinstance(self.belief, State) and is_built_in(self.policy)):
            return [*{self.belief.index(query): query for query in self.ask_batch(count)}.values()]
        return self._batch(count, [], lambda: AveragedFutures(self.belief, self._rng(), repeats=False))

    def explain(self, hypothesis: Any) -> pd.DataFrame:
        """Each answer so far, with its ``verdict`` on a hypothesis: "match", "conflict" or "unknown".

        ``probability`` is the chance of that answer if the hypothesis is true. A group stands for its
        likeliest member.
        """
        import pandas as pd

        finite(self.problem)
        rows = explanation(self.belief, hypothesis, self.answers)
        return pd.DataFrame(rows, columns=["query", "answer", "verdict", "probability"])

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

        For a NumPyro model the hypotheses are the values of the target, which under particles must be discrete. The
        queries may be any designs of a space, and the prior may map sites to distributions.
        """
        narrowing, change = self.problem._narrowing(), dict[str, Any]()
        if hypotheses is not None:
            change["hypotheses"] = narrowing.subset(_several("hypotheses", hypotheses))
        if queries is not None:
            change["queries"] = narrowing.queries(_several("queries", queries))
        if prior is not None:
            change["prior"] = narrowing.prior(prior)
        if change:
            self._change(narrowing, change)

    def rule_out(self, *hypotheses: Any) -> None:
        """Record that the truth is none of these hypotheses, or groups. The others and "none of these" gain alike."""
        names, narrowing = hypotheses, self.problem._narrowing()
        if (
            len(names) == 1
            and isinstance(names[0], list | tuple | set)
            and names[0] not in self.problem.hypotheses
        ):
            names = tuple(names[0])  # Such as a result's ``best``.
        if names:
            self._change(narrowing, {"out": narrowing.hypotheses(names)})

    def _narrow_as_saved(self, changes: list[Change]) -> None:
        self._rebase(self.problem._narrowing(), changes)

    def _written(self, told: Told) -> Entry:
        if isinstance(self.initial, Parametric):
            return super()._written(told)
        beside = self.problem.likelihood.saved_with(told[0], self.problem.hypotheses, self.problem.queries)
        if told[1] is None:
            beside.pop("unit", None)
        return super()._written(told) | beside

    def _read(self, index: Any, entry: Entry) -> Told:
        if entry["answer"] is not None and not isinstance(self.initial, Parametric):
            answer = self.problem.likelihood.recalled(index, entry["answer"], entry.get("unit", ""))
            entry = entry | {"answer": answer}
        return super()._read(index, entry)

    def _job_settings(self) -> dict[str, Any]:
        policy = {"policy": policies.to_json(self.policy)}
        if not isinstance(self.initial, Parametric):
            return {"problem": recipe(self.problem, named_hypotheses(self._changes))} | policy
        rule = self.stop if isinstance(self.stop, ModelRule) else ModelRule({})
        unchecked = {} if rule.check_fit else {"check_fit": False}
        start = self.problem.initial_belief()
        model = {
            "model": start.fingerprint(),
            "witnesses": start.witnesses([query for query, _ in self.answers]),
        }
        # A file cannot hold a loss. A goal that is not looked ahead to is the policy itself.
        has_goal = type(self.policy) is Lookahead and self._criterion != Criterion()
        goal = {"goal": None if self._criterion.decisions else self._criterion.goal} if has_goal else {}
        optional = unchecked | goal | self._out_setting()
        return model | {"precision": rule.precision or None} | optional | policy

    def _estimates(self, prob: float) -> list[Estimate]:
        belief = (
            self._trusted("summary", stacklevel=4) if isinstance(self.belief, Parametric) else self.belief
        )
        return belief.estimates(prob)

    def _described(self, result: Result) -> Result:
        has_ended = result.reason != "running" and isinstance(self.belief, State)
        if not (has_ended and (found := conflicts_with(self.belief, result.best, self.answers))):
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

    def _trusted(self, purpose: str, stacklevel: int = 3) -> Parametric:
        """The belief of a model, after a warning for each of the result's notes."""
        belief = parametric(purpose, self.belief)
        for note in self.result.notes:
            warnings.warn(note, RuntimeWarning, stacklevel=stacklevel)
        return belief


def restore(settings: dict[str, Any], problem: Problem, **rules: Any) -> Search:
    """A fresh search from its saved settings. ``rules`` are the functions that were passed to `load`."""
    arguments, given = storage.loop_arguments(settings, **rules), rules.get("policy")
    saved = settings["policy"] and policies.from_json(settings["policy"])
    if isinstance(given, Criterion) and type(saved) is Lookahead:
        arguments |= {"policy": saved, "goal": given.goal, "decisions": given.decisions or None}
    elif given is None:
        arguments |= {"policy": saved, "goal": settings.get("goal", "information")}
        if arguments["goal"] is None:
            raise ValueError("JSON cannot hold its loss; pass it to load as goal=, with its decisions=")
    stopping = {"precision": settings.get("precision"), "check_fit": settings.get("check_fit", True)}
    search = Search(problem, **arguments, **stopping)
    if settings.get("changes"):
        search._narrow_as_saved(settings["changes"])
    return search


def _several(argument: str, names: Any) -> Iterable[Any]:
    if not isinstance(names, Iterable):
        raise ValueError(f"{argument} must be a list, not {quoted(names)}")
    return [names] if isinstance(names, str | Mapping) else names
