"""Problems learned from labelled cases."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.naive_bayes import CategoricalNB

import bayes_gbs as gbs
from bayes_gbs._cases import validation
from bayes_gbs._cases.model import Settings
from bayes_gbs._cases.read import tabulate
from bayes_gbs._finite.problem import problem_of, space_of
from tests.finite.test_search import told
from tests.helpers import enumerated

CASES = "fault,light,sound\nfan,red,hum\nfan,red,?\ndisk,green,click\ndisk,red,click\ndisk,green,hum\n"


def echoing(n, seed):
    """Two labels, told apart by one weak sign that six columns repeat."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=n)
    sign = label ^ (rng.random(n) < 0.25)
    return pd.DataFrame({"label": label} | {f"q{j}": sign ^ (rng.random(n) < 0.03) for j in range(6)})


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


@pytest.mark.slow
def test_correlated_questions_do_not_make_it_too_sure(write):
    path, test = write(echoing(600, 1).to_csv(index=False)), echoing(300, 2)

    def overclaim(problem):
        results = [(gbs.Search(problem, seed=0).run(case.get), case["label"]) for _, case in test.iterrows()]
        return np.mean([result.probability - (result.best == (str(label),)) for result, label in results])

    assert overclaim(gbs.read_cases(path, none_of_these=0, settings=(1, 0.1, 0, 1))) > 0.15
    assert abs(overclaim(gbs.read_cases(path, none_of_these=0))) < 0.07


@pytest.fixture
def wine(write):
    return write(load_wine(as_frame=True).frame.to_csv(index=False))


def test_measurements_on_held_out_cases(wine):
    cases = gbs.diagnostics.held_out(wine, label="target", folds=2, none_of_these=0)
    assert len(cases) == 178 and cases["right"].mean() > 0.9 and cases["n_queries"].mean() < 7
    assert abs(cases["probability"].mean() - cases["right"].mean()) < 0.06


def test_the_batched_replay_is_the_search(wine):
    _, cases, _ = tabulate(wine, label="target")
    problem, rows = (
        problem_of(cases.only(np.arange(0, 178, 2)).space(Settings(1, 0.08, 0.3, 0.7), 0.05)),
        np.arange(1, 178, 12),
    )
    replayed = validation.replay(space_of(problem), cases.only(rows), 0.95, 0.7)
    for (_, case), best, probability, n_queries in zip(
        pd.read_csv(wine).iloc[rows].iterrows(), *replayed, strict=True
    ):
        result = gbs.Search(problem, seed=0).run(case.get)
        assert (result.best, result.n_queries) == (cases.labels[best : best + 1], n_queries)
        assert (result.probability or result.none_of_these) == pytest.approx(probability)


def test_an_answer_unlike_all_cases_favours_no_label_but_none_of_these(write, wine):
    measured = gbs.read_cases(wine, label="target", settings=(1, 0.1, 0.3, 1))
    assert told(measured, [("alcohol", 1e6)]).result.none_of_these > 0.4
    problem = gbs.read_cases(write(CASES))
    for answer in ("blue", 7):
        posterior = told(problem, [("light", answer)]).posterior
        np.testing.assert_allclose(posterior / posterior.sum(), problem.prior)
    assert gbs.simulate(problem, steps=2, trials=10, seed=0)["posterior"]["error"].shape == (1, 10, 3)


def test_bad_cases(write):
    with pytest.raises(ValueError, match="occurs twice"):
        gbs.read_cases(write("n,a\np,1\nq,0\n"))
    with pytest.raises(ValueError, match="row 3, column 'n': the label is blank"):
        gbs.read_cases(write("n,a\np,1\n,0\np,1\n"))
    with pytest.raises(ValueError, match="noise does not apply"):
        gbs.read_cases(write(CASES)).replace(noise=0.1)


@pytest.mark.slow
def test_soybean_held_out(shared, write):
    frame = pd.read_csv(shared / "data" / "cases" / "soybean.csv", dtype=str, keep_default_na=False)
    problem = gbs.read_cases(write(frame.drop(frame.index[::4]).to_csv(index=False)), none_of_these=0)
    results = [(gbs.Search(problem, seed=0).run(case.get), case.iloc[0]) for _, case in frame[::4].iterrows()]
    right, claimed, asked = np.mean(
        [(r.best == (label,), r.probability, r.n_queries) for r, label in results], axis=0
    )
    assert right > 0.9 and abs(claimed - right) < 0.06 and asked < 8.5
