"""The names of hypotheses and queries."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, TypeVar

from bayes_gbs._support.notation import key, unaccented
from bayes_gbs._support.text import listing, quoted

_Key = TypeVar("_Key")
_MOST_COMPARED = 20_000
_NEGATIONS = frozenset({"not", "no", "non", "never", "without", "lacking"})


class Finder:
    """Finds a name, overlooking case and stray spaces where that leaves no doubt."""

    def __init__(self, names: Sequence[Any]) -> None:
        self.names = names
        try:
            self.exact = {} if isinstance(names, range) else {name: i for i, name in enumerate(names)}
        except TypeError:
            raise ValueError(
                f"names must be text, numbers or tuples of them, not {listing(names, 2)}"
            ) from None

    def find(self, what: str, name: Any) -> int:
        name = name.item() if getattr(name, "shape", None) == () else name
        if isinstance(self.names, range):
            if isinstance(name, Integral) and not isinstance(name, bool) and int(name) in self.names:
                return self.names.index(int(name))
            ends = f"from {self.names.start} to {self.names.stop - 1}"
            raise ValueError(f"{quoted(name)} is not a {what}; give a number {ends}")
        if isinstance(name, Hashable) and name in self.exact:
            return self.exact[name]
        if isinstance(name, str):
            alike = [
                i for i, known in enumerate(self.names) if isinstance(known, str) and key(known) == key(name)
            ]
            if len(alike) == 1:
                return alike[0]
        raise ValueError(
            f"{quoted(name)} is not a {what}; give one of {listing(self.names)}{did_you_mean(name, self.names)}"
        )


def meant(text: str, names: Sequence[Any], within: int = 1000) -> list[int]:
    """The names that ``text`` stands for most closely: as a whole, as their start, or as the starts of their words.

    The last holds only for names of at most ``within`` words.
    """
    typed, spelled = _words(text), [_words(str(name)) for name in names]
    if exact := [place for place, name in enumerate(names) if str(name) == text] or [
        place for place, name in enumerate(names) if key(str(name)) == key(text)
    ]:
        return exact
    if not typed:
        return []

    def begins(word: str, start: str) -> bool:
        """Whether ``start`` is short for ``word``: not 1 for 12, "no" for "nodding" or "hair" for "hairless"."""
        if start.isdecimal() or start in ("no", "yes"):
            return word == start
        return word.startswith(start) and word not in (f"{start}less", f"{start}out")

    def from_the_first(words: list[str]) -> bool:
        return len(words) >= len(typed) and all(map(begins, words, typed))

    def after_its_number(words: list[str]) -> bool:
        return bool(words) and words[0].isdecimal() and from_the_first(words[1:])

    def in_order(words: list[str]) -> bool:
        """Whether the typed words begin some of these, in order; but "hairy" is not short for "not hairy"."""
        rest = (
            word
            for place, word in enumerate(words)
            if not _NEGATIONS.intersection(words[max(place - 2, 0) : place]) - set(typed)
        )
        return len(words) <= within and all(any(begins(word, start) for word in rest) for start in typed)

    for fits in (typed.__eq__, from_the_first, after_its_number, in_order):
        if found := [place for place, words in enumerate(spelled) if fits(words)]:
            return found
    return []


def did_you_mean(text: Any, names: Sequence[Any]) -> str:
    """The end of a message, if some names or their words are close to what was typed."""
    if not isinstance(text, str) or len(text) > 200 or len(names) > _MOST_COMPARED:
        return ""
    from difflib import get_close_matches

    size, parts = len(typed := _words(text)), dict[str, list[Any]]()
    for name in names:
        words = _words(str(name)[:200])
        for start, end in {(0, len(words)), *((start, start + size) for start in range(len(words)))}:
            parts.setdefault(" ".join(words[start:end]), []).append(name)
    close = [name for part in get_close_matches(" ".join(typed), parts, 1, 0.66) for name in parts[part]]
    found = [name for name in [names[place] for place in meant(text, names)] or close if name != text]
    shown = list(dict.fromkeys(found))[:3]
    return f"; did you mean {' or '.join(map(quoted, shown))}?" if typed and shown else ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unaccented(key(text)))


def places_of(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    """The places at which each distinct key occurs, in order of appearance."""
    places: dict[_Key, list[int]] = {}
    for place, name in enumerate(keys):
        places.setdefault(name, []).append(place)
    return places


def frame_names(axis: str, labels: Any) -> tuple[Any, ...]:
    """The labels of one axis of a DataFrame, which must be distinct."""
    names = tuple(labels.tolist())
    if any(name is None or name != name for name in names):
        raise ValueError(f"signs has a {axis} without a name (None or NaN); give each its own name")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"signs has more than one {axis} named {listing(repeated)}; give each its own name")
    return names
