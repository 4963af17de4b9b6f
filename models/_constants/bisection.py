"""The constants of the models of flaky runs and of noisy numbers."""

from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array, namespace

# Flaky bisection.

#: Failure rates, even in arcsin √rate: the scale on which a run resolves them equally well.
RATES = np.sin(np.linspace(0, np.pi / 2, 161)) ** 2
#: The bounds of the stretch of [0, 1] that each rate stands for.
RATE_BOUNDS = np.concatenate([[0], (RATES[1:] + RATES[:-1]) / 2, [1]])
#: The prior chance that nothing changed.
UNCHANGED = 0.2
#: If nothing changed, the probability that the test always fails, and also that it never does.
STEADY = 0.2
#: A rise counts if it is the least difference, or if it multiplies the rate by the first of these and is at least the
#: second's share of that difference.
LEAST_RATIO, RAREST = 3, 0.03
_NEVER, _ALWAYS, _WIDTHS = np.equal(RATES, 0), np.equal(RATES, 1), np.diff(RATE_BOUNDS)


def _summing_to_one(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


#: The rates of most real flaky tests: log-normal, around the median of the 811 that Alshammari and others reran.
_RARE = _summing_to_one(
    np.append(0, np.exp(-0.5 * (np.log(RATES[1:] / 0.008) / 1.3) ** 2) / RATES[1:] * _WIDTHS[1:])
)


def constant_rate(rare: float) -> np.ndarray:
    """The prior of the one rate if nothing changed, where it is that of a real flaky test with the chance ``rare``."""
    return (1 - 2 * STEADY - rare) * _WIDTHS + rare * _RARE + STEADY * (_NEVER | _ALWAYS)


def rate_after(always: float, rare: float, lean: float) -> np.ndarray:
    """The weights of the rate after a change, before they are cut to those high enough.

    It is 1, or that of a real flaky test, or else near Beta(1/2 + ``lean``, 1/2).
    """
    return always * _ALWAYS + rare * _RARE + (1 - always - rare) * _summing_to_one(RATES**lean * ~_ALWAYS)


def lowest_after(least_rise: np.ndarray) -> np.ndarray:
    """For each rate before a change, the place of the lowest rate after."""
    return np.searchsorted(RATES, RATES + least_rise - 1e-12)


def rate_before(never: float, weights: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """The prior of the rate before a change: 0, or else by its weight among those that leave room for a rise."""
    return never * _NEVER + (1 - never) * _summing_to_one(weights * (lowest < len(RATES)) * ~_NEVER)


#: A regression is often in plain sight, so only this share of the prior goes to the rare rates of flaky tests at large.
RARE = 0.15
CONSTANT_RATE, _AFTER = constant_rate(RARE), rate_after(always=0.22, rare=RARE, lean=0.8)
#: A test that its users call good mostly fails seldom, and now and then at any rate.
_NEVER_BEFORE = 0.33
_BEFORE = 0.8 * _summing_to_one(RATES**0.1 * (1 - RATES) ** 7) + 0.2 * _summing_to_one(1 - RATES)
#: A test whose rate varies from commit to commit is seldom wholly sound on the good side.
_NEVER_BEFORE_UNEVEN, _BEFORE_UNEVEN = 0.15, RATES**0.75 * (1 - RATES) ** 12

#: The ways in which runs may behave, as `chance_of_failing` and `remembered` read them, and their prior weights.
#: Runs are independent; or come in one of four sorts of burst; or, last, are independent at uneven rates.
PERSISTENCE, MEMORY, CONTAGIOUS, REGIMES = np.array(
    [
        (0, 0, 0, 0.57),
        (0.7, 0, 0, 0.025),
        (0.9, 0, 0, 0.025),
        (0.75, 0.5, 0, 0.025),
        (0.85, 0.15, 1, 0.025),
        (0, 0, 0, 0.33),
    ]
).T
UNEVEN = len(REGIMES) - 1
#: Under uneven rates, the standard deviation of a commit's log odds of failing on the side that fails less.
LOW_SPREAD = 0.6
#: On the other side, the second shape of the beta distribution that places a commit's rate among those high enough.
HIGH_SHAPE = 1.5
#: They begin at this multiple of the low rate, kept between this share of the least difference and all of it above the
#: low rate. The two sides overlap, so that a commit in between is left in doubt and not given to the nearer one.
HIGH_RATIO, HIGH_LEAST = 1.6, 0.7
#: The chance that a hint at the rates is about right, and how far off it then is, as an SD in arcsin √rate.
HINT_RIGHT, HINT_SPREAD = 0.72, 0.1
#: The chance that a right hint of never or always is true to the letter. Often it means only that few runs were seen.
HINT_LITERAL, HINT_SPREAD_AT_ENDS = 0.65, 0.2


def near_rate(rate: float) -> np.ndarray:
    """The prior of a rate that a right hint gives."""
    spread, literal = (HINT_SPREAD_AT_ENDS, HINT_LITERAL) if rate in (0, 1) else (HINT_SPREAD, 0)
    weights = np.exp(-0.5 * ((np.arcsin(np.sqrt(RATES)) - np.arcsin(np.sqrt(rate))) / spread) ** 2)
    return (1 - literal) * _summing_to_one(weights) + literal * np.equal(RATES, rate)


#: A search in one direction allows for a change in the other, which it counts with "nothing changed".
OPPOSITE = 0.04
#: For each direction of search, the prior probability of a rise and that of a fall.
DIRECTIONS = {
    "up": (1 - UNCHANGED, OPPOSITE),
    "down": (OPPOSITE, 1 - UNCHANGED),
    "either": ((1 - UNCHANGED) / 2, (1 - UNCHANGED) / 2),
}
#: The prior chance that one side of the culprit holds another change.
SECOND_CHANGE = 0.05


def is_sought(falls: Array, direction: str) -> Array:
    """Whether a search in ``direction`` blames a change that ``falls`` or rises."""
    return (falls == (direction == "down")) | (direction == "either")


class RatePairs(NamedTuple):
    """One part of the prior of the two rates. The high rate's weights are cut below the low one's ``lowest``."""

    weight: float
    #: Whether the high rate is the one before the change.
    falls: bool
    #: For each regime.
    low: np.ndarray
    high: np.ndarray
    lowest: np.ndarray
    regimes: np.ndarray


def rate_pairs(least_difference: float, direction: str, hint: tuple[float, float] | None) -> list[RatePairs]:
    """The prior of a change and its rates. A fall is a rise read backwards; a hint's part comes last."""
    lowest = lowest_after(np.clip((LEAST_RATIO - 1) * RATES, RAREST * least_difference, least_difference))
    uneven = rate_before(_NEVER_BEFORE_UNEVEN, _BEFORE_UNEVEN, lowest)
    low, high = np.array([*[rate_before(_NEVER_BEFORE, _BEFORE, lowest)] * UNEVEN, uneven]), _AFTER
    doubt = 1 if hint is None else 1 - HINT_RIGHT
    parts = [
        RatePairs(weight * (doubt if is_sought(falls, direction) else 1), falls, low, high, lowest, REGIMES)
        for falls, weight in zip((False, True), DIRECTIONS[direction], strict=True)
    ]
    if hint is not None:
        # A hint says itself how small the difference may be, and that each side has one rate.
        even = np.array([REGIMES[0] + REGIMES[UNEVEN], *REGIMES[1:UNEVEN], 0])
        lowest = np.arange(len(RATES)) + 1
        low, high = near_rate(min(hint)), near_rate(max(hint))
        low = np.tile(_summing_to_one(low * ~_ALWAYS), (len(REGIMES), 1))
        weight = HINT_RIGHT * (1 - UNCHANGED)
        parts.append(RatePairs(weight, hint[0] > hint[1], low, high, lowest, even))
    return parts


def own_low_rate(low: Array, offset: Array) -> Array:
    """The uneven rate of a commit on the side that fails less, for a standard normal ``offset``."""
    raised = low * namespace(offset).exp(LOW_SPREAD * offset)
    return raised / (raised + (1 - low))


def own_high_rate(low: Array, least_difference: float, share: Array) -> Array:
    """The uneven rate of a commit on the side that fails more, for a ``share`` that is Beta(1, `HIGH_SHAPE`)."""
    xp = namespace(share)
    least = xp.clip(HIGH_RATIO * low, HIGH_LEAST * least_difference, low + least_difference)
    return 1 - (1 - share) * xp.maximum(1 - least, 0)


def chance_of_failing(rate: Array, recent: Array, persistence: Array, contagious: Array) -> Array:
    """With the chance ``persistence`` a run copies a recent one, whatever the commit; else it fails at its ``rate``.

    ``recent`` is the chance that the copied run failed. Where failures are ``contagious``, a pass is not copied.
    """
    return persistence * recent + rate * (1 - persistence * (contagious * recent + 1 - contagious))


def remembered(recent: Array, failed: Array, memory: Array) -> Array:
    """``recent`` after one more run. Each run further back is copied ``memory`` times as often."""
    return memory * recent + (1 - memory) * failed


# Bisection by numbers. All sizes are in standard deviations of an ordinary run.

#: The size of a change is a mixture of normals with these means, each with a standard deviation of `SHIFT_SPREAD`
#: times its mean, and these weights.
SHIFT_MEANS, SHIFTS = np.array(
    [(0.9, 0.15), (1.6, 0.15), (3, 0.2), (6, 0.2), (14, 0.12), (45, 0.08), (180, 0.05), (720, 0.05)]
).T
SHIFT_SPREAD = 0.27
#: A run's noise is ordinary, or that of a stall: its standard deviations, and their weights.
TAIL_SCALES, TAILS = np.array([(1, 0.93), (4, 0.03), (16, 0.025), (128, 0.01), (1e4, 0.004), (1e7, 0.001)]).T
#: The machine's level is steady or takes a random walk: the size of a step, the chance of a jump, the weight.
DRIFT_STEPS, JUMP_CHANCES, DRIFTS = np.array([(0, 0, 0.8), (0.1, 0.01, 0.1), (0.5, 0.02, 0.1)]).T
JUMP = 10.0
# What may happen at a run: each sort of noise, and last a jump with ordinary noise. Rows are the ways of drifting.
NOISE_VARIANCES = np.append(TAIL_SCALES, 1) ** 2
STEP_VARIANCES = DRIFT_STEPS[:, None] ** 2 + np.append(0 * TAILS, JUMP**2)
EVENTS = np.column_stack([(1 - JUMP_CHANCES)[:, None] * TAILS, JUMP_CHANCES])


def shift_prior(direction: str) -> np.ndarray:
    """The prior of a change and its size: the means, variances and weights of its normal parts."""
    means = np.append(SHIFT_MEANS, -SHIFT_MEANS)
    return np.array([means, (SHIFT_SPREAD * means) ** 2, np.outer(DIRECTIONS[direction], SHIFTS).ravel()])


def rounding_squares(n_numbers: Array, resolution: Array) -> Array:
    """What uniform rounding adds to the squared residuals. Without it, equal numbers would make the noise 0."""
    return n_numbers * resolution**2 / 12
