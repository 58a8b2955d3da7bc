"""Tables that look alike, and what tells them apart."""

import random

import networkx as nx
import pytest
from advice import attempt, graphs_by_advice, offered

from neembed import Graph, InputError, read_graph


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["retweet_count", "Credit score", "Freq"])
@pytest.mark.parametrize("value", ["0", "-1", "", "NA"])
def test_a_likely_weight_costs_no_edge_unasked(save, edges, name, value):
    path = save(f"source,target,{name}\nx,y,{value}\ny,z,3\n")
    assert attempt(path)[0] is None
    found = list(map(edges, graphs_by_advice(path)))
    assert [("x", "y"), ("y", "z")] in found
    assert ([("y", "z", 3)] in found) == (value in ("0", "-1"))


def test_a_likely_attribute_costs_no_edge_unasked():
    with pytest.raises(InputError, match="weight=None"):
        Graph.from_networkx(nx.Graph([(1, 2, {"freq": 0})]))


def test_a_likely_weight_that_one_file_lacks(save, edges):
    for at, value in enumerate(("", 2)):
        path = save(f"source,target,Freq\n{at},{at + 1},{value}\n", f"{at}.csv")
    assert list(map(edges, graphs_by_advice(path.parent))) == [[(0, 1), (1, 2)]]


@pytest.mark.parametrize("text", ["1 2\n2 3\n3 1\n", "3 1\n2 3\n1 3\n", "5 4\n2 3\n1 3\n", "2 1\n1 3\n"])
def test_edges_named_as_metis(read, edges, text):
    assert edges(read(text, "g.graph")) == sorted({tuple(sorted(map(int, row.split()))) for row in text.splitlines()})


@pytest.mark.parametrize("g", [nx.cycle_graph(4), nx.cycle_graph(5000), nx.complete_graph(4)])
def test_metis_lists_of_one_length(save, edges, g):
    text = lines([(len(g), g.size()), *([other + 1 for other in g[node]] for node in g)])
    expected = sorted((a + 1, b + 1) for a, b in g.edges)
    assert edges(read_graph(save(text, "g.graph"))) == edges(read_graph(save(text.strip(), "g.graph"))) == expected
    assert expected in map(edges, graphs_by_advice(save(text), steps=1))


@pytest.mark.parametrize(("size", "most"), [(1000, 1000), (100, 100), (1000, 5), (100, 5), (100, 10)])
@pytest.mark.parametrize("layout", ["sorted", "directed", "shuffled", "both orders"])
def test_plain_weighted_edges_need_no_option(read, size, most, layout):
    rng = random.Random(0)
    pairs = list(nx.gnm_random_graph(size, 5 * size, seed=1, directed=layout == "directed").edges)
    if layout == "shuffled":
        pairs = [rng.sample(pair, 2) for pair in rng.sample(pairs, len(pairs))]
    if layout == "both orders":
        pairs = sorted([*pairs, *(pair[::-1] for pair in pairs), (7, 7)])
    graph = read(lines((*pair, rng.randint(1, most)) for pair in pairs), directed=True)
    assert (graph.num_edges, graph.weighted) == (len(pairs), True)


@pytest.mark.parametrize(("users", "items", "rows"), [(10, 60, 30), (943, 1682, 300), (100, 100, 900), (600, 90, 900)])
@pytest.mark.parametrize("most", [5, 10])
def test_ratings_are_asked_about(read, users, items, rows, most):
    rng = random.Random(0)
    pairs = sorted({(rng.randint(1, users), rng.randint(1, items)) for _ in range(rows)})
    with pytest.raises(InputError, match=r"two kinds of node apart.*bipartite=True"):
        read(lines((*pair, rng.randint(1, most)) for pair in pairs))


def test_two_nominations_or_numbered_edges(read):
    rng = random.Random(0)
    with pytest.raises(InputError, match="format='adjlist', header=True"):
        read("id friend1 friend2\n" + lines((node, *rng.sample(range(3000), 2)) for node in range(3000)))
    g = nx.gnm_random_graph(100, 500, seed=0)
    assert read("id ship1 ship2\n" + lines((at, *edge) for at, edge in enumerate(g.edges))).num_edges == 500


def test_twins_must_hold_ids(save, read, edges):
    assert edges(read("lat1,lon1,lat2,lon2,city1,city2\n1.5,2.5,3.5,4.5,a,b\n3.5,4.5,5.5,6.5,b,c\n")) == [
        ("a", "b"),
        ("b", "c"),
    ]
    path = save("name,ev1,ev2\nAnn,1,0\nBob,0,1\nCy,1,1\n")
    assert "matrix" in attempt(path)[1]
    assert [("Ann", "ev1"), ("Bob", "ev2"), ("Cy", "ev1"), ("Cy", "ev2")] in map(edges, graphs_by_advice(path))


def test_a_weight_that_equals_the_number_of_rows(read):
    assert read("1 2 3\n2 3 1\n3 4 1\n4 1 1\n").num_edges == 4


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "TRUE"), ("false", "true"), ("N", "Y"), ("f", "t")])
@pytest.mark.parametrize("header", ["source target friend\n", ""])
def test_all_pairs_with_ties_in_words(save, edges, words, header):
    path = save(header + lines((a, b, words[b == a + 1]) for a in range(1, 6) for b in range(a + 1, 6)))
    message = attempt(path)[1]
    assert "not links" in message
    assert edges(read_graph(path, **next(offered(message)))) == [(a, a + 1, 1) for a in range(1, 5)]


def test_a_crosstab_of_stars(read, edges):
    rated, stars = (
        [(1, 1, 5), (1, 3, 3), (2, 2, 4), (2, 4, 1), (3, 1, 2), (3, 4, 5)],
        "1,5,0,3,0\n2,0,4,0,1\n3,2,0,0,5\n",
    )
    assert edges(read(f"userId,1,2,3,4\n{stars}")) == [(f"source:{a}", f"target:{b}", it) for a, b, it in rated]
    assert edges(read(f"userId,m1,m2,m3,m4\n{stars}", format="matrix")) == [(str(a), f"m{b}", it) for a, b, it in rated]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a pp b c\nb pp c\nd\n", [("a", "b"), ("a", "c"), ("b", "c")]),
        ("a\tpp\tb\tc\nb\tpd\tc\n", [("a", "b"), ("a", "c"), ("b", "c")]),
    ],
)
def test_the_first_format_offered_is_right(save, edges, text, expected):
    path = save(text)
    options = next(options for options in offered(attempt(path)[1]) if "format" in options)
    assert edges(read_graph(path, **options)) == expected


@pytest.mark.parametrize("text", ["*Vertices 2\n*Edges\n1 2\n", "p edge 2 1\ne 1 2\n", "1 2\n"])
def test_a_format_below_many_comments(read, edges, text):
    assert edges(read("% a long story\n" * 5000 + text)) == [(1, 2)]


def test_few_users_who_rate_only_higher_ids_are_asked_about(read):
    with pytest.raises(InputError, match="two kinds of node apart"):
        read(lines((user, user + 1 + 37 * at, 2 + at % 4) for user in range(1, 6) for at in range(20)))
