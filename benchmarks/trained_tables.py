"""Prediction tables made by training classifiers on real cases. Each seed is a new split, and new models."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn import cluster, ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree

from benchmarks.harness import data

#: No default was chosen on these. The other seven tables of cases served for that.
HELD_OUT = ("diabetes", "dxy", "letter", "page_blocks", "primary_tumor", "sonar", "spambase", "tic_tac_toe")
_MOST_TRAINING, _MOST_POOL = 900, 1000


@cache
def cases(name):
    """Points and classes. States are one-hot, and gaps get the median."""
    frame = pd.read_csv(data(f"cases/{name}.csv"), na_values="?", keep_default_na=False)
    features = pd.get_dummies(frame.iloc[:, 1:].dropna(axis=1, how="all")).astype(float)
    return features.fillna(features.median()).to_numpy(), pd.factorize(frame.iloc[:, 0])[0]


def varied(name, seed):
    """Ten to forty classifiers of six kinds, each trained on a random part of the same cases."""
    rng = np.random.default_rng([seed, 2])
    X, y, training, pool = _split(*cases(name), rng)
    parts = [
        rng.permutation(training)[: int(len(training) * rng.uniform(0.4, 1))]
        for _ in range(rng.integers(10, 41))
    ]
    return _table([(_any_model(rng), rows) for rows in parts], X, y, pool)


def dissenting(name, seed):
    """Twenty variants of a shallow tree or of a linear model, which share their mistakes, and two of other kinds."""
    rng = np.random.default_rng([seed, 3])
    X, y, training, pool = _split(*cases(name), rng)
    crowd = [
        tree.DecisionTreeClassifier(max_depth=int(rng.integers(1, 3) + np.log2(y.max() + 1)), random_state=0)
        if seed % 2
        else linear_model.RidgeClassifier(10 ** rng.uniform(1, 3))
        for _ in range(20)
    ]
    fits = [(model, rng.permutation(training)[: 4 * len(training) // 5]) for model in crowd]
    others = [svm.SVC(C=5), ensemble.RandomForestClassifier(30, random_state=0)]
    return _table(fits + [(model, training) for model in others], X, y, pool)


def weak(name, seed):
    """Nine models of the six commonest classes. Each has seen one cluster of the cases, or one drifted batch."""
    rng = np.random.default_rng([seed, 4])
    X, y, training, pool = _split(*_commonest(name), rng)
    if seed % 2:
        part = cluster.KMeans(9, n_init=1, random_state=seed).fit(X[training]).predict(X)
    else:
        part = _batches(y, rng)
        X = X + _wandering(X, 0.7, rng)[part]
    return _by_part(X, y, training, part, pool, seed)


def drifted(name, seed):
    """As `weak`, but the whole pool comes after the last batch, so that the models of the early ones err alike."""
    rng = np.random.default_rng([seed, 5])
    X, y, training, pool = _split(*_commonest(name), rng)
    part = _batches(y, rng)
    part[pool] = 9
    return _by_part(X + _wandering(X, 0.8, rng, 10)[part], y, training, part, pool, seed)


KINDS = {"varied": varied, "dissenting": dissenting, "weak": weak, "drifted": drifted}


def _split(X, y, rng):
    order = rng.permutation(len(y))
    cut = min(2 * len(y) // 5, _MOST_TRAINING)
    return preprocessing.scale(X), y, order[:cut], order[cut : cut + _MOST_POOL]


def _commonest(name):
    X, y = cases(name)
    common = np.isin(y, np.argsort(-np.bincount(y), kind="stable")[:6])
    return X[common], np.unique(y[common], return_inverse=True)[1]


def _batches(y, rng):
    """The batch of each case, where each of the nine has its own share of the classes."""
    shares = rng.dirichlet(np.ones(9), y.max() + 1)
    return (rng.random((len(y), 1)) > shares.cumsum(axis=1)[y, :-1]).sum(axis=1)


def _wandering(X, step, rng, count=9):
    """Offsets, each of which wanders on from the last."""
    return rng.normal(0, step, (count, X.shape[1])).cumsum(axis=0)


def _by_part(X, y, training, part, pool, seed):
    parts = [training[part[training] == each] for each in range(9)]
    kind = (svm.SVC(C=5, kernel="linear"), svm.SVC(C=5), neighbors.KNeighborsClassifier(1))[seed % 3]
    return _table([(kind, rows) for rows in parts if len(rows)], X, y, pool)


def _any_model(rng):
    return [
        linear_model.LogisticRegression(C=10 ** rng.uniform(-2, 1), max_iter=50),
        svm.SVC(C=10 ** rng.uniform(-0.5, 2)),
        neighbors.KNeighborsClassifier(int(rng.integers(1, 16))),
        tree.DecisionTreeClassifier(max_depth=int(rng.integers(2, 13)), random_state=0),
        ensemble.RandomForestClassifier(int(rng.integers(5, 40)), random_state=0),
        naive_bayes.GaussianNB(var_smoothing=10 ** rng.uniform(-3, 0)),
    ][rng.integers(6)]


def _table(fits, X, y, pool):
    """A model that has seen one class predicts it always."""
    with warnings.catch_warnings(action="ignore"):
        columns = [
            model.fit(X[rows], y[rows]).predict(X[pool])
            if np.ptp(y[rows])
            else np.full(len(pool), y[rows[0]])
            for model, rows in fits
        ]
    return np.column_stack(columns), y[pool]
