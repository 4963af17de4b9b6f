"""Transfer functions, bounds and base kernels for the kernel halfspace estimators."""

from bayes_gbs._jobs.kernel.kernels import RBF, Composed, Linear
from bayes_gbs._jobs.kernel.theory import erf, norm_bound, piecewise_linear, sample_size, sigmoid

__all__ = ["RBF", "Composed", "Linear", "erf", "norm_bound", "piecewise_linear", "sample_size", "sigmoid"]
