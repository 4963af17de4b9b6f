"""How people write cells and answers: yes and no, unknown, several states, numbers and ranges."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

YES, NO, INAPPLICABLE = "yes", "no", "n/a"

_YES = set("yes y true t 1 +1 1.0 1,0 1.00 + x present ✓ ✔ ✅ ☑".split())
_NO = set("no n false f 0 -1 0.0 0,0 0.00 -1.0 - – absent ✗ ✘ ❌ ☐".split())
#: In other languages these stay states, and are shown as they were written.
_FOREIGN_YES = set("sí si sì sim oui ja tak да wahr waar vrai vero verdadero".split())
_FOREIGN_NO = set("non não nein nee nej nei nie нет falsch onwaar faux falso".split())
_UNKNOWN = {"?", "??", "unknown", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_INAPPLICABLE = {INAPPLICABLE, "n.a.", "inapplicable", "not applicable"}
_GAPS = _UNKNOWN | _INAPPLICABLE
#: Missing values as programs write them. In a column of words they could be real states, and stay so.
MISSING = frozenset({"na", "nan", "null"})

NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
_SPAN = re.compile(rf"({NUMBER})(?:\s*(?:\.{{2,3}}|[-–—…]|to)\s*({NUMBER}))?")
_COMMA_NUMBER = re.compile(r"(?<![\d.,])\d[\d.]*(?:,\d+)+(?:\.\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_POINT_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?!\d)")
_SPACE_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[ '’]\d{3})+(?!\d)")
_TIGHT_LIST = re.compile(r"\[[+-]?[\d.]+(?:,[+-]?[\d.]+)+\]")
#: What stands between the ends of a range of states.
TO = re.compile(r" ?(?:[-–—]|\.\.|\bto\b) ?")
LONGEST_NUMERIC_CELL = 400
#: Larger numbers are text. An answer may lie further out than any cell.
LARGEST_CELL, LARGEST_ANSWER = 1e50, 1e100

Span = tuple[float, float]
#: "n/a" among spans. It is one object, so that it equals itself.
NO_SPAN = (math.nan, math.nan)


def key(text: str) -> str:
    """What two spellings share if they differ only in case, spacing or Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\ufe0f", "")
    return " ".join(text.casefold().split())


def yes_or_no(text: str) -> bool | None:
    """True for a spelling of yes, False for one of no, None for anything else."""
    word = key(text)
    return True if word in _YES else False if word in _NO else None


def truth(text: str) -> bool | None:
    """`yes_or_no`, in more languages."""
    word = key(text)
    return True if word in _FOREIGN_YES else False if word in _FOREIGN_NO else yes_or_no(word)


def unaccented(text: str) -> str:
    """The text without the accents of Latin letters. On n, and in other scripts, such marks make another letter."""
    if text.isascii():
        return text
    return re.sub("(?<=[a-mo-zA-MO-Z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))


def stem(text: str) -> str:
    """The `key` without a full stop after its last letter."""
    word = key(text)
    return word.removesuffix(".") if word[-2:-1].isalpha() else word


def loosely(word: str) -> str:
    """The `stem` without its accents."""
    return unaccented(stem(word))


def is_unknown(text: str) -> bool:
    return key(text) in _UNKNOWN


def is_inapplicable(text: str) -> bool:
    return key(text) in _INAPPLICABLE


def is_gap(text: str) -> bool:
    """Whether a cell is blank, unknown or inapplicable."""
    return not text or (not text[0].isdigit() and key(text) in _GAPS)  # There may be millions of numbers.


def alternatives(text: str) -> list[str]:
    """The states of ``a|b`` or ``[a, b]``; any other text is one state."""
    parts = re.split("[,;|]", text[1:-1]) if _bracketed(text) else text.split("|")
    return [part.strip() for part in parts if part.strip()]


def between(text: str, states: Sequence[str], *, circular: bool) -> list[str] | None:
    """The states of a range such as "yellow-red", in the order given; None if it is no range of these."""
    places = {key(state): place for place, state in enumerate(states)}
    for dash in TO.finditer(text[:LONGEST_NUMERIC_CELL]):
        first, last = places.get(key(text[: dash.start()])), places.get(key(text[dash.end() :]))
        if first is not None and last is not None:
            if circular and last < first:
                return [*states[first:], *states[: last + 1]]
            return list(states[min(first, last) : max(first, last) + 1])
    return None


def is_yes_no_column(words: Iterable[str]) -> bool:
    """Whether these keys all mean yes or no, and are not letter codes or numbers that happen to look so."""
    words = set(words)
    if not words <= _YES | _NO:
        return False
    if all(len(word) == 1 and word.isalpha() for word in words):
        return len(words & _YES) <= 1 and len(words & _NO) <= 1
    signs = {word.partition(".")[0] for word in words}
    return not {"0", "-1"} <= signs <= {"0", "-1", "1", "+1"} and not {"+", "-", "0"} <= words


def spans(text: str, decimal: str, largest: float = LARGEST_CELL) -> list[Span] | None:
    """The numbers and ranges in a cell, each as (low, high), "n/a" as a pair of NaN; None for other text.

    ``[10, 20]`` is a range, and ``[1, 3, 5]`` and ``10|20`` are alternatives.
    """
    if len(text) > LONGEST_NUMERIC_CELL:
        return None
    # This is by far the commonest, and there may be millions.
    if decimal == "." and (match := _SPAN.fullmatch(text)):
        span = _span(match, largest)
        return [span] if span else None
    text = with_points(text if text.isascii() else key(text), decimal)
    found = []
    for part in alternatives(text) if "|" in text or text[:1] == "[" else (text,):
        if (match := _SPAN.fullmatch(part)) and (span := _span(match, largest)):
            found.append(span)
        elif is_inapplicable(part):
            found.append(NO_SPAN)
        else:
            return None
    if len(found) == 2 and _bracketed(text) and "|" not in text and all(low == high for low, high in found):
        return [(min(found)[0], max(found)[0])]
    return found or None


def _span(match: re.Match[str], largest: float) -> Span | None:
    first, last = match.groups()
    low = float(first)
    high = float(last) if last else low  # One object, to save memory.
    return (low, high) if -largest < low <= high < largest else None


def with_points(text: str, decimal: str) -> str:
    """The text with a point for each decimal mark, and nothing between thousands."""
    if " " in text or "'" in text or "’" in text:
        text = _SPACE_GROUPED.sub(lambda number: re.sub("[ '’]", "", number[0]), text)
    if decimal == ",":
        text = _POINT_GROUPED.sub(lambda number: number[0].replace(".", ""), text)
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    elif "," in text and not _TIGHT_LIST.fullmatch(text):
        text = _COMMA_NUMBER.sub(lambda n: n[0].replace(",", "") if _GROUPED.fullmatch(n[0]) else n[0], text)
    return text


def decimal_mark(texts: Sequence[str], usual: str | None) -> str | None:
    """The decimal mark of a column: "." or ",", or None if its commas could as well group thousands.

    ``usual`` settles that doubt, where the file's separator or the user says which is usual.
    """
    with_comma = [text for text in texts if "," in text and not _TIGHT_LIST.fullmatch(text)]
    numbers = [number for text in with_comma for number in _COMMA_NUMBER.findall(text[:LONGEST_NUMERIC_CELL])]
    if any(not _GROUPED.fullmatch(number) for number in numbers):
        return ","
    if not numbers or any("." in number or number.count(",") > 1 for number in numbers):
        return "."
    return usual or ("." if any(re.search(r"\d\.\d", text) for text in texts) else None)


def mark_in(text: str, usual: str | None = ".") -> str:
    """The decimal mark of one cell; in doubt the ``usual`` one, or else a point."""
    return decimal_mark([text], usual) or "."


def points_may_group(texts: Sequence[str]) -> bool:
    """Whether a column has points within numbers, and each could as well group thousands, as in 1.200."""
    pointed = [text for text in texts if re.search(r"\d\.\d", text)]
    return bool(pointed) and not any(re.search(r"\d\.\d", _POINT_GROUPED.sub("", text)) for text in pointed)


def number(text: str, usual: str | None = None) -> float | None:
    """One plain number, with either decimal mark, or a percentage; None for anything else."""
    bare = text.removesuffix("%").strip()
    found = spans(bare, mark_in(bare, usual))
    if not found or len(found) > 1 or found[0][0] != found[0][1]:
        return None
    return found[0][0] / (100 if text.endswith("%") else 1)


def _bracketed(text: str) -> bool:
    return text[:1] == "[" and text[-1:] == "]" and "]" not in text[:-1]
