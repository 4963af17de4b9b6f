"""Knowledge bases of the Field Studies Council's Identikit: a folder of taxa, characters, values and media as CSV."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bayes_gbs._jobs.identification.keys.key import About, Help, Key, Order, Picture, entry_of
from bayes_gbs._jobs.identification.readers import measures
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import VOID, Draft, KeyBuilder, plain
from bayes_gbs._sheets.files import open_records
from bayes_gbs._support import dates, notation, units
from bayes_gbs._support.notation import NO_SPAN, key
from bayes_gbs._support.text import counted, listing, quoted

_ORDERS: dict[str, Order] = {"text": "met", "ordinal": "ordered", "ordinalcircular": "circular"}
_SEX, _SEXES = re.compile(r" ?\(([mf])\)$"), {"m": "male", "f": "female"}
_RANGE = re.compile(r"\[ *([^][]{1,100}?) *[-–] *([^][]{1,100}?) *\]")
#: What "novalue" is called: the character could apply, and the taxon does not show it.
_NOT_SHOWN = "not manifest"


class _CsvRow(NamedTuple):
    place: str
    cells: dict[str, str]

    def __call__(self, heading: str) -> str:
        return self.cells.get(key(heading), "")

    def error(self, message: str, column: str = "") -> ValueError:
        return ValueError(f"{self.place}{f', column {quoted(column)}' if column else ''}: {message}")


def read(path: Path, encoding: str | None, separator: str | None) -> Key:
    return _IdentikitParser(path, encoding, separator).key()


class _IdentikitParser(KeyBuilder):
    def __init__(self, path: Path, encoding: str | None, separator: str | None) -> None:
        super().__init__(path)
        self.encoding, self.separator = encoding, separator
        self.files = {file.name.lower(): file for file in path.iterdir()}
        if lacking := [name for name in ("taxa.csv", "characters.csv") if name not in self.files]:
            raise ValueError(f"{path} lacks {lacking[0]}, which an Identikit key needs; add it")
        self.rows = list(self._rows("taxa.csv", "Taxon"))
        self.values: dict[str, list[_CsvRow]] = defaultdict(list)
        #: By their taxon, character and state, of which those that do not apply are blank.
        self.pictures: dict[tuple[str, ...], list[Picture]] = defaultdict(list)

    def key(self) -> Key:
        characters = list(self._rows("characters.csv", "Character", "Status", "ValueType"))
        self.check_size(len(self.rows), len(characters))
        for row in self._rows("values.csv", "Character", "CharacterState"):
            self.values[_stem(row("Character"))].append(row)
        for row in sorted(self._rows("media.csv", "URI"), key=_priority):
            if row("Type").startswith("image"):
                subject = tuple(key(row(heading)) for heading in ("Taxon", "Character", "State"))
                self.pictures[subject].append(Picture(row("URI"), plain(row("Caption"))))
        self.taxa = [plain(row("Taxon")) for row in self.rows]
        self.helps = [Help("", tuple(self.pictures[key(row("Taxon")), "", ""])) for row in self.rows]
        if self.rows:
            self._characters(characters)
        with self.optional("config.csv"):
            self.about = _about(list(self._rows("config.csv", "Key", "Value")))
        return self.built()

    def _rows(self, name: str, *needed: str) -> Iterator[_CsvRow]:
        """The rows below the header that are neither empty nor commented out by a #; none of a missing file."""
        if not (path := self.files.get(name)):
            return
        records = open_records(path, self.encoding, self.separator)
        self.notes += records.notes
        filled = ((number, cells) for number, cells in records.rows if "".join(cells).strip())
        headings = next((cells for _, cells in filled if key(needed[0]) in map(key, cells)), [])
        header = {key(heading): column for column, heading in enumerate(headings) if heading.strip()}
        if lacking := [heading for heading in needed if key(heading) not in header]:
            raise ValueError(f"{path} has no column {listing(lacking)}, which Identikit needs; add it")
        if len(header) < sum(bool(heading.strip()) for heading in headings):
            raise ValueError(f"{path} has two columns with the same heading; rename one")
        width, commented = max(header.values()) + 1, 0
        for number, cells in filled:
            named = {heading: cells[j].strip() if j < len(cells) else "" for heading, j in header.items()}
            row = _CsvRow(f"{path}, row {number}", named)
            if cells[0].lstrip().startswith("#") or row(needed[0]).startswith("#"):
                commented += 1
            elif name == "taxa.csv" and not row("Taxon"):
                raise row.error("it has no Taxon; correct it, or begin it with #")
            elif name == "taxa.csv" and (len(cells) < width or "".join(cells[width:]).strip()):
                problem = f"it has {counted(len(cells), 'cell')} and the header has {width}"
                raise row.error(f"{problem}; correct it, or begin it with #")
            elif row(needed[0]):
                yield row
        if commented and name == "taxa.csv":
            self.notes.append(f"Left out {counted(commented, 'taxon', 'taxa')} commented out by #.")

    def _characters(self, characters: list[_CsvRow]) -> None:
        by_status, unordered, columns = defaultdict(list), [], self.rows[0].cells
        for row in characters:
            name, status = key(row("Character")), _stem(row("Status"))
            by_status[status].append(row)
            if status != "unused" and name != "taxon" and (name in columns or status == "key"):
                self.drafts.append(draft := self._character(row))
                if draft.states and "ordinal" in key(row("ValueType")) and draft.order in ("met", "listed"):
                    unordered.append(draft.name)
        odd = [status for status in by_status if status not in ("key", "display", "unused", "")]
        listed = {"taxon", *(key(row("Character")) for row in characters)}
        unlisted = [heading for heading in columns if heading not in listed]
        retired = [row("Character") for row in by_status["unused"]]
        self.note("Left out, since their Status is unused: {}.", retired)
        self.note("Only characters whose Status is key are asked, and not those with {}.", odd)
        self.note("Left out, since characters.csv does not list them: {}.", unlisted, 8)
        self.note("Read without an order, since values.csv lacks some of their states: {}.", unordered)
        if any(draft.texts for draft in self.drafts if not draft.is_text):
            self.notes.append("A state that is marked for one sex counts for the whole taxon.")
        for heading in ("Latitude", "Strictness"):
            self.unused += [heading for row in by_status["key"] if row(heading).strip("0")]

    def _character(self, row: _CsvRow) -> Draft:
        name, kind = row("Character"), _stem(row("ValueType")) or "text"
        if key(name) not in self.rows[0].cells:
            raise row.error(f"taxa.csv has no column {quoted(name)}; add it, or change this Status")
        draft = Draft(name, is_text=_stem(row("Status")) != "key", wording=plain(row("Label")))
        values, parts = self.values[_stem(name)], {}
        for taxon, text in enumerate(taxon_row(name) for taxon_row in self.rows):
            if text and text[0] != "#" and not notation.is_unknown(text):
                if draft.is_text or re.search(r"\([mf]\)", text):
                    draft.texts[taxon] = _in_words(text, values)
                listed = [_SEX.sub("", " ".join(part.split())) for part in text.split("|")]
                if not any(map(notation.is_unknown, listed)):
                    parts[taxon] = list(filter(None, listed))
        if draft.is_text:
            return draft
        if (weight := notation.number(row("Weight"))) is not None:
            draft.reliability = min(max(weight, 0), 10)
        elif not notation.is_gap(row("Weight")):
            self.unused.append(f"the Weight of {name}, which is no number")
        draft.help = Help(plain(row("Help") or row("HelpShort")), tuple(self.pictures["", key(name), ""]))
        if kind == "numeric":
            self._measure(draft, parts)
        elif kind in _ORDERS:
            draft.order = _ORDERS[kind] if values else "met"
            self._enumerate(draft, parts, values)
        else:
            kinds = listing(["numeric", *_ORDERS])
            raise row.error(f"the ValueType must be one of {kinds}, not {quoted(kind)}")
        return draft

    def _measure(self, draft: Draft, parts: dict[int, list[str]]) -> None:
        draft.unit = units.in_heading(draft.wording or "")
        if not (mark := notation.decimal_mark([part for cell in parts.values() for part in cell], None)):
            self.note(
                "In {}, a number such as 1,250 is read as 1250; write 1.25 if that is meant.", [draft.name]
            )
        for taxon, cell in parts.items():
            spans = []
            for part in cell:
                if not (found := [NO_SPAN] if key(part) == "novalue" else notation.spans(part, mark or ".")):
                    why = measures.WAS_A_RANGE if dates.is_date(part) else "write it like 3 or [2-4.5]"
                    raise self.rows[taxon].error(f"{quoted(part)} is no number; {why}", draft.name)
                spans += found
            draft.entries[taxon] = entry_of(spans)

    def _enumerate(self, draft: Draft, parts: dict[int, list[str]], values: list[_CsvRow]) -> None:
        """Fill in the states and the entries. A state is shown by its translation, and may be answered by either."""
        labels, numbers, groups = list[str](), {}, defaultdict(list)

        def number(written: str, shown: str = "") -> int:
            if (name := _stem(written)) not in numbers:
                numbers[name] = len(labels)
                labels.append(plain(shown or written))
            elif labels[numbers[name]] == f"{written}.":
                labels[numbers[name]] = written
            draft.spellings[written] = numbers[name]
            return numbers[name]

        for value in values:
            state = number(value("CharacterState"), value("CharacterStateTranslation"))
            shown = tuple(self.pictures["", key(draft.name), key(value("CharacterState"))])
            draft.state_help[state] = Help(plain(value("StateHelp") or value("StateHelpShort")), shown)
            groups[_stem(value("StateGroup"))].append(value("CharacterState"))
        scale = list(numbers)
        for taxon, cell in parts.items():
            states = []
            for part in cell:
                listed = [part]
                if part[0] + part[-1] == "[]" and draft.order != "met" and key(part) not in numbers:
                    ends = re.sub(r"\.(?= *[-–]|$)", "", part[1:-1])
                    between = partial(notation.between, ends, circular=draft.order == "circular")
                    listed = between(scale) or between(list(filter(None, groups))) or []
                if not listed:
                    message = f"{quoted(part)} is no range of its states in values.csv; correct either"
                    raise self.rows[taxon].error(message, draft.name)
                for name in (member for one in listed for member in groups.get(_stem(one), [one])):
                    shown_as = _NOT_SHOWN if key(name) == "novalue" else ""
                    states.append(VOID if notation.is_inapplicable(name) else number(name, shown_as))
            draft.entries[taxon] = entry_of(states)
        draft.states = labels
        # A state that values.csv lacks has no place in the order.
        if values and (draft.order == "met" or len(numbers) > len(scale)):
            draft.order = "listed"


def _stem(text: str) -> str:
    """What two spellings share if they differ only in case, spacing or a final full stop."""
    return key(text).removesuffix(".")


def _priority(medium: _CsvRow) -> float:
    """A sort key: the lowest number comes first, and a picture without one last."""
    number = notation.number(medium("Priority"))
    return math.inf if number is None else number


def _about(config: list[_CsvRow]) -> About:
    said = defaultdict(str, {key(row("Key")): plain(row("Value")) for row in config})
    credit = " · ".join(filter(None, (said[name] for name in ("authors", "publisher", "year"))))
    return About(said["title"], said["description"], credit, said["licence"] or said["license"])


def _in_words(cell: str, values: list[_CsvRow]) -> str:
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
