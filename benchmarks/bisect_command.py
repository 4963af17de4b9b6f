"""What ``bayes-gbs bisect`` adds to each run of a test, beside a bare loop that starts the same process."""

import io
import json
import subprocess
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from bayes_gbs._cli.main import main
from benchmarks.harness import Figure, alone

COMMITS, CULPRIT = 64, 41


@contextmanager
def repository():
    """A line of commits as the current folder. The file n holds each one's number."""
    git = "git", "-c", "user.name=A", "-c", "user.email=a@example.com"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([*git, "init", "-q"], check=True)
        for number in range(COMMITS + 1):
            Path("n").write_text(f"{number}\n")
            subprocess.run([*git, "add", "n"], check=True)
            subprocess.run([*git, "commit", "-qm", f"Change {number}"], check=True)
        yield


def failing(one_in):
    return "bash", "-c", f"read n < n; (( n < {CULPRIT} || RANDOM % {one_in} ))"


def bare_ms(test, runs=500):
    start = time.perf_counter()
    for _ in range(runs):
        subprocess.run(test)
    return 1e3 * (time.perf_counter() - start) / runs


def searched(test, *options):
    """A search's JSON, its milliseconds from start to end, and its lines of progress."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        start = time.perf_counter()
        main(["bisect", f"--good=HEAD~{COMMITS}", "--json", *options, "--", *test])
        ms = 1e3 * (time.perf_counter() - start)
    return json.loads(out.getvalue()), ms, err.getvalue().count("\n")


def figure(what, test, runs, ms, lines):
    bare = bare_ms(test)
    added = ms / runs - bare
    return Figure(
        what,
        f"{added:.1f} ms more a run, over {runs:,} runs with {lines:,} lines",
        f"a bare loop takes {bare:.1f} ms a run",
    )


@alone
def overhead():
    """All that a search takes counts: checkouts, choices, logs, saving and the report."""
    with repository():
        for one_in in 3, 100:
            found, ms, lines = searched(failing(one_in))
            what = f"a whole search, one failure in {one_in}, {found['reason']}"
            yield figure(what, failing(one_in), found["n_queries"], ms, lines)
        test, endless = failing(300), "--confidence=1"
        before, *_ = searched(test, endless, "--budget=10000")
        after, ms, lines = searched(test, endless, "--budget=13000")
        runs = after["n_queries"] - before["n_queries"]
        yield figure(f"resumed after {before['n_queries']:,} runs", test, runs, ms, lines)


BENCHMARKS = [overhead]
