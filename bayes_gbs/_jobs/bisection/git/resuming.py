"""The file from which a search resumes, and the runs that it takes from searches of other ranges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bayes_gbs._console.running import state_file
from bayes_gbs._console.running.named_files import NamedFiles
from bayes_gbs._core import storage
from bayes_gbs._core.loop import retell
from bayes_gbs._core.result import Result
from bayes_gbs._core.saved import Saved
from bayes_gbs._jobs.bisection.bisection import Bisection
from bayes_gbs._jobs.bisection.earlier import Sitting, earlier_runs
from bayes_gbs._jobs.bisection.git.named_files import named_paths
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._support.checks import whole
from bayes_gbs._support.packing import digest, unpack
from bayes_gbs._support.text import counted, listing

#: A commit and its answer, which is None if it is untestable.
Answered = tuple[str, bool | float | None]


@dataclass
class Journal:
    """What the command saves beside the runs."""

    #: The same for all searches by one recipe, whatever their range.
    recipe: str = ""
    #: ``--fresh`` begins a new one, and runs are shared only within one.
    generation: int = 0
    #: The unit of all the numbers: the first that was printed.
    unit: str = ""
    #: How many runs ended in each way, with or without an answer.
    endings: dict[str, int] = field(default_factory=dict)
    #: Whether it ended because nothing could be tested.
    gave_up: bool = False
    #: Whether it came to an end by itself, and not by its budget or a signal.
    finished: bool = False
    #: Whether kept builds proved wrong, so that every move needs a new worktree.
    builds_afresh: bool = False
    #: What was tested, beyond the recipe and the commits' ids: `NamedFiles.digests` and `Subject.replacements`.
    files: dict[str, str] = field(default_factory=dict)
    replacements: dict[str, str] = field(default_factory=dict)
    #: Whether earlier results came without a unit, where the command's might have one.
    bare: bool = False

    def number(self, measured: Measured) -> float:
        if self.bare and (unit := measured.unit or self.unit):
            raise ValueError(
                f"some numbers are in {unit}, and earlier results have no unit; write theirs after each"
            )
        self.unit = self.unit or measured.unit
        return measured.as_(self.unit)


class Resumable(Bisection):
    """A bisection that saves its journal. To `bayes_gbs.load` the file is that of any other."""

    journal: Journal
    #: Whether it had to stop before new runs bore out its conclusion, which is then none.
    is_unconfirmed = False

    def begin(self, results: Sequence[Answered], reused: Sequence[Sitting]) -> None:
        """Before any run: take in results from elsewhere, and the command's own runs from other ranges."""
        self.before_any_run, self._results = self.initial, results
        self.start_over(reused)

    def start_over(self, reused: Sequence[Sitting] = ()) -> None:
        """Forget all but the results from elsewhere, and take in these runs."""
        blank = self.before_any_run
        earlier = earlier_runs(blank, [*self._results, *reused], in_series=self.outcome == "number")
        self._initial, self.n_reused = blank.with_runs(earlier), len(earlier) - len(self._results)
        retell(self, [])

    def renew_budget(self) -> None:
        """Let the budget count only the runs from now on."""
        runs = self.history
        if self._budget is not None:
            self._budget += self.result.n_queries
            retell(self, runs)

    def tell_all(self, runs: Sequence[Answered]) -> None:
        """`tell` many runs, for the cost of one update."""
        told, now = tuple(self._checked(*run) for run in runs), self._now
        n_queries = now.n_queries + sum(answer is not None for _, answer in told)
        log = now.log + told
        self._now = replace(
            now, belief=now.belief.replay(told), log=log, answers=log, n_queries=n_queries, known={}
        )

    @property
    def result(self) -> Result:
        result = super().result
        if not self.is_unconfirmed:
            return result
        return replace(result, reason="exhausted" if self.journal.gave_up else "budget")

    def _job_settings(self) -> dict[str, Any]:
        return super()._job_settings() | {"journal": asdict(self.journal)}


def key(identity: list[Any], recipe: Recipe) -> str:
    """A digest that is the same for two searches exactly when they are of one range by one recipe."""
    return digest([*identity, recipe.meaning])[:20]


class Past:
    """The saved runs that a search may use. The caller holds the claim on ``path``.

    Only runs are taken over, so the prior and the limits can change from one sitting to the next. A file that the
    user has named stands alone. The others lie in one folder, and share their runs with any range that holds them.
    """

    def __init__(self, subject: Subject, recipe: Recipe, path: Path, *, named: bool, fresh: bool) -> None:
        self._subject, self._recipe, self._path, self._fresh = subject, recipe, path, fresh
        self._key = key(subject.identity, recipe)
        self.file, self._named_files = state_file.StateFile(path), NamedFiles(named_paths(recipe, subject))
        self._saved = storage.read(path) if path.exists() and not fresh else None
        self.journal = Journal()
        self._runs: list[Answered] = []
        self._sittings: list[Sitting] = []
        self.notes: list[str] = []
        if self._saved is not None:
            self._take_over(self._saved)
        elif path.exists():
            self.notes.append(f"The saved runs are set aside in {self.file.set_aside()}")
        self.journal.recipe = digest(recipe.meaning)[:20]
        self.journal.files, self.journal.replacements = self._named_files.digests, dict(subject.replacements)
        # By hand there is no command to say that two searches are of one test.
        self._shares = bool(recipe.command) and not named
        if self._shares:
            self._gather()

    def resume(self, bisection: Resumable, results: Sequence[Answered], *, retry: bool) -> None:
        """Give a new ``bisection`` the saved runs, and ``results`` from elsewhere.

        ``retry`` forgets which commits were untestable, as does a search that has ended.
        """
        journal = bisection.journal = self.journal
        retry = retry or journal.gave_up or journal.finished
        bisection.initial.commits.key = self._key
        bisection.begin(results, self._sittings)
        if self._saved is not None:
            with storage.blaming(self._path):
                missing = len(self._saved.settings.get("earlier", ())) - len(bisection.initial.runs)
                if missing > 0:
                    self.notes.append(
                        f"{counted(missing, 'earlier result')} of last time are left out; --earlier gives them."
                    )
                retell(bisection, [run for run in self._runs if not retry or run[1] is not None])
        if journal.finished:
            bisection.renew_budget()
        journal.gave_up = journal.finished = False
        if self._recipe.command or self._path.exists():
            self.file.save(bisection, overwrite=True)

    def save(self, bisection: Resumable) -> None:
        self._named_files.notice_outputs()
        self.file.save(bisection)

    def keep_only(self, bisection: Resumable, runs: Sequence[Answered]) -> Path:
        """Set the search's file aside and go on with these runs, reusing no others. Returns where it went."""
        self.save(bisection)
        aside = self.file.set_aside()
        if self._shares:
            self.journal.generation = 1 + max(
                [self.journal.generation, *(journal.generation for _, _, journal in self._others())]
            )
        self.journal.endings = {}
        bisection.start_over()
        bisection.tell_all(runs)
        self.save(bisection)
        return aside

    def _take_over(self, saved: Saved) -> None:
        """Take the journal of the search's own file, and those of its runs that are still of this test."""
        with storage.blaming(self._path):
            fits = saved.kind == Bisection.kind and self._continues(saved)
        if not fits:
            raise ValueError(
                f"{self._path} holds the search of other commits or another command; "
                "name another file, or add --fresh to set it aside"
            )
        with storage.blaming(self._path):
            self.journal, runs = _journal(saved), saved.told()
            self._runs = self._still_valid(saved)
            edited = self._named_files.changed_since(self.journal.files)
            self._named_files.learn_outputs(self.journal.files)
        if n_stale := len(runs) - len(self._runs):
            cause = f"{listing(edited, 3)} changed" if edited else "git replace changed what is checked out"
            aside = self.file.set_aside()
            self.notes.append(f"Setting aside {counted(n_stale, 'run')}, since {cause}; they are in {aside}")
            if not self._runs:
                self.journal = Journal(generation=self.journal.generation)

    def _still_valid(self, saved: Saved) -> list[Answered]:
        """The saved runs that were made on the same tree and the same files as they would be now, in this range."""
        journal, names, now = _journal(saved), _names(saved), self._subject.replacements
        then = journal.replacements
        if self._named_files.changed_since(journal.files) or then.get("", "") != now.get("", ""):
            return []
        shared = self._subject.shared(names)
        return [run for run in saved.told() if run[0] in shared and then.get(run[0]) == now.get(run[0])]

    def _continues(self, saved: Saved) -> bool:
        """Whether a saved search is of this range and recipe, or of a part of the range."""
        if saved.settings.get("key") == self._key:
            return True
        if saved.settings.get("key") == self._lenient_key():
            self.notes.append(
                "The saved runs count a failure without the pattern as a pass, and new ones do not; "
                "--fresh sets them aside."
            )
            return True
        names = _names(saved)
        return self._by_this_recipe(saved) and len(self._subject.shared(names)) == len(names)

    def _gather(self) -> None:
        """Take in the runs of this recipe's searches of other ranges."""
        others = list(self._others())
        if self._saved is None:
            newest = max((journal.generation for _, _, journal in others), default=0)
            self.journal.generation = newest + self._fresh
        left_out = 0
        for runs, n_answers, journal in others:
            if journal.generation == self.journal.generation:
                kept = [
                    (name, self._in_our_unit(answer, journal)) for name, answer in runs if answer is not None
                ]
                if kept:
                    self._sittings.append(Sitting(kept))
                left_out += n_answers - len(kept)
        reused = sum(len(sitting.runs) for sitting in self._sittings)
        where = "outside this range, or made before a file changed"
        if left_out and not reused:
            self.notes.append(f"Leaving out {counted(left_out, 'run')} of this command {where}.")
        elif reused:
            rest = f", and leaving out {left_out:,} {where}" if left_out else ""
            self.notes.append(
                f"Reusing {counted(reused, 'run')} of this command from other ranges{rest}; --fresh does not."
            )
        lenient = self._lenient_key()
        if self._saved is None and lenient != self._key and self._path.with_stem(lenient).exists():
            self.notes.append(
                "Saved runs that count a failure without the pattern as a pass are left out; "
                "--on-mismatch pass resumes them."
            )

    def _others(self) -> Iterator[tuple[list[Answered], int, Journal]]:
        """For each other search by this recipe: the runs that hold here, how many answers it has, and its journal."""
        for path in sorted(set(self._subject.folder.glob("*.json")) - {self._path}):
            try:
                saved = state_file.read(path)
                with storage.blaming(path):
                    if saved.kind != Bisection.kind or not self._by_this_recipe(saved):
                        continue
                    n_answers = sum(answer is not None for _, answer in saved.told())
                    found = self._still_valid(saved), n_answers, _journal(saved)
            except (ValueError, OSError) as error:
                self.notes.append(f"Left out: {error}")
                continue
            yield found

    def _by_this_recipe(self, saved: Saved) -> bool:
        if "journal" in saved.settings:
            return _journal(saved).recipe == digest(self._recipe.meaning)[:20]
        if not isinstance(self._subject, Commits):
            return False
        # Without a journal only the key tells, and that takes the range: the sink, and the sources or ours.
        names = _names(saved)
        children = set(unpack(saved.settings["graph"]["edges"])[:, 1].tolist())
        sources = sorted(name for number, name in enumerate(names) if number not in children)
        return any(
            key([goods, names[-1], first_parent], self._recipe) == saved.settings["key"]
            for goods in (self._subject.span.goods, sources, *([source] for source in sources))
            for first_parent in (False, True)
        )

    def _lenient_key(self) -> str:
        """The key that this search would have if a failure without the pattern counted as a pass."""
        return key(self._subject.identity, replace(self._recipe, on_mismatch="pass"))

    def _in_our_unit(self, answer: float, theirs: Journal) -> float:
        return answer if self._recipe.measure is None else self.journal.number(Measured(answer, theirs.unit))


def _names(saved: Saved) -> list[str]:
    return saved.settings["graph"]["commits"]


def _journal(saved: Saved) -> Journal:
    journal = Journal(**saved.settings.get("journal", {}))
    for count in journal.generation, *journal.endings.values():
        whole("a saved count", count)
    return journal
