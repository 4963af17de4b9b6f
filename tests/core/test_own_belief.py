"""Beliefs as users write them, slips included."""

import copy

import numpy as np
import pytest

import bayes_gbs as gbs


class Stairs(gbs.Belief):
    """A plain class that updates a copy of itself."""

    hypotheses = queries = range(40)

    def __init__(self):
        self.posterior = np.full(40, 1 / 40)

    def likelihood(self, query, answer):
        return np.where((np.arange(40) < query) == answer, 0.9, 0.1)

    def update(self, query, answer):
        later, joint = copy.copy(self), self.posterior * self.likelihood(query, answer)
        later.posterior = joint / joint.sum()
        return later

    def predictive(self, query):
        return {answer: self.posterior @ self.likelihood(query, answer) for answer in (False, True)}


def variant(**members):
    return type("Variant", (Stairs,), members)()


def test_a_copy_takes_no_cached_scores_along():
    loop = gbs.Loop(Stairs(), seed=0)
    loop.tell(loop.ask(), True)
    fresh = Stairs()
    fresh.posterior = loop.belief.posterior
    np.testing.assert_allclose(loop.belief.information, fresh.information)
    assert loop.ask() < 15


def unnormalised(self, query, answer):
    later = Stairs()
    later.posterior = self.posterior * self.likelihood(query, answer)
    return later


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"update": unnormalised}, "not normalised"),
        ({"update": lambda *_: None}, "must return the new belief"),
        ({"predictive": lambda *_: [0.5, 0.5]}, "must map each answer"),
        ({"predictive": lambda *_: {False: 1, True: 1}}, "must sum to 1"),
        ({"cost": np.arange(40)}, "positive number for each query"),
    ],
)
def test_slips_are_named(members, message):
    with pytest.raises(ValueError, match=message):
        gbs.Loop(variant(**members)).ask()


@pytest.mark.parametrize(
    "members",
    [
        {
            "likelihood": lambda self, query, answer: Stairs.likelihood(
                self, 30 if query == 1 else query, answer
            )
        },
        {"repeatable": False},
    ],
)
def test_a_belief_that_reads_the_saved_answers_otherwise_is_refused(members, tmp_path):
    loop = gbs.Loop(Stairs())
    for _ in range(2):
        loop.tell(1, True)
        loop.save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json", belief=Stairs()).result == loop.result
    with pytest.raises(ValueError, match="another posterior"):
        gbs.load(tmp_path / "state.json", belief=variant(**members))
