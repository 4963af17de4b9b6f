"""Worlds in which to try a model's search, apart from its own particles, grid or draws, which may be at fault."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from bayes_gbs._core.belief import Oracle
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.sample import Sample
from bayes_gbs._experiments import tolerances
from bayes_gbs._experiments.answers import name_of_answer
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Step, Values, first_row, rows_of, simulate
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._experiments.spelling import plain
from bayes_gbs._experiments.stepping import KEY
from bayes_gbs._math.information import drawn, log, normalised
from bayes_gbs._support.keys import as_key, keys
from bayes_gbs._support.text import listing, quoted

_COUNT = 4000


@dataclass(frozen=True, eq=False)
class Truths:
    """Weighted values of every site."""

    values: Values
    weights: np.ndarray

    @classmethod
    def behind(cls, belief: ModelBelief, given: Mapping[str, Any] | None = None) -> Truths:
        """Fresh draws of the belief's posterior, with any sites ``given`` a value or another prior."""
        setup = belief.setup
        program = belief.program
        if given:
            laws = {name: law for name, law in given.items() if hasattr(law, "log_prob")}
            setup = replace(setup, rows=None).with_priors(laws) if laws else setup
            fixed = {name: np.asarray(value)[None] for name, value in given.items() if name not in laws}
            return cls._afresh(belief, setup, Sources.of(program, fixed, None, None).grid)
        sources = setup.sources
        approximate = _spanning(setup) or (sources.drawn and not sources.conditioned)
        if setup.rows is not None and (
            not approximate or sources.conditioned or setup.weights is not None or program.outline.flat
        ):
            return cls(belief.sites_and_state, belief.weights)  # The rows are the prior itself.
        return cls._afresh(belief, setup, {})

    @classmethod
    def _afresh(cls, belief: ModelBelief, setup: Setup, fixed: Values) -> Truths:
        sources = setup.sources
        spanning = _spanning(setup)
        grid = {name: values for name, values in sources.grid.items() if name not in spanning} | fixed
        drawn = {
            name: draws for name, draws in sources.drawn.items() if sources.conditioned and name not in fixed
        }
        same = setup.rows is None and not (spanning or fixed)
        other = replace(setup, rows=None, sources=Sources(grid, drawn, sources.conditioned), particles=_COUNT)
        values, weights = belief.redrawn(other.sharing(setup) if same else other, 4)
        if not weights.any():
            raise ValueError(
                f"the model rules out the truth {quoted(first_row(fixed))}; give one that it allows"
                if fixed
                else RULED_OUT
            )
        return cls(values, weights)

    def draw(self, rng: np.random.Generator) -> Values:
        if not self.weights.any():
            raise ValueError(RULED_OUT)
        return rows_of(self.values, int(drawn(self.weights, np.float64(rng.random()))))


def oracle(belief: ModelBelief, truth: Any, rng: np.random.Generator) -> Oracle:
    """An oracle that answers as the model does, where ``truth`` has a value for every latent."""
    program = belief.program
    values = _latents(belief, truth)
    if program.stepped is not None:
        return World(belief, values, truth, rng)

    def answer(design: Any) -> Any:
        simulated = program.over(simulate, [program.split(belief.index(design))], keys(rng, 1, 1), values)
        return name_of_answer(program, first_row(simulated, 2))

    return answer


class World:
    """The oracle of a stepped model, which carries the true state. ``truth`` has every site as of the latest answer."""

    def __init__(self, belief: ModelBelief, latents: Values, truth: Values, rng: np.random.Generator) -> None:
        self._belief, self._rng, self.truth = belief, rng, dict(truth)
        stepped = belief.program.stepped
        assert stepped is not None
        known = self.truth
        if not known.keys() >= stepped.initial.keys() and belief.told:
            known = Truths.behind(belief, first_row(latents)).draw(rng)
        elif not known.keys() >= stepped.initial.keys():
            with jax.enable_x64(True):
                known = stepped.first_state(as_key(keys(rng)))
        self._values = latents | {name: np.asarray(known[name])[None] for name in stepped.initial}

    def __call__(self, design: Any) -> Any:
        program, values = self._belief.program, self._values | {KEY: keys(self._rng, 1)}
        split = program.split(self._belief.index(design))
        answer, step = first_row(program.over(_answered, [split], None, values))
        if not step.is_defined.all():
            raise ValueError(
                f"the model is undefined at the design {quoted(design)}, in the state that the steps before have "
                "left; give the search a rule, allow=, that keeps to those that may follow"
            )
        self._values |= step.state
        self.truth |= first_row(step.sites | step.state)
        return name_of_answer(program, first_row(answer))


def _answered(program: Program, design: Any, _: Any, values: Values) -> tuple[Values, Step]:
    """For `Program.over`: a simulated answer under each of some values, and its step."""
    answers = simulate(program, design, ~values[KEY], values)
    return answers, jax.vmap(partial(program.step, design))(answers, values)


def standing(sample: Sample, truth: Values, weights: np.ndarray | None = None) -> np.ndarray:
    """`Element.standing` for every column, on the last axis but one. With ``weights``, of many searches."""
    lead, weights = (0, sample.weights) if weights is None else (1, weights)
    true = np.concatenate(
        [np.reshape(truth[site], (*np.shape(truth[site])[:lead], -1)) for site in sample.values], axis=-1
    )
    return np.stack(
        [column.standing(weights, true[..., i].astype(float)) for i, column in enumerate(sample.select())],
        axis=-2,
    )


def nearest_rows(belief: ModelBelief, given: Mapping[str, Any]) -> np.ndarray:
    """The chance that each row is the truth, where some sites are ``given`` a law, or the row nearest to a value."""
    laws = {name: law for name, law in given.items() if hasattr(law, "log_prob")}
    setup = belief.setup.with_priors(laws) if laws else belief.setup
    assert setup.rows is not None
    log_weights = log(setup.row_prior)
    for name in given.keys() - laws.keys():
        distances = np.abs(setup.rows.values[name] - np.asarray(given[name], float)).reshape(
            len(setup.rows), -1
        )
        distances = np.where(log_weights > -np.inf, distances.sum(axis=1), np.inf)
        log_weights = np.where(distances == distances.min(), log_weights, -np.inf)
    for query, answer in belief.told:
        log_weights += belief.log_likelihoods(query, answer)
    return np.exp(normalised(log_weights))


def score(
    belief: ModelBelief, truth: Any, rng: np.random.Generator, tolerance: Mapping[str, float] | None = None
) -> tuple[float, float, float]:
    """`Belief.score`. With a ``tolerance`` for some elements, to be right is to be within it.

    Without one, a truth between the hypotheses of a grid counts as the nearest.
    """
    sample = belief.sample
    if any(site not in truth for site in sample.values if site not in belief.program.moving):
        truth = first_row(belief.program.with_derived(_latents(belief, truth))) | dict(truth)
    if unknown := [site for site in belief.targets if np.isnan(truth.get(site, np.nan)).any()]:
        raise ValueError(
            f"the truth lacks the target {quoted(unknown[0])}, which moves; an oracle of your own must set it in the "
            "mapping that it is given, at each answer"
        )
    if not sample.weights.any():
        return math.inf, 1.0, 1.0
    if tolerance := tolerance or tolerances.by_default(belief):
        return tolerances.score(sample, truth, tolerance)
    if belief.is_continuous:
        gaps = [tolerances.gaps(sample, column, truth) for column in sample.select(belief.targets)]
        truth = rows_of(
            dict(sample.values), np.sum([(gap / (gap.std() or 1)) ** 2 for gap in gaps], axis=0).argmin()
        )
    best, probability, outside, _ = belief.summary(rng)
    true = [plain(np.asarray(truth[name])) for name in belief.targets]
    alike = np.all(
        [
            (sample.values[name] == truth[name]).reshape(len(sample.weights), -1).all(axis=1)
            for name in belief.targets
        ],
        axis=0,
    )
    odds = log(sample.weights[~alike].sum()) - log(sample.weights[alike].sum())
    return (
        float(odds),
        float((tuple(true) if len(true) > 1 else true[0]) not in best),
        max(probability or 0, outside),
    )


def _latents(belief: ModelBelief, truth: Any) -> Values:
    """The latents of a truth, checked, as one row."""
    latents = belief.program.latents
    if not isinstance(truth, Mapping) or any(
        np.shape(truth.get(name, [[]])) != like.shape for name, like in latents.items()
    ):
        raise ValueError(
            f"the truth must map each of {listing(list(latents))} to a value of its shape, not be {quoted(truth)}"
        )
    return {name: np.asarray(truth[name], like.dtype)[None] for name, like in latents.items()}


def _spanning(setup: Setup) -> list[str]:
    """The sites whose grid stands for a continuum."""
    return [
        name
        for name, grid in setup.sources.grid.items()
        if name not in setup.program.discrete and len(grid) > 1
    ]
