"""Heads on vectors that are in actors, against the same vectors in this process."""

import os
import signal
from contextlib import closing
from dataclasses import replace

import clusters
import numpy as np
import pytest

import neembed as ne
from neembed.base.progress import Monitor
from neembed.embedding import contents_of, embedding_of

IDS = np.arange(9000)
X = np.random.default_rng(0).normal(size=(len(IDS), 40)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)
SOME = IDS[::9][:-3]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """By the number of blocks, which is the most workers that hold one."""
    folder, e = tmp_path_factory.mktemp("exports"), ne.Embedding(IDS, X)
    for blocks in (1, 3):
        embedding_of(replace(contents_of(e), blocks=IDS % blocks)).to_parquet(folder / str(blocks))
    return folder


def results(e, update):
    options = {"update": update, "epochs": 2, "sample_fraction": 0.8, "partitions": 5}
    heads = [
        ne.NodeClusterer(e, 7, **options).fit(),
        ne.NodeRegressor(e, redraw_validation=True, batch_size=100, **options).fit(SOME, X[SOME, 0]),
        ne.NodeClassifier(e, hidden=(200,), fine_tune=True, batch_size=100, **options).fit(SOME, Y[SOME]),
    ]
    histories = [head.history_.filter(regex="^(?!.*seconds)").to_numpy() for head in heads]
    with closing(heads[2].embedding_) as tuned:
        arrays = [*histories, *(head.predict(IDS) for head in heads), heads[2].predict_proba(IDS), tuned.pull(IDS)]
        space = contents_of(tuned).parameters["space"]
    assert np.array_equal(e.pull(IDS), X)
    return [space, *(array.tobytes() for array in arrays)]


@pytest.mark.parametrize("update", ["sum", "average"])
def test_the_same_bits_with_and_without_workers(client, exports, update):
    expected = results(ne.Embedding(IDS, X.copy()), update)
    for workers in (1, 3):
        with closing(ne.read_embedding(exports / str(workers), client=client, gather=False)) as e:
            assert f"on {workers} Dask worker" in repr(e)
            assert results(e, update) == expected


def test_async_learns_and_frees_its_actor(client, exports):
    with closing(ne.read_embedding(exports / "3", client=client, gather=False)) as e:
        head = ne.NodeClassifier(e, update="async", epochs=6, partitions=3).fit(SOME, Y[SOME])
        assert head.score(IDS, Y) > 0.85
        assert head.history_["staleness"].max() <= 3
        assert np.array_equal(e.pull(IDS), X)
        with pytest.raises(ne.InputError, match="diverged"):
            ne.NodeRegressor(e, hidden=(8, 8), learning_rate=1e30, fine_tune=True).fit(SOME, X[SOME, 0])
        tuner = ne.NodeRegressor(e, fine_tune=True, epochs=1, partitions=1).fit(SOME, X[SOME, 0])
        assert "on 3 Dask workers" in repr(tuner.embedding_)
        del tuner  # and with it, its copy
        assert clusters.wait_until(
            lambda: sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()) == 3
        )
    with pytest.raises(ne.InputError, match="closed"):
        head.predict(SOME)


def test_a_worker_that_is_lost_during_a_fit_is_an_error(exports, monkeypatch):
    with clusters.cluster_client(2) as client:
        e = ne.read_embedding(exports / "3", client=client, gather=False)
        victims = [max(client.run(os.getpid).items())[1]]  # it has rows, but not the server
        monkeypatch.setattr(Monitor, "advance", lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL))
        for _ in range(2):
            with pytest.raises(ne.WorkerLost, match="out of reach"):
                ne.NodeClassifier(e).fit(SOME, Y[SOME])
        e.close()
        assert clusters.wait_until(lambda: len(client.nthreads()) == 2, 60)
        clusters.assert_clean(client)
