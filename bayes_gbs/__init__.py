"""Find the true hypothesis in the fewest noisy questions, and know how sure to be.

Everything public is listed in ``__all__``. Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bayes_gbs._search.result import Result as Result

_HOMES = {
    "ActiveLearner": "_jobs.kernel.active",
    "BayesianKernelHalfspace": "_jobs.kernel.bayesian",
    "Bisection": "_jobs.bisection.bisection",
    "Certificate": "_search.certificate",
    "KernelHalfspaceClassifier": "_jobs.kernel.classifier",
    "ModelSelection": "_jobs.selection.selection",
    "Problem": "_problems.problem",
    "Result": "_search.result",
    "Search": "_search.search",
    "certify": "_search.certificate",
    "compare_priors": "diagnostics._compare",
    "from_numpyro": "_jobs.user_model",
    "load": "_load",
    "neighbor_graph": "_problems.graph",
    "read_cases": "_jobs.cases.read",
    "read_table": "_problems.table",
    "simulate": "_jobs.simulation.simulate",
}
_MODULES = (
    "algorithms",
    "bounds",
    "diagnostics",
    "examples",
    "families",
    "kernel",
    "models",
    "oracles",
    "plots",
    "policies",
)

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return _import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
