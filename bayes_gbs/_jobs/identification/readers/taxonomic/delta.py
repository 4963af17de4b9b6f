"""Keys in DELTA (Dallwitz and Paine, "Definition of the DELTA format")."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayes_gbs._jobs.identification.keys.key import About, Help, Key, Picture
from bayes_gbs._jobs.identification.readers.taxonomic.attributes import Attributes
from bayes_gbs._jobs.identification.readers.taxonomic.directives import directives_of
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import Draft, KeyBuilder
from bayes_gbs._jobs.identification.readers.taxonomic.passages import HIDDEN, Passage, readable

_RANGE = r"\d{1,9}(?:-\d{1,9})?"
_CHARACTERS = re.compile(rf"(?<!\S)# ?({_RANGE}(?::{_RANGE})*)\.(?!\S)")


def read(path: Path, encoding: str | None) -> Key:
    found, unused = directives_of(path, encoding)
    if not found and path.is_dir():
        raise ValueError(
            f"{path}: Is a directory, and holds no key; give a table in it, or a folder with DELTA's chars, items and "
            "specs, or with Identikit's taxa.csv and characters.csv"
        )
    for phrase, usual in (("CHARACTER LIST", "chars"), ("ITEM DESCRIPTIONS", "items")):
        if phrase not in found:
            raise ValueError(f"{path}: no file of this DELTA key has *{phrase}; add it, usually as {usual!r}")
    return _DeltaParser(path, found, unused).key()


class _DeltaParser(KeyBuilder):
    def __init__(self, path: Path, found: dict[str, Passage], unused: list[str]) -> None:
        super().__init__(path)
        self.found, self.unused = found, unused
        characters = self._data("CHARACTER LIST").records()
        self.items = self._data("ITEM DESCRIPTIONS").records()
        self.check_size(len(self.items), len(characters))
        self.drafts = [_character(record, number) for number, record in enumerate(characters, 1)]
        self.attributes = Attributes(self.drafts)

    def key(self) -> Key:
        self._check_counts()
        self._types()
        self._dependencies()
        self._help()
        for number, word, field in self._given("IMPLICIT VALUES", r",(\d+)(?::(\d+))?", "6-7,2"):
            self.attributes.imply(word, number, field[2], field[3])
        self.attributes.absolute_errors = self._amounts("ABSOLUTE ERROR")
        self.attributes.percent_errors = self._amounts("PERCENT ERROR")
        for number, points in self._points("CHARACTER RELIABILITIES", "CHARACTER WEIGHTS").items():
            self.drafts[number].reliability = points
        for number in self._excluded("CHARACTERS", len(self.drafts)):
            self.drafts[number].ask = False
        excluded = self._excluded("ITEMS", len(self.items))
        self._taxa(excluded)
        abundances = self._points("ITEM ABUNDANCES", "ITEM WEIGHTS")
        kept = [item for item in range(len(self.items)) if item not in excluded]
        weights = np.exp2([abundances.get(item, 5) - 5 for item in kept])
        self.about = About(readable(re.sub(r"\A[ :~]*|#(?:TIME|DATE)", "", self._data("HEADING").text)))
        return replace(self.built(), weights=weights if np.ptp(weights) else None)

    def _data(self, phrase: str) -> Passage:
        """The data of a directive, which are empty if the key lacks it."""
        data = self.found.get(phrase, Passage(self.path, "", 0, "", ""))
        return data if phrase in ("CHARACTER NOTES", "HEADING") else data.marked(phrase)

    def _given(self, phrase: str, value: str, example: str) -> Iterator[tuple[int, Passage, re.Match[str]]]:
        """Each character or item in a list such as "1,TE 2-4,RN", with its word and that word's match."""
        count, what = (len(self.items), "item") if "ITEM" in phrase else (len(self.drafts), "character")
        for word, field in self._data(phrase).fields(f"({_RANGE}){value}", example):
            for number in word.numbers(field[1], count, f"there is no {what}"):
                yield number, word, field

    def _amounts(self, phrase: str) -> dict[int, float]:
        """The number that a directive gives each character or item; none at all if it cannot be read."""
        with self.optional(f"*{phrase}"):
            given = self._given(phrase, r",(\d{1,9}(?:\.\d*)?|\.\d+)", "2-5,7.5")
            return {number: float(field[2]) for number, _, field in given}
        return {}

    def _points(self, in_points: str, in_weights: str) -> dict[int, float]:
        """Reliabilities or abundances, from 0 to 10. A weight w is 5 + log₂ w points."""
        points, weights = self._amounts(in_points), self._amounts(in_weights)
        if points.keys() & weights.keys():
            self.unused.append(f"*{in_weights}, where there are {in_points}")
        converted = {number: 5 + math.log2(weight) if weight else 0 for number, weight in weights.items()}
        return {number: min(max(value, 0), 10) for number, value in (converted | points).items()}

    def _chosen(self, phrase: str) -> set[int]:
        """The characters or items that a directive lists; none at all if it cannot be read."""
        with self.optional(f"*{phrase}"):
            return {number for number, _, _ in self._given(phrase, "", "2-5")}
        return set()

    def _excluded(self, what: str, count: int) -> set[int]:
        every = set(range(count))
        return (every - (self._chosen(f"INCLUDE {what}") or every)) | self._chosen(f"EXCLUDE {what}")

    def _check_counts(self) -> None:
        for word, field in self._data("NUMBER OF CHARACTERS").fields(r"\d{1,9}", "89"):
            if int(field[0]) != len(self.drafts):
                listed = f"{self.found['CHARACTER LIST'].path} lists {len(self.drafts)}"
                raise word.error(f"there should be {field[0]} characters, but {listed}; one may be cut short")
        for number, word, field in self._given("NUMBERS OF STATES", r",(\d{1,9})", "8-9,4"):
            if (states := self.drafts[number].states) and len(states) != int(field[2]):
                raise word.error(f"character {number + 1} lists {len(states)} states, and not {field[2]}")

    def _types(self) -> None:
        with_states = []
        for number, word, field in self._given("CHARACTER TYPES", ",E?(UM|OM|IN|RN|TE)", "2-3,RN"):
            draft, kind = self.drafts[number], field[2]
            if kind in ("UM", "OM") and not draft.states:
                raise word.error(f"character {number + 1} is of the type {kind}, but lists no states")
            if kind not in ("UM", "OM") and draft.states:
                with_states.append(draft.name)
                draft.unit, draft.states, draft.state_help = draft.states[0], None, {}
            draft.is_text, draft.counts = kind == "TE", kind == "IN"
            draft.order = "ordered" if kind == "OM" else "listed"
        self.note("Read by their type, with the first of their states as a unit: {}.", with_states)
        for number, draft in enumerate(self.drafts, 1):
            if not draft.states and draft.counts is None:
                raise ValueError(
                    f"{self.found['CHARACTER LIST'].path}: character {number} has neither states nor a type; "
                    "give it one in *CHARACTER TYPES, usually in the file 'specs'"
                )

    def _dependencies(self) -> None:
        pattern = rf",({_RANGE}(?:/{_RANGE})*):({_RANGE}(?::{_RANGE})*)"
        named: dict[tuple[int, int, str], tuple[set[int], str]] = {}
        for kind in ("DEPENDENT", "INAPPLICABLE", "APPLICABLE"):
            for number, word, field in self._given(f"{kind} CHARACTERS", pattern, "10,1/2:11:14-16"):
                parts = field[2].split("/")
                states = {one for part in parts for one in self.attributes.states(word, number, part)}
                place = word.where
                for dependant in self._listed(word, field[3]):
                    named.setdefault((dependant, number, kind), (set(), place))[0].update(states)
        for (dependant, number, kind), (states, place) in named.items():
            if kind == "APPLICABLE":
                states = set(range(len(self.drafts[number].states or ()))) - states
            self.drafts[dependant].conditions.append((self.drafts[number], sorted(states), place))

    def _listed(self, place: Passage, text: str) -> set[int]:
        """The characters in "11:14-16"."""
        return {number for part in text.split(":") for number in place.numbers(part, len(self.drafts))}

    def _help(self) -> None:
        with self.optional("*CHARACTER NOTES"):
            for draft, data in list(self._described("CHARACTER NOTES")):
                draft.help = Help(readable(data.text))
        with self.optional("*CHARACTER IMAGES"):
            for draft, data in list(self._described("CHARACTER IMAGES")):
                draft.help = Help(draft.help.text, _pictures(data))

    def _described(self, phrase: str) -> Iterator[tuple[Draft, Passage]]:
        """Each character with its text, in a directive such as "#1-2. Use a lens."."""
        for mark, data in self._data(phrase).after(_CHARACTERS):
            yield from ((self.drafts[number], data) for number in self._listed(data, mark[1]))

    def _taxa(self, excluded: set[int]) -> None:
        """Fill in the name, the help and the entries of each item that is not ``excluded``."""
        pictures, left_out = {}, []
        with self.optional("*TAXON IMAGES"):
            images = (record.named("a taxon's name") for record in self._data("TAXON IMAGES").records())
            pictures = {name.bare: _pictures(files) for name, files in images}
        main = self.attributes.implicit
        for item, record in enumerate(self.items):
            is_variant = record.text.startswith("+")  # It differs from the main item only where it says.
            heading, body = record.part(is_variant).named("a taxon's name")
            if not (name := heading.bare):
                raise record.error("a taxon needs a name; add it before the /")
            description = (main if is_variant else self.attributes.implicit) | self.attributes.of_item(body)
            main = main if is_variant else description
            if item in excluded:
                left_out.append(name)
                continue
            for number, (entry, text) in description.items():
                self.drafts[number].entries[len(self.taxa)] = entry
                if text:
                    self.drafts[number].texts[len(self.taxa)] = text
            full = readable(heading.text)
            self.taxa.append(name)
            self.helps.append(Help("" if full == name else full, pictures.get(name, ())))
        self.note("Left out, since the key excludes them: {}.", left_out)


def _character(record: Passage, number: int) -> Draft:
    """The draft of a record such as "3. awns/ 1. present/ 2. absent/" or "4. leaves/ mm/"."""
    parts: list[Passage] = []
    while record.mask.strip() or not parts:
        part, record = record.named("this text")
        parts.append(part)
    name = readable(_numbered(parts[0], number, "character").text)
    wording = name[1:-1] if re.fullmatch(r"\([^()]*\)", name) else name
    draft = Draft(f"{number}. {name}".strip(), wording=wording)
    if len(parts) == 2 and not re.match(r"\s*1\.\s", parts[1].mask):
        draft.unit = parts[1].bare
    elif states := [_numbered(part, state, "state") for state, part in enumerate(parts[1:], 1)]:
        draft.states, uses = [], Counter(state.bare for state in states)
        for place, state in enumerate(states):
            bare, full = state.bare, readable(state.text)
            # Where only their comments tell two states apart, those stay in the names.
            draft.states.append(bare if bare and uses[bare] == 1 else full)
            draft.state_help[place] = Help("" if full == bare else full)
    return draft


def _numbered(part: Passage, number: int, what: str) -> Passage:
    """The text after "3."."""
    if not (label := re.match(rf"\s*0*{number}\.", part.mask)):
        raise part.error(f"{what} {number} should begin here, as '{number}.'; look for a missing /")
    return part.part(label.end())


def _pictures(files: Passage) -> tuple[Picture, ...]:
    """The pictures in a list of files, each of which may have a comment on how to overlay it."""
    return tuple(map(Picture, files.mask.replace(HIDDEN, " ").split()))
