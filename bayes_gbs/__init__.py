"""Find the true hypothesis in the fewest noisy questions, and know how sure to be.

Everything public is listed in ``__all__``. Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:  # For editors and type checkers; a test keeps this in step with the tables below.
    from bayes_gbs import algorithms as algorithms
    from bayes_gbs import bounds as bounds
    from bayes_gbs import diagnostics as diagnostics
    from bayes_gbs import examples as examples
    from bayes_gbs import families as families
    from bayes_gbs import kernel as kernel
    from bayes_gbs import models as models
    from bayes_gbs import oracles as oracles
    from bayes_gbs import plots as plots
    from bayes_gbs import policies as policies
    from bayes_gbs._jobs.bisection.bisection import Bisection as Bisection
    from bayes_gbs._jobs.cases.read import read_cases as read_cases
    from bayes_gbs._jobs.kernel.active import ActiveLearner as ActiveLearner
    from bayes_gbs._jobs.kernel.bayesian import BayesianKernelHalfspace as BayesianKernelHalfspace
    from bayes_gbs._jobs.kernel.classifier import KernelHalfspaceClassifier as KernelHalfspaceClassifier
    from bayes_gbs._jobs.selection.selection import ModelSelection as ModelSelection
    from bayes_gbs._jobs.simulation.simulate import simulate as simulate
    from bayes_gbs._jobs.user_model import from_numpyro as from_numpyro
    from bayes_gbs._load import load as load
    from bayes_gbs._problems.graph import neighbor_graph as neighbor_graph
    from bayes_gbs._problems.problem import Problem as Problem
    from bayes_gbs._problems.table import read_table as read_table
    from bayes_gbs._search.certificate import Certificate as Certificate
    from bayes_gbs._search.certificate import certify as certify
    from bayes_gbs._search.result import Result as Result
    from bayes_gbs._search.search import Search as Search
    from bayes_gbs.diagnostics._compare import compare_priors as compare_priors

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
