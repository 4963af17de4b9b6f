"""The FORMAT of a NEXUS block of characters, and the rows of its MATRIX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from bayes_gbs._jobs.identification.keys.key import Entry, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.blocks import QUOTED, Command, Word, name_of, settings
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import VOID, summarised
from bayes_gbs._support.notation import NO_SPAN, key, number
from bayes_gbs._support.text import quoted

_SUBCOMMANDS = (
    "DATATYPE RESPECTCASE MISSING GAP SYMBOLS EQUATE MATCHCHAR LABELS NOLABELS TRANSPOSE INTERLEAVE ITEMS "
    "STATESFORMAT TOKENS NOTOKENS"
).split()
_BASES = "R=(AG) Y=(CT) M=(AC) K=(GT) S=(CG) W=(AT) H=(ACT) B=(CGT) V=(ACG) D=(AGT) N=(ACGT) X=(ACGT)"
#: The symbols and the equates that each type has of itself. MrBayes adds RESTRICTION and MIXED to the standard.
_DATATYPES = {
    **dict.fromkeys(("STANDARD", "RESTRICTION", "CONTINUOUS"), ("", "")),
    "DNA": ("ACGT", _BASES),
    "RNA": ("ACGU", _BASES.replace("T", "U")),
    "NUCLEOTIDE": ("ACGT", f"{_BASES} U=T"),
    "MIXED": ("0~9ACGT", _BASES),
    "PROTEIN": ("ACDEFGHIKLMNPQRSTVWY*", "B=(DN) Z=(EQ) X=?"),
}
_ITEMS = "MIN MAX AVERAGE MEDIAN VARIANCE STDERROR SAMPLESIZE STATES".split()
_SET = r"[({][^(){}]*[)}]"


def datatype_of(command: Command) -> str:
    """The DATATYPE of a FORMAT, whether or not the rest of that can be read."""
    said = (value for word, value in settings(command.text).items() if "DATATYPE".startswith(word))
    return next(said, "STANDARD").strip("'\"").upper().partition("(")[0].strip()


class Format:
    """What the entries of a matrix mean. States are numbered by their place in ``symbols``."""

    def __init__(self, command: Command) -> None:
        said = {}
        for word, value in settings(command.text).items():
            if len(names := [name for name in _SUBCOMMANDS if name.startswith(word)]) != 1:
                raise command.error(f"FORMAT has no {quoted(word)}; correct it, or spell it out")
            said[names[0]] = value.strip("'\"")
        flags = {name for name, value in said.items() if value.upper() != "NO"}
        datatype = datatype_of(command)
        self.items = re.findall(r"\w+", said.get("ITEMS", "").upper()) or ["STATES"]
        self.is_continuous = datatype == "CONTINUOUS"
        for name, is_read in (
            ("DATATYPE", datatype in _DATATYPES),
            ("ITEMS", set(self.items) <= set(_ITEMS if self.is_continuous else ["STATES"])),
            ("STATESFORMAT", said.get("STATESFORMAT", "").upper() in ("", "STATESPRESENT", "INDIVIDUALS")),
        ):
            if not is_read:
                raise command.error(f"{name}={said[name]} is not read; export plain states or measurements")
        self.transposed, self.interleaved = "TRANSPOSE" in flags, "INTERLEAVE" in flags
        self.labelled = "NOLABELS" not in flags and ("LABELS" in flags or "LABELS" not in said)
        self.tokens = self.is_continuous or "TOKENS" in flags
        symbols, equates = _DATATYPES[datatype]
        self.symbols = list(dict.fromkeys(_symbols(symbols + said.get("SYMBOLS", "") or "0~9")))
        #: The states of each symbol, with None for the missing one.
        self._states: dict[str, list[int | None]] = {"-": [VOID], "?": [None]}
        self._states |= {symbol: [state] for state, symbol in enumerate(self.symbols)}
        self._equate(command, equates)
        self._states |= {said.get("GAP", ""): [VOID], said.get("MISSING", "?"): [None]}
        if "RESPECTCASE" not in flags:
            self._states = {one.swapcase(): states for one, states in self._states.items()} | self._states
        self._equate(command, said.get("EQUATE", ""))
        self.assumes_match = not (self.tokens or "MATCHCHAR" in said or "." in self._states)
        self.match = "." if self.assumes_match else said.get("MATCHCHAR")

    def _equate(self, command: Command, text: str) -> None:
        for equate in re.finditer(rf"(\S)\s*=\s*({_SET}|\S)|[^\s,]", text):
            if not equate[1] or not (parts := _symbols(equate[2])) or not set(parts) <= set(self._states):
                raise command.error(f"{quoted(equate[0])} equates no SYMBOLS; write it like x=(01)")
            self._states[equate[1]] = [state for symbol in parts for state in self._states[symbol]]

    def entry(self, cell: str, labels: Sequence[str]) -> Entry | None:
        """The entry that a cell gives a character with these labels of states; None if it cannot be read."""
        tokens = re.findall(rf"{QUOTED}|[^\s,(){{}}]+", cell)
        # A comma between digits could be a decimal mark, or part two numbers.
        if self.is_continuous and self._states.get(cell) not in ([None], [VOID]):
            return None if re.search(r"\d,\d", cell) else self._measurement(tokens)
        named = {key(label): [state] for state, label in enumerate(labels) if self.tokens}
        found: list[int | None] = []
        for part in tokens if self.tokens else _symbols(cell):
            if not (states := named.get(key(name_of(part))) or self._states.get(part)):
                return None
            found += states
        if None in found:
            return ()
        return (NO_SPAN,) if self.is_continuous else entry_of(found) or None

    def _measurement(self, tokens: list[str]) -> Entry | None:
        """The range of an entry's ITEMS. The last of those may be STATES, which is a sample of any size."""
        more = len(tokens) - len(self.items) if self.items[-1] == "STATES" else 0
        items = self.items + ["STATES"] * more
        if len(items) != len(tokens):
            return None
        given, sample = {}, []
        for item, token in zip(items, tokens, strict=True):
            if (value := number(token, ".")) is not None:
                given[item] = value
                sample += [value] if item == "STATES" else []
            elif self._states.get(token) != [None]:
                return None
        extremes = given.get("MIN", min(sample, default=None)), given.get("MAX", max(sample, default=None))
        centre, sd = given.get("AVERAGE", given.get("MEDIAN")), abs(given.get("VARIANCE", 0)) ** 0.5
        spans = summarised((None, None), extremes, centre, sd)
        return None if spans is None else entry_of(spans[:1], spans[1:])


def _symbols(text: str) -> list[str]:
    """The symbols in a list such as "(0 1)" or "0~3"."""
    spelled = re.sub(
        r"(?a)(\w) ?~ ?(\w)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), text
    )
    return re.findall(r"[^\s,/(){}]", spelled)


def rows_of(
    command: Command, form: Format, height: int, width: int, labels: Sequence[Sequence[str]], notes: list[str]
) -> list[tuple[Word, list[Entry]]]:
    """Each row's first word and its entries. ``labels`` has those of each character's states."""
    words = command.words(rf"(?:{_SET}|\S)+")
    cells = re.compile(rf"{_SET}|{QUOTED}|[^\s({{]+|\S" if form.tokens else rf"{_SET}|\S")
    entry_in = cache(lambda cell, character: form.entry(cell, labels[character]))
    rows: list[tuple[Word, list[Entry]]] = []
    places: dict[str | int, int] = {}
    misread = "no rising numbers such as 1.5 for its ITEMS" if form.is_continuous else "none of the SYMBOLS"

    def misfit(first: Word, count: object) -> ValueError:
        message = f"{quoted(first.name)} has {count} entries where DIMENSIONS says {width}; correct either"
        return command.error(message, first.line)

    at, n_parts, has_match = 0, 0, False
    while at < len(words):
        first = words[at]
        identity = (key(first.name) if form.labelled else n_parts % height) if form.interleaved else n_parts
        if (place := places.setdefault(identity, len(rows))) == len(rows):
            if place == height > 0:
                raise command.error(f"this is past the {height} rows of DIMENSIONS; correct it", first.line)
            rows.append((first, []))
        row, at, n_parts = rows[place][1], at + form.labelled, n_parts + 1
        while at < len(words) and (words[at].line == first.line if form.interleaved else len(row) < width):
            word, before, at = words[at], len(row), at + 1
            for cell in cells.findall(word.text):
                if len(row) == width:
                    raise misfit(first, f"over {width}")
                if cell == form.match:
                    first_taxon = row[:1] if form.transposed else rows[0][1][len(row) : len(row) + 1]
                    entry, has_match = first_taxon[0] if first_taxon else None, True
                else:
                    entry = entry_in(cell, place if form.transposed else len(row))
                if entry is None and word.line > first.line and word.line > words[at - 2].line:
                    raise misfit(first, before)  # This is most likely the next row's name.
                if entry is None:
                    message = f"{quoted(cell)} in {quoted(first.name)} is {misread}; correct it or the FORMAT"
                    raise command.error(message, word.line)
                row.append(entry)
    for first, row in rows:
        if len(row) != width:
            raise misfit(first, len(row))
    if has_match and form.assumes_match:
        notes.append(
            "A . is read as the first taxon's entry; write MISSING=. in the FORMAT if it is unknown."
        )
    return rows
