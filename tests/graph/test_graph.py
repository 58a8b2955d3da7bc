import itertools
import pickle
import tracemalloc

import dask
import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from neembed import Graph, InputError
from neembed.io.tables import columnar


def test_arrays_of_a_small_graph():
    graph = Graph.from_edges([(30, 10, 1), (10, 30, 2), (20, 20, 4), (10, 20, 8), (10, 20, 8)], nodes=[5])
    matrix = graph.to_scipy()
    offsets, targets, weights = matrix.indptr, matrix.indices, matrix.data
    assert graph.ids.tolist() == [5, 10, 20, 30]
    assert (offsets.tolist(), targets.tolist(), weights.tolist()) == (
        [0, 0, 2, 4, 5],
        [2, 3, 1, 2, 1],
        [16, 3, 16, 4, 3],
    )
    assert [array.dtype for array in graph.adjacency] == [np.int64, np.int32, np.float64]  # as the kernels take them
    assert graph.num_edges == 3
    assert "1 repeat and 1 reverse edge" in repr(graph)


def test_a_zero_weight_is_no_edge_but_its_nodes_stay(edges):
    graph = Graph.from_edges([("a", "b", 1), ("b", "c", 0)])
    assert (graph.ids.tolist(), edges(graph)) == (["a", "b", "c"], [("a", "b", 1)])


def test_strings_are_ordered_by_code_point():
    names = ["\U0001f600", "\uff5e", "é", "a", "Z", "10", "9"]
    assert Graph.from_edges(itertools.pairwise(names)).ids.tolist() == sorted(names)


def test_the_extremes_of_int64(edges):
    assert edges(Graph.from_edges([(2**63 - 1, -(2**63))])) == [(-(2**63), 2**63 - 1)]
    assert edges(Graph.from_edges([(2**63 - 1, 2**63 - 2)])) == [(2**63 - 2, 2**63 - 1)]


def test_sums_do_not_depend_on_order():
    rows = [("a", "b", 1e16), ("b", "a", 1.0), ("a", "b", 1.0), ("a", "b", 0.1)]
    assert {Graph.from_edges(order).to_scipy()[0, 1] for order in itertools.permutations(rows)} == {1e16 + 2}


def test_repeats_and_min_weight(edges):
    rows = [(1, 2), (2, 1), (2, 3)]
    assert edges(Graph.from_edges(rows)) == [(1, 2), (2, 3)]
    assert edges(Graph.from_edges(rows, count_repeats=True)) == [(1, 2, 2), (2, 3, 1)]
    assert edges(Graph.from_edges(rows, count_repeats=True, min_weight=2)) == [(1, 2, 2)]
    scores = [(1, 2, 400), (2, 1, 400), (2, 3, 700)]
    graph = Graph.from_edges(scores, min_weight=700)
    assert (graph.num_nodes, edges(graph)) == (3, [(2, 3, 700)])
    assert edges(Graph.from_edges(scores, min_weight=800, count_repeats=True)) == [(1, 2, 800)]


def test_bipartite_nodes_carry_their_side():
    frame = pd.DataFrame({"user": [1], "item": [1]})
    assert Graph.from_edges(frame, bipartite=True, nodes=["user:2"]).ids.tolist() == ["item:1", "user:1", "user:2"]
    with pytest.raises(InputError, match="start with"):
        Graph.from_edges(frame, bipartite=True, nodes=[2])


FRAME = pd.DataFrame({"when": [7, 8], "to": [2, 3], "from": [1, 2], "Score": [0.5, 2]}, index=[1, 0])
ROWS = [(1, 2, 0.5), (2, 3, 2)]


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.astype("category"),
        FRAME.astype(str),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.groupby(["from", "to"]).sum(),
        FRAME.to_dict("records"),
        pa.table(FRAME),
        dd.from_pandas(FRAME, npartitions=2),
        pd.DataFrame(ROWS),
        np.array(ROWS),
        [(source, target, {"weight": weight}) for source, target, weight in ROWS],
    ],
    ids=lambda table: type(table).__name__,
)
def test_kinds_of_table(edges, table):
    assert edges(Graph.from_edges(table, directed=True)) == ROWS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([], "no edges"),
        (FRAME[:0], "no edges"),
        ("edges.csv", "read_graph"),
        (["ab", "bc"], "row 0"),
        ([(1, 2), (2, 3, 1)], "row 1"),
        ([(1, 2), (1, 2), (None, 3)], "column 0, row 2: an id is missing"),
        ([(1, 2, 1), (1, 2, 1), (2, 3, None)], "column 2, row 2: the weight is missing"),
        ([(1, 2, -1)], "negative"),
        ([(1, 2, np.inf)], "not finite"),
        ([(1, 2, 1.5e308), (2, 1, 1.5e308), (2, 3, 1)], "from 1 to 2 add up to infinity"),
        ([("a", "b", 1.5e308), ("a", "b", 1.5e308), ("b", "c", 1)], "from 'a' to 'b' add up to infinity"),
        (FRAME.assign(Score=[1, np.nan]), "column 'Score', row 1: the weight is missing"),
        (FRAME.assign(Score=pd.Timestamp(0)), "not numbers"),
        (np.zeros((2, 9), int), r"edges\.T"),
    ],
)
def test_bad_tables(monkeypatch, table, cause):
    monkeypatch.setattr(columnar, "BATCH_ROWS", 2)
    with pytest.raises(InputError, match=cause):
        Graph.from_edges(table)


def test_too_many_nodes(monkeypatch):
    with pytest.raises(InputError, match="limit is 2,147,483,647"):
        Graph.from_scipy(sparse.coo_array(([1], ([0], [1])), shape=(2**31, 2**31)))
    monkeypatch.setattr("neembed.base.edges.MAX_NODES", 2)
    monkeypatch.setattr("neembed.graph.numbering.MAX_NODES", 2)
    with pytest.raises(InputError, match="3 nodes"):
        Graph.from_edges(ROWS)


def test_from_networkx(edges):
    g = nx.MultiDiGraph([(2, 1, {"weight": 1}), (2, 1, {"weight": 2.5})])
    g.add_node(7)
    before = pickle.dumps(nx.to_dict_of_dicts(g))
    graph = Graph.from_networkx(g)
    assert (graph.ids.tolist(), graph.directed, edges(graph)) == ([1, 2, 7], True, [(2, 1, 3.5)])
    assert pickle.dumps(nx.to_dict_of_dicts(g)) == before
    assert edges(Graph.from_networkx(nx.grid_2d_graph(1, 2))) == [("(0, 0)", "(0, 1)")]
    with pytest.raises(InputError, match="both written"):
        Graph.from_networkx(nx.Graph([(1, "1")]))
    with pytest.raises(InputError, match="from 2 to 3: the weight is missing"):
        Graph.from_networkx(nx.Graph([(1, 2, {"weight": 2}), (2, 3)]))


def test_from_scipy(edges):
    matrix = sparse.csr_array(([1.0, 0.0, 1.0, 2.0], [1, 2, 1, 0], [0, 3, 4, 4]), shape=(3, 3))
    graph = Graph.from_scipy(matrix)
    assert (graph.num_nodes, graph.directed, edges(graph)) == (3, False, [(0, 1, 2)])
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([1, 0, 1, 2], [1, 2, 1, 0])
    graph = Graph.from_scipy(np.array([[0, 0], [1, 0]]))
    assert (graph.directed, edges(graph)) == (True, [(1, 0)])
    sided = Graph.from_scipy(sparse.csr_array(([1], ([1], [2])), shape=(2, 3)))
    assert (sided.node_types, edges(sided)) == ({"source": 2, "target": 3}, [("source:1", "target:2")])
    with pytest.raises(InputError, match="row 0, column 1"):
        Graph.from_scipy(np.array([[0, np.nan], [1, 0]]))


@pytest.mark.filterwarnings("error")
def test_which_numbers_are_weights(edges):
    assert edges(Graph.from_edges([(1, 2, 5e11), (2, 3, 6e11)])) == [(1, 2, 5e11), (2, 3, 6e11)]
    assert not Graph.from_edges([(1, 2, 5 * 10**11), (2, 3, 6 * 10**11)]).weighted
    for name, is_weight in {"weights": 1, "Freq": 1, "AP-MS Score": 1, "z_score": 0, "source_count": 0}.items():
        assert Graph.from_edges(pd.DataFrame(ROWS, columns=["from", "to", name]).assign(note="x")).weighted == is_weight
    g = nx.Graph([(a, b, {"capacity": weight}) for a, b, weight in ROWS])
    assert edges(Graph.from_networkx(g, weight="capacity")) == ROWS
    assert not Graph.from_networkx(nx.karate_club_graph(), weight=None).weighted
    with pytest.raises(InputError, match=r"no column 'size'.*\n.*capacity"):
        Graph.from_networkx(g, weight="size")


def test_negative_entries_without_weights(edges):
    matrix = np.array([[0, -2, 0], [3, 0, 0], [0, 0, 0]])
    with pytest.raises(InputError, match="weight=None"):
        Graph.from_scipy(matrix)
    assert edges(Graph.from_scipy(matrix, weight=None)) == [(0, 1)]


MATRIX = nx.to_pandas_adjacency(nx.path_graph("cabd"))


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        MATRIX.reset_index(),
        MATRIX.values,
        MATRIX.values.tolist(),
        MATRIX.values[1:, 1:] * 7,
        sparse.csr_array(MATRIX),
    ],
)
def test_a_matrix_is_no_list_of_edges(matrix):
    with pytest.raises(InputError, match="from_scipy"):
        Graph.from_edges(matrix)


def test_a_labelled_matrix(edges):
    for frame in (MATRIX, MATRIX.sort_index(), MATRIX.reset_index(drop=True), MATRIX.astype(bool)):
        assert edges(Graph.from_scipy(frame)) == [("a", "b"), ("a", "c"), ("b", "d")]
    with pytest.raises(InputError, match=r"frame.set_index\('index'\)"):
        Graph.from_scipy(MATRIX.reset_index())
    frame = pd.DataFrame([[1, 0], [2, 3]], index=["a", "b"], columns=["x", "y"])
    assert edges(Graph.from_scipy(frame.assign(z=0))) == [("a", "x", 1), ("b", "x", 2), ("b", "y", 3)]
    assert Graph.from_scipy(frame).node_types == {"source": 2, "target": 2}
    renamed = MATRIX.add_prefix("X")  # as R does
    with pytest.raises(InputError, match=r"square matrix.*bipartite=False.*bipartite=True"):
        Graph.from_scipy(renamed)
    assert edges(Graph.from_scipy(renamed, bipartite=False)) == edges(Graph.from_scipy(MATRIX))
    assert Graph.from_scipy(renamed, bipartite=True).num_nodes == 8


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_symmetric_but_for_rounding(kind):
    matrix = np.array([[0, 0.3], [np.nextafter(kind(0.3), kind(1)), 0]], kind)
    assert not Graph.from_scipy(matrix).directed
    assert Graph.from_scipy(np.array([[0, 0.3], [0.3001, 0]], kind)).directed
    assert Graph.from_scipy(np.array([[0, 10**6], [10**6 + 1, 0]], kind)).directed


def test_only_the_needed_columns_of_a_dask_frame_are_gathered():
    def partition(start):
        ids = np.arange(start, start + 2000) if start else np.arange(0)
        return pd.DataFrame(np.zeros((len(ids), 100))).add_prefix("detail").assign(source=ids, target=ids + 1)

    frame = dd.from_map(partition, range(0, 80_000, 2000))
    with dask.config.set(scheduler="synchronous"):
        tracemalloc.start()
        graph = Graph.from_edges(frame, source="source", target="target", weight=None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert graph.num_edges == 78_000
    assert peak < 800 * 78_000 / 3  # the other columns take 800 bytes a row


@pytest.mark.parametrize("count", [2**31 + 5, 10**30])
def test_too_many_nodes_are_refused_before_they_are_made(count):
    with pytest.raises(InputError, match="limit is 2,147,483,647"):
        Graph.from_edges(ROWS, nodes=range(count))


def test_a_graph_pickles_and_stays_read_only(edges):
    graph = pickle.loads(pickle.dumps(Graph.from_edges(FRAME)))
    assert edges(graph) == ROWS
    assert "'from' and 'to', with weights from 'Score'. Not used: 'when'" in repr(graph)
    with pytest.raises(ValueError, match="read-only"):
        graph.ids[0] = 9
