"""How a table or a file of cases differs from the one that a search was saved for."""

from __future__ import annotations

from typing import Any

from bayes_gbs._core.resuming import count_changed, names_changed, shared_share
from bayes_gbs._core.saved import Saved
from bayes_gbs._finite.narrowing import net_change
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.recipes import fingerprint
from bayes_gbs._support.packing import differences
from bayes_gbs._support.text import listing, quoted

#: Options that say how far answers are trusted. Forgetting one would change a result, so the search is refused.
_ASSUMPTIONS = ("none_of_these", "repeat")


def source_in(problem: Problem) -> dict[str, Any]:
    """The call that read a problem, or a ValueError if no file holds it."""
    if problem.source is None:
        raise ValueError("it is the search of a file; pass the problem from read_table or read_cases")
    return problem.source


def check_same(problem: Problem, recipe: dict[str, Any]) -> None:
    """Raise a ValueError for what is plainly another table, or other assumptions about the answers."""
    names, then, now = recipe["names"], recipe["fingerprint"], fingerprint(problem)
    questions = shared_share(names["queries"], problem.queries)
    # The numbers of rows say nothing of which table it is.
    is_numbered = isinstance(problem.hypotheses, range)
    candidates = questions if is_numbered else shared_share(names["hypotheses"], problem.hypotheses)
    is_unlike = min(questions, candidates) == 0 or max(questions, candidates) < 0.5
    is_renamed = now["cells"] == then.get("cells") and max(questions, candidates) == 1
    if source_in(problem)["reader"] != recipe["source"]["reader"] or (is_unlike and not is_renamed):
        raise ValueError(
            f"{source_in(problem)['path']} is another table than the one that was searched, or is read as another: "
            f"they share {candidates:.0%} of their candidates and {questions:.0%} of their questions; "
            "give that table and its options, or start a new search"
        )
    options = recipe["source"]["options"]
    changed = [name for name in _ASSUMPTIONS if source_in(problem)["options"].get(name) != options.get(name)]
    by_query = problem.noise_rates.per_query is not None and isinstance(recipe["noise"], dict)
    if "noise" in differences(now, now | then) and not (by_query and now["queries"] != then["queries"]):
        changed.append("noise")
    if changed:
        was = options.get(changed[0], Noise.from_json(recipe["noise"]))
        raise ValueError(
            f"the option {changed[0]} has changed since the search was saved, when it was {was}; "
            "give it as then, or start a new search"
        )


def edits(problem: Problem, recipe: dict[str, Any]) -> list[str]:
    """Phrases for how a file, as it is read, differs from what was saved."""
    names, source, now = recipe["names"], recipe["source"], fingerprint(problem)
    phrases = names_changed("candidate", names["hypotheses"], problem.hypotheses)
    phrases += names_changed("question", names["queries"], problem.queries)
    if "rows" in source:
        phrases += count_changed("case", source_in(problem).get("rows", 0) - source["rows"])
    # These hashes change with the names too, and then say nothing more.
    words = {"cells": "other entries", "prior": "another prior", "groups": "other groups"}
    changed = differences(now, now | recipe["fingerprint"])
    phrases = phrases or [phrase for part, phrase in words.items() if part in changed]
    before, after = _choices(source), _choices(source_in(problem))
    if options := [name for name in before if before[name] != after[name]]:
        phrases.append(f"another option {' and '.join(options)}")
    return phrases


def _choices(source: dict[str, Any]) -> dict[str, Any]:
    """The options of a reading whose change an edit to the names could hide."""
    options = source["options"]
    has_prior = bool(options.get("prior") or source.get("own_prior"))
    return {"group": options.get("group"), "blank": options["blank"], "prior": has_prior}


def consequences(problem: Problem, saved: Saved) -> list[str]:
    """Lines on what an edit makes of the things that were given by hand."""
    recipe, change = saved.settings["problem"], net_change(saved.settings["changes"])
    names, notes = recipe["names"], []
    present = {*problem.hypotheses, *(problem.layout.groups or ())}
    if lapsed := [name for name in change["out"] if name not in present]:
        notes.append(f"Ruled out, and no longer there under that name: {listing(lapsed)}.")
    for entry in saved.history:
        is_bare = entry["answer"] is not None and "unit" not in entry and entry["query"] in problem.queries
        if is_bare and (unit := problem.likelihood.unit(problem.query_index(entry["query"]))):
            notes.append(
                f"The answer {entry['answer']} to {quoted(entry['query'])} is taken to be in {unit}."
            )
    has_new = {axis: not set(getattr(problem, axis)) <= set(names[axis]) for axis in names}
    if any(has_new[axis] and change.get(axis) is not None for axis in names):
        notes.append("The search was narrowed to a list, which does not have the new ones.")
    if has_new["hypotheses"] and ("prior" in change or recipe["source"].get("own_prior")):
        notes.append("A new candidate gets the mean of the weights that were given.")
    if has_new["queries"] and isinstance(recipe["noise"], dict):
        notes.append("A new question gets the mean of the rates of noise that were given.")
    return notes
