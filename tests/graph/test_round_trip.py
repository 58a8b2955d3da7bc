"""Random graphs, written by other libraries where they can, must come back with the same arrays."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

from neembed import Graph, read_graph
from neembed.graph import numbering, sorting
from neembed.io.tables import lines

ID_KINDS = {
    "small": lambda number: number + 1,
    "sparse": lambda number: (number - 9) * (2**53 + 1),
    "words": lambda number: f"{'éZ木n'[number % 4]}{number:03}",
    "awkward": lambda number: f"Lee{', ;|#'[number % 5]} {number}" + ' "x"' * (number % 7 == 0),
}


def random_graph(rng, id_kind, directed, weighted):
    g = nx.DiGraph() if directed else nx.Graph()
    size = int(rng.integers(3, 60))
    pairs = [(number + 1, number) for number in range(size - 1)] + rng.integers(0, size, (size, 2)).tolist()
    for position in rng.permutation(len(pairs)):
        attributes = {"weight": float(rng.lognormal(0, 6))} if weighted else {}
        g.add_edge(*map(ID_KINDS[id_kind], pairs[position]), **attributes)
    return g


def frame(g):
    return pd.DataFrame([{"source": a, "target": b, **data} for a, b, data in g.edges(data=True)])


def write_konect(g, path):
    rows = frame(g).to_csv(sep=" ", header=False, index=False)
    path.write_text(f"% {'asym' if g.is_directed() else 'sym'} positive\n{rows}", encoding="utf-8")


def write_gephi(g, path):
    table = frame(g).assign(type="directed" if g.is_directed() else "undirected")
    table.rename(columns=str.title).to_csv(path, index=False)


def write_matrix(g, path):
    with path.open("wb") as file:
        field = "real" if nx.is_weighted(g) else "pattern"
        scipy.io.mmwrite(file, nx.to_scipy_sparse_array(g, sorted(g), dtype=float), field=field)


def write_string(g, path):
    frame(g).rename(columns={"source": "protein1", "target": "protein2", "weight": "combined_score"}).to_csv(
        path, sep=" ", index=False
    )


def write_kgx(g, path):
    table = frame(g).rename(columns={"source": "subject", "target": "object"}).assign(predicate="is_a", source="db")
    table.to_csv(path, sep="\t", index_label="id")


ALL, PLAIN = list(ID_KINDS), ["small", "sparse", "words"]
# For each file name: the writer, the ids that it can write, and whether it keeps direction and weights.
WRITERS = {
    "pandas.csv": (lambda g, path: frame(g).to_csv(path), ALL, False, True),
    "european.csv": (lambda g, path: frame(g).to_csv(path, sep=";", decimal=",", index=False), ALL, False, True),
    "bars.txt.gz": (lambda g, path: frame(g).to_csv(path, sep="|", index=False), ALL, False, True),
    "snap.tsv": (lambda g, path: frame(g).to_csv(path, sep="\t", header=False, index=False), ALL, False, True),
    "string.txt": (write_string, ALL, False, True),
    "kgx.tsv": (write_kgx, ALL, False, True),
    "out.konect": (write_konect, PLAIN, True, True),
    "gephi.csv": (write_gephi, ALL, True, True),
    "g.parquet": (lambda g, path: frame(g).to_parquet(path, row_group_size=7), ALL, False, True),
    "g.edgelist": (nx.write_edgelist, PLAIN, False, True),
    "g.adjlist": (nx.write_adjlist, PLAIN, False, False),
    "g.graphml": (nx.write_graphml, ALL, True, True),
    "g.gml": (nx.write_gml, ALL, True, True),
    "g.net": (nx.write_pajek, PLAIN, True, True),
    "g.mtx": (write_matrix, ["small"], True, True),
}


def assert_same(graph, g, weighted):
    ids = sorted(g)
    matrix = nx.to_scipy_sparse_array(g, ids)
    matrix.sort_indices()
    found = graph.to_scipy()
    offsets, targets, weights = found.indptr, found.indices, found.data
    assert (graph.ids.tolist(), graph.directed, graph.num_edges) == (ids, g.is_directed(), g.number_of_edges())
    assert (offsets.tolist(), targets.tolist()) == (matrix.indptr.tolist(), matrix.indices.tolist())
    assert graph.weighted == weighted
    if weighted:
        assert weights.tolist() == [g[ids[a]][ids[b]].get("weight", 1) for a, b in zip(*matrix.nonzero(), strict=True)]


@pytest.mark.parametrize("name", WRITERS)
def test_a_written_graph_comes_back(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "BLOCK_SIZE", 700)
    monkeypatch.setattr(sorting, "_CACHED_KEYS", 37)
    monkeypatch.setattr(numbering, "_PENDING_IDS", 60)
    write, id_kinds, keeps_direction, keeps_weights = WRITERS[name]
    for seed in range(16):
        directed, weighted = bool(seed & 1), bool(seed & 2) and keeps_weights
        g = random_graph(np.random.default_rng(seed), id_kinds[seed // 4 % len(id_kinds)], directed, weighted)
        write(g, tmp_path / name)
        graph = read_graph(tmp_path / name, directed=None if keeps_direction else directed)
        assert_same(graph, g, weighted or name == "g.net")  # networkx writes a weight of 1 for Pajek


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("count_repeats", [False, True])
def test_merged_rows_are_counted(monkeypatch, directed, count_repeats):
    monkeypatch.setattr(sorting, "_CACHED_KEYS", 3)
    rows = list(map(tuple, np.random.default_rng(0).integers(0, 9, (200, 2)).tolist()))
    g = (nx.DiGraph if directed else nx.Graph)(rows)
    g.add_nodes_from([-1, 20])
    graph = Graph.from_edges(rows, directed=directed, count_repeats=count_repeats, nodes=[-1, 20])
    if count_repeats:
        multigraph = (nx.MultiDiGraph if directed else nx.MultiGraph)(rows)
        nx.set_edge_attributes(g, {edge: multigraph.number_of_edges(*edge) for edge in g.edges}, "weight")
    assert_same(graph, g, count_repeats)
    assert f"Merged {200 - len(set(rows))} repeats and {len(set(rows)) - len(g.edges)} reverse edges" in repr(graph)


@pytest.mark.parametrize("id_kind", ID_KINDS)
def test_order_and_partitioning_do_not_matter(tmp_path, id_kind):
    rng = np.random.default_rng(1)
    ends = [[ID_KINDS[id_kind](number) for number in rng.integers(0, 12, 900).tolist()] for _ in range(2)]
    table = pd.DataFrame({"source": ends[0], "target": ends[1], "weight": rng.lognormal(0, 9, 900)})
    whole = Graph.from_edges(table)
    shuffled = table.sample(frac=1, random_state=2)
    shuffled[:400].to_parquet(tmp_path / "one.parquet")
    shuffled[400:].rename(columns={"source": "target", "target": "source"}).to_csv(tmp_path / "two.csv")
    assert read_graph(tmp_path).to_pandas().equals(whole.to_pandas())
    sums = table.groupby([np.minimum(table.source, table.target), np.maximum(table.source, table.target)]).weight.sum()
    np.testing.assert_allclose(whole.to_pandas().weight, sums, rtol=1e-12)
