"""Matrices of discrete characters in NEXUS (Maddison, Swofford and Maddison 1997).

commonnexus reads the tokens, the blocks and their settings. The rows are gathered here, since its own matrix merges
characters or taxa of one name, drops a row that is cut short, and knows no lines.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from commonnexus import Nexus
from commonnexus.blocks.characters import GAP
from commonnexus.tokenizer import TokenType

from bayes_gbs._formats.files import read_text
from bayes_gbs._formats.taxonomic.drafts import MAX_TEXT_BYTES, VOID, Draft, built, check_size
from bayes_gbs._keys.key import Entry, Help, Key, entry_of
from bayes_gbs._support.notation import key
from bayes_gbs._support.text import quoted

_CELL = re.compile(r"[({][^(){}]*[)}]|\S")


class _Word(NamedTuple):
    text: str
    line: int
    quoted: bool = False

    @property
    def name(self) -> str:
        return _name(self.text) if not self.quoted else " ".join(self.text.split())


def read(path: Path, encoding: str | None) -> Key:
    file = _File(path, read_text(path, encoding, MAX_TEXT_BYTES))
    block, notes = file.matrix_block()
    with file.blaming(block, "DIMENSIONS"):
        n_characters, n_taxa = int(block.DIMENSIONS.nchar), block.DIMENSIONS.ntax
    check_size(path, n_taxa or 1, n_characters)
    with file.blaming(block, "FORMAT"):
        form = block.matrix_format
    with file.blaming(block, "TAXLABELS"):
        listed, labels = block.get_taxlabels()
    declared = [_name(str(label)) for label in labels.values()]
    drafts, state_labels = _drafts(file, block, n_characters)
    matrix = _Matrix(file, block, form)
    taxa, rows = matrix.by_taxon(declared, n_taxa or listed, n_characters)
    check_size(path, len(taxa), n_characters)
    for place, draft in enumerate(drafts):
        _fill(draft, [row[place] for row in rows], form.symbols, state_labels.get(place, []))
    if lacking := [name for name in declared if name not in taxa]:
        notes.append(f"The matrix has no row for {len(lacking):,} of the taxa, such as {quoted(lacking[0])}.")
    _assume(file, drafts)
    return built(path, taxa, drafts, _annotate(file, declared or taxa, taxa, drafts), notes)


def _name(text: str) -> str:
    return " ".join(text.replace("_", " ").split())


class _File:
    def __init__(self, path: Path, text: str) -> None:
        self.path, rest = path, iter(text)
        try:
            self.nexus = Nexus(rest)
        except AssertionError:
            line = text.count("\n", 0, len(text) - len(list(rest))) + 1
            raise self.error(
                line, "a quotation mark stands within a word; put the whole word between quotes"
            ) from None
        first = text[: len(text) - len(text.lstrip())].count("\n") + 1
        starts = list(
            accumulate(
                (sum(own.text.count("\n") for own in command) for command in self.nexus), initial=first
            )
        )
        self._lines = {id(command): line for command, line in zip(self.nexus, starts, strict=False)}
        opened = None
        for command in self.nexus:
            if command.is_endblock and opened is None:
                raise self.error(
                    self.line(command), "this END has no BEGIN; look for a missing semicolon above"
                )
            if command.is_beginblock and opened is not None:
                break
            opened = command if command.is_beginblock else None if command.is_endblock else opened
        if opened is not None:
            raise self.error(
                self.line(opened),
                "this block has no END; the file is cut short, or a quotation mark or [ is left open "
                f"after line {starts[-1]}",
            )
        self.blocks = list(self.nexus.iter_blocks())

    def error(self, line: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")

    def line(self, command: Any) -> int:
        return next(iter(self.words(command)), _Word("", self._lines[id(command)])).line

    def words(self, command: Any, apart: str = "") -> list[_Word]:
        """Its name and the rest, without comments. Punctuation stays within words, but for that in ``apart``."""
        found: list[_Word] = []
        line, joins = self._lines[id(command)], False
        for token in command[:-1]:
            alone = token.type == TokenType.QWORD or (
                token.type == TokenType.PUNCTUATION and token.text in apart
            )
            if token.type == TokenType.WHITESPACE:
                joins = False
            elif token.type != TokenType.COMMENT:
                if joins and not alone:
                    found[-1] = found[-1]._replace(text=found[-1].text + token.text)
                else:
                    found.append(_Word(token.text, line, token.type == TokenType.QWORD))
                joins = not alone
            line += token.text.count("\n")
        return found

    def commands(self, block_names: tuple[str, ...], name: str, apart: str) -> Iterator[list[_Word]]:
        for block in self.blocks:
            if block.name in block_names:
                yield from (self.words(own, apart)[1:] for own in block if own.name == name)

    @contextmanager
    def blaming(self, block: Any, name: str) -> Iterator[None]:
        """commonnexus meets damage with whatever error arises, and with no place."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Of repeated names, which are told apart later.
                yield
        except Exception as error:
            command = next((own for own in block if own.name == name), None)
            why = f"{name} is missing" if command is None else f"{name} cannot be read ({quoted(error)})"
            raise self.error(self.line(command or block[0]), f"{why}; correct it") from None

    def matrix_block(self) -> tuple[Any, list[str]]:
        """The first block of standard characters, or else of any discrete ones."""
        blocks = [block for block in self.blocks if block.name in ("DATA", "CHARACTERS")]
        kinds = []
        for block in blocks:
            words = [
                word.text.upper() for own in block if own.name == "FORMAT" for word in self.words(own, "=")
            ]
            kinds.append(
                "".join(words[words.index("DATATYPE") + 2 :][:1]) if "DATATYPE" in words else "STANDARD"
            )
        usable = [place for place, kind in enumerate(kinds) if kind != "CONTINUOUS"]
        if not usable:
            has = "only continuous characters" if blocks else "no CHARACTERS or DATA block"
            raise ValueError(
                f"{self.path} has {has}; a key needs a matrix of states, or a table of measurements as CSV"
            )
        block = blocks[min(usable, key=lambda place: kinds[place] != "STANDARD")]
        return block, [
            f"Of {len(blocks)} blocks of characters, only that on line {self.line(block[0])} was read."
        ] * (len(blocks) > 1)


def _drafts(file: _File, block: Any, count: int) -> tuple[list[Draft], dict[int, list[str]]]:
    drafts, states = [Draft(f"character {number + 1}") for number in range(count)], {}
    for command in ("CHARLABELS", "STATELABELS", "CHARSTATELABELS"):
        with file.blaming(block, command):
            for own in payload.characters if (payload := getattr(block, command)) else ():
                if not 1 <= own.number <= count:
                    raise ValueError(f"there is no character {own.number}")
                drafts[own.number - 1].name = _name(own.name or "") or drafts[own.number - 1].name
                if own.states:
                    states[own.number - 1] = [_name(getattr(label, "text", label)) for label in own.states]
    return drafts, states


class _Matrix:
    def __init__(self, file: _File, block: Any, form: Any) -> None:
        self.file, self.form = file, form
        command = next((own for own in block if own.name == "MATRIX"), None)
        if command is None:
            raise file.error(file.line(block[0]), "this block has no MATRIX; add it")
        self.line, self.words = file.line(command), file.words(command)[1:]
        self._read: dict[str, Any] = {}

    def by_taxon(
        self, declared: list[str], n_taxa: int | None, n_characters: int
    ) -> tuple[list[str], list[list[Any]]]:
        """The taxa, and each one's entries as sets of symbols."""
        if not n_taxa and (self.form.transpose or self.form.labels is False):
            raise self.file.error(
                self.line, "a matrix without its taxa's names needs NTAX; add it to DIMENSIONS"
            )
        height, width = (n_characters, n_taxa or 0) if self.form.transpose else (n_taxa, n_characters)
        labels, rows = self._rows(height, width)
        if self.form.transpose or self.form.labels is False or not declared or len(rows) > len(declared):
            self._check_height(height, len(rows))
        if self.form.transpose or self.form.labels is False:
            rows = [list(row) for row in zip(*rows, strict=True)] if self.form.transpose else rows
            return (
                declared if len(declared) == len(rows) else [f"taxon {n + 1}" for n in range(len(rows))]
            ), rows
        known = {str(number): name for number, name in enumerate(declared, 1)} | {
            key(name): name for name in declared
        }
        for label in labels if declared else ():
            if key(_name(label.text)) not in known:
                raise self.file.error(
                    label.line, f"{quoted(label.name)} is not among the TAXLABELS; correct either"
                )
        return [known.get(key(_name(label.text)), _name(label.text)) for label in labels], rows

    def _check_height(self, declared: int | None, found: int) -> None:
        if declared and declared != found:
            raise self.file.error(
                self.line, f"the matrix has {found} rows, and DIMENSIONS says {declared}; correct either"
            )

    def _rows(self, height: int | None, width: int) -> tuple[list[_Word], list[list[Any]]]:
        labels: list[_Word] = []
        rows: list[list[Any]] = []
        places: dict[Any, int] = {}
        at = n_parts = 0
        while at < len(self.words):
            label, named = self.words[at], self.form.labels is not False
            identity = (
                (key(label.name) if named else n_parts % (height or 1)) if self.form.interleave else n_parts
            )
            if (place := places.setdefault(identity, len(rows))) == len(rows):
                labels.append(label)
                rows.append([])
            row, at, n_parts, text = rows[place], at + named, n_parts + 1, ""
            while at < len(self.words) and (
                self.words[at].line == label.line if self.form.interleave else len(row) < width
            ):
                text, at = text + self.words[at].text, at + 1
                if len(re.findall("[({]", text)) <= len(re.findall("[)}]", text)) or len(text) > width + 1000:
                    for cell in _CELL.findall(text):
                        row.append(
                            self._entry(cell, rows[0], len(row), label, self.words[at - 1].line, width)
                        )
                    text = ""
            if text or len(row) > width or (len(row) < width and not self.form.interleave):
                raise self._misfit(label, len(row), width)
        for label, row in zip(labels, rows, strict=True):
            if len(row) != width:
                raise self._misfit(label, len(row), width)
        return labels, rows

    def _misfit(self, label: _Word, found: int, width: int) -> ValueError:
        return self.file.error(
            label.line,
            f"{quoted(label.name)} has {found} entries where DIMENSIONS says {width}; correct either",
        )

    def _entry(self, cell: str, first: list[Any], place: int, label: _Word, line: int, width: int) -> Any:
        if cell == self.form.matchchar and place < len(first):
            return first[place]
        if cell not in self._read:
            symbols: set[Any] = set()
            for symbol in re.sub(r"[\s,]", "", cell[1:-1]) if len(cell) > 1 else cell:
                try:
                    resolved = self.form.resolve_symbols(symbol, 0, None)
                except AssertionError:
                    resolved = symbol
                symbols |= (
                    {GAP if own == "-" else own for own in resolved}
                    if isinstance(resolved, set | tuple)
                    else {resolved}
                )
            allowed = {None, GAP, "-", *self.form.symbols, *("0123456789" * self.form.lax_symbols)}
            if not symbols or not symbols <= allowed:
                if line > label.line:
                    raise self._misfit(label, place, width)
                raise self.file.error(
                    line, f"{quoted(cell)} in {quoted(label.name)} is none of the SYMBOLS; correct either"
                )
            self._read[cell] = frozenset(
                GAP if own == "-" and own not in self.form.symbols else own for own in symbols
            )
        return self._read[cell]


def _fill(draft: Draft, cells: list[frozenset[Any]], symbols: list[str], labels: list[str]) -> None:
    """Its states are those that have a label or a taxon."""
    used = {symbol for cell in set(cells) for symbol in cell} - {None, GAP}
    symbols = list(dict.fromkeys([*symbols, *sorted({*"0123456789"} if used - set(symbols) else ())]))
    named = dict(zip(symbols, labels, strict=False))
    numbers = {symbol: n for n, symbol in enumerate(own for own in symbols if own in used or named.get(own))}
    draft.states = [named.get(symbol) or symbol for symbol in numbers]
    draft.spellings = dict(numbers)
    entries: dict[frozenset[Any], Entry] = {
        cell: () if None in cell else entry_of([numbers.get(symbol, VOID) for symbol in cell])
        for cell in set(cells)
    }
    draft.entries = dict(enumerate(map(entries.__getitem__, cells)))


def _assume(file: _File, drafts: list[Draft]) -> None:
    """Which characters are ordered: all or none by default, and then as the TYPESET with a star, or the first, says."""
    blocks = ("ASSUMPTIONS",)
    for words in file.commands(blocks, "OPTIONS", "="):
        if "DEFTYPE = ORD" in " ".join(word.text.upper() for word in words):
            for draft in drafts:
                draft.order = "ordered"
    sets = sorted(file.commands(blocks, "TYPESET", "=*"), key=lambda words: not words or words[0].text != "*")
    for words in sets[:1]:
        text = " ".join(word.text for word in words).rpartition("=")[2].upper()
        for kind, members in re.findall(r"(\w+) ?: ?([^,:]*)", text):
            for place in _members(members, len(drafts)):
                drafts[place].order = "ordered" if kind == "ORD" else "listed"


def _members(text: str, count: int) -> Iterator[int]:
    """The places, from 0, in a set such as "1 3-5 8-.\\2"."""
    text = text.replace(".", str(count)).replace("ALL", f"1-{count}")
    for first, last, step in re.findall(r"(\d{1,9})(?: ?- ?(\d{1,9}))?(?: ?\\ ?([1-9]\d{0,8}))?", text):
        yield from range(max(int(first), 1) - 1, min(int(last or first), count), int(step or 1))


def _annotate(file: _File, numbered: list[str], taxa: list[str], drafts: list[Draft]) -> list[Help]:
    """Give the texts of the NOTES block to their characters and entries, and return those of the taxa."""
    helps, rows = [Help()] * len(taxa), {name: row for row, name in enumerate(taxa)}
    for words in file.commands(("NOTES",), "TEXT", "="):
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
