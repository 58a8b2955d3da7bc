"""What a search may find, its last bits, and what operations leave behind after an error."""

import warnings
from contextlib import closing

import clusters
import numpy as np
import pandas as pd
import pytest

import neembed as ne
from neembed.base import memory
from neembed.table import approximate


def test_equal_ids_of_different_sides_are_different_nodes(tmp_path):
    e = ne.Embedding(["item:1", "item:2", "user:1"], [[1, 0], [0, 1], [1, 0]])
    e.select(side="user").to_parquet(tmp_path / "users.parquet")
    items, users = e.select(side="item"), ne.read_embedding(tmp_path / "users.parquet")
    assert items.neighbors(queries=users)["neighbor"].tolist() == [1, 2]
    for own in (e.select(side="item"), ne.Embedding([1], [[1, 0]])):
        assert items.neighbors([1], queries=own)["neighbor"].tolist() == [2]


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize("dim", [12, 64, 165])
def test_a_score_has_the_same_bits_for_few_and_many_queries(dim, metric):
    rows = np.linalg.qr(np.random.default_rng(0).standard_normal((dim, dim)))[0]
    e = ne.Embedding(np.arange(dim), rows)
    many = e.neighbors(k=5, metric=metric)
    few = [e.neighbors(some, k=5, metric=metric) for some in np.array_split(e.ids, -(-dim // 8))]
    pd.testing.assert_frame_equal(pd.concat(few, ignore_index=True), many, check_exact=True)
    if metric == "cosine":
        assert many["cosine"].tolist() == e.similarity(many["id"], many["neighbor"]).tolist()


def test_a_recommenders_tables_refuse_misuse(tmp_path):
    graph = ne.Graph.from_edges([(0, 1), (1, 2)])
    model = ne.Recommender(dim=1).fit(graph, progress=False)
    model.candidates_.to_parquet(tmp_path / "candidates.parquet")
    queries, candidates = model.queries_, ne.read_embedding(tmp_path / "candidates.parquet")
    for misuse in (
        lambda: queries.neighbors(queries=candidates, metric="dot"),
        lambda: candidates.neighbors(metric="dot"),
        lambda: candidates.neighbors(queries=queries),
        lambda: candidates.most_similar(0),
        lambda: candidates.to_word2vec("memory://candidates.vec"),
        lambda: candidates.similarity([0], [1]),
        lambda: candidates.select([0]).concat(queries.select([1])),
        lambda: ne.evaluate.ranking(candidates, graph, [(0, 2)]),
    ):
        with pytest.raises(ne.InputError, match="a recommender's"):
            misuse()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        candidates.neighbors(queries=queries, metric="dot")
        candidates.neighbors(queries=ne.Embedding(["anyone"], [[0, 0, 1]]), metric="dot")
        ne.evaluate.ranking(model, graph, [(0, 2)])


def test_an_index_that_would_not_fit_is_refused(monkeypatch, tmp_path):
    e = ne.Embedding(np.arange(2**14), np.ones((2**14, 64)))
    monkeypatch.setattr(memory, "available_memory", lambda: 2**21)
    with pytest.raises(ne.InputError, match="index for approximate search"):
        e.neighbors(approximate=True, output=tmp_path / "out")


def test_an_error_frees_the_actors_of_an_operation(client, monkeypatch, tmp_path):
    ids, random = np.arange(60), np.random.default_rng(0)
    local = ne.Embedding(ids, random.standard_normal((60, 4)))
    graph, features = ne.Graph.from_edges(np.c_[ids, np.roll(ids, 1)]), local.to_pandas()
    local.to_parquet(tmp_path / "e")

    def fail(*_):
        raise OSError("broken")

    def read_one(batches, *_):
        fail(next(batches))

    monkeypatch.setattr(approximate, "_MIN_QUERIES", 1)
    monkeypatch.setattr(approximate, "_MIN_ROWS", 1)
    with closing(ne.read_embedding(tmp_path / "e", client=client, gather=False)) as e:
        encoder = ne.FeatureEncoder(e).fit(features)

        def actors():
            return client.run(lambda dask_worker: sorted(dask_worker.state.actors))

        before, to = actors(), tmp_path / "out"
        for target, fault, operation in (
            (
                "neembed.embedding.embedding.write_neighbors",
                read_one,
                lambda: e.neighbors(approximate=True, output=to),
            ),
            ("neembed.embedding.inferring._spread", fail, lambda: e.infer([(99, 0)])),
            ("neembed.embedding.combining.runs", fail, lambda: e.concat(ne.Embedding([99], np.ones((1, 4))))),
            ("neembed.table.linear.add_transformed", fail, lambda: e.align(local)),
            ("neembed.embedding.mixing.runs", fail, lambda: e.refine(graph, features=features)),
            ("neembed.heads.encoder.runs", fail, lambda: encoder.transform(features)),
        ):
            with monkeypatch.context() as patch:
                patch.setattr(target, fault)
                with pytest.raises(OSError, match="broken") as kept:
                    operation()
            # The traceback keeps every frame alive, so the garbage collector can't be what frees them.
            assert clusters.wait_until(lambda: actors() == before), (target, kept)
