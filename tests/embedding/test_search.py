import tracemalloc

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from scipy.spatial.distance import cdist

from neembed import Embedding, InputError

KINDS = ["random", "few distinct", "nearly parallel", "drifting", "huge and tiny"]


def random_vectors(count, dim):
    return np.random.default_rng(0).standard_normal((count, dim), np.float32)


def test_neighbours_agree_with_gensim():
    names, vectors = [f"n{number}" for number in range(500)], random_vectors(500, 24)
    theirs = KeyedVectors(24)
    theirs.add_vectors(names, vectors)
    ours = Embedding(names, vectors)
    for found, expected in [
        (ours.most_similar("n7"), theirs.most_similar("n7")),
        (ours.most_similar(vector=vectors[3] - vectors[4], k=5), theirs.similar_by_vector(vectors[3] - vectors[4], 5)),
    ]:
        assert found == [(name, pytest.approx(cosine, abs=1e-6)) for name, cosine in expected]


@pytest.mark.parametrize("k", [1, 50, 70_000, 10**30])
@pytest.mark.parametrize("subset", [False, True])
def test_a_search_of_several_runs_agrees_with_brute_force(k, subset):
    count = 150_000
    generator = np.random.default_rng(1)
    vectors = generator.integers(1, 9, (count, 3)) * generator.choice([-1, 1], (count, 3))  # many ties
    trained = generator.random(count) < 0.9
    trained[11] = True
    among = generator.integers(0, count, count) if subset else np.arange(count)
    rows = np.setdiff1d(among[trained[among]], [11])
    lengths = np.linalg.norm(vectors, axis=1)
    cosines = (vectors[rows] @ vectors[11] / (lengths[rows] * lengths[11])).astype(np.float32)
    order = np.lexsort((rows, -cosines))[: min(k, count)]

    found = Embedding(np.arange(count), vectors, trained=trained).most_similar(11, k, among=among if subset else None)
    assert found == list(zip(rows[order].tolist(), cosines[order].tolist(), strict=True))


@pytest.mark.parametrize("dim", [1, 7, 130])
def test_equal_vectors_tie_in_id_order(dim):
    row, query = random_vectors(2, dim)
    found = Embedding(range(1000, 0, -1), np.tile(row, (1000, 1))).most_similar(vector=query, k=999)
    assert found == [(id, found[0][1]) for id in range(1, 1000)]


@pytest.mark.filterwarnings("error")
def test_zero_huge_and_tiny_vectors_have_finite_cosines():
    vectors = {"huge": [3e38, 0], "opposite": [-1, 0], "tiny": [3e-30, 4e-30], "zero": [0, 0]}
    embedding = Embedding(list(vectors), list(vectors.values()))
    assert embedding.most_similar("huge") == [("tiny", pytest.approx(0.6)), ("zero", 0), ("opposite", -1)]
    assert embedding.most_similar("zero") == [("huge", 0), ("opposite", 0), ("tiny", 0)]


def test_an_untrained_node_is_like_no_other():
    embedding = Embedding([0, 1], [[1, 0], [1, 0]], trained=[False, True])
    for search in (lambda: embedding.most_similar(0), lambda: embedding.neighbors([0])):
        with pytest.raises(InputError, match="node 0 was never trained"):
            search()
    np.testing.assert_array_equal(embedding.similarity([0, 1, 1], [1, 0, 1]), [np.nan, np.nan, 1])
    assert embedding.most_similar(1) == []


def test_among_may_be_empty_or_hold_the_query():
    embedding = Embedding(["a", "b", "c"], np.ones((3, 2)))
    assert embedding.most_similar("a", among=[]) == []
    assert embedding.most_similar("a", among={"a", "c"}) == [("c", 1)]
    with pytest.raises(KeyError, match="'z'"):
        embedding.most_similar("a", among=["b", "z"])
    with pytest.raises(KeyError, match="'z'"):
        embedding.most_similar("z")


def awkward_vectors(kind, count, dim):
    generator = np.random.default_rng(2)
    vectors = generator.standard_normal((count, dim))
    if kind == "few distinct":
        vectors = vectors[generator.integers(0, 7, count)] * (generator.random((count, 1)) < 0.9)
    elif kind == "nearly parallel":  # closer together than a float32 product can tell
        vectors = vectors[0] + 1e-3 * vectors
    elif kind == "drifting":  # each run of rows is nearer to the last queries than the run before
        vectors = vectors + np.linspace(-5, 5, count)[:, None]
    elif kind == "huge and tiny":
        vectors = vectors * 10.0 ** generator.integers(-42, 37, (count, 1))
    return vectors.astype(np.float32)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("kind", "count", "queries", "stride", "k"),
    [
        *[(kind, 40_000, 12, 1, 5) for kind in KINDS],  # more candidates than one tile holds
        *[(kind, 600, 200, 2, 150) for kind in KINDS],
        ("few distinct", 40_000, 2, 2, 17_000),  # more neighbours than that
        ("drifting", 4200, 4200, 400, 2),  # more queries than one batch holds
    ],
)
def test_neighbors_agree_with_brute_force(kind, count, queries, stride, k):
    vectors, asked = awkward_vectors(kind, count, 24), np.linspace(0, count - 1, queries).astype(int)
    trained, among = np.arange(count) % 11 > 0, np.arange(0, count, stride)
    wide, expected = vectors.astype(np.longdouble), []
    lengths = np.sqrt((wide * wide).sum(axis=1))
    lengths[lengths == 0] = 1
    for query in asked[trained[asked]]:
        rows = among[trained[among] & (among != query)]
        cosines = ((wide[rows] * wide[query]).sum(axis=1) / (lengths[rows] * lengths[query])).astype(np.float32)
        order = np.lexsort((rows, -cosines))[:k]
        expected += zip([query] * k, rows[order], range(1, k + 1), cosines[order], strict=True)

    embedding = Embedding(range(count), vectors, trained=trained)
    found = embedding.neighbors(None if queries == count else asked, k=k, among=among if stride > 1 else None)
    assert list(found) == ["id", "neighbor", "rank", "cosine"]
    assert list(found.itertuples(index=False, name=None)) == expected


def test_neighbors_follow_the_order_asked_for_and_may_be_few():
    embedding = Embedding(["a", "b", "c", "d"], [[1, 0], [3, 4], [0, 1], [1, 0]], trained=[1, 1, 1, 0])
    found = embedding.neighbors(["c", "a", "c"], k=99)
    assert (found["id"] + found["neighbor"]).tolist() == ["cb", "ca", "ab", "ac", "cb", "ca"]
    for nothing in embedding.neighbors([]), embedding.neighbors(["a"], among=[]):
        assert (len(nothing), nothing.dtypes.tolist()) == (0, found.dtypes.tolist())
    assert embedding.neighbors(k=1)["id"].tolist() == ["a", "b", "c"]
    assert embedding.neighbors(["d", "b"], k=1)["id"].tolist() == ["b"]
    with pytest.raises(InputError, match="collection of ids"):
        embedding.neighbors("ab")


def test_similarity_agrees_with_scipy():
    vectors, (sources, targets) = random_vectors(50, 3000), np.random.default_rng(0).integers(0, 50, (2, 1500))
    embedding = Embedding(range(50), vectors)
    expected = 1 - cdist(vectors, vectors, "cosine")[sources, targets]
    np.testing.assert_allclose(embedding.similarity(sources, targets), expected, atol=1e-7)
    assert embedding.similarity([], []).shape == (0,)
    with pytest.raises(InputError, match="2 sources but 1 targets"):
        embedding.similarity([1, 2], [3])


def test_memory_does_not_grow_with_the_number_of_rows():
    embedding = Embedding(np.arange(2_000_000), np.ones((2_000_000, 2), np.float32))
    embedding.select([0, 1]).most_similar(vector=[1, 2])  # imports what it needs
    tracemalloc.start()
    embedding.most_similar(vector=[1, 2])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * len(embedding)  # half of one score a row


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either an id or vector"),
        ({"id": "a", "vector": [1, 0]}, "not both"),
        ({"id": np.ones(2)}, "pass it as vector="),
        ({"id": "a", "k": 0}, "k must be"),
        ({"id": "a", "k": 2.5}, "k must be"),
        ({"id": "a", "among": "ab"}, "collection of ids"),
        ({"vector": [1, 2, 3]}, r"shape \(2,\)"),
        ({"vector": [1, np.nan]}, "finite"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Embedding(["a", "b"], np.eye(2)).most_similar(**arguments)


def test_a_data_frame_is_not_taken_for_its_column_labels():
    with pytest.raises(InputError, match="column of ids"):
        Embedding(range(9), np.eye(9)).select(pd.DataFrame([[5], [6]]))
