"""The saved form of every search: one versioned JSON object, written atomically."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.named import read_policy
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.placing import Placed
from bayes_gbs._support.checks import whole
from bayes_gbs._support.disk import replace_file, writing
from bayes_gbs._support.packing import checksum, names_digest, to_plain
from bayes_gbs._support.text import quoted

FORMAT = "bayes-gbs"
VERSION = 1
MAX_FILE_BYTES = 2**30

#: Settings that change no answer's meaning.
_INCIDENTAL = (
    "confidence",
    "budget",
    "seed",
    "policy",
    "reached",
    "precision",
    "check_fit",
    "min_gain",
    "rules",
    "own_stop",
    "out",
    "goal",
)
#: A fingerprint tries this many queries.
_PROBES = 16


@dataclass(frozen=True)
class Saved:
    """A file as it was read. ``history`` holds [query index, answer] in the order told, or `Parametric.written`."""

    path: Path
    digest: str
    kind: str
    settings: dict[str, Any]
    history: list[Any]

    def told(self, queries: Sequence[Any]) -> list[tuple[Any, Any]]:
        """The history, with the names of the queries."""
        return [_named(entry, queries) for entry in self.history]

    def out(self, queries: Sequence[Any]) -> list[Any]:
        """The names of the queries that were out, where their order matters."""
        return [_named(entry, queries)[0] for entry in self.settings.get("out", ())]


def _named(entry: Any, queries: Sequence[Any]) -> tuple[Any, Any]:
    if not isinstance(entry, dict):
        entry = dict(zip(("index", "answer"), entry, strict=True))
    query = entry["design"] if "design" in entry else queries[whole("a saved query", entry["index"])]
    if entry.keys().isdisjoint(("step", "skipped")):
        return query, entry["answer"]
    skipped = tuple(_named(earlier, queries)[0] for earlier in entry.get("skipped", ()))
    return query, Placed(entry["answer"], entry.get("step"), skipped)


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


def write(
    path: Path,
    kind: str,
    settings: dict[str, Any],
    history: Sequence[Any],
    last_seen: str | None,
    *,
    overwrite: bool = False,
) -> str:
    """Replace ``path`` whole or not at all, and return the digest of what it now holds.

    ``last_seen`` is the digest of the file when the caller last read or wrote it, if it ever did.
    """
    content = {"format": FORMAT, "version": VERSION, "kind": kind, "history": history, "settings": settings}
    text = json.dumps(content, allow_nan=False, default=to_plain) + "\n"
    if history and isinstance(history[0], dict):  # A line for each design, for people to read.
        text = text.replace('{"design": ', '\n{"design": ').replace(
            '], "settings": ', '\n],\n"settings": ', 1
        )
    data = text.encode()
    del text  # It may hold a pool of hundreds of megabytes.
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(
            f"cannot save to {path}: the search takes {len(data):,} bytes, and a file of over {MAX_FILE_BYTES:,} "
            "could not be loaded; use less data, or float32"
        )
    with writing(path):
        there = path.read_bytes() if path.exists() and path.stat().st_size <= MAX_FILE_BYTES else b""
        if not overwrite and _digest(there) != last_seen and _would_lose(there, data):
            cause = (
                "holds the answers of another search"
                if last_seen is None
                else "was changed by another search"
            )
            raise ValueError(f"{path} {cause}; load it, save to another file, or pass overwrite=True")
        replace_file(path, data)
    return _digest(data)


def _would_lose(old: bytes, new: bytes) -> bool:
    """Whether ``old`` is a saved search with answers or changes, other than the first ones of ``new``."""
    if not re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), old):
        return False

    def parts(text: bytes) -> tuple[Any, tuple[list[Any], list[Any]]]:
        content = json.loads(text)
        settings = {name: value for name, value in content["settings"].items() if name not in _INCIDENTAL}
        work = content["history"], settings.pop("changes", [])
        return (content["version"], content["kind"], settings), work

    try:
        (subject, work), (new_subject, new_work) = parts(old), parts(new)
        kept = all(before == after[: len(before)] for before, after in zip(work, new_work, strict=True))
        return any(work) and not (kept and subject == new_subject)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return True  # What is left of a damaged one may be its only copy.


def loop_arguments(settings: dict[str, Any], **given: Any) -> dict[str, Any]:
    """The limits and rules with which a saved search starts again, or a ValueError that names the missing functions.

    ``given`` has any ``belief``, ``policy``, ``stop`` and ``allow`` that were passed to `load`.
    """
    policy, rules = settings.get("policy", "information"), settings.get("rules", [])
    needed = {
        "policy": policy is None,
        "stop": "stop" in rules or settings.get("own_stop"),
        "allow": "allow" in rules,
    }
    needed = {"belief": "belief" in settings} | needed
    if missing := [f"{name}=" for name, is_needed in needed.items() if is_needed and given.get(name) is None]:
        loss = ", or a loss as goal= with its decisions=" if "model" in settings and needed["policy"] else ""
        raise ValueError(
            f"JSON cannot hold all its parts; pass {' and '.join(missing)} to load as when it began{loss}"
        )
    arguments = {name: settings[name] for name in ("confidence", "budget", "seed")} | {
        "policy": read_policy(policy)
    }
    return arguments | {name: value for name, value in given.items() if value is not None}


def fingerprint(belief: Belief) -> dict[str, Any]:
    """What notices that a belief, which JSON cannot hold, is not the one that was saved."""
    if isinstance(belief, Parametric):
        return belief.fingerprint()
    probes = np.unique(np.linspace(0, len(belief.queries) - 1, _PROBES).astype(int)).tolist()
    chances = [chance for query in probes for chance in belief.predictive(query).values()]
    moved = [
        belief.update(query, max(predictive := belief.predictive(query), key=predictive.__getitem__))
        for query in probes
    ]
    return {
        "hypotheses": names_digest(belief.hypotheses),
        "queries": names_digest(belief.queries),
        "prior": checksum(np.asarray(belief.posterior, float)),
        "likelihood": checksum(np.array([*chances, *(later.entropy for later in moved)], float)),
    }


def standing(belief: Belief) -> float:
    """A number that moves if the saved answers come to lead somewhere else."""
    # In a list, since NumPy 2.6 warns that a bare number will come to take a float32 posterior's type.
    return checksum(np.append(belief.posterior, [belief.entropy]))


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
