"""Opening the saved search of a user's model: on other designs, or to reanalyse it under another model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bayes_gbs._core import migration
from bayes_gbs._core.parametric import Parametric, parametric
from bayes_gbs._core.resuming import edit_notes, resume
from bayes_gbs._core.saved import Entry, Saved, is_place
from bayes_gbs._finite import recipes
from bayes_gbs._finite.problem import checked_problem
from bayes_gbs._finite.search import Search, restore


def resumed(saved: Saved, problem: Any, reanalyse: bool, rules: dict[str, Any]) -> tuple[Search, list[str]]:
    """A saved search on the ``problem`` of its model, and a line that says how the designs have changed."""
    if problem is None:
        raise ValueError("JSON cannot hold its model; build the problem again and pass it as problem=")
    belief = parametric("it", checked_problem(problem).initial_belief())
    saved = migration.with_model(saved, problem, recipes.fingerprint, checked=not reanalyse)
    if reanalyse:
        return _reanalysed(saved, problem, belief, rules), []
    if saved.kind != "experiment":
        raise ValueError("it is no search of a NumPyro model; pass its own problem, or reanalyse=True")
    if edits := belief.edits_since(saved.settings["model"], saved.settings.get("witnesses")):
        _check_named(saved)
        saved = _with_namesakes(saved, belief)
    search = restore(saved.settings, problem, **rules)
    resume(search, saved, edited=bool(edits))
    return search, edit_notes("the problem", edits)


def _with_namesakes(saved: Saved, belief: Parametric) -> Saved:
    """The search with its designs as the list has them, which may have gained or lost a column."""

    def renamed(entry: Entry) -> Entry:
        skipped = {"skipped": list(map(renamed, entry["skipped"]))} if "skipped" in entry else {}
        return entry | {"query": belief.namesake(entry["query"])} | skipped

    changes = [
        change | {"queries": list(map(belief.namesake, change["queries"]))} if "queries" in change else change
        for change in saved.settings.get("changes", ())
    ]
    settings = saved.settings | {"changes": changes, "out": list(map(renamed, saved.settings.get("out", ())))}
    return replace(saved, settings=settings, history=list(map(renamed, saved.history)))


def _check_named(saved: Saved) -> None:
    if any(is_place(entry["query"]) for entry in saved.history):
        raise ValueError(
            "it names its designs by their places in the list; give the problem that same list, of numbers or text"
        )


def _reanalysed(saved: Saved, problem: Any, belief: Parametric, rules: dict[str, Any]) -> Search:
    """It is another search, and so has no narrowing, and does not save over the file unasked."""
    _check_named(saved)
    saved = _with_namesakes(saved, belief)
    known = {*belief.sample.values, *belief.sample.columns}
    precision = {name: sd for name, sd in (saved.settings.get("precision") or {}).items() if name in known}
    settings: dict[str, Any] = saved.settings | {"precision": precision or None, "changes": [], "out": []}
    search, history = restore(settings, problem, **rules), saved.history
    if not saved.settings.get("model", {}).get("repeat", True):  # A second answer corrected the first.
        history = list({repr(entry["query"]): entry for entry in history}.values())
    resume(search, replace(saved, settings=settings, history=history, digest=""))
    if not belief.repeatable and len({repr(entry["query"]) for entry in history}) < len(history):
        raise ValueError(
            "it repeats designs, whose earlier answers would be lost; build the problem with repeat=True"
        )
    return search
