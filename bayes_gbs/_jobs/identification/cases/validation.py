"""Cross-validation: searching forests for cases, and for labels, that they have not seen."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from bayes_gbs._core.stopping import USUAL_CONFIDENCE
from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.fitting import (
    NEW_SHARE,
    PRICE,
    Report,
    fitted,
    sharpened,
    with_novelty,
)
from bayes_gbs._jobs.identification.cases.forest import DOUBT_SHARE, Blending, Forest
from bayes_gbs._jobs.identification.cases.growing import N_TREES, SMOOTHING, grow
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._jobs.identification.cases.membership import safe_smoothing
from bayes_gbs._jobs.identification.cases.replay import Replayer, Rule, Steps
from bayes_gbs._math.blending import INDEPENDENT
from bayes_gbs._support.progress import progress
from bayes_gbs._support.threads import one_thread

#: Folds are held out until there have been enough searches, or after the fewest, until the work is spent.
_FOLDS, _ENOUGH, _FEWEST = 5, 1000, 300
#: In multiplications, for 5,000 cases or fewer.
_WORK = 10**11
#: The first searches show which floors are worth following the others down to.
_PILOT = 100
#: Below the first of these a floor changes no search at the usual confidence.
_FLOORS = DOUBT_SHARE * (1 - USUAL_CONFIDENCE) * np.array([1, 1.5, 2, 3, 4, 6, 8, 12])
#: A forest that lacks some labels has this many cases at most. Those labels make a third of its searches.
_SMALL, _NEW_SEARCHES = 1200, (15, 40)
#: Past this many cases, growing two forests at once would take too much memory.
_ONE_AT_A_TIME = 20_000


class Learning(NamedTuple):
    """A forest of all the cases, the blend that held-out ones call for, and how their searches went.

    ``subjects`` is the number that were held out, and ``exposure`` the `membership.exposure` of a private forest.
    """

    forest: Forest
    blend: Blending
    report: Report
    subjects: int
    exposure: float


def learn(cases: Cases, none_of_these: float, overclaim: float) -> Learning:
    if not cases.can_hold_out:  # As in a fold of a tiny file.
        return Learning(grow(cases), Blending(), Report(0, np.nan, np.nan, np.nan), 0, np.nan)
    smoothing, exposure = safe_smoothing(cases) if cases.private else (SMOOTHING, np.nan)
    likelihood = Learned.unweighed(cases)
    searches, subsets, blend = _held_out(cases, smoothing, likelihood, _FLOORS)
    # Where answers tell only together, as in exclusive or, every floor stops too soon.
    with_all = Report.of(subsets.only(subsets.firsts(np.zeros(len(subsets.case), bool))), blend)
    found = Report.of(searches, blend)
    dearer = np.log(len(cases.answers.queries) / max(found.questions, 1))
    if with_all.right - found.right > PRICE * max(dearer, 3):
        searches, _, blend = _held_out(cases, smoothing, likelihood, np.append(0, _FLOORS))

    def finished() -> tuple[Blending, Report]:
        report = Report.of(searches, final := sharpened(searches, blend, overclaim))
        if none_of_these and np.count_nonzero(np.bincount(cases.label)) > 2:
            final = with_novelty(
                *_labels_held_out(cases, smoothing, likelihood, final, report.questions), final
            )
        return final, report

    # That keeps only one core busy. Threads share their filters of warnings, so these are set before they start.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        one_thread(),
        ThreadPoolExecutor(1) as thread,
    ):
        rest = thread.submit(finished)
        if len(cases) > _ONE_AT_A_TIME:
            rest.result()
        subjects = cases.only(np.isin(cases.rows, searches.case)).n_subjects
        return Learning(grow(cases, smoothing), *rest.result(), subjects, exposure)


def _held_out(
    cases: Cases, smoothing: float, likelihood: Learned, floors: np.ndarray
) -> tuple[Steps, Steps, Blending]:
    """Searches that go on as far as any blend might, random subsets of the same answers, and the blend that fits.

    Questions are chosen by the trees' own average, so the path of a search owes nothing to the blend.
    """
    rng, rule = np.random.default_rng(0), Rule(Blending(), 1)

    def stops(steps: Steps) -> np.ndarray:
        return (steps.information < floors[0]) | (rule.posterior(steps).max(axis=1) > 0.995)

    def chunks() -> Iterator[tuple[Replayer, Cases]]:
        for known, held in cases.folds(max(_FOLDS, cases.n_subjects // (2 * _ENOUGH)), 0):
            replayer = Replayer(grow(cases.only(known), smoothing), likelihood)
            for part in np.split(
                _most_telling(cases, rng.permutation(held)), [_PILOT if count < _PILOT else 0]
            ):
                yield from ((replayer, chunk) for chunk in replayer.chunks(cases.only(part)))

    searches, subsets, count, work = [], [], 0, 0
    for replayer, chunk in progress(chunks(), "cross-validating"):
        searches.append(replayer.searches(chunk, rule, stops))
        subsets.append(replayer.subsets(chunk, rng))
        work += len(searches[-1].case) * _step_work(replayer.forest)
        work += len(chunk) * len(cases.answers.queries) * 200 * len(replayer.forest.counts)
        count += len(chunk)
        if count - len(chunk) < _PILOT <= count and work > _WORK * _PILOT / _ENOUGH:
            floors = floors[floors >= fitted(Steps.joined(searches), Steps.joined(subsets), floors).floor / 2]
        if count >= _ENOUGH or (count >= _FEWEST and work > _allowance(cases)):
            break
    both = Steps.joined(searches), Steps.joined(subsets)
    return *both, fitted(*both, floors)


def _most_telling(cases: Cases, held: np.ndarray) -> np.ndarray:
    """One of each subject's ``held`` cases, since more say little that is new; and others only to fill a small fold."""
    firsts = np.sort(np.unique(cases.subject[held], return_index=True)[1])
    return np.append(held[firsts], np.delete(held, firsts))[: max(len(firsts), _ENOUGH // _FOLDS)]


def _labels_held_out(
    cases: Cases, smoothing: float, likelihood: Learned, blend: Blending, questions: float
) -> tuple[Steps, Steps]:
    """Searches of known labels and of new ones, in small forests that each lack some labels.

    The forests are grown anew, since one that has seen a label keeps leaves for it, which give it away.
    """
    rng, counts = np.random.default_rng(0), np.bincount(cases.label)
    labels, parts = rng.permutation(np.flatnonzero(counts)), []
    # Slower to rule a new label out than the fitted blend will be, so that its searches end within these.
    rule = Rule(blend._replace(novelty=INDEPENDENT / 2), 0.98, NEW_SHARE)
    for number, (learned, held) in enumerate(progress(cases.folds(_FOLDS, 1), "leaving labels out")):
        is_new = np.isin(cases.label, labels[number % len(labels) :: _FOLDS])
        learned, held = (rng.permutation(part[~is_new[part]]) for part in (learned, held))
        if not (learned.size and held.size):
            continue
        replayer = Replayer(grow(cases.only(learned[:_SMALL]), smoothing, N_TREES // 2), likelihood)
        affordable = _allowance(cases) / (6 * _FOLDS * max(questions, 1) * _step_work(replayer.forest))
        n_new, new = int(np.clip(affordable, *_NEW_SEARCHES)), np.flatnonzero(is_new)
        # Each label equally often, since how common a new one is says nothing of what it is like.
        new = new[np.argsort(rng.exponential(size=len(new)) * counts[cases.label[new]])[:n_new]]
        for chunk in replayer.chunks(cases.only(np.append(held[: 2 * n_new], new))):
            steps = replayer.searches(chunk, rule)
            label = np.where(np.isin(steps.label, cases.label[new]), -1, steps.label)
            parts.append(steps._replace(case=steps.case * _FOLDS + number, label=label))
        if number >= 2 and affordable < n_new == _NEW_SEARCHES[0]:
            break
    steps = Steps.joined(parts)
    return steps.only(steps.label >= 0), steps.only(steps.label < 0)


def _allowance(cases: Cases) -> float:
    return _WORK * float(np.clip(len(cases) / 5000, 1, 5))


def _step_work(forest: Forest) -> int:
    """The multiplications in one step of a search. A row's weight, or a logarithm, takes as long as hundreds."""
    n_outcomes, n_rows = forest.chances.shape
    return (n_outcomes + 600) * n_rows + 600 * n_outcomes * len(forest.sizes)
