"""Files of format 1, which held places where format 2 holds names. No other module knows of them.

`upgraded` does all that the file alone allows, and leaves any other place as ``{"#": 3}``. A table's search had only a
hash of its lists of names, so `with_table` finds the lists that have those hashes. Nothing is written: the next save
replaces the file whole.
"""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, combinations, islice, permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.saved import PLACE, Entry, Saved, changed_problem, is_place
from bayes_gbs._core.unplaced import UNPLACED
from bayes_gbs._support import notation, units
from bayes_gbs._support.checks import whole
from bayes_gbs._support.packing import differences, names_digest
from bayes_gbs._support.quantities import quantity

if TYPE_CHECKING:
    from bayes_gbs._sheets.sheet import Sheet

#: The search for a list with a given hash goes through about this many names in all, which takes a second.
_MOST_HASHED = 10**6
#: A header was under at most this many title rows.
_MOST_TITLES = 20
#: In a table's source: that it may be one which only format 1's readers took.
_UNCHECKED = "unchecked"
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
_REREAD = (
    "The file has been edited since the search was saved, or is now read better; "
    "the answers are the same, and the probabilities may differ."
)
_OF_ROWS = ("hypotheses", "out", "prior")
_ROWS_LOST = (
    "The search named the candidates that it had dropped, ruled out or weighted by their places, which are others now. "
    "Its answers count, but those changes do not; make them again."
)
_NO_EXEMPLARS = (
    "This search was saved with the exemplar model of the option settings, which has been removed. "
    "It goes on with the same answers under the forest, so its probabilities differ."
)


def upgraded(saved: Saved) -> Saved:
    """A search in the shape of format 2."""
    if saved.version > 1:
        return saved
    settings = dict(saved.settings)
    queries = _stored_queries(saved)
    if "out" in settings:
        settings["out"] = [_entry(entry, queries) for entry in settings["out"]]
    if settings.pop("own_stop", False):
        settings["rules"] = [*settings.get("rules", ()), "stop"]
    history = [_entry(entry, queries) for entry in saved.history]
    if saved.kind == "evaluation" and "journal" in settings:
        journal = dict(settings["journal"])
        history += [_entry(entry, None) | {UNPLACED: "it is not listed"} for entry in journal.pop("left_out")]
        settings["journal"] = journal | {"off_scale": [_entry(entry, None) for entry in journal["off_scale"]]}
    if saved.kind == "search" and "changes" in settings:
        settings["changes"] = [_change(change, has_list=True) for change in settings["changes"]]
    if settings.get("problem", {}).get("type") == "file":
        settings["problem"] = settings["problem"] | {"source": _source(settings["problem"]["source"])}
    return replace(saved, settings=settings, history=history)


def _stored_queries(saved: Saved) -> Sequence[Any] | None:
    """The names of the queries, if the file holds them."""
    settings, numbers = saved.settings, range(2**62)
    match saved.kind, settings.get("problem", {}).get("type"):
        case "bisection", _:
            return settings["graph"]["commits"]
        case "model_selection", _:
            return settings["predictions"].get("ids", numbers)
        case ("active_learning", _) | (_, "thresholds"):
            return numbers
        case _, "signs":
            return settings["problem"]["queries"] or numbers
    return None


def _entry(old: Any, queries: Sequence[Any] | None) -> Entry:
    entry = dict(old) if isinstance(old, dict) else dict(zip(("index", "answer"), old, strict=True))
    if "index" in entry:
        place = whole("a saved query", entry.pop("index"))
        entry["design"] = {PLACE: place} if queries is None else queries[place]
    if "skipped" in entry:
        entry["skipped"] = [_entry(earlier, queries) for earlier in entry["skipped"]]
    return {"query": entry.pop("design")} | entry


def _change(old: dict[str, Any], has_list: bool) -> dict[str, Any]:
    """A change with its places marked as such. Where no list has the hypotheses or designs, it held their values."""

    def places(values: list[Any]) -> list[Any]:
        return [{PLACE: value} if type(value) is int else value for value in values]

    parts = ("hypotheses", "out", "queries") if has_list else ("hypotheses", "out")
    return old | {part: places(old[part]) for part in parts if part in old}


def _source(old: dict[str, Any]) -> dict[str, Any]:
    options = dict(old["options"])
    notes = {"notes": [_NO_EXEMPLARS]} if options.pop("settings", None) else {}
    if old["reader"] == "read_cases":
        options.setdefault("subject", False)  # None was looked for.
    return old | {"options": options} | notes


def with_model(
    saved: Saved, problem: Any, fingerprint: Callable[[Any], dict[str, Any]], *, checked: bool
) -> Saved:
    """The search of a NumPyro model, with its designs by name.

    The first release saved such a search as that of any other finite class, with that kind of ``fingerprint``.
    """
    if saved.version > 1 or (saved.kind == "search" and saved.settings["problem"]["type"] != "supplied"):
        return saved
    belief, settings = problem.initial_belief(), dict(saved.settings)
    if saved.kind == "experiment":
        changes = [_change(change, len(belief.queries) > 0) for change in settings.get("changes", ())]
        return replace(saved, settings=settings | {"changes": changes})
    then = settings.pop("problem")["fingerprint"]
    if then["queries"] not in map(names_digest, (belief.queries, list(map(_in_tuples, belief.queries)))):
        raise ValueError("it names its designs by their places in the list; give the problem that same list")
    if checked and (changed := set(differences(fingerprint(problem), then)) - _misread(problem.setup)):
        raise changed_problem(sorted(changed), can_reanalyse=True)
    history = [entry | belief.written(entry["query"][PLACE], entry["answer"]) for entry in saved.history]
    settings["model"] = belief.fingerprint()
    return replace(saved, kind="experiment", settings=settings, history=history)


def _in_tuples(design: Any) -> Any:
    """A design as the first release spelled it."""
    design = design.tolist() if isinstance(design, np.ndarray) else design
    parts = list(design.items()) if isinstance(design, Mapping) else design
    return tuple(map(_in_tuples, parts)) if isinstance(parts, list | tuple) else parts


def _misread(setup: Any) -> set[str]:
    """The parts of a model's fingerprint that the first release worked out differently."""
    program, rows = setup.program, setup.rows
    if program.outline.evidence or program.scaled or program.shifting or rows.are_moved:
        return {"queries", "hypotheses", "prior", "cells"}
    # It ran the model in the precision of the draws.
    is_narrow = any(values.dtype.kind == "f" and values.itemsize < 8 for values in rows.names.values())
    return {"queries", "cells"} if is_narrow else {"queries"}


def with_table(saved: Saved, problem: Any, fingerprint: dict[str, Any]) -> Saved:
    """The search of a table, with everything by name. ``problem`` is the table as it reads today.

    Its source then names the columns that were answered as ones to keep, and that which held the names.
    """
    recipe = saved.settings["problem"]
    if "names" in recipe:
        return saved
    then, source, path = recipe["fingerprint"], dict(recipe["source"]), Path(problem.source["path"])
    is_reread = bool(set(differences(fingerprint, then)) - {"noise", "none_of_these"})
    grid, queries = list[list[str]](), list(problem.queries)
    if is_reread:
        stored = _first_table(path, source, then["queries"], queries)
        grid, queries = stored or (grid, _first_queries(then["queries"], queries, path))
    heading, hypotheses = _first_hypotheses(then["hypotheses"], problem.hypotheses, grid, queries)
    changes = saved.settings.get("changes", [])
    if hypotheses is None and recipe["prior"] and not problem.source.get("own_prior"):
        raise _lost("its prior's weights", "rows", path)
    if hypotheses is None and any(change.keys() & _OF_ROWS for change in changes):
        changes, source["losses"] = list(map(_without_rows, changes)), [_ROWS_LOST]
    names = {"hypotheses": hypotheses or list(problem.hypotheses), "queries": queries}
    history = [entry | {"query": queries[entry["query"][PLACE]]} for entry in saved.history]
    history = [_measured(entry, problem, grid, source["options"]) for entry in history]
    if heading is not None:
        source["heading"] = heading
    if grid or problem.source.get("heading") is not None:  # A taxonomist's key takes no such option.
        keep = [*source["options"].get("keep", ()), *_unasked(history, problem)]
        source["options"] = source["options"] | {"keep": keep}
    if is_reread:
        taken = [f"{entry['query']} in {entry['unit']}" for entry in history if "unit" in entry]
        source.setdefault(
            "notes", [_REREAD + (f" They are taken to give {', '.join(taken)}." if taken else "")]
        )
    comparable = {part: then[part] for part in ("queries", "noise", "none_of_these")}
    recipe = recipe | {"names": names, "source": source, "fingerprint": comparable}
    settings = saved.settings | {"problem": recipe, "changes": [_named(change, names) for change in changes]}
    return replace(saved, settings=settings, history=history)


def _without_rows(change: dict[str, Any]) -> dict[str, Any]:
    """The change with what it says of rows kept aside, where nothing applies it."""
    aside = {part: change[part] for part in _OF_ROWS if part in change}
    return {part: value for part, value in change.items() if part not in aside} | (
        {UNPLACED: aside} if aside else {}
    )


def _lost(what: str, where: str, path: Path) -> ValueError:
    return ValueError(
        f"it holds {what} by their places, and those of {path} are others now; "
        f"restore the {where} as they were, and resume once before you edit them"
    )


def _unasked(history: list[Entry], problem: Any) -> list[str]:
    """The queries that were answered, and that today's reading only shows or leaves out."""
    askable = problem.likelihood.askable
    asked = {query for place, query in enumerate(problem.queries) if askable is None or askable[place]}
    return [query for query in dict.fromkeys(entry["query"] for entry in history) if query not in asked]


def _named(change: dict[str, Any], names: dict[str, list[Any]]) -> dict[str, Any]:
    named = dict(change)
    for part, axis in (("hypotheses", "hypotheses"), ("out", "hypotheses"), ("queries", "queries")):
        if part in change:
            named[part] = [names[axis][name[PLACE]] for name in change[part] if is_place(name)]
            if part != "out" and len(named[part]) == len(names[axis]):
                named[part] = None
    return named


def _first_queries(digest: str, today: list[str], path: Path) -> list[str]:
    """Today's names for the list of queries with a hash, where no header gives that list."""
    # DELTA took every angle bracket for a comment's, and a transposed NEXUS matrix had lost its labels.
    spellings = [today, list(map(_with_comments, today))]
    if path.is_file() and re.search(rb"(?is)#nexus.*\btranspose\b", path.read_bytes()):
        spellings.append([f"character {place + 1}" for place in range(len(today))])
    for then in spellings:
        if found := _with_digest(digest, then, then):
            return [today[then.index(name)] for name in found]
    raise _lost("its questions", "columns", path)


def _with_comments(name: str) -> str:
    return re.sub(r"<\s*([^<>]*?)\s*>", r"(\1)", name)


def _first_hypotheses(
    digest: str, today: Sequence[Any], grid: list[list[str]], queries: list[str]
) -> tuple[str | None, list[Any] | None]:
    """The heading of the column that holds the hypotheses with a hash, and those; None for what cannot be found."""
    from bayes_gbs._sheets.sheet import told_apart

    if numbered := re.fullmatch(r"(\d{1,7}) numbered", digest):
        return None, list(range(int(numbered[1])))
    if names_digest(today) == digest:
        return None, list(today)
    for heading, *cells in zip(*grid, strict=True):
        # A table has a row for each, and cases repeat them.
        for names in () if heading in queries else (list(told_apart(cells)), list(dict.fromkeys(cells))):
            if names_digest(names) == digest:
                return heading, names
    return None, _with_digest(digest, today, today)


def _with_digest(digest: str, names: Sequence[Any], likely: Collection[Any]) -> list[Any] | None:
    """The list with a hash, among those that few changes make of the ``likely`` ones of some ``names``."""
    places = range(len(names))
    usual = set(likely)
    start = {place for place in places if names[place] in usual}
    toggled = (
        sorted(start.symmetric_difference(few)) for n in places for few in combinations(places[::-1], n)
    )
    shorter = (sorted(start)[:end] for end in range(len(start) - 1, 0, -1))  # Rows are added at the end.
    moved = (_moved(sorted(start), *pair) for pair in permutations(range(len(start)), 2))
    most = max(_MOST_HASHED // (len(names) + 20) // 3, 2)
    for order in chain(*(islice(orders, most) for orders in (toggled, shorter, moved))):
        if names_digest(found := [names[place] for place in order]) == digest:
            return found
    return None


def _moved(order: list[int], old: int, new: int) -> list[int]:
    order.insert(new, order.pop(old))
    return order


def _first_table(
    path: Path, source: dict[str, Any], digest: str, today: Collection[str] = ()
) -> tuple[list[list[str]], list[str]] | None:
    """The stored cells of a sheet from the header on, and the queries with a hash that it heads; or None."""
    from bayes_gbs._sheets.sheet import told_apart

    options = source["options"]
    left_out = {options.get(name) for name in ("name", "group", "label")} | set(options["ignore"])
    for grid in _stored_grids(path, options):
        width = max(map(len, grid[:_MOST_TITLES]), default=0)
        tops = [top for top, row in enumerate(grid[:_MOST_TITLES]) if len(row) == width > 1 and all(row[1:])]
        for top in tops[:2]:
            header = told_apart(grid[top])
            likely = [name for name in header[1:] if name in today or not (today or name in left_out)]
            if queries := _with_digest(digest, header, likely):
                return [list(header), *grid[top + 1 :]], queries
    return None


def _stored_grids(path: Path, options: dict[str, Any]) -> Iterator[list[list[str]]]:
    """A sheet's cells as stored, without empty rows and columns: a workbook's, or a text's under each separator."""
    from bayes_gbs._sheets.files import MAX_FILE_BYTES, SEPARATORS, is_workbook, read_bytes, read_text

    with suppress(ValueError, OSError, csv.Error):
        tables: Iterator[Any]
        if is_workbook(read_bytes(path)):
            tables = _stored_sheets(path)
        else:
            text = read_text(path, options.get("encoding"), MAX_FILE_BYTES)
            separators = [separator for separator in (options.get("separator"), *SEPARATORS) if separator]
            tables = (
                csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
                for separator in separators
                if separator in text and len(separator) == 1
            )
        for table in tables:
            rows = [cells for row in table if any(cells := list(map(_stored_text, row)))]
            used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
            grid = [[row[column] if column < len(row) else "" for column in used] for row in rows]
            yield (
                [list(row) for row in zip(*grid, strict=True)]
                if options.get("layout") == "transposed"
                else grid
            )


def _stored_sheets(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise ValueError(error) from None
    return (sheet.iter_rows(values_only=True) for sheet in book.worksheets)


def _stored_text(value: Any) -> str:
    return unicodedata.normalize("NFC", "" if value is None else str(value)).strip().strip("\ufeff\u200b")


def _measured(entry: Entry, problem: Any, grid: list[list[str]], options: dict[str, Any]) -> Entry:
    """The entry with the unit or on the scale that its numbers had, where today's reading gives its column another."""
    query = entry["query"]
    if entry["answer"] is None or not grid or query not in grid[0] or query not in problem.queries:
        return entry
    place = problem.queries.index(query)
    if not (unit := problem.likelihood.unit(place)):
        return entry
    cells = list(dict.fromkeys(row[grid[0].index(query)] for row in grid[1:]))
    if unit == "%":
        return entry | {"answer": _in_percent(entry["answer"], cells, problem.likelihood.columns[place].high)}
    # The unit was the first of the commonest, unless a heading or a file of questions gave it.
    counts = Counter(used for cell in cells if (found := quantity(cell, ".")) for used in found.units if used)
    is_given = units.in_heading(query) or options.get("questions")
    has_own = isinstance(entry["answer"], str) and re.search(r"\d ?[^\W\de]", entry["answer"])
    return entry if is_given or has_own or not counts else entry | {"unit": counts.most_common(1)[0][0]}


def _in_percent(answer: Any, cells: list[str], most_shown: float) -> Any:
    """8.9 for 0.089, where a workbook's ``cells`` store shares and show percentages.

    The first release read what is stored and the second what is shown, so the nearer of the two scales decides.
    """
    most_stored = max((float(cell) for cell in cells if _NUMBER.fullmatch(cell)), default=0)
    most_said = max(map(float, _NUMBER.findall(text := str(answer))), default=0)
    holds_shares = math.isclose(100 * most_stored, most_shown, rel_tol=0.5)
    if holds_shares and "%" not in text and most_said <= min(10 * most_stored, max(most_stored, 1)):
        return _NUMBER.sub(lambda number: f"{100 * float(number[0]):.12g}", text)
    return answer


def unchecked_sheets(saved: Saved, path: Path) -> tuple[Sheet, Sheet | None] | None:
    """For a table that today's reader refuses: its cells as format 1 took them, and which columns hold states.

    None unless the search began under that format, and the columns are still the same.
    """
    recipe = saved.settings["problem"]
    source = recipe["source"]
    began_so = saved.version == 1 or source.get(_UNCHECKED)
    found = began_so and _first_table(path, source, recipe["fingerprint"]["queries"])
    if not found:
        return None
    grid, queries = found
    with_digits = [
        [heading, "states"]
        for heading, *cells in zip(*grid, strict=True)
        if heading in queries
        and any(re.search(r"\d", cell) and not notation.spans(cell, ".") for cell in cells)
    ]
    return _sheet(path, grid), _sheet(path, [["query", "type"], *with_digits]) if with_digits else None


def unchecked(problem: Any, refusal: Exception) -> Any:
    """The problem of `unchecked_sheets`, which says so, and is read that way again for as long as it is refused."""
    note = (
        f"A new search would refuse this file ({refusal}). "
        "This one goes on with it as it was read when the search began."
    )
    return problem.changed(source=problem.source | {_UNCHECKED: True}, notes=(*problem.notes, note))


def _sheet(path: Path, grid: list[list[str]]) -> Sheet:
    from bayes_gbs._sheets.sheet import Sheet

    return Sheet.of_rows(path, grid[0], dict(enumerate(grid[1:], 2)))
