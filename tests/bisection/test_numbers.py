"""A search by numbers."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_gbs as gbs
from tests.bisection.histories import line, suspects, tangle, timed, told


def search(history=None, **options):
    return gbs.Bisection(line(40) if history is None else history, outcome="number", seed=0, **options)


def test_a_shift_is_found_and_measured_although_the_level_drifts():
    one = search(budget=300)
    assert one.run(timed(17, 3, 17, 0.3)).best == (17,)
    assert one.levels()["change"].low <= 3 <= one.levels()["change"].high


@pytest.mark.parametrize(("unit", "zero"), [(1e-9, 0), (1e9, 0), (1, -1e6)])
def test_the_unit_and_the_zero_do_not_matter(unit, zero):
    usual, other, run = search(), search(), timed(17, 4, 0)
    assert usual.run(run).best == (17,)
    told(other, [(commit, number * unit + zero) for commit, number in usual.history])
    np.testing.assert_allclose(other.posterior, usual.posterior, atol=1e-5)
    np.testing.assert_allclose(
        other.levels()["change"], np.multiply(usual.levels()["change"], unit), rtol=0.02
    )


@pytest.mark.parametrize(("before", "after"), [(0, 1), (123456789, 123456799), (0.12, 0.13), (1e-12, 5.0)])
def test_numbers_without_noise(before, after):
    one = search(budget=60)
    assert one.run(lambda commit: after if commit >= 29 else before).best == (29,)
    assert one.levels()["change"].mean == pytest.approx(after - before, rel=0.1)


def test_a_constant_blames_nobody():
    assert search(budget=80).run(lambda _: 7).reason == "no_fit"


@pytest.mark.parametrize("shift", [5, 5000])
def test_directions(shift):
    assert search(direction="down").run(timed(9, -shift, 1)).best == (9,)
    assert search(direction="either").run(timed(9, -shift, 1)).best == (9,)
    assert (wrong := search()).run(timed(9, -shift, 1)).reason == "no_fit"
    assert wrong.findings()["opposite"] > 0.95


@pytest.mark.parametrize("stall", [130, 400, 1e4, 1e7])
def test_a_stall_moves_no_level(stall):
    run = timed(1, 5, 3)
    runs = [(commit, run(commit)) for commit in [0, 1] * 8]
    clean, stalled = (told(search(line(1)), some).levels() for some in (runs, [*runs, (0, stall)]))
    np.testing.assert_allclose(list(stalled.values()), list(clean.values()), atol=0.25)


def test_a_machine_that_slows_down_is_not_a_commit_that_does():
    rng = np.random.default_rng(0)
    runs = [(run * 41 // 60, 100 + 0.5 * run + rng.normal()) for run in range(60)]
    one = told(search(), runs)
    assert one.findings()["drift"] > 0.99 and one.result.probability < 0.5


def test_earlier_numbers_may_come_from_another_machine():
    elsewhere = timed(17, 6, 0)
    one = search(earlier=[(commit, elsewhere(commit) + 500) for commit in [0, 40, 10, 30, 15, 20]])
    assert one.run(timed(17, 6, 1)).best == (17,)
    assert one.levels()["before"].mean == pytest.approx(100, abs=2)


def test_a_second_slowdown_is_seen_at_the_ends():
    rng, one = np.random.default_rng(0), search()
    assert one.run(lambda commit: 20 * (commit >= 8) + 30 * (commit >= 30) + rng.normal()).best in [
        (8,),
        (30,),
    ]
    assert one.findings()["second_change"] > 0.9


def test_two_modes_that_fall_into_line_with_a_commit_must_do_so_again():
    slow = {19, 32}
    commits = [19, 0, 32, 9, 14, 17, 18, 19, 18]
    one = told(search(line(32)), [(c, (85 if c in slow else 40) + c / 50) for c in commits])
    assert one.result.probability > 0.95 and one.result.reason == "running"
    assert one.ask() == 19
    assert told(one, [(19, 40.2), (18, 84.6)]).result.probability < 0.1


def test_a_culprit_and_its_parent_are_run_in_turns():
    assert (one := search()).run(timed(17, 50, 0)).best == (17,)
    assert np.count_nonzero(np.diff([commit for commit, _ in one.history if commit in (16, 17)])) >= 5


@pytest.mark.parametrize(
    ("aspect", "number"),
    [
        ("level", lambda bad, rng: rng.lognormal() + bad),
        ("spread", lambda bad, rng: rng.normal(100, 8 if bad else 1)),
        ("share", lambda bad, rng: rng.normal(85 if rng.random() < 0.2 + 0.6 * bad else 40, 1)),
        ("share", lambda bad, rng: rng.normal(85 if rng.random() < 0.3 * bad else 40, 1)),
        ("level", lambda bad, rng: rng.choice([40, 85]) * rng.normal(1 + 0.05 * bad, 0.02)),
        (None, lambda bad, rng: rng.normal(rng.choice([40, 55, 85]), 1)),
    ],
)
def test_what_changed_is_told(aspect, number):
    rng = np.random.default_rng(0)
    one = search(line(3), earlier=[(commit, number(commit >= 2, rng)) for commit in [0, 1, 2, 3] * 50])
    found = {name for name in ("level", "spread", "share") if one.findings()[name] > 0.9}
    assert (found, one.result.best) == (({aspect}, (2,)) if aspect else (set(), ()))


def test_the_prior_alone_blames_no_commit():
    numbers = [10.0, 11.6, 9.2, 10.9, 10.4, 11.1, 9.7, 12.0, 10.8, 11.3, 9.9, 11.8, 9.5, 11.5]
    one, was_held = search(line(1)), False
    for run, number in enumerate(numbers):
        one.tell(run % 2, number)
        was_held |= run >= 5 and one.result.probability >= 0.95 and one.result.reason == "running"
    assert was_held and one.result.reason == "confident" and one.result.probability > 0.99


@given(st.lists(st.tuples(st.integers(0, 11), st.floats(-1e50, 1e50)), max_size=5))
def test_any_numbers_leave_a_posterior_and_a_next_commit(runs):
    one = told(
        search(graph := tangle(0, 12), confidence=None), [(list(graph)[i], number) for i, number in runs]
    )
    assert one.posterior.sum() + one.result.none_of_these == pytest.approx(1)
    assert one.ask() in graph and np.isfinite(one.belief.information).all()
    assert set(one.posterior.index) == set(suspects(graph))


@pytest.mark.parametrize(
    "answer", [True, "1.5", float("nan"), float("inf"), 1e60, 10**400, [1.0], 1j, Decimal("NaN")]
)
def test_what_is_no_number_is_refused(answer):
    with pytest.raises(ValueError, match="an answer is a number"):
        search().tell(3, answer)


def test_rates_and_levels_name_each_other():
    assert np.isnan(search().levels()["change"]).all()
    with pytest.raises(ValueError, match=r"levels\(\)"):
        search().rates()
    with pytest.raises(ValueError, match=r"rates\(\)"):
        gbs.Bisection(line(3)).levels()
