"""The syntax of DELTA's text, which has nested <comments> and marks of RTF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from striprtf.striprtf import rtf_to_text

from bayes_gbs._jobs.identification.readers.taxonomic.drafts import MAX_NESTING
from bayes_gbs._support.text import quoted

#: What stands in a mask for each character of a comment, and in a text for a comment's brackets.
HIDDEN, OPENING, CLOSING = "\x01", "\x02", "\x03"
RECORD, _END = re.compile(r"\n[ \t]*#[^\n]*/(?=\s)"), re.compile(r"/(?=\s|$)")
_HASH, _STATE = re.compile(r"#(?<!\S#)"), re.compile(r"/\s+\d+\.\s")
_SYNTAX = re.compile(rf"[<>]|{_HASH.pattern}|{_END.pattern}")
#: In names, a comment opens after a space, a bracket, a mark of RTF or a number's label. "few (<3)" has none.
_DELIMITER = re.compile(r"(?<![^\s<>{}#])<|(?<=\d\.)<|>(?![\w=]|\.\d)")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
#: The commonest marks of RTF, for which the library is slow.
_EMPHASIS = re.compile(r"\\(?:[bi]0?|sub|super|nosupersub)\{\}")


class Passage(NamedTuple):
    """The ``text`` from ``start`` in a file's ``source``. Its ``mask`` hides comments, where nothing is syntax."""

    path: Path
    source: str
    start: int
    text: str
    mask: str

    @property
    def where(self) -> str:
        """The file, and the line of the first word."""
        start = self.start + (len(self.text) - len(self.text.lstrip()) if self.text.strip() else 0)
        return f"{self.path}, line {self.source.count(chr(10), 0, start) + 1}"

    @property
    def written(self) -> str:
        return self.source[self.start : self.start + len(self.text)]

    @property
    def bare(self) -> str:
        """The text on one line, without comments or RTF."""
        return re.sub(r" ([,;:.])(?!\S)", r"\1", readable(self.mask.replace(HIDDEN, "")))

    def error(self, message: str, start: int = 0) -> ValueError:
        return ValueError(f"{self.part(start).where}: {message}")

    def part(self, start: int, end: int | None = None) -> Passage:
        return Passage(self.path, self.source, self.start + start, self.text[start:end], self.mask[start:end])

    def after(self, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], Passage]]:
        """Each match outside the comments, with what follows it up to the next."""
        marks = list(pattern.finditer(self.mask))
        for mark, following in zip_longest(marks, marks[1:]):
            yield mark, self.part(mark.end(), following and following.start())

    def records(self) -> list[Passage]:
        """The text after each #."""
        if stray := re.match(rf"[\s{HIDDEN}]*+[^#]", self.mask):
            raise self.error("a # is missing before this text", stray.end() - 1)
        return [record for _, record in self.after(_HASH)]

    def named(self, what: str) -> tuple[Passage, Passage]:
        """The text before the slash that ends ``what``, and that after it."""
        if not (slash := _END.search(self.mask)):
            raise self.error(f"{what} does not end in /; add it")
        return self.part(0, slash.start()), self.part(slash.end())

    def fields(self, pattern: str, example: str) -> Iterator[tuple[Passage, re.Match[str]]]:
        """Each word of a list such as "1,TE 2-4,RN", and its match."""
        for word in re.finditer(rf"[^\s{HIDDEN}]+", self.mask):
            if not (match := re.fullmatch(pattern, word[0])):
                raise self.error(f"{quoted(word[0])} cannot be read; write it like {example}", word.start())
            yield self.part(*word.span()), match

    def numbers(self, text: str, count: int, what: str = "there is no character") -> range:
        """The numbers in "3" or "3-5", counted from 0. They must lie from 1 to ``count``."""
        ends = _RANGE.fullmatch(text)
        if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]) <= count:
            others = f"only 1 to {count}" if count else "nor any other"
            raise self.error(f"{what} {quoted(text)}, {others}")
        return range(int(ends[1]) - 1, int(ends[2] or ends[1]))

    def marked(self, phrase: str) -> Passage:
        """The data of the directive ``phrase``, with its comments hidden in the mask and delimited in the text."""
        is_name = is_list = phrase == "CHARACTER LIST"
        text, mask, depth, start = list(self.text), list(self.text), 0, 0
        for mark in _SYNTAX.finditer(self.text):
            if mark[0] in "#/":
                is_name = is_name if depth or is_list else mark[0] == "#" and phrase != "CHARACTER IMAGES"
            elif is_name and not _DELIMITER.match(self.text, mark.start()):
                continue
            elif mark[0] == "<":
                text[mark.start()], start, depth = OPENING, start if depth else mark.start(), depth + 1
                if depth > MAX_NESTING:
                    raise self.error(f"comments lie more than {MAX_NESTING} deep; close them", start)
            elif depth:
                comment = self.text[start : mark.end()]
                if depth == 1 and (RECORD.search(comment) or (is_list and _STATE.search(comment))):
                    break  # This > lies in a later record or state, and is not the comment's own.
                text[mark.start()], depth = CLOSING, depth - 1
                mask[start : mark.end()] = HIDDEN * len(comment)
        if depth:
            comment = quoted(self.text[start : start + 30])
            raise self.error(f"the comment {comment} is never closed; add its >, or write 'less than'", start)
        return self._replace(text="".join(text), mask="".join(mask))


@lru_cache(4096)
def readable(text: str) -> str:
    """The text on one line and without RTF, with comments in round brackets and those within them left out."""
    if OPENING in text:
        parts, depth = [], 0
        for part in re.split(f"([{OPENING}{CLOSING}])", text):
            depth += part == OPENING
            if depth <= 1:
                parts.append({OPENING: "(", CLOSING: ")"}.get(part, part))
            depth -= part == CLOSING
        text = re.sub(r"\(\s*\)", "", "".join(parts))
    text = _EMPHASIS.sub("", " ".join(text.split()))
    if "\\" in text:
        with suppress(ValueError, OverflowError):  # Damaged marks stay as they are.
            text = rtf_to_text(f"{{{text}}}", errors="replace")
    return " ".join(text.split()).replace("( ", "(").replace(" )", ")")
