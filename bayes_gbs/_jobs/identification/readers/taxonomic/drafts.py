"""Characters while a parser fills them in, and the `Key` that they make."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bayes_gbs._jobs.identification.keys.key import (
    Character,
    Entry,
    Help,
    Key,
    Order,
    Profile,
    Qualified,
    Question,
    cost_of,
    entry_of,
)
from bayes_gbs._sheets.sheet import renamed, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.notation import INAPPLICABLE
from bayes_gbs._support.text import listing

#: Of one file of DELTA or NEXUS, and of an SDD file.
MAX_TEXT_BYTES, MAX_XML_BYTES = 50 * 10**6, 200 * 10**6
MAX_CHARACTERS, MAX_ENTRIES, MAX_STATES = 20_000, 10**7, 2000
#: How deep comments may lie within comments, and groups of characters within groups.
MAX_NESTING = 50
#: "n/a" among the numbers of states.
VOID = -1

_TAG = re.compile(
    r"</?(?:(br|p|div|li|ul|ol|tr|td|th|table|tbody|h[1-6]|hr)|a|b|i|u|em|strong|su[bp]|span|font|img|small|big|center)"
    r"(?:\s[^<>]*)?/?>",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Draft:
    """A character, with ``states`` of None for a measurement. ``entries`` and ``texts`` are by taxon.

    ``texts`` holds the values of a text character, or else comments on the entries; ``written`` is that of `Profile`.
    Each of ``conditions`` is another draft, those of its states that make this one inapplicable, and the place in
    the file.
    """

    name: str
    states: list[str] | None = None
    is_text: bool = False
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
    written: dict[int, str] = field(default_factory=dict)


def plain(text: str | None) -> str:
    """The text on one line, without the tags by which HTML formats it. Anything else in angle brackets stays."""
    return " ".join(html.unescape(_TAG.sub(lambda tag: " " if tag[1] else "", text or "")).split())


def check_size(path: Path, n_taxa: int, n_characters: int) -> None:
    if n_characters > MAX_CHARACTERS or n_taxa * n_characters > MAX_ENTRIES:
        raise ValueError(
            f"{path} is past the limit of {MAX_CHARACTERS:,} characters, or of {MAX_ENTRIES:,} taxa × characters; "
            "split the key"
        )


def built(
    path: Path, taxa: Sequence[str], drafts: Sequence[Draft], helps: Sequence[Help], notes: list[str]
) -> Key:
    """The key of these drafts. ``helps`` has one for each taxon."""
    asked = [draft for draft in drafts if not draft.is_text]
    if not taxa or not asked:
        raise ValueError(
            f"{path} has no {'taxa' if not taxa else 'characters to ask about'}; a key needs both"
        )
    names = told_apart(taxa)
    if repeats := renamed(taxa):
        notes.append(f"Repeated names are told apart as {listing(repeats)}.")
    wordings: dict[str, str] = {}
    profiles = [Profile(about, {}, {}, wordings) for about in helps]
    for draft, name in zip(drafts, told_apart([draft.name for draft in drafts]), strict=True):
        draft.name = name
        if draft.is_text and draft.wording:
            wordings[name] = draft.wording
        if len(draft.states or ()) > MAX_STATES:
            raise ValueError(f"{path}: {name!r} has more states than the limit of {MAX_STATES:,}; split it")
        for taxon, text in draft.texts.items():
            if text:
                shown = profiles[taxon].texts if draft.is_text else profiles[taxon].comments
                shown[name] = text
        for taxon, text in draft.written.items():
            profiles[taxon].written[name] = text
    scored = {taxon for draft in asked for taxon, entry in draft.entries.items() if entry}
    if bare := [name for taxon, name in enumerate(names) if taxon not in scored]:
        notes.append(f"Nothing is recorded for {listing(bare)}, so no answer conflicts with them.")
    if texts := [draft.name for draft in drafts if draft.is_text]:
        notes.append(f"Shown but not asked: {listing(texts, 3)}.")
    places = {draft: place for place, draft in enumerate(asked)}
    states = {draft: _state_names(draft) for draft in asked}
    characters = tuple(_character(draft, len(taxa), places, states) for draft in asked)
    return Key(names, characters, notes=tuple(notes), profiles=profiles)


def _state_names(draft: Draft) -> list[str]:
    """Names that can be typed as answers: none is empty, has a bar, or differs from another only in case."""
    names, seen = [], set()
    for number, label in enumerate(draft.states or (), 1):
        name = (
            INAPPLICABLE if notation.is_inapplicable(label) else label.replace("|", "/") or f"state {number}"
        )
        while notation.key(name) in seen:
            name = f"{name} ({number})"
        seen.add(notation.key(name))
        names.append(name)
    return names


def _character(
    draft: Draft, n_taxa: int, places: dict[Draft, int], names: dict[Draft, list[str]]
) -> Character:
    distinct: dict[Entry, int] = {}
    codes = np.array(
        [distinct.setdefault(draft.entries.get(taxon, ()), len(distinct)) for taxon in range(n_taxa)]
    )
    entries, states = list(distinct), list(names[draft])

    def numbered(pieces: tuple[int, ...]) -> list[int]:
        if VOID in pieces and INAPPLICABLE not in states:
            states.append(INAPPLICABLE)
        return [states.index(INAPPLICABLE) if state == VOID else state for state in pieces]

    if draft.states is not None:
        entries = [
            replace(
                entry, usual=tuple(sorted(numbered(entry.usual))), rare=tuple(sorted(numbered(entry.rare)))
            )
            if isinstance(entry, Qualified)
            else entry_of(numbered(entry))
            for entry in entries
        ]
    elif all(entry in ((), (notation.NO_SPAN,)) for entry in entries):
        entries.append(((0.0, 0.0),))  # No taxon has it, and it gives the empty column a scale.
    question = Question(
        wording=draft.wording or None,
        cost=cost_of(draft.reliability),
        conditions=tuple(
            (places[other], "|".join(names[other][state] for state in blocking), place)
            for other, blocking, place in draft.conditions
            if blocking and other in places and other is not draft
        ),
        unit=draft.unit,
        help=draft.help,
        state_help={states[state]: about for state, about in draft.state_help.items() if any(about)},
    )
    spellings = {notation.key(text): states[state] for text, state in draft.spellings.items()}
    named = None if draft.states is None else tuple(states) or (INAPPLICABLE,)
    return Character(draft.name, named, entries, codes, ".", question, draft.order, spellings, draft.counts)
