"""Saved answers that have no place in what is searched now. They do not count, and are saved again in their order."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from bayes_gbs._core.saved import Entry, read_name
from bayes_gbs._support.text import counted, printable, quoted

#: The key that marks such an entry. Its value is the reason.
UNPLACED = "unplaced"
_MOST_LISTED = 10


@dataclass(frozen=True)
class UnplacedAnswers:
    """``entries`` has each one after the number of placed tells that came before it."""

    entries: tuple[tuple[int, Entry], ...] = ()

    @property
    def pairs(self) -> tuple[tuple[Any, Any], ...]:
        """Each one's query, or else its example's id or content, and its answer."""
        return tuple((name_in(entry), entry["answer"]) for _, entry in self.entries)

    @property
    def notes(self) -> tuple[str, ...]:
        """A line that lists them, if there are any."""
        if not (pairs := self.pairs):
            return ()
        listed = [f"{quoted(query)}: {quoted(answer)}" for query, answer in pairs[:_MOST_LISTED]]
        if n_more := len(pairs) - len(listed):
            listed.append(f"and {n_more:,} more, which bayes-gbs answers lists")
        have = counted(len(pairs), "saved answer has", "saved answers have")
        return (
            printable(
                f"{have} no place now ({'; '.join(listed)}). "
                "Such an answer stays in the file, and counts again if its place returns."
            ),
        )

    def standing(self, placed: Sequence[Any]) -> UnplacedAnswers:
        """Those that no later answer to their query has replaced. ``placed`` has the query of each placed tell."""
        kept = [
            (at, entry)
            for at, entry in {identity(entry): (at, entry) for at, entry in self.entries}.values()
            if entry["query"] is None or name_in(entry) not in placed[at:]
        ]
        return UnplacedAnswers(tuple(kept))

    def within(self, n_placed: int) -> UnplacedAnswers:
        """The same answers once only ``n_placed`` tells are left, so that a new tell comes after them all."""
        return UnplacedAnswers(tuple((min(at, n_placed), entry) for at, entry in self.entries))

    def among(self, placed: list[Entry]) -> list[Entry]:
        """The whole history: these and the ``placed`` entries in the order told."""
        return [entry for _, entry in sorted([*self.entries, *enumerate(placed)], key=itemgetter(0))]

    def n_told(self, n_placed: int) -> int:
        """The length of the whole history up to the last of its first ``n_placed`` placed entries."""
        return n_placed + bisect_left(self.entries, n_placed, key=itemgetter(0))


def name_in(entry: Entry) -> Any:
    """What a person knows an entry's query by: its name, or for an example that has lost its row its id or content."""
    return entry.get("id", entry.get("content")) if entry["query"] is None else read_name(entry["query"], ())


def identity(entry: Entry) -> str:
    """What two entries share if they answer the same query."""
    if entry["query"] is not None:
        return repr(entry["query"])
    return repr({key: value for key, value in entry.items() if key not in ("answer", "unit", UNPLACED)})
