"""The NumPyro programs that define every likelihood in the package.

Each is a plain function that can be conditioned, traced and sampled. The searches use faster arithmetic, and
a test holds each of them to its program.
"""

from bayes_gbs.models._flaky_bisection import flaky_bisection
from bayes_gbs.models._kernel_halfspace import kernel_halfspace
from bayes_gbs.models._latent_labels import latent_labels
from bayes_gbs.models._noise_rates import noise_rates
from bayes_gbs.models._noisy_response import noisy_response
from bayes_gbs.models._table_response import case_response, table_response

__all__ = [
    "case_response",
    "flaky_bisection",
    "kernel_halfspace",
    "latent_labels",
    "noise_rates",
    "noisy_response",
    "table_response",
]
