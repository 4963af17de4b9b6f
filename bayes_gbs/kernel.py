"""Transfer functions, bounds and base kernels for the kernel halfspace estimators."""

from bayes_gbs._kernel.kernels import RBF, Composed, Linear
from bayes_gbs._kernel.theory import erf, norm_bound, piecewise_linear, sample_size, sigmoid

__all__ = ["RBF", "Composed", "Linear", "erf", "norm_bound", "piecewise_linear", "sample_size", "sigmoid"]
