"""The model that ``settings`` asks for: the fast form of `models.case_response`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.layout import Layout
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

#: Exemplars are thinned so that labels × the largest label's exemplars × outcomes stays below this.
_MOST_ENTRIES = 10**6


class Settings(NamedTuple):
    """The first two are those of `Cases.frequencies`, and the others those of `models.case_response`."""

    smoothing: float
    blur: float
    resemblance: float
    temper: float

    @classmethod
    def of(cls, settings: Any) -> Settings:
        if np.ndim(settings) != 1 or len(settings) != 4:
            raise ValueError(
                f"settings must be (smoothing, blur, resemblance, temper), not {quoted(settings)}"
            )
        limits = (1e6, "(]"), (1, "(]"), (1, "[)"), (1, "(]")
        named = zip(cls._fields, settings, limits, strict=True)
        return cls(*(within(name, value, 0, *limit) for name, value, limit in named))


def exemplar_space(cases: Cases, settings: Settings, none_of_these: float) -> Problem:
    """A row for each exemplar, whose gaps its label fills; without resemblance, one for each label."""
    answers, (typical, overall) = cases.answers, cases.frequencies(settings.smoothing, settings.blur)
    probability, label = typical, np.arange(len(cases.labels))
    if settings.resemblance:
        most = max(_MOST_ENTRIES // typical.size, 1)
        kept = cases.only(
            np.concatenate([_evenly(np.flatnonzero(cases.label == own), most) for own in label])
        )
        own, label = answers.blurred(kept.observed.toarray(), settings.blur), kept.label
        own = np.where(answers.by_query(own)[:, answers.query_of] > 0, own, typical[label])
        probability = settings.resemblance * own + (1 - settings.resemblance) * typical[label]
    layout = Layout(hypothesis=label, share=1 / np.bincount(label)[label], none_of_these=none_of_these)
    likelihood = Learned(cases, np.vstack([probability, overall]), settings, outsider=none_of_these > 0)
    likelihood.temper = settings.temper
    return Problem.from_likelihood(cases.labels, answers.queries, likelihood, layout, prior=cases.prior())


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
