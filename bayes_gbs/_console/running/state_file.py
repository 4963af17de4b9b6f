"""A search's file on the disk, the runs that are appended beside it between saves, and copies that are set aside."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Protocol

from bayes_gbs._core import storage
from bayes_gbs._core.saved import Saved
from bayes_gbs._support.disk import replace_file

#: A save takes time in proportion to the size of the search, and may have this share of the search's time.
_SHARE_FOR_SAVING = 0.01


class Savable(Protocol):
    def save(self, path: Path, *, overwrite: bool = False) -> None: ...


class StateFile:
    """The file of one search, on which the caller holds the claim.

    Each run goes to a *tail* as it ends, and a save takes the tail in. The tail's first line is the digest of the file
    that it continues, so that no run counts twice if a kill falls between a save and the tail's removal.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._tail = path, _tail_of(path)
        self._due = 0.0
        if _appended(path):
            saved = read(path)
            storage.write(path, saved.kind, saved.settings, saved.history, saved.digest)
        self._tail.unlink(missing_ok=True)

    @property
    def is_due(self) -> bool:
        """Whether enough time has passed for another save."""
        return time.perf_counter() >= self._due

    def append(self, run: object) -> None:
        """Add one entry of the saved history."""
        with open(self._tail, "a") as tail:
            if not tail.tell():
                print(_digest(self.path), file=tail)
            print(json.dumps(run), file=tail)

    def save(self, search: Savable, *, overwrite: bool = False) -> None:
        """Write the whole search, which must have been told all that was appended."""
        start = time.perf_counter()
        search.save(self.path, overwrite=overwrite)
        self._tail.unlink(missing_ok=True)
        self._due = start + (time.perf_counter() - start) / _SHARE_FOR_SAVING

    def set_aside(self) -> Path:
        """Copy the file to a new name, from which no search takes runs, and return that."""
        names = (self.path.with_name(f"{self.path.name}.aside-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        replace_file(aside, self.path.read_bytes())
        return aside


def read(path: Path) -> Saved:
    """A saved search, with the runs in its tail."""
    return storage.read(path, _appended(path))


def _appended(path: Path) -> list[object]:
    """The runs in a file's tail, up to any line that was cut short."""
    runs: list[object] = []
    with suppress(FileNotFoundError, ValueError), open(_tail_of(path)) as tail:
        if tail.readline().strip() == _digest(path):
            for line in tail:
                runs.append(json.loads(line))
    return runs


def _tail_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.tail")


def _digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
