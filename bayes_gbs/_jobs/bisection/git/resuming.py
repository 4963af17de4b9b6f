"""The file from which a search resumes, and the runs that it takes from searches of other ranges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bayes_gbs._core import storage
from bayes_gbs._core.loop import retell
from bayes_gbs._jobs.bisection.bisection import Bisection, Sitting
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._support.checks import whole
from bayes_gbs._support.packing import digest, unpack
from bayes_gbs._support.text import counted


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
        self._saved = storage.read(path) if path.exists() and not fresh else None
        self.journal = Journal(digest(recipe.meaning)[:20])
        self.sittings: list[Sitting] = []
        self.notes: list[str] = []
        if self._saved is not None:
            with storage.blaming(path):
                fits = self._saved.kind == Bisection.kind and self._continues(self._saved)
            if not fits:
                raise ValueError(
                    f"{path} holds the search of other commits or another command; "
                    "name another file, or add --fresh to overwrite it"
                )
            with storage.blaming(path):
                self.journal = replace(_journal(self._saved), recipe=self.journal.recipe)
        # By hand there is no command to say that two searches are of one test.
        if recipe.command and not named:
            self._gather()

    def resume(self, bisection: Resumable, *, retry: bool) -> None:
        """Tell a new ``bisection`` the runs of its own file. ``retry`` forgets which commits were untestable."""
        retry = retry or self.journal.gave_up
        self.journal.gave_up = False
        bisection.journal = self.journal
        bisection.initial.commits.key = self._key
        if self._saved is not None:
            with storage.blaming(self._path):
                missing = len(self._saved.settings.get("earlier", ())) - len(bisection.initial.runs)
                if missing > 0:
                    self.notes.append(
                        f"{counted(missing, 'earlier result')} of last time are left out; --earlier gives them."
                    )
                runs = self._saved.told(_names(self._saved))
                retell(bisection, [run for run in runs if not retry or run[1] is not None], self._saved)
        elif self._fresh:
            bisection.save(self._path, overwrite=True)

    def _continues(self, saved: storage.Saved) -> bool:
        """Whether a saved search is of this range and recipe, or of a part of the range."""
        if saved.settings.get("key") == self._key:
            return True
        if saved.settings.get("key") == self._lenient_key():
            self.notes.append(
                "The saved runs count a failure without the pattern as a pass, and new ones do not; "
                "--fresh discards them."
            )
            return True
        names = _names(saved)
        return self._by_this_recipe(saved) and len(self._subject.shared(names)) == len(names)

    def _gather(self) -> None:
        """Take in the runs of this recipe's searches of other ranges."""
        others = list(self._others())
        if self._saved is None:
            newest = max((journal.generation for _, journal in others), default=0)
            self.journal.generation = newest + self._fresh
        outside = 0
        for runs, journal in others:
            if journal.generation == self.journal.generation:
                kept = [
                    (name, self._in_our_unit(answer, journal)) for name, answer in runs if name is not None
                ]
                if kept:
                    self.sittings.append(Sitting(kept))
                outside += len(runs) - len(kept)
        reused = sum(len(sitting.runs) for sitting in self.sittings)
        if outside and not reused:
            self.notes.append(f"Leaving out {counted(outside, 'run')} of this command outside this range.")
        elif reused:
            left_out = f", and leaving out {outside:,} outside this one" if outside else ""
            self.notes.append(
                f"Reusing {counted(reused, 'run')} of this command from other ranges{left_out}; --fresh does not."
            )
        lenient = self._lenient_key()
        if self._saved is None and lenient != self._key and self._path.with_stem(lenient).exists():
            self.notes.append(
                "Saved runs that count a failure without the pattern as a pass are left out; "
                "--on-mismatch pass resumes them."
            )

    def _others(self) -> Iterator[tuple[list[tuple[str | None, bool | float]], Journal]]:
        """The answered runs of each other search by this recipe, with None for a commit outside this one."""
        for path in sorted(set(self._subject.folder.glob("*.json")) - {self._path}):
            try:
                saved = storage.read(path)
                with storage.blaming(path):
                    if saved.kind != Bisection.kind or not self._by_this_recipe(saved):
                        continue
                    shared = self._subject.shared(names := _names(saved))
                    runs = saved.told(names)
                    journal = _journal(saved)
            except (ValueError, OSError) as error:
                self.notes.append(f"Left out: {error}")
                continue
            yield (
                [(name if name in shared else None, answer) for name, answer in runs if answer is not None],
                journal,
            )

    def _by_this_recipe(self, saved: storage.Saved) -> bool:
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


def _names(saved: storage.Saved) -> list[str]:
    return saved.settings["graph"]["commits"]


def _journal(saved: storage.Saved) -> Journal:
    journal = Journal(**saved.settings.get("journal", {}))
    for count in journal.generation, *journal.endings.values():
        whole("a saved count", count)
    return journal
