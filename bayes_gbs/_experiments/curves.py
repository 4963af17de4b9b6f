"""What a model says of designs that differ in one number."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments.answers import stacked
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.designs import is_numeric
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, rows_of
from bayes_gbs._math.information import Array
from bayes_gbs._support.text import listing, quoted

_POINTS, _DRAWS = 128, 1000


class Curve(NamedTuple):
    """``heights`` is the points ``x`` by posterior draws. ``data`` holds the x and y of the answers along it."""

    along: str
    site: str
    x: np.ndarray
    heights: np.ndarray
    data: np.ndarray


def curve(belief: ModelBelief, answers: Sequence[Told], site: str | None, along: Any, at: Any) -> Curve:
    """The mean of an answer, or a deterministic site. The design's other numbers are as in ``at``."""
    program, designs = belief.program, belief.program.designs
    site = next(iter(program.answers)) if site is None else site
    if site not in (known := list(dict.fromkeys([*program.answers, *program.curves, *program.moving]))):
        raise ValueError(f"site must be one that changes with the design, {listing(known)}")
    if not belief.weights.any():
        raise ValueError(RULED_OUT)
    if at is not None:
        base = designs.at(belief.index(at))
    else:
        base = designs.at(answers[-1][0]) if answers else designs.pool[0]
    numeric = [key for key, value in _fields(base).items() if is_numeric(value) and not np.ndim(value)]
    along = numeric[0] if along is None and len(numeric) == 1 else along
    if along not in numeric:
        raise ValueError(
            f"along must name the number of the design to vary, one of {listing(numeric) or 'none'}, "
            f"not {quoted(along)}"
        )
    asked = [designs.at(query) for query, _ in answers]
    x = np.unique([_fields(design)[along] for design in (*designs.pool, *asked)])
    x = np.linspace(x[0], x[-1], _POINTS) if x.dtype.kind == "f" else x[:: -(-len(x) // _POINTS)]
    splits = [program.batcher.split(_with(base, along, value)) for value in x]
    values = rows_of(belief.values, resampled(belief.weights, _DRAWS, np.random.default_rng(0)))
    try:
        heights = program.over(
            program.compiled(("curve", site), lambda: partial(_height, site)), splits, None, values, 32
        )
    except NotImplementedError:
        heights = np.full(1, np.nan)
    if heights.ndim != 2 or np.isnan(heights).all():
        raise ValueError(
            f"{quoted(site)} is not one number with a mean; name as site a numpyro.deterministic that is"
        )
    on_curve = [
        i
        for i, design in enumerate(asked)
        if all(
            np.array_equal(value, _fields(design)[key])
            for key, value in _fields(base).items()
            if key != along
        )
    ]
    # With a state, the curve is that of the next step, and the earlier answers do not lie along it.
    observed = None if belief.is_ordered else stacked(program, [answer for _, answer in answers]).get(site)
    data = [(_fields(asked[i])[along], observed[i]) for i in on_curve] if observed is not None else []
    return Curve(
        "design" if along == "" else along if isinstance(along, str) else f"design[{along}]",
        site,
        x,
        heights,
        np.reshape(data, (-1, 2)),
    )


def _height(site: str, program: Program, design: Any, _: Any, values: Values) -> Array:
    def one(latents: Values) -> Array:
        found = program.run(design, program.answers, latents)[1][site]
        height = jnp.squeeze(found["fn"].mean if site in program.answers else found["value"]).astype(float)
        return jnp.where(program.step(design, program.answers, latents).is_defined, height, jnp.nan)

    return jax.vmap(one)(values)


def _fields(design: Any) -> dict[Hashable, Any]:
    """The parts of a design by name or place; a single number is under ""."""
    if isinstance(design, dict):
        return design
    return dict(enumerate(design)) if isinstance(design, list | tuple) or np.ndim(design) else {"": design}


def _with(design: Any, key: Hashable, value: Any) -> Any:
    """A copy of a design in which one of its `_fields` has another value."""
    if isinstance(design, dict):
        return design | {key: value}
    if key == "":
        return value
    parts = [value if place == key else part for place, part in enumerate(design)]
    if hasattr(design, "shape"):
        return np.array(parts)
    return type(design)(*parts) if hasattr(design, "_fields") else type(design)(parts)
