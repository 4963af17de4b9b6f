"""NumPyro's distributions, in working order whatever was imported before them."""

from importlib import import_module

import numpyro.distributions as dist

# If ArviZ 1.3 was imported before NumPyro, this attribute is missing, and `numpyro.factor` and NUTS fail for want
# of it. Otherwise it is there already.
vars(dist).setdefault("distribution", import_module("numpyro.distributions.distribution"))

__all__ = ["dist"]
