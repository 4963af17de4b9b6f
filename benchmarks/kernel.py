"""The kernel classifiers beside scikit-learn and cvxpy. The ``*_time`` ones want a quiet machine."""

import itertools
import warnings

import numpy as np
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import bayes_gbs as gbs
from bayes_gbs._math.gaussian import with_flips
from benchmarks.harness import Figure, alone, in_fresh_process, seconds
from benchmarks.trained_tables import cases

SPLITS = 10
FLIPS = (0.0, 0.15)
MOST_TRAINING_POINTS = 500
#: Tables of many classes that chose no default.
MANY_UNSEEN = ("dxy", "letter", "page_blocks", "primary_tumor")


def digits(zero, one):
    X, digit = datasets.load_digits(return_X_y=True)
    kept = np.isin(digit, [*zero, *one])
    return X[kept], np.isin(digit[kept], one).astype(int)


def main_sets():
    return {
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits odd/even": digits(range(0, 10, 2), range(1, 10, 2)),
        "digits 3/8": digits([3], [8]),
        "two moons": datasets.make_moons(700, noise=0.2, random_state=0),
    }


def other_sets():
    wine, cultivar = datasets.load_wine(return_X_y=True)
    cloud = np.random.default_rng(0).normal(size=(700, 10))
    return {
        "wine": (wine, (cultivar == 1).astype(int)),
        "digits low/high": digits(range(5), range(5, 10)),
        "Gaussian clusters": datasets.make_classification(700, 12, n_informative=4, random_state=2),
        "circles": datasets.make_circles(700, noise=0.15, factor=0.5, random_state=0),
        "a plane in a cloud": (cloud, (cloud.sum(axis=1) > 1).astype(int)),
    }


def flipped(labels, rate, rng):
    """The labels, with the share ``rate`` of them changed to one of the other classes."""
    changed, n_classes = rng.permutation(len(labels)) < round(rate * len(labels)), labels.max() + 1
    return (labels + changed * rng.integers(1, n_classes, len(labels))) % n_classes


def many_class_sets(names):
    """Tables of cases, without the classes that have too few to split."""
    found = {}
    for name in names:
        X, y = cases(name)
        kept = np.bincount(y)[y] >= 5
        found[name] = X[kept], np.unique(y[kept], return_inverse=True)[1]
    return found


def splits(examples, flip, count=SPLITS):
    """Standardised (train, labels with flips, test, clean test labels)."""
    for seed in range(count):
        X, X_test, y, y_test = train_test_split(
            *examples, test_size=0.3, random_state=seed, stratify=examples[1]
        )
        X, y = X[:MOST_TRAINING_POINTS], y[:MOST_TRAINING_POINTS]
        scale = StandardScaler().fit(X).transform
        yield scale(X), flipped(y, flip, np.random.default_rng(seed)), scale(X_test), y_test


def scores(X, y, X_test, y_test, flip):
    bayes = gbs.BayesianKernelHalfspace().fit(X, y)
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.1, 0.3, 1, 3]) / X.shape[1]}
    probability = bayes.predict_proba(X_test)
    right = bayes.predict(X_test) == y_test
    # A class may be rarer than the folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        svc = GridSearchCV(SVC(), grid, cv=3).fit(X, y)
    found = {
        "bayes": right.mean(),
        "svc": svc.score(X_test, y_test),
        "erm": gbs.KernelHalfspaceClassifier().fit(X, y).score(X_test, y_test),
        "claimed": probability.max(axis=1).mean(),
        "true": with_flips(right.mean(), flip, len(bayes.classes_)),
    }
    if flip and len(bayes.classes_) == 2:
        with warnings.catch_warnings(action="ignore"):
            peer = GaussianProcessClassifier(1.0 * kernels.RBF(X.shape[1] ** 0.5)).fit(X, y)
        found["loss"] = log_loss(y_test, probability)
        found["unflipped loss"] = log_loss(y_test, bayes.predict_proba(X_test, flips=False))
        found["peer loss"] = log_loss(y_test, peer.predict_proba(X_test))
    return found


def classification(sets, count):
    means = []
    for name, examples in sets.items():
        for flip in FLIPS:
            runs = [scores(*split, flip) for split in splits(examples, flip, count)]
            means.append(mean := {key: np.mean([run[key] for run in runs]) for key in runs[0]})
            yield Figure(
                f"{name}, {flip:.0%} flipped: accuracy",
                f"{mean['bayes']:.3f} (confidence {mean['claimed'] - mean['true']:+.2f})",
                f"SVC {mean['svc']:.3f}, ERM {mean['erm']:.3f}",
            )
            if "loss" in mean:
                loss, peer = mean["loss"], mean["peer loss"]
                yield Figure(
                    f"{name}, {flip:.0%} flipped: log loss",
                    f"{loss:.3f} ({mean['unflipped loss']:.3f} with flips=False)",
                    f"GPC {peer:.3f}",
                )
    bayes, svc, erm = (np.mean([mean[key] for mean in means]) for key in ("bayes", "svc", "erm"))
    yield Figure("mean accuracy", f"{bayes:.4f}", f"SVC {svc:.4f}, ERM {erm:.4f}")
    excess = [mean["claimed"] - mean["true"] for mean in means]
    yield Figure(
        "stated confidence less accuracy, on equally noisy labels",
        f"{min(excess):+.3f} to {max(excess):+.3f}",
    )


def accuracy():
    yield from classification(main_sets(), SPLITS)


def accuracy_elsewhere():
    yield from classification(other_sets(), 2)


def accuracy_many_classes():
    yield from classification(many_class_sets(MANY_UNSEEN), 2)


def nuts():
    """On the data of the notebook."""
    X, y = datasets.make_moons(150, noise=0.2, random_state=0)
    y = flipped(y, 0.1, np.random.default_rng(0))
    X_test, _ = datasets.make_moons(1000, noise=0.2, random_state=1)
    sampled = gbs.BayesianKernelHalfspace("nuts", random_state=0).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        report = sampled.diagnose()
    fast = gbs.BayesianKernelHalfspace().fit(X, y)
    distance = np.abs(sampled.predict_proba(X_test) - fast.predict_proba(X_test)).mean()
    yield Figure("worst R-hat", f"{report['r_hat']:.3f}")
    yield Figure("divergences", f"{report['divergences']}")
    yield Figure("mean distance of EP's probabilities", f"{distance:.3f}")


def cloud(n, d=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    y = flipped((X[:, 0] + X[:, 1] * X[:, -1] > 0).astype(int), 0.1, rng)
    return X / np.linalg.norm(X, axis=1).max(), y


def solver_optimum():
    import cvxpy as cp

    X, y = cloud(60)
    for base, B in itertools.product([gbs.kernel.Linear(), gbs.kernel.RBF(0.5)], [0.3, 10, 1000]):
        (values, vectors), w = np.linalg.eigh(1 / (1 - base(X, X) / 2)), cp.Variable(len(y))
        loss = cp.norm1(vectors * np.sqrt(values.clip(0)) @ w - y) / len(y)
        optimum = cp.Problem(cp.Minimize(loss), [cp.norm(w) <= B**0.5]).solve()
        ours = gbs.KernelHalfspaceClassifier(B, normalize=False, base_kernel=base).fit(X, y).objective_
        yield Figure(f"{base}, B = {B}", f"{ours:.7f}", f"cvxpy {optimum:.7f}")


@alone
def solver_time():
    import cvxpy as cp

    (X, y), B = cloud(1000), 100
    model = gbs.KernelHalfspaceClassifier(B, normalize=False, tol=1e-4)
    ours = seconds(lambda: model.fit(X, y), 3)
    factor, w = np.linalg.cholesky(1 / (1 - X @ X.T / 2)), cp.Variable(len(y))
    problem = cp.Problem(cp.Minimize(cp.norm1(factor @ w - y) / len(y)), [cp.norm(w) <= B**0.5])
    peer = seconds(problem.solve, 1)
    beside = f"cvxpy {peer:.1f} s, {peer / ours:.0f} times as long, to a loss of {problem.value:.5f}"
    yield Figure(
        "ERM, 1,000 points to a gap of 1e-4", f"{ours:.2f} s, to a loss of {model.objective_:.5f}", beside
    )


@alone
def growth_time():
    for estimator in ("KernelHalfspaceClassifier(B=100)", "BayesianKernelHalfspace()"):
        for n in (2000, 20_000):
            took, gigabytes = in_fresh_process(
                f"from benchmarks.kernel import cloud, gbs, seconds\nX, y = cloud({n})\n"
                f"print(round(seconds(lambda: gbs.{estimator}.fit(X, y), 1)))"
            )
            yield Figure(f"{estimator}, {n:,} points", f"{took} s, {gigabytes:.2f} GB")


BENCHMARKS = [
    accuracy,
    accuracy_elsewhere,
    accuracy_many_classes,
    nuts,
    solver_optimum,
    solver_time,
    growth_time,
]
