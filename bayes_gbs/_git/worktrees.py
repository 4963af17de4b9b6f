"""Worktrees of our own, in a temporary folder. The user's work tree, index and branch are never touched."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayes_gbs._git.repository import GitError, Repository, git
from bayes_gbs._support.disk import claim

_PREFIX = "bayes-gbs-bisect-"
_OURS = re.compile(rf"^worktree (.*/{_PREFIX}\w+)/bisect-\d+$", re.MULTILINE)
#: The user's hooks expect the user's work tree, and a file monitor would outlive ours.
_QUIET = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
#: git does not guard its list of worktrees against two changes at once.
_registry = threading.Lock()


class Worktree:
    """A detached worktree, made when it is first used."""

    def __init__(self, repository: Repository, path: Path, *, keep_ignored: bool = False) -> None:
        self._repository, self.path, self._keep_ignored = repository, path, keep_ignored
        self.commit: str | None = None
        self._made = False

    def make(self, commit: str) -> None:
        """Register the worktree and fill it, unless that has been done."""
        if not self._made:
            with _registry:
                _manage(self._repository, "add", "--detach", "--no-checkout", self.path, commit)
            self._made = True
            self._inside("reset", "--hard", "--quiet", "--no-recurse-submodules", commit)

    def check_out(self, commit: str) -> None:
        """Hold ``commit`` and nothing that earlier builds and tests left behind."""
        self.make(commit)
        self.commit = None
        self._inside("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--")
        clean = ("clean", "-ffdq" if self._keep_ignored else "-ffdqx")
        try:
            self._inside(*clean)
        except GitError:
            _make_writable(self.path)
            self._inside(*clean)
        self.commit = commit

    def _inside(self, *arguments: str) -> None:
        # Named outright, so that git never looks for a repository further up if a test removed the link.
        place = ("-C", self.path, f"--git-dir={self.path / '.git'}", f"--work-tree={self.path}")
        git(*place, *_QUIET, *arguments, env=self._repository.environment)


@contextmanager
def worktrees(repository: Repository, count: int, *, keep_ignored: bool = False) -> Iterator[list[Worktree]]:
    """Worktrees that are removed afterwards, as are any that a killed search left."""
    for folder in _registered(repository):
        with suppress(ValueError, OSError):  # It is in use, or another user's.
            if folder.exists():
                with claim(folder / "owner"):
                    pass
            _remove(repository, folder)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with claim(folder / "owner"):
            yield [
                Worktree(repository, folder / f"bisect-{i}", keep_ignored=keep_ignored) for i in range(count)
            ]
    finally:
        _remove(repository, folder)


def _manage(repository: Repository, *arguments: str | Path) -> str:
    place = ("-C", repository.common, f"--git-dir={repository.common}")
    return git(*place, *_QUIET, "worktree", *arguments, env=repository.environment)


def _registered(repository: Repository) -> dict[Path, list[str]]:
    """Our temporary folders, each with its worktrees."""
    found: dict[Path, list[str]] = {}
    for match in _OURS.finditer(_manage(repository, "list", "--porcelain")):
        found.setdefault(Path(match[1]), []).append(match[0].removeprefix("worktree "))
    return found


def _remove(repository: Repository, folder: Path) -> None:
    """By name: ``git worktree prune`` would also drop the user's worktrees on a disk that is not mounted."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        _make_writable(folder)
        shutil.rmtree(folder, ignore_errors=True)
    for path in _registered(repository).get(folder, []):
        with suppress(GitError):  # Another search may have got there first.
            _manage(repository, "remove", "--force", "--force", path)


def _make_writable(folder: Path) -> None:
    """Some builds leave read-only folders, from which nothing can be deleted."""
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not (path := Path(parent, name)).is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
