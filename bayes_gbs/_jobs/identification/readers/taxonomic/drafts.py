"""Characters while a parser fills them in, and the `Key` that they make."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bayes_gbs._jobs.identification.keys.key import (
    About,
    Character,
    Entry,
    Help,
    Key,
    Order,
    Profile,
    Question,
    cost_of,
    entry_of,
)
from bayes_gbs._sheets.sheet import renamed, told_apart
from bayes_gbs._support.notation import INAPPLICABLE, NO_SPAN, Span, is_inapplicable, key
from bayes_gbs._support.quantities import OPEN
from bayes_gbs._support.text import listing
from bayes_gbs._support.units import rounded

#: Of one file of DELTA or NEXUS, and of an SDD file.
MAX_TEXT_BYTES, MAX_XML_BYTES = 50 * 10**6, 200 * 10**6
MAX_CHARACTERS, MAX_ENTRIES, MAX_STATES = 20_000, 10**7, 2000
#: How deep comments may lie within comments, and groups of characters within groups.
MAX_NESTING = 50
#: The notes give the cause for this many of the parts of a key that cannot be read.
_MOST_ERRORS = 5
#: "n/a" among the numbers of states.
VOID = -1
_Ends = tuple[float | None, float | None]

_TAG = re.compile(
    r"</?(?:(br|p|div|li|ul|ol|tr|td|th|table|tbody|h[1-6]|hr)|a|b|i|u|em|strong|su[bp]|span|font|img|small|big|center)"
    r"(?:\s[^<>]*)?/?>",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Draft:
    """A character, with ``states`` of None for a measurement. ``entries`` and ``texts`` are by taxon.

    ``texts`` holds the values of a text character, or else comments on the entries.
    Each of ``conditions`` is another draft, those of its states that make this one inapplicable, and the place in
    the file.
    """

    name: str
    states: list[str] | None = None
    is_text: bool = False
    ask: bool = True
    order: Order = "listed"
    wording: str | None = None
    unit: str = ""
    counts: bool | None = None
    reliability: float | None = None
    help: Help = Help()
    state_help: dict[int, Help] = field(default_factory=dict)
    spellings: dict[str, int] = field(default_factory=dict)
    conditions: list[tuple[Draft, list[int], str]] = field(default_factory=list)
    entries: dict[int, Entry] = field(default_factory=dict)
    texts: dict[int, str] = field(default_factory=dict)


def plain(text: str | None) -> str:
    """The text on one line, without the tags by which HTML formats it. Anything else in angle brackets stays."""
    return " ".join(html.unescape(_TAG.sub(lambda tag: " " if tag[1] else "", text or "")).split())


def summarised(usual: _Ends, extremes: _Ends, centre: float | None, sd: float) -> list[Span] | None:
    """The usual range of some statistics, and that with the extremes. None if they fall, and [] if there are none.

    An end of the usual range is the first that is given of: itself, the centre ± 2 sd, the extreme, the centre.
    """
    ends = []
    for sign, end, extreme in zip((-1, 1), usual, extremes, strict=True):
        spread = None if centre is None or not sd else rounded(centre + sign * 2 * sd)
        if spread is not None and extreme is not None and sign * spread > sign * extreme:
            spread = extreme
        ends.append(next(value for value in (end, spread, extreme, centre, sign * OPEN) if value is not None))
    if ends[0] > ends[1]:
        return None
    outer = [*ends, *(extreme for extreme in extremes if extreme is not None)]
    return [] if ends == [-OPEN, OPEN] else [(ends[0], ends[1]), (min(outer), max(outer))]


class KeyBuilder:
    """A key while a parser fills it in. ``helps`` has one for each taxon, and ``unused`` names what was passed over."""

    def __init__(self, path: Path) -> None:
        self.path, self.about = path, About()
        self.taxa, self.helps, self.drafts = list[str](), list[Help](), list[Draft]()
        self.notes, self.unused, self._errors = list[str](), list[str](), list[str]()

    def check_size(self, n_taxa: int, n_characters: int) -> None:
        if n_characters > MAX_CHARACTERS or n_taxa * n_characters > MAX_ENTRIES:
            raise ValueError(
                f"{self.path} is past the limit of {MAX_CHARACTERS:,} characters, or of {MAX_ENTRIES:,} taxa × "
                "characters; split the key"
            )

    def note(self, template: str, subjects: Iterable[str], most: int = 3) -> None:
        """Add a note that names the first few of its subjects in place of {}, if there are any."""
        if distinct := list(dict.fromkeys(subjects)):
            self.notes.append(template.format(listing(distinct, most)))

    @contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """Read a part that the key can be searched without. An error in it becomes a note that it is not used."""
        try:
            yield
        except ValueError as error:
            self.unused.append(what)
            self._errors.append(f"{error}.")

    def built(self) -> Key:
        asked = [draft for draft in self.drafts if not draft.is_text]
        if not self.taxa or not any(draft.ask for draft in asked):
            lacking = "characters to ask about" if self.taxa else "taxa"
            raise ValueError(f"{self.path} has no {lacking}; a key needs both")
        for draft, name in zip(self.drafts, told_apart([draft.name for draft in self.drafts]), strict=True):
            draft.name = name
            if len(draft.states or ()) > MAX_STATES:
                raise ValueError(f"{self.path}: {name!r} is past the limit of {MAX_STATES:,} states")
        names, states = told_apart(self.taxa), {draft: _state_names(draft) for draft in asked}
        scored = {taxon for draft in asked for taxon, entry in draft.entries.items() if entry}
        bare = [name for taxon, name in enumerate(names) if taxon not in scored]
        merged = [draft.name for draft in asked if len(set(states[draft][:-1])) < len(draft.states or ())]
        self.note("Repeated names are told apart as {}.", renamed(self.taxa), 8)
        self.note("Nothing is recorded for {}, so no answer conflicts with them.", bare, 8)
        self.note("Shown but not asked: {}.", (draft.name for draft in self.drafts if draft.is_text))
        self.note("Never asked, but open to an answer: {}.", (draft.name for draft in asked if not draft.ask))
        self.note("States that differ only in spelling, as by a final full stop, are one in {}.", merged)
        self.note("Not used: {}.", self.unused, 40)
        notes = tuple(dict.fromkeys(self.notes + self._errors[:_MOST_ERRORS]))
        places = {draft: place for place, draft in enumerate(asked)}
        characters = tuple(_character(draft, len(names), places, states) for draft in asked)
        return Key(names, characters, notes=notes, profiles=self._profiles(), about=self.about)

    def _profiles(self) -> list[Profile]:
        wordings = {draft.name: draft.wording for draft in self.drafts if draft.is_text and draft.wording}
        profiles = [Profile(about, {}, {}, wordings) for about in self.helps]
        for draft in self.drafts:
            for taxon, text in draft.texts.items():
                if text:
                    shown = profiles[taxon].texts if draft.is_text else profiles[taxon].comments
                    shown[draft.name] = text
        return profiles


def _state_names(draft: Draft) -> list[str]:
    """The answer that names each state, and last that of `VOID`. "woodland." beside "woodland" has the latter's name.

    None is empty, has a bar, or differs from another only in case.
    """
    names, by_key = [], {}
    for number, label in enumerate(draft.states or (), 1):
        name = INAPPLICABLE if is_inapplicable(label) else label.replace("|", "/") or f"state {number}"
        while key(name) in by_key and name != INAPPLICABLE:
            name = f"{name} ({number})"
        by_key[key(name)] = name
        names.append(name)
    return [*(by_key.get(key(name).removesuffix("."), name) for name in names), INAPPLICABLE]


def _character(
    draft: Draft, n_taxa: int, places: dict[Draft, int], names: dict[Draft, list[str]]
) -> Character:
    distinct: dict[Entry, int] = {}
    codes = [distinct.setdefault(draft.entries.get(taxon, ()), len(distinct)) for taxon in range(n_taxa)]
    entries, states = list(distinct), names[draft]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(states[:-1]))}

    def numbered(pieces: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted({numbers.setdefault(states[state], len(numbers)) for state in pieces}))

    def renumbered(entry: Entry) -> Entry:
        if isinstance(entry, tuple):
            return numbered(entry)
        usual = numbered(entry.usual)
        return replace(entry, usual=usual) if entry.implicit else entry_of(usual, numbered(entry.rare))

    if draft.states is not None:
        entries = list(map(renumbered, entries))
    elif all(entry in ((), (NO_SPAN,)) for entry in entries):
        entries.append(((0.0, 0.0),))  # No taxon has it, and it gives the empty column a scale.
    question = Question(
        wording=draft.wording or None,
        cost=cost_of(draft.reliability),
        ask=draft.ask,
        conditions=tuple(
            (places[other], "|".join(names[other][state] for state in blocking), place)
            for other, blocking, place in draft.conditions
            if blocking and other in places and other is not draft
        ),
        unit=draft.unit,
        help=draft.help,
        state_help={states[state]: about for state, about in draft.state_help.items() if any(about)},
    )
    written = {label: state for state, label in enumerate(draft.states or ()) if label.endswith(".")}
    spellings = {key(text): states[state] for text, state in (written | draft.spellings).items()}
    named = None if draft.states is None else tuple(numbers) or (INAPPLICABLE,)
    return Character(
        draft.name, named, entries, np.array(codes), ".", question, draft.order, spellings, draft.counts
    )
