"""Studies on a real Dask cluster, on loopback."""

import json
import os
import signal
import threading
from concurrent.futures import Executor

import pytest

import bayes_gbs as gbs
from bayes_gbs import diagnostics, families

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Saboteur(Executor):
    """The worker that takes the third task is killed in the middle of it, once."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.count = executor, marker, 0

    def submit(self, work, chunk):
        self.count += 1
        doomed, marker = self.count == 3, self.marker

        def task(chunk):
            if doomed and not marker.exists():
                marker.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return work(chunk)

        return self.executor.submit(task, chunk)


@pytest.mark.slow
def test_a_study_survives_a_killed_worker_and_equals_the_local_one(client, tmp_path):
    problem, marker = families.thresholds(16, noise=0.2), tmp_path / "killed"
    study = {
        "priors": {"flat": None, "rising": range(1, 17)},
        "noises": [0.2, 0.3],
        "steps": 8,
        "trials": 2100,
        "seed": 0,
    }
    before = set(client.run(os.getpid).values())
    remote = diagnostics.compare(problem, executor=Saboteur(client.get_executor(), marker), **study)
    assert int(marker.read_text()) in before and remote.identical(diagnostics.compare(problem, **study))


@pytest.mark.slow
def test_a_users_policy_runs_on_the_cluster(client):
    problem, options = (
        families.thresholds(8, noise=0.1),
        {"steps": 3, "trials": 40, "seed": 0, "policy": lambda state, rng: rng.integers(9)},
    )
    assert gbs.simulate(problem, executor=client.get_executor(), **options).identical(
        gbs.simulate(problem, **options)
    )


@pytest.mark.slow
def test_the_command_uses_a_running_cluster(client, cli):
    command = "simulate", "example", "--trials", "100", "--steps", "3", "--json"
    with distributed.get_task_stream(client) as stream:
        status, out, _ = cli(*command, "--scheduler", client.scheduler.address)
    assert status == 0 and stream.data and json.loads(out) == json.loads(cli(*command)[1])


def test_a_scheduler_that_stops_is_one_clear_line(cli):
    """With no worker, the trials are still out when the scheduler goes."""
    submitted = threading.Event()

    class Watch(distributed.SchedulerPlugin):
        def update_graph(self, *_, **__):
            submitted.set()

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:

        def stop():
            submitted.wait()
            cluster.close()

        cluster.scheduler.add_plugin(Watch())
        threading.Thread(target=stop, daemon=True).start()
        status, out, err = cli(
            "simulate", "example", "--trials", "10", "--scheduler", cluster.scheduler_address
        )
    waiting, stopped = err.splitlines()
    assert status and not out and "Waiting" in waiting and "stopped before the trials were done" in stopped
