"""Walks by types whose ids do not lie together, and by relations, against what the rows themselves give."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from samples import events

import neembed as ne
from neembed.corpus.walk_types import TypedSteps
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex

EVENTS = events()
SHOP = ne.Graph.from_edges(EVENTS)
BOUGHT_AND_VIEWED = ["user", "buy", "item", "view", "user"]
TRIPLES = pd.DataFrame(
    [(1, "a", 2, 1), (1, "a", 3, 3), (1, "b", 3, 9), (2, "b", 1, 1), (3, "a", 1, 2), (3, "b", 4, 1), (3, "a", 3, 1)],
    columns=["head", "relation", "tail", "weight"],
)


def walks_of(graph, metapaths, num_walks=1, walk_length=9):
    return ne.random_walks(graph, metapaths=metapaths, num_walks=num_walks, walk_length=walk_length).compute()


def assert_steps(walks, tables):
    """`tables` have the source, target and weight of what each step of a cycle may take."""
    for place, table in enumerate(tables):
        weights = table.set_axis(["source", "target", "weight"], axis=1).groupby(["source", "target"])["weight"].sum()
        taken = Counter(step for walk in walks for step in list(pairwise(walk))[place :: len(tables)])
        assert taken.keys() <= set(weights.index)
        counts = pd.Series([taken[step] for step in weights.index], weights.index)
        means = counts.groupby("source").transform("sum") * weights / weights.groupby("source").transform("sum")
        assert means.sum() > 2000
        assert np.all(np.abs(counts - means) <= 5 * np.sqrt(means) + 1)
        ends = {walk[-1] for walk in walks if len(walk) < 9 and (len(walk) - 1) % len(tables) == place}
        assert ends.isdisjoint(table.iloc[:, 0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("relations", [(None, None), ("buy", "view"), (None, "cart")])
def test_a_step_takes_its_relations_edges_by_their_own_weights(relations, weighted):
    graph = ne.Graph.from_edges(EVENTS, weight="auto" if weighted else None)
    assert graph.ids.tolist() == list(range(60))
    path = [name for name in ("user", relations[0], "item", relations[1], "user") if name]
    walks, tables = walks_of(graph, [path], 500), []
    assert Counter(walk[0] for walk in walks) == dict.fromkeys(range(0, 60, 2), 500)
    for name, ends in zip(relations, (["user", "item"], ["item", "user"]), strict=True):
        rows = EVENTS[EVENTS["event"] == name] if name else EVENTS
        tables.append(rows[[*ends, "weight"]] if weighted else rows[ends].drop_duplicates().assign(weight=1))
    assert_steps(walks, tables)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("path", [["a"], ["a", "b"], ["b", "b", "a"]])
def test_without_types_a_metapath_is_a_list_of_relations(path, directed):
    walks = walks_of(ne.Graph.from_edges(TRIPLES, directed=directed), [path], 3000)
    back = TRIPLES[TRIPLES["head"] != TRIPLES["tail"]].rename(columns={"head": "tail", "tail": "head"})
    rows = TRIPLES if directed else pd.concat([TRIPLES, back])
    assert_steps(walks, [rows[rows["relation"] == name].drop(columns="relation") for name in path])


def test_a_relation_may_be_a_number():
    graph = ne.Graph.from_edges(
        pd.DataFrame({"source": [1, 2, 2], "target": [2, 3, 4], "relation": [7, 10, 7]}), directed=True
    )
    assert sorted(walks_of(graph, [[7, 10]])) == sorted(walks_of(graph, [["7", "10"]])) == [[1, 2, 3], [2, 4], [3], [4]]


def test_one_relation_between_several_types_and_one_that_is_named_as_a_type():
    tables = {
        ("film", "genre", "genre"): [(1, 1)],
        ("film", "has", "genre"): [(2, 2)],
        ("film", "has", "cast"): [(2, 1)],
    }
    graph = ne.Graph.from_relations(tables)
    for path, expected in (
        (["film", "genre", "genre", "genre", "film"], [["film:1", "genre:1", "film:1"], ["film:2"]]),
        (["film", "has", "genre", "film"], [["film:1"], ["film:2", "genre:2", "film:2"]]),
        (["film", "genre", "film"], [["film:1", "genre:1", "film:1"], ["film:2", "genre:2", "film:2"]]),
    ):
        assert sorted(walks_of(graph, [path], walk_length=3)) == expected
    graph = ne.Graph.from_relations(
        {("user", "tag", "item"): [(1, 1)], ("user", "tag"): [(1, 1)], ("item", "tag"): [(1, 1)]}
    )
    with pytest.raises(ne.InputError, match="two ways, since 'tag' is a type and a relation"):
        walks_of(graph, [["user", "tag", "item", "tag", "user"]])


def test_an_even_pick_among_types_whose_ids_are_mixed():
    rows = pd.DataFrame({"source": 0, "target": range(1, 7), "weight": [1, 5, 2, 100, 15, 5]})
    codes = np.array([0, 1, 2, 1, 0, 2, 1], np.int16)
    parts = ne.Graph.from_edges(rows).parts
    graph = Graph(parts._replace(nodes=NodeIndex(parts.nodes.ids, ["a", "b", "c"], codes)))
    shares = rows.assign(weight=rows["weight"] / rows.groupby(codes[1:])["weight"].transform("sum"))
    walks = [walk for walk in walks_of(graph, "even", 2000) if walk[0] == 0]
    assert_steps(walks, [shares, rows[["target", "source", "weight"]]])
    links = TypedSteps(graph.parts, graph.shards, None, False).links().gather()
    assert links.weights[:6] == pytest.approx(shares["weight"])


def test_a_type_whose_name_starts_as_anothers_does():
    graph = ne.Graph.from_edges(pd.DataFrame({"a": ["1", "z"], "a:b": ["1", "2"]}), bipartite=True)
    assert sorted(walks_of(graph, [["a", "a:b", "a"]], walk_length=2)) == [["a:1", "a:b:1"], ["a:z", "a:b:2"]]


@pytest.mark.parametrize(
    ("graph", "path", "cause"),
    [
        (SHOP, ["user", "by", "item", "user"], r"'by'.* types \['user', 'item'\] and the relations \['buy', 'cart', "),
        (SHOP, ["buy", "view"], "must name two or more types, with at most one relation between"),
        (SHOP, ["user", "buy", "view", "item", "user"], "at most one relation"),
        (SHOP, ["user", "buy", "item"], r"Lead it back, as in \['user', 'buy', 'item', 'buy', 'user'\]"),
        (SHOP, ["user", "buy", "user"], r"which 'buy' does not give. From 'user', edges lead to \['item'\]"),
        (SHOP.select(["buy", "cart"]), BOUGHT_AND_VIEWED, r"unknown type or relation 'view'.*\['buy', 'cart'\]"),
        (ne.Graph.from_edges(EVENTS, directed=True), BOUGHT_AND_VIEWED, "only the other way"),
        (ne.Graph.from_edges(TRIPLES), ["a", "c"], r"unknown relation 'c'. The graph has the relations \['a', 'b'\]"),
        (
            ne.Graph.from_relations({("a", "x", "b"): [(1, 1)], ("b", "y", "b"): [(1, 2)]}),
            ["a", "y", "b", "a"],
            r"'y' does not give. The relations that do are \['x'\]",
        ),
    ],
)
def test_a_bad_metapath_is_told_the_choices(graph, path, cause):
    with pytest.raises(ne.InputError, match=cause):
        walks_of(graph, [path])
