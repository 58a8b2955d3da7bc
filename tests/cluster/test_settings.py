"""Clusters as people set them up: with an idle timeout, fixed ports, host names and a folder for temporary files."""

import os
import signal
import socket
import time
from contextlib import closing

import dask
import pandas as pd
import pytest
from clusters import cluster_client, wait_until
from distributed import Nanny
from samples import bits, communities, model_and_data

import neembed as ne
from neembed.runtime import choose_runtime


@pytest.fixture(scope="module")
def lone():
    """One worker process, on a fixed port, that knows itself by a host name."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with cluster_client(0) as client:

        async def start():
            place = {
                "worker_port": port,
                "contact_address": f"tcp://localhost:{port}",
                "dashboard_address": "127.0.0.1:0",
            }
            options = {"host": "127.0.0.1", "nthreads": 1, "memory_limit": "3GB", "silence_logs": 50}
            return await Nanny(client.scheduler.address, **place, **options)

        nanny = client.sync(start)
        try:
            yield client
        finally:
            client.sync(nanny.close)


def test_a_worker_that_is_known_by_a_host_name(lone):
    (named,) = lone.run(lambda dask_worker: dask_worker.address).values()
    assert "localhost" in named
    assert named not in lone.nthreads()
    model, graph = model_and_data("deepwalk")
    with closing(ne.Graph.from_edges(graph.to_pandas(), gather=False, client=lone)) as kept:
        pd.testing.assert_frame_equal(kept.gather().to_pandas(), graph.to_pandas())
        assert bits(model.fit(kept, client=lone, worker_addresses=[named])) == bits(model.fit(graph))


@pytest.mark.parametrize("is_named", [False, True])
def test_a_worker_that_restarts_on_its_port_is_used_again(lone, tmp_path, is_named):
    model, graph = model_and_data("deepwalk")
    expected, ((address, process),) = bits(model.fit(graph)), lone.run(os.getpid).items()

    def kill(record):
        if record["episode"] == 1:
            os.kill(process, signal.SIGKILL)
            if is_named:  # it is back before the fit looks
                assert wait_until(lambda: lone.run(os.getpid, on_error="ignore").get(address, process) != process, 60)

    options = {"checkpoint": tmp_path, "checkpoint_every": 0, "worker_addresses": [address] if is_named else None}
    with pytest.warns(UserWarning, match="Going on from the last checkpoint"):
        assert bits(model.fit(graph, client=lone, callbacks=[kill], **options)) == expected
    assert list(lone.nthreads()) == [address]


def test_a_scheduler_is_idle_only_between_jobs(lone):
    def until_idle(seconds, at_most):
        """Whether the count that `idle_timeout` is compared with gets so far."""
        scheduler = lone.cluster.scheduler
        return wait_until(lambda: time.time() - (scheduler.idle_since or time.time()) > seconds, at_most)

    def pause(record):
        assert record["episode"] or not until_idle(2, 3)

    model, graph = model_and_data("deepwalk")
    model.fit(graph, client=lone, callbacks=[pause])
    with closing(choose_runtime(lone)) as runtime:
        group = runtime.start(lambda _peers: [], runtime.workers, [()])
    with closing(group):  # as for work on vectors that a fit has left in actors
        assert until_idle(2, 20)
        seen = []
        group.run(lambda _shard: time.sleep(3), report=lambda _: seen.append(bool(until_idle(2, 0))))
        assert not any(seen[-10:])
        assert len(seen) > 10


def test_the_temporary_folder_is_made_or_named(lone, tmp_path):
    def build(folder):
        lone.run(lambda: dask.config.set({"temporary-directory": str(folder)}) and None)
        try:
            with closing(ne.Graph.from_edges(communities(), gather=False, client=lone)) as graph:
                return len(graph.ids)
        finally:
            lone.run(lambda: dask.config.set({"temporary-directory": None}) and None)

    def fit(folder):
        model, sequences = model_and_data("word2vec")
        with dask.config.set({"temporary-directory": str(folder)}):
            return len(model.fit(sequences).embedding_)

    (tmp_path / "file").touch()
    for job, size in ((build, 200), (fit, 120)):
        assert job(tmp_path / job.__name__ / "new") == size
        with pytest.raises(ne.InputError, match=r"temporary file in .*file/below: .*temporary-directory"):
            job(tmp_path / "file" / "below")
