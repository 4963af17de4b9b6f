"""What every belief about a user's model shares, whether it is tabulated or not."""

from __future__ import annotations

import zlib
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from bayes_gbs._core.belief import Told, Unlisted, name_of
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.rules import SearchState
from bayes_gbs._core.sample import Sample, resampled
from bayes_gbs._core.saved import PLACE
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._experiments import doubts, smc
from bayes_gbs._experiments.answers import check_design, parsed, stacked
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.breeding import in_space
from bayes_gbs._experiments.choice.choosing import best_designs
from bayes_gbs._experiments.choice.courses import Course, course_of
from bayes_gbs._experiments.choice.fringes import Fringes
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.choice.plans import ModelPlanner
from bayes_gbs._experiments.choice.region import Region
from bayes_gbs._experiments.choice.scoring import REPORTED, Scorer
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.fingerprint import edits_since, fingerprint, witnesses
from bayes_gbs._experiments.given import with_given
from bayes_gbs._experiments.misfit import FitCheck, TailChances
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, log_likelihoods, rows_of
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.spelling import as_json, plain
from bayes_gbs._math.information import normalised
from bayes_gbs._support.checks import whole
from bayes_gbs._support.datatree import datatree
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

#: A reported worth is the mean of this many estimates, for each unit of effort.
_REPEATS = 8


class ModelBelief(Parametric):
    """A posterior as weighted values of the latents: the setup's rows, unless a subclass moves them."""

    problem: Any
    #: The answers so far.
    told: tuple[Told, ...]
    fit: FitCheck
    #: The belief from which this one was imagined, if it was.
    _real: ModelBelief | None = None

    @property
    @abstractmethod
    def weights(self) -> np.ndarray:
        """The normalised weight of each of the `values`; all 0 if none fits."""

    @property
    def setup(self) -> Setup:
        return self.problem.setup

    @property
    def program(self) -> Program:
        return self.setup.program

    @property
    def designs(self) -> Designs:
        """What the next design is chosen from."""
        return self.program.designs

    @property
    def listed_queries(self) -> list[Any] | None:
        """The indices of all the queries that are not closed; None if they fill a space."""
        return [query for query in range(len(self.queries)) if query not in self.closed]

    @abstractmethod
    def offering(self, designs: Designs, offered: dict[Unlisted, None] | None) -> ModelBelief:
        """The same posterior, for a choice among other designs: all of a space, or those ``offered``."""

    def given(self, parts: Any) -> ModelBelief:
        return with_given(self, parts)

    @property
    def search_state(self) -> SearchState:
        """Where the search stands, for a cost that moves. Queries whose answers were imagined are pending."""
        real = self._real or self
        history = tuple((name_of(real, query), answer) for query, answer in real.told)
        pending = self.pending or [query for query, _ in self.told[len(history) :]]
        return SearchState(history, tuple(name_of(real, query) for query in pending), real)

    def expecting(self, query: Any, rng: np.random.Generator) -> Self:
        return super().expecting(query, rng)._with(_real=self._real or self)

    @property
    def values(self) -> Values:
        """The latents, as the model is run at them."""
        assert self.setup.rows is not None
        return self.setup.rows.values

    @property
    def answered_values(self) -> Values:
        """The `values` as the model was run at them for the latest answer."""
        return self.values

    @property
    def sites_and_state(self) -> Values:
        """Every site of the `sample`, and any state: all that a truth needs."""
        return dict(self.sample.values)

    @property
    def has_exact_likelihood(self) -> bool:
        """Whether the latents and the history settle the law of the next answer, so that it has a gradient in them."""
        return True

    def with_state(self, latents: Values) -> Values:
        """Some latents with the state that the history has left under each. It needs `has_exact_likelihood`."""
        return latents

    def redrawn(self, setup: Setup, stream: int) -> tuple[Values, np.ndarray]:
        """Fresh particles of a setup after the same answers: their `sites_and_state`, and their weights."""
        rng = np.random.default_rng([setup.seed, 0, stream])
        particles = smc.replayed(setup.coordinates, setup.particles, self.told, rng)
        return setup.program.with_derived(particles.values), np.exp(normalised(particles.log_weights))

    @property
    def has_moving_target(self) -> bool:
        """Whether a target changes from one answer to the next."""
        return not set(self.targets).isdisjoint(self.program.moving)

    @property
    def sample(self) -> Sample:
        return self.setup.sample(self.weights)

    @property
    def targets(self) -> tuple[str, ...]:
        return self.setup.targets

    @property
    def is_continuous(self) -> bool:
        return not self.program.discrete.issuperset(self.targets)

    @property
    def collapse(self) -> str | None:
        assert self.setup.rows is not None
        return doubts.of_draws(np.bincount(self.setup.rows.draw, self.weights))

    @property
    def misfit(self) -> str | None:
        if not self.fit.failed:
            return None
        return self.fit.complaint(
            self.program, [(name_of(self, query), answer) for query, answer in self.told]
        )

    @property
    def may_misfit(self) -> bool:
        return self.fit.is_suspicious

    @property
    def notes(self) -> tuple[str, ...]:
        setup = self.setup
        prior = None if setup.rows is None else setup.row_prior
        return (
            *filter(None, (self.misfit, self.collapse)),
            *doubts.of_grid(setup.program, setup.sources, prior, self._of_rows),
        )

    @property
    def _of_rows(self) -> Sample:
        """The posterior with one draw for each of the setup's rows, if it has any."""
        return self.sample

    def information_at(self, designs: Sequence[Any], *, effort: int = 1) -> np.ndarray:
        """What the answer to each of any designs is expected to tell about the target, in nats.

        `worth_at` gives the standard errors, and explains ``effort``.
        """
        return self._estimated(designs, Criterion(), effort)[0]

    def worth_at(
        self, designs: Sequence[Any], *, goal: Any = "information", decisions: Any = None, effort: int = 1
    ) -> pd.DataFrame:
        """A row for each design, with its expected ``worth`` to a goal and the standard error ``se`` of that.

        The worth is in nats, or else the fall in the target's variance or in the expected loss. ``goal`` and
        ``decisions`` are as for a `Search`. The time grows in proportion to ``effort``, and the error falls with its
        square root. That is the error of the scoring, and leaves out that of the posterior's own particles.
        """
        import pandas as pd

        worth, error = self._estimated(designs, Criterion.of(goal, decisions), effort)
        return pd.DataFrame({"worth": worth, "se": error})

    def shortlist_for(self, criterion: Criterion, rng: np.random.Generator) -> Shortlist:
        return best_designs(self, criterion, rng)

    def planner(
        self, horizon: Horizon, greedy: Shortlist, rng: np.random.Generator, steps: int | None
    ) -> ModelPlanner:
        if not self.program.batcher.compiles:
            raise ValueError(
                "looking ahead needs a model that can be compiled, and this one needs its design as a Python value; "
                "index jnp arrays rather than NumPy's, and branch with jnp.where"
            )
        return ModelPlanner(self, horizon, greedy, rng, steps)

    def joint_worths(self, queries: Sequence[Any], criterion: Criterion) -> np.ndarray:
        splits = list(map(self.program.split, queries))
        course = course_of(self.program, splits, len(splits))
        return self._sampled_scores(course.split(splits, [range(len(splits))]), criterion, _REPEATS, course)[
            :, 0
        ]

    def losses(self, criterion: Criterion) -> np.ndarray:
        with jax.enable_x64(True):
            losses = criterion.losses(self.sample.values)
        if not np.isfinite(losses[self.weights > 0]).all():
            raise ValueError("the loss is NaN or infinite at some draws of the posterior; make it finite")
        return np.where(self.weights[:, None] > 0, losses, 0)

    @property
    def region(self) -> Region | None:
        """The open part of a space of designs; None if they are listed, or all open."""
        return None

    def fringes(self, rng: np.random.Generator) -> Fringes | None:
        """What finds the designs that are too fine to follow, if the values move."""
        return None

    def log_likelihoods(self, query: int | Unlisted, answer: Any) -> np.ndarray:
        """The log likelihood of an answer under each of the `values`."""
        program = self.program
        splits, observed = [program.split(query)], stacked(program, [answer])
        return program.over(log_likelihoods, splits, observed, self.values)[0]

    def _parsed(self, query: int | Unlisted, answer: Any) -> Any:
        """The answer's one spelling, or a ValueError if the model cannot give it at that design."""
        try:
            return parsed(self.program, query, answer)
        except ValueError as error:
            raise ValueError(f"query {quoted(name_of(self, query))}: {error}") from None

    def _fit_after(self, tail_chances: Callable[[np.random.Generator], TailChances]) -> FitCheck:
        """The check of the fit, with the last answer added where that can be held to the model."""
        # A scaled likelihood has given up on being exact.
        if not self.weights.any() or self.program.scaled & self.program.answers.keys():
            return self.fit.after(None)
        # The seed follows the answer, or one unlucky set of replicas would mislead every search of the problem.
        tails = tail_chances(self._rng(5, zlib.crc32(repr(plain(self.told[-1][1])).encode())))
        # An answer may stray from rows that are too sparse, and then it is they, with a note, that are to blame.
        excused = (
            self.setup.rows is not None and tails.up_to.mean() < 0.5 and (self.sample.coarse or self.collapse)
        )
        return self.fit.after(None if excused else tails)

    def _estimated(
        self, designs: Sequence[Any], criterion: Criterion, effort: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The worth of each design, and its standard error."""
        repeats = _REPEATS * whole("effort", effort, least=1, most=1000)
        queries = [self.index(design) for design in designs]
        if not queries or not self.weights.any():
            return np.zeros(len(queries)), np.zeros(len(queries))
        scores = self._scores(queries, criterion, repeats)
        return np.maximum(scores.mean(axis=0), 0), scores.std(axis=0, ddof=1) / repeats**0.5

    def _scores(self, queries: Sequence[int | Unlisted], criterion: Criterion, repeats: int) -> np.ndarray:
        """Independent estimates of the worth, as repeats by queries."""
        return self._sampled_scores(list(map(self.program.split, queries)), criterion, repeats)

    def _sampled_scores(
        self, splits: Sequence[Traceable], criterion: Criterion, repeats: int, course: Course | None = None
    ) -> np.ndarray:
        objective, rng = Objective.of(self, criterion), self._rng(2)
        rounds = progress(range(repeats), "scoring designs")
        scores = np.array(
            [Scorer(self, self.weights, objective, REPORTED, rng, course).scores(splits) for _ in rounds]
        )
        # The scorer takes fixed rows for a sample of a continuum, but no answer can tell more than which is true.
        return (
            np.minimum(scores, self.entropy) if criterion == Criterion() and len(self.hypotheses) else scores
        )

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.setup.seed, len(self.told), *stream])

    def index(self, query: Any) -> Any:
        designs = self.program.designs
        place = designs.find(query)
        if isinstance(place, Unlisted) and not in_space(designs, design := designs.at(place)):
            try:
                check_design(self.program, design)
            except ValueError as error:
                raise ValueError(
                    f"{quoted(query)} is not a query: {error}; give another design"
                ) from error.__cause__
        return place

    def closing(self, queries: Collection[Any]) -> Self:
        listed = [query for query in queries if not isinstance(query, Unlisted)]
        return super().closing(queries if self.program.designs.space is not None else listed)

    def written(self, query: int | Unlisted, answer: Any) -> dict[str, Any]:
        try:
            return {"query": as_json(name_of(self, query)), "answer": as_json(answer)}
        except TypeError as error:
            if isinstance(query, Unlisted):
                raise ValueError(
                    f"the design {quoted(query.name)} cannot be saved: {error}; list it"
                ) from None
            return {"query": {PLACE: query}, "answer": as_json(answer)}

    def fingerprint(self) -> dict[str, Any]:
        return fingerprint(self.setup)

    def witnesses(self, queries: Sequence[Any]) -> list[Any]:
        return witnesses(self.setup, queries)

    def edits_since(self, fingerprint: dict[str, Any], witnesses: list[Any] | None) -> list[str]:
        return edits_since(self.setup, fingerprint, witnesses)

    def namesake(self, design: Any) -> Any:
        return self.program.designs.namesake(design)

    def draws(self, answers: Sequence[Told], count: int, rng: np.random.Generator) -> DataTree:
        if not self.weights.any():
            raise ValueError(RULED_OUT)
        program = self.program
        rows = resampled(self.weights, count, rng)
        groups: dict[str, Values] = {"posterior": rows_of(dict(self.sample.values), (rows[None],))}
        if not answers:
            return datatree(groups)
        groups["observed_data"] = observed = stacked(program, [answer for _, answer in answers])
        if (by_site := self._pointwise(answers, rows)) is not None:
            groups["log_likelihood"] = {name: by_site[name].T[None] for name in observed}
        groups["constant_data"] = _design_columns([program.designs.at(query) for query, _ in answers])
        tree = datatree(groups)
        along = "answers" if "answer" in observed else "answer"
        for group in groups.keys() - {"posterior"}:
            dataset = tree[group].to_dataset()
            parts = {name: dataset[name].rename({f"{name}_dim_0": along}) for name in dataset.data_vars}
            tree[group] = type(dataset)(parts, attrs=dataset.attrs)
        return tree

    def _pointwise(self, answers: Sequence[Told], rows: np.ndarray) -> Values | None:
        """By site, the log likelihoods of answers by some rows of the `values`; None if they are not known."""
        splits = [self.program.split(query) for query, _ in answers]
        observed = stacked(self.program, [answer for _, answer in answers])
        return self.program.over(_by_site, splits, observed, rows_of(self.values, rows), 8)


def _by_site(program: Program, design: Any, answer: Values, values: Values) -> Values:
    """For `Program.over`: the log likelihood of each site of the answer, under each of the ``values``."""
    densities = jax.vmap(lambda latents: dict(program.run(design, answer, latents)[0]))(values)
    return {name: densities[name] for name in answer}


def _design_columns(designs: list[Any]) -> dict[str, np.ndarray]:
    """An array for each field, which is text unless all its values are numbers of one shape."""
    names = dict.fromkeys(name for design in designs if isinstance(design, dict) for name in design)
    fields = {f"design_{name}": [design.get(name, np.nan) for design in designs] for name in names} or {
        "design": designs
    }

    def array(values: list[Any]) -> np.ndarray:
        try:
            return (
                np.array(values)
                if np.array(values).dtype.kind in "biuf"
                else np.array(list(map(str, values)))
            )
        except ValueError:
            return np.array(list(map(str, values)))

    return {name: array(values) for name, values in fields.items()}
