"""The active learner beside scikit-activeml. The ``*_time`` ones want a quiet machine."""

import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from scipy.stats import gmean
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

import bayes_gbs as gbs
from bayes_gbs._jobs.active.outlook import recent_change
from bayes_gbs._math.gaussian import with_flips
from benchmarks.harness import Figure, alone, in_fresh_process
from benchmarks.kernel import (
    FLIPS,
    MANY_UNSEEN,
    SPLITS,
    cloud,
    main_sets,
    many_class_sets,
    other_sets,
    splits,
)
from benchmarks.trained_tables import cases

LABEL_COUNTS = (10, 20, 30, 40, 50, 60)
ESTIMATED_AT = (20, 60, 120)
MIN_GAINS = (0.01, 0.02, 0.05)
#: Two-class tables that were held out, and those that chose the defaults.
UNSEEN = ("diabetes", "sonar", "spambase", "tic_tac_toe")
TUNING = ("chess", "german_credit", "heart_cleveland", "thyroid")
MANY_TUNING = ("soybean", "splice", "vowel")


def two_class_sets(names):
    return {name: cases(name) for name in names}


def unseen_sets():
    return two_class_sets(UNSEEN) | many_class_sets(MANY_UNSEEN)


def fresh_sets():
    """Sets that were first run after every default had been fixed."""
    rng = np.random.default_rng(7)
    cube, turns, arm = rng.uniform(-1, 1, (700, 4)), rng.uniform(0.25, 1.5, 700), rng.integers(2, size=700)
    angles = 2 * np.pi * turns + np.pi * arm
    spirals = turns[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(
        0, 0.06, (700, 2)
    )
    friedman, progression = (
        datasets.make_friedman1(700, noise=1, random_state=7),
        datasets.load_diabetes(return_X_y=True),
    )
    return {
        "an off-centre ball": (cube, (np.linalg.norm(cube - [0.5, 0.3, 0, -0.2], axis=1) < 1.1).astype(int)),
        "quadrants": (cube, (cube[:, 0] * cube[:, 1] > 0).astype(int)),
        "spirals": (spirals, arm),
        "Friedman's first function": (friedman[0], (friedman[1] > np.median(friedman[1])).astype(int)),
        "disease progression": (progression[0], (progression[1] > np.median(progression[1])).astype(int)),
        "iris": datasets.load_iris(return_X_y=True),
        "three shells": datasets.make_gaussian_quantiles(n_samples=700, n_features=3, random_state=7),
        "twenty blobs": datasets.make_blobs(700, 8, centers=20, cluster_std=4, random_state=7),
    }


def runs(examples, flip, count):
    """Pool, its labels with flips, test points, their clean labels, the number of classes and a seed."""
    n_classes = examples[1].max() + 1
    return [(*split, n_classes, seed) for seed, split in enumerate(splits(examples, flip, count))]


def label_next(learner, labels):
    row = learner.ask()
    learner.tell(row, labels[row])


def our_curve(X, y, X_test, y_test, n_classes, seed):
    """At each of `LABEL_COUNTS`: the test error, and the mean confidence."""
    learner, curve = gbs.ActiveLearner(X, seed=seed, classes=range(n_classes)), []
    for count in range(1, LABEL_COUNTS[-1] + 1):
        label_next(learner, y)
        if count in LABEL_COUNTS:
            probability = learner.predict_proba(X_test)
            curve.append([np.mean(probability.argmax(axis=1) != y_test), probability.max(axis=1).mean()])
    return curve


def peer_curve(estimator, X, y, X_test, y_test, n_classes, seed):
    """Margin sampling, which for two classes is uncertainty sampling. It is handed labels of two classes to start."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    rng, known, curve = np.random.default_rng(seed), np.full(len(y), np.nan), []
    first = rng.integers(len(y))
    for row in (first, rng.choice(np.flatnonzero(y != y[first]))):
        known[row] = y[row]
    strategy = UncertaintySampling("margin_sampling", random_state=seed)
    model = SklearnClassifier(estimator, classes=range(n_classes), random_state=seed)
    for count in range(2, LABEL_COUNTS[-1] + 1):
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, known)
        if count in LABEL_COUNTS:
            curve.append(np.mean(model.predict(X_test) != y_test))
        (row,) = strategy.query(X, known, model, fit_clf=False)
        known[row] = y[row]
    return curve


class MarginSVC(SVC):
    """An SVC whose probabilities follow its margins. Platt scaling on a few labels would handicap it."""

    def predict_proba(self, X):
        margins = self.decision_function(X)
        return softmax(margins if margins.ndim == 2 else np.column_stack([-margins, margins]), axis=1)


def learning(sets, count):
    ratios, excess = [], []
    for name, examples in sets.items():
        for flip in FLIPS:
            own = runs(examples, flip, count)
            error, claimed = np.mean([our_curve(*run) for run in own], axis=(0, 1))
            svc, logistic = (
                np.mean([peer_curve(peer, *run) for run in own])
                for peer in (MarginSVC(C=3), LogisticRegression())
            )
            ratios.append(error / min(svc, logistic))
            excess.append(claimed - with_flips(1 - error, flip, examples[1].max() + 1))
            yield Figure(
                f"{name}, {flip:.0%} flipped: error",
                f"{error:.3f} (ratio {ratios[-1]:.2f}, confidence {excess[-1]:+.3f})",
                f"SVC {svc:.3f}, logistic {logistic:.3f}",
            )
    yield Figure("ratio to the better peer", f"geometric mean {gmean(ratios):.2f}, worst {max(ratios):.2f}")
    yield Figure(
        "stated confidence less accuracy, on equally noisy labels",
        f"mean {np.mean(excess):+.3f}, mean size {np.abs(excess).mean():.3f}, {min(excess):+.3f} to {max(excess):+.3f}",
    )


def unseen():
    yield from learning(two_class_sets(UNSEEN), SPLITS)


def unseen_many_classes():
    yield from learning(many_class_sets(MANY_UNSEEN), SPLITS)


def tuning():
    yield from learning(two_class_sets(TUNING) | main_sets() | other_sets(), 5)


def tuning_many_classes():
    yield from learning(many_class_sets(MANY_TUNING) | {"digits": datasets.load_digits(return_X_y=True)}, 5)


def fresh():
    yield from learning(fresh_sets(), 5)


def outlook_run(X, y, X_test, y_test, n_classes, seed, clean, most=200):
    """Estimates of accuracy, with their truths; and the labels and the loss of each of `MIN_GAINS` that stops."""
    learner, estimates, stops = gbs.ActiveLearner(X, seed=seed, classes=range(n_classes)), [], {}
    for n_labels in range(1, min(most, len(X)) + 1):
        # One run serves every min_gain, since a plateau changes no question before it.
        if len(stops) < len(MIN_GAINS) and (change := recent_change(learner.belief)) is not None:
            for min_gain in MIN_GAINS:
                if change < min_gain and min_gain not in stops:
                    stops[min_gain] = n_labels - 1, np.mean(learner.predict(X_test) == y_test)
        label_next(learner, y)
        if n_labels in ESTIMATED_AT:
            estimates += [
                (flips, n_labels, learner.accuracy(flips=flips), np.mean(learner.predict(X) == labels))
                for flips, labels in ((True, y), (False, clean))
            ]
    final = np.mean(learner.predict(X_test) == y_test)
    return estimates, {min_gain: (n_labels, final - then) for min_gain, (n_labels, then) in stops.items()}


def outlooks(sets, count):
    found = [
        (f"{name} with {flip:.0%} flipped", *outlook_run(*run, clean))
        for name, examples in sets.items()
        for flip in FLIPS
        for run, (_, clean, *_) in zip(runs(examples, flip, count), runs(examples, 0, count), strict=True)
    ]
    table = pd.DataFrame(
        (name, flips, n, low <= true <= high, high - low, mean - true)
        for name, estimates, _ in found
        for flips, n, (_, mean, _, low, high), true in estimates
    ).set_axis(["name", "flips", "labels", "held", "width", "miss"], axis=1)
    for flips, rows in table.groupby("flips"):
        by_count = ", ".join(f"{held:.0%} at {n}" for n, held in rows.groupby("labels").held.mean().items())
        yield Figure(
            f"the 90% interval of accuracy(flips={flips}) holds",
            f"{rows.held.mean():.1%} of {len(rows)} ({by_count}), width {rows.width.mean():.2f}",
        )
        yield Figure(
            "its mean less the truth", f"mean {rows.miss.mean():+.3f}, size {rows.miss.abs().mean():.3f}"
        )
        failed = (f"{row.name}, at {row.labels}: {row.miss:+.2f}" for row in rows[~rows.held].itertuples())
        yield Figure("the same where it fails", "; ".join(failed))
    for min_gain in MIN_GAINS:
        stopped = [stops[min_gain] for *_, stops in found if min_gain in stops]
        yield Figure(
            f"runs that min_gain={min_gain} stops within 200 labels", f"{len(stopped)} of {len(found)}"
        )
        if stopped:
            n_labels, losses = np.transpose(stopped)
            lost = f"mean {losses.mean():+.3f}, worst {losses.max():+.3f}"
            yield Figure(
                f"test accuracy lost by stopping, at a median of {np.median(n_labels):.0f} labels", lost
            )


def outlook():
    yield from outlooks(unseen_sets(), 3)


def fresh_outlook():
    yield from outlooks(fresh_sets(), 3)


def suspects(count=3, n_known=200):
    """Of the 15% that are ranked likeliest to be wrong, the share that was flipped; beside cross-validation."""
    for name, examples in unseen_sets().items():
        found = []
        for (X, y, *_, n_classes, seed), (_, clean, *_) in zip(
            runs(examples, 0.15, count), runs(examples, 0, count), strict=True
        ):
            known, learner = y[:n_known], gbs.ActiveLearner(X, seed=seed, classes=range(n_classes))
            learner.tell_known(dict(enumerate(known)))
            table, wrong, top = learner.suspects(), known != clean[:n_known], round(0.15 * len(known))
            with warnings.catch_warnings(action="ignore"):
                chances = cross_val_predict(
                    LogisticRegression(), X[:n_known], known, cv=KFold(10), method="predict_proba"
                )
            peer = np.argsort(chances[np.arange(len(known)), np.unique(known, return_inverse=True)[1]])
            found.append([wrong[table.index[:top]].mean(), wrong[peer[:top]].mean()])
        ours, peer = np.mean(found, axis=0)
        yield Figure(f"{name}: flipped among the suspects", f"{ours:.2f}", f"logistic {peer:.2f}")


def label_times(X, y, n_labels):
    """The seconds to start, and the milliseconds for each label."""
    start = time.perf_counter()
    learner = gbs.ActiveLearner(X, seed=0, classes=range(y.max() + 1))
    times = [time.perf_counter()]
    for _ in range(n_labels):
        label_next(learner, y)
        times.append(time.perf_counter())
    each = 1000 * np.diff(times)
    return f"start {times[0] - start:.1f} s; mean {each.mean():.0f} ms, slowest {each.max():.0f}"


@alone
def ask_time():
    for n, n_labels in ((2000, 100), (2000, 500), (20_000, 100)):
        yield Figure(f"ask and tell, pool of {n:,}, {n_labels} labels", label_times(*cloud(n), n_labels))


def embeddings():
    rng = np.random.default_rng(0)
    y, centres = rng.integers(10, size=50_000), rng.standard_normal((10, 1536), np.float32) / 5
    return rng.standard_normal((len(y), 1536), np.float32) + centres[y], y


def documents():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=20_000)
    words = (rng.zipf(1.3, (len(y), 100)) + 1000 * y[:, None] * (rng.random((len(y), 100)) < 0.2)) % 100_000
    return sparse.csr_array((np.ones(words.size), (np.arange(words.size) // 100, words.ravel()))), y


@alone
def large_pool_time():
    for pool, what in (("embeddings", "50,000 × 1,536, dense"), ("documents", "20,000 × 100,000, sparse")):
        took, gigabytes = in_fresh_process(
            f"from benchmarks.active import *\nprint(label_times(*{pool}(), 100))"
        )
        yield Figure(f"{what}, 10 classes, 100 labels", f"{took}; {gigabytes:.2f} GB")


BENCHMARKS = [
    unseen,
    unseen_many_classes,
    tuning,
    tuning_many_classes,
    fresh,
    outlook,
    fresh_outlook,
    suspects,
    ask_time,
    large_pool_time,
]
