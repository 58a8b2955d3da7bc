"""Pairs, candidates and new edges in graphs with several relations."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import neembed as ne
from neembed.embedding import queries
from neembed.evaluate import ranking, split_edges
from neembed.graph.pairs import read_pairs
from neembed.models.validation import Validation
from neembed.recommender import ranker
from neembed.recommender.ranker import Ranker, Recipe
from neembed.recommender.requests import Arguments

CLICKS = pd.DataFrame({"user": [0, 0, 1, 1, 2, 2, 3, 3], "item": [0, 1, 1, 2, 2, 3, 3, 0]})
SHELVES = pd.DataFrame({"item": [0, 1, 2, 3], "shelf": [0, 0, 1, 1]})
SHOP = ne.Graph.from_relations([SHELVES, CLICKS])


def vectors(graph):
    return ne.Embedding(graph.ids, np.random.default_rng(0).standard_normal((graph.num_nodes, 4)))


def as_read(pairs, graph):
    nodes, ends = read_pairs(pairs, graph, "pairs")
    return nodes.array[ends.T].tolist()


def ranker_for(graph):
    e = vectors(graph)
    return Ranker(e, e, graph, ne.Embedding(e.ids, e.vectors[:, :-1]), Recipe(1, None, e.trained))


def lists(graph, ids, new_edges=None):
    return ranker_for(graph).recommend(Arguments(ids, 9, new_edges=new_edges))


@pytest.mark.parametrize("relations", list(permutations([CLICKS, SHELVES])))
def test_the_order_of_relations_does_not_matter(relations):
    graph, held = ne.Graph.from_relations(relations), pd.DataFrame({"user": [0], "item": [2]})
    for pairs in (held, held[["item", "user"]], ne.Graph.from_edges([("item:2", "user:0")])):
        assert as_read(pairs, graph) == [["user:0", "item:2"]]
    kinds = {(source[:4], target[:4]) for source, target in split_edges(graph, 0.3)[1].to_numpy()}
    assert kinds == {("user", "item"), ("item", "shel")}


def test_a_graph_that_is_read_back_as_plain_keeps_its_types():
    plain = ne.Graph.from_edges(SHOP.to_pandas())
    assert plain.node_types == {}
    assert set(lists(plain, ["user:0"])["candidate"]) == {"item:2", "item:3"}
    assert as_read(pd.DataFrame({"user": [0], "item": [2]}), plain) == [["user:0", "item:2"]]


def test_a_pair_is_ranked_as_recommend_lists_it():
    model = ranker_for(SHOP)
    for source, target, rank, _ in lists(SHOP, ["item:0", "user:1"]).to_numpy():
        assert ranking(model, SHOP, [(source, target)])["ndcg"] == pytest.approx(1 / np.log2(1 + rank))


def test_bare_ids_are_not_guessed_with_two_relations():
    graph = ne.Graph.from_relations({("user", "item"): CLICKS, ("user", "user"): [(0, 1), (1, 2)]})
    with pytest.raises(KeyError, match="Write them alike"):
        ranking(vectors(graph), graph, [(0, 2)])


@pytest.mark.parametrize(
    ("columns", "types"), [(["item_id", "shelf"], ["item", "shelf"]), (["citing_paper", "cited_paper"], ["paper"] * 2)]
)
def test_columns_name_types_as_in_a_relation(columns, types):
    graph = ne.Graph.from_relations(
        [CLICKS, CLICKS.set_axis(["user", "paper"], axis=1), SHELVES.set_axis(columns, axis=1)]
    )
    new = pd.DataFrame([(9, 1)], columns=columns)
    assert as_read(new, graph) == [[f"{types[0]}:9", f"{types[1]}:1"]]
    assert list(vectors(graph).infer(new)) == [f"{types[0]}:9"]


def test_lists_come_in_the_order_asked_for_from_a_batchs_edges(monkeypatch):
    new, sizes = [("user:new", "item:1")], []
    ids = ["user:2", "item:0", "user:new", "shelf:1", "user:0", "user:1"]
    alone = pd.concat([lists(SHOP, [id], new) for id in ids], ignore_index=True)
    monkeypatch.setattr(queries, "_BATCH_QUERIES", 2)

    def known_links(graph, nodes, *more):
        sizes.extend([len(nodes)] * (graph is SHOP))
        return queries.known_links(graph, nodes, *more)

    monkeypatch.setattr(ranker, "known_links", known_links)
    pd.testing.assert_frame_equal(lists(SHOP, ids, new), alone)
    assert max(sizes) == 2


def test_a_bare_id_gets_a_hint_and_among_takes_types():
    e = vectors(SHOP)
    with pytest.raises(KeyError, match="as in 'item:3' or 'user:3'"):
        e.similarity([3], [2])
    assert {id for id, _ in e.most_similar("item:0", among=["user", "shelf"])} == {id for id in e if "item" not in id}


def test_validation_is_checked_at_once():
    with pytest.raises(ne.InputError, match="No pair of validation"):
        Validation([("user:0", "item:99")], SHOP)
