"""Looking for a mode that the particles have lost, before a search stops on their small SD.

Particles cannot show what they lack. So the posterior is worked out twice more, and the stop needs both to agree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.parametric import LostMode
from bayes_gbs._core.sample import Sample
from bayes_gbs._experiments import smc
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._inference.particles import Particles
from bayes_gbs._math.information import normalised

#: Another run agrees if its root mean square distance from the estimate is within this many times the precision.
_AGREEMENT = 1.5
#: Scouts whose mean log density is lower by more than this are themselves stuck in a poor mode.
_POORER = 3.0


class SecondRuns:
    """A repeat of the search's own sequence with other random numbers, and `smc.scouted` particles."""

    def __init__(
        self, setup: Setup, particles: Particles, told: Sequence[Told], rng: np.random.Generator
    ) -> None:
        repeat, scouts = (
            run(setup.coordinates, setup.particles, told, rng) for run in (smc.replayed, smc.scouted)
        )
        self._repeat, self._scouts = (
            setup.program.sample(run.values, _weights(run)) for run in (repeat, scouts)
        )
        self._scouts_fit = _mean_log_density(scouts) > _mean_log_density(particles) - _POORER

    def lost_mode(self, sample: Sample, precision: Mapping[str, float]) -> LostMode | None:
        """What is wrong, if either run lies further from the ``sample`` than a precision allows."""
        if self._scouts_fit and (rival := _disagreement(sample, self._scouts, precision)):
            return LostMode(
                f"The particles have lost a mode: {rival} fits the answers at least as well. "
                "Reanalyse them with more particles, a grid or a narrower prior.",
                is_final=True,
            )
        return unlike_repeat(sample, self._repeat, precision)


def unlike_repeat(sample: Sample, repeat: Sample, precision: Mapping[str, float]) -> LostMode | None:
    """What is wrong, if a repeat of the same sequence lies further from the ``sample`` than a precision allows."""
    if rival := _disagreement(sample, repeat, precision):
        return LostMode(
            f"The particles may have lost a mode: a second run gives {rival}. "
            "The precision does not count as met until two runs agree; more particles help.",
            is_final=False,
        )
    return None


def _disagreement(sample: Sample, other: Sample, precision: Mapping[str, float]) -> str | None:
    """The first estimate of the ``other`` that is too far from the sample's, as text."""
    for name, sd in precision.items() if other.weights.any() else ():
        for column, ours, theirs in zip(
            other.select([name]), *(run.estimates(names=[name]) for run in (sample, other)), strict=True
        ):
            gap = theirs.mean - column.nearest(np.float64(ours.mean), other.weights)
            if np.hypot(gap, theirs.sd) > _AGREEMENT * sd:
                return str(theirs)
    return None


def _weights(particles: Particles) -> np.ndarray:
    return np.exp(normalised(particles.log_weights))


def _mean_log_density(particles: Particles) -> float:
    weights = _weights(particles)
    return float(weights[weights > 0] @ particles.log_density[weights > 0]) if weights.any() else -np.inf
