"""What a spreadsheet may make of a cell that nobody has touched."""

from __future__ import annotations

import math
import re
import unicodedata

from bayes_gbs._sheets.files import STURDY
from bayes_gbs._support import notation

#: Excel cuts a cell off after this many characters.
_MOST_CHARACTERS = 32_767


def is_same_number(one: str, other: str, tolerance: float = 0) -> bool:
    """Whether two texts are numbers that differ by no more than a relative ``tolerance``."""
    first, second = notation.number(one), notation.number(other)
    return first is not None and second is not None and math.isclose(first, second, rel_tol=tolerance)


def plain(text: str) -> str:
    """A text whatever its case and spaces, and without the apostrophe that marks it as text."""
    text = unicodedata.normalize("NFKC", text.removeprefix("'")[: _MOST_CHARACTERS - 1])
    return " ".join(text.casefold().split())


def is_saved_as(written: str, returned: str) -> bool:
    """Whether a text can still be known as another: respelled, a number anew, or with ? for some of its letters."""
    if plain(written) == plain(returned) or is_same_number(written, returned, 1e-5):
        return True
    return "?" in returned and not written.isascii() and ascii_part(written) == ascii_part(returned) != ""


def may_be_garbled(written: str, returned: str) -> bool:
    """Whether a text may have become another as a date, a formula's error or letters of the wrong code page."""
    if written.isascii():
        return not STURDY.fullmatch(written) and (
            returned == "#N/A" or _is_value(written) and _is_value(returned)
        )
    rest = iter(ascii_part(returned))
    is_western = returned.encode("cp1252", "ignore").decode("cp1252") == returned
    return is_western and all(letter in rest for letter in ascii_part(written))


def ascii_part(text: str) -> str:
    """What is left of a text in any code page, and with any line ends."""
    return re.sub(r"[^!-~]|[?']", "", text).lower()


def _is_value(text: str) -> bool:
    """Whether it may be a date, a time or an amount: digits, and at most two words such as Jan and PM."""
    return any(map(str.isdecimal, text)) and len(text) <= 24 and len(re.findall(r"[^\W0-9]+", text)) <= 2
