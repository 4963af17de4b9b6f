"""A search's model as arrays. ``web/engine/types.js`` describes each field.

An answer is a list of pieces: places among a question's options, or for a measurement (low, high) in its unit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.scores import OUTSIDER_FLOOR, Scoring
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.cases.forest import DOUBT_SHARE, LEAST_VISIBLE
from bayes_gbs._jobs.identification.cases.posterior import ForestLikelihood
from bayes_gbs._jobs.identification.keys import bins, portraits
from bayes_gbs._jobs.identification.keys.columns import Answer, Column
from bayes_gbs._jobs.identification.keys.forms import Family
from bayes_gbs._jobs.identification.keys.likelihood import Described, KeyLikelihood
from bayes_gbs._jobs.identification.keys.measurements import ON_STEP, REMOTE, NumericColumn
from bayes_gbs._jobs.identification.keys.states import StateColumn
from bayes_gbs._math.information import TIE
from bayes_gbs._math.outsiders import donor_prior
from bayes_gbs._support.notation import INAPPLICABLE
from bayes_gbs._support.progress import progress
from bayes_gbs.models._constants.identification import LEAST_SUPPORT

#: Of the 23 in single precision, the bits that a forest's chance of a measurement loses: it keeps three digits.
_DROPPED_BITS = 14


def model_of(search: Search) -> dict[str, Any]:
    problem = search.problem
    likelihood = portraits.described(search.belief)
    asked = portraits.askable(search.belief)
    scoring = Scoring.of(problem)
    places = {query: place for place, query in enumerate(asked)}
    assert likelihood.cost is not None
    columns = []
    links = likelihood.links if isinstance(likelihood, KeyLikelihood) else {}
    families = list(dict.fromkeys(link.family for link in links.values()))
    for query in progress(asked, "writing the likelihood"):
        column = likelihood.columns[query]
        gates = [
            {
                "other": places.get(other, -1 - other),
                "blocking": _pieces(likelihood.columns[other], blocking),
            }
            for other, blocking in likelihood.gates.get(query, {}).items()
        ]
        columns.append(
            {
                "cost": None if column.idle else likelihood.cost[query],
                "askable": likelihood.questions[query].ask,
                "inapplicable": options_of(likelihood, query).index(INAPPLICABLE)
                if column.inapplicable is not None
                else None,
                "gates": gates,
                "link": _link(problem, query, families) if query in links else None,
            }
            | (
                _of_cases(likelihood, query)
                if isinstance(likelihood, ForestLikelihood)
                else _of_key(problem, query)
            )
        )
    forest = _forest(likelihood) if isinstance(likelihood, ForestLikelihood) else None
    return {
        "columns": columns,
        "families": [vars(family) for family in families],
        "prior": likelihood.copies.merged(np.exp(problem.log_prior[0])) if forest is None else problem.prior,
        "hypotheses": len(problem.hypotheses),
        "outsider": problem.layout.none_of_these > 0,
        "targetOf": problem.layout.target_of_row[: likelihood.n_rows],
        "pooled": problem.layout.pools is not None,
        "repeatable": likelihood.repeatable,
        "copies": _copies(problem) if len(likelihood.copies.rates) else None,
        "forest": forest,
        "rules": {
            "confidence": search.confidence,
            "budget": search.budget,
            "cap": scoring.cap,
            "floor": scoring.floor,
            "outsiderFloor": 0 if scoring.first_outsider is None else OUTSIDER_FLOOR,
            "tie": TIE,
        },
    }


def options_of(likelihood: Described, query: int) -> list[str]:
    """The answers that have a button."""
    column = likelihood.columns[query]
    return [*column.options()[1 if isinstance(column, NumericColumn) else 0 :], *_together(likelihood, query)]


def _together(likelihood: Described, query: int) -> dict[str, Answer]:
    """By name, the states that some entry has on one specimen. To cases, "both" is only "either"."""
    column = likelihood.columns[query]
    if not isinstance(likelihood, KeyLikelihood) or not isinstance(column, StateColumn):
        return {}
    sets = sorted({entry.usual for entry in column.qualified.values() if entry.together})
    return {
        " and ".join(column.states[state] for state in states): Answer(list(states), both=True)
        for states in sets
    }


def _pieces(column: Column, pieces: list[Any]) -> list[Any]:
    if isinstance(column, NumericColumn):
        return [0 if np.isnan(low) else [low, high] for low, high in column.closed(pieces).tolist()]
    return [column.options().index(column.spell([state])) for state in pieces]


def _outcomes(column: Column, outcomes: list[list[Any]]) -> dict[str, Any]:
    """How the pieces of an answer lie among a table's outcomes."""
    if isinstance(column, StateColumn):
        outcome_of = {
            column.states[state]: place for place, states in enumerate(outcomes) for state in states
        }
        return {
            "width": len(outcomes),
            "outcomeOf": [outcome_of[option] for option in column.options()],
            "scale": None,
        }
    assert isinstance(column, NumericColumn)
    start, end, inapplicable = column.in_steps(outcomes)
    scale = {
        "perUnit": column.per_unit,
        "onStep": ON_STEP,
        "remote": REMOTE,
        "edges": np.append(start[0], end[~inapplicable]),
        "vicinity": column.vicinity,
    }
    return {"width": len(outcomes), "outcomeOf": np.flatnonzero(inapplicable).tolist(), "scale": scale}


def _of_key(problem: Problem, query: int) -> dict[str, Any]:
    """A key's column as the page holds it: an outcome for each state, or for a measurement those of `Search`."""
    likelihood = problem.likelihood
    assert isinstance(likelihood, KeyLikelihood)
    column = likelihood.columns[query]
    common = {"codes": likelihood.codes(query), "coarse": query in likelihood.coarse}
    common["character"] = likelihood.character[query] if likelihood.is_shared[query] else None
    if not isinstance(column, NumericColumn):
        states = column.outcomes(column.n_outcomes())
        chances, _, fits = likelihood.by_entry(query, problem.noise_rates, column.response(states))
        together = {}
        for option, answer in enumerate(_together(likelihood, query).values(), len(states)):
            both = likelihood.by_entry(query, problem.noise_rates, column.chances(answer))
            together[option] = {"parts": _pieces(column, answer.pieces), "chances": both[0], "fits": both[2]}
        return (
            common
            | _outcomes(column, states)
            | {"table": {"chances": chances, "fits": fits}, "together": together}
        )
    found, first = [], 0
    for response in bins.shares_of(column):
        shares, relatives, fits = likelihood.by_entry(query, problem.noise_rates, response)
        curve, entry = np.nonzero((shares + relatives).T > 0)
        parts = (matrix[entry, curve].astype(np.float32) for matrix in (shares, relatives))
        found.append((entry, first + curve, *parts, fits[entry, curve]))
        first += shares.shape[1]
    names = ("entry", "curve", "share", "relative", "fits")
    mixture = dict(zip(names, map(np.concatenate, zip(*found, strict=True)), strict=True))
    binned = bins.bins_of(column)
    binned = binned._replace(mass=binned.mass.astype(np.float32), tilt=binned.tilt.astype(np.float32))
    curves = {"count": first, "entries": len(shares), "bins": binned._asdict(), "mixture": mixture}
    return common | _outcomes(column, likelihood.pieces(query)) | {"curves": curves}


def _link(problem: Problem, query: int, families: list[Family]) -> dict[str, Any]:
    likelihood = problem.likelihood
    assert isinstance(likelihood, KeyLikelihood)
    family, classes, *_ = likelihood.links[query]
    column = likelihood.columns[query]
    outcomes = (
        likelihood.pieces(query)
        if isinstance(column, NumericColumn)
        else column.outcomes(column.n_outcomes())
    )
    return {
        "family": families.index(family),
        "conditions": [_pieces(column, condition) for condition in classes.conditions],
        "signatures": ["".join("01"[is_met] for is_met in signature) for signature in classes.signatures],
        "classOf": [classes.of(pieces) for pieces in outcomes],
        "factors": likelihood.factors(query, problem.noise_rates)[0],
    }


def _copies(problem: Problem) -> dict[str, Any]:
    likelihood = problem.likelihood
    assert isinstance(likelihood, KeyLikelihood)
    return {
        "rates": likelihood.copies.rates,
        "weights": likelihood.rate_weights,
        "loose": donor_prior(len(problem.hypotheses))[-1],
    }


def _of_cases(likelihood: ForestLikelihood, query: int) -> dict[str, Any]:
    column = likelihood.columns[query]
    chances = np.ascontiguousarray(likelihood.forest.block(query))
    if isinstance(column, NumericColumn):
        bits = chances.view(np.uint32) + (1 << _DROPPED_BITS - 1)
        chances = (bits >> _DROPPED_BITS << _DROPPED_BITS).view(np.float32)
    table = {"chances": chances, "fits": likelihood.typical(query), "allowed": likelihood.allowed(query)}
    return {"codes": None, "coarse": False, "character": None, "table": table} | _outcomes(
        column, likelihood.pieces(query)
    )


def _forest(likelihood: ForestLikelihood) -> dict[str, Any]:
    forest, blend = likelihood.forest, likelihood.blend
    return {
        "tree": forest.tree,
        "trees": forest.sizes.shape[1],
        "share": forest.share,
        "frequency": forest.prior,
        "noneOfThese": likelihood.none_of_these,
        "novelOdds": likelihood.novel[-1] / likelihood.novel[0],
        "powers": blend.powers.tolist(),
        "novelty": blend.novelty.tolist(),
        "floor": blend.floor,
        "doubtShare": DOUBT_SHARE,
        "leastVisible": LEAST_VISIBLE,
        "leastSupport": LEAST_SUPPORT,
    }
