"""The syntax of NEXUS: blocks of commands, whose words know their lines.

commonnexus reads the settings and the labels. It is not given the whole file, since it knows no lines, is slow on a
large matrix or many trees, merges characters or taxa of one name, and drops a row that is cut short.
"""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from commonnexus import Nexus

from bayes_gbs._jobs.identification.readers.taxonomic.drafts import MAX_NESTING

#: A quotation mark opens only at the start of a word, so that one in "bob's.log" is plain text.
_SYNTAX = re.compile(r"(?<!\w)'(?:[^']++|'')*+(')?|[\[;]")
_BRACKET = re.compile(r"[\[\]]")
_NAME = re.compile(r"\s*(?:#NEXUS\s*)?(\w*)", re.IGNORECASE)


class Word(NamedTuple):
    text: str
    line: int


class Command(NamedTuple):
    """``text`` is what follows the name, without comments but with their line ends."""

    path: Path
    line: int
    name: str
    text: str

    def error(self, message: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.path}, line {line or self.line}: {message}")

    def words(self, apart: str = "") -> list[Word]:
        """The words of the text. Punctuation stays within them, but for that in ``apart``."""
        found, line, end = [], self.line, 0
        for word in re.finditer(rf"'((?:[^']++|'')*+)'|[^\s{apart}]+|\S", self.text):
            line, end = line + self.text.count("\n", end, word.start()), word.start()
            found.append(Word(word[0] if word[1] is None else word[1].replace("''", "'"), line))
        return found

    def parsed(self, kind: type) -> Any:
        """The command as the class ``kind`` of commonnexus reads it, which meets damage with any kind of error."""
        try:
            with warnings.catch_warnings(action="ignore"):  # Of repeated names, which are told apart later.
                return kind(self.text, nexus=Nexus())
        except Exception as error:
            why = f" ({error})" if isinstance(error, ValueError | NotImplementedError) else ""
            raise self.error(f"{self.name} cannot be read{why}; correct it") from None


class NexusBlock(NamedTuple):
    name: str
    begin: Command
    commands: list[Command]

    def find(self, name: str) -> Command | None:
        return next((command for command in self.commands if command.name == name), None)

    def needed(self, name: str) -> Command:
        if (command := self.find(name)) is None:
            raise self.begin.error(f"this block has no {name}; add it")
        return command


def blocks_of(path: Path, text: str) -> list[NexusBlock]:
    blocks: list[NexusBlock] = []
    opened, commands = None, _commands(path, text)
    for command in commands:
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

    def unclosed(offset: int, what: str) -> ValueError:
        return ValueError(f"{path}, line {text.count(chr(10), 0, offset) + 1}: {what}")

    while mark := _SYNTAX.search(text, at):
        at = mark.end()
        if mark[0] == ";":
            whole = "".join(parts) + text[start : mark.start()]
            name = _NAME.match(whole)
            assert name is not None
            commands.append(Command(path, line + name[0].count("\n"), name[1].upper(), whole[name.end() :]))
            parts, start, line = [], at, line + whole.count("\n")
        elif mark[0] == "[":
            depth = 1
            while 0 < depth <= MAX_NESTING and (bracket := _BRACKET.search(text, at)):
                depth, at = depth + (1 if bracket[0] == "[" else -1), bracket.end()
            if depth:
                raise unclosed(
                    mark.start(), f"this comment is never closed, or lies over {MAX_NESTING} deep; add its ]"
                )
            parts += [text[start : mark.start()], "\n" * text.count("\n", mark.start(), at)]
            start = at
        elif not mark[1] and not (commands and commands[-1].name in ("END", "ENDBLOCK")):
            raise unclosed(mark.start(), "a quotation mark is never closed; the file may be cut short")
    return commands
