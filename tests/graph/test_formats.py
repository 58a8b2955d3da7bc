import json
import sys
from pathlib import Path

import pytest

from neembed import InputError, read_graph

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "files"
MTX = "%%MatrixMarket matrix coordinate {}\n% a comment\n"
GRAPHML = (
    '<graphml><key id="d0" for="edge" attr.name="Weight" attr.type="double">{}</key>'
    '<graph edgedefault="directed"><node id="a"/><node id="b"/>{}</graph></graphml>'
)
UNDIRECTED = GRAPHML.replace('"directed"', '"undirected"')
AB, BC = {"source": "a", "target": "b"}, {"source": "b", "target": "c"}
BARE = '<edge source="a" target="b"/>'
GEXF = (
    '<gexf xmlns="http://gexf.net/1.3"><graph><attributes class="edge"><attribute id="7" title="value"/></attributes>'
    '<nodes><node id="0" label="a"><spells><spell start="1"/></spells></node><node id="1" label="b"/></nodes>'
    "<edges>{}</edges></graph></gexf>"
)
ARC = '<edge source="0" target="1" type="directed"/>'
VALUED = '<edge source="0" target="1"><attvalues>{}</attvalues></edge>'
CYTOSCAPE = {
    "nodes": [{"data": {"id": str(id), "SUID": id, "name": name}} for id, name in ((61, "a"), (62, "b"))],
    "edges": [{"data": {"id": "63", "source": "61", "target": "62", "interaction": "pp"}}],
}
WEIGHED = '<edge source="b" target="a"><data key="d0">2</data></edge>'


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published files are not distributed with the project")
def test_published_files():
    expected = json.loads((PUBLISHED / "expected.json").read_text())
    assert expected
    for name, facts in expected.items():
        graph = read_graph(PUBLISHED / name)
        found = (graph.num_nodes, graph.num_pairs, graph.directed, graph.weighted)
        assert found == (facts["nodes"], facts["edges"], facts["directed"], facts["weighted"]), name


@pytest.mark.parametrize(
    ("name", "text", "nodes", "directed", "expected"),
    [
        ("g.txt", MTX.format("pattern symmetric") + "4 4 2\n2 1\n3 3\n", 4, False, [(1, 2), (3, 3)]),
        ("g.mtx", MTX.format("real general") + "2 2 2\n2 1 .5\n1 2 .5\n", 2, False, [(1, 2, 0.5)]),
        ("g.mtx", MTX.format("integer general") + "2 2 2\n\n2 1 3\n1 2 4 ", 2, True, [(1, 2, 4), (2, 1, 3)]),
        ("g.mtx", MTX.format("pattern general")[1:] + "1 2 1\n1 1\n", 3, False, [("source:1", "target:1")]),
        ("g.mtx", "%%MatrixMarket matrix array real general\n2 2\n0\n3\n0\n0\n", 2, True, [(2, 1, 3)]),
        ("g.net", '*Vertices 3\n1 "a b" 0.1 0.2\n2 c\n*Arcs\n*Edges\n2 1\n', 3, False, [("a b", "c")]),
        ("g.net", "*vertices 3\n*arcs\n2 1 5\n*edges\n2 3 c Red\n", 3, True, [(2, 1, 5), (2, 3, 1), (3, 2, 1)]),
        ("g.net", '*Vertices 3\n1 "a"\n2 "a"\n*Arcslist\n1 2 3\n', 3, True, [(1, 2), (1, 3)]),
        ("g.net", "*Vertices 2\n*Matrix\n0 0\n2.5 0\n", 2, True, [(2, 1, 2.5)]),
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n1 0\n", 2, True, [(1, 2), (2, 1)]),
        ("g.net", "*Vertices 3 1\n*Matrix\n0 1\n", 3, False, [(1, 3)]),
        ("g.paj", "*Network x\n*Vertices 2\n*Edges\n1 2\n*Partition p\n*Vertices 2\n1\n1\n", 2, False, [(1, 2)]),
        ("g.net", "1 2\n", 2, False, [(1, 2)]),
        ("g.xml", GRAPHML.format("", WEIGHED * 2), 2, True, [("b", "a", 4)]),
        (
            "g.graphml",
            GRAPHML.format("<default>3</default>", '<edge source="a" target="b"/>'),
            2,
            True,
            [("a", "b", 3)],
        ),
        (
            "g.txt",
            'graph [ directed 1 node [ id 0 label "Å" ] node [ id 1 label "1e5" ]'
            + " edge [ source 0 target 1 value 25e-2 ]" * 2
            + " ]",
            2,
            True,
            [("Å", "1e5", 0.5)],
        ),
        (
            "g.gml",
            'Creator "x" graph [ node [ id 0 label "a" ] node [ id 1 label "a" ] edge [ source 0 target 1 ] ]',
            2,
            False,
            [(0, 1)],
        ),
        ("g.adjlist", "# made by hand\n1 2 3\n# more\n2 1\n4\n", 4, False, [(1, 2), (1, 3)]),
        ("g.adjlist", "1: 2, 3\n2: 3\n4:\n", 4, False, [(1, 2), (1, 3), (2, 3)]),
        ("g.adjlist", "a a,b,c\nb,c,\n", 3, False, [("a a", "b"), ("a a", "c"), ("b", "c")]),
        ("g.txt", "C# b {'kind': 'a, b', 'weight': np.float64(0.5)}\n" * 2, 2, False, [("C#", "b", 1)]),
        ("g.txt", "a a,b,{}\n", 2, False, [("a a", "b")]),
        *[
            (
                "g.xml",
                GRAPHML.replace('for="edge"', scope).format("<default>3</default>", BARE),
                2,
                True,
                [("a", "b", 3)],
            )
            for scope in ('for="all"', "")
        ],
        ("g.mtx", MTX.format("real general") + "2 2 1\n+2 1 +1.5E+00\n", 2, True, [(2, 1, 1.5)]),
        ("g.net", "*Vertices 3\n*Arcs\n1: 1 2 1\n2:2 3 4\n", 3, True, [(1, 2, 1), (2, 3, 4)]),
        ("g.txt", GEXF.format('<edge source="0" target="1" type="mutual"/>'), 2, False, [("a", "b")]),
        (
            "g.gexf",
            GEXF.format(ARC + '<edge source="1" target="0" weight="2"/>'),
            2,
            True,
            [("a", "b", 3), ("b", "a", 2)],
        ),
        ("g.gexf", GEXF.replace('"b"', '"a"').format(ARC * 2), 2, True, [(0, 1)]),
        ("g.gexf", GEXF.format(VALUED.format('<attvalue for="7" value="2.5"/>')), 2, False, [("a", "b", 2.5)]),
        (
            "g.json",
            '{"nodes": [{"id": 1}, {"id": 0}, {"id": 2}], "links": [{"source": 1, "target": 2}]}',
            3,
            False,
            [(1, 2)],
        ),
        (
            "g.json",
            '{"nodes": [{"id": "b"}, {"id": "a"}], "links": [{"source": 0, "target": 1}]}',
            2,
            False,
            [("a", "b")],
        ),
        (
            "g.json",
            '{"nodes": [{"id": [0, 1]}, {"id": 2}], "edges": [{"from": [0, 1], "to": 2}]}',
            2,
            False,
            [("(0, 1)", "2")],
        ),
        ("g.json", '{"edges": [{"subject": "a", "object": "b", "source": "db"}]}', 2, False, [("a", "b")]),
        ("g.json", '{"graph": {"nodes": {"a": {}, "b": {}}, "edges": [["b", "a", 2]]}}', 2, True, [("b", "a", 2)]),
        (
            "g.json",
            '[{"data": {"id": "a"}}, {"data": {"id": "e", "source": "a", "target": "a"}}]',
            1,
            False,
            [("a", "a")],
        ),
        ("g.cyjs", json.dumps({"elements": CYTOSCAPE}), 2, False, [("a", "b")]),
        ("g.json", '[{"src": 1, "dst": 2, "count": 3}]', 2, False, [(1, 2, 3)]),
        ("g.sif", "a a\tpp\tb\tc\nd\n", 4, False, [("a a", "b"), ("a a", "c")]),
        ("g.sif", "a -1 b\n", 2, False, [("a", "b")]),
        ("g.sif", "a b 0.5\n", 2, False, [("a", "b", 0.5)]),
        ("g.sif", "PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\na\tbinds\tb\n", 2, False, [("a", "b")]),
        ("g.graph", "4 2\n2\n1 4\n\n% a comment\n2\n", 4, False, [(1, 2), (2, 4)]),
        ("g.graph", "3 3\n2 3\n1 3\n1 2\n", 3, False, [(1, 2), (1, 3), (2, 3)]),
        ("g.graph", "1 2\n2 3\n3 4\n", 4, False, [(1, 2), (2, 3), (3, 4)]),
        pytest.param("g.txt", "c a long story\n" * 100_000 + "p edge 2 1\ne 1 2\n", 2, False, [(1, 2)], id="comments"),
        ("g.xml", UNDIRECTED.format("", BARE.replace("/>", ' directed="1"/>')), 2, True, [("a", "b")]),
        ("g.xml", GRAPHML.format("", BARE.replace("/>", ' directed="0"/>')), 2, False, [("a", "b")]),
        (
            "g.xml",
            GRAPHML.format("", f'<node id="c"><graph edgedefault="directed">{BARE}</graph></node>'),
            3,
            True,
            [("a", "b")],
        ),
        (
            "g.json",
            json.dumps({"graph": {"edges": [{**AB, "directed": False}, BC]}}),
            3,
            True,
            [("a", "b"), ("b", "a"), ("b", "c")],
        ),
        (
            "g.json",
            json.dumps({"graph": {"directed": False, "edges": [{**AB, "directed": True}]}}),
            2,
            True,
            [("a", "b")],
        ),
        ("g.json", json.dumps({"links": [{"from": "May", "to": "June", **AB}]}), 2, False, [("a", "b")]),
        ("g.json", json.dumps({"links": [{"subject": "Hi", "object": "Cup", **AB}]}), 2, False, [("a", "b")]),
        ("g.gr", "c PACE\np tw 3 1\n1 2\n", 3, False, [(1, 2)]),
        ("g.csv", ":END_ID(Film),:START_ID(Actor),:TYPE\n1,1,IN\n", 2, False, [("Actor:1", "Film:1")]),
        ("g.csv", ":START_ID(Actor),:END_ID(Film)\n1,2\n", 2, False, [(1, 2)]),
        ("g.inter", "time:float\tuser_id:token\titem_id:token\n5\t1\t1\n", 2, False, [("item_id:1", "user_id:1")]),
        ("g.csv", "who,c,b,a\na,0,2,0\nb,0,0,0\nc,0,3,0\n", 3, True, [("a", "b", 2), ("c", "b", 3)]),
        ("g.csv", ",1,2,3,4\n1,0,1,0,0\n2,0,0,0,1\n", 6, False, [("source:1", "target:2"), ("source:2", "target:4")]),
        ("g.csv", ";x;y;z\na;0,5;;\nb;;;2\n", 5, False, [("a", "x", 0.5), ("b", "z", 2)]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_formats(read, edges, name, text, nodes, directed, expected):
    graph = read(text, name)
    assert (graph.num_nodes, graph.directed, edges(graph)) == (nodes, directed, expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.mtx", MTX.format("real general") + "2 2 2\n2 1 1\n", "Truncated"),
        ("g.mtx", MTX.format("real general") + "2 2 1\n3 1 1\n", "Line 4"),
        ("g.mtx", MTX.format("real general") + "2 2 1\n2 1 1,5\n", "line 4 has ','"),
        ("g.mtx", MTX.format("integer general") + "2 2 1\n2 1 1.5\n", "line 4 has '.'"),
        ("g.mtx", MTX.format("real general") + "2 2 1\n2 1 -1\n", "row 2, column 1: .*negative"),
        ("g.mtx", MTX.format("complex general") + "2 2 1\n2 1 1 1\n", "complex"),
        ("g.mtx", MTX.format("pattern general") + f"{2**31} {2**31} 1\n1 1\n", "limit is 2,147,483,647"),
        ("g.mtx", MTX.format("pattern general") + f"2 2 {10**15}\n1 1\n", "memory"),
        ("g.mtx", MTX.format("real general") + "2 2 2\n2 1 1\n1.5 1 1\n", "line 5 has a row or a column that"),
        ("g.mtx", MTX.format("real general") + "2 2 1\n1 1.5 1\n", "line 4 has a row or a column that"),
        ("g.mtx", "3 3 1\n1 2\n", "%%MatrixMarket"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: '3' is no vertex"),
        ("g.net", "*Vertices 2\n*Edges\n1\n", "line 3: an edge needs two"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 1\n1 2 -1\n", "line 4: .*negative"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n", "2 values"),
        ("g.net", "*Vertices 2\n*Edges\n1 2\n*Vertices 2\n", "second network"),
        ("g.net", "*Vertices 2\n", "no edges"),
        ("g.graphml", GRAPHML.format("", WEIGHED)[:-9], "GraphML"),
        ("g.graphml", GRAPHML.format("", WEIGHED + '<edge source="a" target="b"/>'), "'a' to 'b': .*missing"),
        ("g.graphml", GRAPHML.format("", '<edge source="a"/>'), "lacks an end"),
        ("g.graphml", GRAPHML.format("", "<hyperedge/>"), "hyperedges"),
        ("g.gml", "graph [ node [ id 0 ] edge [ source 0 target 1 ] ]", "GML.*undefined target"),
        ("g.txt", "a b {'weight': 1}\nb c {}\n", "line 2: the weight is missing"),
        ("g.gexf", GEXF.format(ARC)[:-3], "GEXF"),
        ("g.gexf", GEXF.format('<edge source="0" target="9"/>'), "'9', which is not a node"),
        ("g.gexf", GEXF.format(VALUED.format('<attvalue for="7" value="1"/>' * 2)), "several over time"),
        ("g.json", '{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "z"}]}', "'z', which is not a node"),
        ("g.json", '{"nodes": [{"id": "a"}, {"id": "a"}], "links": [{"source": "a"', "JSON"),
        ("g.json", '{"links": [[1, 2], "3-4"]}', "an edge that is no object"),
        ("g.json", '{"source": 1, "target": 2}\n' * 2, "lines=True"),
        ("g.sif", "a pp b\nc pp\n", "line 2: expected a node alone"),
        ("g.graph", "3 2\n2\n1 3\n", "declares 2 edges"),
        ("g.graph", "2 1\n2\n1 7\n\n", "line 3: '7' is no vertex"),
        ("g.col", "p edge 3 3\ne 1 2\ne 2 3\n", "declares 3 edges, but has 2"),
        ("g.col", f"p edge {2**31} 1\ne 1 2\n", "limit is 2,147,483,647"),
        ("g.csv", ",a,b,c\na,0,1,0\nb,1,0,-1\nc,0,1,0\n", "row 'b', column 'c': .*negative"),
        ("g.csv", ",a,b,c\na,0,1,0\nb,1,0\nc,0,1,0\n", "line 3: found 3 fields"),
        ("g.txt", "(0, 0) (0, 1) {}\n", "line 1: expected two ids"),
    ],
)
def test_faults(read, name, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text, name)
    assert name in str(caught.value)


@pytest.mark.parametrize("text", ["*Vertices 50000000\n", MTX.format("pattern general") + "50000000 50000000 1\n"])
def test_a_declared_size_must_fit_in_memory(read, monkeypatch, text):
    monkeypatch.setattr("neembed.base.memory.available_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"declares 50,000,000 nodes.*memory"):
        read(text)


def test_the_caller_overrules_a_format(read, edges):
    symmetric = MTX.format("real symmetric") + "2 2 1\n2 1 -3\n"
    assert edges(read(symmetric, weight=None, directed=True)) == [(1, 2), (2, 1)]
    assert edges(read(GRAPHML.format("", WEIGHED), directed=False)) == [("a", "b", 2)]
    assert edges(read("1 2 3\n", format="adjlist")) == [(1, 2), (1, 3)]
    with pytest.raises(InputError, match="Drop source="):
        read(symmetric, source=0)


def test_ends_that_may_be_ids_or_positions(read, edges):
    links = [{"source": 0, "target": 1}, {"source": 1, "target": 2}]
    text = json.dumps({"nodes": [{"id": 2}, {"id": 1}, {"id": 0}], "links": links})
    with pytest.raises(InputError, match=r"may be positions.*source='source', target='target'"):
        read(text)
    assert edges(read(text, source="source", target="target")) == [(0, 1), (1, 2)]


def test_without_networkx_the_message_says_how_to_install_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(InputError, match="pip install networkx"):
        read("graph [ node [ id 0 ] ]")
