"""An identification key as plain data. Readers produce it, and the likelihood consumes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Question:
    """How a character is asked. A rate of None is the key's own.

    ``conditions`` holds (another character's number, its answer as written, the place in the file): any one of
    them makes this character inapplicable.
    """

    wording: str | None = None
    cost: float = 1.0
    rates: tuple[float | None, float | None] = (None, None)
    ask: bool = True
    conditions: tuple[tuple[int, str, str], ...] = ()
    unit: str = ""


@dataclass(frozen=True, eq=False)
class Character:
    """One column of a key. Taxon i has the entry ``entries[codes[i]]``.

    Attributes
    ----------
    states
        Their names; None for a measurement.
    entries
        What each allows: numbers of states, or (low, high) spans, with a pair of NaN for "n/a". An unknown
        entry is empty.
    decimal
        The mark with which a measurement's numbers were written.
    """

    name: str
    states: tuple[str, ...] | None
    entries: Sequence[tuple[Any, ...]]
    codes: np.ndarray
    decimal: str = "."
    question: Question = Question()


@dataclass(frozen=True, eq=False)
class Key:
    """Taxa by characters.

    Attributes
    ----------
    weights
        How common each taxon is; None if all are alike.
    groups
        The names of the groups to aim at, and each taxon's place among them; None to aim at the taxa.
    notes
        What the reader had to decide.
    """

    taxa: Sequence[Any]
    characters: tuple[Character, ...]
    weights: np.ndarray | None = None
    groups: tuple[tuple[str, ...], np.ndarray] | None = None
    notes: tuple[str, ...] = ()
