"""From a saved file to its loop."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._console.running import state_file
from bayes_gbs._core import storage
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.parametric import parametric
from bayes_gbs._core.resuming import resume, unplaced_notes
from bayes_gbs._core.saved import Saved
from bayes_gbs._experiments import loading as experiments
from bayes_gbs._finite import recipes
from bayes_gbs._finite.problem import checked_problem
from bayes_gbs._finite.search import restore
from bayes_gbs._support.packing import differences

_RULES = ("policy", "stop", "allow")
#: What each kind of file may be given besides.
KINDS = {
    "loop": ("belief", *_RULES),
    **dict.fromkeys(("search", "experiment"), ("problem", "reanalyse", *_RULES)),
    **dict.fromkeys(("agnostic", "volume_splitting"), ("problem", "policy")),
    **dict.fromkeys(("gbs", "ngbs", "adaptive_repetition", "lies"), ("problem", "policy")),
    "bisection": _RULES,
    "model_selection": ("problem", "ids", *_RULES),
    **dict.fromkeys(("active_learning", "evaluation"), ("problem", *_RULES)),
}
#: The module whose ``resumed`` opens each job. It is imported only for a file of its kind, since some bring heavy
#: libraries.
_JOBS = {
    "bisection": "bisection.bisection",
    "active_learning": "active.learner",
    "model_selection": "selection.selection",
    "evaluation": "evaluation.evaluation",
}

#: A loop with its saved answers, and lines that say what has been edited.
Resumed = tuple[Loop[Any], list[str]]


def load(
    path: str | PathLike[str],
    *,
    problem: Any = None,
    policy: Callable[..., Any] | None = None,
    belief: Belief | None = None,
    stop: Callable[..., Any] | None = None,
    allow: Callable[..., Any] | None = None,
    reanalyse: bool = False,
    goal: Any = None,
    decisions: Any = None,
    ids: Any = None,
) -> Any:
    """Resume what ``save`` wrote. If nothing was edited, it asks the same next query as the original would.

    Answers go by name, so a table may have gained, lost or moved rows and columns. A warning then says what has
    changed, and lists any answers that are `Loop.unplaced`. What is plainly another table is refused.

    Parameters
    ----------
    path
        The saved JSON file.
    problem
        What is searched, as it is now. A NumPyro model's problem is always needed, and may have other designs. A
        table's is needed only if its file has moved. The other jobs' files hold their own, but may be given edited
        predictions, an edited pool, or an evaluation's pair (systems, items).
    policy, stop, allow
        The functions that the search was given, which a file cannot hold. It is refused without them, so that no rule
        is lost.
    belief
        For a plain `Loop`, the belief with which it began.
    reanalyse
        Tell the saved answers to a ``problem`` from another model, grid, prior or noise.
    goal, decisions
        For a NumPyro model's search, the loss and the decisions that it was given, or another goal to go on with.
    ids
        For edited predictions, as `ModelSelection` takes them.
    """
    if goal is not None or decisions is not None:
        if policy is not None or problem is None:
            raise ValueError("goal= goes with the problem= of a NumPyro model, and with no policy=")
        policy = Criterion.of(goal, decisions).checked(
            parametric("a goal", checked_problem(problem).initial_belief())
        )
    given = {"problem": problem, "policy": policy, "belief": belief, "stop": stop, "allow": allow, "ids": ids}
    given = {
        name: value for name, value in (given | {"reanalyse": reanalyse or None}).items() if value is not None
    }
    saved = state_file.read(Path(path))
    if saved.kind not in KINDS:
        raise ValueError(f"{saved.path} holds a search of the unknown kind {saved.kind!r}; upgrade bayes-gbs")
    with storage.blaming(saved.path):
        if needless := [name for name in given if name not in KINDS[saved.kind]]:
            raise ValueError(
                f"a search of the kind {saved.kind!r} takes no {' or '.join(needless)}; leave it out"
            )
        loop, notes = _resumed(saved, **given)
    if notes := [*notes, *unplaced_notes(loop)]:
        warnings.warn(" ".join(notes), stacklevel=2)
    return loop


def _resumed(saved: Saved, **given: Any) -> Resumed:
    if saved.kind in _JOBS:
        return import_module(f"bayes_gbs._jobs.{_JOBS[saved.kind]}").resumed(saved, **given)
    if saved.kind == "loop":
        return _plain_loop(saved, **given), []
    problem, reanalyse = given.pop("problem", None), given.pop("reanalyse", False)
    has_model = saved.kind == "search" and hasattr(problem, "setup")
    if saved.kind == "experiment" or has_model:
        return experiments.resumed(saved, problem, reanalyse, given)
    recipe, notes = saved.settings.get("problem"), list[str]()
    is_file = recipe is not None and recipe["type"] == "file"
    if reanalyse and not is_file:
        raise ValueError("reanalyse=True needs the problem= of a NumPyro model, or the search of a file")
    if is_file:
        from bayes_gbs._jobs.identification.loading import reopen

        saved, problem, notes = reopen(saved, problem, checked=not reanalyse)
    elif recipe is not None:
        problem = recipes.reopen(recipe, problem)
    if saved.kind == "search":
        loop: Loop[Any] = restore(saved.settings, problem, **given)
    else:
        from bayes_gbs.algorithms import _saved

        loop = _saved.restore(saved.kind, saved.settings, problem, given.get("policy"))
    resume(loop, saved, edited=is_file)
    return loop, notes


def _plain_loop(saved: Saved, belief: Any = None, **rules: Any) -> Loop[Any]:
    settings = saved.settings
    loop = Loop(**storage.loop_arguments(settings, belief=belief, **rules))
    if changed := differences(storage.fingerprint(belief), settings["belief"]):
        raise ValueError(
            f"the belief is not the one with which it began (it differs in: {', '.join(changed)}); "
            "pass that one, before any answer"
        )
    resume(loop, saved)
    if abs(storage.standing(loop.belief) - settings["reached"]) > 1e-4:
        raise ValueError(
            "the belief draws another posterior from these answers; pass the one with which it began"
        )
    return loop
