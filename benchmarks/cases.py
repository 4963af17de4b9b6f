"""Diagnosis from labelled cases, beside an entropy decision tree and a random forest on the same folds."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import bayes_gbs as gbs
from benchmarks.harness import Figure, alone, data, in_fresh_process

#: The defaults were chosen on the first of these alone.
HALVES = {
    "chosen on": ("chess", "diabetes", "heart_cleveland", "letter", "soybean", "spambase", "tic_tac_toe"),
    "unseen": ("dxy", "german_credit", "page_blocks", "primary_tumor", "sonar", "splice", "thyroid", "vowel"),
}
MOST_PER_FOLD = 250


def table(name):
    return pd.read_csv(data(f"cases/{name}.csv"), dtype=str, keep_default_na=False)


def folds(frame):
    rng = np.random.default_rng(0)
    for train, test in KFold(5, shuffle=True, random_state=0).split(frame):
        yield train, rng.permutation(test)[:MOST_PER_FOLD]


def learned(train, none_of_these, **options):
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(path := Path(folder) / "cases.csv", index=False)
        return gbs.read_cases(path, none_of_these=none_of_these, cache=False, **options)


def searched(problem, test):
    """(right, claimed, questions) of each case, which answers from its own row."""
    for seed, (_, case) in enumerate(test.iterrows()):
        result = gbs.Search(problem, seed=seed).run(case.get)
        if result.reason == "no_fit":
            yield case.iloc[0] not in problem.hypotheses, result.none_of_these, result.n_queries
        else:
            yield result.best[0] == case.iloc[0], result.probability, result.n_queries


def volunteered(problem, test):
    """By how much the leader's claim exceeds its being right, given a random number of random answers."""
    rng = np.random.default_rng(0)
    for _, case in test.iterrows():
        search = gbs.Search(problem, seed=0)
        for query in rng.permutation(problem.queries)[: rng.integers(len(problem.queries)) + 1]:
            search.tell(query, case[query])
        yield search.result.probability - (search.result.best[0] == case.iloc[0])


def peers(frame, train, test):
    """(the tree is right, its questions, the forest is right), on one-hot states and raw measurements.

    A column counts once on a path.
    """
    parts = {}
    for name in frame.columns[1:]:
        numbers = pd.to_numeric(frame[name].replace("?", np.nan), errors="coerce")
        numeric = numbers.notna().sum() == (frame[name] != "?").sum()
        parts[name] = (
            numbers.to_frame() if numeric else pd.get_dummies(frame[name]).drop(columns="?", errors="ignore")
        )
    features = pd.concat(parts, axis=1)
    X, y, column = features.to_numpy(float), frame.iloc[:, 0].to_numpy(), features.columns.get_level_values(0)
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X[train], y[train])
    forest = RandomForestClassifier(200, random_state=0).fit(X[train], y[train])
    asked = [
        len({column[j] for j in tree.tree_.feature[path.indices] if j >= 0})
        for path in tree.decision_path(X[test])
    ]
    return zip(tree.predict(X[test]) == y[test], asked, forest.predict(X[test]) == y[test], strict=True)


def held_out():
    every = []
    for half, names in HALVES.items():
        for name in names:
            frame, ours, theirs, gaps = table(name), [], [], []
            for train, test in folds(frame):
                ours += searched(problem := learned(frame.iloc[train], 0), frame.iloc[test])
                gaps += volunteered(problem, frame.iloc[test])
                theirs += peers(frame, train, test)
            every.append([*np.mean(ours, axis=0), *np.mean(theirs, axis=0)])
            right, claimed, asked, tree, tree_asked, forest = every[-1]
            yield Figure(
                f"{name}, {len(frame):,} cases",
                f"{right:.1%} right, claimed {claimed:.1%}, {asked:.1f} questions; "
                f"claims from random answers {np.mean(gaps):+.3f}",
                f"tree {tree:.1%} in {tree_asked:.1f}; forest {forest:.1%}",
            )
        yield summary(half, every[-len(names) :])
    yield summary("all", every)


def summary(what, tables):
    right, claimed, asked, _, tree_asked, forest = np.transpose(tables)
    ratio, gap = np.exp(np.log(asked / tree_asked).mean()), np.abs(claimed - right).mean()
    return Figure(
        f"**{what}**",
        f"{right.mean():.1%} right, claims off by {gap:.3f}, {ratio:.2f} times the tree's questions",
        f"forest {forest.mean():.1%}",
    )


def new_label():
    """In each fold another label is left out of learning, and makes a tenth of the searches."""
    for half, names in HALVES.items():
        for name in names:
            frame, rng, ours = table(name), np.random.default_rng(0), []
            label = frame.iloc[:, 0]
            if len(common := rng.permutation(sorted(set(label[label.map(label.value_counts()) >= 8])))) < 3:
                continue
            for fold, (train, test) in enumerate(folds(frame)):
                is_new = label == common[fold % len(common)]
                known = frame.iloc[test][~is_new.iloc[test]]
                new = frame[is_new].sample(max(round(len(known) / 9), 1), replace=True, random_state=fold)
                ours += searched(
                    learned(frame.iloc[train][~is_new.iloc[train]], 0.1), pd.concat([known, new])
                )
            right, claimed, asked = np.mean(ours, axis=0)
            found = f"{right:.1%} right, claimed {claimed:.1%}, {asked:.1f} questions"
            yield Figure(f"{name} ({half})", found)


def synthetic(n_cases, n_questions, digits, seed=0):
    """Ten labels of three kinds each, whose answers share a few hidden causes. No digits makes them states."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(30, size=n_cases)
    hidden = rng.normal(size=(30, 8))[kind] + 0.6 * rng.normal(size=(n_cases, 8))
    values = hidden @ rng.normal(size=(8, n_questions)) / 8**0.5 + 0.5 * rng.normal(
        size=(n_cases, n_questions)
    )
    cells = values.round(digits) if digits else np.array(list("abcd"))[np.digitize(values, [-0.8, 0, 0.8])]
    frame = pd.DataFrame(cells).add_prefix("q")
    frame.insert(0, "label", [f"label {own % 10}" for own in kind])
    return frame


TIMED = """
import os, time, numpy as np, pandas as pd
os.environ["BAYES_GBS_CACHE"] = {folder!r}
import bayes_gbs as gbs
start = time.perf_counter()
problem = gbs.read_cases({path!r})
read, steps = time.perf_counter() - start, []
for _, case in pd.read_csv({path!r}, nrows=10).iterrows():
    search = gbs.Search(problem, seed=0)
    while (start := time.perf_counter()) and (query := search.ask()) is not None:
        search.tell(query, case[query])
        search.posterior
        steps.append(time.perf_counter() - start)
print(read, np.mean(steps))
"""


@alone
def speed():
    for n_cases, n_questions in (5000, 50), (50_000, 50), (5000, 300):
        for digits in (0, 3, 15) if n_questions == 50 else (0, 3):
            with tempfile.TemporaryDirectory() as folder:
                synthetic(n_cases, n_questions, digits).to_csv(path := f"{folder}/cases.csv", index=False)
                (printed, memory), (again, _) = (
                    in_fresh_process(TIMED.format(folder=folder, path=path)) for _ in range(2)
                )
            read, step = map(float, printed.split())
            kind = f"measurements to {digits} places" if digits else "questions of 4 states"
            yield Figure(
                f"{n_cases:,} cases × {n_questions} {kind}",
                f"learned in {read:.1f} s and {memory:.2f} GB, from the cache in {float(again.split()[0]):.1f} s; "
                f"a question {1000 * step:.0f} ms",
            )


def calibration():
    """Small studies, each on one split."""
    with tempfile.TemporaryDirectory() as folder:
        load_wine(as_frame=True).frame.to_csv(path := Path(folder) / "wine.csv", index=False)
        cases = gbs.diagnostics.held_out(path, label="target", folds=2, none_of_these=0)
    results = cases[["right", "probability", "n_queries"]].to_numpy(float)
    yield claim_and_accuracy("wine, by held_out", results)
    for name in "soybean", "chess":
        frame = table(name)
        results = list(searched(learned(frame.drop(frame.index[::4]), 0), frame[::4]))
        yield claim_and_accuracy(f"{name}, every fourth case", results)


def claim_and_accuracy(what, results):
    right, claimed, asked = np.mean(results, axis=0)
    return Figure(what, f"{right:.1%} right, claimed {claimed:.1%}, {asked:.1f} questions")


def random_subsets():
    """The claim less the accuracy after random pixels of digits, among which 5 is a new label."""
    frame, rng = load_digits(as_frame=True).frame.iloc[:, ::-1], np.random.default_rng(0)
    train, test = frame[frame.index % 4 > 0], frame[::4]
    problem = learned(train[train["target"] != 5], 0.1)
    for size in 4, 16, 64:
        gaps = []
        for _, case in test.iterrows():
            search = gbs.Search(problem, seed=0)
            for query in rng.permutation(problem.queries)[:size]:
                search.tell(query, case[query])
            chances = pd.concat([search.posterior, pd.Series({"5": search.result.none_of_these})])
            gaps.append(chances.max() - (chances.idxmax() == str(int(case["target"]))))
        yield Figure(f"{size} pixels", f"{np.mean(gaps):+.3f}")


BENCHMARKS = [held_out, new_label, speed, calibration, random_subsets]
