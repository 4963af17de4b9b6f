"""Identification keys in the formats that taxonomists keep them in."""

from __future__ import annotations

import re
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

from bayes_gbs._jobs.identification.keys.key import Character, Entry, Help, Key, Question
from bayes_gbs._jobs.identification.readers.layouts import categories
from bayes_gbs._jobs.identification.readers.questions import read_questions
from bayes_gbs._sheets.foreign import KEY_STARTS, start_of
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support.names import Finder


def format_of(path: object) -> str | None:
    """The name of a key's format; None for a spreadsheet, or for anything else."""
    if not isinstance(path, str | PathLike):
        return None
    if (path := Path(path)).is_dir():
        names = {file.name.lower() for file in path.iterdir()}
        return "Identikit" if names & {"taxa.csv", "characters.csv"} else "DELTA"
    if not path.is_file():  # A pipe can be read only once.
        return None
    start, flags = start_of(path), re.DOTALL | re.IGNORECASE
    return next((name for name, pattern in KEY_STARTS.items() if re.match(pattern, start, flags)), None)


def read_key(path: Path, kind: str, encoding: str | None, separator: str | None) -> Key:
    """Read a key in the format ``kind``, importing only that format's parser."""
    reader = import_module(f"{__name__}.{kind.lower()}").read
    return reader(path, encoding, separator) if kind == "Identikit" else reader(path, encoding)


def adjusted(key: Key, group: str | None, ignore: list[str], questions: Sheet | None) -> Key:
    """The key under the options that it shares with a spreadsheet."""
    texts = list(dict.fromkeys(name for profile in key.profiles for name in profile.texts))
    names = [*(character.name for character in key.characters), *texts]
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
        old = character.question
        new = {name: value for name, value in vars(given).items() if value != getattr(Question(), name)}
        conditions = tuple((kept[other], *rest) for other, *rest in old.conditions if other in kept)
        new["conditions"] = conditions + given.conditions
        new["help"] = Help(given.help.text or old.help.text, old.help.pictures + given.help.pictures)
        return replace(character, question=replace(old, **new))

    characters = tuple(
        changed(key.characters[old], about.question) for old, about in zip(kept, described, strict=True)
    )
    profiles = [
        replace(profile, texts={name: text for name, text in profile.texts.items() if name not in hidden})
        for profile in key.profiles
    ]
    return replace(key, characters=characters, notes=(*key.notes, *notes), profiles=profiles)


def _groups(key: Key, place: int, name: str) -> list[str]:
    if place >= len(key.characters):
        found = [profile.texts.get(name, "") for profile in key.profiles]
    else:
        character = key.characters[place]
        single: dict[Entry, str] = {(number,): state for number, state in enumerate(character.states or ())}
        found = [single.get(character.entries[code], "") for code in character.codes]
    if not all(found):
        raise ValueError(
            f"group: {key.taxa[found.index('')]!r} has no single {name!r}; give it one, or name another"
        )
    return found
