"""A search's model as arrays. ``web/engine/types.js`` describes each field.

An answer is a list of pieces: places among a question's options, or for a measurement (low, high) in its unit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_gbs._finite.problem import space_of
from bayes_gbs._finite.scores import OUTSIDER_FLOOR, Scoring
from bayes_gbs._finite.space import Space
from bayes_gbs._jobs.identification.cases.forest import DOUBT_SHARE, LEAST_VISIBLE
from bayes_gbs._jobs.identification.cases.posterior import ForestLikelihood
from bayes_gbs._jobs.identification.keys import bins, portraits
from bayes_gbs._jobs.identification.keys.columns import Answer, Column
from bayes_gbs._jobs.identification.keys.likelihood import Described, KeyLikelihood
from bayes_gbs._jobs.identification.keys.measurements import ON_STEP, REMOTE, NumericColumn
from bayes_gbs._jobs.identification.keys.states import StateColumn
from bayes_gbs._math.information import TIE
from bayes_gbs._math.outsiders import donor_prior
from bayes_gbs._search import Search
from bayes_gbs._support.notation import INAPPLICABLE
from bayes_gbs._support.progress import progress
from bayes_gbs.models._constants.identification import LEAST_SUPPORT

#: Of the 23 in single precision, the bits that a forest's chance of a measurement loses: it keeps three digits.
_DROPPED_BITS = 14


def model_of(search: Search) -> dict[str, Any]:
    space, likelihood = space_of(search.problem), portraits.described(search.belief)
    asked, scoring = portraits.askable(search.belief), Scoring.of(space)
    places = {query: place for place, query in enumerate(asked)}
    assert likelihood.cost is not None
    columns = []
    for query in progress(asked, "writing the likelihood"):
        column, passing = likelihood.columns[query], getattr(likelihood, "passing", {}).get(query, {})
        gates = [
            {
                "other": places.get(other, -1 - other),
                "blocking": _pieces(likelihood.columns[other], blocking),
                "passing": passing.get(other),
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
            }
            | (
                _of_cases(likelihood, query)
                if isinstance(likelihood, ForestLikelihood)
                else _of_key(space, query)
            )
        )
    forest = _forest(likelihood) if isinstance(likelihood, ForestLikelihood) else None
    return {
        "columns": columns,
        "prior": likelihood.copies.merged(np.exp(space.log_prior[0])) if forest is None else space.prior,
        "hypotheses": len(space.hypotheses),
        "outsider": space.layout.none_of_these > 0,
        "targetOf": space.target_of_row[: likelihood.n_rows],
        "pooled": space.pools is not None,
        "repeatable": likelihood.repeatable,
        "copies": _copies(space) if len(likelihood.copies.rates) else None,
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
    return [*column.options()[isinstance(column, NumericColumn) :], *_together(likelihood, query)]


def _together(likelihood: Described, query: int) -> dict[str, Answer]:
    """By name, the states that some entry has on one specimen. To cases, "both" is only "either"."""
    column = likelihood.columns[query]
    if not isinstance(likelihood, KeyLikelihood) or not isinstance(column, StateColumn):
        return {}
    sets = sorted({own.usual for own in column.qualified.values() if own.together})
    return {" and ".join(column.states[state] for state in own): Answer(list(own), both=True) for own in sets}


def _pieces(column: Column, pieces: list[Any]) -> list[Any]:
    if isinstance(column, NumericColumn):
        return [0 if np.isnan(low) else [low, high] for low, high in column.closed(pieces).tolist()]
    return [column.options().index(column.spell([state])) for state in pieces]


def _outcomes(column: Column, outcomes: list[list[Any]]) -> dict[str, Any]:
    """How the pieces of an answer lie among a table's outcomes."""
    if isinstance(column, StateColumn):
        outcome_of = {column.states[state]: place for place, own in enumerate(outcomes) for state in own}
        return {
            "width": len(outcomes),
            "outcomeOf": [outcome_of[own] for own in column.options()],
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


def _of_key(space: Space, query: int) -> dict[str, Any]:
    """Every state has its own outcome. A measurement's are those that `Search` plans with."""
    likelihood = space.likelihood
    assert isinstance(likelihood, KeyLikelihood)
    column = likelihood.columns[query]
    common = {"codes": likelihood.codes(query), "coarse": query in likelihood.coarse}
    common["character"] = likelihood.character[query] if likelihood.is_shared[query] else None
    if not isinstance(column, NumericColumn):
        states = column.outcomes(column.n_outcomes())
        chances, _, fits = likelihood.by_entry(query, space.noise, column.response(states))
        together = {}
        for option, answer in enumerate(_together(likelihood, query).values(), len(states)):
            both = likelihood.by_entry(query, space.noise, column.chances(answer))
            together[option] = {"parts": _pieces(column, answer.pieces), "chances": both[0], "fits": both[2]}
        return (
            common
            | _outcomes(column, states)
            | {"table": {"chances": chances, "fits": fits}, "together": together}
        )
    found, first = [], 0
    for response in bins.shares_of(column):
        shares, relatives, fits = likelihood.by_entry(query, space.noise, response)
        curve, entry = np.nonzero((shares + relatives).T > 0)
        parts = (own[entry, curve].astype(np.float32) for own in (shares, relatives))
        found.append((entry, first + curve, *parts, fits[entry, curve]))
        first += shares.shape[1]
    names = ("entry", "curve", "share", "relative", "fits")
    mixture = dict(zip(names, map(np.concatenate, zip(*found, strict=True)), strict=True))
    own = bins.bins_of(column)
    own = own._replace(mass=own.mass.astype(np.float32), tilt=own.tilt.astype(np.float32))
    curves = {"count": first, "entries": len(shares), "bins": own._asdict(), "mixture": mixture}
    return common | _outcomes(column, likelihood.pieces(query)) | {"curves": curves}


def _copies(space: Space) -> dict[str, Any]:
    likelihood = space.likelihood
    assert isinstance(likelihood, KeyLikelihood)
    return {
        "rates": likelihood.copies.rates,
        "weights": likelihood.rate_weights,
        "loose": donor_prior(len(space.hypotheses))[-1],
    }


def _of_cases(likelihood: ForestLikelihood, query: int) -> dict[str, Any]:
    column, chances = likelihood.columns[query], np.ascontiguousarray(likelihood.forest.block(query))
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
