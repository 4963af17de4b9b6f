"""Trials of a user's model, whose truths are values of its sites and whose estimates are recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayes_gbs._core.belief import Oracle
from bayes_gbs._experiments import tolerances, truths
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.runs import Values, rows_of
from bayes_gbs._experiments.tabulated import TableBelief
from bayes_gbs._experiments.truths import Truths
from bayes_gbs._finite.lockstep import Arrays, Response, Searches, step
from bayes_gbs._finite.policies import CellPolicy
from bayes_gbs._finite.scores import Scoring
from bayes_gbs._math.information import drawn, log
from bayes_gbs._simulation.trials import Record, Trials
from bayes_gbs._simulation.worlds import DrawnWorlds, FiniteWorlds, made_oracle, worlds_of
from bayes_gbs._support.text import listing, quoted

#: What is recorded of each element at each step, as `Element.standing` gives it.
_FIELDS = "truth", "mean", "sd", "below", "up_to"


@dataclass(frozen=True, eq=False)
class SiteWorlds(DrawnWorlds):
    """Truths come from ``law``. A ``tolerance`` says how near to one counts as right, by element."""

    source: ModelBelief
    law: Truths
    tolerance: dict[str, float] | None = None

    def draw(self, trials: Trials, trial: int) -> tuple[Any, Oracle]:
        truth = self.law.draw(trials.rng(trial, 0))
        oracle = made_oracle(self.oracle or partial(truths.oracle, self.source), truth, trials, trial)
        if isinstance(oracle, truths.World):
            return oracle.truth, oracle
        return truth, partial(_forgetting, truth, self.source.program.moving, oracle)

    def place(self, truth: Any) -> int:
        return -1

    def score(self, belief: Any, truth: Any, rng: np.random.Generator) -> tuple[float, ...]:
        return *truths.score(belief, truth, rng, self.tolerance), *truths.standing(
            belief.sample, truth
        ).ravel()

    def dataset(self, estimates: np.ndarray) -> xr.Dataset:
        """From trials by steps by all that `score` adds."""
        names = list(self.source.sample.columns)
        table = estimates.reshape(1, *estimates.shape[:2], len(names), len(_FIELDS))
        dims = "chain", "draw", "step", "site"
        coords = {dim: np.arange(size) for dim, size in zip(dims[:3], table.shape, strict=False)} | {
            "site": names
        }
        data = xr.Dataset({name: (dims, table[..., i]) for i, name in enumerate(_FIELDS)}, coords)
        if self.tolerance:
            data["tolerance"] = "site", [self.tolerance.get(name, np.nan) for name in names]
        return (
            data if self.source.program.moving else data.assign(truth=data["truth"].isel(step=0, drop=True))
        )


def _forgetting(truth: Values, moving: Sequence[str], oracle: Oracle, design: Any) -> Any:
    """The answer of a user's oracle. The truth's ``moving`` sites are then unknown, unless the oracle sets them."""
    truth |= {name: np.full(np.shape(truth[name]), np.nan) for name in moving}
    return oracle(design)


def model_worlds(
    belief: ModelBelief,
    truth: Any,
    true_noise: Any,
    oracle: Any,
    tolerance: Any,
    precision: Mapping[str, float],
) -> tuple[FiniteWorlds | SiteWorlds, SiteWorlds | None]:
    """The worlds of a run, and any others in which its estimates are tried.

    The exact odds against a truth need it to be a row of the table, but estimates that are tried only on their own
    grid look better than they are. So a table gets both.
    """
    latents = belief.program.latents
    by_site = isinstance(truth, Mapping) and bool(truth) and all(name in latents for name in truth)
    widths = (
        tolerances.by_default(belief, precision)
        if tolerance is None
        else tolerances.checked(tolerance, belief)
    )
    if isinstance(belief, TableBelief) and not by_site:
        exact, between = _on_the_rows(belief, truth, true_noise, oracle)
        if widths and between:
            return replace(between, tolerance=widths), None
        if tolerance is None:
            return exact, between
    if true_noise is not None or (oracle is not None and not callable(oracle)):
        raise ValueError(
            "for other answers than the model gives, pass as oracle a callable (truth, rng), and no true_noise"
        )
    if truth is not None and not by_site:
        if isinstance(truth, Mapping) or len(belief.targets) > 1 or belief.targets[0] not in latents:
            raise ValueError(
                f"truth must map some of the sites {listing(list(latents))} to values or distributions, "
                f"not be {quoted(truth)}"
            )
        truth = {belief.targets[0]: truth}
    worlds = SiteWorlds(belief, (), np.ones(0), oracle, Truths.behind(belief, truth), widths)
    if isinstance(belief, TableBelief) and not widths and oracle is None:
        with suppress(ValueError):  # The truth's law gives the rows no weight, so it stays between them.
            on_rows: Any = worlds_of(belief, None, None, None)
            return replace(on_rows, rows=truths.nearest_rows(belief, truth)), worlds
    return worlds, None


def _on_the_rows(
    belief: TableBelief, truth: Any, true_noise: Any, oracle: Any
) -> tuple[FiniteWorlds, SiteWorlds | None]:
    """`model_worlds` for a ``truth`` among the hypotheses of a table, or none."""
    worlds: Any = worlds_of(belief, truth, true_noise, oracle)
    if oracle is not None:
        return worlds, None
    try:
        law = Truths.behind(belief) if truth is None else Truths(dict(belief.sample.values), worlds.rows)
    except ValueError:  # Particles cannot draw from this model. The run itself does not need them.
        return worlds, None
    return worlds, SiteWorlds(belief, (), np.ones(0), None, law)


def in_lockstep(trials: Trials, belief: TableBelief, policy: CellPolicy, worlds: SiteWorlds) -> Record:
    """Only the estimates, for a table and a built-in policy."""
    count = trials.stop - trials.start
    problem, scoring, everyone = belief.problem, Scoring.of(belief.problem), np.arange(count)
    likelihood: Any = problem.likelihood
    truth = rows_of(worlds.law.values, drawn(worlds.law.weights, trials.for_truths()[:, 0]))
    chances = belief.true_chances({name: truth[name] for name in belief.program.latents})
    arrays = Arrays(problem.layout.targets, problem.masses, likelihood.cell_cost)
    searches = Searches(*(np.repeat(np.asarray(part)[None], count, axis=0) for part in Searches.at(belief)))

    def respond(uniform: np.ndarray, cell: np.ndarray) -> Response:
        answer = drawn(chances[cell, everyone], uniform)
        return Response(
            likelihood.temper * log(likelihood.probability[likelihood.first[cell], :, answer])[:, None]
        )

    table, sample = [], belief.sample
    for for_query, for_answer, _ in trials.for_steps().transpose(1, 2, 0):
        log_weights = searches.log_weights[:, 0]
        weights = np.exp(log_weights - np.nan_to_num(log_weights.max(axis=1, keepdims=True)))
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        table.append(truths.standing(sample, truth, weights).reshape(count, -1))
        pick = partial(drawn, uniform=for_query)
        searches = step(
            searches, arrays.scores(searches, scoring), policy, None, pick, partial(respond, for_answer)
        )[0]
    return Record(None, None, None, None, None, None, estimates=np.stack(table, axis=1))
