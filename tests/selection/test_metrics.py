"""Balanced accuracy and F1, against scikit-learn and against labels drawn one pool at a time."""

import warnings
from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import bayes_gbs as gbs
from bayes_gbs._jobs.selection import outcomes
from tests.selection.test_selection import noisy, table

CASES = {
    "accuracy": ({}, metrics.accuracy_score),
    "balanced": ({"metric": "balanced_accuracy"}, metrics.balanced_accuracy_score),
    "macro": ({"metric": "f1"}, partial(metrics.f1_score, average="macro")),
    "one class": ({"metric": "f1", "positive": 2}, partial(metrics.f1_score, average="macro", labels=[2])),
}


@pytest.mark.parametrize("name", CASES)
def test_with_every_label_the_scores_are_scikit_learns(name):
    """Some predictions are missing, and two classes are predicted by no model."""
    (options, score), (predictions, labels) = CASES[name], table(4, examples=40)
    labels[:3], predictions[5], predictions[6:9, 1] = [7, 8, 8], -1, -1
    if name == "macro":
        score = partial(score, labels=np.unique(labels))
    with warnings.catch_warnings(action="ignore"):
        selection = gbs.ModelSelection(np.ma.masked_equal(predictions, -1), seed=0, **options)
        for example, label in enumerate(labels):
            selection.tell(example, label)
        exact = [score(labels, column) for column in predictions.T]
    np.testing.assert_allclose(selection.report().sort_index().iloc[:, :3].T, [exact] * 3)
    np.testing.assert_allclose(selection.belief.true_scores(labels.tolist()), exact)


@pytest.mark.parametrize("most_options", [outcomes.MOST_OPTIONS, 150])
@pytest.mark.parametrize("name", ["balanced", "one class"])
def test_the_forecast_is_that_of_whole_drawn_pools(name, most_options, monkeypatch):
    monkeypatch.setattr(outcomes, "MOST_OPTIONS", most_options)
    predictions, labels = table(4)
    selection, rng = gbs.ModelSelection(predictions, seed=0, **CASES[name][0]), np.random.default_rng(0)
    for example in range(20):
        selection.tell(example, labels[example])
    belief = selection.belief.confirmed
    drawn = np.array([belief.true_scores(belief.draw(rng)) for _ in range(200)])
    np.testing.assert_allclose(belief.standings.expected, drawn.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(belief.standings.scores.std(axis=1), drawn.std(axis=0), rtol=0.25)


def test_the_metric_decides_between_a_model_that_ignores_a_rare_class_and_one_that_finds_it():
    rng = np.random.default_rng(0)
    labels = (rng.random(400) < 0.08).astype(int)
    predictions = np.column_stack([0 * labels, noisy(labels, [0.17, 0.4], 2, rng)])
    for metric, best in [("accuracy", 0), ("balanced_accuracy", 1), ("f1", 1)]:
        selection = gbs.ModelSelection(predictions, metric=metric, budget=60, seed=0)
        assert selection.run(labels.__getitem__).best == (best,)


def test_a_stray_prediction_is_not_taken_for_a_class_of_the_pool():
    predictions, labels = table(examples=300)
    predictions[0, 0] = 9
    selection = gbs.ModelSelection(predictions, metric="balanced_accuracy", budget=80, seed=0)
    selection.run(labels.__getitem__)
    exact = metrics.balanced_accuracy_score(labels, predictions[:, 1])
    assert selection.report().balanced_accuracy[1] == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "one of"),
        ({"positive": 1}, "only the metric 'f1'"),
        ({"metric": "f1", "positive": 9}, "no model predicts the positive class 9"),
    ],
)
def test_a_bad_metric_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.ModelSelection(table()[0], **options)
