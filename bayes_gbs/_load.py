"""Open a saved search of any kind. This sits above the jobs, because it must know them all."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._search import storage

_KINDS = {
    "search": ("", "Search"),
    "bisection": ("", "Bisection"),
    "active_learning": ("", "ActiveLearner"),
    "model_selection": ("", "ModelSelection"),
    "gbs": (".algorithms", "GBS"),
    "ngbs": (".algorithms", "NGBS"),
    "adaptive_repetition": (".algorithms", "AdaptiveRepetition"),
    "lies": (".algorithms", "LieTolerant"),
    "agnostic": (".algorithms", "Agnostic"),
    "volume_splitting": (".algorithms", "VolumeSplitting"),
}


def load(path: str | PathLike[str], *, problem: Any = None, policy: Callable[..., Any] | None = None) -> Any:
    """Resume what ``save`` wrote. It asks the same next query as the original would.

    Parameters
    ----------
    path
        The saved JSON file.
    problem
        The problem, where the file cannot hold it (one built from a NumPyro model) or its table has moved.
        It must be the one that was searched.
    policy
        The callable that chose the queries, if there was one.
    """
    saved = storage.read(Path(path))
    if saved.kind not in _KINDS:
        raise ValueError(f"{path} holds a search of the unknown kind {saved.kind!r}; upgrade bayes-gbs")
    module, name = _KINDS[saved.kind]
    job = getattr(import_module(f"bayes_gbs{module}"), name)
    with storage.blaming(saved.path):
        if "problem" in saved.settings:
            from bayes_gbs._problems.recipes import reopen

            problem = reopen(saved.settings["problem"], problem, saved.path, import_module("bayes_gbs"))
        return job._resume(saved, problem, policy)
