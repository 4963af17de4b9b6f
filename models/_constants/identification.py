"""The constants of the models of tables and of cases."""

import numpy as np

# Tables.

#: How often "none of these" draws a character from nowhere, and not from a row.
STRANGENESS = 0.1
#: The rates at which "none of these" may differ from the row that it resembles. Their weights are fitted to the table.
REDRAWN = (0.05, 0.15, 0.3, 0.6, 1.0)
#: How often a measurement that "none of these" takes from a row is off, in the way that a wrong answer is.
SHIFTED = 1 / 3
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
