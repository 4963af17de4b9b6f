"""A density through draws, so that particles can take those for their prior and still move."""

from __future__ import annotations

import numpy as np
import numpyro.distributions as dist
from scipy.special import ndtri, stdtrit

_MOST_COMPONENTS = 8


def smoothed(points: np.ndarray) -> dist.Distribution:
    """A Gaussian mixture with as many components as BIC allows, each widened as its draws are few."""
    from sklearn.mixture import GaussianMixture

    n, d = points.shape
    centre = points.mean(axis=0)
    scale = points.std(axis=0)
    if len(np.unique(points, axis=0)) < d + 2 or not scale.all():
        raise ValueError(
            f"particles need at least {d + 2} distinct draws to smooth, in which every element varies; "
            "give more, or give a prior="
        )
    standard = (points - centre) / scale
    counts = range(1, int(np.clip(n // (20 * (d + 1)), 1, _MOST_COMPONENTS)) + 1)
    fits = (
        GaussianMixture(count, reg_covar=1e-5, max_iter=1000, random_state=0).fit(standard)
        for count in counts
    )
    best = min(fits, key=lambda fit: fit.bic(standard))
    sizes = np.maximum(n * best.weights_, d + 2)
    shapes = best.covariances_ * np.outer(scale, scale) * ((sizes + 1) / (sizes - d))[:, None, None]
    roots = np.linalg.cholesky(shapes) * widening(sizes - d)[:, None, None]
    components = dist.MultivariateNormal(centre + scale * best.means_, scale_tril=roots)
    return dist.MixtureSameFamily(dist.Categorical(best.weights_), components)


def widening(degrees: np.ndarray | int) -> np.ndarray:
    """The factor that gives a Gaussian the 95% interval of Student's t, whose exponential would have no mean."""
    return stdtrit(degrees, 0.975) / ndtri(0.975)
