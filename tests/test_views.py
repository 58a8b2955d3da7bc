"""The HTML views of a graph and a model."""

from xml.etree import ElementTree

import pandas as pd

import neembed as ne
from neembed.base import html

RING = [(node, (node + 1) % 12) for node in range(12)]


def rows(thing):
    body = ElementTree.fromstring(thing._repr_html_().replace("<br/>", "\n")).find("tbody")
    return {name.text: "".join(value.itertext()) for name, value in body}


def as_typed(thing):
    """The texts that neither the browser nor MathJax will interpret."""
    return [code.text for code in ElementTree.fromstring(thing._repr_html_()).iter("code")]


def test_a_table_escapes_all_text_once():
    table = ElementTree.fromstring(html.table("<t>", {"<k>": "a & <b>", "code": html.verbatim(["&lt;"], "<")}))
    assert list(table.itertext()) == ["<t>", "<k>", "a & <b>", "code", "&lt;"]


def test_a_graph_shows_its_size_and_how_it_was_read():
    edges = pd.DataFrame({"source": [1, 2, 2], "target": [2, 1, 3], "weight": [1.0, 2.0, 3.0]})
    shown = rows(ne.Graph.from_edges(edges))
    assert (shown["Nodes"], shown["Edges"], shown["Ids (integer)"]) == ("3", "2, undirected, weighted", "1, 2, 3")
    assert "1 reverse edge" in shown["Reading"]
    assert rows(ne.Graph.from_edges(edges, directed=True, weight=None))["Edges"] == "3, directed, unweighted"


def test_a_graph_shows_ids_and_column_names_as_typed():
    edges = pd.DataFrame({"<i>$a$": ["$x$", "<b>"], "</td>": ["&amp;", "</table>"]})
    *ids, types, reading = as_typed(ne.Graph.from_edges(edges))
    assert ids == ["$x$", "&amp;", "</table>", "<b>"]
    assert "<i>$a$" in reading
    assert "</td>" in reading
    assert types == "Types: <i>$a$ (2), </td> (2)."


def test_a_large_graph_has_a_short_view():
    graph = ne.Graph.from_edges([("a" * 9000, f"n{node}") for node in range(2000)])
    assert rows(graph)["Nodes"] == "2,001"
    assert len(graph._repr_html_()) < 2000


def test_a_model_that_is_not_fitted_shows_even_bad_parameters():
    model = ne.Node2Vec(q=2, loss="<b>$x$")
    assert rows(model)["Training"] == "Not fitted"
    assert {"q=2", "dim=128", "loss='<b>$x$'"} <= set(as_typed(model))


def test_a_fitted_model_shows_its_training_and_embeddings():
    model = ne.Word2Vec(dim=8, sample=0, sequence_vectors=True).fit(RING * 20)
    shown, history = rows(model), model.history_
    last = history["loss"][history["pairs"] > 0].iloc[-1]
    assert shown["Training"] == f"{history['pairs'].sum():,} pairs, last loss {last:.3f}"
    assert "12 integer ids" in shown["Embedding"]
    assert "240 integer ids" in shown["Sequences"]


def test_line_shows_each_order():
    model = ne.LINE(dim=8, edge_samples=2000).fit(ne.Graph.from_edges(RING))
    assert [line.split(":")[0] for line in rows(model)["Training"].splitlines()] == ["Order 1", "Order 2"]


def test_a_model_shows_after_its_embedding_is_closed():
    model = ne.DeepWalk(dim=8, walk_length=5).fit(ne.Graph.from_edges(RING))
    model.embedding_.close()
    assert "closed" in rows(model)["Embedding"]
