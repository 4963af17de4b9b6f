"""Filling a worktree's submodules from the user's own clones of them, and what those lack from their remotes."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bayes_gbs._jobs.bisection.git.checkouts import Checkout
from bayes_gbs._jobs.bisection.git.repository import QUIET, GitError, entries, git
from bayes_gbs._jobs.bisection.git.snapshot import remove


def forget_dropped(tree: Checkout, commit: str) -> None:
    """Before a checkout: remove the submodules that ``commit`` lacks, which git would leave among its files."""
    if pinned := pins(tree, "HEAD"):
        for path in pinned.keys() - pins(tree, commit).keys():
            remove(tree.path / path)


def fill(
    tree: Checkout, homes: Sequence[Path], top: Path | None, *, keep_ignored: bool
) -> dict[Path, GitError | None]:
    """Give each submodule its commit, cleanly, and return the folders that are left empty.

    Each comes with git's error, or with None if the user has no clone of it. ``homes`` are the user's git folders
    that may hold the clones, and ``top`` is the user's work tree.
    """
    pinned = pins(tree, "HEAD")
    empty: dict[Path, GitError | None] = {}
    try:
        names = _names(tree) if pinned else {}
    except GitError as error:
        return {tree.path / path: error for path in pinned}
    for path, name in names.items():
        folder = tree.path / path
        if path not in pinned or not folder.is_dir():  # A sparse checkout leaves some out.
            continue
        clones = [home / "modules" / name for home in homes] + ([top / path / ".git"] if top else [])
        clones = [clone for clone in clones if (clone / "objects").is_dir()]
        inner = Checkout(tree.repository, folder)
        inner.may_fetch |= any(any(clone.glob("objects/pack/*.promisor")) for clone in clones)
        is_new = not (folder / ".git").exists()
        try:
            if is_new:
                remove(folder)
                if not clones:
                    empty[folder] = None
                    continue
                _borrow(inner, clones[0])
            _fetch(inner, pinned[path])
            forget_dropped(inner, pinned[path])
            inner.reset(pinned[path], keep_ignored=keep_ignored and not is_new)
            empty |= fill(inner, clones, top and top / path, keep_ignored=keep_ignored)
        except GitError as error:
            remove(folder)
            empty[folder] = error
        finally:
            folder.mkdir(exist_ok=True)
    return empty


def _borrow(inner: Checkout, clone: Path) -> None:
    """Make a repository with the objects, tags and remotes of ``clone``.

    ``git clone --shared`` would share nothing with a shallow one, and not fetch what a partial one lacks.
    """
    theirs = partial(git, f"--git-dir={clone}", f"--work-tree={clone}", env=inner.repository.environment)
    hashes = theirs("rev-parse", "--show-object-format")
    git(*QUIET, "init", "--quiet", f"--object-format={hashes}", inner.path, env=inner.repository.environment)
    (inner.path / ".git/objects/info/alternates").write_bytes(bytes(clone / "objects") + b"\n")
    if (clone / "shallow").exists():
        shutil.copy(clone / "shallow", inner.path / ".git")
    for key, value in _settings(theirs("config", "-z", "--local", "--list")):
        if key.startswith(("remote.", "credential.", "http.", "url.", "core.sshcommand")):
            inner.git("config", "--add", "--", key, value)
    refs = theirs("for-each-ref", "--format=update %(refname) %(objectname)", "refs/tags", "refs/remotes")
    inner.git("update-ref", "--no-deref", "--stdin", stdin=refs and refs + "\n")


def _fetch(inner: Checkout, commit: str) -> None:
    """Get a commit from the remote, unless it is at hand."""
    try:
        inner.git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}")
    except GitError:
        inner.may_fetch = True
        fetch = "fetch", "--quiet", "--no-recurse-submodules"
        is_shallow = (inner.path / ".git/shallow").exists()
        try:
            inner.git(*fetch, *(["--depth=1"] if is_shallow else []), "origin", commit)
        except GitError:  # Some servers give only branches and tags.
            branches = "+refs/heads/*:refs/remotes/origin/*"
            inner.git(*fetch, *(["--unshallow"] if is_shallow else []), "--tags", "origin", branches)


def pins(tree: Checkout, commit: str) -> dict[str, str]:
    """The commit of each submodule, by its path. Most projects have none, and are spared a listing."""
    if not (tree.path / ".gitmodules").is_file():
        return {}
    rows = (entry.partition("\t") for entry in entries(tree.git("ls-tree", "-r", "-d", "-z", commit)))
    return {path: about.split()[2] for about, _, path in rows if about.startswith("160000")}


def _names(tree: Checkout) -> dict[str, str]:
    """The name of each submodule, by its path."""
    settings = _settings(tree.git("config", "-z", "--file", ".gitmodules", "--list"))
    named = [(path, re.fullmatch(r"submodule\./*(.*)\.path", key)) for key, path in settings]
    return {path: name[1] for path, name in named if name and ".." not in Path(name[1]).parts}


def _settings(listed: str) -> list[tuple[str, str]]:
    """The keys and values that ``git config -z --list`` printed."""
    return [
        (key, value if sign else "true") for key, sign, value in (e.partition("\n") for e in entries(listed))
    ]
