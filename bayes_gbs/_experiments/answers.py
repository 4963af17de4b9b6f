"""An answer as a user gives it, as the history keeps it, and as the model takes it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._experiments.batches import Form
from bayes_gbs._experiments.handlers import unmasked
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, first_row
from bayes_gbs._experiments.spelling import Fields, is_mapping, spelled
from bayes_gbs._math.information import Array
from bayes_gbs._support.text import listing, quoted


def parsed(program: Program, query: int | Unlisted, answer: Any) -> Hashable:
    """A number, nested tuples of them, or for several sites a mapping of those. A ValueError says what is wrong."""
    names = list(program.answers)
    if is_mapping(answer):
        given = dict(answer.items())
    elif len(names) == 1:
        given = {names[0]: answer}
    else:
        given = (
            dict(zip(names, answer, strict=True))
            if isinstance(answer, list | tuple) and len(answer) == len(names)
            else {}
        )
    if set(given) != set(names):
        raise ValueError(
            f"{quoted(answer)} is not an answer; give a mapping with a value for each of {listing(names)}"
        )
    values = {name: _as_site_value(name, given[name], like) for name, like in program.answers.items()}
    inside = first_row(program.over(_inside, [program.split(query)], None, (values, program.few)))
    for name in names:
        if not inside[name] and name not in program.shifting:
            raise ValueError(
                f"{quoted(given[name])} lies outside the support of {quoted(name)}; give a value that it can take"
            )
    return name_of_answer(program, values)


def name_of_answer(program: Program, values: Values) -> Hashable:
    """The answer as the history keeps it: one site's value, or `Fields` of several."""
    fields = Fields((name, spelled(np.asarray(values[name]))) for name in program.answers)
    return fields if len(fields) > 1 else next(iter(fields.values()))


def stacked(program: Program, answers: Sequence[Any]) -> Values:
    """Parsed answers as the model takes them, with a row for each."""
    several = len(program.answers) > 1
    return {
        name: np.array([answer[name] if several else answer for answer in answers], like.dtype).reshape(
            -1, *like.shape
        )
        for name, like in program.answers.items()
    }


@jax.enable_x64(True)
def check_design(program: Program, design: Any) -> None:
    """A ValueError unless the model accepts a design. JAX would read an index past the end as the last one."""

    def parameters(form: Form, leaves: Sequence[Array]) -> list[Array]:
        laws, usual = program.laws(design := form.rebuild(leaves)), program.laws(program.probes[0])
        if any(laws[name].shape() != usual[name].shape() for name in program.answers):
            raise ValueError("its answer has another shape there")
        return program.parameters(design)

    def indexing(form: Form, leaves: Sequence[Array]) -> checkify.Error:
        return checkify.checkify(partial(parameters, form), checkify.index_checks)(leaves)[0]

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        return program.compiled(function.__name__, lambda: program.batcher.compiled(function))

    # What the model also does at a design that it was given, it does on purpose.
    both = program.batcher.split(design), program.first
    try:
        undefined = [
            any(np.isnan(parameter).any() for parameter in compiled(parameters)(*split)) for split in both
        ]
    except (TypeError, ValueError, LookupError, AttributeError) as failure:
        raise ValueError(f"the model does not accept it ({quoted(failure, 200)})") from failure
    if undefined == [True, False]:
        raise ValueError("the model is undefined there")
    with suppress(IndexError):  # checkify itself fails on some batched updates of an array.
        if [compiled(indexing)(*split).get() is not None for split in both] == [True, False]:
            raise ValueError("the model indexes past the end of an array with it")


def _as_site_value(name: str, value: Any, like: np.ndarray) -> np.ndarray:
    """``value`` with the shape and type of ``like``, or a ValueError that says what the site takes."""
    try:
        array = np.array(value)
    except ValueError:  # It is ragged.
        array = np.array(None)
    array = array.reshape(like.shape) if array.size == like.size == 1 else array
    if array.dtype.kind not in "biuf" or array.shape != like.shape or not np.isfinite(array).all():
        wanted = f"finite numbers of shape {like.shape}" if like.shape else "a finite number"
        raise ValueError(
            f"{quoted(value)} is not an answer; {quoted(name)} takes {wanted}, or None for no answer at all"
        )
    with np.errstate(invalid="ignore"):
        cast = array.astype(like.dtype)
    if like.dtype.kind != "f" and (cast != array).any():
        raise ValueError(f"{quoted(value)} is not an answer; {quoted(name)} takes whole numbers")
    return cast


def _inside(program: Program, design: Any, _: Any, shared: tuple[Values, Values]) -> Values:
    """For `Program.over`: whether each site's answer lies in its support under any of a few draws."""
    answer, few = shared

    def one(values: Values) -> Values:
        trace = program.run(design, answer, values)[1]
        laws = {name: trace[name]["fn"] for name in answer}
        return {
            name: jnp.all(law.support(answer[name])) | (unmasked(law) is not law)
            for name, law in laws.items()
        }

    return {name: inside.any() for name, inside in jax.vmap(one)(few).items()}
