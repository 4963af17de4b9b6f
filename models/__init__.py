"""The NumPyro programs that define every likelihood in the package.

Each is a plain function that can be conditioned, traced and sampled. The searches use faster arithmetic, and
a test holds each of them to its program.

Each also runs under NumPyro's enumeration (``config_enumerate``, ``infer_discrete``), and under NUTS with its
discrete sites summed out, on its own or inside a model that samples its arguments. Both need funsor. A
deterministic site is left out of a run that sums out what it depends on, since it has no one value there.
NumPyro numbers the values of a site that it enumerates, so answers that it draws that way have 0 for −1.
"""

import lazy_loader as _lazy_loader

# The programs need JAX and their constants do not, so the names in the stub beside this file load on first use.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
