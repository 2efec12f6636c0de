"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cluster_client
import numpy as np
import pytest
from cluster_client import FIRST_HELD, RUNS, experiment
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config
from sklearn.datasets import make_friedman1

import deap_gsgp as gs


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)  # a killed worker is replaced
        yield client


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return experiment(tmp_path_factory.mktemp("serial"))


@pytest.fixture
def hold(tmp_path):
    """While this file exists, the later runs wait."""
    (tmp_path / "hold").touch()
    yield tmp_path / "hold"
    (tmp_path / "hold").unlink(missing_ok=True)


def traces(folder):
    """The split and the process id of each run that has started."""
    return [tuple(map(int, file.name.split("_")[1:3])) for file in folder.glob("run_*")]


def stored(folder):
    files = folder.glob("store/[!.]*.json")
    return {json.loads(file.read_text())["result"]["number"] for file in files}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_held_midway(folder):
    """Whether both workers are held up, and all that they finished is stored."""
    begun = traces(folder)
    held = {pid for split, pid in begun if split >= FIRST_HELD}
    finished = {split for split, _ in begun if split < FIRST_HELD}
    return len(held) == 2 and finished and finished == stored(folder)


def on_the_cluster(folder):
    with parallel_config(backend="dask"):
        return experiment(folder)


def assert_made_once(splits, folder):
    assert sorted(split for split, _ in traces(folder) if split in splits) == sorted(splits)


def test_the_cluster_gives_the_serial_table(client, serial, tmp_path):
    assert on_the_cluster(tmp_path) == serial
    assert {pid for _, pid in traces(tmp_path)} <= set(client.run(os.getpid).values())
    assert_made_once(range(RUNS), tmp_path)


def test_a_killed_client_resumes_from_the_store(client, hold, serial, tmp_path):
    command = [sys.executable, cluster_client.__file__, client.scheduler.address, tmp_path]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: is_held_midway(tmp_path))
        finally:
            process.kill()
    finished = stored(tmp_path)
    hold.unlink()
    assert on_the_cluster(tmp_path) == serial
    assert_made_once(finished, tmp_path)


def test_a_killed_worker_loses_nothing(client, hold, serial, tmp_path):
    finished = set()

    def kill_midway():
        try:
            wait_until(lambda: is_held_midway(tmp_path))
            finished.update(stored(tmp_path))
            # The worker that finished last, since Dask is slowest to forget that result.
            done = tmp_path.glob(f"run_[0-{FIRST_HELD - 1}]_*")
            pid = int(max(done, key=os.path.getmtime).name.split("_")[2])
            assert pid in client.run(os.getpid).values()
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: len({pid for _, pid in traces(tmp_path)}) == 3)  # its replacement
        finally:
            hold.unlink()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_midway)
        assert on_the_cluster(tmp_path) == serial
        killing.result()
    assert_made_once(finished, tmp_path)
    assert len(traces(tmp_path)) > RUNS  # the run that died was made again


def test_the_climbs_of_one_fit_go_to_the_cluster_and_give_the_serial_model(client):
    X, y = make_friedman1(80, 5, noise=1, random_state=0)
    settings = {"max_iter": 5, "sample_size": 20, "random_state": 0}
    serial = gs.SemanticRegressor(**settings).fit(X, y)
    with get_task_stream(client) as stream, parallel_config(backend="dask"):
        spread = gs.SemanticRegressor(**settings).fit(X, y)
    assert any("climb" in task["key"] for task in stream.data)
    np.testing.assert_array_equal(spread.predict(X + 0.1), serial.predict(X + 0.1))
    assert spread.history_.equals(serial.history_)
