"""The saved form of every search: one versioned JSON object, written atomically."""

from __future__ import annotations

import hashlib
import json
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayes_gbs._numerics.disk import check_writable, locked, replace_file
from bayes_gbs._numerics.text import quoted

FORMAT = "bayes-gbs"
VERSION = 1
MAX_FILE_BYTES = 2**30

#: A claim belongs to the whole process, whose threads take turns to write.
_claimed: set[Path] = set()
_writing = threading.Lock()


@dataclass(frozen=True)
class Saved:
    """A file as it was read. ``history`` holds [query index, answer] in the order told."""

    path: Path
    digest: str
    kind: str
    settings: dict[str, Any]
    history: list[Any]


def read(path: Path) -> Saved:
    """Read a saved search, refusing what is damaged, foreign or newer than this release."""
    if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
        raise ValueError(f"{path} is not a saved search, which is a regular file of at most 1 GB")
    data = path.read_bytes()
    try:
        content = json.loads(data, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        raise ValueError(
            f"{path} is not complete JSON: it is truncated, damaged or no saved search; "
            "restore a copy, or name another file"
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a search saved by bayes-gbs; name another file")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {VERSION} that this release reads; "
            "upgrade bayes-gbs"
        )
    fields = {"version": int, "kind": str, "settings": dict, "history": list}
    for field, kind in fields.items():
        if type(content.get(field)) is not kind or content["version"] < 1:
            raise ValueError(
                f"{path} is damaged: its {field} is {quoted(content.get(field))}; restore a copy"
            )
    return Saved(path.resolve(), _digest(data), content["kind"], content["settings"], content["history"])


def write(path: Path, kind: str, settings: dict[str, Any], history: list[Any], last_seen: str | None) -> str:
    """Replace ``path`` whole or not at all, and return the digest of what it now holds.

    ``last_seen`` is the digest of the file when the caller last read or wrote it. If it differs now, another
    search has saved answers there, and writing would lose them.
    """
    content = {"format": FORMAT, "version": VERSION, "kind": kind, "history": history, "settings": settings}
    data = (json.dumps(content, allow_nan=False) + "\n").encode()
    with _writing, claim(path):
        if last_seen is not None and path.exists() and _digest(path.read_bytes()) != last_seen:
            raise ValueError(
                f"{path} was changed by another search since this one read it; "
                "load it again, or save to another file"
            )
        replace_file(path, data)
    return _digest(data)


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Keep other processes from saving to ``path``. The system lifts the claim if this process dies."""
    path = path.resolve()
    check_writable(path)
    if path in _claimed:
        yield
        return
    with locked(path):
        _claimed.add(path)
        try:
            yield
        finally:
            _claimed.remove(path)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while rebuilding a search into an error that names its file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot resume {path}: {error}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"cannot resume {path}: it is damaged ({quoted(error)}); restore a copy") from error


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
