"""The one ask/tell loop. It owns the history, the budget, undo, saving and the result."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Belief, Oracle, Told, name_of
from bayes_gbs._core.choice import BatchFiller, Choose, Greedy, choose, filler_for
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.lookahead import Lookahead, LookingAhead
from bayes_gbs._core.named import checked_policy, written_policy
from bayes_gbs._core.parametric import Parametric, described, is_never_sure, parametric
from bayes_gbs._core.result import Result
from bayes_gbs._core.rules import Allow, Permission, SearchState
from bayes_gbs._core.sample import USUAL_PROB, Estimate
from bayes_gbs._core.saved import AsGiven, Entry, written_name
from bayes_gbs._core.stopping import StoppingRule, has_nothing_to_ask, is_user_written, reason_for, usual_rule
from bayes_gbs._core.unplaced import UnplacedAnswers
from bayes_gbs._support.checks import seed_from, whole, within
from bayes_gbs._support.text import listing, quoted

if TYPE_CHECKING:
    import pandas as pd

AnyBelief = TypeVar("AnyBelief", bound=Belief)

#: What a job has changed in the belief before any answer, as JSON. Its ``at`` counts the tells before it.
Change = dict[str, Any]

MAX_BATCH = 1000


@dataclass(frozen=True, eq=False)
class _Position:
    """Where a loop stands. It is replaced whole, so a copy of the loop, or another thread, never sees it change.

    ``log`` holds every `Loop.tell`, and ``answers`` those that stand.
    """

    belief: Any
    log: tuple[Told, ...]
    answers: tuple[Told, ...]
    n_queries: int
    #: The result, the next query and the belief that the policy is shown, once they have been asked for.
    known: dict[str, Any] = field(default_factory=dict)


class Loop(Generic[AnyBelief]):
    """Ask what a policy chooses, update a belief, and stop by a rule. Every job is this loop.

    The belief is a function of the answers that stand, and each choice a function of the belief, the seed and
    the length of the history. So undoing, changing an answer and loading are all one thing: a replay. Threads may
    share a loop, and a copy goes its own way.

    Parameters
    ----------
    belief
        The `Belief` before any answer.
    policy
        ``policy(belief, rng)`` returns the index of an open query. "information", the default, asks what is worth
        most to the job for its cost, "lookahead" what does best in the end, and "random" anything.
    stop
        ``stop(belief, summary, confidence)`` returns any text as the reason to stop, or None to go on. It replaces
        the job's `Belief.reason_to_stop`. A spent budget, or a belief that is exhausted, stops the loop under any rule.
    allow
        ``allow(query, state)`` says whether a query may be asked now, given a `policies.SearchState`. It holds under
        any policy, in batches and in `simulate`. With nothing useful allowed, the reason is ``"blocked"``.
    confidence
        The probability at which to stop. None never stops for being sure.
    budget
        Stop after this many answers.
    seed
        The same seed and answers give the same queries.

    Examples
    --------
    >>> from bayes_gbs import Search, families
    >>> belief = Search(families.thresholds(8)).belief
    >>> Loop(belief, seed=0).run(lambda query: query > 5).best
    (5,)
    """

    #: Names the job in a saved file.
    kind: str = "loop"
    #: What the rows of `summary` are.
    _estimated: str = "name"
    #: What a model's designs are chosen for.
    _criterion: Criterion = Criterion()
    _now: _Position
    _changes: tuple[Change, ...] = ()
    _unplaced = UnplacedAnswers()
    #: What a command saved beside the answers, such as its batches, which a save from Python must not lose.
    _journal: dict[str, Any] | None = None
    #: Gives the initial belief after some changes.
    _start: Callable[[Sequence[Change]], AnyBelief]

    def __init__(
        self,
        belief: AnyBelief,
        *,
        policy: str | Choose | None = None,
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
        confidence: float | None = 0.95,
        budget: int | None = None,
        seed: int | None = None,
    ) -> None:
        _check_belief(belief)
        check_rules(stop, allow)
        self._initial = belief
        self._policy = Greedy() if policy is None else checked_policy(policy)
        self._stop, self._allow = stop or usual_rule, allow
        #: The user's rules, which a saved file cannot hold and must not lose.
        self._rules = [
            name for name, rule in (("stop", stop), ("allow", allow)) if rule not in (None, usual_rule)
        ]
        self._confidence = None if confidence is None else within("confidence", confidence, 0, 1, "(]")
        self._budget = None if budget is None else whole("budget", budget)
        self._seed = seed_from(seed)
        self._lock = threading.RLock()
        #: What each file held when this loop last read or wrote it.
        self._digests: dict[Path, str] = {}
        self._rewrite(())

    @property
    def belief(self) -> AnyBelief:
        """The posterior now."""
        return self._now.belief

    @property
    def initial(self) -> AnyBelief:
        """The belief before any answer."""
        return self._initial

    @property
    def policy(self) -> Choose:
        """What chooses the queries."""
        return self._policy

    @property
    def stop(self) -> StoppingRule:
        """The stopping rule."""
        return self._stop

    @property
    def allow(self) -> Allow | None:
        """The rule for what may be asked, if there is one."""
        return self._allow

    @property
    def confidence(self) -> float | None:
        """The probability at which to stop."""
        return self._confidence

    @property
    def budget(self) -> int | None:
        """The most answers to ask for."""
        return self._budget

    @property
    def seed(self) -> int:
        """The seed that was given, or else drawn."""
        return self._seed

    @property
    def history(self) -> tuple[tuple[Any, Any], ...]:
        """The (query, answer) pairs that stand, in the order first told."""
        return tuple((name_of(self._initial, query), answer) for query, answer in self._now.answers)

    @property
    def answers(self) -> tuple[Told, ...]:
        """`history` with the queries by their indices, as `Belief.replay` takes it."""
        return self._now.answers

    @property
    def unplaced(self) -> tuple[tuple[Any, Any], ...]:
        """The saved (query, answer) pairs that have no place in what is searched now, such as a deleted column's.

        They do not count, but are saved again, and count once the search is loaded where they have a place.
        """
        return self._still_unplaced().pairs

    @property
    def result(self) -> Result:
        """The leader, its probability, the number of answers and the reason for stopping."""
        with self._lock:
            now = self._now
            if "result" not in now.known:
                result = self._described(self._conclusion())
                now.known["result"] = replace(result, notes=(*result.notes, *self._still_unplaced().notes))
            return now.known["result"]

    def summary(self, prob: float = USUAL_PROB) -> pd.DataFrame:
        """The job's estimates, each with its posterior ``mean``, ``sd`` and interval from ``low`` to ``high``.

        The rows are a model's sites, a bisection's rates or levels, a selection's models or a learner's accuracy.
        Otherwise each is a hypothesis, counted as 1 if it is true and else as 0, and any unknown noise follows.

        Parameters
        ----------
        prob
            The mass of each interval, whose tails are equal.
        """
        import pandas as pd

        rows = self._estimates(within("prob", prob, 0, 1, "()"))
        index = pd.Index([row.name for row in rows], name=self._estimated, tupleize_cols=False)
        return pd.DataFrame([row[1:] for row in rows], index, Estimate._fields[1:])

    def ask(self, *, given: Mapping[str, Any] | None = None) -> Any:
        """The next query, the same until something is told; None once the search has stopped.

        For a NumPyro model whose designs have named parts, ``given`` has those that are seen and not chosen. It is
        then also None if no design with them may be asked.
        """
        if given is not None:
            return next(iter(self.ask_batch(1, given=given)), None)
        with self._lock:
            return name_of(self._initial, self._offer()) if self._is_running() else None

    def ask_batch(
        self, size: int, *, pending: Iterable[Any] = (), given: Mapping[str, Any] | None = None
    ) -> list[Any]:
        """Up to ``size`` queries to ask together; fewer if the budget or the useful ones run out.

        Parameters
        ----------
        size
            At most 1,000.
        pending
            Queries that are out and not yet told. They count against the budget, and the batch allows for what
            their answers will tell. With none, the batch begins with the query of `ask`. A policy of your own is
            never shown imagined answers, but finds what is out in `Belief.pending`. For a model with a state, these
            and then the batch are taken to be done in their order.
        given
            As for `ask`, for every design of the batch.
        """
        size = whole("size", size, least=1, most=MAX_BATCH)
        if isinstance(pending, str) or not isinstance(pending, Iterable):
            raise ValueError(f"pending must be a list of queries, not {quoted(pending)}")
        if given is not None:
            parametric("given=", self.belief)
        out = [self._initial.index(query) for query in pending]
        return self._batch(
            size,
            out,
            lambda: filler_for(self._aimed(), self.belief, self._rng(), given),
            starts_with_ask=given is None,
        )

    def tell(self, query: Any, answer: Any, *, step: int | None = None) -> None:
        """Record the answer to any query, suggested or not.

        None means "cannot tell": it is no evidence, and the query is not asked again. Telling a once-only
        query again replaces its answer. A bad query or answer raises ValueError and changes nothing.

        For a model with a state, None is a step that was done without a result, and the answers to a batch may come
        in any order. ``step``, counted from 0, gives the answer to that step of the `history` instead, or to the next.
        """
        told = self._checked(query, answer)
        with self._lock:
            self._vet(*told)
            self._record(told, step)

    def undo(self) -> None:
        """Take back the last `tell`. If that replaced an answer, the earlier answer stands again.

        A `bayes_gbs.Search.narrow` or `bayes_gbs.Search.rule_out` is taken back in its turn.
        """
        with self._lock:
            if self._changes and self._changes[-1]["at"] >= len(self._now.log):
                self._rebase(self._start, self._changes[:-1])
            elif self._now.log:
                self._take_back()
                self._unplaced = self._unplaced.within(len(self._now.log))
            else:
                raise ValueError("there is no answer to undo")

    def run(self, oracle: Oracle) -> Result:
        """Ask ``oracle(query)`` until the search stops, and return the result."""
        unlimited = self.belief.repeatable or not len(self.belief.queries)
        if self._budget is None and unlimited and is_never_sure(self._stop, self.belief):
            raise ValueError(
                "this search would never stop for being sure, since confidence does not apply to a continuous target; "
                "give it precision={site: sd} or a budget"
            )
        while (query := self.ask()) is not None:
            self.tell(query, oracle(query))
        return self.result

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the search as JSON, whole or not at all. `bayes_gbs.load` resumes it.

        Unless ``overwrite`` is true, it refuses a file in which another search has saved answers that this one
        lacks.
        """
        target = Path(path).resolve()
        with self._lock:
            content = (
                self.kind,
                self.settings(),
                self._unplaced.among(list(map(self._written, self._now.log))),
            )
            digest = storage.write(target, *content, self._digests.get(target), overwrite=overwrite)
            self._digests = self._digests | {target: digest}

    def settings(self) -> dict[str, Any]:
        """All that `save` writes beside the history, as JSON values."""
        settings = {"confidence": self._confidence, "budget": self._budget, "seed": self._seed}
        changes = [change | {"at": self._unplaced.n_told(change["at"])} for change in self._changes]
        extras = {"changes": changes, "rules": self._rules, "journal": self._journal}
        return settings | {name: value for name, value in extras.items() if value} | self._job_settings()

    def _job_settings(self) -> dict[str, Any]:
        """What starts the job again. A plain loop has only what lets `load` check that it gets the same parts."""
        return {
            "belief": storage.fingerprint(self._initial),
            "reached": storage.standing(self.belief),
            "policy": written_policy(self._policy),
        }

    def _policy_setting(self) -> dict[str, Any]:
        """For a job whose default is the greedy policy: the name of any other, or None for a function."""
        return {} if self._policy == Greedy() else {"policy": written_policy(self._policy)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.result}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _checked(self, query: Any, answer: Any) -> Told:
        return self._parsed(self._initial.index(query), answer)

    def _parsed(self, index: Any, answer: Any) -> Told:
        return index, None if answer is None else self._initial.parse(index, answer)

    def _vet(self, query: Any, answer: Any) -> None:
        """A job's chance to refuse a new answer, or to warn of it. A saved history is never put to it."""

    def _offer(self) -> Any:
        """The index of the query that `ask` gives out."""
        return self._next()

    def _record(self, told: Told, step: int | None) -> None:
        """Add a checked answer to the history."""
        if step is not None:
            raise ValueError("step= is for a Search of a model with a state; leave it out")
        now, (index, answer) = self._now, told
        if not now.belief.repeatable and any(index == earlier for earlier, _ in now.answers):
            self._rewrite((*now.log, told))
        else:
            belief, count = now.belief.after(index, answer), now.n_queries + (answer is not None)
            self._now = _Position(belief, now.log + (told,), now.answers + (told,), count)

    def _take_back(self) -> None:
        """Remove the latest tell."""
        self._rewrite(self._now.log[:-1])

    def _rewrite(self, log: tuple[Told, ...]) -> None:
        self._now = self._replayed(self._initial, log)

    def _replayed(self, initial: Belief, log: tuple[Told, ...]) -> _Position:
        """Where a search stands after the tells in ``log``."""
        answers = self._standing(log)
        belief = self._belief_after(initial, answers)
        return _Position(belief, log, answers, sum(answer is not None for _, answer in answers))

    def _belief_after(self, initial: Belief, answers: tuple[Told, ...]) -> Belief:
        # From a copy, or the initial belief would hold its cached scores for the life of the loop.
        return copy.copy(initial).replay(answers)

    def _standing(self, log: tuple[Told, ...]) -> tuple[Told, ...]:
        """The answers that stand after some tells."""
        return log if self._initial.repeatable else tuple(dict(log).items())

    def _still_unplaced(self) -> UnplacedAnswers:
        """The unplaced answers that no later one has replaced."""
        if self._initial.repeatable or not self._unplaced.entries:
            return self._unplaced
        return self._unplaced.standing([name_of(self._initial, query) for query, _ in self._now.log])

    def _written(self, told: Told) -> Entry:
        """One entry of the saved history."""
        if isinstance(self._initial, Parametric):
            return self._initial.written(*told)
        query, answer = written_name(self._initial.queries, told[0]), told[1]
        return {"query": query, "answer": answer.given if isinstance(answer, AsGiven) else answer}

    def _read(self, index: Any, entry: Entry) -> Told:
        """The inverse of `_written`, given the index of the entry's query; or a ValueError for its answer."""
        return self._parsed(index, entry["answer"])

    @property
    def _n_spent(self) -> int:
        """How much of the budget is spent."""
        return self._now.n_queries

    def _change(self, start: Callable[[Sequence[Change]], AnyBelief], change: Change) -> None:
        """`_rebase` with one more change, which `undo` takes back."""
        with self._lock:
            self._rebase(start, (*self._changes, change | {"at": len(self._now.log)}))

    def _rebase(self, start: Callable[[Sequence[Change]], AnyBelief], changes: Sequence[Change]) -> None:
        """Replay the answers from ``start(changes)``, a belief about the same queries."""
        for change in changes:
            whole("the place of a change in the history", change["at"])
        initial = start(changes)
        self._now = self._replayed(initial, self._now.log)
        self._initial, self._start, self._changes = initial, start, tuple(changes)

    def _rng(self, *stream: int) -> np.random.Generator:
        """The random numbers of the present step."""
        return np.random.default_rng([self._seed, len(self._now.log), *stream])

    def _conclusion(self) -> Result:
        """The result, without estimates or notes."""
        allowed = self._shown() if self._allow is not None and is_user_written(self._stop) else None
        result = conclusion(self, self._concluding(), allowed)
        is_blocked = (
            result.reason == "running" and self._allow is not None and has_nothing_to_ask(self._shown())
        )
        return replace(result, reason="blocked") if is_blocked else result

    def _concluding(self) -> Belief:
        """The belief on which the result rests."""
        return self.belief

    def _is_running(self) -> bool:
        """Whether the search has no reason to stop."""
        # A model's estimates wait until the result is asked for, since they can cost more than a step.
        result = self._conclusion() if isinstance(self.belief, Parametric) else self.result
        return result.reason == "running"

    def _described(self, result: Result) -> Result:
        """The result, with any estimates and notes."""
        return described(result, self.belief, self._stop) if isinstance(self.belief, Parametric) else result

    def _estimates(self, prob: float) -> list[Estimate]:
        return self._concluding().estimates(prob)

    def _permission(self, pending: Sequence[Any] = ()) -> Permission | None:
        """What the rule allows while the queries with some indices are out."""
        return None if self._allow is None else self._horizon().beyond(pending).permission()

    def _horizon(self) -> Horizon:
        """What the search is for, from where it stands."""
        left = None if self._budget is None else max(self._budget - self._n_spent, 0)
        state = SearchState(self.history, (), self.belief)
        return Horizon(state, left, self._stop, self._confidence, self._allow, self._criterion, self._initial)

    def _aimed(self) -> Choose:
        """The policy, told what the search is for if it looks ahead."""
        policy = self._policy
        return LookingAhead(policy.effort, self._horizon()) if type(policy) is Lookahead else policy

    def _shown(self) -> Belief:
        """The belief from which the policy chooses the next query."""
        now = self._now
        if "shown" not in now.known:
            now.known["shown"] = now.belief.restricted(self._permission())
        return now.known["shown"]

    def _next(self) -> Any:
        now = self._now
        if "query" not in now.known:
            now.known["query"] = choose(self._aimed(), self._shown(), self._rng())
        return now.known["query"]

    def _batch(
        self,
        size: int,
        out: list[Any],
        make_filler: Callable[[], BatchFiller],
        *,
        starts_with_ask: bool = True,
    ) -> list[Any]:
        """Up to ``size`` queries by name, while those with the indices ``out`` wait for their answers.

        With ``starts_with_ask``, the first is the query of `ask`, unless some are out.
        """
        with self._lock:
            if not self.belief.repeatable:
                out = [query for query in dict.fromkeys(out) if query not in self.belief.closed]
            if self._budget is not None:
                size = min(size, self._budget - self._n_spent - len(out))
            if size < 1 or not self._is_running():
                return []
            batch = [self._next()] if starts_with_ask and not out else []
            filler = make_filler() if len(batch) < size else None
            while filler is not None and len(batch) < size:
                if (query := filler.next(out + batch, self._permission(out + batch))) is None:
                    break
                batch.append(query)
            return [name_of(self._initial, query) for query in batch]


def check_rules(stop: Any, allow: Any) -> None:
    """Raise a ValueError unless each rule is None or a callable."""
    if stop is not None and not callable(stop):
        raise ValueError(f"stop must be a callable (belief, summary, confidence), not {quoted(stop)}")
    if allow is not None and not callable(allow):
        raise ValueError(f"allow must be a callable (query, state), not {quoted(allow)}")


def checked_loop(name: str, loop: Any) -> Loop[Any]:
    if not isinstance(loop, Loop):
        raise ValueError(f"{name} must be a Search or any other Loop, not a {type(loop).__name__}")
    return loop


def horizon_of(loop: Loop[Any]) -> Horizon:
    """What a loop is for, from where it stands."""
    return loop._horizon()


def conclusion(loop: Loop[Any], belief: Belief, allowed: Belief | None = None) -> Result:
    """The result of ``belief`` under the loop's stopping rule, limits and number of answers. See `reason_for`."""
    n_queries = loop._now.n_queries
    summary = belief.summary(np.random.default_rng([loop.seed, n_queries, 1]))
    spent = loop.budget is not None and loop._n_spent >= loop.budget
    reason = reason_for(loop.stop, belief, summary, loop.confidence, allowed) or (
        "budget" if spent else "running"
    )
    best, probability = ((), 0.0) if reason == "no_fit" else summary[:2]
    return Result(best, probability, n_queries, reason, summary.none_of_these)


def retell(loop: Loop[Any], history: Sequence[tuple[Any, Any]]) -> None:
    """Give a fresh loop a whole history of (query, answer) pairs, in one replay."""
    loop._rewrite(tuple(loop._checked(query, answer) for query, answer in history))


def _check_belief(belief: Any) -> None:
    if not isinstance(belief, Belief):
        raise ValueError(f"belief must be an instance of a subclass of Belief, not {quoted(belief)}")
    kind, needed = type(belief), ("queries", "hypotheses", "posterior")
    if missing := [name for name in needed if not hasattr(kind, name) and name not in vars(belief)]:
        raise ValueError(f"the belief {kind.__name__} lacks {listing(missing)}; give it these attributes")
    if methods := [name for name in (*needed, "information") if callable(getattr(kind, name, None))]:
        raise ValueError(f"{kind.__name__}.{methods[0]} is a method; make it an attribute or a property")
    if belief.cost is not None and not (
        np.shape(belief.cost) == (len(belief.queries),) and np.min(belief.cost) > 0
    ):
        raise ValueError(
            f"{kind.__name__}.cost must be a positive number for each query, not {quoted(belief.cost)}"
        )
