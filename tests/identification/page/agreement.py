"""Random searches, each step of which is put to `Search` and to a page."""

from typing import NamedTuple

import numpy as np

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases.forest import LEAST_VISIBLE
from bayes_gbs._jobs.identification.cases.posterior import ForestState
from bayes_gbs._jobs.identification.keys import portraits
from tests.identification.page.browser import fragment_of

ENDINGS = {
    "confident": "Identified",
    "no_fit": "No match",
    "exhausted": "Not certain",
    "budget": "Not certain",
}


class Gaps(NamedTuple):
    """The worst differences in probability, before and after any measurement, and in a question's relative worth."""

    states: float = 0
    measurements: float = 0
    worth: float = 0
    other_endings: int = 0
    steps: int = 0


def some_answer(problem, query, truth, rng):
    """Mostly what the truth would say. At times a skip, a mistake, several states, a range or an odd number."""
    likelihood, index = problem.likelihood, problem.queries.index(query)
    column, lot = likelihood.columns[index], rng.random()
    if lot < 0.1:
        return None
    pieces = likelihood.pieces(index)
    usual = np.flatnonzero(likelihood.allowed(index)[truth]) if lot > 0.25 else []
    piece = pieces[rng.choice(usual if len(usual) else len(pieces))][0]
    if column.kind != "numeric":
        others = [own[0] for own in pieces if rng.random() < 0.4] * (rng.random() < 0.2)
        return column.spell(sorted({piece, *others}))
    if np.isnan(piece[0]):
        return "n/a"
    reach = (column.high - column.low + 1) * rng.choice([0.1, 0.1, 3])
    low, high = np.clip(piece, column.low - reach, column.high + reach)
    number = round(rng.uniform(low, high), int(np.log10(column.per_unit)) + int(rng.random() < 0.3))
    return f"{number}..{round(number + reach, 3)}" if rng.random() < 0.2 else number


def gaps(tab, problem, n_searches, n_steps, seed=0, **limits):
    """The page chooses most questions, and the rest are random. Now and then the leader is ruled out."""
    rng, found = np.random.default_rng(seed), []
    likelihood, groups = problem.likelihood, problem.layout.groups
    for _ in range(n_searches):
        search, out, measured = gbs.Search(problem, seed=0, **limits), [], False
        truth = rng.integers(len(problem.hypotheses))
        askable = portraits.askable(search.belief)
        worded = [likelihood.questions[own].wording or str(problem.queries[own]) for own in askable]
        for _ in range(n_steps):
            seen = tab.standing(fragment_of(search.history, out))
            assert seen["notice"] is None
            expected = search.posterior if groups is None else search.marginal("group")
            rows = dict(seen["rows"])
            assert rows.keys() == set(map(str, expected.index))
            gap = max(abs(rows[str(name)] - own) for name, own in expected.items())
            if problem.none_of_these:
                gap = max(gap, abs(seen["outside"] - search.result.none_of_these))
            asked = [own for own, words in zip(askable, worded, strict=True) if words == seen["question"]]
            differs = seen["ending"] != ENDINGS.get(search.result.reason)
            loss = _loss(search, asked) if asked and not differs else 0
            found.append(Gaps(gap * (not measured), gap * measured, loss, differs, 1))

            told = dict(search.history)
            left = [own for own in askable if likelihood.repeatable or problem.queries[own] not in told]
            asked = [own for own in asked if own in left]
            if not left:
                break
            index = asked[0] if asked and rng.random() < 0.6 else rng.choice(left)
            answer = some_answer(problem, problem.queries[index], truth, rng)
            search.tell(problem.queries[index], answer)
            measured |= answer is not None and likelihood.columns[index].kind == "numeric"
            if rng.random() < 0.07 and (search.posterior > 0).sum() > 1:
                search.rule_out(leader := search.posterior.idxmax())
                out.append(str(leader))
    worst, totals = np.max(found, axis=0), np.sum(found, axis=0)
    return Gaps(*worst[:3].tolist(), *map(int, totals[3:]))


def _loss(search, asked):
    """By the scores that `Search` itself goes by."""
    state = search.belief
    likelihood = state.problem.likelihood
    worth = (state.scores.information / likelihood.cell_cost)[likelihood.cell] * state.open
    if not state.scores.live:
        return float(state._last_resort not in asked)
    best = worth[search.problem.queries.index(search.ask())]
    # A forest's scores are in single precision.
    return max(best - worth[asked].max() - LEAST_VISIBLE * isinstance(state, ForestState), 0) / (best or 1)
