"""Reading again the table or the cases of a saved search, and saying how they have changed."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs import examples
from bayes_gbs._core import migration
from bayes_gbs._core.resuming import carried, edit_notes, names_changed, shared_share
from bayes_gbs._core.saved import Saved
from bayes_gbs._finite.narrowing import net_change
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.recipes import fingerprint
from bayes_gbs._jobs.identification.readers.table import TableReading
from bayes_gbs._jobs.identification.renaming import followed, renamed_questions, respelled_candidates
from bayes_gbs._support.packing import differences, unpack
from bayes_gbs._support.text import counted, listing, quoted

if TYPE_CHECKING:
    from bayes_gbs._jobs.identification.cases.reading import Reading

#: Options that say how far answers are trusted. Forgetting one would change a result, so the search is refused.
_ASSUMPTIONS = ("none_of_these", "repeat")


class Reopened(NamedTuple):
    """A saved search that fits the ``problem`` as its file now is, and lines that say what has changed."""

    saved: Saved
    problem: Problem
    notes: list[str]


def reopen(saved: Saved, given: Problem | TableReading | Reading | None, *, checked: bool = True) -> Reopened:
    """Read the file that a search was saved for, unless its problem or the way to read it is ``given``.

    If ``checked``, a ValueError refuses what is plainly another table, or other assumptions about the answers.
    """
    if given is None:
        problem = _read(_saved_reading(saved), saved)
    else:
        problem = _read(given, saved) if hasattr(given, "problem") else finite(given)
    path = Path(_source(problem)["path"])
    saved = migration.with_table(saved, problem, fingerprint(problem))
    problem = _read_as_before(problem, saved)
    saved, renamings = _with_names_of(problem, saved)
    recipe = saved.settings["problem"]
    source, changes = recipe["source"], saved.settings["changes"]
    problem = _with_saved_weights(problem, recipe, noise_too=given is None)
    if checked:
        _check_same(problem, recipe)
    notes = edit_notes(path.name, [*_edits(problem, recipe), *renamings])
    if notes:
        notes += _consequences(problem, saved)
    changes = [
        change
        | {"prior": carried(change["prior"], recipe["names"]["hypotheses"], problem.hypotheses).tolist()}
        if "prior" in change
        else change
        for change in changes
    ]
    began = {"first_rows": source.get("first_rows", source["rows"])} if "rows" in source else {}
    problem = problem.changed(
        source=_source(problem) | began, notes=(*problem.notes, *source.get("notes", ()))
    )
    saved = replace(saved, settings=saved.settings | {"changes": changes})
    return Reopened(saved, problem, [*notes, *source.get("losses", ())])


def _with_names_of(problem: Problem, saved: Saved) -> tuple[Saved, list[str]]:
    """A saved search with its names as the problem spells them, and phrases for those that differ."""
    recipe = saved.settings["problem"]
    then = recipe["names"]
    spellings = {
        "hypotheses": respelled_candidates(then["hypotheses"], problem.hypotheses),
        "queries": renamed_questions(then["queries"], problem.queries),
    }

    def respelled(lists: dict[str, Any]) -> dict[str, Any]:
        axes = {"hypotheses": "hypotheses", "out": "hypotheses", "queries": "queries"}
        parts = [part for part in axes if lists.get(part)]
        return lists | {
            part: [spellings[axes[part]].get(name, name) for name in lists[part]] for part in parts
        }

    changes = list(map(respelled, saved.settings.get("changes", ())))
    settings = saved.settings | {"problem": recipe | {"names": respelled(then)}, "changes": changes}
    history = followed(saved.history, then["queries"], problem)
    phrases = [
        f"{counted(len(names), what)} respelled ({listing(list(names.values()), 3)})"
        for what, names in zip(("candidate", "question"), spellings.values(), strict=True)
        if names
    ]
    return replace(saved, settings=settings, history=history), phrases


def _source(problem: Problem) -> dict[str, Any]:
    if problem.source is None:
        raise ValueError("it is the search of a file; pass the problem from read_table or read_cases")
    return problem.source


def _read_as_before(problem: Problem, saved: Saved) -> Problem:
    """The problem, read again if a saved search gives its columns other roles."""
    reading = _reading(_source(problem), problem.noise_rates)
    if _as_before(reading, saved) == reading:
        return problem
    again = _read(reading, saved)
    if _source(problem).get("own_prior"):
        return again.replace(prior=carried(problem.prior, problem.hypotheses, again.hypotheses))
    return again


def _reading(source: Any, noise: Noise, locate: Any = str) -> TableReading | Reading:
    if source["reader"] == "read_table":
        return TableReading.of(source, noise, locate)
    if source["reader"] == "read_cases":
        from bayes_gbs._jobs.identification.cases.reading import Reading

        return Reading.of(source, locate)
    raise ValueError("it names an unknown reader; upgrade bayes-gbs")


def _saved_reading(saved: Saved) -> TableReading | Reading:
    recipe = saved.settings["problem"]
    # Rates by query wait for `_with_saved_weights`, which knows the names.
    noise = Noise.from_json(recipe["noise"])
    noise = noise if noise.per_query is None else Noise.of(0, ())
    return _reading(recipe["source"], noise, partial(_locate, folder=saved.path.parent))


def _as_before(reading: Any, saved: Saved) -> Any:
    """A reading with what a saved search adds: its columns' roles, and for cases the options that were left unset."""
    source = saved.settings["problem"]["source"]
    then = source["options"]
    reading = replace(
        reading,
        heading=source.get("heading", reading.heading),
        keep=list(dict.fromkeys([*reading.keep, *then.get("keep", ())])),
        optional=[*then.get("keep", ()), *then["ignore"]],
    )
    if isinstance(reading, TableReading):
        return reading
    return replace(
        reading,
        overclaim=reading.overclaim or then.get("overclaim", 0),
        subject=then.get("subject") if reading.subject is None else reading.subject,
        private=reading.private or then.get("private", False),
        cache=reading.cache and then.get("cache", True),
    )


def _read(reading: Any, saved: Saved) -> Problem:
    reading = _as_before(reading, saved)
    try:
        return reading.problem()
    except ValueError as refusal:
        if (sheets := migration.unchecked_sheets(saved, Path(reading.path))) is None:
            raise
        return migration.unchecked(reading.problem(*sheets), refusal)


def _with_saved_weights(problem: Problem, recipe: dict[str, Any], *, noise_too: bool) -> Problem:
    """The problem with any prior that was given as numbers, unless it has another, and any noise by query."""
    names = recipe["names"]
    if noise_too and (rates := Noise.from_json(recipe["noise"]).per_query) is not None:
        rates = carried(rates, names["queries"], problem.queries)
        problem = problem.replace(noise=dict(zip(problem.queries, rates, strict=True)))
    source, then = _source(problem), recipe["source"]
    has_other = source.get("own_prior") or bool(source["options"].get("prior")) > bool(
        then["options"].get("prior")
    )
    if then.get("own_prior") and not has_other:
        weights = unpack(recipe["prior"]) if recipe["prior"] else np.ones(len(names["hypotheses"]))
        problem = problem.replace(prior=carried(weights, names["hypotheses"], problem.hypotheses))
    return problem


def _check_same(problem: Problem, recipe: dict[str, Any]) -> None:
    names, then, now = recipe["names"], recipe["fingerprint"], fingerprint(problem)
    questions = shared_share(names["queries"], problem.queries)
    # The numbers of rows say nothing of which table it is.
    is_numbered = isinstance(problem.hypotheses, range)
    candidates = questions if is_numbered else shared_share(names["hypotheses"], problem.hypotheses)
    is_unlike = min(questions, candidates) == 0 or max(questions, candidates) < 0.5
    is_renamed = now["cells"] == then.get("cells") and max(questions, candidates) == 1
    if _source(problem)["reader"] != recipe["source"]["reader"] or (is_unlike and not is_renamed):
        raise ValueError(
            f"{_source(problem)['path']} is another table than the one that was searched, or is read as another: they "
            f"share {candidates:.0%} of their candidates and {questions:.0%} of their questions; "
            "give that table and its options, or start a new search"
        )
    options = recipe["source"]["options"]
    changed = [name for name in _ASSUMPTIONS if _source(problem)["options"].get(name) != options.get(name)]
    by_query = problem.noise_rates.per_query is not None and isinstance(recipe["noise"], dict)
    if "noise" in differences(now, now | then) and not (by_query and now["queries"] != then["queries"]):
        changed.append("noise")
    if changed:
        was = options.get(changed[0], Noise.from_json(recipe["noise"]))
        raise ValueError(
            f"the option {changed[0]} has changed since the search was saved, when it was {was}; "
            "give it as then, or start a new search"
        )


def _edits(problem: Problem, recipe: dict[str, Any]) -> list[str]:
    """Phrases for how a file, as it is read, differs from what was saved."""
    names, source, now = recipe["names"], recipe["source"], fingerprint(problem)
    phrases = names_changed("candidate", names["hypotheses"], problem.hypotheses)
    phrases += names_changed("question", names["queries"], problem.queries)
    if more := _source(problem).get("rows", 0) - source.get("rows", _source(problem).get("rows", 0)):
        phrases.append(counted(more, "new case") if more > 0 else f"{counted(-more, 'case')} fewer")
    # These hashes change with the names too, and then say nothing more.
    words = {"cells": "other entries", "prior": "another prior", "groups": "other groups"}
    changed = differences(now, now | recipe["fingerprint"])
    phrases = phrases or [phrase for part, phrase in words.items() if part in changed]
    before, after = _choices(source), _choices(_source(problem))
    if options := [name for name in before if before[name] != after[name]]:
        phrases.append(f"another option {' and '.join(options)}")
    return phrases


def _choices(source: dict[str, Any]) -> dict[str, Any]:
    """The options of a reading whose change an edit to the names could hide."""
    options = source["options"]
    has_prior = bool(options.get("prior") or source.get("own_prior"))
    return {"group": options.get("group"), "blank": options["blank"], "prior": has_prior}


def _consequences(problem: Problem, saved: Saved) -> list[str]:
    """Lines on what an edit makes of the things that were given by hand."""
    recipe, change = saved.settings["problem"], net_change(saved.settings["changes"])
    names, notes = recipe["names"], []
    if lapsed := [
        name for name in change["out"] if name not in {*problem.hypotheses, *(problem.layout.groups or ())}
    ]:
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


def _locate(recorded: str, folder: Path) -> Path:
    """Where the file was, or else beside the saved search, or else among the package's examples."""
    name = recorded.replace("\\", "/").rpartition("/")[2]
    for path in (folder / recorded, folder / name, examples.MINERALS.parent / name):
        # Unlike Path.is_file, it is false for a name that is too long.
        if os.path.isfile(path) or (name and os.path.isdir(path)):
            return path
    raise ValueError(
        f"its table {recorded} is gone; put it beside the saved search, or pass problem=. "
        "bayes-gbs answers lists what is saved"
    )
