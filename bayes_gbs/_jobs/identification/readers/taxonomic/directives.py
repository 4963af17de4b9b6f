"""The syntax of DELTA: files of directives, whose text has nested <comments> and marks of RTF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from striprtf.striprtf import rtf_to_text

from bayes_gbs._jobs.identification.readers.taxonomic.drafts import MAX_NESTING, MAX_TEXT_BYTES
from bayes_gbs._sheets.files import read_text
from bayes_gbs._sheets.foreign import start_of
from bayes_gbs._support.text import quoted

#: Only the first three letters of each word count. Other directives say how to print a key, and are passed over.
_PHRASES = [
    "CHARACTER LIST",
    "CHARACTER TYPES",
    "CHARACTER NOTES",
    "CHARACTER IMAGES",
    "CHARACTER RELIABILITIES",
    "NUMBER OF CHARACTERS",
    "NUMBERS OF STATES",
    "IMPLICIT VALUES",
    "DEPENDENT CHARACTERS",
    "INAPPLICABLE CHARACTERS",
    "APPLICABLE CHARACTERS",
    "ITEM DESCRIPTIONS",
    "ITEM ABUNDANCES",
    "TAXON IMAGES",
]
_USED = "|".join(
    "(" + r"\s+".join(f"{word[:3]}[A-Z]*" for word in phrase.split()) + ")" for phrase in _PHRASES
)
#: Any directive can begin a line, and those that are known can stand after a space too.
_DIRECTIVE = re.compile(rf"\*(?<!\S\*) ?(?:{_USED}|(?P<other>[A-Z]{{3}}))")
_PASSED_OVER = ("MAX", "DAT", "MAN", "END", "KEY")
#: How the directives begin that have records of their own, such as headings.
_WITH_RECORDS = ("CHA", "ITE", "TAX", "IND", "TYP", "FOR", "KEY", "EMP", "STA", "SUB", "VOC")
_RECORD = re.compile(r"\n[ \t]*#[^\n]*/(?=\s)")
_EMPHASIS = re.compile(r"\\(?:[bi]0?|sub|super|nosupersub)\{\}")
_FIRST = ("specs", "chars", "items", "cnotes", "cimages", "timages", "toint", "tokey")
_MOST_FILES = 1000
#: What stands in a mask for each character of a comment.
HIDDEN = "\x01"


@dataclass(frozen=True)
class Directive:
    """The data of one directive, which begin on ``line`` of their file."""

    path: Path
    line: int
    text: str

    def where(self, offset: int = 0) -> str:
        return f"{self.path}, line {self.line + self.text.count(chr(10), 0, offset)}"

    def error(self, offset: int, message: str) -> ValueError:
        return ValueError(f"{self.where(offset)}: {message}")

    @cached_property
    def mask(self) -> str:
        """The text with its comments hidden, so that nothing within them is taken for syntax."""
        parts, depth, start, end = [], 0, 0, 0
        for bracket in re.finditer("[<>]", self.text):
            if bracket[0] == "<":
                start, depth = start if depth else bracket.start(), depth + 1
                if depth > MAX_NESTING:
                    raise self.error(
                        start, f"comments lie more than {MAX_NESTING} deep, the limit; close them"
                    )
            elif depth and (depth := depth - 1) == 0:
                if _RECORD.search(self.text, start, bracket.end()):  # A stray > further on has closed it.
                    depth = 1
                    break
                parts += [self.text[end:start], HIDDEN * (bracket.end() - start)]
                end = bracket.end()
        if depth:
            raise self.error(
                start, f"the comment {quoted(self.text[start : start + 30])} is never closed; add its >"
            )
        return "".join(parts) + self.text[end:]

    def records(self) -> Iterator[tuple[int, int]]:
        """Where the text after each # starts and ends."""
        starts = [mark.end() for mark in re.finditer(r"#(?<!\S#)", self.mask)]
        if stray := re.search(rf"[^\s{HIDDEN}]", self.mask[: starts[0] - 1 if starts else None]):
            raise self.error(stray.start(), "a # is missing before this text")
        return zip(starts, [start - 1 for start in starts[1:]] + [len(self.text)], strict=False)

    def fields(self, pattern: str, example: str) -> Iterator[tuple[int, re.Match[str]]]:
        """Each word of a list such as "1,TE 2-4,RN", and its offset."""
        for word in re.finditer(r"\S+", self.mask.replace(HIDDEN, " ")):
            if not (match := re.fullmatch(pattern, word[0])):
                raise self.error(word.start(), f"{quoted(word[0])} cannot be read; write it like {example}")
            yield word.start(), match


def directives_of(path: Path, encoding: str | None) -> dict[str, Directive]:
    """The first of each directive in a folder; or in a file and, if that is no whole key, the files beside it."""
    found = {} if path.is_dir() else _in_file(path, encoding)
    if {"CHARACTER LIST", "ITEM DESCRIPTIONS"} <= set(found):
        return found
    files = [
        file for file in (path if path.is_dir() else path.parent).iterdir() if file.is_file() and file != path
    ]
    rank = {name: place for place, name in enumerate(_FIRST)}
    files.sort(key=lambda file: (rank.get(file.name.lower().removesuffix(".txt"), len(rank)), file.name))
    for file in files[:_MOST_FILES]:
        if file.name.lower() in _FIRST[:3] or re.match(r"\* ?[A-Z]{3}", start_of(file)):
            found = _in_file(file, encoding) | found
    return found


def _in_file(path: Path, encoding: str | None) -> dict[str, Directive]:
    text = read_text(path, encoding, MAX_TEXT_BYTES).replace(HIDDEN, " ").rstrip("\x1a\n")
    marks = [
        mark
        for mark in _DIRECTIVE.finditer(text)
        if mark["other"] in (None, *_PASSED_OVER)
        or not text[max(mark.start() - 80, 0) : mark.start()].rpartition("\n")[2].strip()
    ]
    found, before = {}, None
    line, counted = 1, 0
    for mark, data in between(marks, text):
        line, counted = line + text.count("\n", counted, mark.end()), mark.end()
        directive = Directive(path, line, data)
        phrase = None if mark["other"] else _PHRASES[(mark.lastindex or 0) - 1]
        if phrase in found:
            raise directive.error(0, f"*{phrase} comes a second time; join the two")
        if phrase:
            found[phrase], before = directive, phrase
        elif mark["other"] in _WITH_RECORDS:
            before = None
        elif before in ("CHARACTER LIST", "ITEM DESCRIPTIONS") and _RECORD.search(directive.text):
            raise directive.error(
                0, f"this directive cuts short the *{before}; move it, or put its text in <>"
            )
        elif mark["other"] == "HEA":  # Each file may have one, for what it prints.
            found.setdefault("HEADING", directive)
    return found


def between(marks: list[re.Match[str]], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each mark in a text, with what follows it up to the next."""
    for mark, following in zip_longest(marks, marks[1:]):
        yield mark, text[mark.end() : following and following.start()]


def readable(text: str) -> str:
    """The text on one line and without RTF, with comments in round brackets and those within them left out."""
    if "<" in text:
        parts, depth = [], 0
        for part in re.split("([<>])", text):
            depth += part == "<"
            if depth <= 1:
                parts.append({"<": "(", ">": ")"}.get(part, part) if depth else part)
            depth -= part == ">" and depth > 0
        text = re.sub(r"\(\s*\)", "", "".join(parts))
    return without_rtf(text).replace("( ", "(").replace(" )", ")")


def without_rtf(text: str) -> str:
    # These are by far the commonest marks, and the library is slow.
    text = _EMPHASIS.sub("", " ".join(text.split()))
    if "\\" in text:
        with suppress(ValueError, OverflowError):  # Damaged marks stay as they are.
            text = rtf_to_text(f"{{{text}}}", errors="replace")
    return " ".join(text.split())
