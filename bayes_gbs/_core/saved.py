"""A saved search as it was read, and how its names are written."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayes_gbs._support.checks import whole
from bayes_gbs._support.packing import to_plain

#: One tell: its ``query`` and ``answer`` by name, and whatever else its job adds.
Entry = dict[str, Any]

#: The key of ``{"#": 3}``, which stands for a name that JSON cannot hold, by its place in a list that cannot change.
PLACE = "#"


@dataclass(frozen=True)
class Saved:
    """``history`` holds every tell in order. ``version`` is that of the file on the disk."""

    path: Path
    digest: str
    version: int
    kind: str
    settings: dict[str, Any]
    history: list[Entry]

    def told(self) -> list[tuple[Any, Any]]:
        """The (query, answer) pairs of a job whose queries all have names."""
        return [(read_name(entry["query"], ()), entry["answer"]) for entry in self.history]


class AsGiven(str):
    """An answer in its one spelling, which is saved as it was ``given``, since that says more after an edit."""

    given: str

    @classmethod
    def of(cls, spelled: str, given: str) -> AsGiven:
        answer = cls(spelled)
        answer.given = given
        return answer


def written_name(names: Sequence[Any], place: int) -> Any:
    """One of some names as a JSON value."""
    try:
        return to_plain(names[place])
    except TypeError:
        return {PLACE: place}


def read_name(written: Any, names: Sequence[Any]) -> Any:
    """The inverse of `written_name`."""
    if is_place(written):
        return names[whole("a saved place", written[PLACE], most=len(names) - 1)]
    return tuple(read_name(part, names) for part in written) if isinstance(written, list) else written


def is_place(written: Any) -> bool:
    """Whether a written name is a `PLACE` in a list."""
    return isinstance(written, dict) and written.keys() == {PLACE}


def changed_problem(parts: Iterable[str], *, can_reanalyse: bool) -> ValueError:
    """The error for a problem whose fingerprint differs from the saved one in some ``parts``."""
    instead = "pass reanalyse=True to tell it the same answers" if can_reanalyse else "start a new search"
    return ValueError(
        f"the problem has changed since the search was saved (it differs in: {', '.join(parts)}); "
        f"build it as before, or {instead}"
    )
