"""The saved form of every search: one versioned JSON object, written atomically."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._core import migration
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.named import read_policy
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.saved import Entry, Saved, is_place
from bayes_gbs._support.disk import replace_file, writing
from bayes_gbs._support.packing import checksum, names_digest, to_plain
from bayes_gbs._support.text import quoted

FORMAT = "bayes-gbs"
VERSION = 2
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
    "out",
    "goal",
    "witnesses",
)
#: A fingerprint tries this many queries.
_PROBES = 16


def read(path: Path, later: Sequence[Any] = ()) -> Saved:
    """Read a saved search in today's format, refusing what is damaged, foreign or newer than this release.

    ``later`` has more entries of its history, which were written beside the file.
    """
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
    parts = content["version"], content["kind"], content["settings"], [*content["history"], *later]
    with blaming(path):
        saved = migration.upgraded(Saved(path.resolve(), _digest(data), *parts))
        if not all(
            isinstance(entry, dict) and entry.keys() >= {"query", "answer"} for entry in saved.history
        ):
            raise ValueError("its history is damaged; restore a copy")
    return saved


def write(
    path: Path,
    kind: str,
    settings: dict[str, Any],
    history: Sequence[Entry],
    last_seen: str | None,
    *,
    overwrite: bool = False,
) -> str:
    """Replace ``path`` whole or not at all, and return the digest of what it now holds.

    ``last_seen`` is the digest of the file when the caller last read or wrote it, if it ever did.
    """
    dumps = partial(json.dumps, allow_nan=False, default=to_plain)
    # A line for each answer, for people to read.
    lines = dumps(history).replace('{"query": ', '\n{"query": ')
    start = (
        f'{{"format": "{FORMAT}", "version": {VERSION}, "kind": {dumps(kind)}, "history": {lines[:-1]}\n],\n'
    )
    data = f'{start}"settings": {dumps(settings)}}}\n'.encode()
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(
            f"cannot save to {path}: the search takes {len(data):,} bytes, and a file of over {MAX_FILE_BYTES:,} "
            "could not be loaded; use less data, or float32"
        )
    with writing(path):
        there = path.read_bytes() if path.exists() and path.stat().st_size <= MAX_FILE_BYTES else b""
        if not overwrite and _digest(there) != last_seen and _would_lose(path, there, data):
            cause = (
                "holds the answers of another search"
                if last_seen is None
                else "was changed by another search"
            )
            raise ValueError(f"{path} {cause}; load it, save to another file, or pass overwrite=True")
        replace_file(path, data)
    return _digest(data)


def _would_lose(path: Path, old: bytes, new: bytes) -> bool:
    """Whether the ``old`` file is a search with answers or changes, other than the first ones of ``new``."""
    if not re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), old):
        return False
    try:
        before, after = read(path), json.loads(new)
        changes = list(before.settings.get("changes", ()))
    except (ValueError, TypeError):
        return True  # What is left of a damaged one may be its only copy.
    subject = {
        name: value for name, value in before.settings.items() if name not in (*_INCIDENTAL, "changes")
    }
    earlier = [before.kind, subject, before.history, changes]
    later = [after["kind"], after["settings"], after["history"][: len(before.history)]]
    later.append(after["settings"].get("changes", [])[: len(changes)])
    return bool(before.history or changes) and not _is_kept(earlier, later)


def _is_kept(old: Any, new: Any) -> bool:
    """Whether a JSON value says all that an ``old`` one did. It may say more, or give a name for a place."""
    if is_place(old) and not is_place(new):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _is_kept(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return old == new or (len(old) == len(new) and all(map(_is_kept, old, new)))
    return bool(old == new)


def loop_arguments(settings: dict[str, Any], **given: Any) -> dict[str, Any]:
    """The limits and rules with which a saved search starts again, or a ValueError that names the missing functions.

    ``given`` has any ``belief``, ``policy``, ``stop`` and ``allow`` that were passed to `load`.
    """
    policy, rules = settings.get("policy", "information"), settings.get("rules", [])
    needed = {
        "policy": policy is None,
        "stop": "stop" in rules,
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
