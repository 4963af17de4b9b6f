"""The syntax of NEXUS: blocks of commands, whose words know their lines."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bayes_gbs._jobs.identification.readers.taxonomic.drafts import MAX_NESTING, MAX_TEXT_BYTES
from bayes_gbs._sheets.files import read_text
from bayes_gbs._support.notation import key

QUOTED = r"'(?:[^']++|'')*+'" + r'|"[^"]*"'
#: A quotation mark opens only at the start of a word, so that one in "bob's.log" is plain text.
_SYNTAX = re.compile(r"(?<!\w)'(?:[^']++|'')*+(')?|[\[;]")
_BRACKET = re.compile(r"[\[\]]")
_NAME = re.compile(r"\s*(?:#NEXUS\s*)?(\w*)", re.IGNORECASE)
_SETTING = re.compile(rf"(\w+|\S)(?:\s*=\s*({QUOTED}|\w*\s*\([^()]*\)|\S+))?")


def unquoted(word: str) -> str:
    return word[1:-1].replace("''", "'") if re.fullmatch(QUOTED, word) else word


def name_of(word: str) -> str:
    """The name that a word spells, without its quotation marks and with spaces for underscores."""
    return " ".join(unquoted(word).replace("_", " ").split())


def settings(text: str) -> dict[str, str]:
    """The values in a text such as "gap=- transpose", as written, by their names in capitals."""
    return {name.upper(): value for name, value in _SETTING.findall(text)}


class Word(NamedTuple):
    text: str
    line: int

    @property
    def name(self) -> str:
        return name_of(self.text)


class Command(NamedTuple):
    """``text`` is what follows the name, without comments but with their line ends."""

    path: Path
    line: int
    name: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.name} on line {self.line}"

    def error(self, message: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.path}, line {line or self.line}: {message}")

    def words(self, pattern: str = r"\S+") -> list[Word]:
        """The words of the text: those in quotation marks, and those that match ``pattern``."""
        found, line, end = [], self.line, 0
        for word in re.finditer(f"{QUOTED}|{pattern}", self.text):
            line, end = line + self.text.count("\n", end, word.start()), word.start()
            found.append(Word(word[0], line))
        return found

    def lists(self) -> list[list[Word]]:
        """The words between commas. A slash is a word of its own."""
        found: list[list[Word]] = [[]]
        for word in self.words(r"[^\s,/]+|\S"):
            if word.text == ",":
                found.append([])
            else:
                found[-1].append(word)
        return [words for words in found if words]


@dataclass(eq=False)
class NexusBlock:
    name: str
    begin: Command
    commands: list[Command]

    def find(self, name: str) -> Command:
        """The first command of this name, which has no text if the block lacks it."""
        return next((one for one in self.commands if one.name == name), self.begin._replace(text=""))

    def said(self, name: str) -> dict[str, str]:
        """The settings of all the commands of this name. The first of each counts."""
        return settings(" ".join(one.text for one in reversed(self.commands) if one.name == name))

    @property
    def title(self) -> str:
        return name_of(self.find("TITLE").text.strip())


def linked(
    blocks: list[NexusBlock], block: NexusBlock, kinds: tuple[str, ...], title: str
) -> NexusBlock | None:
    """The block of ``kinds`` that has ``title``, if one is given: the last up to ``block``, or else the next."""
    place = blocks.index(block) + 1
    nearest = (other for other in (*reversed(blocks[:place]), *blocks[place:]) if other.name in kinds)
    return next((other for other in nearest if not title or key(name_of(title)) == key(other.title)), None)


def blocks_of(path: Path, encoding: str | None) -> list[NexusBlock]:
    blocks: list[NexusBlock] = []
    opened = None
    for command in _commands(path, read_text(path, encoding, MAX_TEXT_BYTES)):
        if command.name == "BEGIN" and opened is None:
            blocks.append(opened := NexusBlock(command.text.strip().upper(), command, []))
        elif command.name == "BEGIN":
            break
        elif command.name in ("END", "ENDBLOCK"):
            if opened is None:
                raise command.error("this END has no BEGIN; look for a missing semicolon above")
            opened = None
        elif opened is not None:
            opened.commands.append(command)
    if opened is not None:
        raise opened.begin.error("this block has no END; the file is cut short, or a semicolon is missing")
    return blocks


def _commands(path: Path, text: str) -> list[Command]:
    commands: list[Command] = []
    parts, start, at, line = list[str](), 0, 0, 1

    def unclosed(what: str) -> ValueError:
        return ValueError(f"{path}, line {text.count(chr(10), 0, opening) + 1}: {what}")

    while mark := _SYNTAX.search(text, at):
        opening, at = mark.span()
        if mark[0] == ";":
            whole = "".join(parts) + text[start:opening]
            name = _NAME.match(whole)
            assert name is not None
            commands.append(Command(path, line + name[0].count("\n"), name[1].upper(), whole[name.end() :]))
            parts, start, line = [], at, line + whole.count("\n")
        elif mark[0] == "[":
            depth = 1
            while 0 < depth <= MAX_NESTING and (bracket := _BRACKET.search(text, at)):
                depth, at = depth + (1 if bracket[0] == "[" else -1), bracket.end()
            if depth:
                raise unclosed(f"this comment is never closed, or lies over {MAX_NESTING} deep; add its ]")
            parts += [text[start:opening], "\n" * text.count("\n", opening, at)]
            start = at
        elif not mark[1] and not (commands and commands[-1].name in ("END", "ENDBLOCK")):
            raise unclosed("a quotation mark is never closed; the file may be cut short")
    return commands
