"""What a model of cases gives away, what the private one costs, and claims where subjects come back."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

from benchmarks.cases import HALVES, folds, learned, searched, table
from benchmarks.harness import Figure

#: Large tables need fewer folds for this many held-out cases.
HELD_OUT = 750


def scores(problem, frame):
    """Cases by two tests: the log likelihood of each whole case, and its ratio to that under all cases' frequencies."""
    likelihood = problem.likelihood
    forest, found = likelihood.forest, []
    for _, case in frame.iterrows():
        log_rows = np.zeros(forest.chances.shape[1])
        for query, name in enumerate(problem.queries):
            if (answer := likelihood.parse(query, case[name])) is not None and (
                named := likelihood.named(query, answer)
            ).any():
                log_rows += np.log(forest.chances[forest.starts[query] + np.flatnonzero(named)].sum(axis=0))
        of_label = forest.label == problem.hypotheses.index(case.iloc[0])
        whole = logsumexp(log_rows[:-1][of_label], b=forest.share[of_label])
        found.append((whole, whole - log_rows[-1]))
    return found


def trial(frame, private):
    """Right, claimed, questions, and the area under the curve of each test."""
    searches, areas = [], []
    for train, test in folds(frame):
        problem = learned(frame.iloc[train], 0, private=private)
        searches += searched(problem, frame.iloc[test])
        known = frame.iloc[:, 0].isin(problem.hypotheses).to_numpy()
        members = np.random.default_rng(0).permutation(train[known[train]])[:400]
        tests = np.array(scores(problem, frame.iloc[np.append(members, test[known[test]])]))
        areas.append([roc_auc_score(np.arange(len(own)) < len(members), own) for own in tests.T])
        if len(searches) >= HELD_OUT:
            break
    return [*np.mean(searches, axis=0), *np.mean(areas, axis=0)]


def membership():
    every = []
    for half, names in HALVES.items():
        first = len(every)
        for name in names:
            if len(frame := table(name)) > 300:
                every.append([trial(frame, True), trial(frame, False)])
                yield compared(name, *every[-1])
        yield compared(f"**{half}**", *np.mean(every[first:], axis=0))
    yield compared("**all**", *np.mean(every, axis=0))


def compared(what, private, full):
    said = "{:.1%} right, claimed {:.1%}, {:.1f} questions; areas {:.2f} and {:.2f}"
    return Figure(what, said.format(*private), "full: " + said.format(*full))


def visited(frame, rng):
    """Four visits of each case. Measurements move by 5% of their SD, and 2% of the other answers are another case's."""
    visits = pd.concat([frame] * 4)
    for name in frame.columns[1:]:
        numbers = pd.to_numeric(visits[name], errors="coerce").to_numpy()
        if len(np.unique(numbers[~np.isnan(numbers)])) > 8:
            moved = numbers + 0.05 * np.nanstd(numbers) * rng.normal(size=len(visits))
            visits[name] = np.where(np.isnan(numbers), "?", moved.round(3).astype(str))
        else:
            visits[name] = np.where(
                rng.random(len(visits)) < 0.02, rng.permutation(visits[name]), visits[name]
            )
    return visits


def visits():
    """Up to 400 subjects are learned from, and up to 1,000 others searched for, in each of two halves of a table."""
    for name in ("diabetes", "heart_cleveland", "soybean", "german_credit", "dxy", "splice", "page_blocks"):
        frame, rng = table(name), np.random.default_rng(0)
        halves = np.array_split(rng.permutation(len(frame)), 2)
        found = {"named": [], "unnamed": [], "apart": []}
        for train, test in (halves, halves[::-1]):
            rows = visited(frame.iloc[train[:400]], rng).sample(frac=1, random_state=0)
            new = visited(frame.iloc[test[:500]], rng).iloc[: len(test[:500])]
            found["named"] += searched(learned(rows.assign(patient=rows.index), 0), new)
            found["unnamed"] += searched(learned(rows, 0), new)
            found["apart"] += searched(learned(rows, 0, subject=False), new)
        means = {kind: np.mean(own, axis=0)[:2] for kind, own in found.items()}
        said = {kind: "{:.1%} right, claimed {:.1%}".format(*own) for kind, own in means.items()}
        yield Figure(
            name,
            f"with a column of subjects {said['named']}; with none {said['unnamed']}",
            f"each row a subject: {said['apart']}",
        )


def invented_visits():
    """Claims on 700 new patients, after learning from four visits each of 800."""
    from tests.identification.cases import tables

    frame = tables.visits(tables.patients(800), 4)
    for what, rows in ("with a column of names", frame.assign(name=frame.index)), ("with none", frame):
        right, claimed, _ = tables.searched(learned(rows, 0.05), tables.patients(700, seed=1))
        yield Figure(what, f"{right:.1%} right, claimed {claimed:.1%}")


BENCHMARKS = [membership, visits, invented_visits]
