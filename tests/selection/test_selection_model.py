"""The fast path of model selection, held to its NumPyro program."""

from functools import partial

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer import Predictive
from scipy import special

import bayes_gbs as gbs
from bayes_gbs._jobs.selection.ballots import option_chances
from bayes_gbs._jobs.selection.consensus import Consensus
from bayes_gbs._jobs.selection.prior import NOVELTY
from bayes_gbs._jobs.selection.weights import VoteWeights
from bayes_gbs.models._latent_labels import latent_labels

TABLES = {
    2: [[0, 1, 1], [1, 1, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1], [1, 1, 1], [1, 0, 1], [0, 1, 1]],
    4: [[0, 1, 1], [1, 2, 3], [2, 2, 0], [3, 0, 3], [1, 2, 2], [2, 2, 2], [0, 3, 1], [3, 3, 1]],
}


def arguments(selection):
    prior, ballots = selection.initial.evidence.weights, selection.initial.ballots
    options = [
        ballots.features(np.array([row]))[ballots.options(row), 0] for row in range(ballots.n_examples)
    ]
    # One regime has no residual, and NumPyro takes no singular covariance.
    covariance = prior.roots @ prior.roots.transpose(0, 2, 1) + 1e-4 * np.eye(ballots.n_features)
    return {
        "n_classes": len(selection.classes),
        "shares": np.exp(prior.log_shares).ravel(),
        "means": np.concatenate(prior.means),
        "covariance": np.repeat(covariance, ballots.n_models, axis=0),
        "novelty": NOVELTY,
        "frequencies": ballots.frequencies,
        "traits": np.array(options)[..., ballots.n_models + 2 :],
    }


def coded(selection, answers):
    """Labels as the program numbers them."""
    classes = [*selection.classes, "new"]
    return np.array([classes.index(answers[row]) if row in answers else -1 for row in range(8)])


def drawn_weights(selection, count, rng):
    """From the program's own prior. Its `sample` would draw every component each time, which takes minutes."""
    program = handlers.seed(latent_labels, 0)
    trace = handlers.trace(program).get_trace(selection.initial.predictions.codes, **arguments(selection))
    mixture = trace["weights"]["fn"]
    normals, shares = mixture.component_distribution, np.asarray(mixture.mixing_distribution.probs, float)
    parts = zip(
        np.asarray(normals.loc),
        np.asarray(normals.scale_tril),
        rng.multinomial(count, shares / shares.sum()),
        strict=True,
    )
    return np.vstack(
        [mean + rng.standard_normal((n, len(mean)), np.float32) @ root.T for mean, root, n in parts]
    )


@pytest.fixture(scope="module", params=TABLES)
def joint(request):
    """A table, and draws of everything from the program. Those that match some labels are its exact posterior."""
    selection = gbs.ModelSelection(TABLES[request.param])
    rng = np.random.default_rng(0)
    novelty = np.clip(rng.beta(*NOVELTY, size=100_000), 1e-30, 0.999)  # JAX draws these very slowly.
    latents = {"novelty": novelty, "weights": drawn_weights(selection, 100_000, rng)}
    program = partial(latent_labels, selection.initial.predictions.codes, **arguments(selection))
    draw = jax.jit(lambda latents: Predictive(program, latents, parallel=True)(jax.random.key(0)))
    return TABLES[request.param], jax.tree.map(np.asarray, draw(latents)) | latents


@pytest.mark.slow
@pytest.mark.parametrize("answers", [{}, {0: 0}, {0: 1, 1: 1, 3: 0}, {2: 0, 5: 1}, {0: "new"}])
def test_the_posterior_is_the_programs(joint, answers):
    predictions, draws = joint
    reports = []
    for seed in range(5):
        selection = gbs.ModelSelection(predictions, budget=0, seed=seed)
        for example, label in answers.items():
            selection.tell(example, label)
        reports.append(selection.report().sort_index().drop(columns="models"))
    labels, report = coded(selection, answers), sum(reports) / len(reports)
    kept = ((draws["labels"] == labels) | (labels < 0)).all(axis=1)
    assert kept.sum() > 500

    accuracy = draws["accuracy"][kept]
    wins = accuracy == accuracy.max(axis=1, keepdims=True)
    np.testing.assert_allclose(report.accuracy, accuracy.mean(axis=0), atol=0.01 + 0.3 / kept.sum() ** 0.5)
    np.testing.assert_allclose(report.p_within_margin, wins.mean(axis=0), atol=0.04)
    np.testing.assert_allclose(
        report.p_best, (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0), atol=0.04
    )
    belief = selection.belief.evidence.weights
    mean = np.tensordot(np.exp(belief.log_shares), belief.means, 2)
    error = draws["weights"][kept].std(axis=0) / kept.sum() ** 0.5
    assert (abs(mean - draws["weights"][kept].mean(axis=0)) < 0.1 + 3 * error).all()


@pytest.mark.slow
@pytest.mark.parametrize("classes", TABLES)
def test_the_likelihood_is_the_programs(classes):
    table = np.array(TABLES[classes], float)
    table[1, 0] = table[3] = np.nan
    with pytest.warns(UserWarning, match="missing"):
        selection = gbs.ModelSelection(table)
    ballots = selection.initial.ballots
    weights = np.random.default_rng(0).standard_normal(ballots.n_features, np.float32)
    fixed = {"weights": weights, "novelty": 0.0, "unknown_labels": np.zeros(8, dtype=int)}
    model = handlers.substitute(latent_labels, fixed)
    trace = handlers.trace(model).get_trace(ballots.codes, np.zeros(8, dtype=int), **arguments(selection))
    exact = np.asarray(trace["answers"]["fn"].base_dist.probs)
    for example in range(8):
        chances = option_chances(ballots.features(np.array([example])), weights[:, None]).ravel()
        options = ballots.options(example)
        np.testing.assert_allclose(np.bincount(options, exact[example, :-1]), chances, rtol=1e-5)


@pytest.mark.parametrize(("n_options", "slack"), [(2, 0.01), (3, 0.03), (5, 0.05), (8, 0.1)])
def test_a_label_gives_the_moments_of_importance_sampling(n_options, slack):
    rng = np.random.default_rng(0)
    features = np.eye(n_options, 8, dtype=np.float32)
    means, roots = rng.normal(0, 0.7, (2, 1, 8)), np.array([0.5, 1.2])[:, None, None] * np.eye(8)
    after = VoteWeights(np.log([[0.3], [0.7]]), means, roots).given(features, 1)
    draws = means + rng.standard_normal((100_000, 8)) @ roots
    likelihoods = special.softmax(draws @ features.T, axis=2)[..., 1]
    shares = likelihoods.mean(axis=1) * [0.3, 0.7]
    np.testing.assert_allclose(np.exp(after.log_shares[:, 0]), shares / shares.sum(), atol=slack / 2)
    for regime, (own, likelihood) in enumerate(zip(draws, likelihoods, strict=True)):
        root = after.roots[regime]
        np.testing.assert_allclose(after.means[regime, 0], np.average(own, 0, likelihood), atol=slack + 0.01)
        np.testing.assert_allclose(root @ root.T, np.cov(own.T, aweights=likelihood), atol=2 * slack + 0.02)


def test_the_question_is_the_one_whose_answer_moves_the_lead_most():
    """Against brute force: tell each possible label, and see how far the expected lead moves."""
    predictions = [[0, 1]] * 30 + [[2, 3], [0, 0], [2, 2]]
    belief, variances = gbs.ModelSelection(predictions, seed=0).belief, {}
    for example in (0, 30, 31):
        chances = belief.predictive(example)
        leads = [np.diff(belief.update(example, label).confirmed.standings.expected)[0] for label in chances]
        variances[example] = np.cov(leads, aweights=list(chances.values()), ddof=0)
    assert variances[0] > variances[30] > variances[31]
    assert all(gbs.ModelSelection(predictions, seed=seed).ask() < 30 for seed in range(5))


def reruns_and_a_better_family(seed):
    """Six good models, 40 reruns of a flawed one, and eight that guess; and the labels."""
    rng = np.random.default_rng(seed)

    def flipped(column, rate):
        return column ^ (rng.random(len(column)) < rate)

    labels = rng.integers(2, size=800)
    hard = flipped(labels, 0.08)
    flawed = flipped(hard, 0.07)
    columns = [flipped(hard, 0.05) for _ in range(6)] + [flipped(flawed, 0.025) for _ in range(40)]
    return np.column_stack(columns + [flipped(labels, 0.5) for _ in range(8)]), labels


def test_guessing_models_do_not_hide_that_a_crowd_is_reruns():
    predictions, _ = reruns_and_a_better_family(0)
    consensus = Consensus.of(predictions)
    assert 2 * consensus.crowding[:6].mean() < consensus.crowding[6:46].mean()
    assert consensus.without_echoes().say[:6].sum() > 1.5 * consensus.say[:6].sum()


def test_labels_sorted_by_class_give_the_posterior_of_mixed_ones():
    predictions, labels = reruns_and_a_better_family(1)
    reports = []
    for examples in np.arange(200), np.argsort(labels[:200], kind="stable"):
        selection = gbs.ModelSelection(predictions, budget=0, seed=0)
        for example in examples.tolist():
            selection.tell(example, labels[example])
        reports.append(selection.report().sort_index())
    mixed, by_class = reports
    np.testing.assert_allclose(by_class.accuracy, mixed.accuracy, atol=0.005)
    np.testing.assert_allclose(by_class.p_best, mixed.p_best, atol=0.05)
