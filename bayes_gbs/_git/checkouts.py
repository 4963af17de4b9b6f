"""Running git in a checked-out folder."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from pathlib import Path

from bayes_gbs._git.repository import QUIET, GitError, Repository, git
from bayes_gbs._git.snapshot import make_writable

#: A checkout in a partial clone may ask for a password, and two cannot share the terminal.
_terminal = threading.Lock()


class Checkout:
    """A worktree or a submodule, named outright so that git never looks further up if a test removed its link."""

    def __init__(self, repository: Repository, path: Path, git_dir: Path | None = None) -> None:
        self.repository, self.path = repository, path
        place = "-C", str(path), f"--git-dir={git_dir or path / '.git'}", f"--work-tree={path}"
        self.arguments = *place, *QUIET

    def git(self, *arguments: str | Path, stdin: str = "", shielded: bool = False) -> str:
        with _terminal if self.repository.is_partial else nullcontext():
            return git(
                *self.arguments, *arguments, env=self.repository.environment, stdin=stdin, shielded=shielded
            )

    def reset(self, commit: str, *, keep_ignored: bool) -> None:
        """Hold ``commit`` and nothing that earlier builds and tests left behind, submodules apart."""
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--")
        clean = ("clean", "-ffdq" if keep_ignored else "-ffdqx")
        try:
            self.git(*clean)
        except GitError:
            make_writable(self.path)
            self.git(*clean)
