"""Knowledge bases of the Field Studies Council's Identikit: a folder of taxa, characters, values and media as CSV."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bayes_gbs._jobs.identification.keys.key import About, Help, Key, Order, Picture, entry_of
from bayes_gbs._jobs.identification.readers import lists, measures
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import (
    VOID,
    Draft,
    built,
    check_size,
    note,
    plain,
)
from bayes_gbs._sheets.files import open_records
from bayes_gbs._support import dates, notation, units
from bayes_gbs._support.notation import NO_SPAN, key
from bayes_gbs._support.text import counted, listing, quoted

_ORDERS: dict[str, Order] = {"text": "met", "ordinal": "ordered", "ordinalcircular": "circular"}
_SEX, _SEXES = re.compile(r" ?\(([mf])\)$"), {"m": "male", "f": "female"}
_RANGE = re.compile(r"\[ *([^][]{1,100}?) *[-–] *([^][]{1,100}?) *\]")
#: What "novalue" is called: the character could apply, and the taxon does not show it.
_NOT_SHOWN = "not manifest"


#: Pictures by their taxon, character and state, of which those that do not apply are blank.
_Pictures = dict[tuple[str, ...], list[Picture]]


class _IdentikitRow(NamedTuple):
    place: str
    cells: dict[str, str]

    def __call__(self, heading: str) -> str:
        return self.cells.get(key(heading), "")


def read(path: Path, encoding: str | None, separator: str | None) -> Key:
    files, notes = {file.name.lower(): file for file in path.iterdir()}, list[str]()

    def rows(name: str, *needed: str) -> list[_IdentikitRow]:
        if name not in files and name in ("taxa.csv", "characters.csv"):
            raise ValueError(f"{path} lacks {name}, which an Identikit key needs; add it")
        return list(_rows(files[name], needed, encoding, separator, notes)) if name in files else []

    taxa, characters = rows("taxa.csv", "Taxon"), rows("characters.csv", "Character", "Status", "ValueType")
    check_size(path, len(taxa), len(characters))
    values, pictures = defaultdict(list), defaultdict(list)
    for row in rows("values.csv", "Character", "CharacterState"):
        values[_stem(row("Character"))].append(row)
    for row in sorted(rows("media.csv", "URI"), key=_priority):
        if row("Type").startswith("image"):
            subject = tuple(key(row(heading)) for heading in ("Taxon", "Character", "State"))
            pictures[subject].append(Picture(row("URI"), plain(row("Caption"))))
    by_status, drafts, unordered = defaultdict(list), [], []
    for row in characters:
        name, status = key(row("Character")), _stem(row("Status"))
        by_status[status].append(row)
        if status != "unused" and name != "taxon" and taxa and (name in taxa[0].cells or status == "key"):
            drafts.append(draft := _draft(row, values[_stem(name)], taxa, pictures))
            if draft.states and "ordinal" in key(row("ValueType")) and draft.order in ("met", "listed"):
                unordered.append(draft.name)
    odd = [status for status in by_status if status not in ("key", "display", "unused", "")]
    listed = {"taxon", *(key(row("Character")) for row in characters)}
    unlisted = [heading for row in taxa[:1] for heading in row.cells if heading not in listed]
    notes += note(
        "Left out, since their Status is unused: {}.", (r("Character") for r in by_status["unused"])
    )
    notes += note("Only characters whose Status is key are asked, and not those with {}.", odd)
    notes += note("Left out, since characters.csv does not list them: {}.", unlisted, 8)
    notes += note("Read without an order, since values.csv lacks some of their states: {}.", unordered)
    if any(draft.texts for draft in drafts if not draft.is_text):
        notes.append("A state that is marked for one sex counts for the whole taxon.")
    unused = [name for name in ("Latitude", "Strictness") for row in by_status["key"] if row(name).strip("0")]
    helps = [Help("", tuple(pictures[key(row("Taxon")), "", ""])) for row in taxa]
    try:
        about = _about(rows("config.csv", "Key", "Value"))
    except ValueError as error:  # The key can be searched without it.
        about = About()
        notes.append(f"The title and the authors were not read: {error}.")
    names = [plain(row("Taxon")) for row in taxa]
    return replace(built(path, names, drafts, helps, notes, unused), about=about)


def _stem(text: str) -> str:
    """What two spellings share if they differ only in case, spacing or a final full stop."""
    return key(text).removesuffix(".")


def _priority(medium: _IdentikitRow) -> float:
    """A sort key: the lowest number comes first, and a picture without one last."""
    number = notation.number(medium("Priority"))
    return math.inf if number is None else number


def _about(config: list[_IdentikitRow]) -> About:
    said = defaultdict(str, {key(row("Key")): plain(row("Value")) for row in config})
    credit = " · ".join(filter(None, (said[name] for name in ("authors", "publisher", "year"))))
    return About(said["title"], said["description"], credit, said["licence"] or said["license"])


def _rows(
    path: Path, needed: tuple[str, ...], encoding: str | None, separator: str | None, notes: list[str]
) -> Iterator[_IdentikitRow]:
    """The rows that are neither empty nor commented out by a #. They may have thousands of empty columns."""
    records = open_records(path, encoding, separator)
    notes += records.notes
    filled = ((number, cells) for number, cells in records.rows if "".join(cells).strip())
    header: dict[str, int] = {}
    for _, cells in filled:  # Titles may come first.
        header = {key(heading): column for column, heading in enumerate(cells) if heading.strip()}
        if key(needed[0]) in header:
            break
    if lacking := [heading for heading in needed if key(heading) not in header]:
        raise ValueError(f"{path} has no column {listing(lacking)}, which Identikit needs; add it")
    if len(header) < sum(bool(heading.strip()) for heading in cells):
        raise ValueError(f"{path} has two columns with the same heading; rename one")
    last, commented = max(header.values()), 0
    for number, cells in filled:
        row = _IdentikitRow(
            f"{path}, row {number}",
            {heading: "".join(cells[j : j + 1]).strip() for heading, j in header.items()},
        )
        if cells[0].lstrip().startswith("#") or row(needed[0]).startswith("#"):
            commented += 1
        elif path.name.lower() == "taxa.csv" and (
            not row("Taxon") or len(cells) <= last or "".join(cells[last + 1 :]).strip()
        ):
            problem = (
                f"it has {counted(len(cells), 'cell')} and the header has {last + 1}"
                if row("Taxon")
                else "it has no Taxon"
            )
            raise ValueError(f"{row.place}: {problem}; correct it, or begin it with #")
        elif row(needed[0]):
            yield row
    if commented and path.name.lower() == "taxa.csv":
        notes.append(f"Left out {counted(commented, 'taxon', 'taxa')} commented out by #.")


def _draft(
    row: _IdentikitRow, values: list[_IdentikitRow], taxa: list[_IdentikitRow], pictures: _Pictures
) -> Draft:
    name, kind = row("Character"), _stem(row("ValueType")) or "text"
    if key(name) not in taxa[0].cells:
        raise ValueError(f"{row.place}: taxa.csv has no column {quoted(name)}; add it, or change this Status")
    cells = {
        taxon: text
        for taxon, taxon_row in enumerate(taxa)
        if (text := taxon_row(name)) and text[0] != "#" and not notation.is_unknown(text)
    }
    if _stem(row("Status")) != "key":
        texts = {taxon: _in_words(text, values) for taxon, text in cells.items()}
        return Draft(name, is_text=True, wording=plain(row("Label")), texts=texts)
    if kind != "numeric" and kind not in _ORDERS:
        raise ValueError(
            f"{row.place}: the ValueType must be one of {listing(['numeric', *_ORDERS])}, not {quoted(kind)}"
        )
    weight = notation.number(row("Weight"))
    if weight is None and not notation.is_gap(row("Weight")):
        raise ValueError(
            f"{row.place}: the Weight must be a number from 0 to 10, not {quoted(row('Weight'))}"
        )
    draft = Draft(
        name,
        wording=plain(row("Label")),
        reliability=None if weight is None else min(max(weight, 0), 10),
        help=Help(plain(row("Help") or row("HelpShort")), tuple(pictures["", key(name), ""])),
    )
    draft.texts = {
        taxon: _in_words(text, values) for taxon, text in cells.items() if re.search(r"\([mf]\)", text)
    }
    split = {
        taxon: [_SEX.sub("", " ".join(part.split())) for part in text.split("|")]
        for taxon, text in cells.items()
    }
    parts = {
        taxon: list(filter(None, listed))
        for taxon, listed in split.items()
        if not any(map(notation.is_unknown, listed))
    }
    if kind == "numeric":
        _measure(draft, parts, taxa)
    else:
        draft.order = _ORDERS[kind] if values else "met"
        _enumerate(draft, parts, values, taxa, pictures)
    return draft


def _in_words(cell: str, values: list[_IdentikitRow]) -> str:
    """A cell as a person would say it: "[may-dec] (f) | jan" is "May to December (female) or January"."""
    names = {"novalue": _NOT_SHOWN} | {
        key(value("CharacterState")): value("CharacterStateTranslation") or value("CharacterState")
        for value in values
    }

    def said(part: str) -> str:
        sex = _SEX.search(part)
        bare = _SEX.sub("", part)
        ends = _RANGE.fullmatch(bare) if key(bare) not in names else None
        words = " to ".join(names.get(key(end), end) for end in (ends.groups() if ends else [bare]))
        return f"{words} ({_SEXES[sex[1]]})" if sex else words

    return plain(" or ".join(said(part.strip()) for part in cell.split("|") if part.strip()))


def _measure(draft: Draft, parts: dict[int, list[str]], taxa: list[_IdentikitRow]) -> None:
    draft.unit = units.in_heading(draft.wording or "")
    if not (mark := notation.decimal_mark([part for cell in parts.values() for part in cell], None)):
        raise ValueError(f"{draft.name!r} in taxa.csv has numbers such as 1,250; write 1250 or 1.25")
    for taxon, cell in parts.items():
        spans = []
        for part in cell:
            if not (found := [NO_SPAN] if key(part) == "novalue" else notation.spans(part, mark)):
                why = measures.WAS_A_RANGE if dates.is_date(part) else "write it like 3 or [2-4.5]"
                raise ValueError(
                    f"{taxa[taxon].place}, column {quoted(draft.name)}: {quoted(part)} is no number; {why}"
                )
            spans += found
        draft.entries[taxon] = entry_of(spans)


def _enumerate(
    draft: Draft,
    parts: dict[int, list[str]],
    values: list[_IdentikitRow],
    taxa: list[_IdentikitRow],
    pictures: _Pictures,
) -> None:
    """Fill in the states and the entries. A state is shown by its translation, and may be answered by either."""
    draft.states, numbers, groups = [], {}, defaultdict(list)

    def number(written: str, shown: str = "") -> int:
        assert draft.states is not None
        if (name := _stem(written)) not in numbers:
            numbers[name] = len(draft.states)
            draft.states.append(plain(shown or written))
        elif draft.states[numbers[name]] == f"{written}.":
            draft.states[numbers[name]] = written
        draft.spellings[written] = numbers[name]
        return numbers[name]

    for value in values:
        state = number(value("CharacterState"), value("CharacterStateTranslation"))
        shown = tuple(pictures["", key(draft.name), key(value("CharacterState"))])
        draft.state_help[state] = Help(plain(value("StateHelp") or value("StateHelpShort")), shown)
        groups[_stem(value("StateGroup"))].append(value("CharacterState"))
    scale = list(numbers)
    for taxon, own_parts in parts.items():
        states = []
        for part in own_parts:
            listed: list[str] | None = [part]
            if part[0] + part[-1] == "[]" and draft.order != "met" and key(part) not in numbers:
                ends, is_circular = re.sub(r"\.(?= *[-–]|$)", "", part[1:-1]), draft.order == "circular"
                listed = lists.between(ends, scale, circular=is_circular)
                listed = listed or lists.between(ends, list(filter(None, groups)), circular=is_circular)
            if not listed:
                place = f"{taxa[taxon].place}, column {quoted(draft.name)}"
                raise ValueError(
                    f"{place}: {quoted(part)} is no range of its states in values.csv; correct either"
                )
            for state_name in (member for one in listed for member in groups.get(_stem(one), [one])):
                shown_as = _NOT_SHOWN if key(state_name) == "novalue" else ""
                states.append(VOID if notation.is_inapplicable(state_name) else number(state_name, shown_as))
        draft.entries[taxon] = entry_of(states)
    # A state that values.csv lacks has no place in the order.
    if values and (draft.order == "met" or len(numbers) > len(scale)):
        draft.order = "listed"
