"""Worlds in which to try a model's search, apart from its own particles, grid or draws, which may be at fault."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Oracle, Told
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.sample import USUAL_PROB, Sample, holds
from bayes_gbs._math.information import drawn, log, normalised
from bayes_gbs._programs import smc
from bayes_gbs._programs.answers import name_of_answer
from bayes_gbs._programs.belief import ModelBelief
from bayes_gbs._programs.runs import Values, first_row, keys, rows_of, simulate
from bayes_gbs._programs.setup import Setup
from bayes_gbs._programs.sources import Sources
from bayes_gbs._programs.spelling import plain
from bayes_gbs._support.text import listing, quoted

_COUNT = 4000


@dataclass(frozen=True, eq=False)
class Truths:
    """Weighted values of every site."""

    values: Values
    weights: np.ndarray

    @classmethod
    def behind(
        cls, belief: ModelBelief, told: Sequence[Told], given: Mapping[str, Any] | None = None
    ) -> Truths:
        """Fresh draws of the prior, or of the posterior after ``told``, with any sites ``given`` a value or a law."""
        setup, program = belief.setup, belief.program
        if given:
            laws = {name: own for name, own in given.items() if hasattr(own, "log_prob")}
            setup = replace(setup, rows=None).with_priors(laws) if laws else setup
            fixed = {name: np.asarray(own)[None] for name, own in given.items() if name not in laws}
            return cls._afresh(setup, Sources.of(program, fixed, None, None).grid, told)
        sources = setup.sources
        approximate = _spanning(setup) or (sources.drawn and not sources.conditioned)
        if setup.rows is not None and (
            not approximate or sources.conditioned or setup.weights is not None or program.outline.flat
        ):
            return cls(dict(belief.sample.values), belief.weights)  # The rows are the prior itself.
        return cls._afresh(setup, {}, told)

    @classmethod
    def _afresh(cls, setup: Setup, fixed: Values, told: Sequence[Told]) -> Truths:
        sources, spanning = setup.sources, _spanning(setup)
        grid = {name: own for name, own in sources.grid.items() if name not in spanning} | fixed
        drawn = {
            name: own for name, own in sources.drawn.items() if sources.conditioned and name not in fixed
        }
        same = setup.rows is None and not (spanning or fixed)
        coordinates = (
            setup if same else replace(setup, sources=Sources(grid, drawn, sources.conditioned))
        ).coordinates
        swarm = smc.replayed(coordinates, _COUNT, told, np.random.default_rng([setup.seed, 0, 4]))
        if not (swarm.log_weights > -np.inf).any():
            raise ValueError(
                f"the model rules out the truth {quoted(first_row(fixed))}; give one that it allows"
                if fixed
                else RULED_OUT
            )
        return cls(setup.program.with_derived(swarm.values), np.exp(normalised(swarm.log_weights)))

    def draw(self, rng: np.random.Generator) -> Values:
        if not self.weights.any():
            raise ValueError(RULED_OUT)
        return rows_of(self.values, int(drawn(self.weights, np.float64(rng.random()))))


def oracle(belief: ModelBelief, truth: Any, rng: np.random.Generator) -> Oracle:
    """Answers as the model gives them, where ``truth`` has a value for every latent."""
    program, values = belief.program, _latents(belief, truth)

    def answer(design: Any) -> Any:
        own = program.over(simulate, [program.split(belief.index(design))], keys(rng, 1, 1), values)
        return name_of_answer(program, first_row(own, 2))

    return answer


def standing(sample: Sample, truth: Values, weights: np.ndarray | None = None) -> np.ndarray:
    """`Element.standing` for every column, on the last axis but one. With ``weights``, of many searches."""
    lead, weights = (0, sample.weights) if weights is None else (1, weights)
    true = np.concatenate(
        [np.reshape(truth[site], (*np.shape(truth[site])[:lead], -1)) for site in sample.values], axis=-1
    )
    return np.stack(
        [own.standing(weights, true[..., i].astype(float)) for i, own in enumerate(sample.select())], axis=-2
    )


def score(belief: ModelBelief, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
    """`Belief.score`. Of a continuous target, the claims are the intervals, and the error is the share that miss."""
    sample = belief.sample
    if any(site not in truth for site in sample.values):
        truth = first_row(belief.program.with_derived(_latents(belief, truth)))
    if belief.is_continuous:
        aimed = replace(sample, values={name: sample.values[name] for name in belief.targets})
        *_, below, up_to = standing(aimed, truth).T
        return math.nan, 1 - float(holds(below, up_to, USUAL_PROB).mean()), USUAL_PROB
    best, probability, outside, _ = belief.summary(rng)
    true = [plain(np.asarray(truth[name])) for name in belief.targets]
    alike = np.all(
        [
            (sample.values[name] == truth[name]).reshape(len(sample.weights), -1).all(axis=1)
            for name in belief.targets
        ],
        axis=0,
    )
    odds = log(sample.weights[~alike].sum()) - log(sample.weights[alike].sum()) if best else math.inf
    return (
        float(odds),
        float((tuple(true) if len(true) > 1 else true[0]) not in best),
        max(probability or 0, outside),
    )


def _latents(belief: ModelBelief, truth: Any) -> Values:
    latents = belief.program.latents
    if not isinstance(truth, Mapping) or any(
        np.shape(truth.get(name, [[]])) != own.shape for name, own in latents.items()
    ):
        raise ValueError(
            f"the truth must map each of {listing(list(latents))} to a value of its shape, not be {quoted(truth)}"
        )
    return {name: np.asarray(truth[name], own.dtype)[None] for name, own in latents.items()}


def _spanning(setup: Setup) -> list[str]:
    """The sites whose grid stands for a continuum."""
    return [
        name
        for name, own in setup.sources.grid.items()
        if name not in setup.program.discrete and len(own) > 1
    ]
