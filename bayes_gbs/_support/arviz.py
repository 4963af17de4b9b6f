"""ArviZ, imported after NumPyro.

ArviZ 1.3 leaves a lazy stand-in for NumPyro if it comes first. A later ``import numpyro.distributions`` then runs
that package twice, and ``numpyro.factor`` fails in the user's own models.
"""

import numpyro  # noqa: F401

# isort: split
import arviz_base
import arviz_stats

__all__ = ["arviz_base", "arviz_stats"]
