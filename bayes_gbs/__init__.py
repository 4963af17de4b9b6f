"""Find the true hypothesis in the fewest noisy questions, and know how sure to be.

Names load on first use, so importing the package costs nothing.
"""

import lazy_loader as _lazy_loader

__version__ = "0.1.0"

# The stub beside this file lists everything public.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
