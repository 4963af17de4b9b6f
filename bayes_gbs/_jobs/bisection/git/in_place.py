"""Testing in the user's own work tree, which is put back however the search ends."""

from __future__ import annotations

import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from bayes_gbs._jobs.bisection.git.checkouts import Checkout
from bayes_gbs._jobs.bisection.git.places import Workplace
from bayes_gbs._jobs.bisection.git.repository import GitError, Repository, entries
from bayes_gbs._jobs.bisection.git.submodules import pins
from bayes_gbs._support.disk import claim
from bayes_gbs._support.text import listing, quoted

_NOBODY = ("-c", "user.name=bayes-gbs", "-c", "user.email=bayes-gbs@localhost")
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
#: Files in the git folder: the one that a living search claims, and the trail by which a killed one is undone.
#: The trail's lines are the user's branch, if any, the user's commit, and each commit that was then checked out.
_CLAIM, _TRAIL = "bayes-gbs-in-place", "bayes-gbs-in-place-trail"


class UserTree(Workplace):
    """The user's work tree, in which no untracked or ignored file is ever deleted or overwritten.

    ``home`` is the command of git that goes back to where the user was. That may use force, since the files that
    it writes were tracked and unchanged at the start.
    """

    def __init__(
        self, tree: Checkout, home: tuple[str, ...], trail: IO[str], warn: Callable[[str], None]
    ) -> None:
        super().__init__(tree.path)
        self._tree, self._home, self._trail, self._warn = tree, home, trail, warn
        self._submodules = [path for path in pins(tree, "HEAD") if (tree.path / path / ".git").exists()]

    def check_out(self, commit: str) -> None:
        self.commit = None
        self._spare_submodules(commit)
        self._set_aside()
        self._tree.outwait_bytecode(commit)
        print(commit, file=self._trail, flush=True)
        move = (
            "checkout",
            "--quiet",
            "--detach",
            "--no-overwrite-ignore",
            "--no-recurse-submodules",
            commit,
            "--",
        )
        try:
            self._tree.git(*move)
        except GitError:
            # A build of an old commit may have made a file that later ones track.
            self.go_home()
            try:
                self._tree.git(*move)
            except GitError as error:
                raise ValueError(f"{error}; move what is in the way, or leave out --in-place") from None
        self.commit = commit

    def go_home(self) -> None:
        try:
            self._set_aside()
            self._tree.outwait_bytecode(self._home[-2])
        finally:
            self._tree.git(*self._home, shielded=True)

    def _spare_submodules(self, commit: str) -> None:
        """Refuse a commit that has a file in a submodule's place, which git would overwrite without a word."""
        for path in self._submodules:
            if self._tree.git("--literal-pathspecs", "ls-tree", commit, "--", path)[:6] not in ("", "160000"):
                raise ValueError(
                    f"commit {commit[:12]} would overwrite your submodule {quoted(path)}; leave out --in-place"
                )

    def _set_aside(self) -> None:
        """Stash any changes to tracked files, which may be the test's or the user's, and say how to restore them."""
        if _changed(self._tree):
            if stash := self._tree.git(*_NOBODY, "stash", "create", shielded=True):
                self._warn(
                    f"Changes to tracked files were set aside; git stash apply {stash[:12]} restores them."
                )
            # A hard reset alone would delete the untracked files that a test has staged.
            self._tree.git("reset", "--quiet", shielded=True)
            self._tree.git("reset", "--quiet", "--hard", "--no-recurse-submodules", shielded=True)


@contextmanager
def user_tree(repository: Repository, warn: Callable[[str], None]) -> Iterator[UserTree]:
    if repository.top is None:
        raise ValueError("--in-place needs a work tree; run it inside one")
    tree = Checkout(repository, repository.top, repository.git_dir)
    path = repository.git_dir / _TRAIL
    with claim(repository.git_dir / _CLAIM):
        recover(repository, warn)  # One that still ran when the range was read may have been killed since.
        if _is_under_way(repository):
            raise ValueError(
                "--in-place would lose the merge, rebase or the like that is under way; finish or abort it"
            )
        _refuse_changes(tree)
        branch, commit = tree.git("branch", "--show-current"), tree.git("rev-parse", "HEAD")
        home = _way_home(branch, commit)
        # If this process is killed, the shell's input ends without a line. It waits for the tests to be ended too.
        shell = shlex.join(["git", *tree.arguments, *_NOBODY])
        keep = f'kept=$({shell} stash create) && {shell} stash store -m "set aside by bayes-gbs" "$kept"'
        script = f'read done || {{ sleep 1; {keep}; {shell} {shlex.join(home)} && rm "$0"; }}'
        with open(path, "w", errors="surrogateescape") as trail:
            _lock(trail)  # The watcher inherits the lock, so that the next search waits for it.
            print(branch, commit, sep="\n", file=trail, flush=True)
            place = UserTree(tree, home, trail, warn)
            with subprocess.Popen(
                ["/bin/sh", "-c", script, path],
                env=repository.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[trail.fileno()],
                start_new_session=True,
            ) as watcher:
                try:
                    yield place
                finally:
                    try:
                        place.go_home()
                        path.unlink()
                    finally:
                        watcher.communicate(b"\n")


def recover(repository: Repository, warn: Callable[[str], None]) -> None:
    """Make HEAD mean the user's commit again, if a search in place is running or was killed."""
    path = repository.git_dir / _TRAIL
    with ExitStack() as stack:
        try:
            trail = stack.enter_context(open(path, errors="surrogateescape"))
        except FileNotFoundError:
            return
        if len(lines := trail.read().splitlines()) < 2 or repository.top is None:
            return
        branch, commit, *visited = lines
        try:
            stack.enter_context(claim(repository.git_dir / _CLAIM))
        except ValueError:  # That search still runs.
            repository.head = commit
            return
        _lock(trail)
        tree = Checkout(repository, repository.top, repository.git_dir)
        # The kill may have come before the last checkout. Anywhere else, the user has moved on since.
        is_astray = not tree.git("branch", "--show-current") and tree.git("rev-parse", "HEAD") in visited[-2:]
        if path.exists() and is_astray and not _is_under_way(repository):
            UserTree(tree, _way_home(branch, commit), trail, warn).go_home()
            warn(f"A search in place was killed; your work tree is back on {branch or commit[:12]}.")
        path.unlink(missing_ok=True)


def _way_home(branch: str, commit: str) -> tuple[str, ...]:
    start = [branch] if branch else ["--detach", commit]
    return "checkout", "--quiet", "--force", "--no-recurse-submodules", *start, "--"


def _lock(file: IO[str]) -> None:
    """Wait until no other process holds the file, and hold it while it is open."""
    import fcntl  # Windows lacks it, and must still import this module.

    with suppress(OSError):  # Some file systems have no locks.
        fcntl.flock(file, fcntl.LOCK_EX)


def _is_under_way(repository: Repository) -> bool:
    return any((repository.git_dir / name).exists() for name in _UNDER_WAY)


def _changed(tree: Checkout) -> list[str]:
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"
    return [entry[3:] for entry in entries(tree.git("status", *options, shielded=True))]


def _refuse_changes(tree: Checkout) -> None:
    if changed := _changed(tree):
        raise ValueError(f"--in-place would lose the changes to {listing(changed, 3)}; commit or stash them")
    marked = [entry[2:] for entry in entries(tree.git("ls-files", "-v", "-z")) if entry[0] in "hsS"]
    if hidden := [path for path in marked if (tree.path / path).exists()]:
        raise ValueError(
            f"git is told not to look for changes to {listing(hidden, 3)}, which --in-place could lose; "
            "undo that with git update-index --no-assume-unchanged or --no-skip-worktree"
        )
