"""Fits on healthy worker processes. The `client` fixture checks that each test leaves nothing on them."""

import errno
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import dask.bag
import distributed
import pytest
from clusters import cluster_client, dask_scheduler, limit_files, wait_until
from samples import MODEL_NAMES, bits, communities, model_and_data
from sklearn.base import clone

import neembed as ne
from neembed.runtime import Footprint
from neembed.runtime.cluster.placement import choose_workers


def actors(client):
    """The sizes that the scheduler has for each worker's actors."""
    return client.run_on_scheduler(
        lambda dask_scheduler: {
            address: [task.nbytes for task in worker.actors] for address, worker in dask_scheduler.workers.items()
        }
    )


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_three_workers_give_the_bits_of_one_process(client, name):
    model, data = model_and_data(name)
    assert bits(model.fit(data, client=None)) == bits(model.fit(data, client=client))
    assert (model.history_["bytes_moved"] > 0).all()


@pytest.mark.parametrize("count", [1, 2])
def test_worker_addresses(client, count):
    model, graph = model_and_data("deepwalk")
    chosen, seen = sorted(client.nthreads())[-count:], []
    model.set_params(threads=2).fit(
        graph, client=client, worker_addresses=chosen, callbacks=[lambda _: seen.append(actors(client))]
    )
    assert [address for address, sizes in sorted(seen[0].items()) if sizes] == chosen
    assert sum(map(sum, seen[0].values())) == pytest.approx(200 * 2 * 32 * 4, rel=0.01)
    assert bits(model) == bits(model.fit(graph))


def test_an_address_that_is_no_worker(client):
    model, graph = model_and_data("deepwalk")
    with pytest.raises(ne.InputError, match="no worker of this cluster"):
        model.fit(graph, client=client, worker_addresses=["127.0.0.1:1"])


def test_the_current_client_is_used_unless_refused(client):
    model, graph = model_and_data("deepwalk")
    with client.as_current():
        assert model.fit(graph).history_["bytes_moved"].any()
        assert not model.fit(graph, client=None).history_["bytes_moved"].any()


@pytest.mark.parametrize("partitions", [1, 5])
def test_a_bag_is_counted_and_kept_on_the_workers(client, partitions):
    model, sequences = model_and_data("word2vec-sequences")
    caller = os.getpid()
    bag = dask.bag.from_sequence(sequences, npartitions=partitions).filter(lambda _: os.getpid() != caller)
    assert bits(model.fit(bag, client=client)) == bits(model.fit(sequences))


def test_a_bad_token_on_a_worker(client):
    with pytest.raises(ne.InputError, match="position 5"):
        ne.Word2Vec().fit(dask.bag.from_sequence([["a", "b"]] * 5 + [["a", None]], npartitions=3), client=client)


@pytest.mark.parametrize("name", ["deepwalk", "line-both"])
def test_a_refresh(client, name):
    model, graph = model_and_data(name)
    old = model.fit(ne.Graph.from_edges([*communities(count=3), (0, 999)])).embedding_
    options = {"init": old, "freeze": name == "line-both", "keep_missing": True}
    assert bits(model.fit(graph, client=client, **options)) == bits(model.fit(graph, **options))


def test_two_fits_share_the_cluster(client):
    jobs = [model_and_data(name) for name in ("deepwalk", "line-both")]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda job: bits(job[0].fit(job[1], client=client)), jobs))
    assert together == [bits(model.fit(data)) for model, data in jobs]


@pytest.mark.parametrize("name", ["deepwalk", "word2vec"])
def test_errors_free_the_actors(client, name):
    model, data = model_and_data(name)
    with pytest.raises(ZeroDivisionError):
        model.fit(data, client=client, callbacks=[lambda record: 1 / 0])
    with pytest.raises(ne.InputError, match="learning_rate"):
        model.set_params(learning_rate=1e6).fit(data, client=client)


def test_ctrl_c_frees_busy_actors(client):
    def interrupt():
        busy = lambda: [thread.name for thread in threading.enumerate() if thread.name.startswith("neembed")]  # noqa: E731
        wait_until(lambda: all(len(names) > 1 for names in client.run(busy).values()), seconds=60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    model = ne.DeepWalk(dim=4096, negative=2000, blocks=3, episode_size=10**9)  # hours
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(ne.Graph.from_edges(communities()), client=client)


@pytest.mark.filterwarnings("ignore:.*untrained")
@pytest.mark.parametrize("on_s3", [False, True])
def test_a_checkpoint_moves_between_workers_and_one_process(client, tmp_path, on_s3, s3_options):
    model, graph = model_and_data("node2vec-both")
    model.set_params(episode_size=2000)
    options = (
        {"checkpoint": "s3://bucket/saved[1]", "storage_options": s3_options} if on_s3 else {"checkpoint": tmp_path}
    )
    places = [{"client": client}, {"client": None}, {"client": client, "worker_addresses": list(client.nthreads())[:2]}]
    for done, place in enumerate(places, 1):
        assert len(model.fit(graph, callbacks=[lambda record: True], **place, **options).history_) == done
    assert bits(model.fit(graph, client=client, **options)) == bits(model.fit(graph))


def test_a_checkpoint_folder_that_the_workers_do_not_share(client):
    model, graph = model_and_data("deepwalk")
    with pytest.raises(ne.InputError, match="3 of 3 workers do not see"):
        model.fit(graph, client=client, checkpoint="memory://only-here")


def test_a_model_that_is_too_large_says_how_many_workers_it_needs(client):
    with pytest.raises(ne.InputError, match=r"does not fit.*needs at least \d+ workers.*Lower dim"):
        ne.DeepWalk(dim=10**7, blocks=100).fit(ne.Graph.from_edges(communities()), client=client)


def test_choosing_workers():
    def chosen(free, blocks, block_size, shared):
        footprint = Footprint(blocks, blocks * block_size * 10**9, shared=shared * 10**9)
        return choose_workers({name: size * 10**9 for name, size in free.items()}, footprint, "It", 1)

    free = {"c": 100, "a": 50, "b": 10}
    assert chosen(free, 8, 1, 5) == ["a", "b", "c"]
    assert chosen(free, 2, 1, 5) == ["a", "c"]
    assert chosen(free, 8, 10, 5) == ["a", "c"]
    with pytest.raises(ne.InputError, match="needs at least 4 workers"):
        chosen(dict.fromkeys("ab", 50), 8, 20, 5)
    with pytest.raises(ne.InputError, match=r"too few blocks \(2\)"):
        chosen(free, 2, 200, 5)
    with pytest.raises(ne.InputError, match="No number of workers"):
        chosen(free, 8, 1, 200)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_worker_that_runs_out_of_room_loses_no_earlier_checkpoint(client, tmp_path):
    (model, graph), full, seen = model_and_data("deepwalk"), sorted(client.nthreads())[1:2], []
    callbacks = [lambda _: client.run(limit_files, 500, workers=full)]
    try:
        with pytest.warns(UserWarning, match=os.strerror(errno.EFBIG)):
            despite = bits(
                model.fit(graph, client=client, checkpoint=tmp_path, checkpoint_every=0, callbacks=callbacks)
            )
    finally:
        client.run(limit_files, -1, workers=full)
    assert bits(model.fit(graph, checkpoint=tmp_path, callbacks=[seen.append])) == bits(model.fit(graph)) == despite
    assert seen[0]["episode"] == 1


def test_a_sweep_of_fits_in_tasks_after_a_fit_on_the_cluster(client):
    model, graph = model_and_data("deepwalk")
    expected = [model.set_params(seed=seed).fit(graph).embedding_.vectors.tobytes() for seed in range(4)]
    model.fit(graph, client=client)

    def fit(seed, on_cluster):
        own = distributed.get_client()  # which makes it the worker's default
        fitted = clone(model).set_params(seed=seed).fit(graph, client=own if on_cluster else "auto")
        return fitted.embedding_.vectors.tobytes(), bool(fitted.history_["bytes_moved"].any())

    for on_cluster in (False, True):
        results = client.gather(client.map(fit, range(4), on_cluster=on_cluster))
        assert results == [(vectors, on_cluster) for vectors in expected]


@pytest.mark.parametrize("change", ["import neembed; neembed.__version__ = '0.0.1'", "sys.modules['neembed'] = None"])
def test_a_worker_without_this_release_is_named_before_any_work(client, change):
    odd = sorted(client.nthreads())[1:2]
    client.run(exec, f"import sys, neembed; sys.saved = neembed, neembed.__version__; {change}", {}, workers=odd)
    try:
        with pytest.raises(ne.InputError, match=f"worker {odd[0]} has (neembed 0.0.1|no neembed).*1 of 4 differ"):
            ne.Word2Vec().fit((1 / 0 for _ in "a"), client=client)
    finally:
        restore = "import sys; sys.modules['neembed'] = sys.saved[0]; sys.saved[0].__version__ = sys.saved[1]"
        client.run(exec, restore, {}, workers=odd)


def test_a_scheduler_with_another_release_is_named():
    older = dask_scheduler("import neembed; neembed.__version__ = '0.0.1'")
    with older as (_, client), pytest.raises(ne.InputError, match=r"scheduler has neembed 0\.0\.1"):
        ne.read_embedding("anything.parquet", client=client, gather=False)


def test_an_adaptive_cluster_grows_for_a_fit():
    model, graph = model_and_data("deepwalk")
    with cluster_client(0, processes=False, memory_limit=0, protocol="tcp://") as client:
        adaptive = client.cluster.adapt(minimum=0, maximum=3, interval="100ms")
        with closing(model.fit(graph, client=client, gather=False).embedding_) as e:
            assert "on 3 Dask workers" in repr(e)
            assert e.gather().vectors.tobytes() == model.fit(graph).embedding_.vectors.tobytes()
        assert adaptive.minimum == 0
        assert wait_until(lambda: not client.nthreads())
