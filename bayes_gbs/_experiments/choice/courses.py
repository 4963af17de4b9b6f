"""A sequence of designs as one design of a longer model, whose answer is all of theirs. It is scored like any other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._experiments.batches import Form, Traceable
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Compiling, Step, Values
from bayes_gbs._experiments.stepping import KEY
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key


class Schedule(NamedTuple):
    """By step: the place of its design's form, or -1 past the end; and for each form, the leaves of a design."""

    forms: Array
    leaves: Sequence[Sequence[Array]]


class Course(Compiling):
    """As much of a `Program` as scoring needs, for up to ``length`` designs of some ``forms``.

    A shorter sequence is padded, so that nothing compiles again as the budget runs down.
    """

    def __init__(self, program: Program, forms: dict[Form, Traceable], length: int) -> None:
        super().__init__()
        self.program, self._examples, self.length = program, forms, length
        self.batcher, self.stepped, self.continuous = program.batcher, program.stepped, program.continuous
        self.answers = {
            name: np.zeros((length, *like.shape), like.dtype) for name, like in program.answers.items()
        }
        self._form = Form(self, self._rebuilt)

    def split(self, designs: Sequence[Traceable], plans: Sequence[Sequence[int]]) -> list[Traceable]:
        """Each plan, a sequence of places among some designs, as one design."""
        places = np.array([[*plan, *[-1] * (self.length - len(plan))] for plan in plans])
        numbers = {form: number for number, form in enumerate(self._examples)}
        arrays = [np.array([*(numbers[design.form] for design in designs), -1])[places]]
        for form, example in self._examples.items():
            leaves = [(design if design.form == form else example).leaves for design in (*designs, example)]
            arrays += [np.array(column)[places] for column in zip(*leaves, strict=True)]
        return [Traceable(self._form, leaves) for leaves in zip(*arrays, strict=True)]

    def at(self, step: Schedule, function: Callable[[Any], Any]) -> Any:
        """What a function gives at the design of one step. Past the end, that is some design."""
        branches = [
            partial(lambda form, leaves: function(form.rebuild(leaves)), form, leaves)
            for form, leaves in zip(self._examples, step.leaves, strict=True)
        ]
        return jax.lax.switch(step.forms, branches)

    def simulated(self, design: Schedule, key: Array, values: Values) -> Values:
        def draw(design: Any, key: Array, values: Values) -> tuple[Values, Values]:
            answer = self.program.simulated(design, key, values)
            answer = {name: answer[name].astype(like.dtype) for name, like in self.program.answers.items()}
            return answer, answer

        return self._scan(design, draw, jax.random.bits(as_key(key), (self.length, 2), jnp.uint32), values)[0]

    def log_chance(self, design: Schedule, answers: Values, values: Values) -> Array:
        chances, last = self._scan(design, partial(_with_answer, self.program.log_chance), answers, values)
        return jnp.where(last.is_defined, chances.sum(), -jnp.inf)

    def log_chance_by_element(self, design: Schedule, answers: Values, values: Values) -> Array:
        by_element = partial(_with_answer, self.program.log_chance_by_element)
        return self._scan(design, by_element, answers, values)[0].ravel()

    def imagined(self, design: Schedule, values: Values) -> Step:
        """The last step after simulated answers, which `is_defined` if they all are."""
        answers = self.simulated(design, ~values[KEY], values)
        return self._scan(design, lambda _, answer, __: (answer, 0), answers, values)[1]

    def _scan(
        self, design: Schedule, each: Callable[..., Any], inputs: Any, values: Values
    ) -> tuple[Any, Step]:
        """The outputs of ``answer, output = each(design, input, values)`` by step, or 0 past the end; and the last."""
        program = self.program

        def run(now: Values, given: Any, design: Any) -> tuple[Any, Step]:
            answer, output = each(design, given, now)
            step = program.step(design, answer, now)
            return output, step._replace(sites=as_floats(program, step.sites))

        def body(last: Step, row: tuple[Schedule, Any, Array]) -> tuple[Step, Any]:
            step, given, number = row
            # Each step draws its per-trial latents from a key of its own.
            now = values | last.state | ({KEY: values[KEY].at[1].add(number)} if KEY in values else {})
            output, later = self.at(step, partial(run, now, given))
            later = later._replace(is_defined=later.is_defined & last.is_defined)
            keep = partial(jnp.where, step.forms >= 0)
            return jax.tree.map(keep, later, last), jax.tree.map(lambda part: keep(part, 0), output)

        rows = design, inputs, jnp.arange(self.length, dtype=jnp.uint32)
        last, outputs = jax.lax.scan(body, before_any_step(program, values), rows)
        return outputs, last

    def _rebuilt(self, leaves: Sequence[Array]) -> Schedule:
        rest = iter(leaves[1:])
        return Schedule(
            leaves[0], [[next(rest) for _ in example.leaves] for example in self._examples.values()]
        )


def course_of(program: Program, designs: Sequence[Traceable], length: int) -> Course:
    """The course for sequences of some designs, which keeps what it has compiled for any others of their forms."""
    forms = {split.form: split for split in (*program.batcher.splits, *designs)}
    return program.compiled((Course, *forms, length), lambda: Course(program, forms, length))


def before_any_step(program: Program, values: Values) -> Step:
    """What a loop over steps starts from."""
    known = program.inspections[0].derived
    sites = program.latents | {name: rows[0] for name, rows in known.items()}
    state = {name: values[name] for name in program.carried if name != KEY}
    return Step(jnp.zeros(()), jnp.array(True), state, as_floats(program, sites))


def as_floats(program: Program, sites: Values) -> Values:
    """The sites that may be targets, in one type whatever that of the design."""
    return {
        name: jnp.asarray(sites[name], float)
        for name in (*program.latents, *program.derived, *program.moving)
    }


def _with_answer(
    function: Callable[..., Any], design: Any, answer: Values, values: Values
) -> tuple[Values, Any]:
    return answer, function(design, answer, values)
