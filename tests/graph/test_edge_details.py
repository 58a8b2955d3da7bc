"""Relations and times, against pandas."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from advice import attempt, graphs_by_advice

from neembed import Graph, InputError, evaluate, read_graph
from neembed.graph import sorting
from neembed.io.tables import columnar, lines

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.integers(0, 25, (2000, 2)), columns=["source", "target"]).assign(
    weight=RANDOM.integers(1, 9, 2000) / 4,
    relation=RANDOM.choice(["view", "cart", "buy"], 2000),
    time=pd.to_datetime(RANDOM.integers(10**9, 2 * 10**9, 2000), unit="s").as_unit("us"),
)
DAYS = pd.to_datetime(["2020-03-01", "2020-11-05", "2021-01-13"]).as_unit("us")


def grouped(rows, directed):
    if not directed:
        rows = rows.assign(source=rows[["source", "target"]].min(axis=1), target=rows[["source", "target"]].max(axis=1))
    keys = [name for name in ("source", "target", "relation") if name in rows]
    how = {name: it for name, it in {"weight": "sum", "time": "max"}.items() if name in rows}
    return (rows.groupby(keys, as_index=False).agg(how) if how else rows.drop_duplicates().sort_values(keys))[
        list(rows)
    ]


def assert_rows(graph, expected):
    pd.testing.assert_frame_equal(graph.to_pandas(), expected.reset_index(drop=True))
    assert graph.num_edges == len(expected)
    assert graph.relations == (expected["relation"].value_counts().to_dict() if "relation" in expected else {})


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("dropped", [[], ["weight"], ["relation"], ["weight", "time"], ["weight", "relation"]])
def test_each_relation_of_a_pair_is_an_edge_with_its_latest_time(read, monkeypatch, directed, dropped):
    monkeypatch.setattr(lines, "BLOCK_SIZE", 9000)
    monkeypatch.setattr(sorting, "_CACHED_KEYS", 300)
    rows = ROWS.drop(columns=dropped)
    plain = Graph.from_edges(rows, relation=None, time=None, directed=directed)
    for graph in (Graph.from_edges(rows, directed=directed), read(rows.to_csv(index=False), directed=directed)):
        assert_rows(pickle.loads(pickle.dumps(graph)), grouped(rows, directed))
        assert all(map(np.array_equal, graph.adjacency, plain.adjacency))
    assert (plain.parts.edges, plain.relations) == (None, {})


def test_counts_and_limits():
    rows = ROWS.drop(columns="weight")
    counted = grouped(ROWS.assign(weight=1.0), False)
    assert_rows(Graph.from_edges(rows, count_repeats=True), counted)
    is_heavy = counted.groupby(["source", "target"])["weight"].transform("sum") >= 7
    assert_rows(Graph.from_edges(rows, count_repeats=True, min_weight=7), counted[is_heavy])
    graph = Graph.from_edges(ROWS.assign(weight=ROWS["weight"] - 1), min_weight=0.5, directed=True)
    assert_rows(graph, grouped(ROWS.assign(weight=ROWS["weight"] - 1).query("weight >= 0.5"), True))
    assert len(graph.parts.left_out.targets) == len(ROWS.query("weight < 1.5").groupby(["source", "target"]))


@pytest.mark.parametrize("directed", [False, True])
def test_select(directed):
    graph, some = Graph.from_edges(ROWS, directed=directed, nodes=[99]), ROWS.query("relation != 'cart'")
    weighed = some.assign(weight=some["weight"] * some["relation"].map({"buy": 5, "view": 0.5}))
    for relations, rows in ((["view", "buy"], some), ({"buy": 5, "view": 0.5}, weighed)):
        assert_rows(chosen := graph.select(relations), grouped(rows, directed))
        assert (chosen.to_scipy() != Graph.from_edges(rows, directed=directed, nodes=[99]).to_scipy()).nnz == 0
    plain = Graph.from_edges(ROWS.drop(columns="weight"))
    assert (plain.select(["buy"]).weighted, set(plain.select({"buy": 3}).to_pandas()["weight"])) == (False, {3})


@pytest.mark.parametrize(
    ("relations", "cause"),
    [
        ("buy", "must be a list"),
        ([], "must be a list"),
        (["sell"], "no relation 'sell'.*'buy'"),
        ({"buy": -1}, "'buy'"),
    ],
)
def test_bad_selections(relations, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_edges(ROWS).select(relations)


def test_a_split_keeps_relations_and_times():
    graph = Graph.from_edges(ROWS.drop(columns="weight"))
    train, held = evaluate.split_edges(graph)
    assert_rows(graph, grouped(pd.concat([train.to_pandas(), held]), False))
    assert held.merge(train.to_pandas(), on=["source", "target"]).empty  # or another relation would give the pair away


def test_networkx():
    g = nx.from_pandas_edgelist(ROWS, edge_attr=True, create_using=nx.MultiDiGraph)
    assert_rows(Graph.from_networkx(g), grouped(ROWS, True))
    keyed = nx.MultiDiGraph([(1, 2, "likes"), (1, 2, "knows"), (2, 3, "likes")])
    assert Graph.from_networkx(keyed).relations == {"knows": 1, "likes": 2}
    assert Graph.from_networkx(keyed, relation=None).num_edges == 2


def test_empty_and_faulty_columns(read):
    assert list(read("from,to,event,date\n1,2,,\n").to_pandas()) == ["source", "target"]
    assert read("from,to,date\n1,2,\n2,3,2020-03-01\n3,4,NA\n").to_pandas()["time"].isna().tolist() == [1, 0, 1]
    with pytest.raises(InputError, match=r"line 3: the relation is missing.*relation=None"):
        read("from,to,event\n1,2,buy\n2,3,\n")
    with pytest.raises(InputError, match=r"line 3: '2020-13-45' is no time.*time=None"):
        read("from,to,date\n1,2,2020-03-01\n2,3,2020-13-45\n")
    with pytest.raises(InputError, match="over 65,535"):
        Graph.from_edges(pd.DataFrame({"from": 1, "to": 2, "event": range(70_000)}))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%d-%b-%y", "%-d %b %Y"),
        *("%B %-d, %Y", "%-m/%-d/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d 02:00:00+02:00"),
        *("%s", "%s000", "%s.0"),
    ],
)
def test_spellings_of_times(read, spelling):
    times = [day.strftime(spelling.replace("%s", str(int(day.timestamp())))) for day in DAYS]
    graph = read(pd.DataFrame({"from": 0, "to": [1, 2, 3], "date": times}).to_csv(index=False))
    assert graph.to_pandas()["time"].tolist() == DAYS.tolist()


def test_small_numbers_as_dates(read):
    def times(name, cells):
        return (
            read(f"from,to,{name}\n0,1,{cells[0]}\n0,2,{cells[1]}\n", time=name)
            .to_pandas()["time"]
            .astype(str)
            .tolist()
        )

    assert times("date", [43891, 44140.5]) == ["2020-03-01 00:00:00", "2020-11-05 12:00:00"]
    assert times("year", [1999, 2020]) == ["1999-01-01", "2020-01-01"]
    assert times("time", [43891, 60]) == ["1970-01-01 12:11:31", "1970-01-01 00:01:00"]


def test_the_order_of_day_and_month(save, monkeypatch):
    path = save("from,to,date\n0,1,01/03/2020\n0,2,05/11/2020\n")
    assert "day or the month" in attempt(path)[1]
    *dated, plain = (graph.to_pandas() for graph in graphs_by_advice(path, 1))
    assert [rows["time"].dt.month.tolist() for rows in dated] + [list(plain)] == [[3, 11], [1, 5], ["source", "target"]]
    later = save("from,to,date\n0,3,01/13/2021\n", "later.csv")
    assert read_graph([path, later]).to_pandas()["time"].dt.month.tolist() == [1, 5, 1]
    monkeypatch.setattr(columnar, "BATCH_ROWS", 1)
    with pytest.raises(InputError, match="some dates start with the day, and others with the month"):
        Graph.from_edges(pd.DataFrame({"from": 0, "to": 1, "date": ["13/01/2020", "01/13/2020"]}))


def test_times_after_2262(read):
    far = np.array(["2020-03-01", "9999-12-31"], "M8[us]")
    table = pa.table({"from": [0, 0], "to": [1, 2], "time": pa.array(far).cast(pa.timestamp("ms", "UTC"))})
    for graph in (Graph.from_edges(table), read("from,to,time\n0,1,2020-03-01\n0,2,9999-12-31\n")):
        assert np.array_equal(graph.to_pandas()["time"], far)


def test_edges_and_arcs_agree_on_a_total_at_the_limit():
    """0.7 + 0.2 + 0.1 is under 1 in floats, but 0.1 + 0.2 + 0.7 is not."""
    rows = pd.DataFrame({"source": 1, "target": 2, "relation": [*"abc"], "weight": [0.7, 0.2, 0.1]})
    graph = Graph.from_edges(rows, count_repeats=True, min_weight=1)
    assert (graph.num_pairs, graph.relations) == (1, {"a": 1, "b": 1, "c": 1})
