"""Whether a text is a date."""

from __future__ import annotations

import re

from bayes_gbs._support.notation import key

MONTHS = "january february march april may june july august september october november december".split()
#: Any word that begins as an English month does.
MONTH = rf"(?:{'|'.join(month[:3] for month in MONTHS)})[a-z]*\.?"
_EXACT_MONTH = (
    rf"(?:{'|'.join(MONTHS)}|janv?|feb|m[aä]r|mrz|apr|mai|ju[nl]|aug|sept?|o[ck]t|nov|d[eé][cz]|"
    r"ene|abr|ago|dic|févr|mars|avr|juin|juil|août)\.?"
)
_IN_DIGITS = r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(?:\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
_IN_WORDS = rf"\d\d?[a-z.]{{0,2}}[ -]{MONTH}[ ,-]+\d{{2,4}}|{MONTH} \d\d?[a-z]{{0,2}},? \d{{4}}"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d\d))?"

#: What a spreadsheet makes of a range such as 10-12: "12-Oct", "Okt 12" or "2024-10-12 00:00".
DAY = (
    rf"(?:{_IN_DIGITS}|\d\d?[-./ ]+{_EXACT_MONTH}(?:[-. ]+\d{{2,4}})?|{_EXACT_MONTH}[-./ ]+(?:\d\d?|\d{{4}}))"
    r"(?: 0?0:00(?::00)?)?"
)
#: A whole date, a time of day, or both.
TIMESTAMP = rf"(?:[a-z]{{3,9}},? )?(?:{_IN_DIGITS}|{_IN_WORDS})(?:[t ,]+{_CLOCK})?|{_CLOCK}"
#: With those that are dates only under a heading that says so: 04-Jan, Jan 23, 2023-01, 12/01, 2.3.11, 20230103.
LOOSE_TIMESTAMP = (
    rf"{TIMESTAMP}|\d\d?[-. ]+{MONTH}|{MONTH}[- ]\d+|\d{{4}}[-/]\d\d?|\d\d?/\d+|\d\d?\.\d\d?\.\d*|\d{{5}}.*"
)


def is_date(text: str, form: str = DAY) -> bool:
    """Whether a text is a date in one of the forms above, in any letter case."""
    return len(text) < 60 and bool(re.fullmatch(form, key(text)))
