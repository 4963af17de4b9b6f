"""The time to resume a selection of 1,000 labels on 500,000 examples, on the same predictions and on sorted ones."""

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

from benchmarks.harness import ROOT, Figure, alone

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


def run(folder, *arguments):
    """Run Python in a new process. Returns the seconds that it printed, or else took."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start if arguments[0] == COMMAND else float(done.stdout)


def times(folder, options):
    """The median seconds of each way to resume, each from the same saved file."""

    def select(file):
        return COMMAND, "select", file, *options, "--state", "state.json", "--json"

    def load(file=""):
        return (LOAD.format(file=file, n_labels=N_LABELS),)

    run(folder, *select("same.csv"), "--labels", "labels.csv")
    (folder / "state.json").rename(folder / "saved.json")
    ways = {
        "the command": select("same.csv"),
        "the command, after a sort": select("sorted.csv"),
        "load": load(),
        "load, with the predictions": load("same.csv"),
        "load, after a sort": load("sorted.csv"),
    }
    seconds = {way: [] for way in ways}
    for _ in range(REPEATS):
        for way, arguments in ways.items():
            shutil.copy(folder / "saved.json", folder / "state.json")
            seconds[way].append(run(folder, *arguments))
    return {way: statistics.median(runs) for way, runs in seconds.items()}


@alone
def selection():
    for what, naming, option in (("ids", "key", "--id"), ("text", "sentence", "--text")):
        with tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), naming)
            medians = times(Path(folder), (option, naming))
        for way, seconds in medians.items():
            yield Figure(f"with {what}: {way}", f"{seconds:.2f} s")


BENCHMARKS = [selection]
