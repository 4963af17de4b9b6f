"""What every belief about a user's model shares, whether it is tabulated or not."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np

from bayes_gbs._core.belief import Told, Unlisted, name_of
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.sample import Sample, resampled
from bayes_gbs._programs import doubts
from bayes_gbs._programs.answers import check_design, stacked
from bayes_gbs._programs.optimising import in_space
from bayes_gbs._programs.program import Program
from bayes_gbs._programs.runs import Values, rows_of
from bayes_gbs._programs.setup import Setup
from bayes_gbs._programs.spelling import as_json, plain
from bayes_gbs._support.datatree import datatree
from bayes_gbs._support.packing import names_digest
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    from xarray import DataTree


class ModelBelief(Parametric):
    """Its values are the setup's rows, unless a subclass moves them."""

    problem: Any
    #: How the arrays in a design are spelled.
    array: ClassVar[type]

    @property
    @abstractmethod
    def weights(self) -> np.ndarray:
        """Of the `values`; all 0 if none fits."""

    @property
    def setup(self) -> Setup:
        return self.problem.setup

    @property
    def program(self) -> Program:
        return self.setup.program

    @property
    def values(self) -> Values:
        """The latents, as the model is run at them."""
        assert self.setup.rows is not None
        return self.setup.rows.values

    @property
    def sample(self) -> Sample:
        return Sample(
            self.setup.values, self.weights, self.program.discrete, self.setup.stretches, fixed=True
        )

    @property
    def targets(self) -> tuple[str, ...]:
        return self.setup.targets

    @property
    def is_continuous(self) -> bool:
        return not self.program.discrete.issuperset(self.targets)

    @property
    def collapse(self) -> str | None:
        return doubts.of_draws(self.setup.sources.n_draws, self.weights)

    @property
    def notes(self) -> tuple[str, ...]:
        setup, collapse = self.setup, self.collapse
        prior = None if setup.rows is None else setup.row_prior
        return (
            *([collapse] if collapse else []),
            *doubts.of_grid(setup.program, setup.sources, prior, self.sample),
        )

    def index(self, query: Any) -> Any:
        place = (designs := self.program.designs).find(query, self.array)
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

    def written(self, query: Any, answer: Any) -> dict[str, Any]:
        try:
            return {"design": as_json(name_of(self, query)), "answer": as_json(answer)}
        except TypeError as error:
            if isinstance(query, Unlisted):
                raise ValueError(
                    f"the design {quoted(query.name)} cannot be saved: {error}; list it"
                ) from None
            return {"index": query, "answer": as_json(answer)}

    def fingerprint(self) -> dict[str, Any]:
        return self.setup.fingerprint

    def lists_as_saved(self, settings: dict[str, Any]) -> bool:
        """Whether a file that names designs by their places meant this list."""
        if "model" in settings:
            return False  # Nothing tells such designs apart.
        return names_digest(list(map(plain, self.queries))) == settings["problem"]["fingerprint"]["queries"]

    def draws(self, answers: Sequence[Told], count: int, rng: np.random.Generator) -> DataTree:
        if not self.weights.any():
            raise ValueError(RULED_OUT)
        program, rows = self.program, resampled(self.weights, count, rng)
        groups: dict[str, Any] = {"posterior": rows_of(dict(self.sample.values), (rows[None],))}
        if not answers:
            return datatree(groups)
        splits, observed = (
            [program.split(query) for query, _ in answers],
            stacked(program, [a for _, a in answers]),
        )
        each = program.over(_by_site, splits, observed, rows_of(self.values, rows), 8)
        groups |= {
            "observed_data": observed,
            "log_likelihood": {name: each[name].T[None] for name in observed},
        }
        groups["constant_data"] = _tabled([program.designs.at(query) for query, _ in answers])
        tree = datatree(groups)
        along = "answers" if "answer" in observed else "answer"
        for group in ("observed_data", "log_likelihood", "constant_data"):
            own = tree[group].to_dataset()
            parts = {name: own[name].rename({f"{name}_dim_0": along}) for name in own.data_vars}
            tree[group] = type(own)(parts, attrs=own.attrs)
        return tree


def _by_site(program: Program, design: Any, answer: Values, values: Values) -> Values:
    densities = jax.vmap(lambda own: dict(program.run(design, answer, own)[0]))(values)
    return {name: densities[name] for name in answer}


def _tabled(designs: list[Any]) -> dict[str, np.ndarray]:
    """An array for each field, which is text unless all its values are numbers of one shape."""
    names = dict.fromkeys(name for own in designs if isinstance(own, dict) for name in own)
    fields = {f"design_{name}": [own.get(name, np.nan) for own in designs] for name in names} or {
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
