"""The model that ``settings`` asks for."""

import numpy as np
import pytest
from sklearn.naive_bayes import CategoricalNB

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.helpers import enumerated
from tests.identification.cases.tables import CASES, echoing, faults


def test_update_equals_enumeration_of_the_model(write):
    overall = np.array([[4, 3], [3, 3]]) / [[7], [6]]
    typical = np.array([[[2, 0], [1, 0]], [[1, 2], [1, 2]]]) + 0.5 * overall
    typical /= typical.sum(axis=2, keepdims=True)
    own = np.eye(2)[[[0, 0], [0, 0], [1, 1], [0, 1], [1, 0]]]
    own[1, 1] = typical[0, 1]
    sizes, options = (
        {"hypothesis": 2, "exemplar": 5},
        {"prior": [2.5, 3.5], "resemblance": 0.6, "temper": 0.8},
    )
    exact = enumerated(
        gbs.models.case_response, sizes, own, typical, [0, 0, 1, 1, 1], [0, 1], [0, 1], **options
    )
    problem = gbs.read_cases(write(CASES), none_of_these=0, settings=(0.5, 0.1, 0.6, 0.8))
    np.testing.assert_allclose(
        told(problem, [("light", "red"), ("sound", "click")]).posterior, exact.sum(axis=1), rtol=1e-10
    )


def test_without_corrections_it_is_naive_bayes(write):
    frame = echoing(200, 0)
    problem = gbs.read_cases(write(frame.to_csv(index=False)), none_of_these=0, settings=(1e-9, 0.1, 0, 1))
    peer = CategoricalNB(alpha=1e-10, class_prior=np.bincount(frame["label"]) + 0.5).fit(
        frame.iloc[:, 1:].values, frame["label"]
    )
    posterior = told(problem, zip(problem.queries, [1, 0, 1, 1, 0, 1], strict=True)).posterior
    np.testing.assert_allclose(posterior[["0", "1"]], peer.predict_proba([[1, 0, 1, 1, 0, 1]])[0], rtol=1e-6)


@pytest.mark.parametrize("settings", [(1, 0.1, 0.3, 1), None])
def test_an_answer_unlike_all_cases_favours_no_label_but_none_of_these(write, settings):
    problem = gbs.read_cases(write(faults().to_csv(index=False)), settings=settings)
    for answer in ("heat", 1e6), ("light", "blue"), ("light", 7):
        search = told(problem, [answer])
        np.testing.assert_allclose(search.posterior / search.posterior.sum(), problem.prior)
        odds = 0.05 / 0.95 * (1 / 92 + 0.1) * 92
        assert search.result.none_of_these == pytest.approx(odds / (1 + odds))
    assert gbs.simulate(problem, steps=2, trials=10, seed=0)["posterior"]["error"].shape == (1, 10, 3)
