"""Learned forests on disk, so that the same cases are learned once."""

from __future__ import annotations

import hashlib
import io
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from bayes_gbs._jobs.identification.cases.forest import Blending, Forest
from bayes_gbs._support.disk import replace_file
from bayes_gbs._support.packing import digest
from bayes_gbs.models import _constants

#: Past this, the forests that were used longest ago are removed.
MAX_BYTES = 10**9


class FittedForest(NamedTuple):
    """A forest, its calibration, and the notes on both."""

    forest: Forest
    blend: Blending
    notes: list[str]


def path_of(inputs: object) -> Path:
    """The cache file for these ``inputs``, a JSON value. Its name changes with the code that learns, too."""
    job, package = Path(__file__).parents[1], Path(__file__).parents[3]
    folders = job / "cases", job / "keys", package / "_math", Path(_constants.__file__).parent
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = os.environ.get("BAYES_GBS_CACHE") or user_cache_path("bayes-gbs")
    return Path(folder) / f"forest-{digest([code, inputs])[:32]}.npz"


def load(path: Path) -> FittedForest | None:
    """The cached forest, or None if the file is absent or damaged."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            forest = Forest(saved["chances"], saved["counts"], saved["sizes"], saved["starts"])
            floor, notes = json.loads(str(saved["rest"]))
            fitted = FittedForest(forest, Blending(saved["powers"], saved["novelty"], floor), notes)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
    with suppress(OSError):
        path.touch()
    return fitted


def store(path: Path, fitted: FittedForest) -> list[str]:
    """Cache a forest, and return a note if that fails. The file is private, since leaves give their cases away."""
    (forest, blend, notes), data = fitted, io.BytesIO()
    arrays: dict[str, Any] = {
        name: getattr(forest, name) for name in ("chances", "counts", "sizes", "starts")
    }
    np.savez(
        data, **arrays, powers=blend.powers, novelty=blend.novelty, rest=json.dumps([blend.floor, notes])
    )
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(ValueError):  # Another process is writing the same forest.
            replace_file(path, data.getbuffer(), private=True)
    except OSError as error:
        return [
            f"What was learned could not be cached in {path.parent} ({error.strerror}); "
            "set BAYES_GBS_CACHE to another folder."
        ]
    with suppress(OSError):
        kept = sorted(path.parent.glob("forest-*.npz"), key=lambda file: -file.stat().st_mtime)
        for old, total in zip(kept, np.cumsum([file.stat().st_size for file in kept]), strict=True):
            if total > MAX_BYTES and old != path:
                old.unlink()
    return []
