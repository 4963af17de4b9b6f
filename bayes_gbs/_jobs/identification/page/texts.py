"""What a page shows of a key's questions and candidates. ``web/engine/types.js`` describes each field."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._jobs.identification.keys import portraits
from bayes_gbs._jobs.identification.keys.columns import NOT_RECORDED
from bayes_gbs._jobs.identification.keys.key import Help, Profile, pictures_in
from bayes_gbs._jobs.identification.keys.likelihood import Described
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.page.model import options_of
from bayes_gbs._jobs.identification.page.pictures import Album
from bayes_gbs._sheets.pictures import names_a_picture
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress

#: In an entry in words, the last digit of a number or of a range.
_END_OF_SPAN = re.compile(r"\d(?=$| or | and |\)| \()")


def questions_of(state: State, album: Album) -> list[dict[str, Any]]:
    likelihood = portraits.described(state)
    found = []
    for query in progress(portraits.askable(state), "writing the descriptions"):
        column = likelihood.columns[query]
        question = likelihood.questions[query]
        name = state.queries[query]
        unit = (
            (column.unit or question.hidden_bracket(str(name))) if isinstance(column, NumericColumn) else ""
        )
        found.append(
            {
                "saved": likelihood.saved_with(query, state.hypotheses, state.queries),
                "name": str(name),
                "wording": question.wording or str(name),
                "help": _help(question.help, album),
                "options": [
                    {"name": option, "help": _help(question.state_help.get(option, Help()), album)}
                    for option in options_of(likelihood, query)
                ],
                "measure": _measure(column, unit) if isinstance(column, NumericColumn) else None,
                "comments": {
                    row: profile.comments[name]
                    for row, profile in enumerate(likelihood.profiles)
                    if name in profile.comments
                },
            }
            | _expected(likelihood, query, len(state.hypotheses), "" if question.unit else unit)
        )
    return found


def candidates_of(state: State, album: Album) -> list[dict[str, Any]]:
    """Each candidate's name, help and texts. A text that names a picture is shown as that picture."""
    profiles = portraits.described(state).profiles or [Profile()] * len(state.hypotheses)
    found = []
    for name, profile in zip(state.hypotheses, profiles, strict=True):
        texts, pictures = [], list(profile.help.pictures)
        for heading, text in profile.texts.items():
            if names_a_picture(text):
                pictures += pictures_in(text)
            elif not (notation.is_unknown(text) or notation.is_inapplicable(text)):
                said = text if "://" in text else re.sub(r" *\| *", " or ", text)
                texts.append([profile.wordings.get(heading, heading), said])
        found.append(
            {
                "name": str(name),
                "help": _help(Help(profile.help.text, tuple(pictures)), album),
                "texts": texts,
            }
        )
    return found


def assumptions_of(problem: Problem) -> list[str]:
    """What the probabilities rest on, for whoever has only the page."""
    if isinstance(problem.likelihood, Learned):
        from bayes_gbs._jobs.identification.cases.read import calibration_notes

        said = calibration_notes(problem)
    else:
        assert isinstance(problem.likelihood, Described)
        false_yes, false_no = (f"{100 * rate:.3g}%" for rate in problem.noise_rates.basis[0, 1:])
        wrong = f"{false_yes} of answers are wrong"
        if false_yes != false_no:
            wrong = (
                f"a “no” is mistaken for a “yes” {false_yes} of the time, and a “yes” for a “no” {false_no}"
            )
        has_exceptions = any(
            rate is not None for question in problem.likelihood.questions for rate in question.rates
        )
        but = ", except where a question has a rate of its own" if has_exceptions else ""
        said = [f"The probabilities assume that the key is right, and that {wrong}{but}."]
    outside = f"{100 * problem.layout.none_of_these:.3g}%"
    return [*said, f"Before any answer, the chance that it is none of the candidates is taken as {outside}."]


def _help(explanation: Help, album: Album) -> dict[str, Any]:
    places = [(album.add(picture), picture.caption) for picture in explanation.pictures]
    return {
        "text": explanation.text,
        "pictures": [{"place": place, "caption": caption} for place, caption in places if place is not None],
    }


def _measure(column: NumericColumn, unit: str) -> dict[str, Any]:
    extent = [column.low, column.high] if column.bounded and column.stated().any() else None
    return {"unit": unit, "extent": extent, "signed": column.low < 0}


def _expected(likelihood: Described, query: int, n: int, unit: str) -> dict[str, Any]:
    """Each distinct entry in words, and which each candidate has. ``unit`` is one that only the heading has."""
    column = likelihood.columns[query]
    entries = (
        np.arange(n) if isinstance(likelihood, Learned) else 2 * column.codes.astype(int) + column.stated()
    )
    _, first, of_hypothesis = np.unique(entries, return_index=True, return_inverse=True)
    said = (likelihood.expected(query, row) for row in first.tolist())
    if unit:
        said = (_END_OF_SPAN.sub(lambda digit: f"{digit[0]} {unit}", words) for words in said)
    expected = ["" if words == NOT_RECORDED else words for words in said]
    return {"expected": expected, "expectedOf": of_hypothesis}
