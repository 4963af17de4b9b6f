"""The constants of the kernel halfspace and of the active learner."""

from typing import NamedTuple

# Kernel halfspaces: log L is normal, and twice the flip rate is Beta(1, `NOISE_SHAPE`).

STEEPNESS_MEDIAN, STEEPNESS_SPREAD = 2.0, 0.75
NOISE_SHAPE = 4.0


# The active learner: one of `POOL_KERNELS`, each as likely as the others.


class PoolKernel(NamedTuple):
    """A sum of kernels, by the weight of each, and the steepness that goes with it."""

    steepness: float
    #: The variance of a class's intercept. Among many classes a large one favours those that were seen first.
    offset: float = 0.25
    linear: float = 0.0
    #: The linear kernel, with each principal direction of the pool weighted by its variance.
    principal: float = 0.0
    quadratic: float = 0.0
    #: RBFs of the two `POOL_LENGTHS`.
    narrow: float = 0.0
    wide: float = 0.0
    graph: float = 0.0
    #: Linear in the squared distance from the pool's centre. With `linear`, its halfspaces are balls.
    radial: float = 0.0
    #: The variance of the weight of a standardised column that matters on its own.
    column: float = 0.0


POOL_LENGTHS = (0.5, 0.7)
POOL_KERNELS = (
    PoolKernel(8, offset=0.02, linear=0.4, narrow=0.4, column=0.3),
    PoolKernel(3, offset=0.02, linear=0.35, principal=0.35, graph=0.3),
    PoolKernel(8, offset=0.02, narrow=0.2, graph=0.8),
    PoolKernel(8, narrow=0.2, graph=0.8),
    PoolKernel(8, offset=1.0, wide=0.5, column=0.5),
    PoolKernel(8, quadratic=1.0),
    PoolKernel(8, linear=1.0, column=0.05),
    PoolKernel(8, offset=0.1, linear=0.8, principal=0.2),
    PoolKernel(8, linear=0.3, radial=0.7),
)
#: Twice the flip rate has this Beta distribution, whose peak at 0 allows for clean labels.
POOL_NOISE = (0.5, 2.0)
#: The variance of a column's own weight, as a share of `PoolKernel.column`: next to none, some, or all.
RELEVANCE_VARIANCES = (1e-4, 0.2, 1.0)
SHARPNESS_SPREAD = 0.5


def relevance_prior(n_columns: int) -> tuple[float, float, float]:
    """The chance of each of `RELEVANCE_VARIANCES`. About three columns get all, however many there are."""
    strong = min(3 / n_columns, 0.3)
    return 1 - 2.5 * strong, 1.5 * strong, strong


def sharpness_median(n_classes: int) -> float:
    """The prior median of the sharpness. A Gaussian posterior understates a lead, the more so with more classes."""
    return 1.1 * (n_classes / 2) ** 0.3


def sharpness_drift(n_labels: int) -> float:
    """The standard deviation of the log of the pool's sharpness, about that of the forecasts of so many labels."""
    return 2 / (10 + n_labels) ** 0.5
