"""Running git in a checked-out folder."""

from __future__ import annotations

import threading
import time
from contextlib import nullcontext
from pathlib import Path

from bayes_gbs._jobs.bisection.git.repository import QUIET, GitError, Repository, git
from bayes_gbs._jobs.bisection.git.snapshot import make_writable

#: A checkout in a partial clone may ask for a password, and two cannot share the terminal.
_terminal = threading.Lock()


class Checkout:
    """A worktree or a submodule, named outright so that git never looks further up if a test removed its link."""

    def __init__(self, repository: Repository, path: Path, git_dir: Path | None = None) -> None:
        self.repository, self.path = repository, path
        #: Whether git may go to a remote, and so ask for a password.
        self.may_fetch = repository.is_partial
        place = "-C", str(path), f"--git-dir={git_dir or path / '.git'}", f"--work-tree={path}"
        self.arguments = *place, *QUIET

    def git(self, *arguments: str | Path, stdin: str = "", shielded: bool = False) -> str:
        with _terminal if self.may_fetch else nullcontext():
            return git(
                *self.arguments, *arguments, env=self.repository.environment, stdin=stdin, shielded=shielded
            )

    def outwait_bytecode(self, commit: str) -> None:
        """Before a checkout that keeps ignored files, wait for the next second if it changes Python source.

        Python takes cached bytecode for current if the source has the same size, and the same time to the second.
        """
        if self.git("diff-tree", "-r", "--name-only", "HEAD", commit, "--", ":(top)*.py", shielded=True):
            time.sleep(1.02 - time.time() % 1)

    def reset(self, commit: str, *, keep_ignored: bool) -> None:
        """Hold ``commit`` and nothing that earlier builds and tests left behind, submodules apart."""
        if keep_ignored:
            self.outwait_bytecode(commit)
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--")
        clean = ("clean", "-ffdq" if keep_ignored else "-ffdqx")
        try:
            self.git(*clean)
        except GitError:
            make_writable(self.path)
            self.git(*clean)
