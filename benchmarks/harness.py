"""What every benchmark shares: the data folder, timing, memory and the printed figure."""

import os
import statistics
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BAYES_GBS_DATA", ROOT.parent / "shared" / "data"))


@dataclass(frozen=True)
class Figure:
    """One measurement, beside its peer or its exact value."""

    what: str
    value: str
    beside: str = ""

    def __str__(self):
        return f"| {self.what} | {self.value} | {self.beside} |"


def report(benchmarks):
    """Print each one's table. Return the titles of those that raised, which cost the others nothing."""
    failed = []
    for benchmark in benchmarks:
        title = f"{benchmark.__module__.removeprefix('benchmarks.')}.{benchmark.__name__}"
        rows, start = ["| what | measured | beside |", "|---|---|---|"], time.perf_counter()
        try:
            rows.extend(map(str, benchmark()))
        except FileNotFoundError as error:
            rows.append(f"skipped: {error}")
        except Exception:
            rows.append(traceback.format_exc())
            failed.append(title)
        # One write, so that the tables of two jobs do not mix.
        heading = f"\n## {title} ({time.perf_counter() - start:.0f} s)\n"
        print("\n".join([heading, *rows, ""]), end="", flush=True)
    return failed


def data(relative):
    """The path of a real table. A benchmark that needs an absent one is reported as skipped."""
    path = DATA / relative
    if not path.exists():
        raise FileNotFoundError(f"{relative} is not in the data folder; set BAYES_GBS_DATA")
    return path


def alone(benchmark):
    """Mark a benchmark that measures time, so that nothing runs beside it."""
    benchmark.alone = True
    return benchmark


def seconds(work, repeats=5):
    """The median wall time of ``work()``."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_fresh_process(code):
    """Run Python code in a new process; return what it printed and its peak memory in GB (Linux)."""
    peak = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True
    )
    *printed, kilobytes = done.stdout.splitlines()
    return "\n".join(printed), int(kilobytes) * 1024 / 1e9
