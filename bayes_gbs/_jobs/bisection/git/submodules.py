"""Filling a worktree's submodules from the user's own clones of them, which takes no network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bayes_gbs._jobs.bisection.git.checkouts import Checkout
from bayes_gbs._jobs.bisection.git.repository import QUIET, GitError, entries, git
from bayes_gbs._jobs.bisection.git.snapshot import remove


def forget_dropped(tree: Checkout, commit: str) -> None:
    """Before a checkout: remove the submodules that ``commit`` lacks, which git would leave among its files."""
    if pinned := pins(tree, "HEAD"):
        for path in pinned.keys() - pins(tree, commit).keys():
            remove(tree.path / path)


def fill(tree: Checkout, homes: Sequence[Path], top: Path | None, *, keep_ignored: bool) -> None:
    """Give each submodule its commit, cleanly. One that no local clone can give is left empty, for the build.

    ``homes`` are the user's git folders that may hold the clones, and ``top`` is the user's work tree.
    """
    pinned = pins(tree, "HEAD")
    for name, path in _named(tree) if pinned else ():
        folder = tree.path / path
        if path not in pinned or not folder.is_dir():  # A sparse checkout leaves some out.
            continue
        clones = [home / "modules" / name for home in homes] + ([top / path / ".git"] if top else [])
        clones = [clone for clone in clones if (clone / "objects").is_dir()]
        inner = Checkout(tree.repository, folder)
        try:
            if not (folder / ".git").exists():
                remove(folder)
                _clone(inner, clones)
            if (folder / ".git").exists():
                forget_dropped(inner, pinned[path])
                inner.reset(pinned[path], keep_ignored=keep_ignored)
                fill(inner, clones, top and top / path, keep_ignored=keep_ignored)
        except GitError:
            remove(folder)
        folder.mkdir(exist_ok=True)


def _clone(inner: Checkout, clones: Sequence[Path]) -> None:
    for clone in clones[:1]:
        environment = inner.repository.environment
        options = "--quiet", "--shared", "--no-checkout", "--origin=origin"
        git(*QUIET, "clone", *options, "--", clone, inner.path, env=environment)
        with suppress(GitError):  # Relative addresses of nested submodules start from this one.
            origin = git("config", "--file", clone / "config", "remote.origin.url", env=environment)
            inner.git("config", "--", "remote.origin.url", origin)


def pins(tree: Checkout, commit: str) -> dict[str, str]:
    """The commit of each submodule, by its path. Most projects have none, and are spared a listing."""
    if not (tree.path / ".gitmodules").is_file():
        return {}
    rows = (entry.partition("\t") for entry in entries(tree.git("ls-tree", "-r", "-d", "-z", commit)))
    return {path: about.split()[2] for about, _, path in rows if about.startswith("160000")}


def _named(tree: Checkout) -> Iterator[tuple[str, str]]:
    with suppress(GitError):  # It lists none, or cannot be read.
        found = tree.git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        for key, _, path in (entry.partition("\n") for entry in entries(found)):
            if ".." not in Path(name := key.removeprefix("submodule.").removesuffix(".path")).parts:
                yield name.lstrip("/"), path
