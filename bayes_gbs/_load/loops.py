"""From a saved file to its loop."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.loop import Loop, retell
from bayes_gbs._core.parametric import parametric
from bayes_gbs._finite.state import initial_belief
from bayes_gbs._support.packing import differences

#: What each kind of file may be given besides.
KINDS = {
    "loop": ("belief", "policy", "stop"),
    **dict.fromkeys(("search", "experiment"), ("problem", "policy", "reanalyse")),
    **dict.fromkeys(("agnostic", "volume_splitting"), ("problem", "policy")),
    **dict.fromkeys(("gbs", "ngbs", "adaptive_repetition", "lies"), ("problem", "policy")),
    **dict.fromkeys(("bisection", "active_learning", "model_selection"), ()),
}


def load(
    path: str | PathLike[str],
    *,
    problem: Any = None,
    policy: Callable[..., Any] | None = None,
    belief: Belief | None = None,
    stop: Callable[..., Any] | None = None,
    reanalyse: bool = False,
    goal: Any = None,
    decisions: Any = None,
) -> Any:
    """Resume what ``save`` wrote. It asks the same next query as the original would.

    Parameters
    ----------
    path
        The saved JSON file.
    problem
        The problem, where the file cannot hold it (one built from a NumPyro model) or its table has moved.
        It must be the one that was searched.
    policy, stop
        The callable that chose the queries, and that of a plain `Loop` that stopped it, if there was one.
    belief
        For a plain `Loop`, the belief with which it began.
    reanalyse
        Tell the saved designs and answers to a ``problem`` from another model, grid, prior or list of designs.
    goal, decisions
        For a NumPyro model's search, the loss and the decisions that it was given, or another goal to go on with.
    """
    if goal is not None or decisions is not None:
        if policy is not None or problem is None:
            raise ValueError("goal= goes with the problem= of a NumPyro model, and with no policy=")
        policy = Criterion.of(goal, decisions).checked(parametric("a goal", initial_belief(problem)))
    given = {"problem": problem, "policy": policy, "belief": belief, "stop": stop}
    return resume(storage.read(Path(path)), **given, reanalyse=reanalyse or None)


def resume(saved: storage.Saved, **given: Any) -> Loop[Any]:
    """`load`, for a file that has been read."""
    if saved.kind not in KINDS:
        raise ValueError(f"{saved.path} holds a search of the unknown kind {saved.kind!r}; upgrade bayes-gbs")
    given = {name: value for name, value in given.items() if value is not None}
    with storage.blaming(saved.path):
        if needless := [name for name in given if name not in KINDS[saved.kind]]:
            raise ValueError(
                f"a search of the kind {saved.kind!r} takes no {' or '.join(needless)}; leave it out"
            )
        if given.pop("reanalyse", False):
            return _reanalysed(saved, **given)
        loop = _fresh(saved, **given)
        retell(loop, saved.told(loop.initial.queries), saved)
        if saved.kind == "loop" and abs(storage.standing(loop.belief) - saved.settings["reached"]) > 1e-4:
            raise ValueError(
                "the belief draws another posterior from these answers; pass the one with which it began"
            )
    return loop


def _fresh(saved: storage.Saved, problem: Any = None, policy: Any = None, **parts: Any) -> Loop[Any]:
    """Each job is imported only for a file of its kind, since some bring heavy libraries."""
    settings = saved.settings
    if "problem" in settings:
        from bayes_gbs._load.problems import reopen

        problem = reopen(settings["problem"], problem, saved.path.parent)
    match saved.kind:
        case "loop":
            return _plain_loop(settings, policy, **parts)
        case "search":
            from bayes_gbs import _search

            return _search.restore(settings, problem, policy)
        case "experiment":
            search = _experiment(settings, problem, policy)
            if changed := differences(search.initial.fingerprint(), settings["model"]):
                raise ValueError(
                    f"the problem has changed since the search was saved (it differs in: {', '.join(changed)}); "
                    "build it as before, or pass reanalyse=True to tell it the same answers"
                )
            return search
        case "bisection":
            from bayes_gbs._jobs.bisection import bisection

            return bisection.restore(settings)
        case "active_learning":
            from bayes_gbs._jobs.active import learner as active

            return active.restore(settings)
        case "model_selection":
            from bayes_gbs._jobs.selection import selection

            return selection.restore(settings)
    from bayes_gbs.algorithms import _saved

    return _saved.restore(saved.kind, settings, problem, policy)


def _experiment(settings: dict[str, Any], problem: Any, policy: Any) -> Loop[Any]:
    from bayes_gbs import _search

    if problem is None:
        raise ValueError("JSON cannot hold its model; build the problem again and pass it as problem=")
    search = _search.restore(settings, problem, policy)
    parametric("it", search.initial)
    return search


def _reanalysed(saved: storage.Saved, problem: Any = None, policy: Any = None) -> Loop[Any]:
    """It is another search, and so does not save over the file unasked."""
    plain = saved.settings | {"precision": None}
    belief = _experiment(plain, problem, policy).initial
    known = {*belief.sample.values, *belief.sample.columns}
    precision = {name: sd for name, sd in (saved.settings.get("precision") or {}).items() if name in known}
    search = _experiment(plain | {"precision": precision or None}, problem, policy)
    by_design = all(isinstance(entry, dict) and "design" in entry for entry in saved.history)
    if not (by_design or belief.lists_as_saved(saved.settings)):
        raise ValueError(
            "it names its designs by their places in the list; give the problem that same list, of numbers or text"
        )
    history = saved.told(belief.queries)
    if not saved.settings.get("model", {}).get("repeat", True):  # A second answer corrected the first.
        history = list({belief.index(query): (query, answer) for query, answer in history}.values())
    retell(search, history)
    if len(search.history) < len(history):
        raise ValueError(
            "it repeats designs, whose earlier answers would be lost; build the problem with repeat=True"
        )
    return search


def _plain_loop(settings: dict[str, Any], policy: Any, belief: Any = None, stop: Any = None) -> Loop[Any]:
    wanted = {"belief": belief is None, "policy": not (policy or settings["policy"])}
    wanted["stop"] = settings["own_stop"] and stop is None
    if missing := [f"{name}=" for name, lacking in wanted.items() if lacking]:
        raise ValueError(f"JSON cannot hold all its parts; pass {' and '.join(missing)} as when it began")
    limits = {name: settings[name] for name in ("confidence", "budget", "seed")}
    loop = Loop(belief, policy=policy or settings["policy"], stop=stop, **limits)
    if changed := differences(storage.fingerprint(belief), settings["belief"]):
        raise ValueError(
            f"the belief is not the one with which it began (it differs in: {', '.join(changed)}); "
            "pass that one, before any answer"
        )
    return loop
