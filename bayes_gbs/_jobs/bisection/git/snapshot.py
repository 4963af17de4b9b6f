"""Telling what a run did to a folder."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from shutil import rmtree

#: For each path from the root, its mode; and for a file, its size and the time of its last change.
Snapshot = dict[str, tuple[int, ...]]


def snapshot(root: Path) -> Snapshot:
    return dict(_walk(str(root), ""))


def differences(root: Path, before: Snapshot) -> tuple[list[str], list[str]]:
    """The paths that are new, and those that have changed or gone."""
    now = snapshot(root)
    new = [path for path in now if path not in before]
    return new, [path for path in before if now.get(path) != before[path]]


def remove(path: Path) -> None:
    """A file, a link or a folder, if there is one."""
    if path.is_dir() and not path.is_symlink():
        make_writable(path)
        rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def make_writable(folder: Path) -> None:
    """Some builds leave read-only folders, from which nothing can be deleted."""
    with suppress(OSError):
        folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not (path := Path(parent, name)).is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    with suppress(PermissionError), os.scandir(folder) as found:
        for entry in [entry for entry in found if entry.name != ".git"]:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                yield prefix + entry.name, (status.st_mode,)
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, (status.st_mode, status.st_size, status.st_mtime_ns)
