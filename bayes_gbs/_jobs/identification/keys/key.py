"""An identification key as plain data. Readers produce it, and the likelihood and the web page consume it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from bayes_gbs._sheets.pictures import picture_files

_BRACKET = re.compile(r"[(\[]([^][()]{1,12})[)\]]$")

#: The order of a character's states: as they were met, as the author listed them, on a scale, or around a circle.
Order = Literal["met", "listed", "ordered", "circular"]


class Picture(NamedTuple):
    """``source`` is an address or a path, as the key gives it. A path starts from ``folder``, or else the key's."""

    source: str
    caption: str = ""
    folder: Path | None = None


def pictures_in(cell: str, folder: Path | None = None) -> tuple[Picture, ...]:
    """The pictures that a cell names."""
    return tuple(Picture(file, folder=folder) for file in picture_files(cell))


class Help(NamedTuple):
    """What a key says about a character, a state or a taxon, in plain text."""

    text: str = ""
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Question:
    """How a character is asked. A rate of None is the key's own.

    Attributes
    ----------
    conditions
        (Another character's number, its answer as written, the place in the file): any one of them makes this
        character inapplicable.
    state_help
        The help on each state that has any, by its name.
    is_text
        Whether it holds identifiers or free text, which neither is asked nor tells two taxa apart.
    """

    wording: str | None = None
    cost: float = 1.0
    rates: tuple[float | None, float | None] = (None, None)
    ask: bool = True
    conditions: tuple[tuple[int, str, str], ...] = ()
    unit: str = ""
    help: Help = Help()
    state_help: Mapping[str, Help] = field(default_factory=dict)
    is_text: bool = False

    def hidden_bracket(self, heading: str) -> str:
        """The bracket that ends the heading, such as "(Mohs)", if the wording is shown in its place and lacks it."""
        bracket = _BRACKET.search(heading)
        is_hidden = bracket and self.wording and bracket[1].casefold() not in self.wording.casefold()
        return bracket[0] if bracket and is_hidden else ""


def cost_of(reliability: float | None) -> float:
    """A question's cost from its reliability, 0 to 10. Each point is worth a factor of 1.4."""
    return 1.0 if reliability is None else 1.4 ** (5 - reliability)


@dataclass(frozen=True)
class Qualified:
    """An entry that says more than which states or spans are possible.

    Attributes
    ----------
    together
        Whether one specimen shows all the states, as in "red and yellow".
    implicit
        Whether the author left it out, and it is the character's default.
    void
        The chance that the character does not apply, since one that controls it varies.
    """

    usual: tuple[Any, ...]
    rare: tuple[Any, ...] = ()
    together: bool = False
    implicit: bool = False
    void: float = 0.0


Entry = tuple[Any, ...] | Qualified


def entry_of(usual: Collection[Any], rare: Collection[Any] = (), *, together: bool = False) -> Entry:
    """The entry of these states or spans, sorted. What is rare beside nothing usual is usual."""
    if len(usual) < 2 and not rare:
        return tuple(usual)
    usual = tuple(sorted(set(usual or rare)))
    rare = tuple(sorted(set(rare).difference(usual)))
    together = together and len(usual) > 1
    return Qualified(usual, rare, together) if rare or together else usual


@dataclass(frozen=True, eq=False)
class Character:
    """One column of a key. Taxon i has the entry ``entries[codes[i]]``.

    Attributes
    ----------
    states
        Their names; None for a measurement.
    entries
        What each allows: numbers of states, or (low, high) spans, with a pair of NaN for "n/a" and the open ends of
        `quantities`. An unknown entry is empty.
    decimal
        The mark with which a measurement's numbers were written.
    spellings
        Other ways in which the file writes an answer, by their `notation.key`.
    counts
        Whether a measurement is a count; None if the file does not say.
    """

    name: str
    states: tuple[str, ...] | None
    entries: Sequence[Entry]
    codes: np.ndarray
    decimal: str = "."
    question: Question = Question()
    order: Order = "met"
    spellings: Mapping[str, str] = field(default_factory=dict)
    counts: bool | None = None


@dataclass(frozen=True)
class Profile:
    """What is shown of a taxon and never asked: text characters by name, and comments on its entries by character.

    ``wordings`` has the heading of each text character that the key words otherwise than it names it.
    """

    help: Help = Help()
    texts: dict[str, str] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    wordings: Mapping[str, str] = field(default_factory=dict)


class About(NamedTuple):
    """What a key says of itself, in plain text."""

    title: str = ""
    description: str = ""
    credit: str = ""
    licence: str = ""


@dataclass(frozen=True, eq=False)
class Key:
    """Taxa by characters.

    Attributes
    ----------
    weights
        How common each taxon is; None if all are alike.
    groups
        The names of the groups to aim at, and each taxon's place among them; None to aim at the taxa.
    notes
        What the reader had to decide.
    profiles
        One for each taxon, or none at all.
    """

    taxa: Sequence[Any]
    characters: tuple[Character, ...]
    weights: np.ndarray | None = None
    groups: tuple[tuple[str, ...], np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    profiles: Sequence[Profile] = ()
    about: About = About()
