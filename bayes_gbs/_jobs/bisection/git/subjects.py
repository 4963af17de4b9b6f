"""What is searched: the interface that commits and the items of a list share, and the commits."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from bayes_gbs._jobs.bisection.git.in_place import user_tree
from bayes_gbs._jobs.bisection.git.places import Workplace
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.repository import Range, Repository
from bayes_gbs._jobs.bisection.git.worktrees import worktrees
from bayes_gbs._jobs.bisection.history import History


class Subject(ABC):
    """A history whose members are named by text. Elsewhere in this folder, an item counts as a commit."""

    noun: str
    #: What to do about a command that cannot start.
    advice: str
    history: History
    #: The good member on which to try a command that might not start anywhere.
    base: str
    #: JSON values that tell this history from every other.
    identity: list[Any]
    #: Where runs and their logs are saved.
    folder: Path
    environment: Mapping[str, str] = os.environ
    #: As `Repository.replacements` gives them.
    replacements: Mapping[str, str] = {}

    @abstractmethod
    def name(self, text: str) -> str:
        """What a person means by ``text``, which may lie outside the history; or a ValueError."""

    @abstractmethod
    def names(self, texts: Iterable[str]) -> dict[str, str]:
        """`name`, for those of many texts that have one."""

    @abstractmethod
    def places(self, count: int, recipe: Recipe) -> AbstractContextManager[Sequence[Workplace]]:
        """A context that gives ``count`` places in which to test."""

    def short(self, name: str) -> str:
        return name

    def titles(self, names: Sequence[str]) -> dict[str, str]:
        """What is shown after each name."""
        return dict.fromkeys(names, "")

    def shared(self, names: Sequence[str]) -> Collection[str]:
        """The members of another history on which a run means the same as here."""
        return {name for name in names if name in self.history.numbers}


class Commits(Subject):
    """A range of a repository."""

    noun = "commit"
    advice = (
        "it runs at the root of a fresh worktree unless --cwd says where, "
        "so give an absolute path to anything that is not in every commit, or --copy it"
    )

    def __init__(
        self,
        repository: Repository,
        span: Range,
        *,
        first_parent: bool,
        keep_ignored: bool,
        warn: Callable[[str], None],
    ) -> None:
        self.repository, self.span, self._keep_ignored, self._warn = repository, span, keep_ignored, warn
        self.history, self.base, self.environment = span.history, span.base, repository.environment
        self.identity = [span.goods, span.bad, first_parent]
        self.replacements = repository.replacements()
        # Inside the git folder, it is neither tracked nor in the way.
        self.folder = repository.common / "bayes-gbs"

    def from_good_to_base(self, good: str) -> Commits:
        """The one step from a good commit back to its merge base with the bad one."""
        base = self.span.merge_bases[good]
        span = Range(History({good: [], base: [good]}), [good], base, good, {})
        return Commits(
            self.repository, span, first_parent=False, keep_ignored=self._keep_ignored, warn=self._warn
        )

    def name(self, text: str) -> str:
        return self.repository.commit(text)

    def names(self, texts: Iterable[str]) -> dict[str, str]:
        return self.repository.commits(texts)

    @contextmanager
    def places(self, count: int, recipe: Recipe) -> Iterator[Sequence[Workplace]]:
        if recipe.in_place:
            with user_tree(self.repository, self._warn) as tree:
                yield [tree]
        else:
            with worktrees(
                self.repository, count, recipe.copies, self._warn, keep_ignored=self._keep_ignored
            ) as trees:
                yield trees

    def short(self, name: str) -> str:
        return name[:12]

    def titles(self, names: Sequence[str]) -> dict[str, str]:
        return self.repository.subjects(names)
