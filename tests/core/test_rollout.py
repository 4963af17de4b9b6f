"""Looking ahead by rollouts: against the best trees by brute force, and under rules, budgets and noise."""

import copy
import pickle
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import numpy as np
import pytest

import bayes_gbs as gbs
from bayes_gbs._core.answer_table import AnswerTable
from bayes_gbs._math.information import surprise
from tests.jobs import COINS, JOBS, begun

THOROUGH, HASTY = gbs.policies.Lookahead(100), gbs.policies.Lookahead(0.02)
QUICK = ("signs", "table", "dependent", "bisection", "selection", "learner", "own")


@dataclass(frozen=True, eq=False)
class Quiz(gbs.Belief):
    """``chances`` is queries by hypotheses by answers. ``updates`` counts those of every belief from one start."""

    chances: np.ndarray
    posterior: np.ndarray
    cost: np.ndarray | None = None
    repeatable: bool = True
    last: tuple = ()
    updates: list = field(default_factory=lambda: [0])

    @property
    def queries(self):
        return range(len(self.chances))

    @property
    def hypotheses(self):
        return range(len(self.posterior))

    def update(self, query, answer):
        self.updates[0] += 1
        joint = self.posterior * self.chances[query, :, answer]
        return replace(self, posterior=joint / joint.sum(), last=(query, answer))

    def predictive(self, query):
        return dict(enumerate((self.posterior @ self.chances[query]).tolist()))


def quiz(answers, prior=None, kind=Quiz, **options):
    """Without noise, from the answers as queries by hypotheses."""
    answers = np.array(answers)
    prior = np.ones(answers.shape[1]) if prior is None else np.array(prior, float)
    return kind(np.eye(answers.max() + 1)[answers], prior / prior.sum(), **options)


def random_signs(seed, n_hypotheses=8, n_queries=6):
    """Distinct hypotheses as columns, and a prior."""
    rng = np.random.default_rng(seed)
    numbers = rng.choice(2**n_queries, n_hypotheses, replace=False)
    return numbers >> np.arange(n_queries)[:, None] & 1, rng.dirichlet(np.ones(n_hypotheses))


def least_cost(answers, prior, cost):
    """That of the best tree which tells all the hypotheses apart, by trying every one."""

    @cache
    def least(rows):
        parts = [[tuple(r for r in rows if row[r] == a) for a in set(row[list(rows)])] for row in answers]
        costs = (c * prior[list(rows)].sum() + sum(map(least, p)) for c, p in zip(cost, parts) if len(p) > 1)  # noqa: B905
        return min(costs, default=0)

    return least(tuple(range(len(prior))))


def means(loop):
    """The exact mean cost of a loop, and its mean probability at the end."""
    if (query := loop.ask()) is None:
        return np.array([0, loop.result.probability])
    index = loop.belief.index(query)
    total = np.array([1.0 if loop.belief.cost is None else loop.belief.cost[index], 0.0])
    for answer, chance in loop.belief.predictive(index).items():
        if chance > 0:
            (later := copy.copy(loop)).tell(query, answer)
            total += chance * means(later)
    return total


@pytest.mark.parametrize("kind", ["signs", "own", "costs"])
def test_it_follows_the_best_tree_of_a_tiny_problem(kind):
    excess = []
    for seed in range(5):
        answers, prior = random_signs(seed, 7, 5)
        cost = np.random.default_rng(seed).integers(1, 4, 5) if kind == "costs" else np.ones(5)
        belief = quiz(answers, prior, cost=cost if kind == "costs" else None)
        if kind == "signs":
            belief = gbs.Problem(answers.T, prior=prior).initial_belief()
        best = least_cost(answers, prior, cost)
        assert means(gbs.Loop(belief, policy=THOROUGH, confidence=1)) == pytest.approx([best, 1])
        excess.append(means(gbs.Loop(belief, confidence=1, seed=0))[0] - best)
    assert max(excess) > 0.01


@pytest.mark.parametrize("confidence", [None, pytest.param(0.999, marks=pytest.mark.slow)])
def test_with_a_budget_it_leaves_the_least_error(confidence):
    def most_right(joint, chances, steps):
        if not steps:
            return joint.max()
        return max(sum(most_right(joint * c, chances, steps - 1) for c in query.T) for query in chances)

    lost = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        belief = Quiz(rng.dirichlet([1, 1], (4, 4)), rng.dirichlet([3] * 4))
        best, limits = (
            most_right(belief.posterior, belief.chances, 3),
            {"confidence": confidence, "budget": 3},
        )
        assert means(gbs.Loop(belief, policy=THOROUGH, **limits))[1] == pytest.approx(best)
        lost.append(best - means(gbs.Loop(belief, seed=0, **limits))[1])
    assert max(lost) > 0.005


@pytest.mark.slow
def test_a_table_with_unknown_entries_takes_no_more_questions_than_the_greedy_rule(write):
    saved = []
    for seed in range(3):
        entries = np.random.default_rng(seed).choice(["0", "1", "?"], (10, 7), p=[0.45, 0.4, 0.15])
        lines = ["n,a,b,c,d,e,f,g", *(",".join([f"row{i}", *row]) for i, row in enumerate(entries))]
        problem = gbs.read_table(write("\n".join(lines)), noise=0, none_of_these=0)
        ahead, greedy = (means(gbs.Search(problem, policy=p, seed=0))[0] for p in ("lookahead", None))
        saved.append(greedy - ahead)
    assert min(saved) > -1e-9 and max(saved) > 0.01


def mastermind():
    """The marks of two pegs in four colours, as guesses by secrets. The mark 6 wins."""
    pegs = np.array(list(product(range(4), repeat=2)))
    counts = (pegs[..., None] == np.arange(4)).sum(axis=1)
    return 2 * (pegs[:, None] == pegs).sum(axis=2) + np.minimum(counts[:, None], counts).sum(axis=2)


@cache
def fewest_guesses(secrets):
    """In all, over some secrets."""
    totals = []
    for marks in mastermind():
        parts = [tuple(s for s in secrets if marks[s] == mark) for mark in {marks[s] for s in secrets} - {6}]
        if secrets not in parts:
            totals.append(len(secrets) + sum(map(fewest_guesses, parts)))
    return min(totals)


class Game(Quiz):
    @property
    def exhausted(self):
        return self.last[1:] == (6,)


def when_won(belief, summary, confidence):
    return "won" if belief.last[1:] == (6,) else None


@pytest.mark.parametrize("way", ["plays on", "ends when sure", "table"])
def test_the_winning_guess_counts(way, write):
    marks, guesses = mastermind(), 0
    belief, stop, words = quiz(marks, kind=Game if way == "plays on" else Quiz), when_won, marks
    if way == "table":
        words = np.char.add("m", marks.astype(str))
        lines = [
            ["n", *(f"c{code}" for code in range(16))],
            *([f"c{i}", *row] for i, row in enumerate(words.T)),
        ]
        problem = gbs.read_table(write("\n".join(map(",".join, lines))), noise=0, none_of_these=0)
        belief = problem.initial_belief()

        def stop(belief, summary, confidence):
            return (
                "won" if summary.probability == 1 and belief.index(summary.best[0]) in belief.closed else None
            )

    for column in words.T:
        result = gbs.Loop(belief, policy="lookahead", stop=stop).run(dict(zip(belief.queries, column)).get)  # noqa: B905
        assert result.reason == "won" or way != "plays on"
        guesses += result.n_queries + (result.reason != "won")
    assert guesses == fewest_guesses(tuple(range(16)))


#: The first query halves eight hypotheses, and each of the others asks about one.
HALVING = [[0, 0, 0, 0, 1, 1, 1, 1], *np.eye(8, dtype=int)]


def test_a_dead_end_is_no_cheap_success():
    def nothing_after_halving(query, state):
        return 0 not in [*(asked for asked, _ in state.history), *state.pending]

    class Spoiled(Quiz):
        @property
        def exhausted(self):
            return self.last[:1] == (0,) or super().exhausted

    for belief, allow in (quiz(HALVING), nothing_after_halving), (quiz(HALVING, kind=Spoiled), None):
        assert means(gbs.Loop(belief, allow=allow, seed=0))[1] == 0.25
        assert means(gbs.Loop(belief, allow=allow, policy=gbs.policies.Lookahead(0.3)))[1] == pytest.approx(1)


def test_a_rule_is_kept_and_never_sees_an_imagined_answer():
    seen = []

    def not_twice(query, state):
        seen.append((state, loop.history, loop.belief))
        return [*(asked for asked, _ in state.history), *state.pending][-1:] != [query]

    loop = gbs.Loop(COINS, policy=gbs.policies.Lookahead(0.1), allow=not_twice, budget=4, seed=0)
    loop.run(COINS.oracle(("e", "light"), np.random.default_rng(0)))
    asked = [query for query, _ in loop.history]
    assert len(asked) > 2 and all(one != other for one, other in zip(asked, asked[1:], strict=False))
    assert all(state.history == history and state.belief is belief for state, history, belief in seen)
    assert max(len(state.pending) for state, *_ in seen) > 1


def test_a_random_rule_is_asked_once_about_the_next_query():
    rng = np.random.default_rng(0)
    for _ in range(10):
        loop = gbs.Loop(quiz(HALVING), policy=HASTY, allow=lambda query, state: rng.random() < 0.5)
        assert loop.ask() is not None


def test_it_aims_at_the_users_stop():
    def knows_the_last(belief, summary, confidence):
        return "known" if belief.posterior[7] in (0, 1) else None

    assert gbs.Loop(quiz(HALVING), policy="lookahead", stop=knows_the_last).ask() == 8
    assert gbs.Loop(quiz(HALVING), policy="lookahead").ask() == 0


def test_searches_from_one_start_share_their_work_and_still_choose_alike():
    answers, prior = random_signs(0)
    belief, updates = quiz(answers, prior), []
    for _ in range(2):
        before = belief.updates[0]
        first = gbs.Loop(
            belief, policy="lookahead", stop=lambda belief, *given: belief.reason_to_stop(*given)
        ).ask()
        updates.append(belief.updates[0] - before)
    assert updates[1] < 5 and updates[0] > 100
    assert first == gbs.Loop(quiz(answers, prior), policy="lookahead").ask()
    assert len(pickle.dumps(belief)) == pytest.approx(len(pickle.dumps(quiz(answers, prior))), abs=4)


def test_a_stop_whose_variable_changes_is_another_stop():
    def knows_it(belief, summary, confidence):
        return "known" if belief.posterior[wanted] in (0, 1) else None

    belief = quiz(HALVING)
    for wanted in (7, 2):
        assert gbs.Loop(belief, policy="lookahead", stop=knows_it).ask() == wanted + 1


def test_a_narrowed_search_does_not_take_the_choices_of_the_whole():
    problem = gbs.Problem(np.transpose(HALVING))
    search = gbs.Search(problem, policy="lookahead")
    assert search.ask() == 0
    search.narrow(queries=range(1, 9))
    assert search.ask() != 0
    search.narrow(queries=range(9), hypotheses=[5, 6])
    assert search.ask() in (6, 7)


@pytest.mark.slow
def test_a_belief_whose_answers_change_is_not_held_to_its_first_ones():
    class Shuffled(Quiz):
        """After one answer the queries change places."""

        def update(self, query, answer):
            later = super().update(query, answer)
            return later if self.last else replace(later, chances=self.chances[::-1])

    answers, prior = random_signs(1)
    assert means(gbs.Loop(quiz(answers, prior, Shuffled), policy=THOROUGH, confidence=1)) == pytest.approx(
        [least_cost(answers, prior, np.ones(6)), 1]
    )


@pytest.mark.parametrize("n_rows", [2, 10, 300])
def test_the_answer_table_gives_each_querys_entropy(n_rows):
    rng = np.random.default_rng(0)
    answers, rows = rng.integers(20, size=(2000, 400)), np.sort(rng.choice(400, n_rows, replace=False))
    weights = rng.dirichlet(np.ones(n_rows))
    entropies = [surprise(np.bincount(row[rows], weights)).sum() for row in answers]
    table = AnswerTable(answers.T.astype(np.uint8), {}, is_exact=True)
    np.testing.assert_allclose(table.information(rows, weights), entropies, atol=1e-12)


def noisy(rates, cost=None):
    """Two hypotheses, and queries that err at some rates."""
    return Quiz(np.array([[[1 - rate, rate], [rate, 1 - rate]] for rate in rates]), np.full(2, 0.5), cost)


def test_under_noise_it_leaves_the_greedy_query_for_one_that_is_clearly_cheaper():
    """The second query tells less for its cost, but one answer to it ends the search."""
    belief = noisy([0.001, 0.04, 0.3], np.array([1.3, 1, 1]))
    assert gbs.Loop(belief, seed=0).ask() == 0 == gbs.Loop(belief, policy="lookahead", confidence=0.99).ask()
    assert gbs.Loop(belief, policy="lookahead", seed=0).ask() == 1
    # Here the tree has no end, so truths are sampled. The strong query is too strong for the last step.
    belief = noisy([0.12, 0.2], np.array([1.7, 1]))
    loop = gbs.Loop(replace(belief, posterior=np.array([0.93, 0.07])), seed=0)
    assert loop.ask() == 0 and gbs.Loop(loop.belief, policy="lookahead", seed=0).ask() == 1


def test_under_noise_it_keeps_the_greedy_query_against_equals():
    belief = noisy([0.2, 0.2, 0.2, 0.21])
    for seed in range(4):
        ahead = gbs.Loop(belief, policy=gbs.policies.Lookahead(0.2), seed=seed)
        assert ahead.ask() == gbs.Loop(belief, seed=seed).ask()


def test_the_work_follows_the_effort():
    def updates(effort):
        belief = noisy([0.3, 0.31, 0.32])
        gbs.Loop(belief, policy=gbs.policies.Lookahead(effort), confidence=0.9999, seed=0).ask()
        return belief.updates[0]

    assert updates(0.01) < 300 < updates(0.1) < 3000


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in JOBS]
)
def test_every_job_asks_an_open_query_and_the_same_one_again(name):
    start = JOBS[name]().initial
    loop = gbs.Loop(start, policy=HASTY, confidence=0.999, budget=3, seed=0)
    for query, answer in begun(name, 1).history:
        loop.tell(query, answer)
    asked = loop.ask()
    assert loop.belief.is_open(start.index(asked))
    loop.tell(asked, None)
    loop.ask(), loop.undo()
    fresh = gbs.Loop(copy.copy(start), policy=HASTY, confidence=0.999, budget=3, seed=0)
    fresh.tell(*loop.history[0])
    assert loop.ask() == asked == fresh.ask()


def test_a_loaded_search_asks_the_same(tmp_path):
    search = gbs.Search(gbs.read_table(gbs.examples.MINERALS), policy=gbs.policies.Lookahead(0.1), seed=3)
    search.tell("lustre", "glassy")
    search.save(tmp_path / "search.json")
    assert gbs.load(tmp_path / "search.json").ask() == search.ask()
