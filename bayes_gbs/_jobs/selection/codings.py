"""Telling another way to write the same classes, such as 1/2 for 0/1, from a class that no model predicts.

Classes are given here as their `loosely` spelled keys.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.votes import MAX_CLASSES, MISSING, Label, Predictions, loosely
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing, quoted

#: In fewer examples than this, any of a few numbered classes may be absent by chance.
FEWEST_EXAMPLES = 8
#: With no more classes than this, one that never occurs is a surprise.
FEW_CLASSES = 10
#: Labels that are all classes of the models are doubted aloud only once there are this many for each class.
_LABELS_PER_CLASS = 10
_PAIRS = (("0", "1"), ("-1", "1"), ("1", "2"))
_POLES = {"pos": True, "positive": True, "neg": False, "negative": False}
_INTEGER = re.compile(r"-?[0-9]{1,9}")
_FRACTION = re.compile(r"[-+]?([0-9]*[.,][0-9]+(e[-+]?[0-9]+)?|[0-9]+e-[0-9]+)")


class Suspicion(NamedTuple):
    """A sign that labels are coded unlike the predictions. One that is only possible has no message."""

    grade: Literal["possible", "likely", "clear"]
    message: str = ""


def polarity(key: str) -> bool | None:
    """Whether a class means yes or no, if it does."""
    return _POLES.get(key, notation.truth(key))


def are_poles(keys: Collection[str]) -> bool:
    """Whether these are a yes and a no."""
    return len(keys) == 2 and set(map(polarity, keys)) == {True, False}


def are_integers(keys: Iterable[str]) -> bool:
    return all(map(_INTEGER.fullmatch, keys))


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Distinct classes as people would list them: numbers by their value, and then words."""
    return sorted(
        dict.fromkeys(labels),
        key=lambda label: (0, int(key), "") if are_integers([key := loosely(label)]) else (1, 0, str(label)),
    )


@lru_cache(maxsize=8)
def rivals(keys: frozenset[str]) -> list[dict[str, str]]:
    """The other usual ways to number or letter these classes, each as a map to them."""
    for ours in _PAIRS:
        if keys == set(ours):
            return [dict(zip(pair, ours, strict=True)) for pair in _PAIRS if pair != ours]
    if len(keys) > 1 and are_integers(keys):
        low, high = min(map(int, keys)), max(map(int, keys))
        firsts = {0, 1} | ({(low - high) // 2} if (high - low) % 2 == 0 else set())  # As in -1, 0, 1.
        shifts = (
            [first - low for first in sorted(firsts - {low})] if low in firsts and high <= MAX_CLASSES else []
        )
        return [{str(k + shift): str(k) for k in range(low, high + 1)} for shift in shifts]
    swapped = {key.swapcase(): key for key in keys if len(key) == 1}
    return [swapped] if len(swapped) == len(keys) and keys.isdisjoint(swapped) else []


def recoding(meant: Mapping[Any, Any]) -> str:
    """The end of a message, which says what to write for each label."""
    changes = [f"{quoted(meant[label])} for {quoted(label)}" for label in in_order(meant)]
    return f", with {', '.join(changes[:3])}{' and so on' if len(changes) > 3 else ''}" if changes else ""


def check_label(votes: Predictions, label: Label) -> None:
    """Refuse a label that is no class of any model, and surely no new class either."""
    if votes.code(label) is not None:
        return
    if alike := votes.alike(label):
        raise ValueError(
            f"{quoted(label)} could be any of the classes {listing([votes.classes[code] for code in alike])}; "
            "write it in the same case"
        )
    if _FRACTION.fullmatch(loosely(label)) and are_integers(votes.by_key):
        raise ValueError(
            f"the label {quoted(label)} is not a whole number, as the classes {listing(in_order(votes.classes))} "
            "are; give the example's class, and not a score or a probability"
        )
    if (meant := _synonym(votes, label)) is not None:
        raise ValueError(
            f"the label {quoted(label)} is coded unlike the predictions, which are "
            f"{listing(in_order(votes.classes))}; spell the classes alike{recoding({label: meant})}"
        )


def other_coding(votes: Predictions, labels: Mapping[int, Label]) -> Suspicion | None:
    """Whether these labels, by row, may be the classes of the predictions under other names."""
    told = {label: loosely(label) for label in dict.fromkeys(labels.values())}
    novel = [label for label in told if votes.code(label) is None]
    classes = votes.by_key

    def suspicion(grade: Literal["likely", "clear"], meant: Mapping[Label, Label]) -> Suspicion:
        return Suspicion(
            grade,
            f"the labels ({listing(in_order(told), 5)}) look coded unlike the predictions "
            f"({listing(in_order(votes.classes), 5)}); spell the classes alike{recoding(meant)}",
        )

    if synonyms := {label: meant for label in novel if (meant := _synonym(votes, label)) is not None}:
        return suspicion("clear", synonyms)
    # With few classes the votes must say more, since a label that settles the matter cannot be far off.
    possible = False
    enough = max(3, 20 / len(classes))
    for rival in rivals(frozenset(classes)):
        if any(key in classes and key not in rival for key in told.values()):
            continue
        meant_by = {label: rival[key] for label, key in told.items() if rival.get(key, key) != key}
        recoded = {label: classes.get(key, key) for label, key in meant_by.items()}
        lead = _support(votes, labels, recoded) - _support(votes, labels, {}) if recoded else -np.inf
        # Among many classes, a rare one that no model predicts is no surprise.
        if lead > (-enough if len(classes) == 2 else 2) and any(label in recoded for label in novel):
            return suspicion("clear", recoded)
        # Models can be poor, or put ratings one too low, so the votes alone are a weak sign. Another coding also
        # leaves one class without any label, which takes many labels to show.
        if lead >= enough and len(labels) >= min(_LABELS_PER_CLASS * len(classes), len(votes.codes)):
            return suspicion("clear" if len(told) > 1 else "likely", recoded)
        possible |= lead > -enough
    if novel and (len(novel) == len(told) or _stand_in(votes, labels)):
        unlike = len(novel) == len(told) and are_integers(classes) != are_integers(told.values())
        if len(told) > 1 and (unlike or len(labels) >= FEW_CLASSES):
            return suspicion("likely", {})
        possible = True
    return Suspicion("possible") if possible else None


def _synonym(votes: Predictions, label: Label) -> Label | None:
    """The class that is another word for the same yes or no. An x, a dash or -1 may well mean "neither"."""
    key, classes = loosely(label), votes.by_key
    if key.lower() in ("x", "-", "-1") or not are_poles(classes) or are_integers([key, *classes]):
        return None
    if all(len(name) == 1 and name.isalpha() for name in (key, *classes)):
        return None
    return next((classes[name] for name in classes if polarity(name) == polarity(key)), None)


def _support(votes: Predictions, labels: Mapping[int, Label], recoded: Mapping[Label, Label]) -> float:
    """How many of the labels, once recoded, the best model gets right. A crowd may be off by one together."""
    code = {label: votes.code(recoded.get(label, label)) for label in set(labels.values())}
    truth = np.array([MISSING - 1 if code[label] is None else code[label] for label in labels.values()])
    return float((votes.codes[list(labels)] == truth[:, None]).sum(axis=0).max())


def _stand_in(votes: Predictions, labels: Mapping[int, Label]) -> bool:
    """Whether many labels are new classes, given just where the models vote for a class that no label has."""
    code = {label: votes.code(label) for label in set(labels.values())}
    if not len(code) <= len(votes.classes) <= FEW_CLASSES:
        return False
    rows = [row for row, label in labels.items() if code[label] is None]
    absent = list(set(range(len(votes.classes))) - set(code.values()))
    return len(rows) >= len(labels) / 5 and np.isin(votes.codes[rows], absent).mean() > 1 / 3
