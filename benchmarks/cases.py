"""Diagnosis from labelled cases, beside an entropy decision tree on the same folds."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import bayes_gbs as gbs
from benchmarks.harness import Figure, data


def searched(train, test):
    """(right, claimed, questions) of each held-out case, which answers from its own row."""
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(path := Path(folder) / "cases.csv", index=False)
        problem = gbs.read_cases(path, none_of_these=0)
    for seed, (_, case) in enumerate(test.iterrows()):
        result = gbs.Search(problem, seed=seed).run(case.get)
        yield result.best[0] == case.iloc[0], result.probability, result.n_queries


def tree(frame, train, test):
    """(right, questions) of a tree on one-hot states and raw measurements; a column counts once on a path."""
    parts = {}
    for name in frame.columns[1:]:
        numbers = pd.to_numeric(frame[name].replace("?", np.nan), errors="coerce")
        numeric = numbers.notna().sum() == (frame[name] != "?").sum()
        parts[name] = (
            numbers.to_frame() if numeric else pd.get_dummies(frame[name]).drop(columns="?", errors="ignore")
        )
    features = pd.concat(parts, axis=1)
    X, y, column = features.to_numpy(float), frame.iloc[:, 0].to_numpy(), features.columns.get_level_values(0)
    fitted = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X[train], y[train])
    for row, guess, path in zip(test, fitted.predict(X[test]), fitted.decision_path(X[test]), strict=True):
        yield guess == y[row], len({column[j] for j in fitted.tree_.feature[path.indices] if j >= 0})


def held_out(names=("soybean", "primary_tumor", "heart_cleveland", "splice"), seed=0):
    for name in names:
        frame = pd.read_csv(data(f"cases/{name}.csv"), dtype=str, keep_default_na=False)
        ours, theirs = [], []
        for train, test in KFold(5, shuffle=True, random_state=seed).split(frame):
            ours += searched(frame.iloc[train], frame.iloc[test])
            theirs += tree(frame, train, test)
        (right, claimed, asked), (tree_right, tree_asked) = np.mean(ours, axis=0), np.mean(theirs, axis=0)
        gap = abs(claimed - right)
        met = (
            right >= 0.93 and asked <= 7.5 and gap <= 0.03
            if name == "soybean"
            else right >= tree_right and gap <= 0.05
        )
        yield Figure(
            name,
            f"{right:.1%} right, claimed {claimed:.1%}, {asked:.1f} questions",
            f"tree: {tree_right:.1%} in {tree_asked:.1f}",
            met,
        )


def other_folds():
    """Soybean's figures lie near their limits, so show how far they move with the folds."""
    for seed in (1, 2, 3):
        yield from held_out(["soybean"], seed)


BENCHMARKS = [held_out, other_folds]
