"""How well a forest tells the cases that it learned from, and the smoothing that keeps a private one from it."""

from __future__ import annotations

from bisect import bisect_left
from functools import cache, partial

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.forest import Forest
from bayes_gbs._jobs.identification.cases.growing import SMOOTHING, grow
from bayes_gbs._math.information import log_sum
from bayes_gbs._support.progress import progress

#: The `exposure` that a private forest may have, where 0.5 is none and 1 is all.
MOST_EXPOSURE = 0.6
_SMOOTHINGS = SMOOTHING * 3.0 ** np.arange(7)
#: Trial forests have at most this many cases, which errs on the safe side. This many of each fold are scored.
_MOST_CASES, _SCORED = 10_000, 400


def safe_smoothing(cases: Cases) -> tuple[float, float]:
    """The least smoothing that keeps to `MOST_EXPOSURE`, or else the most that is tried; and its `exposure`."""
    measured = cache(partial(exposure, cases))
    place = bisect_left(_SMOOTHINGS[:-1], True, key=lambda smoothing: measured(smoothing) <= MOST_EXPOSURE)
    return float(_SMOOTHINGS[place]), measured(_SMOOTHINGS[place])


def exposure(cases: Cases, smoothing: float) -> float:
    """The chance that a whole case is likelier under a forest that learned from it than another is that was held out.

    This is the area under the ROC curve of that test. Each case that is scored is a member of one of two forests and
    a stranger to the other, so that how unusual it is cancels.
    """
    from sklearn.metrics import roc_auc_score

    rng, folds = np.random.default_rng(0), cases.folds(5, seed=2)[:2]
    scored = [rng.permutation(held)[:_SCORED] for _, held in folds]
    is_member, scores = [], []
    for fold, (known, _) in enumerate(progress(folds, "measuring what the model gives away")):
        members, strangers = scored[1 - fold], scored[fold]
        others = rng.permutation(np.setdiff1d(known, members))[:_MOST_CASES]
        forest = grow(cases.only(np.append(members, others)), smoothing)
        scores += [log_probability(forest, cases.only(group)) for group in (members, strangers)]
        is_member += [True] * len(members) + [False] * len(strangers)
    return float(roc_auc_score(is_member, np.concatenate(scores)))


def log_probability(forest: Forest, cases: Cases) -> np.ndarray:
    """The joint log probability of each case's label and answers under the forest."""
    log_rows = (cases.observed.astype(np.float32) @ np.log(forest.chances))[:, :-1] + np.log(forest.share)
    return log_sum(np.where(forest.label == cases.label[:, None], log_rows, -np.inf), axis=1)
