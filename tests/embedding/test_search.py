import tracemalloc

import numpy as np
import pytest
from gensim.models import KeyedVectors

from neembed import Embedding, InputError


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


def test_an_untrained_query_gets_a_warning():
    embedding = Embedding([0, 1], [[1, 0], [1, 0]], trained=[False, True])
    with pytest.warns(UserWarning, match="node 0 was never trained"):
        assert embedding.most_similar(0) == [(1, 1)]
    assert embedding.most_similar(1) == []


def test_among_may_be_empty_or_hold_the_query():
    embedding = Embedding(["a", "b", "c"], np.ones((3, 2)))
    assert embedding.most_similar("a", among=[]) == []
    assert embedding.most_similar("a", among={"a", "c"}) == [("c", 1)]
    with pytest.raises(KeyError, match="'z'"):
        embedding.most_similar("a", among=["b", "z"])
    with pytest.raises(KeyError, match="'z'"):
        embedding.most_similar("z")


def test_memory_does_not_grow_with_the_number_of_rows():
    embedding = Embedding(np.arange(2_000_000), np.ones((2_000_000, 2), np.float32))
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
