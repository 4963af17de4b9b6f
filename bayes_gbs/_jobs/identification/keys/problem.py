"""From a key to the problem of identifying its taxa."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._finite.layout import Layout
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.keys.dependencies import with_voids
from bayes_gbs._jobs.identification.keys.key import Character, Key
from bayes_gbs._jobs.identification.keys.likelihood import KeyLikelihood
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.keys.posterior import KeyState
from bayes_gbs._jobs.identification.keys.states import StateColumn
from bayes_gbs._math.outsiders import outsider_prior
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing


def column_of(character: Character) -> Column:
    """A character's entries as distributions over its answers."""
    return NumericColumn(character) if character.states is None else StateColumn(character)


def key_problem(
    key: Key,
    *,
    noise: Any,
    none_of_these: float,
    repeat: bool,
    source: dict[str, Any] | None = None,
) -> Problem:
    """``source`` is the call that read the key, which a saved search records."""
    names, questions = (
        tuple(character.name for character in key.characters),
        [character.question for character in key.characters],
    )
    characters = with_voids(key.characters, column_of)
    columns = [column_of(character) for character in progress(characters, "preparing columns")]
    likelihood = KeyLikelihood(
        columns,
        questions,
        key.profiles,
        key.about,
        repeat=repeat,
        outsider=none_of_these > 0,
    )
    outsiders = outsider_prior(likelihood.rate_weights, len(key.taxa))
    layout = Layout(none_of_these=none_of_these, outsiders=outsiders, blank=likelihood.blank_rows())
    if key.groups is None:
        layout = replace(layout, target=likelihood.equal_rows())
    else:
        groups, target = key.groups
        layout = replace(
            layout, target=target, groups=groups, latents={"group": np.array(groups, object)[target]}
        )
    coarse = (
        f"{listing([names[query] for query in likelihood.coarse], 3)}: these have too many values to plan "
        "with exactly. A search uses them in full, but tree, check and simulate make them look weaker."
    )
    blank = f"No entry is known of {listing([key.taxa[row] for row in layout.blank])}, so a search never ends there."
    is_product = not (likelihood.has_forms or likelihood.has_memory)
    problem = Problem.from_likelihood(
        key.taxa,
        names,
        likelihood,
        layout,
        noise=noise,
        prior=key.weights,
        source=source,
        notes=(*key.notes, *([coarse] if likelihood.coarse else []), *([blank] if layout.blank else [])),
        belief_type=State if is_product else KeyState,
    )
    problem.masses  # noqa: B018  (Built now, so that the first question is as quick as the rest.)
    return problem
