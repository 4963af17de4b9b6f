"""Identification keys in the formats that taxonomists keep them in."""

from __future__ import annotations

import re
from dataclasses import fields, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._jobs.identification.keys.key import Character, Help, Key, Question
from bayes_gbs._jobs.identification.readers.questions import read_questions
from bayes_gbs._jobs.identification.readers.spreadsheet import categories
from bayes_gbs._sheets.foreign import KEY_STARTS, start_of
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support.names import Finder


def format_of(path: Any) -> str | None:
    """The name of a key's format; None for a spreadsheet, or for anything else."""
    if not isinstance(path, str | PathLike):
        return None
    if (path := Path(path)).is_dir():
        names = {own.name.lower() for own in path.iterdir()}
        return "Identikit" if names & {"taxa.csv", "characters.csv"} else "DELTA"
    if not path.is_file():  # A pipe can be read only once.
        return None
    start = start_of(path)
    return next(
        (name for name, own in KEY_STARTS.items() if re.match(own, start, re.DOTALL | re.IGNORECASE)), None
    )


def read_key(path: Path, kind: str, encoding: str | None, separator: str | None) -> Key:
    """A format's parser, and its library, are imported only for a key of its own."""
    reader = import_module(f"{__name__}.{kind.lower()}").read
    return reader(path, encoding, separator) if kind == "Identikit" else reader(path, encoding)


def adjusted(key: Key, group: str | None, ignore: list[str], questions: Sheet | None) -> Key:
    """With the options that a key shares with a spreadsheet."""
    texts = list(dict.fromkeys(name for profile in key.profiles for name in profile.texts))
    names = [*(own.name for own in key.characters), *texts]
    finder = Finder(names)
    left_out = {finder.find("character to ignore", name) for name in ignore}
    hidden = {names[place] for place in left_out}
    if group is not None:
        left_out.add(place := finder.find("character to group by", group))
        key = replace(key, groups=categories(_groups(key, place, names[place])))
    kept = {old: new for new, old in enumerate(j for j in range(len(key.characters)) if j not in left_out)}
    if not kept:
        raise ValueError("no character is left to ask about; ignore fewer")
    others = [name for j, name in enumerate(names) if j not in kept]
    described, notes = read_questions(questions, [names[old] for old in kept], others)

    def changed(character: Character, given: Question) -> Character:
        own = character.question
        conditions = tuple((kept[other], *rest) for other, *rest in own.conditions if other in kept)
        said = [
            own.name for own in fields(given) if getattr(given, own.name) != getattr(Question(), own.name)
        ]
        new: dict[str, Any] = {name: getattr(given, name) for name in said}
        new["conditions"] = conditions + given.conditions
        new["help"] = Help(given.help.text or own.help.text, own.help.pictures + given.help.pictures)
        return replace(character, question=replace(own, **new))

    characters = tuple(
        changed(key.characters[old], about.question) for old, about in zip(kept, described, strict=True)
    )
    profiles = [
        replace(own, texts={name: text for name, text in own.texts.items() if name not in hidden})
        for own in key.profiles
    ]
    return replace(key, characters=characters, notes=(*key.notes, *notes), profiles=profiles)


def _groups(key: Key, place: int, name: str) -> list[str]:
    if place >= len(key.characters):
        # A saved search knows its groups by their names, which must not change with how a text is worded.
        found = [profile.written.get(name) or profile.texts.get(name, "") for profile in key.profiles]
    else:
        own = key.characters[place]
        entries = (own.entries[code] for code in own.codes)
        found = [
            own.states[entry[0]] if own.states and isinstance(entry, tuple) and len(entry) == 1 else ""
            for entry in entries
        ]
    if not all(found):
        raise ValueError(
            f"group: {key.taxa[found.index('')]!r} has no single {name!r}; give it one, or name another"
        )
    return found
