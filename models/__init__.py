"""The NumPyro programs that define every likelihood in the package.

Each is a plain function that can be conditioned, traced and sampled. The searches use faster arithmetic, and
a test holds each of them to its program.

Each also runs under NumPyro's enumeration (``config_enumerate``, ``infer_discrete``), and under NUTS with its
discrete sites summed out, on its own or inside a model that samples its arguments. Both need funsor. A
deterministic site is left out of a run that sums out what it depends on, since it has no one value there.
NumPyro numbers the values of a site that it enumerates, so answers that it draws that way have 0 for −1.
"""

from bayes_gbs.models._case_forest import case_forest
from bayes_gbs.models._flaky_bisection import flaky_bisection, flaky_runs
from bayes_gbs.models._kernel_halfspace import kernel_halfspace
from bayes_gbs.models._latent_labels import latent_labels
from bayes_gbs.models._measurement_response import measurement_response
from bayes_gbs.models._noise_rates import noise_rates
from bayes_gbs.models._noisy_response import noisy_response
from bayes_gbs.models._pool_halfspace import forecast_sharpness, pool_halfspace
from bayes_gbs.models._shifted_numbers import shifted_numbers
from bayes_gbs.models._table_response import case_response, table_response

__all__ = [
    "case_forest",
    "case_response",
    "flaky_bisection",
    "flaky_runs",
    "forecast_sharpness",
    "kernel_halfspace",
    "latent_labels",
    "measurement_response",
    "noise_rates",
    "noisy_response",
    "pool_halfspace",
    "shifted_numbers",
    "table_response",
]
