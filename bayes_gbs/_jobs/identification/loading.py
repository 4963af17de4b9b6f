"""Reading again the table or the cases of a saved search."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs import examples
from bayes_gbs._core import migration
from bayes_gbs._core.loop import Change
from bayes_gbs._core.resuming import aligned_by_name, edit_notes
from bayes_gbs._core.saved import Saved
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.recipes import fingerprint
from bayes_gbs._jobs.identification.edits import check_same, consequences, edits, source_in
from bayes_gbs._jobs.identification.readers.table import TableReading
from bayes_gbs._jobs.identification.renaming import with_names_of
from bayes_gbs._support.packing import unpack

if TYPE_CHECKING:
    from bayes_gbs._jobs.identification.cases.reading import Reading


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
    path = Path(source_in(problem)["path"])
    saved = migration.with_table(saved, problem, fingerprint(problem))
    problem = _read_as_before(problem, saved)
    saved, renamings = with_names_of(problem, saved)
    recipe = saved.settings["problem"]
    source, changes = recipe["source"], saved.settings["changes"]
    problem = _with_saved_weights(problem, recipe, noise_too=given is None)
    if checked:
        check_same(problem, recipe)
    notes = edit_notes(path.name, [*edits(problem, recipe), *renamings])
    if notes:
        notes += consequences(problem, saved)
    changes = [_reweighted(change, recipe["names"]["hypotheses"], problem) for change in changes]
    began = {"first_rows": source.get("first_rows", source["rows"])} if "rows" in source else {}
    problem = problem.changed(
        source=source_in(problem) | began, notes=(*problem.notes, *source.get("notes", ()))
    )
    saved = replace(saved, settings=saved.settings | {"changes": changes})
    return Reopened(saved, problem, [*notes, *source.get("losses", ())])


def _reweighted(change: Change, hypotheses: list[Any], problem: Problem) -> Change:
    """A change with any prior over the saved ``hypotheses`` put in the order of the problem's."""
    if "prior" not in change:
        return change
    return change | {"prior": aligned_by_name(change["prior"], hypotheses, problem.hypotheses).tolist()}


def _read_as_before(problem: Problem, saved: Saved) -> Problem:
    """The problem, read again if a saved search gives its columns other roles."""
    reading = _reading(source_in(problem), problem.noise_rates)
    if _as_before(reading, saved) == reading:
        return problem
    again = _read(reading, saved)
    if source_in(problem).get("own_prior"):
        return again.replace(prior=aligned_by_name(problem.prior, problem.hypotheses, again.hypotheses))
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
        rates = aligned_by_name(rates, names["queries"], problem.queries)
        problem = problem.replace(noise=dict(zip(problem.queries, rates, strict=True)))
    source, then = source_in(problem), recipe["source"]
    has_other = source.get("own_prior") or (
        source["options"].get("prior") and not then["options"].get("prior")
    )
    if then.get("own_prior") and not has_other:
        weights = unpack(recipe["prior"]) if recipe["prior"] else np.ones(len(names["hypotheses"]))
        problem = problem.replace(prior=aligned_by_name(weights, names["hypotheses"], problem.hypotheses))
    return problem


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
