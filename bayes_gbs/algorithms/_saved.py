"""From saved settings to a fresh algorithm."""

from __future__ import annotations

from typing import Any

from bayes_gbs._core.loop import Loop
from bayes_gbs.algorithms import _agnostic, _volume
from bayes_gbs.algorithms._splitting import GBS, NGBS, AdaptiveRepetition, LieTolerant

_SPLITTING: dict[str, Any] = {job.kind: job for job in (GBS, NGBS, AdaptiveRepetition, LieTolerant)}


def restore(kind: str, settings: dict[str, Any], problem: Any, policy: Any) -> Loop[Any]:
    if kind in _SPLITTING:
        return _SPLITTING[kind](problem, budget=settings["budget"], **settings["options"])
    return (
        _agnostic.restore(settings, problem, policy)
        if kind == "agnostic"
        else _volume.restore(settings, problem)
    )
