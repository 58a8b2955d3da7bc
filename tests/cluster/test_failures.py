"""Workers and callers that die. Only processes that these tests started are signalled."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import dask
import dask.bag
import dask.dataframe as dd
import pandas as pd
import pytest
from clusters import assert_clean, cluster_client, dask_scheduler, leftovers, wait_until
from samples import bits, communities, events, facts, model_and_data

import neembed as ne
from neembed.graph.graph import on_shards


@pytest.fixture(scope="module")
def _fragile():
    # By default a LocalCluster gives up a worker that happens to be away 15 seconds after an earlier death.
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}), cluster_client(2) as client:
        yield client


@pytest.fixture
def fragile(_fragile):
    """Two workers, whose nannies replace them when they are killed."""
    assert wait_until(lambda: len(_fragile.nthreads()) == 2, seconds=20)
    return _fragile


def strike(client, sent, episode=1, delay=None):
    """A callback that signals a worker after an episode, and the worker's process id."""
    victim = min(client.run(os.getpid).values())
    struck = []

    def callback(record):
        if record["episode"] == episode and not struck:
            struck.append(True)
            threading.Timer(delay, os.kill, [victim, sent]).start() if delay else os.kill(victim, sent)

    return callback, victim


def test_a_killed_worker_is_an_error_without_a_checkpoint(fragile):
    model, graph = model_and_data("deepwalk")
    with pytest.raises(ne.WorkerLost, match=r"worker tcp://127\.0\.0\.1.* was lost.*checkpoint"):
        model.fit(graph, client=fragile, callbacks=[strike(fragile, signal.SIGKILL)[0]])
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


@pytest.mark.parametrize(
    ("name", "every", "delay"), [("line-both", 0, 0.02), ("word2vec-sequences", 0, None), ("deepwalk-hs", 1000, 0.02)]
)
def test_a_fit_with_a_checkpoint_outlives_a_killed_worker(fragile, tmp_path, name, every, delay):
    model, data = model_and_data(name)
    expected, seen = bits(model.fit(data)), []
    data = dask.bag.from_sequence(data, npartitions=4) if isinstance(data, list) else data
    callbacks = [strike(fragile, signal.SIGKILL, delay=delay)[0], seen.append]
    with pytest.warns(UserWarning, match="Going on from the last checkpoint"):
        model.fit(data, client=fragile, checkpoint=tmp_path, checkpoint_every=every, callbacks=callbacks)
    assert bits(model) == expected
    assert [record["episode"] for record in seen] == model.history_["episode"].tolist()
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


@pytest.mark.filterwarnings("ignore:.*Building the graph again")
def test_a_knowledge_graph_on_the_workers_outlives_a_killed_one(fragile, tmp_path):
    model = ne.ComplEx(dim=16, epochs=3, penalty=0.01, blocks=4)
    expected = bits(model.fit(ne.Graph.from_edges(facts(), directed=True))), model.predict("p1", "knows").to_csv()
    graph = ne.Graph.from_edges(facts(), directed=True, gather=False, client=fragile)
    callbacks = [strike(fragile, signal.SIGKILL)[0]]
    with pytest.warns(UserWarning, match="Going on from the last checkpoint"):
        model.fit(graph, client=fragile, checkpoint=tmp_path, checkpoint_every=0, callbacks=callbacks)
    assert (bits(model), model.predict("p1", "knows").to_csv()) == expected
    graph.close()
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


@pytest.mark.parametrize("name", ["deepwalk", "word2vec"])
def test_a_frozen_worker_is_dropped(fragile, tmp_path, name):
    model, data = model_and_data(name)
    expected = bits(model.fit(data))
    freeze, victim = strike(fragile, signal.SIGSTOP)
    try:
        with dask.config.set({"neembed.timeout": "4s"}), pytest.warns(UserWarning, match="silent"):
            model.fit(data, client=fragile, checkpoint=tmp_path, checkpoint_every=0, callbacks=[freeze])
    finally:
        with suppress(ProcessLookupError):
            os.kill(victim, signal.SIGCONT)
    assert bits(model) == expected
    assert_clean(fragile)


def test_a_frozen_worker_under_kept_vectors_is_an_error(fragile):
    model, graph = model_and_data("deepwalk")
    with dask.config.set({"neembed.timeout": "3s"}):
        kept = model.fit(graph, client=fragile, gather=False).embedding_
    victim = min(fragile.run(os.getpid).values())
    os.kill(victim, signal.SIGSTOP)
    try:
        with pytest.raises(ne.WorkerLost, match="silent"):
            kept.gather()
    finally:
        os.kill(victim, signal.SIGCONT)
        kept.close()
    assert_clean(fragile)


def test_a_worker_that_holds_nothing_of_a_fit_may_be_lost(fragile):
    model, graph = model_and_data("line-both")
    expected, processes = bits(model.set_params(blocks=1).fit(graph)), fragile.run(os.getpid)

    def kill_the_idle(record):
        if (record["order"], record["episode"]) == (1, 0):
            (idle,) = (
                at for at, held in fragile.run(lambda dask_worker: len(dask_worker.state.actors)).items() if not held
            )
            os.kill(processes[idle], signal.SIGKILL)
            time.sleep(1.5)  # until the next count of the workers is due

    assert bits(model.fit(graph, client=fragile, callbacks=[kill_the_idle])) == expected


def test_a_frozen_scheduler_is_an_error(tmp_path):
    model, graph = model_and_data("deepwalk")
    with dask_scheduler() as (scheduler, client), dask.config.set({"neembed.timeout": "3s"}):
        freeze = [lambda _: scheduler.send_signal(signal.SIGSTOP)]
        with pytest.raises(ne.WorkerLost, match=r"scheduler has been silent.*checkpoint is kept"):
            model.fit(graph, client=client, checkpoint=tmp_path, callbacks=freeze)
        with pytest.raises(ne.WorkerLost, match="scheduler has been silent"):
            model.fit(graph, client=client)


def test_a_stale_and_cut_list_of_workers_loses_none(client, monkeypatch):
    monkeypatch.setattr(client, "scheduler_info", lambda **_: {"workers": {}})
    model, graph = model_and_data("deepwalk")
    slowly = [lambda _: time.sleep(0.4)]  # so that the workers are counted several times
    assert bits(model.fit(graph, client=client, callbacks=slowly)) == bits(model.fit(graph))


CALLER = """
import os, sys, distributed, neembed as ne
from neembed.io.folders import Folder
from samples import *
client = distributed.Client(sys.argv[1])
"""


def start_caller(client, code, *arguments):
    command = [sys.executable, "-c", CALLER + code, client.scheduler.address, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})


def test_a_caller_killed_while_it_writes_a_checkpoint_is_resumed_with_no_cluster(client, tmp_path):
    code = """
write = Folder.write
def die_before_the_second_manifest(folder, name, content):
    if name == "checkpoint.json" and sum("snapshot" in one for one in folder.names()) == 2:
        os.kill(os.getpid(), 9)
    return write(folder, name, content)
Folder.write = die_before_the_second_manifest
model, graph = model_and_data("deepwalk")
model.fit(graph, checkpoint=sys.argv[2], checkpoint_every=0)
"""
    assert start_caller(client, code, tmp_path).wait() == -signal.SIGKILL
    assert len(list(tmp_path.glob("snapshot-*"))) == 2
    (model, graph), seen = model_and_data("deepwalk"), []
    assert bits(model.fit(graph, checkpoint=tmp_path, callbacks=[seen.append])) == bits(model.fit(graph))
    assert seen[0]["episode"] == 1
    assert len(list(tmp_path.glob("snapshot-*"))) == 1


def test_busy_actors_stop_when_their_caller_is_killed(client):
    code = "ne.DeepWalk(dim=4096, negative=2000, blocks=3, episode_size=10**9).fit(ne.Graph.from_edges(communities()))"
    with start_caller(client, code) as caller:
        try:
            assert wait_until(lambda: leftovers(client).count("neembed_0") == 6, seconds=20)  # two pools each
        finally:
            caller.kill()
    assert_clean(client)


def test_adaptive_scaling_spares_the_workers_of_a_fit(fragile):
    model, graph = model_and_data("deepwalk")
    spare = []
    model.set_params(blocks=1).fit(
        graph,
        client=fragile,
        callbacks=[
            lambda _: spare.append(
                fragile.run_on_scheduler(lambda dask_scheduler: dask_scheduler.workers_to_close(n=2))
            )
        ],
    )
    assert {len(workers) for workers in spare} == {0}
    assert_clean(fragile)
    assert len(fragile.run_on_scheduler(lambda dask_scheduler: dask_scheduler.workers_to_close(n=2))) == 2


def kill_once(flag, function):
    """`function`, but the first worker to call it dies."""

    def dying(*arguments):
        with suppress(FileExistsError):
            flag.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    return dying


def test_a_graph_in_shards_outlives_workers_killed_while_building_and_training(fragile, tmp_path):
    edges = pd.DataFrame(communities(weighted=True), columns=["source", "target", "weight"])
    model, whole = model_and_data("deepwalk")
    expected = bits(model.set_params(episode_size=6000).fit(whole))
    pieces = [dask.delayed(edges[:300]), dask.delayed(kill_once(tmp_path / "killed", pd.DataFrame))(edges[300:])]
    with pytest.warns(UserWarning, match="Building the graph again without it"):
        graph = ne.Graph.from_edges(dd.from_delayed(pieces, edges[:0]), gather=False, client=fragile)
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    pids = fragile.run(os.getpid)
    holder = next(at for at, held in fragile.run(lambda dask_worker: len(dask_worker.state.actors)).items() if held)
    doomed = [pids[holder]]

    def kill(_record):
        while doomed:
            os.kill(doomed.pop(), signal.SIGKILL)

    with closing(graph), pytest.warns(UserWarning, match="was lost") as caught:
        model.fit(graph, client=fragile, checkpoint=tmp_path / "saved", checkpoint_every=0, callbacks=[kill])
    assert any("again from its source" in str(warning.message) for warning in caught)
    assert bits(model) == expected
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


def test_a_short_job_on_the_graph_runs_again_after_a_loss(fragile, tmp_path):
    count_loops = kill_once(tmp_path / "killed", lambda shard: shard.count_loops())
    graph = ne.Graph.from_edges([(1, 1), (1, 2), (2, 3), (3, 3)], gather=False, client=fragile)
    with closing(graph), pytest.warns(UserWarning, match="again from its source"):
        assert on_shards(graph, lambda arcs: sum(arcs.group.map(count_loops))) == 2
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


def test_relations_and_times_are_built_again_after_a_loss(fragile, tmp_path):
    (rows := events()).to_csv(path := tmp_path / "events.csv", index=False)
    whole, paths = ne.read_graph(path, min_weight=1).select({"buy": 2, "view": 1}), [["user", "buy", "item", "user"]]
    with closing(ne.read_graph(path, min_weight=1, gather=False, client=fragile)) as graph:
        with closing(graph.select({"buy": 2, "view": 1})) as selection:
            os.kill(min(fragile.run(os.getpid).values()), signal.SIGKILL)
            with pytest.warns(UserWarning, match="again from its source"):
                assert selection.gather().to_pandas().equals(whole.to_pandas())
            assert list(ne.random_walks(selection, metapaths=paths)) == list(ne.random_walks(whole, metapaths=paths))
        rows.replace({"buy": "cart", "cart": "buy"}).to_csv(path, index=False)  # the same arcs
        with pytest.warns(UserWarning, match="was lost"), pytest.raises(ne.InputError, match="source has changed"):
            graph.gather()
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)


@pytest.mark.parametrize("rows", ["1,3,5\n2,3,5\n1,2,1\n", "1,2,5\n2,3,5\n3,3,1\n"], ids=["edge", "light row"])
def test_a_source_that_changed_before_a_loss_is_an_error(fragile, tmp_path, rows):
    (path := tmp_path / "edges.csv").write_text("source,target,weight\n1,2,5\n2,3,5\n1,3,1\n")
    with closing(ne.read_graph(path, min_weight=2, gather=False, client=fragile)) as graph:
        path.write_text(f"source,target,weight\n{rows}")
        os.kill(min(fragile.run(os.getpid).values()), signal.SIGKILL)
        with pytest.warns(UserWarning, match="was lost"), pytest.raises(ne.InputError, match="source has changed"):
            graph.gather()
    assert wait_until(lambda: len(fragile.nthreads()) == 2, seconds=20)
    assert_clean(fragile)
