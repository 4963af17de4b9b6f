"""Designs as users write them, and experiments in files."""

import json
import pickle
import shutil
from functools import cache

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import handlers
from scipy import stats

import bayes_gbs as gbs
from tests.experiments.test_particles import assert_near, exactly, line, lined
from tests.finite.test_search import told
from tests.jobs import SAVED

BANK = pd.DataFrame(
    {"name": [f"q{i}" for i in range(40)], "b": np.linspace(-2, 2, 40), "minutes": [1, 9] * 20}
)
ABILITIES = np.linspace(-4, 4, 41)


def item_response(item):
    numpyro.sample("right", dist.Bernoulli(logits=numpyro.sample("ability", dist.Normal()) - item["b"]))


@cache
def banked(on_grid=True):
    return gbs.from_numpyro(
        item_response, BANK, grid={"ability": ABILITIES} if on_grid else None, repeat=False, cost="minutes"
    )


both = pytest.mark.parametrize("on_grid", [True, pytest.param(False, marks=pytest.mark.slow)])


@both
def test_a_bank_is_asked_once_and_cheaply(on_grid):
    search = gbs.Search(banked(on_grid), confidence=None, seed=0)
    assert search.run(lambda item: item["b"] < 0.5).reason == "exhausted"
    items = [item for item, _ in search.history]
    assert sorted(item["name"] for item in items) == sorted(BANK["name"]) and {
        item.minutes for item in items[:10]
    } == {1}


@both
def test_tell_takes_a_design_in_any_spelling_listed_or_not(on_grid, tmp_path):
    search = gbs.Search(banked(on_grid), seed=0)
    for answer, same in enumerate([BANK.iloc[3], {"minutes": 9, "b": BANK["b"][3], "name": "q3"}]):
        search.tell(same, answer)
    search.tell({"name": "new", "b": 0.123, "minutes": 1}, 0)
    assert search.history == ((search.problem.queries[3], 1), ({"name": "new", "b": 0.123, "minutes": 1}, 0))
    weights = (
        stats.norm.pdf(ABILITIES)
        * stats.logistic.cdf(ABILITIES - BANK["b"][3])
        * stats.logistic.sf(ABILITIES - 0.123)
    )
    assert search.summary()["mean"].item() == pytest.approx(
        np.average(ABILITIES, weights=weights), abs=1e-9 if on_grid else 0.05
    )
    for design, message in [
        ({"b": 1}, "just the keys"),
        (3, "no mapping"),
        ({"name": "x", "b": np.nan, "minutes": 1}, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            search.tell(design, 1)
    assert len(search.ask_batch(2, pending=[search.history[1][0]])) == 2
    search.save(path := tmp_path / "test.json")
    assert json.loads(path.read_text())["history"][2] == {
        "query": {"name": "new", "b": 0.123, "minutes": 1},
        "answer": 0,
    }
    loaded = gbs.load(path, problem=search.problem)
    assert (loaded.history, loaded.ask(), str(loaded.result)) == (
        search.history,
        search.ask(),
        str(search.result),
    )


def test_a_design_with_named_parts_is_a_mapping_that_can_be_hashed():
    query, parts = banked().queries[0], {"name": "q0", "b": -2.0, "minutes": 1}
    assert query == parts == {**query} and query.b == query["b"] and "b" in query
    assert pickle.loads(pickle.dumps(query)) in {query}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"draws": 20, "seed": 0}, {}])
def test_the_model_accepts_an_array_as_it_is_asked(options):
    def model(x):
        w = numpyro.sample("w", dist.Normal().expand([2]))
        uses = w @ x, x @ w, jnp.exp(x) @ w, (2 * x - w)[0], x.sum(), jnp.where(x > 0, w, 0)[0], x[::-1] @ w
        numpyro.deterministic("logit", sum(uses))
        numpyro.sample("y", dist.Bernoulli(logits=sum(uses)))

    search = gbs.Search(gbs.from_numpyro(model, np.array([[1.0, -2.0]]), **options))
    query, run = search.ask(), handlers.trace(handlers.seed(model, 0))
    assert run.get_trace(query)["logit"]["value"] == pytest.approx(
        run.get_trace(np.array([1.0, -2.0]))["logit"]["value"]
    )
    assert query == (1, -2) and {query: 1}[1, -2]


@pytest.mark.slow
def test_a_model_that_cannot_be_compiled_still_runs_and_says_why_it_is_slow():
    def model(item):
        numpyro.sample(
            "y", dist.Normal(numpyro.sample("level", dist.Normal()), np.linspace(2, 0.5, 33)[item])
        )

    with pytest.warns(RuntimeWarning, match="cannot be compiled"):
        search = told(gbs.from_numpyro(model, range(33)), [(32, 1.0)])
    assert_near(search.summary(), 0.8, 0.2**0.5)
    with pytest.raises(ValueError, match="does not accept"):
        search.tell(33, 1.0)


@pytest.mark.parametrize(
    ("designs", "options", "message"),
    [
        ([], {}, "at least one"),
        ([1, 1.0], {}, "distinct"),
        (3, {}, "must be a list"),
        ({"b": [1, 2]}, {}, "one mapping of lists"),
        (dist.Normal(), {"repeat": False}, "needs a list"),
        (BANK, {"cost": "price"}, "no column"),
        (range(10**9), {}, "more than 1,000,000"),
    ],
)
def test_bad_designs(designs, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.from_numpyro(item_response, designs, **options)


@pytest.mark.slow
def test_an_experiment_resumes_and_is_reanalysed_on_a_grid(tmp_path):
    search = gbs.Search(lined(), precision={"slope": 0.01}, budget=4, seed=0)
    search.run(lambda x: 1 - x)
    search.undo()
    search.save(path := tmp_path / "line.json")
    assert path.read_text().count('\n{"query": ') == 3
    loaded = gbs.load(path, problem=lined())
    assert (loaded.ask(), loaded.stop, loaded.result) == (search.ask(), search.stop, search.result)
    with pytest.raises(ValueError, match="pass it as problem="):
        gbs.load(path)
    grid = gbs.from_numpyro(line, [0.0], grid=dict.fromkeys(["level", "slope"], np.linspace(-4, 4, 161)))
    with pytest.raises(ValueError, match="differs in: designs.*reanalyse=True"):
        gbs.load(path, problem=grid)
    again, (mean, covariance) = gbs.load(path, problem=grid, reanalyse=True), exactly(search.history)
    assert again.history == search.history
    assert_near(again.summary(), mean, np.diag(covariance) ** 0.5, 1e-6)
    with pytest.raises(ValueError, match="another search"):
        again.save(path)


def tilted(design):
    bias = numpyro.sample("bias", dist.Beta(2, 3))
    numpyro.factor("tilt", 3 * jnp.log(bias))
    numpyro.sample("heads", dist.Binomial(design["flips"], bias))


@pytest.mark.slow
def test_a_search_that_the_release_saved_opens_although_its_factor_now_counts(tmp_path):
    path, grid = shutil.copy(SAVED / "search_factor.json", tmp_path), {"bias": np.array([0.2, 0.5, 0.8])}
    search = gbs.load(path, problem=gbs.from_numpyro(tilted, [{"flips": 1}, {"flips": 3}], grid=grid))
    assert search.history == (({"flips": 3}, 2), ({"flips": 1}, 0))
    exact = stats.beta(7, 5).pdf(grid["bias"])
    np.testing.assert_allclose(search.posterior, exact / exact.sum())
    search.save(path)
    assert gbs.load(path, problem=search.problem).history == search.history
    with pytest.raises(ValueError, match="by their places"):
        gbs.load(SAVED / "search_factor.json", problem=banked(), reanalyse=True)


@pytest.mark.parametrize(
    ("designs", "shift"),
    [
        ([{"cue": "tone"}, {"cue": None}], lambda design: 3.0 * (design["cue"] is None)),
        (["blank", 1.0, 3.0], lambda design: design if isinstance(design, float) else 0.0),
        (
            [{"kind": "catch" if x == 1 else "plain", "x": x} for x in range(20)],
            lambda design: 3.0 if design["kind"] == "catch" and design["x"] > 0 else 0.0,
        ),
    ],
    ids=["none", "isinstance", "branch"],
)
@pytest.mark.slow
def test_the_model_sees_the_design_that_was_told(designs, shift):
    def model(design):
        numpyro.sample(
            "y", dist.Bernoulli(logits=numpyro.sample("a", dist.DiscreteUniform(-1, 1)) + shift(design))
        )

    told_one = next(design for design in designs if shift(design) == 3)
    search, exact = told(gbs.from_numpyro(model, designs), [(told_one, 0)]), stats.logistic.sf([2, 3, 4])
    np.testing.assert_allclose(search.posterior, exact / exact.sum())


@pytest.mark.slow
def test_reanalysis_keeps_items_with_gaps_and_dates_and_drops_corrected_answers(tmp_path):
    bank = BANK.assign(note=[np.nan, "hard"] * 20, added=pd.Timestamp("2020-02-02"))
    problem = gbs.from_numpyro(item_response, bank, grid={"ability": ABILITIES}, repeat=False)
    search = told(problem, [(bank.iloc[38], 0), (bank.iloc[37], 1), (bank.iloc[38], 1)])
    search.save(path := tmp_path / "test.json")
    assert gbs.load(path, problem=problem).result == search.result
    again = gbs.load(
        path, problem=gbs.from_numpyro(item_response, bank[::-1], grid={"ability": ABILITIES}), reanalyse=True
    )
    assert [(item["name"], answer) for item, answer in again.history] == [("q38", 1), ("q37", 1)]
    np.testing.assert_allclose(again.posterior, search.posterior)


@pytest.mark.slow
def test_a_change_to_one_item_or_to_the_mark_is_noticed(tmp_path):
    def problem(mark=0.0, second=0.1):
        def model(item):
            numpyro.deterministic("passes", (ability := numpyro.sample("ability", dist.Normal())) > mark)
            numpyro.sample("answer", dist.Bernoulli(logits=ability - jnp.where(item == 1, second, item / 10)))

        return gbs.from_numpyro(model, range(30), target="passes", grid={"ability": ABILITIES})

    (search := told(problem(), [(1, 1)])).save(path := tmp_path / "test.json")
    assert search.draws(5)["log_likelihood"]["answer"].shape == (1, 5, 1)
    for change, part in [({"mark": 0.1}, "derived"), ({"second": 2.0}, "likelihood")]:
        with pytest.raises(ValueError, match=f"differs in: {part}"):
            gbs.load(path, problem=problem(**change))


@pytest.mark.slow
def test_a_design_that_cannot_be_answered_is_not_asked_again():
    search = gbs.Search(lined(), budget=2, seed=0)
    search.run(lambda x: None if abs(x) > 1.5 else x)
    declined = [x for x, answer in search.history if answer is None]
    assert search.result.reason == "budget" and len(set(declined)) == len(declined) > 1


def test_a_search_resumes_on_other_designs_but_not_under_another_model(tmp_path):
    def problem(designs, slope=1.0):
        def model(x):
            threshold = numpyro.sample("threshold", dist.Normal(0, 1))
            numpyro.sample("seen", dist.Bernoulli(logits=slope * (x - threshold)))

        return gbs.from_numpyro(model, designs, grid={"threshold": np.linspace(-2, 2, 9)})

    search = gbs.Search(problem([-1.0, 0.0, 1.0, 2.0]), seed=0)
    for query, answer in (-1.0, 0), (2.0, 1), (0.0, 1):
        search.tell(query, answer)
    search.rule_out(0.5)
    search.narrow(queries=[1.0])
    search.save(path := tmp_path / "search.json")
    with pytest.warns(UserWarning, match="has 5 listed designs, where it had 4"):
        again = gbs.load(path, problem=problem([3.0, 1.0, 0.5, 0.0, -1.0]))
    assert again.history == search.history and again.ask() == 1
    np.testing.assert_allclose(again.posterior, search.posterior)
    with pytest.raises(ValueError, match="reanalyse=True"):
        gbs.load(path, problem=problem([3.0, 1.0, 0.5, 0.0, -1.0], slope=1.01))


def test_a_bank_of_items_may_grow_but_an_answered_item_may_not_change(tmp_path):
    def problem(difficulty, **columns):
        def model(item):
            skill = numpyro.sample("skill", dist.Normal(0, 1))
            numpyro.sample("right", dist.Bernoulli(logits=skill - jnp.array(difficulty)[item["number"]]))

        bank = pd.DataFrame({"number": range(len(difficulty))}).assign(**columns)
        return gbs.from_numpyro(
            model, bank, grid={"skill": [-1.0, 0.0, 1.0]}, cost="price" if columns else None
        )

    difficulty = list(np.linspace(-2, 2, 20))
    told(problem(difficulty), [({"number": 7}, 1)]).save(path := tmp_path / "search.json")
    with pytest.warns(UserWarning, match="21 listed designs"):
        search = gbs.load(path, problem=problem([*difficulty, 0.0], price=2))
    assert search.history == (({"number": 7, "price": 2}, 1),)
    difficulty[7] += 1
    with pytest.raises(ValueError, match="reanalyse=True"):
        gbs.load(path, problem=problem([*difficulty, 0.0]))
