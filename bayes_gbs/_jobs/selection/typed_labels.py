"""Labels as people type them. A slip must not count against every model, so a new class has to be announced."""

from __future__ import annotations

from collections.abc import Sequence

from bayes_gbs._jobs.selection.codings import check_label, in_order, recoding, rivals
from bayes_gbs._jobs.selection.votes import Label, Predictions, loosely, spelling
from bayes_gbs._support.text import listing, quoted


def announced(votes: Predictions, text: str) -> str | None:
    """The class that ``new fish`` announces; None for other text, or if the whole is a class, as New York may be."""
    word, _, name = text.partition(" ")
    return name.strip() or None if word.lower() == "new" and votes.code(text) is None else None


def typed_label(votes: Predictions, told: Sequence[Label], text: str) -> Label:
    """The class that ``text`` means, among the models' classes and those ``told``, or the one that it announces."""
    name = announced(votes, text)
    for meant in filter(None, (text, name)):
        if (code := votes.code(meant)) is not None:
            return votes.classes[code]
        alike = [label for label in told if spelling(label) == spelling(meant)]
        # After "new", a lone capital is another letter; without it, the slip of a key.
        if not alike and (meant is text or len(meant) > 1):
            alike = [label for label in (*votes.classes, *told) if str(label).casefold() == meant.casefold()]
        if len(set(alike)) == 1:
            return alike[0]
    check_label(votes, name or text)
    if name is not None:
        return name
    classes = in_order((*votes.classes, *told))
    hint = ""
    if codings := [rival for rival in rivals(frozenset(votes.by_key)) if loosely(text) in rival]:
        hint = f"; if your labels are coded {listing(in_order(codings[0]), 4)}, recode them{recoding(codings[0])}"
    raise ValueError(
        f"no model predicts {quoted(text)}; give one of {listing(classes)}, or write "
        f"{quoted(f'new {text}')}{hint}"
    )
