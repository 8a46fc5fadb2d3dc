import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster

from tests.studies.wordlength.surface import surface, surface_study

GRID = {"weight": range(3, 17), "weight.rounding": ["half_up", "stochastic"], "tilings": [2, 4, 8]}
POINTS = 84


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return surface_study(tmp_path_factory.mktemp("points")).sweep(GRID)


def finished(folder):
    return len(list(folder.glob("*/*.json")))


def wait_for_some_points(folder, is_running):
    while finished(folder) < 5:
        assert is_running()
        time.sleep(0.005)


def test_several_processes_give_the_serial_results(tmp_path, serial):
    pd.testing.assert_frame_equal(surface_study(tmp_path, jobs=2).sweep(GRID), serial, check_exact=True)


def test_a_killed_sweep_resumes(tmp_path, serial):
    code = f"from {surface.__module__} import *; surface_study({str(tmp_path)!r}).sweep({GRID})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3]) as process:
        wait_for_some_points(tmp_path, lambda: process.poll() is None)
        process.kill()
    kept, study = finished(tmp_path), surface_study(tmp_path)
    pd.testing.assert_frame_equal(study.sweep(GRID), serial, check_exact=True)
    assert 0 < study.workers.computed == POINTS - kept


def test_points_are_not_reused_for_other_data_or_seeds(tmp_path):
    changed = surface()
    changed.loc[7, "height"] += 0.1
    studies = [
        surface_study(tmp_path, **each) for each in ({}, {"table": changed}, {"seed": 1}, {"folds": 1}, {})
    ]
    for study in studies:
        study.sweep({"weight": 8})
    assert [study.workers.resumed for study in studies] == [0, 0, 0, 0, 1]


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(tmp_path, serial):
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", scheduler_kwargs=no_dashboard
        ) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):
        study = surface_study(tmp_path, scheduler=cluster.scheduler_address)
        sweep = thread.submit(study.sweep, GRID)
        wait_for_some_points(tmp_path, lambda: not sweep.done())
        # The one that holds most results, so that finished work is lost along with running work.
        busiest = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.has_what))
        os.kill(cluster.workers[busiest.name].pid, signal.SIGKILL)
        assert finished(tmp_path) < POINTS
        pd.testing.assert_frame_equal(sweep.result(timeout=300), serial, check_exact=True)
