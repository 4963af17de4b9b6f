"""Prediction tables for the selection benchmarks. Each is (predictions, labels), with classes 0, 1, ..."""

from functools import cache, partial

import numpy as np

from benchmarks.harness import data

LABELS = 100
#: The ε that Okanovic et al. tuned for Model Selector on each of their tables. Theirs for domain_drift is 0.5, which
#: samples at random, and 0.47 does better.
TUNED = {"sst2": 0.36, "rte": 0.39, "cola": 0.41, "pacs": 0.45, "domain_drift": 0.47}


@cache
def real(name):
    table = np.loadtxt(data(f"predictions/{name}.csv"), delimiter=",", skiprows=1, dtype=int)
    classes = table[:, 1:] - table[:, 1:].min()
    return classes[:, 1:], classes[:, 0]


def pool(table, seed):
    """A random three quarters of the examples, at most 1,000, with the models in random order."""
    predictions, labels = table
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(labels))[: min(1000, 3 * len(labels) // 4)]
    return predictions[rows][:, rng.permutation(predictions.shape[1])], labels[rows]


def true_scores(predictions, labels, metric="accuracy", whole=None):
    """F1 is that of the class 1 where the ``whole`` pool has two, and otherwise the mean over the classes."""
    if metric == "accuracy":
        return (predictions == labels[:, None]).mean(axis=0)
    classes = np.union1d(predictions, labels)
    said, true = predictions == classes[:, None, None], (labels == classes[:, None])[..., None]
    hits, sizes = (said & true).sum(axis=1), true.sum(axis=1)
    if metric == "f1":
        sizes = (sizes + said.sum(axis=1)) / 2
    scores = hits / np.maximum(sizes, 0.5)
    if metric == "f1" and np.max(predictions if whole is None else whole) == 1:
        return scores[classes == 1].sum(axis=0)
    return scores.sum(axis=0) / (sizes > 0).sum(axis=0)


def corrupted(column, rate, classes, rng):
    """A copy with a share ``rate`` of its entries moved to another class."""
    moved = (column + rng.integers(1, classes, len(column))) % classes
    return np.where(rng.random(len(column)) < rate, moved, column)


def ranked(name):
    """A real table with its models from the best to the worst."""
    predictions, labels = real(name)
    return predictions[:, np.argsort(-(predictions == labels[:, None]).mean(0), kind="stable")], labels


def copies(name, seed, *, strong, weak, rate):
    """The real models of the ranks ``strong``, among 40 noisy copies of the one of rank ``weak``."""
    predictions, labels = ranked(name)
    rng = np.random.default_rng([seed, 1])
    crowd = [corrupted(predictions[:, weak], rate, labels.max() + 1, rng) for _ in range(40)]
    return np.column_stack([predictions[:, strong], *crowd]), labels


def weaker_half(name):
    """Real models only: the best one and the weaker half."""
    predictions, labels = ranked(name)
    return np.column_stack([predictions[:, 0], predictions[:, predictions.shape[1] // 2 :]]), labels


def shared_mistakes(classes, seed, *, shared, own, others, families=1, examples=1500, crowd=40):
    """A crowd of variants of a few flawed models, and independent ones with the error rates ``others``."""
    rng = np.random.default_rng([seed, 1])
    labels = rng.integers(classes, size=examples)
    flawed = [corrupted(labels, shared, classes, rng) for _ in range(families)]
    columns = [corrupted(flawed[model % families], own, classes, rng) for model in range(crowd)]
    return np.column_stack(columns + [corrupted(labels, rate, classes, rng) for rate in others]), labels


@cache
def lopsided():
    """Many linear models and one kernel machine."""
    from sklearn import datasets, linear_model, preprocessing, svm

    X, y = datasets.make_classification(2000, 12, n_informative=6, weights=[0.65], random_state=0)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(y))
    X, y = preprocessing.scale(X)[order], y[order]
    columns = []
    for model in [*map(linear_model.RidgeClassifier, np.logspace(0, 3, 30)), svm.SVC(C=3)]:
        rows = rng.choice(600, 450, replace=False)
        columns.append(model.fit(X[rows], y[rows]).predict(X[600:]))
    return np.column_stack(columns), y[600:]


#: Tables by name, each a function of the pool's seed: what is random in one is drawn afresh for every pool.
REAL = {name: lambda seed, name=name: real(name) for name in TUNED}
DISSENTING = {
    "sst2, the best among copies of a weak one": partial(copies, "sst2", strong=[0], weak=70, rate=0.03),
    "cola, five among copies": partial(copies, "cola", strong=[0, 10, 30, 50, 70], weak=90, rate=0.08),
    "rte, the best and the weaker half": lambda seed: weaker_half("rte"),
    "2 classes, one shared flaw": partial(shared_mistakes, 2, shared=0.3, own=0.05, others=[0.15]),
    "2 classes, three flaws": partial(
        shared_mistakes, 2, shared=0.2, own=0.03, others=[0.14, 0.2], families=3
    ),
    "2 classes, linear models and a kernel one": lambda seed: lopsided(),
    "pacs, three among copies": partial(copies, "pacs", strong=[0, 8, 16], weak=29, rate=0.05),
    "pacs, the best and the weaker half": lambda seed: weaker_half("pacs"),
    "5 classes, one shared flaw": partial(shared_mistakes, 5, shared=0.35, own=0.1, others=[0.2, 0.3, 0.5]),
    "10 classes, a narrow lead": partial(shared_mistakes, 10, shared=0.2, own=0.03, others=[0.16]),
}
