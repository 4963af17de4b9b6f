"""The suspects' weights, from the options."""

from __future__ import annotations

from collections.abc import Sequence

from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import listing, quoted


def weights(subject: Subject, paths: Sequence[str], factor: float, given: Sequence[str]) -> dict[str, float]:
    """Each suspect's weight: as ``given`` in REV=WEIGHT, or else ``factor`` if it touches ``paths``, or else 1."""
    found = dict.fromkeys(map(str, subject.history.suspects), 1.0)
    if paths and isinstance(subject, Commits):
        if not (touching := subject.repository.touching(subject.span, paths)):
            raise ValueError(f"no suspect touches {listing(paths)}; paths are taken from the current folder")
        found |= dict.fromkeys(touching, within("--path-weight", factor, 0, float("inf"), "[)"))
    for text in given:
        revision, _, number = text.rpartition("=")
        try:
            weight = within("the weight", float(number), 0, float("inf"), "[)")
        except ValueError:
            raise ValueError(f"--prior takes REV=WEIGHT, a number of 0 or more, not {quoted(text)}") from None
        if (commit := subject.name(revision)) not in found:
            raise ValueError(f"{quoted(revision)} is no suspect; name one after the good and up to the bad")
        found[commit] = weight
    return found
