"""Vectors that stay in actors, against the same vectors in this process."""

import errno
import os
import pickle
import signal
from contextlib import closing
from dataclasses import replace

import clusters
import numpy as np
import pandas as pd
import pytest
import s3fs

import neembed as ne
from neembed.embedding import contents_of, embedding_of

pytestmark = pytest.mark.filterwarnings("ignore:.*are untrained")

COUNT = 400


def everything(embedding):
    return (
        list(embedding),
        embedding.pull(embedding.ids).tobytes(),
        embedding.trained.tolist(),
        contents_of(embedding).parameters,
    )


def parts_of(folder):
    return [path.read_bytes() for path in sorted(folder.glob("part-*"))]


@pytest.fixture
def local():
    """Five blocks of mixed rows, with many ties."""
    generator = np.random.default_rng(0)
    ids = [f"n{number:03}" for number in range(COUNT)]
    embedding = ne.Embedding(ids, generator.integers(-2, 3, (COUNT, 3)), trained=generator.random(COUNT) < 0.9)
    blocks = generator.integers(0, 5, COUNT)
    return embedding_of(replace(contents_of(embedding), blocks=blocks, parameters={"model": "DeepWalk"}))


@pytest.fixture
def export(local, tmp_path):
    local.to_parquet(tmp_path / "export")
    return tmp_path / "export"


@pytest.fixture
def remote(client, export):
    with closing(ne.read_embedding(export, client=client, gather=False)) as embedding:
        yield embedding


@pytest.fixture
def graph():
    edges = np.random.default_rng(0).integers(0, 60, (150, 2))
    return ne.Graph.from_edges(pd.DataFrame(edges), directed=True, nodes=[99])


def test_a_fit_leaves_the_same_rows_and_parts_in_actors(client, graph, tmp_path):
    model = ne.DeepWalk(dim=5, blocks=4, num_walks=2, walk_length=8, episode_size=10**6)
    here = model.fit(graph, client=None, gather=False).embedding_
    with closing(model.fit(graph, client=client, gather=False).embedding_) as there:
        assert repr(there).endswith("on 3 Dask workers>")
        assert everything(there) == everything(here)
        assert here.vectors.shape == (graph.num_nodes, 5)
        there.to_parquet(tmp_path / "there")
    here.to_parquet(tmp_path / "here")
    assert len(parts_of(tmp_path / "there")) == 4
    assert parts_of(tmp_path / "there") == parts_of(tmp_path / "here")


def test_the_orders_of_line_are_joined_in_actors(client, graph):
    model = ne.LINE(dim=6, blocks=4, edge_samples=2000, episode_size=10**6)
    here = model.fit(graph, client=None).embedding_
    with closing(model.fit(graph, client=client, gather=False).embedding_) as there:
        assert everything(there) == everything(here)


def test_a_fit_that_fails_in_its_second_stage_frees_the_first(client, graph):
    model = ne.LINE(dim=6, blocks=4, edge_samples=2000, episode_size=10**6)
    with pytest.raises(ZeroDivisionError) as _held_with_its_frames:
        model.fit(graph, client=client, gather=False, callbacks=[lambda record: 1 / (record["order"] - 2)])
    clusters.assert_clean(client)


def test_sequence_vectors_have_actors_of_their_own(client):
    sequences = [list("abcdefgh" * 3), list("hgfedcba" * 3)]  # fewer than the blocks
    model = ne.Word2Vec(dim=4, blocks=4, sample=0, epochs=1, sequence_vectors=True, episode_size=10**6)
    model.fit(sequences, client=None)
    expected = everything(model.embedding_), everything(model.sequence_embedding_)
    model.fit(sequences, client=client, gather=False)
    assert everything(model.embedding_) == expected[0]
    model.embedding_.close()
    assert everything(model.sequence_embedding_) == expected[1]
    model.sequence_embedding_.close()


def test_a_result_too_large_for_the_caller_points_to_the_actors(client, graph, monkeypatch):
    monkeypatch.setattr("neembed.base.memory.available_memory", lambda: 10_000)
    with pytest.raises(ne.InputError, match="gather=False"):
        ne.DeepWalk(num_walks=1, walk_length=2).fit(graph, client=client)


def test_every_answer_is_the_same_before_and_after_a_push(local, remote):
    generator = np.random.default_rng(1)
    some, others = generator.choice(local.ids, (2, 300))
    expected = local.vectors.copy()
    for _ in range(2):
        np.testing.assert_array_equal(remote.gather().vectors, expected)
        np.testing.assert_array_equal(remote[some], local[some])
        np.testing.assert_array_equal(remote.similarity(some, others), local.similarity(some, others))
        pd.testing.assert_frame_equal(remote.neighbors(), local.neighbors(), check_exact=True)
        assert remote.most_similar("n007", 999, among=others) == local.most_similar("n007", 999, among=others)
        assert remote.most_similar(vector=[1, 2, 0], among=some[:1]) == local.most_similar(
            vector=[1, 2, 0], among=some[:1]
        )
        assert everything(remote.select(some)) == everything(local.select(some))
        deltas = generator.integers(-2, 3, (300, 3))
        np.add.at(expected, [int(id[1:]) for id in some], deltas)
        local.push(some, deltas)
        remote.push(some, deltas)


def test_a_dask_array_is_computed_here_or_on_the_workers(client, local, remote, monkeypatch):
    monkeypatch.setattr("neembed.embedding.parquet._GROUP_ROWS", 90)
    array = remote.to_dask_array()
    assert array.npartitions == 5
    np.testing.assert_array_equal(array.compute(scheduler="threads"), local.vectors, strict=True)
    np.testing.assert_array_equal(client.compute(array).result(), local.vectors, strict=True)
    remote.close()
    for scheduler in "threads", client:
        with pytest.raises(ne.WorkerLost, match="freed"):
            array[:1].compute(scheduler=scheduler)


def test_a_persisted_dask_array_does_not_follow_a_push(client, tmp_path):
    ne.Embedding(range(4), np.ones((4, 2))).to_parquet(tmp_path / "one-part")
    with closing(ne.read_embedding(tmp_path / "one-part", client=client, gather=False)) as e:
        copies = [client.persist(e.to_dask_array(), workers=[worker]) for worker in client.nthreads()]
        for _ in range(2):
            assert [client.compute(array.sum()).result() for array in copies] == [8] * 3
            e.push([0], [[1, 1]])


def test_single_files_go_out_of_actors_and_into_them(client, local, remote, tmp_path, monkeypatch):
    monkeypatch.setattr("neembed.embedding.parquet._GROUP_ROWS", 30)
    for name, embedding in {"local": local, "remote": remote}.items():
        embedding.to_parquet(tmp_path / f"{name}.parquet")
        embedding.to_word2vec(tmp_path / f"{name}.txt")
    for ending, format in (("parquet", None), ("txt", "word2vec")):
        path = tmp_path / f"remote.{ending}"
        assert path.read_bytes() == (tmp_path / f"local.{ending}").read_bytes()
        with closing(ne.read_embedding(path, format=format, client=client, gather=False)) as again:
            assert "on 3 Dask workers" in again._repr_html_()
            assert everything(again) == everything(ne.read_embedding(path, format=format))


def test_workers_write_to_and_read_from_s3(client, local, remote, s3_options):
    url = "s3://bucket/actors"
    ne.Embedding([1], [[1]]).to_parquet(url, storage_options=s3_options)
    remote.to_parquet(url, overwrite=True, storage_options=s3_options)
    assert len(s3fs.S3FileSystem(**s3_options, use_listings_cache=False).find(url)) == 6
    assert sorted(pd.read_parquet(url, storage_options=s3_options)["id"]) == list(local)
    with closing(ne.read_embedding(url, client=client, gather=False, storage_options=s3_options)) as again:
        assert everything(again) == everything(local)


def test_a_folder_that_the_workers_do_not_share_is_an_error(client, local, remote):
    with pytest.raises(ne.InputError, match="3 of 3 workers do not see the same memory://unshared"):
        remote.to_parquet("memory://unshared")
    local.to_parquet("memory://unshared")
    with pytest.raises(ne.InputError, match="workers do not see it"):
        ne.read_embedding("memory://unshared", client=client, gather=False)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_worker_that_cannot_write_loses_no_earlier_export(client, local, remote, export):
    before, full = sorted(os.listdir(export)), sorted(client.nthreads())[1:2]
    remote.push(["n000"], [[1, 1, 1]])
    client.run(clusters.limit_files, 500, workers=full)
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            remote.to_parquet(export, overwrite=True)
    finally:
        client.run(clusters.limit_files, -1, workers=full)
    assert clusters.wait_until(lambda: sorted(os.listdir(export)) == before)
    assert everything(ne.read_embedding(export)) == everything(local)


def test_a_damaged_part_is_named_and_leaves_no_actor(client, export):
    part = next(export.glob("part-00004-*"))
    data = bytearray(part.read_bytes())
    data[data.index(np.float32(2).tobytes())] ^= 1
    part.write_bytes(data)
    with pytest.raises(ne.InputError, match=r"part-00004.*damaged"):
        ne.read_embedding(export, client=client, gather=False)


def test_what_needs_the_whole_array_points_to_gather(remote):
    for use in lambda e: e.vectors, ne.Embedding.to_pandas, pickle.dumps:
        with pytest.raises(ne.InputError, match=r"e\.gather\(\)"):
            use(remote)


@pytest.mark.parametrize("directed", [False, True])
def test_smoothing_in_actors_gives_the_local_bits(client, local, remote, directed):
    ends = np.random.default_rng(0).choice(local.ids, (2000, 2))
    graph = ne.Graph.from_edges([(a, b, 1 + at % 7) for at, (a, b) in enumerate(ends)], directed=directed)
    with closing(remote.smooth(graph)) as there:
        assert "on 3 Dask workers" in repr(there)
        assert everything(remote) == everything(local)
        remote.close()
        assert everything(there) == everything(local.smooth(graph))


def uses(folder):
    yield lambda e: e.pull(e.ids)
    yield lambda e: e.push(e.ids, np.ones((COUNT, 3)))
    yield lambda e: e.most_similar(vector=[1, 2, 3])
    yield lambda e: e.to_dask_array().compute(scheduler="threads")
    yield lambda e: e.to_parquet(folder / "lost")
    yield lambda e: e.to_parquet(folder / "lost.parquet")
    yield ne.Embedding.gather


def test_a_closed_embedding_frees_its_actors_and_raises(client, remote, tmp_path):
    remote.close()
    clusters.assert_clean(client)
    for use in uses(tmp_path):
        with pytest.raises(ne.InputError, match="closed"):
            use(remote)


def test_actors_live_as_long_as_the_embedding_or_its_array(client, local, export):
    embedding = ne.read_embedding(export, client=client, gather=False)
    embedding.neighbors()
    array = embedding.to_dask_array()
    del embedding
    np.testing.assert_array_equal(array.compute(scheduler="threads"), local.vectors)
    del array
    clusters.assert_clean(client)


def test_a_lost_worker_is_an_error_even_once_it_is_back(export, tmp_path):
    with clusters.cluster_client(1) as client:
        embedding = ne.read_embedding(export, client=client, gather=False)
        ((address, process),) = client.run(os.getpid).items()
        os.kill(process, signal.SIGKILL)
        with pytest.raises(ne.WorkerLost, match="out of reach"):
            embedding["n000"]
        assert clusters.wait_until(lambda: set(client.nthreads()) - {address}, 60)
        for use in uses(tmp_path):
            with pytest.raises(ne.WorkerLost, match="out of reach"):
                use(embedding)
        embedding.close()
        clusters.assert_clean(client)
    assert os.listdir(tmp_path) == ["export"]


@pytest.mark.parametrize("name", ["folder", "file.parquet"])
def test_an_export_of_one_block_is_shared_among_the_workers(client, tmp_path, name):
    whole = ne.Embedding(np.arange(30_000), np.random.default_rng(0).random((30_000, 128), np.float32))
    whole.to_parquet(tmp_path / name)
    with closing(ne.read_embedding(tmp_path / name, client=client, gather=False)) as held:
        assert "3 Dask workers" in repr(held)
        held.to_parquet(tmp_path / "again")
    assert np.array_equal(ne.read_embedding(tmp_path / "again").vectors, whole.vectors)
