"""What the columns of a table mean: kinds of node, and which rows are ties. Each is read rightly, or asked about."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from advice import attempt, graphs_by_advice

from neembed import Graph, InputError, read_graph
from neembed.io.tables import columnar

RANDOM = np.random.default_rng(0)
PAIRS = pd.DataFrame(np.unique(RANDOM.integers(1, [31, 51], (700, 2)), axis=0), columns=["a", "b"])
STARS, TIMES = RANDOM.integers(1, 6, len(PAIRS)), RANDOM.integers(9 * 10**8, 10**9, len(PAIRS))
RING = [(node, node % 30 + 1) for node in range(1, 31)]


def text_of(frame, **options):
    return frame.to_csv(index=False, **options)


def sizes(graph):
    return graph.num_nodes, graph.num_edges


@pytest.mark.parametrize(
    "header", ["userId,movieId", "userID,artistID", "uid,iid", "playlist_id,track_id", "order_id,product_id"]
)
def test_who_takes_and_what_is_taken_are_two_sides(read, header):
    one, other = header.split(",")
    for graph in (read(text_of(PAIRS, header=[one, other])), Graph.from_edges(PAIRS.set_axis([one, other], axis=1))):
        assert (graph.node_types, graph.num_edges) == ({one: 30, other: 50}, len(PAIRS))
        assert f"{one}:1" in graph.ids
    assert read(text_of(PAIRS, header=[one, other]), bipartite=False).num_nodes == 50


@pytest.mark.parametrize("header", ["userID,friendID", "protein1,protein2", "follower_id,followee_id", "ego,alter"])
def test_one_thing_twice_is_one_kind(read, header):
    graph = read(text_of(PAIRS, header=header.split(",")))
    assert (graph.num_nodes, graph.node_types) == (50, {})


@pytest.mark.parametrize("header", [["user_id", "item_id"], ["reader", "novel"]])
@pytest.mark.parametrize("spell", [lambda a, b: (f"u{a}", f"i{b}"), lambda a, b: (2 * a, 2 * b + 1)])
def test_ids_stay_as_written_where_the_sides_share_none(header, spell):
    frame = pd.DataFrame([spell(*pair) for pair in PAIRS.to_numpy().tolist()], columns=header)
    graph = Graph.from_edges(frame)
    assert graph.node_types == dict(zip(header, (30, 50), strict=True))
    assert graph.ids.tolist() == sorted({*frame[header[0]], *frame[header[1]]})
    assert set(graph.ids[graph.nodes.of_type(header[0])]) == set(frame[header[0]])
    assert f"{header[0]}:{frame.iloc[0, 0]}" in Graph.from_edges(frame, bipartite=True).ids


def test_more_nodes_for_sides_that_are_not_spelled():
    frame = pd.DataFrame({"user": ["ann", "bo"], "item": ["cup", "cup"]})
    graph = Graph.from_edges(frame, nodes=["ann", "item:pen"])
    assert (graph.ids.tolist(), graph.node_types) == (["ann", "bo", "cup", "pen"], {"user": 2, "item": 2})
    assert "item:ann" in Graph.from_edges(frame, nodes=["item:ann"]).ids
    with pytest.raises(InputError, match="'pen', which does not say its type"):
        Graph.from_edges(frame, nodes=["pen"])


def test_other_names_go_by_the_words_that_they_share():
    albums = pd.DataFrame({"band": [f"b{at}" for at in range(200)], "album": ["b0", *(f"a{at}" for at in range(199))]})
    assert Graph.from_edges(albums).node_types == {"band": 200, "album": 200}
    routes = pd.DataFrame([(f"p{a}", f"p{b}") for a, b in RING], columns=["departs", "arrives"])
    assert (Graph.from_edges(routes).num_nodes, Graph.from_edges(routes).node_types) == (30, {})


def test_shared_integers_are_one_kind_only_if_the_rows_show_it(save):
    mutual = pd.DataFrame([*RING, *(edge[::-1] for edge in RING[:20])], columns=["lender", "borrower"])
    assert sizes(Graph.from_edges(mutual)) == (30, 30)
    path = save(text_of(PAIRS, header=["reader", "novel"]))
    assert [graph.num_nodes for graph in graphs_by_advice(path, 1)] == [50, 80]


def test_a_square_crosstab(read):
    frame = PAIRS[PAIRS["b"] <= 30].set_axis(["user", "item"], axis=1)
    table = pd.crosstab(frame["user"], frame["item"])
    assert table.shape == (30, 30)
    assert Graph.from_scipy(table).node_types == {"user": 30, "item": 30}
    for named in (table, table.rename(index="u{}".format, columns="i{}".format)):
        assert sizes(read(named.to_csv())) == sizes(Graph.from_scipy(named)) == (60, len(frame))
    assert Graph.from_scipy(table.rename_axis(index="from", columns="to")).num_nodes == 30
    assert Graph.from_scipy(table.to_numpy(), bipartite=True).num_nodes == 60


def test_types_row_by_row(read, edges):
    graph = read("source,source_type,target,target_type\n1,paper,1,author\n1,paper,2.0,paper\n2,paper,kdd,venue\n")
    assert graph.node_types == {"paper": 2, "author": 1, "venue": 1}
    assert edges(graph) == [("author:1", "paper:1"), ("paper:1", "paper:2"), ("paper:2", "venue:kdd")]
    rows = pd.DataFrame({"from": [1], "to": [1], "x": ["a"], "y": ["b"]})
    assert Graph.from_edges(rows, source_type="x", target_type="y").ids.tolist() == ["a:1", "b:1"]
    with pytest.raises(InputError, match="only one end has a column of types"):
        Graph.from_edges(rows, source_type="x")


@pytest.mark.parametrize("spell", ["e{}".format, "{:08}".format, str])
@pytest.mark.parametrize("relation", ["_r{}".format, str])
def test_triples_without_a_header_are_asked_about(save, spell, relation):
    rows = np.random.default_rng(0).integers(1, [300, 4, 300], (900, 3))
    path = save("".join(f"{spell(head)}\t{relation(kind)}\t{spell(tail)}\n" for head, kind, tail in rows))
    graph = next(graphs_by_advice(path, 1))
    assert attempt(path)[0] is None
    assert (graph.directed, graph.num_edges) == (True, len(np.unique(rows, axis=0)))
    assert (graph.num_nodes, len(graph.relations)) == (len(np.unique(rows[:, ::2])), 3)


@pytest.mark.parametrize("name", ["fb15k237", "wn18rr", "codex_s", "umls"])
def test_published_triples(real_data, name):
    rows = pd.read_csv(path := real_data / "triples" / name / "valid.tsv.gz", sep="\t", header=None, dtype=str)
    assert "format='triples'" in attempt(path)[1]
    graph = read_graph(path, format="triples")
    assert (graph.relations, set(graph.ids)) == (rows[1].value_counts().to_dict(), {*rows[0], *rows[2]})


@pytest.mark.parametrize("sep", ["::", "\t", " "])
def test_four_unnamed_columns_are_asked_about(save, sep):
    path = save(text_of(PAIRS.assign(stars=STARS, at=TIMES), header=False).replace(",", sep))
    weighted, plain, every, high = graphs_by_advice(path, 1)
    assert (weighted.num_nodes, weighted.weighted, plain.num_nodes, plain.weighted) == (50, True, 50, False)
    assert (sizes(every), every.weighted, sizes(high)) == ((80, len(PAIRS)), False, (80, (STARS >= 4).sum()))
    assert sorted(every.to_pandas()["time"]) == sorted(pd.to_datetime(TIMES, unit="s"))
    assert attempt(path, weight=None)[0] is attempt(path, bipartite=True)[0] is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rating", RANDOM.integers(-10, 11, 30)),
        ("sign", RANDOM.choice([-1, 1], 30)),
        ("label", RANDOM.integers(0, 2, 30)),
        ("is_friend", RANDOM.integers(0, 2, 30).astype(bool)),
    ],
)
@pytest.mark.parametrize("more", [{}, {"weight": 2, "note": "x"}])
def test_rows_that_may_be_no_ties_are_asked_about(save, edges, name, values, more):
    frame = pd.DataFrame(RING, columns=["source", "target"]).assign(**{name: values}, **more)
    for data, read in ((save(text_of(frame)), read_graph), (frame, Graph.from_edges)):
        assert attempt(data, read)[0] is None
        good, every, by_value = graphs_by_advice(data, 1, read)
        assert {edge[:2] for edge in edges(good)} == {tuple(sorted(edge)) for edge in np.array(RING)[values > 0]}
        assert (good.num_nodes, every.num_edges, sum(by_value.relations.values())) == (30, 30, 30)


def test_the_non_edges_may_all_come_last(monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_ROWS", 1500)
    frame = pd.DataFrame({"source": range(3000), "target": -1, "weight": 2, "exists": np.arange(3000) < 1500})
    assert Graph.from_edges(frame[:1500]).num_edges == 1500
    with pytest.raises(InputError, match="'exists' may say that some rows are not links"):
        Graph.from_edges(frame)


@pytest.mark.parametrize(
    ("header", "values"),
    [(["from", "to", "km"], [3, 4, 9]), (["from", "to", "frequency"], [0, 4, 9]), (False, [0, 1, 2])],
)
def test_numbers_that_may_be_weights_or_codes_are_asked_about(save, header, values):
    path = save(text_of(pd.DataFrame(RING).assign(x=values * 10), header=header))
    weighted, coded, plain = graphs_by_advice(path, 1)
    assert sorted(weighted.to_pandas()["weight"]) == sorted(filter(None, values * 10))
    assert (coded.relations, coded.weighted) == (dict.fromkeys(values, 10), False)
    assert (plain.num_edges, plain.weighted) == (30, False)


def test_numbers_whose_names_say_what_they_are(read):
    assert read("from,to,w\n1,2,3\n").weighted
    assert read("from,to,edge_type\n1,2,3\n").relations == {3: 1}
    for rest in ("year\n1,2,3", "row_id\n1,2,3", "price,size\n1,2,3,4", "note\n1,2,x"):
        assert not read(f"from,to,{rest}\n").weighted


@pytest.mark.parametrize(
    ("top", "bottom"),
    [("30 30\n", ""), ("30\n", ""), ("", "Total 30\n"), ("", "7 NULL\n"), ("", "7 \\N\n"), ("", "Exported today\n")],
)
def test_rows_that_are_no_edges_do_not_become_nodes(save, top, bottom):
    path = save(top + "".join(f"{a} {b}\n" for a, b in RING) + bottom)
    assert attempt(path)[0] is None
    assert [sizes(graph) for graph in graphs_by_advice(path, 1)][:1] == [
        (30, 30) if top else (31 + ("to" in bottom), 31)
    ]


@pytest.mark.parametrize("header", ["Quelle,Ziel", "起点,终点", "origen,destino"])
def test_a_header_in_another_language(save, header):
    names = [(f"{'abcdef'[a % 6]}{'ghijk'[a % 5]}", f"{'abcdef'[b % 6]}{'ghijk'[b % 5]}") for a, b in RING]
    path = save(text_of(pd.DataFrame(names), header=header.split(",")))
    assert [sizes(graph) for graph in graphs_by_advice(path, 1)] == [(30, 30), (32, 31)]


def test_an_edge_index(edges):
    index = [list(column) for column in zip(*RING, strict=True)]
    with pytest.raises(InputError, match=r"edge_index.*Pass zip\(\*edges\)"):
        Graph.from_edges(index)
    assert edges(Graph.from_edges(zip(*index, strict=True), directed=True)) == RING


def test_a_header_in_a_file_of_its_own(save):
    rows = [save("1,IN,1\n2,IN,1\n", "acted-1.csv"), save("2,MADE,2\n", "acted-2.csv")]
    header = save(":START_ID(Actor),:TYPE,:END_ID(Film)\n", "acted-header.csv")
    for paths in (header.parent, header.parent / "*.csv", [header.rename(header.with_name("names.csv")), *rows])[::-1]:
        graph = read_graph(paths)
        assert (graph.node_types, graph.relations) == ({"Actor": 2, "Film": 2}, {"IN": 2, "MADE": 1})
        if isinstance(paths, list):
            paths[0].rename(header)


def test_a_list_of_paths(save, edges):
    paths = [save("from,to\n1,2\n", "a.csv"), str(save("from,to\n2,3\n", "b.csv"))]
    assert edges(read_graph(paths)) == [(1, 2), (2, 3)]
    with pytest.raises(InputError, match="Expected the path"):
        read_graph([])


def test_polars_categoricals():
    frame = pl.DataFrame({"user": ["ann", "bo"], "item": ["cup", "cup"], "event": ["buy", "view"]})
    for kind in (pl.Categorical, pl.Enum(["ann", "bo", "buy", "cup", "view"]), pl.String):
        graph = Graph.from_edges(frame.cast(kind))
        assert (graph.ids.tolist(), graph.relations) == (["ann", "bo", "cup"], {"buy": 1, "view": 1})


TYPED_ROWS = "1,author,1,paper\n2,author,1,paper\n1,paper,3,venue\n"
TYPED_EDGES = [("author:1", "paper:1"), ("author:2", "paper:1"), ("paper:1", "venue:3")]


@pytest.mark.parametrize(
    "header",
    [
        "src,src_type,dst,dst_type",
        "Head ID,Head Type,Tail ID,Tail Type",
        "node1,type1,node2,type2",
        "x_id,x_type,y_id,y_type",
        "fromId,fromKind,toId,toKind",
        "from,source_type,to,target_type",
    ],
)
def test_columns_of_types_are_named_after_their_ends(read, edges, header):
    assert edges(read(f"{header}\n{TYPED_ROWS}", directed=True)) == TYPED_EDGES


def test_types_follow_ends_that_are_swapped(read, edges):
    graph = read(f"source,source_type,target,target_type\n{TYPED_ROWS}", source=2, target=0, directed=True)
    assert edges(graph) == [(target, source) for source, target in TYPED_EDGES]


def test_the_type_of_a_user_only_describes_it(read):
    graph = read("user_id,user_type,item_id,item_type\n1,free,1,book\n2,paid,1,book\n")
    assert graph.node_types == {"user_id": 2, "item_id": 1}


@pytest.mark.parametrize("header", ["user,trusted_user", "ratedUserId,userId", "product_id,recommended_product_id"])
def test_a_participle_makes_no_second_kind(read, header):
    graph = read(text_of(PAIRS, header=header.split(",")))
    assert (graph.num_nodes, graph.node_types) == (50, {})


def test_a_noun_may_make_a_second_kind(read):
    with pytest.raises(InputError, match="two kinds"):
        read(text_of(PAIRS, header=["item_id", "order_item_id"]))


@pytest.mark.parametrize("users", [PAIRS.a, "u" + PAIRS.a.astype(str)])
def test_a_saved_crosstab_of_counts_with_words_for_items(read, users):
    counts = pd.crosstab(users.rename("user_id"), "i" + PAIRS.b.astype(str), STARS, aggfunc="sum")
    graph = read(counts.fillna(0).astype(int).to_csv())
    assert (sorted(graph.node_types.values()), graph.num_edges) == ([30, 50], len(PAIRS))
    assert graph.to_pandas().weight.sum() == STARS.sum()


def test_advice_keeps_unnamed_weights_before_a_fourth_column(save, edges):
    weighted = [(*edge, edge[0] + 0.5) for edge in RING]
    path = save("".join(f"{u} {v} {w} {u % 7}\n" for u, v, w in weighted))
    assert weighted in [edges(graph) for graph in graphs_by_advice(path, 1, directed=True)]


def test_advice_keeps_unnamed_relations_after_the_ends(save):
    path = save("".join(f"e{u},e{v},{'likes' if u % 3 else 'knows'}\n" for u, v in RING))
    assert (30, {"knows": 10, "likes": 20}) in [(it.num_nodes, it.relations) for it in graphs_by_advice(path, 1)]


@pytest.mark.parametrize(
    ("text", "name"), [("0 1 1 2\n1 0 2 1\n", "index.txt"), ("[[0, 1, 1, 2, 3], [1, 0, 2, 1, 0]]", "index.json")]
)
def test_an_edge_index_in_a_file(read, text, name):
    with pytest.raises(InputError, match=r"edge_index.*[Tt]ranspose"):
        read(text, name)


@pytest.mark.parametrize(
    ("value", "time"),
    [
        (20200301101500, "2020-03-01 10:15"),
        (202003011015, "2020-03-01 10:15"),
        (20200301, "2020-03-01"),
        (2020030110, "2034-01-04 23:28:30"),
        ("Sun Mar 01 10:15:00 +0200 2020", "2020-03-01 08:15"),
        ("Sun Mar  1 10:15:00 2020", "2020-03-01 10:15"),
    ],
)
def test_times_as_digits_or_as_in_logs(read, value, time):
    frame = pd.DataFrame({"source": [1, 2], "target": [2, 3], "created_at": [value, value]})
    with_gap = frame.assign(created_at=[value, None])
    for graph in (Graph.from_edges(frame), Graph.from_edges(with_gap), read(text_of(frame)), read(text_of(with_gap))):
        assert graph.to_pandas().time[0] == pd.Timestamp(time)


@pytest.mark.parametrize("kind", ["int16", "int32", "uint32", "float32"])
@pytest.mark.parametrize(("name", "time"), [("time", "1970-01-01 00:33:40"), ("date", "2020-01-01")])
def test_times_of_a_narrow_type(kind, name, time):
    frame = pd.DataFrame({"source": [1], "target": [2], name: np.array([2020], kind)})
    assert Graph.from_edges(frame).to_pandas().time[0] == pd.Timestamp(time)
