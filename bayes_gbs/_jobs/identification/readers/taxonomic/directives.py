"""The directives of a DELTA key, gathered from its files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from bayes_gbs._jobs.identification.readers.taxonomic.drafts import MAX_TEXT_BYTES
from bayes_gbs._jobs.identification.readers.taxonomic.passages import RECORD, Passage
from bayes_gbs._sheets.files import read_text
from bayes_gbs._sheets.foreign import start_of

_LISTS = ("CHARACTER LIST", "ITEM DESCRIPTIONS")
#: A file with none of these prepares another output, such as printed descriptions, and excludes only from that.
_OF_A_KEY = (*_LISTS, "CHARACTER TYPES", "NUMBER OF CHARACTERS", "TRANSLATE INTO INTKEY")
_CHOICES = ("INCLUDE CHARACTERS", "EXCLUDE CHARACTERS", "INCLUDE ITEMS", "EXCLUDE ITEMS")
_READ = (
    *_OF_A_KEY,
    *_CHOICES,
    *(f"CHARACTER {word}" for word in ("NOTES", "IMAGES", "RELIABILITIES", "WEIGHTS")),
    *(f"{word} CHARACTERS" for word in ("DEPENDENT", "INAPPLICABLE", "APPLICABLE")),
    *("NUMBERS OF STATES", "IMPLICIT VALUES", "ABSOLUTE ERROR", "PERCENT ERROR"),
    *("ITEM ABUNDANCES", "ITEM WEIGHTS", "TAXON IMAGES", "HEADING"),
)
#: Only the first three letters of each word count.
_PHRASES = "|".join("(" + r"\s+".join(f"{word[:3]}[A-Z]*" for word in one.split()) + ")" for one in _READ)
_DIRECTIVE = re.compile(rf"\*(?<!\S\*) ?(?:{_PHRASES}|(?P<other>(?:NO )?[A-Z]{{3,}}(?: [A-Z]{{2,}}){{0,3}}))")
#: Those that only check the data, size a program's memory, or lay out what it prints.
_WITHOUT_BEARING = re.compile(
    r"ALT|CHI|COM|DAT|DIS|EMP|END|ERR|FOR|HEA|IMA|IND|INS|INT|LIN|LIS|MAN|MAX|NO |OMI|OUT|OVE|PRI|REG|REP|SHO|SUB"
    r"|TRA|TYP|VOC|\w+ (?:FIL\w* AT|FOR\w* OUT|HEA|IMA|KEY|LIN|OUT|PAR|SUB)"
)
#: How the directives begin that have records of their own, such as headings.
_WITH_RECORDS = ("CHA", "ITE", "TAX", "IND", "TYP", "FOR", "KEY", "EMP", "STA", "SUB", "VOC", "ADD")
_FIRST = ("specs", "chars", "items", "cnotes", "cimages", "timages", "toint", "tokey")
_MOST_FILES = 1000


def directives_of(path: Path, encoding: str | None) -> tuple[dict[str, Passage], list[str]]:
    """The data of the first of each directive that is read, and the names of the others that could bear on a search.

    They are those of a folder; or of a file and, if that is no whole key, the files beside it.
    """
    files = {} if path.is_dir() else {path: list(_in_file(path, encoding))}
    if not set(_LISTS) <= set(dict(files.get(path, []))):
        files |= {file: list(_in_file(file, encoding)) for file in _files_at(path)}
    found: dict[str, Passage] = {}
    unused, names = [], {file.name.lower() for file in files}
    for file, directives in files.items():
        is_of_key = file == path or any(phrase in _OF_A_KEY for phrase, _ in directives)
        for phrase, data in directives:
            if phrase in _READ and phrase not in found and (is_of_key or phrase not in _CHOICES):
                found[phrase] = data
            elif phrase.startswith("INP"):  # Its file has been read if it lies beside the others.
                words = f"{phrase} {data.text}".split()
                unused += [] if words[-1].lower() in names else ["*" + " ".join(words)]
            elif not _WITHOUT_BEARING.match(phrase):
                is_second = phrase in found and found[phrase].path == file
                if is_second and phrase in _OF_A_KEY:
                    raise data.error(f"*{phrase} comes a second time; join the two")
                unused.append(f"{'a second ' if is_second else ''}*{phrase} in {file.name}")
    return found, unused


def _files_at(path: Path) -> list[Path]:
    """The files of directives in a folder or beside a file, with those of the usual names first."""
    files = [file for file in (path if path.is_dir() else path.parent).iterdir() if file.is_file()]
    rank = {name: place for place, name in enumerate(_FIRST)}
    files.sort(key=lambda file: (rank.get(file.name.lower().removesuffix(".txt"), len(rank)), file.name))
    return [
        file
        for file in files[:_MOST_FILES]
        if file != path and (file.name.lower() in _FIRST[:3] or re.match(r"\* ?[A-Z]{3}", start_of(file)))
    ]


def _in_file(path: Path, encoding: str | None) -> Iterator[tuple[str, Passage]]:
    """Each directive's name, in full if it is one that is read, and its data."""
    text = re.sub("[\x01-\x03\x1a]", " ", read_text(path, encoding, MAX_TEXT_BYTES))
    mask = re.sub(r"<[^<>/\n]*>", lambda comment: comment[0].replace("*", " "), text)
    before = ""
    for mark, data in Passage(path, text, 0, text, mask).after(_DIRECTIVE):
        phrase = mark["other"] or _READ[(mark.lastindex or 0) - 1]
        if phrase.startswith(_WITH_RECORDS):
            before = phrase
        elif before in _LISTS and RECORD.search(data.text):
            raise data.error(f"*{phrase} cuts short the *{before}; move it, or write it without its *")
        yield phrase, data
