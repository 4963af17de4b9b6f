"""Worktrees of our own, in a temporary folder. The user's work tree, index and branch are never touched."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from bayes_gbs._jobs.bisection.git import submodules
from bayes_gbs._jobs.bisection.git.checkouts import Checkout
from bayes_gbs._jobs.bisection.git.places import Workplace
from bayes_gbs._jobs.bisection.git.repository import QUIET, GitError, Repository, entries, git
from bayes_gbs._jobs.bisection.git.snapshot import Snapshot, differences, make_writable, remove, snapshot
from bayes_gbs._support.disk import claim
from bayes_gbs._support.text import quoted

_PREFIX = "bayes-gbs-bisect-"
_OURS = re.compile(rf"^worktree (.*/{_PREFIX}\w+)/bisect-\d+$", re.MULTILINE)
_FILLING = "--build 'git submodule update --init --recursive'"
#: git does not guard its list of worktrees against two changes at once.
_registry = threading.Lock()


class Worktree(Workplace):
    """A detached worktree, made when it is first used. ``copies`` are brought in from the user's work tree."""

    def __init__(
        self,
        repository: Repository,
        path: Path,
        copies: Sequence[str],
        keep_ignored: bool,
        warn: Callable[[str], None],
    ) -> None:
        super().__init__(path)
        self._repository, self._copies, self._keep_ignored = repository, copies, keep_ignored
        self._tree = Checkout(repository, path)
        self._warn = warn
        self._made = self._is_discarded = False
        self._empty_submodules: dict[Path, GitError | None] = {}
        self._built: Snapshot = {}
        #: The files that the build left as the commit has them.
        self._pristine: set[str] = set()

    def make(self, commit: str) -> None:
        if self._is_discarded:
            # Cleaning would leave unchanged files their old times, by which a build elsewhere could skip them.
            remove(self.path)
            with _registry:
                _manage(self._repository, "remove", "--force", "--force", self.path)
            self._made = self._is_discarded = False
        if not self._made:
            with _registry:
                _manage(self._repository, "add", "--detach", "--no-checkout", self.path, commit)
            self._made = True
            self._tree.git("reset", "--hard", "--quiet", "--no-recurse-submodules", commit)

    def discard(self) -> None:
        self.commit, self._is_discarded = None, self._made

    def check_out(self, commit: str) -> None:
        self.make(commit)
        self.commit, keep = None, self._keep_ignored
        submodules.forget_dropped(self._tree, commit)
        self._tree.reset(commit, keep_ignored=keep)
        homes = self._repository.git_dir, self._repository.common
        self._empty_submodules = submodules.fill(self._tree, homes, self._repository.top, keep_ignored=keep)
        for path in self._copies:
            self._copy(path)
        self.commit = commit

    def check_complete(self, *, is_built: bool = True) -> None:
        for folder, error in self._empty_submodules.items():
            if folder.is_dir() and any(folder.iterdir()):
                continue
            name = quoted(str(folder.relative_to(self.path)))
            if error is None:
                self._warn(f"You have no clone of the submodule {name}, so it is empty; {_FILLING} fills it.")
            elif is_built:
                raise ValueError(
                    f"cannot fill the submodule {name} of commit {str(self.commit)[:12]} ({error}); fetch all of its "
                    f"history into your clone of it, or add {_FILLING}, under which such a commit is untestable"
                )
            else:
                self._warn(
                    f"The build may have failed because the submodule {name} cannot be filled ({error})."
                )

    def remember(self) -> None:
        self._built = snapshot(self.path)
        tracked, modified = (entries(self._tree.git("ls-files", "-z", which)) for which in ("-c", "-m"))
        self._pristine = set(tracked).difference(modified)

    def tidy(self) -> None:
        new, changed = differences(self.path, self._built)
        for path in new:
            remove(self.path / path)
        if not self._pristine.issuperset(changed):
            for path in changed:  # Or an incremental build would take it for its own work.
                remove(self.path / path)
            self.commit = None
        elif changed:
            restore = "checkout", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", str(self.commit)
            self._tree.git("--literal-pathspecs", *restore, stdin="\0".join(changed))
            self._built = snapshot(self.path)

    def _copy(self, path: str) -> None:
        assert self._repository.top is not None
        source, target = self._repository.top / path, self.path / path
        if not target.parent.resolve().is_relative_to(self.path):
            raise ValueError(f"--copy {quoted(path)} would go through a link that leaves the worktree")
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            try:
                shutil.copytree(source, target, symlinks=True)
            except shutil.Error as error:
                raise ValueError(
                    f"--copy cannot take {quoted(error.args[0][0][0])}; copy only what the test needs"
                ) from None
        else:
            shutil.copy(source, target)


@contextmanager
def worktrees(
    repository: Repository,
    count: int,
    copies: Sequence[str],
    warn: Callable[[str], None],
    *,
    keep_ignored: bool,
) -> Iterator[list[Worktree]]:
    """Worktrees that are removed afterwards, as are any that a killed search left."""
    for folder in _registered(repository):
        if _is_abandoned(folder):
            _remove(repository, folder, warn)
    warn_once = cache(warn)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with claim(folder / "owner"):
            yield [
                Worktree(repository, folder / f"bisect-{i}", copies, keep_ignored, warn_once)
                for i in range(count)
            ]
    finally:
        _remove(repository, folder, warn)


def _is_abandoned(folder: Path) -> bool:
    try:
        with claim(folder / "owner"):
            return True
    except (ValueError, OSError):  # It is gone, in use, or another user's.
        return not os.path.exists(folder)


def _manage(repository: Repository, *arguments: str | Path) -> str:
    """Run ``git worktree`` from the user's current worktree, whose sparse patterns a new one then takes."""
    place = ("-C", repository.git_dir, f"--git-dir={repository.git_dir}")
    return git(*place, *QUIET, "worktree", *arguments, env=repository.environment, shielded=True)


def _registered(repository: Repository) -> dict[Path, list[str]]:
    """Our temporary folders, each with its worktrees."""
    found: dict[Path, list[str]] = {}
    for match in _OURS.finditer(_manage(repository, "list", "--porcelain")):
        found.setdefault(Path(match[1]), []).append(match[0].removeprefix("worktree "))
    return found


def _remove(repository: Repository, folder: Path, warn: Callable[[str], None]) -> None:
    """Remove a folder and its worktrees. ``git worktree prune`` would also drop the user's on an unmounted disk."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        make_writable(folder)
        shutil.rmtree(folder, ignore_errors=True)
    for path in _registered(repository).get(folder, []):
        try:
            _manage(repository, "remove", "--force", "--force", path)
        except GitError as error:
            if path in _registered(repository).get(folder, []):  # Or another search got there first.
                warn(f"The worktree {path} is left behind ({error}); git worktree remove --force removes it.")
