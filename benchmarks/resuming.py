"""The time to resume a selection of 1,000 labels on 500,000 examples, beside the last commit that took no edits."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import ROOT, Figure, alone, release

BEFORE = "9f3ed4b"
N_EXAMPLES, N_LABELS, N_MODELS, REPEATS = 500_000, 1_000, 10, 3
COMMAND = "import sys; from bayes_gbs._cli.main import main; sys.exit(main())"
LOAD = """
import time, warnings, pandas as pd, bayes_gbs as gbs
warnings.simplefilter("ignore")
problem = {file!r} and dict(problem=pd.read_csv({file!r}))
start = time.perf_counter()
assert gbs.load("state.json", **problem or dict()).result.n_queries == {n_labels}
print(time.perf_counter() - start)
"""


def write_tables(folder, naming):
    """Write the predictions as they were and sorted, and a file of labels."""
    rng, classes = np.random.default_rng(0), np.array(["cat", "dog", "bird"])
    truth = rng.integers(3, size=N_EXAMPLES)
    wording = "doc-{}" if naming == "key" else "Sentence {} is about an animal that somebody saw"
    frame = pd.DataFrame({naming: [wording.format(row) for row in range(N_EXAMPLES)]})
    for model in range(N_MODELS):
        is_guess = rng.random(N_EXAMPLES) < 0.2 + model / 50
        frame[f"m{model}"] = classes[np.where(is_guess, rng.integers(3, size=N_EXAMPLES), truth)]
    frame.to_csv(folder / "same.csv", index=False)
    frame.sort_values("m0").to_csv(folder / "sorted.csv", index=False)
    rows = rng.choice(N_EXAMPLES, N_LABELS, replace=False)
    labels = frame.loc[rows, [naming]].assign(example=rows, label=classes[truth[rows]])
    labels.to_csv(folder / "labels.csv", index=False)


def run(code, folder, *arguments):
    """Run Python with the package in the folder ``code``. Returns the seconds that it printed, or else took."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(code)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start if arguments[0] == COMMAND else float(done.stdout)


def times(folder, options, old):
    """The median seconds of each way to resume, with the runs of the two commits in turn."""

    def select(file):
        return COMMAND, "select", file, *options, "--state", "state.json", "--json"

    def load(file=""):
        return (LOAD.format(file=file, n_labels=N_LABELS),)

    for name, code in (("old", old), ("new", ROOT)):
        run(code, folder, *select("same.csv"), "--labels", "labels.csv")
        (folder / "state.json").rename(folder / f"{name}.json")
    ways = {
        ("old", "the command"): select("same.csv"),
        ("new", "the command"): select("same.csv"),
        ("new", "the command, after a sort"): select("sorted.csv"),
        ("old", "load"): load(),
        ("new", "load"): load(),
        ("new", "load, with the predictions"): load("same.csv"),
        ("new", "load, after a sort"): load("sorted.csv"),
    }
    seconds = {way: [] for way in ways}
    for _ in range(REPEATS):
        for (name, way), arguments in ways.items():
            shutil.copy(folder / f"{name}.json", folder / "state.json")
            seconds[name, way].append(run(old if name == "old" else ROOT, folder, *arguments))
    return {way: statistics.median(runs) for way, runs in seconds.items()}


@alone
def selection():
    """The earlier commit could resume only on the same predictions, and `load` took none."""
    for what, naming, option in (("ids", "key", "--id"), ("text", "sentence", "--text")):
        with release(BEFORE) as old, tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), naming)
            medians = times(Path(folder), (option, naming), old)
        for (name, way), now in medians.items():
            if name == "new":
                before = medians["old", way.partition(",")[0]]
                yield Figure(f"with {what}: {way}", f"{now:.2f} s", f"{before:.2f} s at {BEFORE}")


BENCHMARKS = [selection]
