"""Every run that is known, where it came from, and the state file that keeps it."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bayes_gbs._console.output import note
from bayes_gbs._console.running import state_file
from bayes_gbs._core import storage
from bayes_gbs._core.loop import retell
from bayes_gbs._core.unplaced import UNPLACED
from bayes_gbs._jobs.evaluation.evaluation import Evaluation, saved_options
from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._support.text import counted

NamedPair = tuple[str, str]


class Entry(NamedTuple):
    """A run. ``score`` is None if it gave none, and ``ticket`` is its number in the batches that were handed out."""

    system: str
    item: str
    score: float | None
    source: Literal["command", "file", "batch"] = "command"
    ticket: int | None = None

    @property
    def pair(self) -> NamedPair:
        return self.system, self.item

    @property
    def written(self) -> dict[str, Any]:
        """It as an entry of a saved history, of which `bayes_gbs.load` reads the query and the answer."""
        origin = {} if self.source == "command" else {"source": self.source, "ticket": self.ticket}
        return {"query": self.pair, "answer": self.score} | origin

    @classmethod
    def read(cls, written: dict[str, Any]) -> Entry:
        system, item = written["query"]
        return cls(system, item, written["answer"], written.get("source", "command"), written.get("ticket"))


@dataclass
class EvaluationJournal:
    """What the command saves beside the runs."""

    #: What made the runs: its words, `NamedFiles.digests`, and whether and when a failure was the lowest score.
    command: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    failure_counts: bool = False
    timeout: float | None = None
    #: The pairs that gave no score in earlier invocations, or in a log.
    failed: list[NamedPair] = field(default_factory=list)
    #: The pair of each ticket, counted from 1, and the tickets that have not come back.
    handed: list[Sequence[str]] = field(default_factory=list)
    out: list[int] = field(default_factory=list)
    #: Written entries whose scores were off the scale. They count once a scale is stated that holds them.
    off_scale: list[dict[str, Any]] = field(default_factory=list)


class Ledger:
    """The ``entries``, ``journal`` and ``options`` of a state file, or empty ones. Threads may add to it.

    It keeps the runs of systems and items that are left out for now. Nothing is written before `begin_saving`.
    """

    def __init__(self, path: Path | None, *, fresh: bool = False) -> None:
        self.path = path
        self.entries: list[Entry] = []
        self.journal = EvaluationJournal()
        #: The arguments of the saved evaluation.
        self.options: dict[str, Any] = {}
        self._lock = threading.Lock()
        exists = path is not None and path.exists()
        self._sets_aside = exists and fresh
        if path is not None and exists and not fresh:
            self._read(path)

    @property
    def pending(self) -> list[NamedPair]:
        """The pairs of the evaluation that are out in a batch."""
        return [pair for pair in map(self.pair_of, self.journal.out) if self._holds(pair)]

    def pair_of(self, ticket: int) -> NamedPair:
        system, item = self.journal.handed[ticket - 1]
        return system, item

    def take_results(
        self, runs: Sequence[tuple[str, str, float]], failed: Sequence[NamedPair]
    ) -> tuple[int, int]:
        """Take in runs from files, and return how many are new and how many earlier ones they replace.

        Files have no mark by which to tell a second run from a second reading. So they replace what other files said
        of the same pairs, even of those that now ``failed``, and `begin_saving` keeps that in a copy of the file. A
        score that the command or a batch has already given is taken to be that same run.
        """
        given, scored = Counter(runs), {run[:2] for run in runs}
        self.journal.failed = [
            pair for pair in dict.fromkeys([*self.journal.failed, *failed]) if pair not in scored
        ]
        pairs = scored | set(failed)
        earlier, own = Counter[Any](), Counter[Any]()
        for entry in self.entries:
            if entry.pair in pairs:
                (earlier if entry.source == "file" else own)[entry[:3]] += 1
        given -= (given - earlier) & own
        new, replaced = given - earlier, earlier - given
        counts = new.total(), replaced.total()
        self._sets_aside |= bool(replaced)
        kept = []
        for entry in self.entries:
            if entry.source == "file" and replaced[entry[:3]]:
                replaced[entry[:3]] -= 1
            else:
                kept.append(entry)
        tickets = {self.pair_of(ticket): ticket for ticket in self.journal.out}
        self.entries = kept + [Entry(*run, "file", tickets.pop(run[:2], None)) for run in new.elements()]
        self.journal.out = list(tickets.values())
        return counts

    def take_batch(self, scores: dict[int, float | None]) -> tuple[int, int]:
        """Take in scores by their tickets, and return how many are new and how many earlier ones they replace."""
        earlier = self.returned
        news = {ticket: score for ticket, score in scores.items() if (ticket, score) not in earlier.items()}
        self.entries = [entry for entry in self.entries if entry.ticket not in news]
        self.entries += [Entry(*self.pair_of(ticket), news[ticket], "batch", ticket) for ticket in news]
        self.journal.out = [ticket for ticket in self.journal.out if ticket not in scores]
        return len(news), len(news.keys() & earlier)

    @property
    def returned(self) -> dict[int, float | None]:
        """The score of each ticket that has come back."""
        return {entry.ticket: entry.score for entry in self.entries if entry.ticket is not None}

    def hand_out(self, pairs: Sequence[NamedPair]) -> list[int]:
        """New tickets for some pairs, which are then out."""
        tickets = [len(self.journal.handed) + 1 + place for place in range(len(pairs))]
        self.journal.handed += pairs
        self.journal.out += tickets
        return tickets

    def retry(self) -> None:
        """Let the rows of batches that are out, or were skipped, be chosen again."""
        self.entries = [entry for entry in self.entries if entry.score is not None]
        self.journal.out = []

    def discard(self, entries: Iterable[Entry]) -> None:
        """Go on without some runs. `begin_saving` keeps them in a copy of the file."""
        unwanted = set(entries)
        self.entries = [entry for entry in self.entries if entry not in unwanted]
        self.journal.off_scale, self._sets_aside = [], True

    def admit(self, scale: Scale) -> None:
        """Count the runs that were off an earlier scale, if this one holds them."""
        off_scale, self.journal.off_scale = self.journal.off_scale, []
        for written in off_scale:
            if scale.low <= written["answer"] <= scale.high:
                self.entries.append(Entry.read(written))
            else:
                self.journal.off_scale.append(written)

    def tell(self, search: Evaluation) -> None:
        """Give a new evaluation the runs of its systems and items."""
        self._search, self._systems, self._items = search, set(search.systems), set(search.items)
        told = [(entry.pair, entry.score) for entry in self.entries if self._holds(entry.pair)]
        if n_left_out := len(self.entries) - len(told):
            note(f"Leaving out {counted(n_left_out, 'run')} of systems or items that are not listed.")
        search._recall_failures(self.journal.failed)
        retell(search, told)

    def begin_saving(self) -> None:
        """Write the file, on which the caller holds the claim. It comes after `tell`."""
        assert self.path is not None
        self._file, self._settings = state_file.StateFile(self.path), self._search.settings()
        if self._sets_aside:
            note(f"The runs saved so far are set aside in {self._file.set_aside()}")
        self.flush()

    def add(self, entries: Iterable[Entry]) -> None:
        """Keep new runs, so that no kill can lose them."""
        with self._lock:
            for entry in entries:
                self.entries.append(entry)
                self._file.append(entry.written)

    @property
    def is_due(self) -> bool:
        """Whether it is time to `flush`, which takes the longer the more runs there are."""
        return self._file.is_due

    def flush(self) -> None:
        """Write the whole file anew."""
        with self._lock:
            self._file.save(self, overwrite=True)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the evaluation with every entry, also those that it has yet to be told."""
        unplaced = {UNPLACED: "its system or item is not listed"}
        history = [entry.written | ({} if self._holds(entry.pair) else unplaced) for entry in self.entries]
        settings = self._settings | {"journal": vars(self.journal)}
        storage.write(path, Evaluation.kind, settings, history, None, overwrite=overwrite)

    def _holds(self, pair: NamedPair) -> bool:
        return pair[0] in self._systems and pair[1] in self._items

    def _read(self, path: Path) -> None:
        saved = state_file.read(path)
        if saved.kind != Evaluation.kind:
            raise ValueError(f"{path} holds another kind of search; name another file with --state")
        with storage.blaming(path):
            self.options = saved_options(saved.settings)
            if not all(isinstance(name, str) for name in (*self.options["systems"], *self.options["items"])):
                raise ValueError("some of its names are not text; go on with it in Python")
            entries = list(map(Entry.read, saved.history))
            self.journal = EvaluationJournal(**saved.settings.get("journal", {}))
            failed = dict.fromkeys((system, item) for system, item in self.journal.failed)
        # What the command failed on is open again, since the cause may have passed.
        for entry in entries:
            if entry.score is None and entry.source == "command":
                failed[entry.pair] = None
            else:
                self.entries.append(entry)
                failed.pop(entry.pair, None)
        self.journal.failed = list(failed)
