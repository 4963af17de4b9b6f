"""Rerun benchmarks and print their tables.

``python -m benchmarks`` runs all of them, ``python -m benchmarks bisection kernel`` some, and
``python -m benchmarks kernel.solver`` one function. Each module lists its functions in ``BENCHMARKS``.
"""

import sys
import time
from importlib import import_module

MODULES = (
    "tables",
    "keys",
    "page",
    "cases",
    "paper",
    "posterior",
    "experiments",
    "kernel",
    "active",
    "bisection",
    "flakiness",
    "selection",
    "speed",
)


def main(wanted):
    for name, _, only in (item.partition(".") for item in wanted or MODULES):
        if name not in MODULES:
            sys.exit(f"no benchmark is named {name}; choose from {', '.join(MODULES)}")
        for benchmark in import_module(f"benchmarks.{name}").BENCHMARKS:
            if only in ("", benchmark.__name__):
                report(f"{name}.{benchmark.__name__}", benchmark)


def report(title, benchmark):
    print(f"\n## {title}\n\n| what | measured | beside | target |\n|---|---|---|---|", flush=True)
    start = time.perf_counter()
    try:
        for figure in benchmark():
            print(figure, flush=True)
    except FileNotFoundError as error:
        print(f"skipped: {error}")
    print(f"{title} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
