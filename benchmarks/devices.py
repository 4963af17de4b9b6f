"""`simulate` on an accelerator, beside the same machine's processor: its speed, and whether the trials agree."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import ROOT, Figure, alone, seconds


def studies():
    """By title, a problem with its trials and steps."""
    import numpyro.distributions as dist

    def signs(size):
        return np.random.default_rng(size).choice([-1, 1], (size, size))

    return {
        "1000 × 1000 signs": (gbs.Problem(signs(1000), noise=0.1), 10_240, 40),
        "3000 × 3000 signs": (gbs.Problem(signs(3000), noise=0.1), 4096, 20),
        "64 thresholds": (gbs.families.thresholds(64, noise=0.25), 102_400, 40),
        "100,000 thresholds": (gbs.families.thresholds(10**5, noise=0.1), 256, 40),
        "200 × 200 signs, unknown noise": (gbs.Problem(signs(200), noise=dist.Beta(2, 18)), 1024, 20),
        "the minerals": (gbs.read_table(gbs.examples.MINERALS), 4096, 10),
    }


def record(folder):
    """Save each study's times and trials, on whichever device JAX chose for this process."""
    for number, (problem, trials, steps) in enumerate(studies().values()):
        runs = []

        def run(problem=problem, trials=trials, steps=steps, runs=runs):
            runs[:] = [gbs.simulate(problem, steps=steps, trials=trials, seed=0)]

        times = seconds(run, 1), seconds(run, 3)
        posterior, stats = runs[0]["posterior"], runs[0]["sample_stats"]
        fields = {"query": stats["query"][0], "log_C": posterior["log_C"][0], "error": posterior["error"][0]}
        np.savez(Path(folder) / f"{number}.npz", times=times, **fields)


def recorded(platform):
    with tempfile.TemporaryDirectory() as folder:
        code = f"from benchmarks.devices import record; record({folder!r})"
        environment = os.environ | {"JAX_PLATFORMS": platform}
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)
        return [dict(np.load(path)) for path in sorted(Path(folder).iterdir())]


@alone
def accelerator():
    probe = [sys.executable, "-c", "import jax; print(jax.devices()[0].device_kind)"]
    device = subprocess.check_output(probe, text=True).strip()
    if device == "cpu":
        raise FileNotFoundError("JAX finds no accelerator")
    # Before this process starts JAX, which takes most of the device's memory.
    both = recorded(""), recorded("cpu")
    for (title, (_, trials, steps)), there, here in zip(studies().items(), *both, strict=True):
        (first, later), (cpu_first, cpu_later) = there["times"], here["times"]
        yield Figure(
            f"{title}, {trials:,} trials of {steps} steps",
            f"{device}: {later:.2f} s, {cpu_later / later:.1f} times as fast; first call {first:.1f} s",
            f"{os.cpu_count()} cores: {cpu_later:.2f} s; first call {cpu_first:.1f} s",
        )
        same = (there["query"] == here["query"]).all(axis=1)
        finite = np.isfinite(here["log_C"][same])
        gap = np.abs(there["log_C"][same][finite] - here["log_C"][same][finite]).max(initial=0)
        errors = [run["error"].mean(axis=1) for run in (there, here)]
        difference = errors[0] - errors[1]
        yield Figure(
            f"{title}: agreement",
            f"{same.mean():.2%} of trials ask the same queries, with log C within {gap:.1e}",
            f"mean error {errors[0].mean():.5f} against {errors[1].mean():.5f}; "
            f"standard error of the difference {difference.std() / trials**0.5:.5f}",
        )


BENCHMARKS = [accelerator]
