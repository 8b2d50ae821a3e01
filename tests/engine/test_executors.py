"""Serial, worker processes and Dask give the same trials."""

import logging
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import facebench
from facebench.io.cache import Cache
from support import ROOT, toy_faces

CODE = """
    import helper

    class Mine(facebench.Embedder):
        cached = True
        def embed(self, images):
            log(__file__)
            return helper.features(images)
"""
OPTIONS = {
    "recognizer": ["mine", "eigen:components=2,4", "fisher", "subspace:rank=9"],
    "dataset": toy_faces(people=5, each=8, noise=110),
    "perturb": ["none", "salt-pepper:density=0.2,0.6"],
    "protocol": ["split", "random"],
    "train": 4,
    "repeats": 3,
    "seed": 5,
}


@pytest.fixture
def mine(write_plugin):
    path = write_plugin(CODE)
    path.with_name("helper.py").write_text("def features(images): return images[:, ::2]")
    return path


def assert_same(one, other):
    assert one.rows() == other.rows()
    assert {cell.status for cell in one.cells} == {"ok", "skipped"}
    for a, b in zip(one.cells, other.cells, strict=True):
        for column in ("image", "repeat", "fold", "rank", "top_people", "match_image"):
            assert (a.trials[column] == b.trials[column]).all()
        np.testing.assert_allclose(a.trials["mated"], b.trials["mated"], rtol=1e-9)


@pytest.mark.parametrize("jobs", [2, 3])
def test_workers_give_the_serial_rows_and_fill_the_same_cache(mine, logged, jobs):
    serial = facebench.run(**OPTIONS, plugin=mine, cache=False)
    assert_same(serial, facebench.run(**OPTIONS, plugin=mine, jobs=jobs))
    logged()
    assert_same(serial, facebench.run(**OPTIONS, plugin=mine))
    assert logged() == []


def test_an_object_from_a_notebook_reaches_the_workers():
    class Local(facebench.Embedder):
        def embed(self, images):
            return images

    results = facebench.run([Local(), "euclidean"], OPTIONS["dataset"], train=2, jobs=2)
    ours, plain = (cell.trials["rank"].tolist() for cell in results.cells)
    assert ours == plain != []


def test_a_cluster_gives_the_serial_rows_from_its_own_copy_of_the_plugin(mine, logged, cluster):
    remote = facebench.run(**OPTIONS, plugin=mine, scheduler=cluster.scheduler_address)
    places = set(logged())
    assert places
    assert str(mine) not in places
    assert len(Cache().entries()) == sum(cell.status == "ok" for cell in remote.cells)
    assert_same(facebench.run(**OPTIONS, plugin=mine, cache=False), remote)


def test_a_run_survives_the_loss_of_a_dask_worker(mine, logged, cluster):
    serial = facebench.run(**OPTIONS, plugin=mine, cache=False)
    mine.with_name("helper.py").write_text(
        "import os, time\n"
        "def features(images):\n"
        "    try:\n"
        f"        os.mkdir({str(mine.with_name('once'))!r})\n"
        "    except FileExistsError:\n"
        "        return images[:, ::2]\n"
        "    os.kill(os.getppid(), 9)\n"
        "    time.sleep(60)\n"
    )
    remote = facebench.run(**OPTIONS, plugin=mine, scheduler=cluster.scheduler_address)
    assert mine.with_name("once").exists()
    assert_same(serial, remote)


@pytest.fixture
def lone_worker():
    """`lone_worker(**environment)` is the address of a scheduler with one such worker."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as empty:
        workers = []

        def start(**environment):
            options = "--no-nanny --no-dashboard --nthreads 1 --host 127.0.0.1"
            command = [sys.executable, "-m", "distributed.cli.dask_worker", *options.split()]
            command.append(empty.scheduler_address)
            workers.append(subprocess.Popen(command, env=os.environ | environment))
            empty.wait_for_workers(1, timeout=60)
            return empty.scheduler_address

        yield start
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_worker_with_another_facebench_is_refused(cli, lone_worker, tmp_path):
    shutil.copytree(ROOT / "plugins/facebench_plugins", tmp_path / "facebench_plugins")
    method = tmp_path / "facebench_plugins/recognizers/euclidean.py"
    method.write_text(method.read_text().replace("return images", "return images[..., ::2]"))
    done = cli("run -r euclidean --scheduler", lone_worker(PYTHONPATH=str(tmp_path)))
    assert (done.status, done.out) == (2, "")
    assert "has another facebench" in done.err


def test_a_deserted_cluster_is_reported_and_times_out(cli, lone_worker, write_plugin):
    path = write_plugin("""
        class Fatal(facebench.Embedder):
            def embed(self, images):
                os.kill(os.getppid(), 9)
                time.sleep(60)
    """)
    done = cli("run -r fatal --timeout 4 --format csv --scheduler", lone_worker(), "--plugin", path)
    assert done.status == 1
    assert "Every worker has left" in done.err
    assert "no worker for 4 s" in done.rows[0]["reason"]
