"""A search that would be sure and wrong: answers that contradict the model, and modes that the particles lose."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._experiments.misfit import FitCheck, TailChances
from benchmarks import designs as worlds
from tests.experiments.test_particles import NOISE, lined
from tests.finite.test_search import told


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=6), st.floats(0, 100))
def test_the_bet_on_an_answer_is_fair(counts, stake):
    chances, before = np.array([counts]) / sum(counts), FitCheck((0.5,), stake)
    after = [before.after(TailChances.tabulated(chances, own)).wealth for own in chances.T]
    np.testing.assert_allclose(chances[0] @ after, stake + 1 / 6, rtol=1e-6)


def test_wild_answers_end_in_misfit_and_are_named(tmp_path):
    rng = np.random.default_rng(0)
    honest = [(x, rng.normal(x, NOISE)) for x in np.linspace(-2, 2, 12)]
    search = told(lined(), honest, precision={"slope": 0.2})
    assert search.result.reason == "confident" and not search.result.notes
    search.tell(1.0, 7.123456)
    assert search.result.reason == "misfit" and search.ask() is None
    assert "answer 13, 7.123 at 1.0" in str(search.result) and "StudentT" in str(search.result)
    with pytest.warns(RuntimeWarning, match="too sure"):
        search.summary()
    heedless = told(lined(), search.history, check_fit=False)
    heedless.save(tmp_path / "line.json")
    result = gbs.load(tmp_path / "line.json", problem=lined()).result
    assert result.reason == "running" and result.notes == search.result.notes
    with pytest.raises(ValueError, match="would never stop"):
        heedless.run(lambda x: x)
    search.undo()
    assert search.result.reason == "confident"


@pytest.mark.slow
def test_a_precision_waits_while_a_few_answers_lean_towards_a_misfit():
    history, precision = [(2.0, 0.0), (-2.0, 0.0), (2.0, 2.6)], {"slope": 0.2}
    assert told(lined(), history, precision=precision, check_fit=False).result.reason == "confident"
    search = told(lined(), history, precision=precision)
    assert search.result.reason == "running"
    assert search.run(lambda x: 0.65 + 0.325 * x).reason == "confident" and search.result.n_queries < 15


@pytest.mark.slow
def test_overdispersed_counts_on_a_grid_end_in_misfit_and_right_ones_do_not():
    problem = gbs.from_numpyro(worlds.block, np.linspace(-3, 3, 7), grid={"level": np.linspace(-4, 4, 101)})
    assert told(problem, [(0.0, seen) for seen in (20, 17, 23, 19, 22, 18) * 3]).result.reason == "running"
    assert told(problem, [(0.0, seen) for seen in (20, 8, 32, 11, 29, 6)]).result.reason == "misfit"
    wild = gbs.simulate(
        gbs.Search(problem), steps=12, trials=4, oracle=lambda _, rng: worlds.blocks(rng, 5), seed=0
    )
    assert (wild["sample_stats"]["query"][..., -1] >= 0).all()


@pytest.mark.slow
def test_a_grid_that_is_too_coarse_is_blamed_and_not_the_model():
    def model(sd):
        numpyro.sample("y", dist.Normal(numpyro.sample("level", dist.Uniform()), sd))

    result = told(
        gbs.from_numpyro(model, [0.005], grid={"level": np.linspace(0, 1, 21)}), [(0.005, 0.52)] * 10
    ).result
    assert result.reason != "misfit" and ["coarser" in note for note in result.notes] == [True]


@pytest.mark.slow
def test_a_narrow_mode_that_no_particle_found_gives_no_stop():
    def model(x):
        level = numpyro.sample("level", dist.Uniform(-1, 1))
        narrow = jnp.exp(-(((level - 0.7) / 1e-4) ** 2))
        numpyro.sample("y", dist.Normal(jnp.stack([level * (1 - narrow), 1.4 * x * narrow]), 0.1).to_event(1))

    # The narrow mode explains the second number too, by 49 nats, and the wide one does so within its noise.
    search = told(gbs.from_numpyro(model, [0.1]), [(0.1, (0.0, 0.14))] * 50, precision={"level": 0.02})
    assert search.belief.sample.estimates()[0].sd < 0.02
    assert search.result.reason == "exhausted" and "lost a mode: level = 0.7000" in str(search.result)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_mode_that_is_only_one_of_many_gives_no_stop():
    def wave(time):
        numpyro.sample("y", dist.Normal(jnp.cos(numpyro.sample("frequency", dist.Uniform()) * time), 0.2))

    problem, misled = gbs.from_numpyro(wave, [1.0]), 0
    for rng in map(np.random.default_rng, range(3)):
        truth = rng.random()
        history = [(time, rng.normal(np.cos(truth * time), 0.2)) for time in rng.uniform(0, 1e6, 25)]
        result = told(problem, history, precision={"frequency": 0.01}, check_fit=False).result
        if abs(result.best[0] - truth) > 0.01 > result.estimates[0].sd:
            misled += 1
            assert result.reason != "confident" and any("lost a mode" in note for note in result.notes)
    assert misled
