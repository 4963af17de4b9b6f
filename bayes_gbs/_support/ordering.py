"""The order in which people expect to see a question's answers."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bayes_gbs._support import notation
from bayes_gbs._support.dates import MONTHS
from bayes_gbs._support.quantities import quantity

NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_SCALES = [
    ["none", "absent", "single", *NUMBER_WORDS, "few", "several", "many"],
    MONTHS,
    [month[:3] for month in MONTHS],
    *(
        scale.split(",")
        for scale in (
            "monday,tuesday,wednesday,thursday,friday,saturday,sunday",
            "spring,summer,autumn,fall,winter",
            "none,absent,minute,tiny,very small,small,medium,moderate,big,large,very large,huge",
            "none,absent,very short,short,medium,moderate,long,tall,very long,very tall",
            "none,absent,very low,low,medium,moderate,high,very high",
            "none,absent,faint,slight,weak,mild,medium,moderate,strong,severe",
            "never,rarely,sometimes,often,usually,always",
            "xs,s,m,l,xl,xxl",
        )
    ),
]


def natural(states: Sequence[str]) -> list[int] | None:
    """The states' places in the order of a common scale or of their numbers, "n/a" last; None without one."""
    words = {
        place: notation.key(state) for place, state in enumerate(states) if state != notation.INAPPLICABLE
    }
    rest = [place for place in range(len(states)) if place not in words]
    for scale in _SCALES:
        if set(words.values()) <= set(scale):
            return sorted(words, key=lambda place: scale.index(words[place])) + rest
    numbered = [place for place, word in words.items() if re.search(r"\d", word)]
    if len(numbered) < max(len(words) / 2, 2):
        return None
    nothing = [place for place, word in words.items() if word in ("none", "no", "absent")]
    others = [place for place in words if place not in {*numbered, *nothing}]
    return nothing + sorted(numbered, key=lambda place: _by_number(words[place])) + others + rest


def _by_number(word: str) -> tuple[str, tuple[float, ...]]:
    """A sort key by which "<5" comes before "5-9" and "10", and "stage 2" before "stage 10"."""
    if found := quantity(word, "."):
        return "", tuple(end.value for end in found.usual[0])
    numbers = re.findall(r"\d{1,15}(?:\.\d+)?", word)
    return re.split(r"\d", word)[0], tuple(map(float, numbers))
