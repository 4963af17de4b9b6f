"""The files that a command names and that no commit holds, such as a script. Once they change it is another test."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._jobs.bisection.git.surroundings import words_in

#: A larger file is known by its size and time, since reading it would hold up every start.
_MOST_BYTES = 2**26
#: In place of the digest of a file that changed during a search. That is the test's output, such as a log.
_WRITTEN = ""


class NamedFiles:
    """The ``digests`` of those files by their paths, as they were when the search started."""

    def __init__(self, recipe: Recipe, subject: Subject) -> None:
        self._stamps = {path: _stamp(path) for path in _paths(recipe, subject)}
        self.digests = {path: _digest(path) for path in self._stamps if os.path.isfile(path)}

    def changed_since(self, saved: Mapping[str, str]) -> list[str]:
        """The files that differ from the ``saved`` digests."""
        now = {path: digest for path, digest in self.digests.items() if digest != _WRITTEN}
        return [path for path, digest in now.items() if saved.get(path, _WRITTEN) not in (digest, _WRITTEN)]

    def learn_outputs(self, saved: Mapping[str, str]) -> None:
        """Take over which files an earlier sitting saw the test write."""
        self.digests.update({path: digest for path, digest in saved.items() if digest == _WRITTEN})

    def notice_outputs(self) -> None:
        """Mark the files that have been written since the start."""
        self.digests.update({path: _WRITTEN for path, stamp in self._stamps.items() if _stamp(path) != stamp})


def _paths(recipe: Recipe, subject: Subject) -> Iterator[str]:
    """Every path outside the checkouts that a word of the command or the build might mean."""
    texts = [*recipe.command, recipe.build or ""]
    texts += [os.path.expandvars(text) for text in texts]
    quoted = [part for text in texts for part in re.split("[\"']", text)]  # A path may hold spaces.
    words = [*texts, *quoted, *words_in(texts)]
    words += [word.partition("=")[2] for word in words]
    top = subject.repository.top if isinstance(subject, Commits) else Path.cwd()
    ours = (".",) if recipe.in_place or not isinstance(subject, Commits) else recipe.copies
    for word in dict.fromkeys(map(os.path.expanduser, filter(None, words))):
        within = Path(os.path.normpath(Path(recipe.folder, word)))
        if os.path.isabs(word):
            yield word
        elif top is not None and any(map(within.is_relative_to, ours)):
            yield str(top / within)
        if "/" not in word and (program := shutil.which(word)):
            yield program


def _stamp(path: str) -> tuple[int, int] | None:
    """The size of a file and the time of its last change; None if there is no such file."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _digest(path: str) -> str:
    if os.path.getsize(path) > _MOST_BYTES or not os.access(path, os.R_OK):
        return str(_stamp(path))
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
