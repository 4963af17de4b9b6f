"""Other ways to pick a model. Each yields its recommendation, a column number, after every label."""

from itertools import count

import numpy as np

import bayes_gbs as gbs
from bayes_gbs._math.information import pick_best, surprise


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


def random_sampling(predictions, labels, rng):
    """Label examples in random order, and recommend the most accurate so far."""
    correct = np.zeros(predictions.shape[1])
    for example in rng.permutation(len(labels)):
        correct += predictions[example] == labels[example]
        yield pick_best(correct, rng)


def ours(predictions, labels, rng):
    selection = gbs.ModelSelection(predictions, seed=rng)
    while (example := selection.ask()) is not None:
        selection.tell(example, labels[example])
        yield selection.result.best[0]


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
