"""Inputs past each stated limit are refused before they take memory, and a full disk loses nothing."""

import subprocess
import sys

import pytest

import bayes_gbs as gbs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's resource limits")

PAST_THE_LIMITS = """
import resource, numpy as np, numpyro.distributions as dist, bayes_gbs as gbs
from bayes_gbs import *
rng, small = np.random.default_rng(0), families.thresholds(8, noise=dist.Beta(1, 9))
huge = lambda *shape: np.broadcast_to(1.0, shape)
open("wide.csv", "w").write("n," + "q," * 20_000 + "q\\n" + "a,1\\n" * 20_000)
open("long.csv", "w").write("n,q\\n" + "".join(f"n{i},q{i}\\n" for i in range(20_000)))
open("vast.json", "wb").truncate(2**31)
open("vast.csv", "wb").truncate(2**31)
in_use = int(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmData"))) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 2**29, in_use + 2**29))
for attempt in [
    lambda: Problem(huge(10**5, 10**5)),
    lambda: families.thresholds(10**9),
    lambda: families.thresholds(10**6, noise=small.noise),
    lambda: families.thresholds(10**6).signs,
    lambda: families.dyadic(2**24),
    lambda: families.halfspaces(rng.normal(size=(10**5, 2)), rng.normal(size=10**5)),
    lambda: families.halfspaces(rng.normal(size=(100, 500)), 0, cube=True),
    lambda: families.intervals(np.sort(rng.random((10**5, 2)))),
    lambda: families.pool(huge(10**6), [np.sign] * 10**4),
    lambda: algorithms.decision_tree(families.thresholds(10**6)),
    lambda: simulate(small, steps=10**6, trials=10**6),
    lambda: compare_priors(small, dict.fromkeys(range(1000)), steps=1000, trials=1000),
    lambda: read_table("wide.csv"),
    lambda: read_table("long.csv", layout="long"),
    lambda: read_table("vast.csv"),
    lambda: load("vast.json"),
    lambda: ModelSelection(huge(10**7, 100)),
    lambda: ActiveLearner(huge(10**8, 100)),
]:
    try:
        attempt()
    except ValueError as error:
        assert any(word in str(error).lower() for word in ("limit", "at most", "over ", "from 1 to")), error
    else:
        raise AssertionError(f"line {attempt.__code__.co_firstlineno} was accepted")
"""


@pytest.mark.slow
def test_past_each_limit_under_a_memory_cap(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", PAST_THE_LIMITS], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_write_that_the_system_cuts_short_keeps_the_saved_answers(cli, tmp_path):
    import resource

    command = "ask", "example", "--state", tmp_path / "state.json", "--json", "--answer"
    cli(*command, "streak=red")
    disk_full = (
        "import resource, sys; from bayes_gbs._cli.main import main; "
        f"resource.setrlimit({resource.RLIMIT_FSIZE}, (99, 99)); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", disk_full, *command, "lustre=dull"], capture_output=True, text=True
    )
    assert done.returncode == 2 and "it is unchanged" in done.stderr and "Traceback" not in done.stderr
    assert (
        gbs.load(tmp_path / "state.json").history == (("streak", "red"),)
        and len(list(tmp_path.iterdir())) == 1
    )
