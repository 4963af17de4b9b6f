"""Log space, quadrature, Gaussians and geometry, on bare arrays."""
