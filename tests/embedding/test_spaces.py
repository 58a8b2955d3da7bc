"""Vectors of unrelated fits never mix."""

import pickle

import numpy as np
import pytest
from samples import communities

import neembed as ne
from neembed.embedding import contents_of

GRAPH = ne.Graph.from_edges(communities())
NEW_EDGES = [(1000, 3), (1000, 4)]


def fitted(seed, **options):
    return ne.DeepWalk(dim=8, num_walks=4, walk_length=20, seed=seed).fit(GRAPH, **options).embedding_


@pytest.fixture(scope="module")
def one():
    return fitted(0)


@pytest.fixture(scope="module")
def other():
    return fitted(1)


def mixes(e, other):
    """Whether `concat` and `queries=` take the two. They must agree."""
    uses, taken = (
        (lambda: e.select([0]).concat(other.select(other.ids[-1:])), lambda: e.neighbors(queries=other)),
        set(),
    )
    for use in uses:
        try:
            taken.add(len(use()) > 0)
        except ne.InputError as error:
            taken.add("different spaces" not in str(error) and pytest.fail(str(error)))
    (answer,) = taken
    return answer


def test_another_fit_and_its_new_nodes_are_refused(one, other):
    assert not mixes(one, other)
    assert not mixes(one, other.infer(NEW_EDGES))
    assert mixes(one, fitted(0))  # the same fit again


def test_smooth_and_refine_make_new_spaces(one):
    for derive in (one.smooth, one.refine):
        assert not mixes(one, derive(GRAPH))
        assert mixes(derive(GRAPH), derive(GRAPH))


def test_the_advice_after_smooth_works(one):
    smoothed, new = one.smooth(ne.Graph.from_edges(communities())), [(1000, 1)]
    with pytest.raises(ne.InputError, match=r"use s\.infer.*align"):
        smoothed.concat(one.infer(new))
    np.testing.assert_array_equal(smoothed.concat(smoothed.infer(new))[1000], smoothed[1])


def test_align_infer_and_init_carry_a_space_over(one, other):
    for carried in (other.align(one), one.infer(NEW_EDGES), fitted(1, init=one), one.gather()):
        assert mixes(one, carried)
        assert not mixes(other, carried)


@pytest.mark.parametrize("name", ["vectors.parquet", "folder"])
def test_an_export_keeps_its_space(one, other, tmp_path, name):
    one.to_parquet(tmp_path / name)
    for copy in (ne.read_embedding(tmp_path / name), fitted(2, init=tmp_path / name), pickle.loads(pickle.dumps(one))):
        assert mixes(one, copy)
        assert not mixes(other, copy)


def test_vectors_from_elsewhere_are_accepted(one, other):
    foreign = ne.Embedding(one.ids, one.vectors)
    assert mixes(one, foreign)
    assert mixes(other, foreign)
    assert not mixes(other, foreign.concat(one.infer(NEW_EDGES)))  # joined to a known space, they are in it


def test_what_is_made_to_fit_vectors_from_elsewhere_shares_a_known_space(one, other):
    foreign = ne.Embedding(one.ids, -one.vectors)
    turned, refreshed = other.align(foreign), fitted(1, init=foreign)
    assert mixes(turned, refreshed)
    for made in (turned, refreshed):
        assert mixes(foreign, made)
        assert not mixes(one, made)
        assert not mixes(other, made)


def test_the_space_is_the_same_in_actors(one, client):
    there = fitted(0, client=client, gather=False)
    assert contents_of(there).parameters == contents_of(one).parameters
    there.close()


def test_align_needs_more_shared_ids_than_dimensions():
    vectors = np.random.default_rng(0).normal(size=(300, 128))
    with pytest.raises(ne.InputError, match="20 shared ids fix only 20 of the 128"):
        ne.Embedding(range(300), vectors).align(ne.Embedding(range(20), vectors[:20]))
