"""Designs of which some parts are seen and not chosen, such as a patient's age."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._experiments.spelling import Vector, is_mapping, plain, spelled
from bayes_gbs._support.text import listing, quoted

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief


def with_given(belief: ModelBelief, given: Any) -> ModelBelief:
    """The belief from which only designs with some ``given`` parts can be chosen.

    Those are the listed designs that have them. If none has, they are put into every design.
    """
    designs = belief.designs
    parts = _checked(belief, given)
    if (listed := belief.listed_queries) is None:
        return belief.offering(designs.fixing(parts), None)
    if matching := {place for place, design in enumerate(designs.given) if _has(design, parts)}:
        return belief.closing(set(range(len(designs.given))) - matching)
    changed = (Unlisted(spelled(designs.at(query) | parts, Vector)) for query in listed)
    spent = set() if belief.repeatable else {query for query, _ in belief.told}
    return belief.offering(designs, dict.fromkeys(query for query in changed if query not in spent))


def _checked(belief: ModelBelief, given: Any) -> dict[Any, Any]:
    """The parts as the model takes them."""
    like = belief.designs.pool[0]
    if not is_mapping(like):
        raise ValueError(
            "given= needs designs with named parts, such as {'dose': dist.Uniform(0, 10), 'age': dist.Uniform(18, 90)}"
        )
    parts = dict(given.items()) if is_mapping(given) else {}
    if not parts or not parts.keys() <= like.keys():
        raise ValueError(
            f"given must map some of {listing(list(like))} to their values, not be {quoted(given)}"
        )
    design = belief.designs.at(belief.index(like | parts))
    return {name: design[name] for name in parts}


def _has(design: Mapping[Any, Any], parts: Mapping[Any, Any]) -> bool:
    return all(plain(spelled(design[name])) == plain(spelled(value)) for name, value in parts.items())
