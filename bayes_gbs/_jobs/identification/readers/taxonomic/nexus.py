"""Matrices of discrete characters in NEXUS (Maddison, Swofford and Maddison 1997)."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from commonnexus.blocks.characters import GAP, Charlabels, Charstatelabels, Dimensions, Format, Statelabels

from bayes_gbs._jobs.identification.keys.key import Entry, Help, Key, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.blocks import Command, NexusBlock, Word, blocks_of
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import (
    MAX_TEXT_BYTES,
    VOID,
    Draft,
    built,
    check_size,
)
from bayes_gbs._sheets.files import read_text
from bayes_gbs._support.notation import key
from bayes_gbs._support.text import quoted

_CELL = re.compile(r"[({][^(){}]*[)}]|\S")
_DATATYPE = re.compile(r"\bdatatype\s*=\s*(\w+)(?:\s*\([^()]*\))?", re.IGNORECASE)


def read(path: Path, encoding: str | None) -> Key:
    blocks = blocks_of(path, read_text(path, encoding, MAX_TEXT_BYTES).replace("\xa0", " "))
    block, notes = _matrix_block(path, blocks)
    size = block.needed("DIMENSIONS").parsed(Dimensions)
    if not size.nchar or size.nchar < 0 or (size.ntax or 0) < 0:
        raise block.needed("DIMENSIONS").error("DIMENSIONS needs NCHAR, the number of characters; add it")
    check_size(path, size.ntax or 1, size.nchar)
    declared, form = _declared(block, blocks), _format(block)
    drafts, state_labels = _drafts(block, size.nchar)
    taxa, rows = _Matrix(block.needed("MATRIX"), form).by_taxon(declared, size.ntax, size.nchar)
    check_size(path, len(taxa), size.nchar)
    for place, cells in enumerate(zip(*rows, strict=True)):
        _fill(drafts[place], cells, form.symbols, state_labels.get(place, []))
    if lacking := sorted(set(declared).difference(taxa)):
        notes.append(f"The matrix has no row for {len(lacking):,} of the taxa, such as {quoted(lacking[0])}.")
    _assume(blocks, drafts)
    return built(path, taxa, drafts, _annotate(blocks, declared or taxa, taxa, drafts), notes)


def _name(text: str) -> str:
    return " ".join(text.replace("_", " ").split())


def _commands(blocks: list[NexusBlock], block_name: str, name: str) -> list[Command]:
    return [
        command
        for block in blocks
        if block.name == block_name
        for command in block.commands
        if command.name == name
    ]


def _matrix_block(path: Path, blocks: list[NexusBlock]) -> tuple[NexusBlock, list[str]]:
    """The first block of standard characters, or else of any discrete ones."""

    def kind(block: NexusBlock) -> str:
        said = (command := block.find("FORMAT")) and _DATATYPE.search(command.text)
        return said[1].upper() if said else "STANDARD"

    matrices = [block for block in blocks if block.name in ("DATA", "CHARACTERS")]
    if not (usable := [block for block in matrices if kind(block) != "CONTINUOUS"]):
        has = "only continuous characters" if matrices else "no CHARACTERS or DATA block"
        raise ValueError(
            f"{path} has {has}; a key needs a matrix of states, or a table of measurements as CSV"
        )
    block = min(usable, key=lambda matrix: kind(matrix) != "STANDARD")
    note = f"Of {len(matrices)} blocks of characters, only that on line {block.begin.line} was read."
    return block, [note] if len(matrices) > 1 else []


def _declared(block: NexusBlock, blocks: list[NexusBlock]) -> list[str]:
    """The taxa that the block lists itself, or that the TAXA block to which it is linked does, or the first."""

    def said(within: NexusBlock, name: str) -> list[str]:
        return [_name(word.text) for word in command.words("=")] if (command := within.find(name)) else []

    lists = [other for other in blocks if other.name == "TAXA"]
    linked = [other for other in lists if set(said(other, "TITLE")).intersection(said(block, "LINK"))]
    return next(filter(None, (said(other, "TAXLABELS") for other in (block, *linked, *lists))), [])


def _format(block: NexusBlock) -> Format:
    """The block's FORMAT. Of MrBayes' two types, restriction sites are standard, and a mixture is digits and DNA."""
    command = block.find("FORMAT") or block.begin._replace(text="")
    rewritten = {"restriction": "datatype=standard", "mixed": 'datatype=dna symbols="0~9"'}
    text = _DATATYPE.sub(lambda said: rewritten.get(said[1].lower(), said[0]), command.text)
    text = re.sub(r"(?i)\bmissing\s*=\s*[NX]\b", "", text) if re.search(r"(?i)=\s*[dr]na", text) else text
    return command._replace(text=_spelled_out(text)).parsed(Format)


def _spelled_out(symbols: str) -> str:
    """The symbols with "0~3" as "0123"."""
    return re.sub(
        r"(?a)(\w)~(\w)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), symbols
    )


def _drafts(block: NexusBlock, count: int) -> tuple[list[Draft], dict[int, list[str]]]:
    drafts, states = [Draft(f"character {number + 1}") for number in range(count)], dict[int, list[str]]()
    for kind in (Charlabels, Statelabels, Charstatelabels):
        if command := block.find(kind.__name__.upper()):
            for character in command.parsed(kind).characters:
                if not 1 <= character.number <= count:
                    raise command.error(
                        f"{command.name} has a character {character.number}, and there are {count}; correct it"
                    )
                name, *labels = (
                    _name(getattr(word, "text", word or "")) for word in (character.name, *character.states)
                )
                drafts[character.number - 1].name = name or drafts[character.number - 1].name
                states |= {character.number - 1: labels} if labels else {}
    return drafts, states


class _Matrix:
    def __init__(self, command: Command, form: Format) -> None:
        self.command, self.form, self.words = command, form, command.words()
        self._read: dict[str, frozenset[Any]] = {}

    def by_taxon(
        self, declared: list[str], n_taxa: int | None, n_characters: int
    ) -> tuple[list[str], list[Any]]:
        """The taxa, and each one's entries as sets of symbols."""
        nameless, n_taxa = self.form.transpose or self.form.labels is False, n_taxa or len(declared)
        if nameless and not n_taxa:
            raise self.command.error("a matrix without its taxa's names needs NTAX; add it to DIMENSIONS")
        height, width = (n_characters, n_taxa) if self.form.transpose else (n_taxa, n_characters)
        labels, rows = self._rows(height, width)
        if height and len(rows) != height and (nameless or height != len(declared) or len(rows) > height):
            raise self.command.error(
                f"the matrix has {len(rows)} rows, and DIMENSIONS says {height}; correct either"
            )
        if nameless:
            names = (
                declared if len(declared) == n_taxa else [f"taxon {number + 1}" for number in range(n_taxa)]
            )
            return names, list(zip(*rows, strict=True)) if self.form.transpose else rows
        known = {str(number): name for number, name in enumerate(declared, 1)} | {
            key(name): name for name in declared
        }
        for label in labels if declared else ():
            if key(_name(label.text)) not in known:
                raise self.command.error(
                    f"{quoted(label.text)} is not among the TAXLABELS; correct either", label.line
                )
        return [known.get(key(_name(label.text)), _name(label.text)) for label in labels], rows

    def _rows(self, height: int, width: int) -> tuple[list[Word], list[list[Any]]]:
        words, named, interleaved = self.words, self.form.labels is not False, self.form.interleave
        labels: list[Word] = []
        rows: list[list[Any]] = []
        places: dict[Any, int] = {}
        at = n_parts = 0
        while at < len(words):
            label = words[at]
            identity = (key(_name(label.text)) if named else n_parts % height) if interleaved else n_parts
            if (place := places.setdefault(identity, len(rows))) == len(rows):
                labels.append(label)
                rows.append([])
            row, at, n_parts = rows[place], at + named, n_parts + 1
            text, depth = list[str](), 0
            while at < len(words) and (words[at].line == label.line if interleaved else len(row) < width):
                word, at = words[at], at + 1
                text.append(word.text)
                depth += sum(map(word.text.count, "({")) - sum(map(word.text.count, ")}"))
                if depth <= 0:  # A set of states may hold spaces.
                    for cell in _CELL.findall("".join(text)):
                        row.append(
                            self._read.get(cell)
                            or self._entry(cell, rows[0], len(row), label, word.line, width)
                        )
                    text = []
            if text or len(row) > width or (len(row) < width and not interleaved):
                raise self._misfit(label, len(row), width)
        for label, row in zip(labels, rows, strict=True):
            if len(row) != width:
                raise self._misfit(label, len(row), width)
        return labels, rows

    def _misfit(self, label: Word, found: int, width: int) -> ValueError:
        message = f"{quoted(label.text)} has {found} entries where DIMENSIONS says {width}; correct either"
        return self.command.error(message, label.line)

    def _entry(self, cell: str, first: list[Any], place: int, label: Word, line: int, width: int) -> Any:
        if cell == self.form.matchchar and place < len(first):
            return first[place]
        symbols: set[Any] = set()
        for symbol in _spelled_out(re.sub("[,/]", "", cell[1:-1])) if len(cell) > 1 else cell:
            try:
                resolved = self.form.resolve_symbols(symbol, 0, None)
            except AssertionError:
                resolved = symbol
            symbols.update(resolved if isinstance(resolved, set | tuple) else [resolved])
        symbols = {GAP if found == "-" and found not in self.form.symbols else found for found in symbols}
        allowed = {None, GAP, *self.form.symbols, *("0123456789" if self.form.lax_symbols else "")}
        if not symbols or not symbols <= allowed:
            if line > label.line:  # Most likely the next taxon's name.
                raise self._misfit(label, place, width)
            raise self.command.error(
                f"{quoted(cell)} in {quoted(label.text)} is none of the SYMBOLS; correct either", line
            )
        return self._read.setdefault(cell, frozenset(symbols))


def _fill(draft: Draft, cells: tuple[frozenset[Any], ...], symbols: list[str], labels: list[str]) -> None:
    """Fill in the entries, and as states the symbols that have a label or a taxon."""
    used = {symbol for cell in set(cells) for symbol in cell} - {None, GAP}
    symbols = list(dict.fromkeys([*symbols, *sorted({*"0123456789"} if used - set(symbols) else ())]))
    named = dict(zip(symbols, labels, strict=False))
    numbers = {
        symbol: n
        for n, symbol in enumerate(
            candidate for candidate in symbols if candidate in used or named.get(candidate)
        )
    }
    draft.states = [named.get(symbol) or symbol for symbol in numbers]
    draft.spellings = dict(numbers)
    entries: dict[frozenset[Any], Entry] = {
        cell: () if None in cell else entry_of([numbers.get(symbol, VOID) for symbol in cell])
        for cell in set(cells)
    }
    draft.entries = dict(enumerate(map(entries.__getitem__, cells)))


def _assume(blocks: list[NexusBlock], drafts: list[Draft]) -> None:
    """Mark the ordered characters: all or none by default, and then as the starred or the first TYPESET says."""
    if any(
        re.search(r"(?i)\bdeftype\s*=\s*ord", command.text)
        for command in _commands(blocks, "ASSUMPTIONS", "OPTIONS")
    ):
        for draft in drafts:
            draft.order = "ordered"
    sets = sorted(
        _commands(blocks, "ASSUMPTIONS", "TYPESET"),
        key=lambda command: not command.text.lstrip().startswith("*"),
    )
    for part in sets[0].text.rpartition("=")[2].upper().split(",") if sets else ():
        kind, _, members = part.partition(":")
        for place in _members(" ".join(members.split()), len(drafts)):
            drafts[place].order = "ordered" if kind.strip() == "ORD" else "listed"


def _members(text: str, count: int) -> Iterator[int]:
    """The places, from 0, in a set such as "1 3-5 8-.\\2"."""
    text = text.replace(".", str(count)).replace("ALL", f"1-{count}")
    for first, last, step in re.findall(r"(\d{1,9})(?: ?- ?(\d{1,9}))?(?: ?\\ ?([1-9]\d{0,8}))?", text):
        yield from range(max(int(first), 1) - 1, min(int(last or first), count), int(step or 1))


def _annotate(
    blocks: list[NexusBlock], numbered: list[str], taxa: list[str], drafts: list[Draft]
) -> list[Help]:
    """Give the texts of the NOTES block to their characters and entries, and return those of the taxa."""
    helps, rows = [Help()] * len(taxa), {name: row for row, name in enumerate(taxa)}
    for words in (command.words("=") for command in _commands(blocks, "NOTES", "TEXT")):
        given = {
            a.text.upper(): b.text
            for a, sign, b in zip(words, words[1:], words[2:], strict=False)
            if sign.text == "="
        }
        text = " ".join(given.get("TEXT", "").replace("^n", " ").split())
        about = [
            rows[numbered[n]] for n in _members(given.get("TAXON", ""), len(numbered)) if numbered[n] in rows
        ]
        for draft in (
            drafts[n] for n in _members(given.get("CHARACTER", ""), len(drafts)) if "STATE" not in given
        ):
            draft.texts |= dict.fromkeys(about, text)
            draft.help = draft.help if "TAXON" in given else Help(text)
        for row in about if "CHARACTER" not in given else ():
            helps[row] = Help(text)
    return helps
