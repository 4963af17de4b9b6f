"""Blocks of characters in NEXUS (Maddison, Swofford and Maddison 1997), joined by the names of their taxa."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from bayes_gbs._jobs.identification.keys.key import Entry, Help, Key
from bayes_gbs._jobs.identification.readers.taxonomic.assumptions import Matrix, annotate
from bayes_gbs._jobs.identification.readers.taxonomic.blocks import NexusBlock, Word, blocks_of, linked
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import VOID, Draft, KeyBuilder
from bayes_gbs._jobs.identification.readers.taxonomic.matrix import Format, datatype_of, rows_of
from bayes_gbs._sheets.sheet import told_apart
from bayes_gbs._support.notation import key
from bayes_gbs._support.text import quoted

_QUOTE = "put quotation marks around each label that has a space, a comma or a slash"
#: The lowest ranks first among the blocks. Any other type is that of sequences.
_RANKS, _SEQUENCE = {"STANDARD": 0, "RESTRICTION": 0, "CONTINUOUS": 2}, 1


def read(path: Path, encoding: str | None) -> Key:
    builder, blocks = KeyBuilder(path), blocks_of(path, encoding)
    with_matrix = [block for block in blocks if block.name in ("DATA", "CHARACTERS")]
    if not with_matrix:
        raise ValueError(f"{path} has no CHARACTERS or DATA block; a key needs a matrix of characters")
    first = min(with_matrix, key=_rank)
    matrices: dict[NexusBlock, Matrix] = {}
    rows: dict[str, int] = {}
    taxa: dict[int, str] = {}
    for number, block in sorted(enumerate(with_matrix, 1), key=lambda numbered: numbered[1] is not first):
        source = linked(blocks, block, ("TAXA",), block.said("LINK").get("TAXA", "")) or block
        declared = [word.name for word in block.find("TAXLABELS").words() or source.find("TAXLABELS").words()]
        with nullcontext() if block is first else builder.optional(block.find("MATRIX").place):
            names, drafts, columns = _characters(builder, block, declared)
            places = [rows.setdefault(name, len(rows)) for name in told_apart(list(map(key, names)))]
            taxa = dict(zip(places, names, strict=True)) | taxa
            is_asked = _rank(first) == _SEQUENCE or _rank(block) != _SEQUENCE
            suffix = "" if block is first else f" ({block.title or f'block {number}'})"
            for place, (draft, column) in enumerate(zip(drafts, columns, strict=True), 1):
                draft.name = draft.name or f"character {place}{suffix}"
                draft.entries = dict(zip(places, column, strict=True))
                draft.ask = is_asked
            matrices[block] = Matrix(declared or names, drafts, {})
            builder.drafts += drafts
    builder.taxa, builder.helps = [taxa[row] for row in range(len(taxa))], [Help()] * len(taxa)
    builder.check_size(len(taxa), len(builder.drafts))
    lacking = (name for matrix in matrices.values() for name in matrix.taxa if key(name) not in rows)
    builder.note("Left out, since no matrix has a row for them: {}.", lacking)
    annotate(builder, blocks, matrices, rows)
    return builder.built()


def _rank(block: NexusBlock) -> int:
    return _RANKS.get(datatype_of(block.find("FORMAT")), _SEQUENCE)


def _characters(
    builder: KeyBuilder, block: NexusBlock, declared: list[str]
) -> tuple[list[str], list[Draft], list[Sequence[Entry]]]:
    """A block's taxa, its characters, and the entries of each character."""
    form, size, command = Format(block.find("FORMAT")), block.said("DIMENSIONS"), block.find("MATRIX")
    if not command.text.strip():
        raise command.error("this block has no MATRIX; add it, or look for a missing semicolon before it")
    counts = size.get("NTAX", str(len(declared))).rstrip(","), size.get("NCHAR", "").rstrip(",")
    if not re.fullmatch(r"\d{1,9} 0*[1-9]\d{0,8}", " ".join(counts)):
        raise block.find("DIMENSIONS").error("DIMENSIONS cannot be read; write it like NTAX=3 NCHAR=12")
    n_taxa, n_characters = map(int, counts)
    builder.check_size(n_taxa, n_characters)
    is_nameless = form.transposed or not form.labelled
    if is_nameless and (not n_taxa or len(declared) not in (0, n_taxa)):
        raise command.error("a matrix without its taxa's names needs an NTAX that counts all the TAXLABELS")
    names, labels = _labels(block, n_characters)
    surplus = (label for states in labels for label in states[len(form.symbols) :] if label)
    builder.note(f"Not used, for lack of SYMBOLS: the labels {{}}; {_QUOTE}.", surplus)
    height, width = (n_characters, n_taxa) if form.transposed else (n_taxa, n_characters)
    rows = rows_of(command, form, height, width, labels, builder.notes)
    if len(rows) < height and (is_nameless or height != len(declared)):
        raise command.error(f"the matrix has {len(rows)} rows, and DIMENSIONS says {height}; correct either")
    entries = [row for _, row in rows]
    columns: list[Sequence[Entry]] = list(entries if form.transposed else zip(*entries, strict=True))
    if form.transposed and form.labelled:
        places = {key(name): place for place, name in enumerate(names)}
        for place, (word, _) in enumerate(rows):
            if key(word.name) in places and key(word.name) != key(names[place]):
                raise command.error(f"{quoted(word.name)} is not in its labels' order; move it", word.line)
            names[place] = names[place] or ("" if word.text.isdecimal() else word.name)
    drafts = [Draft(name) for name in names]
    for place, draft in enumerate(drafts) if not form.is_continuous else ():
        columns[place] = _with_states(draft, columns[place], form.symbols, labels[place])
    if is_nameless:
        return declared or [f"taxon {number + 1}" for number in range(n_taxa)], drafts, columns
    return _taxa(block, [word for word, _ in rows], declared), drafts, columns


def _taxa(block: NexusBlock, words: list[Word], declared: list[str]) -> list[str]:
    """The taxa that these words name or number. Only a block that defines its own may go beyond ``declared``."""
    known = {str(n): name for n, name in enumerate(declared, 1)} | {key(name): name for name in declared}
    may_add = not declared or block.name == "DATA" or "NEWTAXA" in block.said("DIMENSIONS")
    for word in words:
        if key(word.name) not in known and not may_add:
            raise block.begin.error(f"{quoted(word.name)} is not among the TAXLABELS; add it", word.line)
    return [known.get(key(word.name), word.name) for word in words]


def _labels(block: NexusBlock, count: int) -> tuple[list[str], list[list[str]]]:
    """The name of each character, and the labels of its states. A word ends only at a space or a separator."""
    names = [word.name for word in block.find("CHARLABELS").words()]
    if len(names) > count:
        raise block.find("CHARLABELS").error(f"there are labels for over {count} characters; {_QUOTE}")
    names, labels = names + [""] * (count - len(names)), [list[str]() for _ in range(count)]
    for command in (block.find("STATELABELS"), block.find("CHARSTATELABELS")):
        for first, *words in command.lists():
            if not re.fullmatch(r"\d{1,9}", first.text) or not 0 <= (place := int(first.text) - 1) < count:
                raise command.error(f"{quoted(first.text)} is no character's number; {_QUOTE}", first.line)
            if command.name == "CHARSTATELABELS" and words:
                if words[0].text != "/":
                    names[place] = words.pop(0).name or names[place]
                if words and words.pop(0).text != "/":
                    raise command.error(f"a / must follow the name {place + 1}; {_QUOTE}", first.line)
            if any(word.text in ("<", ">", "/") for word in words):
                raise command.error(f"the labels of {place + 1} have a lone <, > or /; {_QUOTE}", first.line)
            labels[place] = [word.name for word in words] or labels[place]
    return names, labels


def _with_states(draft: Draft, entries: Sequence[Any], symbols: list[str], labels: list[str]) -> list[Entry]:
    """Give a draft those states that have a label or a taxon, and return its entries with them renumbered."""
    named = {state: label for state, label in enumerate(labels[: len(symbols)]) if label}
    kept = sorted(set(named).union(*set(entries)) - {VOID})
    draft.states = [named.get(state, symbols[state]) for state in kept]
    draft.spellings = {symbols[state]: number for number, state in enumerate(kept)}
    places = {VOID: VOID} | {state: place for place, state in enumerate(kept)}
    renumbered = {entry: tuple(places[state] for state in entry) for entry in set(entries)}
    return [renumbered[entry] for entry in entries]
