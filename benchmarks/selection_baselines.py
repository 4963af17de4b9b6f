"""Other ways to pick a model. Each yields its recommendation, a column number, after every label."""

from functools import partial
from itertools import count, islice

import numpy as np

import bayes_gbs as gbs
from bayes_gbs._math.information import pick_best, surprise
from benchmarks.selection_tables import LABELS, TUNED, true_scores

#: Model Selector's ε for a table that its authors did not tune it on.
EPSILON = 0.4


def regret(method, predictions, labels, truth, seed):
    """The best model's score less the recommended model's, summed over the labels."""
    recommended = list(islice(method(predictions, labels, np.random.default_rng(seed)), LABELS))
    return float((truth.max() - truth[recommended]).sum())


def regrets(name, *trial, metric="accuracy"):
    """Those of Model Selector, which knows only accuracy, and of random labels."""
    epsilon = TUNED.get(name.partition(",")[0], EPSILON)
    return {
        "selector": regret(partial(model_selector, epsilon=epsilon), *trial),
        "random": regret(partial(random_sampling, metric=metric), *trial),
    }


def model_selector(predictions, labels, rng, epsilon):
    """Okanovic et al. (arXiv 2410.13609): ask where the entropy left, averaged over the classes, is least."""
    votes = np.stack([predictions == label for label in range(max(predictions.max(), labels.max()) + 1)])
    votes = votes.astype(float)
    odds = (1 - epsilon) / epsilon
    correct = np.zeros(predictions.shape[1])
    asked = np.zeros(len(labels), dtype=bool)
    while not asked.all():
        weights = odds ** (correct - correct.max())
        # Weights v that sum to Z have the entropy log Z + Σ -v log v / Z.
        total = weights.sum() + votes @ ((odds - 1) * weights)
        terms = surprise(weights).sum() + votes @ (surprise(odds * weights) - surprise(weights))
        entropy = (np.log(total) + terms / total).mean(axis=0)
        example = pick_best(np.where(asked, -np.inf, -entropy), rng)
        asked[example] = True
        correct += predictions[example] == labels[example]
        yield pick_best(correct, rng)


def random_sampling(predictions, labels, rng, metric):
    """Label examples in random order, and recommend the best so far."""
    order = rng.permutation(len(labels))
    for size in count(1):
        yield pick_best(
            true_scores(predictions[order[:size]], labels[order[:size]], metric, predictions), rng
        )


def plain_sgbs(predictions, labels, rng, noise):
    """Two classes. An example's label never changes, so each is asked once: a repeat would be no evidence."""
    signs = 2.0 * predictions - 1
    asked = np.zeros(len(labels), dtype=bool)

    def most_even(state, rng):
        return pick_best(np.where(asked, -np.inf, 1 - abs(signs @ state.posterior)), rng)

    search = gbs.Search(gbs.Problem(signs.T, noise=noise), policy=most_even, confidence=None, seed=rng)
    while not asked.all() and (example := search.ask()) is not None:
        asked[example] = True
        search.tell(example, bool(labels[example]))
        yield search.result.best[0]


def three_part(predictions, labels, rng, noise):
    """Two classes. It needs its budget in advance, so it runs afresh with 5, 15, ... labels, each for ten steps."""
    problem = gbs.Problem(predictions.T, noise=noise)
    for budget in count(5, 10):
        result = gbs.algorithms.Agnostic(problem, budget=budget, seed=rng).run(lambda row: bool(labels[row]))
        yield from [result.best[0]] * 10
