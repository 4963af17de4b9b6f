"""Looking ahead by rollouts, beside the greedy rule and random choice: games, tables, cases, bisection and keys."""

import copy
import math
import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_gbs as gbs
from bayes_gbs.algorithms._shortest import shortest_tree
from benchmarks.harness import Figure, alone, data
from benchmarks.tables import person, rows_of

POLICIES = ("lookahead", "information", "random")


@dataclass(frozen=True)
class Rules:
    """A guessing game. ``marks`` is guesses by secrets."""

    secrets: list
    guesses: list
    marks: np.ndarray
    winning: int


def mastermind_rules():
    codes = ["".join(code) for code in product("ABCDEF", repeat=4)]
    pegs = np.array([list(code) for code in codes])
    counts = (pegs[..., None] == list("ABCDEF")).sum(axis=1)
    black = (pegs[:, None] == pegs).sum(axis=2)
    return Rules(codes, codes, 10 * black + np.minimum(counts[:, None], counts).sum(axis=2) - black, 40)


def wordle_rules():
    secrets, guesses = (
        data(f"games/wordle_{part}.txt").read_text().split() for part in ("answers", "guesses")
    )
    letters, marks = np.array([list(word.encode()) for word in secrets]), []
    for guess in (np.array(list(word.encode())) for word in guesses):
        green, mark = letters == guess, 0
        for place, letter in enumerate(guess):
            spare = ((letters == letter) & ~green).sum(axis=1)
            used = ((guess[:place] == letter) & ~green[:, :place]).sum(axis=1)
            mark = 3 * mark + np.where(green[:, place], 2, spare > used)
        marks.append(mark.astype(np.uint8))
    return Rules(secrets, guesses, np.array(marks), 3**5 - 1)


def as_belief(rules):
    """The game as the manual writes it."""

    @dataclass(frozen=True)
    class Game(gbs.Belief):
        posterior: np.ndarray
        won: bool = False
        hypotheses, queries = rules.secrets, rules.guesses

        def update(self, query, answer):
            joint = self.posterior * (rules.marks[query] == answer)
            return Game(joint / joint.sum(), answer == rules.winning)

        def predictive(self, query):
            return dict(enumerate(np.bincount(rules.marks[query], self.posterior).tolist()))

        @property
        def exhausted(self):
            return self.won

    return Game(np.full(len(rules.secrets), 1 / len(rules.secrets)))


def when_won(belief, summary, confidence):
    return "won" if belief.won else None


def played(rules, policy):
    """The mean and the most guesses over every secret, each in a search of its own, and the seconds for them all."""
    start, game = time.perf_counter(), as_belief(rules)
    guesses = [
        gbs.Loop(game, policy=policy, stop=when_won, seed=secret)
        .run(lambda guess, secret=secret: rules.marks[game.index(guess), secret])
        .n_queries
        for secret in range(len(rules.secrets))
    ]
    return np.mean(guesses), max(guesses), time.perf_counter() - start


def baselines(rules):
    """The guess of most entropy, on a tie one that may win; and a guess drawn from those that may win."""
    as_guess, chosen = np.array([rules.guesses.index(secret) for secret in rules.secrets]), {}

    def greedy(belief, rng):
        left = np.flatnonzero(belief.posterior)
        if len(left) <= 2:
            return int(as_guess[left[0]])
        if (key := left.tobytes()) not in chosen:
            slots = rules.marks[:, left] + np.arange(len(rules.guesses))[:, None] * (rules.winning + 1)
            entropy = -np.log(np.bincount(slots.ravel())[slots]).mean(axis=1).round(9)
            entropy[as_guess[left]] += 1e-7
            chosen[key] = int(entropy.argmax())
        return chosen[key]

    def at_random(belief, rng):
        return int(as_guess[rng.choice(np.flatnonzero(belief.posterior))])

    return (
        f"greedy {played(rules, greedy)[0]:.3f}; random among the possible {played(rules, at_random)[0]:.3f}"
    )


def solved(what, mean, most, seconds, beside):
    return Figure(what, f"{mean:.4f} guesses, at most {most}, in {seconds:.0f} s", beside)


@alone
def games():
    rules = mastermind_rules()
    yield solved("Mastermind", *played(rules, "lookahead"), f"{baselines(rules)}; optimum 4.340")
    rules = wordle_rules()
    yield solved("Wordle", *played(rules, "lookahead"), f"{baselines(rules)}; optimum 3.4212")


def when_guessed(belief, summary, confidence):
    return "won" if summary.probability == 1 and belief.index(summary.best[0]) in belief.closed else None


@alone
def mastermind_as_a_problem():
    """A Search ends once it knows the secret, so the winning guess is added where it has not been made."""
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    rules = mastermind_rules()
    n_codes, marks = (
        len(rules.secrets),
        np.unique(rules.marks, return_inverse=True)[1].reshape(rules.marks.shape),
    )
    words = pd.DataFrame(rules.marks.T, rules.secrets, rules.guesses).map(
        lambda mark: f"b{mark // 10}w{mark % 10}"
    )

    def table():
        with tempfile.TemporaryDirectory() as folder:
            words.rename_axis("secret").to_csv(path := Path(folder, "marks.csv"))
            return gbs.read_table(path, noise=0, none_of_these=0), lambda secret, guess: words.at[
                secret, guess
            ]

    def model(guess):
        secret = numpyro.sample("secret", dist.Categorical(jnp.ones(n_codes) / n_codes))
        numpyro.sample(
            "mark", dist.Categorical(jax.nn.one_hot(jnp.array(marks)[guess, secret], marks.max() + 1))
        )

    def modelled():
        return gbs.from_numpyro(model, range(n_codes), repeat=False), lambda secret, guess: marks[
            guess, secret
        ]

    for what, build in (("read_table", table), ("from_numpyro", modelled)):
        start, guesses = time.perf_counter(), []
        problem, mark = build()
        for secret in problem.hypotheses:
            search = gbs.Search(problem, policy="lookahead", stop=when_guessed, seed=0)
            result = search.run(lambda guess, secret=secret, mark=mark: mark(secret, guess))
            guesses.append(result.n_queries + (result.reason != "won"))
        seconds = time.perf_counter() - start
        yield solved(f"Mastermind by {what}", np.mean(guesses), max(guesses), seconds, "optimum 4.340")


def expected(search):
    """The exact means, over every answer that may come, of the questions and of the last probability."""
    if (query := search.ask()) is None:
        return np.array([0, search.result.probability])
    means = np.array([1.0, 0])
    for answer, chance in search.belief.predictive(search.belief.index(query)).items():
        if chance > 0:
            (later := copy.copy(search)).tell(query, answer)
            means += chance * expected(later)
    return means


def without_noise(name, confidence=0.95, **options):
    """The greedy rule breaks ties by the seed, so it has five. Random choice has 2,000 searches."""
    problem = gbs.read_table(data(f"tables/{name}.csv"), noise=0, none_of_these=0, **options)
    search, start = gbs.Search(problem, policy="lookahead", confidence=confidence), time.perf_counter()
    search.ask()
    wait, (asked, right) = time.perf_counter() - start, expected(search)
    greedy = np.mean(
        [expected(gbs.Search(problem, confidence=confidence, seed=seed)) for seed in range(5)], axis=0
    )
    rng, prior = np.random.default_rng(0), problem.initial_belief()
    at_random = [
        gbs.Search(problem, policy="random", confidence=confidence, seed=rng)
        .run(prior.oracle(prior.draw(rng), rng))
        .n_queries
        for _ in range(2000)
    ]
    return Figure(
        f"{name}, confidence {confidence}",
        f"{asked:.3f} questions, {right:.1%} right; the first takes {wait:.1f} s",
        f"greedy {greedy[0]:.3f}, {greedy[1]:.1%} right; random {np.mean(at_random):.1f}"
        f"; the rows' entropy is {math.log2(len(problem.hypotheses)):.2f} bits",
    )


@alone
def tables():
    yield without_noise("wiser")
    yield without_noise("wiser", confidence=1)
    yield without_noise("zoo", ignore=["type"])
    yield without_noise("guess_who")
    yield without_noise("flex_coverage")


def short_budget():
    problem = gbs.read_table(data("tables/zoo.csv"), ignore=["type"], none_of_these=0)

    def right(policy, seed=0):
        return expected(gbs.Search(problem, policy=policy, confidence=None, budget=5, seed=seed))[1]

    greedy, at_random = (np.mean([right(policy, seed) for seed in range(20)]) for policy in POLICIES[1:])
    yield Figure(
        "zoo, noise 0.05, five questions",
        f"{right('lookahead'):.1%} right",
        f"greedy {greedy:.1%}; random {at_random:.1%}",
    )


def paired(what, unit, trial, n_trials):
    """``trial(policy, number)`` gives a finished search, its cost and whether it is right, in one world for all."""
    start = time.perf_counter()
    ahead = [trial("lookahead", number) for number in range(n_trials)]
    wait = (time.perf_counter() - start) / sum(len(search.history) for search, *_ in ahead)
    greedy, at_random = ([trial(policy, number) for number in range(n_trials)] for policy in POLICIES[1:])
    extra = [one[1] - other[1] for one, other in zip(ahead, greedy, strict=True)]
    same = sum(one[0].history == other[0].history for one, other in zip(ahead, greedy, strict=True))

    def said(trials):
        cost, right = np.mean([found[1:] for found in trials], axis=0)
        return f"{cost:.1f} {unit}, {right:.0%} right"

    return Figure(
        f"{what}, {n_trials} searches",
        f"{said(ahead)}; {wait:.1f} s a choice",
        f"greedy {said(greedy)}, so {np.mean(extra):+.2f} ± {np.std(extra, ddof=1) / math.sqrt(n_trials):.2f}, "
        f"and {same} searches are the same; random {said(at_random)}",
    )


def wiser_with_noise():
    path = data("tables/wiser.csv")
    problem, rows = gbs.read_table(path, noise=0.05, none_of_these=0), rows_of(path)

    def trial(policy, number):
        rng = np.random.default_rng(number)
        row = rng.integers(len(rows))
        answer = person(rows[row], 0.05, rng)
        answers = {query: answer(query) for query in problem.queries}
        result = (search := gbs.Search(problem, policy=policy, seed=number)).run(answers.get)
        return search, result.n_queries, problem.hypotheses[row] in result.best

    yield paired("wiser, noise 0.05", "questions", trial, 30)


def cases():
    """The type of every third animal of the zoo, from a forest of the others."""
    zoo = pd.read_csv(data("tables/zoo.csv"), dtype=str).iloc[:, 1:]
    held_out = zoo[::3]
    with tempfile.TemporaryDirectory() as folder:
        zoo.drop(held_out.index).to_csv(path := Path(folder, "zoo.csv"), index=False)
        problem = gbs.read_cases(path, label="type")

    def trial(policy, number):
        animal = held_out.iloc[number]
        result = (search := gbs.Search(problem, policy=policy, seed=number)).run(animal.get)
        return search, result.n_queries, animal["type"] in result.best

    yield paired("zoo as cases, held out", "questions", trial, len(held_out))


def bisection_with_builds():
    """Of 32 commits, the bad ones fail 70% of runs and the good ones 5%. A build costs five runs."""

    def trial(policy, number):
        rng = np.random.default_rng(number)
        culprit, search = (
            rng.integers(1, 32),
            gbs.Bisection(range(32), policy=policy, switch_cost=5, seed=number),
        )
        result = search.run(lambda commit: rng.random() < (0.7 if commit >= culprit else 0.05))
        commits = [commit for commit, _ in search.history]
        return search, len(commits) + 5 * (1 + np.count_nonzero(np.diff(commits))), culprit in result.best

    yield paired("bisection with builds", "runs' worth", trial, 12)


@alone
def keys():
    for name in ("wiser", "mushroom_species", "ant_genera", "flex_coverage"):
        problem, start = gbs.read_table(data(f"tables/{name}.csv")), time.perf_counter()
        key, seconds = shortest_tree(problem).graph, time.perf_counter() - start
        even = gbs.algorithms.decision_tree(problem).graph["mean_depth"]
        yield Figure(
            f"the key of {name}",
            f"{key['mean_depth']:.2f} questions, in {seconds:.1f} s",
            f"the most even splits {even:.2f}; entropy floor {key['entropy_floor']:.2f}",
        )


BENCHMARKS = [
    games,
    mastermind_as_a_problem,
    tables,
    keys,
    short_budget,
    wiser_with_noise,
    cases,
    bisection_with_builds,
]
