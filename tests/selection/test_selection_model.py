"""The fast path of model selection, held to its NumPyro program."""

import itertools

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer import Predictive

import bayes_gbs as gbs
from bayes_gbs._selection import outcomes
from bayes_gbs._selection.prior import NOVELTY
from bayes_gbs.models._latent_labels import latent_labels

TABLES = {
    2: [[0, 1, 1], [1, 1, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1], [1, 1, 1], [1, 0, 1], [0, 1, 1]],
    4: [[0, 1, 1], [1, 2, 3], [2, 2, 0], [3, 0, 3], [1, 2, 2], [2, 2, 2], [0, 3, 1], [3, 3, 1]],
}


def arguments(selection):
    prior = selection.initial.evidence.weights
    return {
        "n_classes": len(selection.classes),
        "shares": np.exp(prior.log_shares),
        "means": prior.means,
        "covariance": prior.covariance,
        "novelty": NOVELTY,
    }


def coded(selection, answers):
    """Labels as the program numbers them."""
    classes = [*selection.classes, "new"]
    return np.array([classes.index(answers[row]) if row in answers else -1 for row in range(8)])


@pytest.fixture(scope="module", params=TABLES)
def joint(request):
    """A table, and draws of everything from the program. Those that match some labels are its exact posterior."""
    selection = gbs.ModelSelection(TABLES[request.param])
    novelty = np.random.default_rng(0).beta(*NOVELTY, size=200_000)  # JAX draws these very slowly.
    predictive = Predictive(latent_labels, {"novelty": np.clip(novelty, 1e-30, 0.999)}, parallel=True)
    draw = jax.jit(lambda key: predictive(key, selection.initial.predictions.codes, **arguments(selection)))
    return TABLES[request.param], jax.tree.map(np.asarray, draw(jax.random.key(0)))


@pytest.mark.parametrize("answers", [{}, {0: 0}, {0: 1, 1: 1, 3: 0}, {0: 0, 2: 0, 5: 1}, {0: "new"}])
def test_the_posterior_is_the_programs(joint, answers, monkeypatch):
    monkeypatch.setattr(outcomes, "CAUTION", 1.0)
    monkeypatch.setattr("bayes_gbs._selection.belief._FINAL_SETS", 40)
    predictions, draws = joint
    selection = gbs.ModelSelection(predictions, budget=0, seed=0)
    for example, label in answers.items():
        selection.tell(example, label)
    labels = coded(selection, answers)
    kept = ((draws["labels"] == labels) | (labels < 0)).all(axis=1)
    assert kept.sum() > 700

    # A label with more than one rival class is linearised, which is less exact.
    slack = 1 if len(selection.classes) == 2 else 2
    accuracy, report = draws["accuracy"][kept], selection.report().sort_index()
    wins = accuracy == accuracy.max(axis=1, keepdims=True)
    np.testing.assert_allclose(report.accuracy, accuracy.mean(axis=0), atol=0.025 * slack)
    np.testing.assert_allclose(report.p_within_margin, wins.mean(axis=0), atol=0.05 * slack)
    np.testing.assert_allclose(
        report.p_best, (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0), atol=0.05 * slack
    )
    if len(selection.classes) == 2:
        belief = selection.belief.evidence.weights
        mean = np.exp(belief.log_shares) @ belief.means
        np.testing.assert_allclose(mean, draws["weights"][kept].mean(axis=0), atol=0.3)


@pytest.mark.parametrize("classes", TABLES)
def test_the_likelihood_is_the_programs(classes):
    selection = gbs.ModelSelection(TABLES[classes])
    ballots, weights = selection.initial.ballots, np.array([0.3, -1.1, 2.0, 0.7, -0.4], dtype=np.float32)
    fixed = {"weights": weights, "novelty": 0.0, "unknown_labels": np.zeros(8, dtype=int)}
    model = handlers.substitute(latent_labels, fixed)
    site = handlers.trace(model).get_trace(ballots.codes, np.zeros(8, dtype=int), **arguments(selection))[
        "answers"
    ]
    exact = np.asarray(site["fn"].base_dist.probs)
    for example in range(8):
        chances = outcomes.option_chances(ballots.features(np.array([example])), weights[:, None]).ravel()
        options = ballots.options(example)
        np.testing.assert_allclose(np.bincount(options, exact[example, :-1]), chances, rtol=1e-5)


def test_the_question_is_the_one_whose_answer_moves_the_lead_most():
    """Against brute force: tell each possible label, and see how far the expected lead moves."""
    predictions = [[0, 1, 1]] * 12 + [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    selection = gbs.ModelSelection(predictions, budget=0, seed=0)
    moves = {}
    for example in (0, 12):
        ends = []
        for label in (0, 1):
            selection.tell(example, label)
            ends.append(selection.report().sort_index().accuracy.to_numpy())
            selection.undo()
        moves[example] = max(abs(a - b) for a, b in itertools.combinations(ends[0] - ends[1], 2))
    assert moves[0] > moves[12]
    assert all(gbs.ModelSelection(predictions, seed=seed).ask() < 12 for seed in range(5))
