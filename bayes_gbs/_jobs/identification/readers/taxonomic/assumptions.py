"""What the other commands of a NEXUS file say of its characters: their order, exclusions and notes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bayes_gbs._jobs.identification.keys.key import Help
from bayes_gbs._jobs.identification.readers.taxonomic.blocks import (
    QUOTED,
    Command,
    NexusBlock,
    linked,
    name_of,
    settings,
    unquoted,
)
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import Draft, KeyBuilder
from bayes_gbs._support.notation import key
from bayes_gbs._support.text import quoted

#: These could bear on a search, in whatever block. The last three are commands of PAUP and MrBayes.
_OF_BEARING = ("TYPESET", "EXSET", "WTSET", "PICTURE", "MATRIX", "CTYPE", "EXCLUDE", "DELETE")
#: In a block of characters, the first of each of the former is read, and any of the latter.
_READ_ONCE = ("TITLE", "FORMAT", "MATRIX", "TAXLABELS", "CHARLABELS", "STATELABELS", "CHARSTATELABELS")
_REPEATABLE = ("", "LINK", "DIMENSIONS", "IDS", "BLOCKID", "OPTIONS")
_WORD = rf"{QUOTED}|[^\s\\-]+"
_RANGE = re.compile(rf"({_WORD})(?:\s*-\s*({_WORD}))?(?:\s*\\\s*([1-9]\d{{0,8}}))?|\S")
_DEFINITION = re.compile(rf"(?s)\s*(\*?)\s*({QUOTED}|[^\s(=]*)\s*(?:\(((?:{QUOTED}|[^()])*+)\))?\s*=(.*)")


class Matrix(NamedTuple):
    """A block's taxa and characters in the order that numbers them, and the list of each CHARSET."""

    taxa: list[str]
    drafts: list[Draft]
    sets: dict[str, str]

    def listed(self, command: Command, text: str) -> list[Draft]:
        names = [draft.name for draft in self.drafts]
        return [self.drafts[place] for place in _members(command, text, names, self.sets)]


def annotate(
    builder: KeyBuilder, blocks: list[NexusBlock], matrices: dict[NexusBlock, Matrix], rows: dict[str, int]
) -> None:
    """Apply the commands to the drafts and to the taxa of ``rows``, and name those that are not used."""
    for block in blocks:
        title = block.said("LINK").get("CHARACTERS", "")
        for command in sorted(block.commands, key=lambda command: command.name != "OPTIONS"):
            parts = _DEFINITION.fullmatch(command.text) if command.name.endswith("SET") else None
            star, name, options, text = parts.groups("") if parts else ("", "", "", command.text)
            if command.name == "CHARACTERS":  # Mesquite turns to another matrix with this.
                title = settings(command.name + text).get("CHARACTERS", "")
            about = linked(blocks, block, ("DATA", "CHARACTERS"), settings(options).get("CHARACTERS", title))
            matrix = matrices[about] if about in matrices else Matrix([], [], {})
            with builder.optional(command.place):
                if "VECTOR" in settings(options) and command.name in ("CHARSET", "EXSET", "TYPESET"):
                    text = _as_list(command, text, len(matrix.drafts))
                if command.name == "CHARSET":
                    matrix.sets[key(name_of(name))] = text
                elif command.name == "OPTIONS" and (kind := settings(text).get("DEFTYPE")):
                    builder.unused += _set_types(command, f"{kind}: ALL", matrix)
                elif command.name == "TYPESET" and star:
                    builder.unused += _set_types(command, text, matrix)
                elif command.name == "ELIMINATE" or (command.name == "EXSET" and star):
                    for draft in matrix.listed(command, text):
                        draft.ask = False
                elif command.name == "TEXT":
                    _add_text(command, matrix, rows, builder.helps)
                elif not _is_read(command, block) if block in matrices else command.name in _OF_BEARING:
                    builder.unused.append(command.place)


def _is_read(command: Command, block: NexusBlock) -> bool:
    return command.name in _REPEATABLE or (command.name in _READ_ONCE and command is block.find(command.name))


def _as_list(command: Command, vector: str, count: int) -> str:
    """A vector, which has a value for each character, in the standard form."""
    is_types = command.name == "TYPESET"
    values = vector.split() if is_types else "".join(vector.split())
    if len(values) != count or not (is_types or set(values) <= {"0", "1"}):
        raise command.error(f"this VECTOR needs a value for each of the {count} characters; correct it")
    if is_types:
        return ",".join(f"{kind}: {number}" for number, kind in enumerate(values, 1))
    return " ".join(str(number) for number, bit in enumerate(values, 1) if bit == "1")


def _members(command: Command, text: str, names: Sequence[str], sets: Mapping[str, str]) -> Iterator[int]:
    """The places, from 0, in a list such as "1 3-5 8-.\\2 wings". A name is that of a member or of a set."""

    def place(word: str) -> int:
        number = len(names) if word == "." else int(word) if re.fullmatch(r"\d{1,9}", word) else 0
        if 0 < number <= len(names):
            return number - 1
        if key(name_of(word)) in (keys := list(map(key, names))):
            return keys.index(key(name_of(word)))
        raise command.error(f"{quoted(word)} is no set, label or number up to {len(names)}; correct it")

    for part in _RANGE.finditer(text):
        first, step = part[1] or part[0], int(part[3] or 1)
        if (name := key(name_of(part[0]))) in sets:
            others = {other: members for other, members in sets.items() if other != name}
            yield from _members(command, sets[name], names, others)
        elif first.upper() == "ALL":
            yield from range(0, len(names), step)
        else:
            low, high = sorted((place(first), place(part[2] or first)))
            yield from range(low, high + 1, step)


def _set_types(command: Command, text: str, matrix: Matrix) -> list[str]:
    """Order the characters as a text such as "unord: 1-3, ord: 4" says. Return the types that are not read."""
    types: dict[Draft, str] = {}
    for part in re.findall(rf"(?:{QUOTED}|[^,])+", text.strip()):
        kind, colon, members = map(str.strip, part.upper().partition(":"))
        if not colon:
            raise command.error(f"{quoted(part.strip())} is no type with its list; write it like ord: 1-3")
        if members == "REMAINDER":
            types = dict.fromkeys(matrix.drafts, kind) | types
        else:
            types |= dict.fromkeys(matrix.listed(command, members), kind)
    for draft, kind in types.items():
        draft.order = "ordered" if kind == "ORD" else "listed"
    return [f"the type {kind}" for kind in types.values() if kind not in ("ORD", "UNORD")]


def _add_text(command: Command, matrix: Matrix, rows: dict[str, int], helps: list[Help]) -> None:
    """Give a TEXT to its characters, their entries, or else its taxa."""
    said = settings(command.text)
    text = " ".join(unquoted(said.get("TEXT", "")).replace("^n", " ").split())
    taxa, characters = (said.get(name, "").strip("()") for name in ("TAXON", "CHARACTER"))
    names = [key(matrix.taxa[place]) for place in _members(command, taxa, matrix.taxa, {})]
    about = [rows[name] for name in names if name in rows]
    for draft in matrix.listed(command, characters) if "STATE" not in said else ():
        draft.texts |= dict.fromkeys(about, text)
        draft.help = draft.help if taxa else Help(text)
    for row in about if not characters else ():
        helps[row] = Help(text)
