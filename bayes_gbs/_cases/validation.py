"""Cross-validation on cases: choosing the settings, and reporting how searches of held-out cases go."""

from __future__ import annotations

import warnings
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from bayes_gbs._cases.model import Cases, Settings
from bayes_gbs._finite.problem import problem_of
from bayes_gbs._finite.scores import Scoring
from bayes_gbs._finite.space import Space
from bayes_gbs._finite.state import initial_state, joint_of
from bayes_gbs._math.information import log, log_sum, log_sum_by_segment
from bayes_gbs._policies.lockstep import Arrays, Response, Searches, step
from bayes_gbs._policies.rules import Information
from bayes_gbs._support.progress import progress

_SMOOTHINGS = (0.1, 0.5, 2.0, 8.0)
_BLURS = (0.03, 0.08, 0.16)
_RESEMBLANCES = (0.0, 0.3, 0.6)
_TEMPERS = (1.0, 0.8, 0.6, 0.4, 0.2)
_FOLDS, _MOST_HELD_OUT, _MOST_TRAINING = 10, 800, 20_000
_CONFIDENCE = 0.95


class Endings(NamedTuple):
    """For each case: the leader (the number of labels for "none of these"), its probability, the questions."""

    best: np.ndarray
    probability: np.ndarray
    n_queries: np.ndarray


def folds(cases: Cases, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to learn from and the rows to hold out, with each label spread evenly over the folds.

    There are no more folds than the commonest label has cases.
    """
    from sklearn.model_selection import StratifiedKFold

    if (most := int(np.bincount(cases.label).max())) < 2:
        raise ValueError("there are too few cases to hold any out: no label is left with two; add cases")
    splitter = StratifiedKFold(min(count, most), shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare label misses some folds.
        return list(splitter.split(cases.label, cases.label))


def choose(cases: Cases, overclaim: float) -> tuple[Settings, float, float]:
    """The settings, and the accuracy and mean claimed probability of held-out searches under them.

    Smoothing, blur and resemblance minimise the held-out log loss. Tempering makes searches longer, so the
    temper is the largest at which they claim at most ``overclaim`` more than their accuracy, one standard
    error included.
    """
    rng = np.random.default_rng(0)
    splits = [
        (
            cases.only(rng.permutation(learn)[:_MOST_TRAINING]),
            cases.only(rng.permutation(held)[: _MOST_HELD_OUT // _FOLDS]),
        )
        for learn, held in folds(cases, _FOLDS, seed=0)
    ]
    blurs = _BLURS if any(column.kind == "numeric" for column in cases.columns) else _BLURS[:1]
    grid = [Settings(*values) for values in product(_SMOOTHINGS, blurs, _RESEMBLANCES)]
    losses = [
        np.sum([_log_losses(*split, settings) for split in splits], axis=0)
        for settings in progress(grid, "cross-validating")
    ]
    settings = grid[int(np.min(losses, axis=1).argmin())]
    spaces = [learn.space(settings) for learn, _ in splits]
    truth = np.concatenate([held.label for _, held in splits])

    def trial(temper: float) -> tuple[bool, float, float]:
        runs = [
            replay(space, held, _CONFIDENCE, temper) for space, (_, held) in zip(spaces, splits, strict=True)
        ]
        best, claimed, _ = map(np.concatenate, zip(*runs, strict=True))
        excess = claimed - (best == truth)
        margin = min(excess.std() / np.sqrt(len(excess)), overclaim)
        return excess.mean() + margin <= overclaim, float(np.mean(best == truth)), float(claimed.mean())

    low, high = 0.04, 1.0
    honest, *figures = trial(high)
    if honest:
        return settings, figures[0], figures[1]
    found = None
    for _ in progress(range(5), "calibrating"):
        middle = round((low + high) / 2, 2)
        honest, *figures = trial(middle)
        low, high, found = (middle, high, figures) if honest else (low, middle, found)
    accuracy, claimed = found or trial(low)[1:]
    return settings._replace(temper=low), accuracy, claimed


def replay(space: Space, held: Cases, confidence: float, temper: float) -> Endings:
    """Search for every held-out case at once, each answering from its own row. Ties go to the first query."""
    likelihood, n, query_of = space.likelihood, len(held.label), held.query_of
    chances = np.hstack([likelihood.table(query)[0][0] for query in range(len(held.queries))])
    leaves_open = ~likelihood.closing(range(len(held.queries)))[:, likelihood.first]

    def respond(cell: np.ndarray) -> Response:
        given = (held.observed[going] > 0) & (query_of == likelihood.first[cell][:, None])
        answered = given.any(axis=1, keepdims=True)
        log_likelihood = np.where(answered, temper * log(given @ chances.T), 0)
        return Response(log_likelihood[:, None], answered & ~(given @ leaves_open), answered[:, 0])

    arrays, scoring = Arrays(space.targets, space.masses, likelihood.cell_cost), Scoring.of(space)
    start = Searches.at(joint_of(initial_state(problem_of(space))))
    searches, going = (
        Searches(*(np.repeat(part[None], n, axis=0) for part in map(np.asarray, start))),
        np.arange(n),
    )
    endings = Endings(np.zeros(n, int), np.zeros(n), np.zeros(n, int))
    while going.size:
        scores = arrays.scores(searches, scoring)
        endings.best[going], endings.probability[going] = (
            scores.weights.log_mass.argmax(axis=1),
            scores.weights.leading,
        )
        searches, cell, response = step(
            searches, scores, Information(), None, partial(np.argmax, axis=1), respond
        )
        goes_on = (cell >= 0) & (scores.weights.leading < confidence)
        endings.n_queries[going] += goes_on & response.details
        searches, going = Searches(*(part[goes_on] for part in map(np.asarray, searches))), going[goes_on]
    return endings


def _log_losses(learn: Cases, held: Cases, settings: Settings) -> np.ndarray:
    """The loss of the held-out labels given all their answers, at each of a few tempers."""
    probability, label, share = learn.rows(settings)
    log_likelihood = held.observed @ log(probability[:-1]).T
    log_joint = log(learn.prior()[label] * share) + np.multiply.outer(_TEMPERS, log_likelihood)
    log_mass = log_sum_by_segment(log_joint, label, len(learn.labels))
    return (log_sum(log_mass, axis=-1) - log_mass[:, np.arange(len(held.label)), held.label]).sum(axis=1)
