"""Layer 0: log space, quadrature, Gaussians, geometry and the constants of the priors, on bare arrays."""
