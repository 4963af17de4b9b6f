"""Keys in DELTA (Dallwitz and Paine, "Definition of the DELTA format")."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.keys.key import About, Entry, Help, Key, Picture, Qualified, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.directives import (
    HIDDEN,
    Directive,
    between,
    directives_of,
    readable,
    without_rtf,
)
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import VOID, Draft, built, check_size
from bayes_gbs._support.notation import NO_SPAN, Span
from bayes_gbs._support.text import quoted

_RANGE, _DECIMAL = r"\d{1,9}(?:-\d{1,9})?", r"\d{1,2}(?:\.\d+)?"
_NUMBER = r"-?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
_MEASUREMENT = re.compile(
    rf"(?:\(({_NUMBER})-\))?({_NUMBER})(?:-({_NUMBER}))?(?:-({_NUMBER}))?(?:\(-({_NUMBER})\))?"
)
_END = re.compile(r"/(?=\s|$)")
_ATTRIBUTE = re.compile(rf"(\d{{1,9}}){HIDDEN}*(?:,(.*))?")
_COMMENTS = re.compile(f"{HIDDEN}+")
#: A comment that says only how seldom its value is met.
_RARELY = re.compile(
    r"(?:[<> ,]|very|rare(?:ly)?|occasionally|seldom|(?<![\d.])(?:1?\d|2[0-5])%)+", re.IGNORECASE
)
#: A character's number, its entry, and its text or comments.
_Attribute = tuple[int, Entry, str]


def read(path: Path, encoding: str | None) -> Key:
    found = directives_of(path, encoding)
    if not found:
        raise ValueError(
            f"{path}: Is a directory, and holds no key; give a table in it, or a folder with DELTA's chars, items and "
            "specs, or with Identikit's taxa.csv and characters.csv"
            if path.is_dir()
            else f"{path} has no DELTA directive that describes a key; give the folder with chars, items and specs"
        )
    for phrase, usual in (("CHARACTER LIST", "chars"), ("ITEM DESCRIPTIONS", "items")):
        if phrase not in found:
            raise ValueError(f"{path}: no file of this DELTA key has *{phrase}; add it, usually as {usual!r}")
    parser = _DeltaParser(found)
    taxa, helps = parser.items(found["ITEM DESCRIPTIONS"])
    key = built(path, taxa, parser.drafts, helps, [])
    return replace(key, weights=parser.abundances(len(taxa)), about=About(_title(found.get("HEADING"))))


def _title(heading: Directive | None) -> str:
    """The key's title, without the rest of the directive's name or the marks for the time of a run."""
    return readable(re.sub(r"\A[A-Z]*[ :~]*|#(?:TIME|DATE)", "", heading.text if heading else ""))


class _DeltaParser:
    def __init__(self, found: dict[str, Directive]) -> None:
        self.found = found
        self.drafts: list[Draft] = []
        #: By character: the state of a taxon that leaves it out, and of one that names it without a value.
        self.implicit: dict[int, tuple[int, int | None]] = {}
        self._parsed: dict[str, _Attribute] = {}
        self._characters(found["CHARACTER LIST"])
        self._specifications()
        self._dependencies()
        self._help()

    def _fields(
        self, phrase: str, pattern: str, example: str
    ) -> Iterator[tuple[Directive, int, re.Match[str]]]:
        if directive := self.found.get(phrase):
            yield from ((directive, *field) for field in directive.fields(pattern, example))

    def _numbers(
        self, directive: Directive, at: int, text: str, count: int = 0, what: str = "character"
    ) -> range:
        """The numbers in "3" or "3-5", counted from 0."""
        first, last, count = int(text.split("-")[0]), int(text.split("-")[-1]), count or len(self.drafts)
        if not 1 <= first <= last <= count:
            raise directive.error(at, f"there is no {what} {text}, only 1 to {count}")
        return range(first - 1, last)

    def _state(self, directive: Directive, at: int, number: int, text: str) -> int:
        states = self.drafts[number].states or ()
        if not (text.isascii() and text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(states)):
            has = f"only 1 to {len(states)}" if states else "nor any other"
            raise directive.error(at, f"character {number + 1} has no state {quoted(text)}, {has}")
        return int(text) - 1

    def _characters(self, directive: Directive) -> None:
        records = list(directive.records())
        check_size(directive.path, 1, len(records))
        for number, (start, end) in enumerate(records, 1):
            parts, states, helps = [], [], {}
            for slash in _END.finditer(directive.mask, start, end):
                parts.append(
                    (slash.start() - len(directive.mask[start : slash.start()].lstrip()), slash.start())
                )
                start = slash.end()
            if directive.mask[start:end].strip() or not parts:
                raise directive.error(
                    end - len(directive.mask[start:end].lstrip()), "this text does not end in /; add it"
                )
            name = readable(directive.text[slice(*self._numbered(directive, parts[0], number, "character"))])
            draft = Draft(
                f"{number}. {name}".strip(), wording=name[1:-1] if re.fullmatch(r"\([^()]*\)", name) else name
            )
            if len(parts) == 2 and not re.match(r"1\.\s", directive.mask[slice(*parts[1])]):
                draft.unit = _uncommented(directive, *parts[1])
            else:
                for state, part in enumerate(parts[1:]):
                    begin, stop = self._numbered(directive, part, state + 1, "state")
                    states.append(_uncommented(directive, begin, stop))
                    helps[state] = readable(directive.text[begin:stop])
            # Where only their comments tell two states apart, those stay in the names.
            uses = Counter(states)
            draft.states = [
                name if name and uses[name] == 1 else helps[state] for state, name in enumerate(states)
            ] or None
            draft.state_help = {state: Help(text) for state, text in helps.items() if text != states[state]}
            self.drafts.append(draft)

    def _numbered(
        self, directive: Directive, part: tuple[int, int], number: int, what: str
    ) -> tuple[int, int]:
        """The text after "3."."""
        label = re.compile(r"(\d{1,9})\.").match(directive.mask, *part)
        if not label or int(label[1]) != number:
            raise directive.error(
                part[0], f"{what} {number} should begin here, as '{number}.'; look for a missing /"
            )
        return label.end(), part[1]

    def _specifications(self) -> None:
        for directive, at, field in self._fields("NUMBER OF CHARACTERS", r"\d{1,9}", "89"):
            if int(field[0]) != len(self.drafts):
                listed = f"{self.found['CHARACTER LIST'].path} lists {len(self.drafts)}"
                raise directive.error(
                    at, f"there should be {field[0]} characters, but {listed}; one may be cut short"
                )
        for directive, at, field in self._fields("NUMBERS OF STATES", rf"({_RANGE}),(\d{{1,9}})", "8-9,4"):
            for number in self._numbers(directive, at, field[1]):
                if (states := self.drafts[number].states) and len(states) != int(field[2]):
                    raise directive.error(
                        at, f"character {number + 1} should have {field[2]} states, but lists {len(states)}"
                    )
        typed = set()
        for directive, at, field in self._fields(
            "CHARACTER TYPES", rf"({_RANGE}),E?(UM|OM|IN|RN|TE)", "2-3,RN"
        ):
            for number in self._numbers(directive, at, field[1]):
                draft, kind = self.drafts[number], field[2]
                if (kind in ("UM", "OM")) != bool(draft.states):
                    has = "lists states" if draft.states else "lists no states"
                    raise directive.error(at, f"character {number + 1} is of the type {kind}, but {has}")
                draft.is_text, draft.order = kind == "TE", "ordered" if kind == "OM" else "listed"
                draft.counts = kind == "IN"
                typed.add(number)
        for number, draft in enumerate(self.drafts):
            if not draft.states and number not in typed:
                raise ValueError(
                    f"{self.found['CHARACTER LIST'].path}: character {number + 1} has neither states nor a type; "
                    "give it one in *CHARACTER TYPES, usually in the file 'specs'"
                )
        for directive, at, field in self._fields("IMPLICIT VALUES", rf"({_RANGE}),(\d+)(?::(\d+))?", "6-7,2"):
            for number in self._numbers(directive, at, field[1]):
                unstated = self._state(directive, at, number, field[3]) if field[3] else None
                self.implicit[number] = self._state(directive, at, number, field[2]), unstated
        for directive, at, field in self._fields(
            "CHARACTER RELIABILITIES", rf"({_RANGE}),({_DECIMAL})", "2-5,7"
        ):
            for number in self._numbers(directive, at, field[1]):
                self.drafts[number].reliability = min(float(field[2]), 10)

    def _dependencies(self) -> None:
        pattern = rf"(\d{{1,9}}),({_RANGE}(?:/{_RANGE})*)((?::{_RANGE})+)"
        enabling: dict[tuple[int, int], tuple[set[int], str]] = {}
        for phrase in ("DEPENDENT CHARACTERS", "INAPPLICABLE CHARACTERS", "APPLICABLE CHARACTERS"):
            for directive, at, field in self._fields(phrase, pattern, "10,1/2:11:14-16"):
                (number,), place = self._numbers(directive, at, field[1]), directive.where(at)
                ends = (
                    [self._state(directive, at, number, end) for end in span.split("-")]
                    for span in field[2].split("/")
                )
                states = sorted({state for span in ends for state in range(span[0], span[-1] + 1)})
                for dependant in {
                    other for part in field[3][1:].split(":") for other in self._numbers(directive, at, part)
                }:
                    if phrase == "APPLICABLE CHARACTERS":
                        enabling.setdefault((dependant, number), (set(), place))[0].update(states)
                    else:
                        self.drafts[dependant].conditions.append((self.drafts[number], states, place))
        for (dependant, number), (enabled, place) in enabling.items():
            blocking = [
                state for state in range(len(self.drafts[number].states or ())) if state not in enabled
            ]
            self.drafts[dependant].conditions.append((self.drafts[number], blocking, place))

    def _help(self) -> None:
        for phrase in ("CHARACTER NOTES", "CHARACTER IMAGES"):
            if not (directive := self.found.get(phrase)):
                continue
            # Notes are prose, in which < and # need be no syntax.
            marks = list(re.finditer(rf"(?<!\S)# ?({_RANGE}(?::{_RANGE})*)\.(?!\S)", directive.text))
            for mark, text in between(marks, directive.text):
                said: dict[str, Any] = (
                    {"text": without_rtf(text)}
                    if phrase == "CHARACTER NOTES"
                    else {"pictures": _pictures(text)}
                )
                for part in set(mark[1].split(":")):
                    for number in self._numbers(directive, mark.start(), part):
                        self.drafts[number].help = self.drafts[number].help._replace(**said)

    def items(self, directive: Directive) -> tuple[list[str], list[Help]]:
        """Fill in the entries, and return each taxon's name and help."""
        records, pictures = list(directive.records()), self._taxon_pictures()
        check_size(directive.path, len(records), len(self.drafts))
        taxa, helps = [], []
        rows: list[list[Entry]] = []
        defaults: list[Entry] = [()] * len(self.drafts)
        for number, (state, _) in self.implicit.items():
            defaults[number] = Qualified((state,), implicit=True)
        main = defaults, dict[int, str]()
        for taxon, (start, end) in enumerate(records):
            # A variant differs from the item before only where it says.
            is_variant = directive.text.startswith("+", start)
            slash = _END.search(directive.mask, start, end)
            if not slash or not (name := _uncommented(directive, start + is_variant, slash.start())):
                raise directive.error(start, "a taxon needs a name that ends in /")
            full = readable(directive.text[start + is_variant : slash.start()])
            taxa.append(name)
            helps.append(Help("" if full == name else full, pictures.get(name, ())))
            row, texts = (list(main[0]), dict(main[1])) if is_variant else (list(defaults), {})
            attributes = self._attributes(directive, slash.end(), end)
            for number, entry, text in attributes:
                row[number] = entry
                if text or is_variant:
                    texts[number] = text
            if len({attribute[0] for attribute in attributes}) < len(attributes):
                raise self._twice(directive, slash.end(), end, name)
            main = main if is_variant else (row, texts)
            rows.append(row)
            for number, text in texts.items():
                self.drafts[number].texts[taxon] = text
        for draft, entries in zip(self.drafts, zip(*rows, strict=True), strict=False):
            draft.entries = dict(enumerate(entries))
        return taxa, helps

    def _attributes(self, directive: Directive, start: int, end: int) -> list[_Attribute]:
        """The attributes of one item. Most have been met before, with or without a comment at their end."""
        found, at = [], 0
        words = " " + re.sub(r"[^\S ]", " ", directive.mask[start:end]) + " "
        for masked in words.split():
            if (attribute := self._parsed.get(masked)) is None:
                at = words.index(f" {masked} ", at)
                written, bare = directive.text[start + at : start + at + len(masked)], masked.rstrip(HIDDEN)
                comment = written[len(bare) :]
                if bare in self._parsed and comment.count("<") == 1 and not _RARELY.fullmatch(comment):
                    attribute = *self._parsed[bare][:2], without_rtf(comment[1:-1])
                else:
                    attribute = self._attribute(directive, start + at, written, masked)
                if written == masked:
                    self._parsed[masked] = attribute
                at += len(masked)
            found.append(attribute)
        return found

    def _twice(self, directive: Directive, start: int, end: int, name: str) -> ValueError:
        seen, word = set(), None
        for word in re.compile(r"(?<!\S)\d+").finditer(directive.mask, start, end):
            if int(word[0]) in seen:
                break
            seen.add(int(word[0]))
        assert word is not None
        return directive.error(word.start(), f"{quoted(name)} has character {word[0]} twice; is a # missing?")

    def _attribute(self, directive: Directive, at: int, written: str, masked: str) -> _Attribute:
        if not (match := _ATTRIBUTE.fullmatch(masked)):
            raise directive.error(
                at, f"{quoted(written)} is no attribute; write it like 12,1/2, with no spaces"
            )
        if not 0 <= (number := int(match[1]) - 1) < len(self.drafts):
            self._numbers(directive, at, match[1])  # Which says what is wrong.
        is_text, text, rarities = self.drafts[number].is_text, "", []
        if HIDDEN in masked:
            comments = {
                comment.start(): written[comment.start() : comment.end()]
                for comment in _COMMENTS.finditer(masked)
            }
            said = (
                readable(comment[1:-1]) if is_text or "<" not in comment[1:] else readable(comment)[1:-1]
                for comment in comments.values()
            )
            text = "; ".join(filter(None, said))
            rarities = [
                start
                for start, comment in comments.items()
                if _RARELY.fullmatch(comment) and comment.strip("<> ,")
            ]
        if is_text or not (values := (match[2] or "").replace(HIDDEN, "")):
            unstated = self.implicit.get(number, (0, None))[1]
            return number, () if unstated is None else (unstated,), text
        rare_places = (
            {masked.count("/", 0, start) for start in rarities if start >= match.start(2)} if rarities else ()
        )
        usual, rare = list[Any](), list[Any]()
        for place, value in enumerate(values.split("/")):
            if value == "U":
                return number, (), text
            pieces, extremes = self._value(directive, at, number, value)
            (rare if place in rare_places else usual).extend(pieces)
            rare += extremes
        return number, entry_of(usual, rare), text

    def _value(self, directive: Directive, at: int, number: int, value: str) -> tuple[list[Any], list[Span]]:
        """The states or spans of one alternative, and its extremes. As in Intkey, "and" allows each of its states."""
        draft = self.drafts[number]
        if value == "-":
            return [VOID if draft.states else NO_SPAN], []
        if value == "V":
            return list(range(len(draft.states or ()))), []
        if draft.states:
            found: list[int] = []
            for part in value.split("&"):
                states = [self._state(directive, at, number, end) for end in part.split("-")]
                found += range(min(states), max(states) + 1) if draft.order == "ordered" else states
            return found, []
        usual, extremes = [], []
        for part in value.split("&"):
            match = _MEASUREMENT.fullmatch(part)
            numbers = list(map(float, filter(None, match.groups()))) if match else []
            if not match or numbers != sorted(numbers):
                raise directive.error(
                    at,
                    f"character {number + 1} needs rising numbers such as (1-)2-5(-7), not {quoted(value)}",
                )
            usual.append((numbers[bool(match[1])], numbers[-1 - bool(match[5])]))
            if match[1] or match[5]:
                extremes.append((numbers[0], numbers[-1]))
        return usual, extremes

    def _taxon_pictures(self) -> dict[str, tuple[Picture, ...]]:
        found = {}
        if directive := self.found.get("TAXON IMAGES"):
            for start, end in directive.records():
                if slash := _END.search(directive.mask, start, end):
                    found[_uncommented(directive, start, slash.start())] = _pictures(
                        directive.text[slash.end() : end]
                    )
        return found

    def abundances(self, n_taxa: int) -> np.ndarray | None:
        """The taxa's weights, or None if all are alike. Each point from 0 to 10, with 5 as the default, doubles one."""
        weights = np.ones(n_taxa)
        for directive, at, field in self._fields("ITEM ABUNDANCES", rf"({_RANGE}),({_DECIMAL})", "2-5,7"):
            weights[self._numbers(directive, at, field[1], n_taxa, "item")] = 2 ** (float(field[2]) - 5)
        return weights if np.ptp(weights) else None


def _uncommented(directive: Directive, start: int, end: int) -> str:
    return re.sub(r" ([,;:.])(?!\S)", r"\1", readable(directive.mask[start:end].replace(HIDDEN, "")))


def _pictures(text: str) -> tuple[Picture, ...]:
    """The pictures in a list of files, each of which may have a comment on how to overlay it."""
    for _ in range(5):
        text = re.sub("<[^<>]*>", " ", text)
    return tuple(Picture(name) for name in text.split())
