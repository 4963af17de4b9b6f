"""The constants of the models. Each NumPyro program and its fast path read them here, which needs no JAX."""

import numpy as np

# Tables.

#: How often "none of these" gives an answer that owes nothing to the rows.
STRANGENESS = 0.1
#: A rare state has this times the weight of a usual one, and an extreme this times the density of its range.
RARE = 0.2
#: The share of wrong answers that are near misses, for measurements and for ordered states.
NEAR_MISS = 0.5
#: A near miss lands on a state this much less often for each step further along the order.
FURTHER_STATE = 0.25
#: The share of wrong measurements that are "n/a", in a column that has such entries.
WRONGLY_INAPPLICABLE = 0.2
#: How often an answer with "probably" is a guess.
GUESSED = 0.5


def near_miss_scale(low: np.ndarray, high: np.ndarray, span: float) -> np.ndarray:
    """The mean distance of a near miss from a range, in steps. ``span`` is that of the whole column."""
    return np.maximum(np.maximum((high - low) / 4, 1), np.minimum(np.abs(low + high) / 20, span / 10))


# Cases.

#: Each label is counted this much more often than it was seen: Jeffreys' prior.
IMAGINED_CASES = 0.5
#: The least to which a forest's opinion lowers a label, as a share of its prior and before the fitted power.
LEAST_SUPPORT = 0.003

# Flaky bisection.

#: Failure rates, even in arcsin √rate: the scale on which a run resolves them equally well.
RATES = np.sin(np.linspace(0, np.pi / 2, 161)) ** 2
#: The bounds of the stretch of [0, 1] that each rate stands for.
RATE_BOUNDS = np.concatenate([[0], (RATES[1:] + RATES[:-1]) / 2, [1]])
#: That nothing changed; that old commits never fail; that new ones always do.
UNCHANGED, NEVER_BEFORE, ALWAYS_AFTER = 0.2, 0.3, 0.1
#: If nothing changed, the probability that the test always fails, and also that it never does.
STEADY = 0.2
#: The prior of the one rate if nothing changed.
CONSTANT_RATE = (1 - 2 * STEADY) * np.diff(RATE_BOUNDS) + STEADY * np.isin(RATES, RATES[[0, -1]])
#: The weights of the rate after a change, before they are cut to those high enough.
RATE_AFTER = np.append(np.full(len(RATES) - 1, (1 - ALWAYS_AFTER) / (len(RATES) - 1)), ALWAYS_AFTER)


def rate_before(least_difference: float) -> tuple[np.ndarray, np.ndarray]:
    """The prior of the rate before a change, and for each such rate the place of the lowest rate after."""
    least = RATES + np.where(RATES > 0, least_difference, least_difference / 2)
    lowest = np.searchsorted(RATES, least - 1e-12)
    before = np.where((lowest < len(RATES)) & (RATES > 0), 1 - RATES, 0)
    before *= (1 - NEVER_BEFORE) / before.sum()
    before[0] = NEVER_BEFORE
    return before, lowest


# Kernel halfspaces: log L is normal, and twice the flip rate is Beta(1, `NOISE_SHAPE`).

STEEPNESS_MEDIAN, STEEPNESS_SPREAD = 2.0, 0.75
NOISE_SHAPE = 4.0
