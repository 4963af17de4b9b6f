"""Checking each answer against the model as it comes.

Draw the latents from the posterior just after an answer. If the model is right, the answer is then like any other
that the model gives at those latents. So the chance of a less likely one is a uniform p-value, whatever came before
and however the design was chosen (Johnson, 2007). The check bets on small p-values. Under the model its wealth is a
supermartingale, so by Ville's inequality it seldom reaches `_ALARM`, however long the search goes on.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments.answers import stacked
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, rows_of
from bayes_gbs._experiments.spelling import spelled
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import keys
from bayes_gbs._support.text import quoted

#: A right model has at most 1 chance in this many of ever being called a misfit.
_ALARM = 200
#: A few answers can meet a precision before they can reach the alarm. So among the first `_EARLY`, a wealth above
#: this holds that stop back.
_SUSPICION, _EARLY = 2, 15
#: Each bet multiplies its stake by κ p^(κ - 1). A small κ finds a wild answer, and a large one many mild ones.
_KAPPAS = np.array([0.1, 0.25, 0.5, 0.75])
#: How many draws of the latents each simulate how many answers, or fewer if those hold over so many numbers.
_DRAWS, _REPLICAS, _MOST_NUMBERS = 8, 512, 2**18
_ROUNDING = 1e-9


class TailChances(NamedTuple):
    """By posterior draw: the chance of an answer less likely than the real one, and of one no likelier."""

    below: np.ndarray
    up_to: np.ndarray

    @classmethod
    def tabulated(cls, chances: np.ndarray, real: np.ndarray) -> TailChances:
        """The exact tails, from the chances as draws by answers and the ``real`` answer's chance under each draw."""
        limits = real[:, None] * (1 - _ROUNDING), real[:, None] * (1 + _ROUNDING)
        return cls(*((chances * (chances < limit)).sum(axis=1) for limit in limits))

    @classmethod
    def simulated(
        cls, program: Program, told: Told, values: Values, weights: np.ndarray, rng: np.random.Generator
    ) -> TailChances:
        """The tails as estimated from the answer's rank among replicas, under draws of the weighted ``values``."""
        size = sum(like.size for like in program.answers.values())
        count = int(np.clip(_MOST_NUMBERS // (_DRAWS * size), 64, _REPLICAS))
        shared = rows_of(values, resampled(weights, _DRAWS, rng)), keys(rng, _DRAWS, count)
        (real,), (replicas,) = program.over(
            _replicated, [program.split(told[0])], stacked(program, [told[1]]), shared
        )
        below, up_to = ((replicas < real[:, None] + side).sum(axis=1) for side in (-_ROUNDING, _ROUNDING))
        # A rank cannot say how wild an answer is that lies beyond all the replicas. Their tail is taken to go on
        # falling exponentially, at half of its last rate to be safe, but never below the answer's own chance.
        lowest = np.maximum(np.sort(replicas, axis=1)[:, :9], -1e9)
        scale = 2 * np.maximum((lowest[:, -1:] - lowest[:, :-1]).mean(axis=1), 1)
        beyond = np.exp(np.clip((real - lowest[:, 0]) / scale, -100, 0)) / (count + 1)
        if program.discrete.issuperset(program.answers):
            beyond = np.clip(np.exp(real), beyond, 1 / (count + 1))
        return cls(below / (count + 1), np.where(up_to > 0, (up_to + 1) / (count + 1), beyond))


@dataclass(frozen=True, eq=False)
class FitCheck:
    """The bets so far.

    Attributes
    ----------
    p_values
        One for each answer.
    wealth
        The wealth of the bet at each κ.
    failed
        Whether their mean has ever reached the alarm.
    """

    p_values: tuple[float, ...] = ()
    wealth: np.ndarray | float = 0.0
    failed: bool = False

    def after(self, tails: TailChances | None) -> FitCheck:
        """The bets after one more answer. ``tails`` is None for one that cannot be checked."""
        p_values = (*self.p_values, 1.0 if tails is None else float(tails.up_to.mean()))
        if tails is None or self.failed:
            return FitCheck(p_values, self.wealth, self.failed)
        low, high, n = tails.below[:, None], tails.up_to[:, None], len(p_values)
        # Ties are shared evenly, so a draw's factor is the mean of κ p^(κ - 1) between its two chances.
        factors = (high**_KAPPAS - low**_KAPPAS + 1e-300) / (high - low + 1e-300)
        # A share of the stake is kept for each later answer, since a model may go wrong late. The mean over the
        # draws is geometric, so that one stray draw cannot raise the alarm.
        wealth = (self.wealth + 1 / (n * (n + 1))) * np.exp(np.log(factors).mean(axis=0))
        return FitCheck(p_values, wealth, _total(wealth, n) >= _ALARM)

    @property
    def is_suspicious(self) -> bool:
        """Whether the answers are still few, and lean towards a misfit."""
        return len(self.p_values) < _EARLY and _total(self.wealth, len(self.p_values)) > _SUSPICION

    def complaint(self, program: Program, history: Sequence[tuple[Any, Any]]) -> str:
        """A note that names the (design, answer) pairs that fit worst, and says what to try."""
        order = np.argsort(self.p_values, kind="stable")[:3].tolist()
        worst = [place for place in order if self.p_values[place] < 0.05] or order[:1]
        named = "; ".join(
            f"answer {place + 1}, {_shown(history[place][1])} at {_shown(history[place][0])}"
            for place in sorted(worst)
        )
        wider = (
            "a NegativeBinomial2 or BetaBinomial for counts, or a lapse rate for choices"
            if program.discrete.issuperset(program.answers)
            else "an unknown noise scale, or a StudentT"
        )
        return (
            "The answers stray further than the model allows, so the estimates are too sure. "
            f"The least likely: {named}. Check those for slips, and the model's curve and priors; then try {wider}."
        )


def _total(wealth: np.ndarray | float, n_answers: int) -> float:
    """The mean wealth of the bets, with the stake that is kept for later answers. It starts at 1."""
    return float(np.mean(wealth)) + 1 / (n_answers + 1)


def _shown(value: Any) -> str:
    """A design or an answer, with its numbers to four digits."""
    return re.sub(r"\d+\.\d{4,}", lambda number: f"{float(number[0]):.4g}", quoted(spelled(value), 200))


def _replicated(
    program: Program, design: Any, answer: Values, shared: tuple[Values, Array]
) -> tuple[Array, Array]:
    """The log chance of the real answer under each draw, and those of fresh answers as draws by replicas."""

    def fresh(values: Values, key: Array) -> Array:
        return program.log_chance(design, program.simulated(design, key, values), values)

    real = jax.vmap(partial(program.log_chance, design, answer))(shared[0])
    return real, jax.vmap(jax.vmap(fresh, (None, 0)))(*shared)
