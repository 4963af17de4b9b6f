"""Cross-validation on cases: choosing the settings, and reporting how searches of held-out cases go."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.cases.model import Cases, Settings
from bayes_gbs._numerics.information import log, log_sum, log_sum_by_segment
from bayes_gbs._numerics.progress import progress
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search.rules import Information
from bayes_gbs._search.scores import Rules, Scores

_SMOOTHINGS = (0.1, 0.5, 2.0, 8.0)
_BLURS = (0.03, 0.08, 0.16)
_RESEMBLANCES = (0.0, 0.3, 0.6)
_TEMPERS = (1.0, 0.8, 0.6, 0.4, 0.2)
_FOLDS, _MOST_HELD_OUT, _MOST_TRAINING = 10, 800, 20_000
_CONFIDENCE = 0.95


class Replay(NamedTuple):
    """For each case: the leader (the number of labels for "none of these"), its probability, the questions."""

    best: np.ndarray
    probability: np.ndarray
    n_queries: np.ndarray


def folds(cases: Cases, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to learn from and the rows to hold out, with each label spread evenly over the folds."""
    order = np.random.default_rng(seed).permutation(len(cases.label))
    order = order[np.argsort(cases.label[order], kind="stable")]
    for fold in range(min(count, len(order))):
        yield np.setdiff1d(order, order[fold::count]), order[fold::count]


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
    problems = [learn.problem(settings) for learn, _ in splits]
    truth = np.concatenate([held.label for _, held in splits])

    def trial(temper: float) -> tuple[bool, float, float]:
        runs = [
            replay(problem, held, _CONFIDENCE, temper)
            for problem, (_, held) in zip(problems, splits, strict=True)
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


def replay(problem: Problem, held: Cases, confidence: float, temper: float) -> Replay:
    """Search for every held-out case at once, each answering from its own row. Ties go to the first query."""
    likelihood, masses, n = problem._likelihood, problem._masses, len(held.label)
    query_of, answers = held.query_of, held.observed > 0
    chances = np.hstack([likelihood.table(query)[0][0] for query in range(len(held.queries))])
    closes = likelihood.closing(range(len(held.queries)))
    in_cell = likelihood.cell[:, None] == np.arange(len(likelihood.first))
    cost = likelihood.cell_cost
    open = np.tile([question.ask for question in held.questions], (n, 1))
    log_weights, going = np.tile(problem._log_prior, (n, 1, 1)), np.arange(n)
    result = Replay(np.zeros(n, int), np.zeros(n), np.zeros(n, int))
    while going.size:
        scores = Scores(
            log_weights[going], problem._targets, masses, Rules.of(problem), open[going] @ in_cell, cost
        )
        result.best[going], result.probability[going] = (
            scores.belief.log_mass.argmax(axis=1),
            scores.belief.leading,
        )
        goes_on = scores.live & (scores.belief.leading < confidence)
        cell, going = Information()._tickets(scores, None).argmax(axis=1)[goes_on], going[goes_on]
        query = (open[going] & (likelihood.cell == cell[:, None])).argmax(axis=1)
        given = answers[going] & (query_of == query[:, None])
        answered = given.any(axis=1)
        open[going, query] = False
        open[going[answered]] &= given[answered] @ ~closes
        log_weights[going[answered], 0] += temper * log(given[answered] @ chances.T)
        result.n_queries[going] += answered
    return result


def _log_losses(learn: Cases, held: Cases, settings: Settings) -> np.ndarray:
    """The loss of the held-out labels given all their answers, at each of a few tempers."""
    probability, label, share = learn.rows(settings)
    log_likelihood = held.observed @ log(probability[:-1]).T
    log_joint = log(learn.prior()[label] * share) + np.multiply.outer(_TEMPERS, log_likelihood)
    log_mass = log_sum_by_segment(log_joint, label, len(learn.labels))
    return (log_sum(log_mass, axis=-1) - log_mass[:, np.arange(len(held.label)), held.label]).sum(axis=1)
