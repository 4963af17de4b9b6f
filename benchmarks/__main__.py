"""Rerun benchmarks and print their tables.

``python -m benchmarks`` runs all of them, ``python -m benchmarks bisection kernel`` some, and
``python -m benchmarks kernel.nuts`` one function. Each module lists its functions in ``BENCHMARKS``.
Those that measure time go first, one at a time. With ``--jobs``, the rest of the parts run side by side.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from benchmarks.harness import report

#: The longest come first, so that jobs finish together.
PARTS = (
    "flakiness",
    "experiments",
    "designs",
    "in_time",
    "lookahead",
    "published",
    "literature",
    "latent_laws",
    "scores",
    "evaluation",
    "selection",
    "cases",
    "bisection",
    "bisect_command",
    "privacy",
    "outsiders",
    "calibration",
    "posterior",
    "tables",
    "keys",
    "page",
    "paper",
    "active",
    "kernel",
    "resuming",
    "speed",
    "devices",
)


def chosen(item):
    """The functions of ``part``, or the one of ``part.function``."""
    part, _, only = item.partition(".")
    if part not in PARTS:
        sys.exit(f"no part is named {part}; choose from {', '.join(PARTS)}")
    functions = {function.__name__: function for function in import_module(f"benchmarks.{part}").BENCHMARKS}
    if only and only not in functions:
        sys.exit(f"{part} has no benchmark named {only}; choose from {', '.join(functions)}")
    return [functions[only]] if only else list(functions.values())


def run(groups, jobs):
    """Report each group in a new process, so that none inherits another's settings. Return what failed."""
    with ProcessPoolExecutor(jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
        return [title for failed in pool.map(report, filter(None, groups)) for title in failed]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("wanted", nargs="*", default=PARTS, metavar="PART[.FUNCTION]")
    parser.add_argument("--jobs", type=int, default=1, help="how many parts run at once (default 1)")
    arguments = parser.parse_args()
    parts = [chosen(item) for item in arguments.wanted]
    failed = run([[function for function in part if hasattr(function, "alone")] for part in parts], 1)
    if arguments.jobs > 1:
        os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    failed += run(
        [[function for function in part if not hasattr(function, "alone")] for part in parts], arguments.jobs
    )
    if failed:
        sys.exit(f"these raised an error: {', '.join(failed)}")


if __name__ == "__main__":
    main()
