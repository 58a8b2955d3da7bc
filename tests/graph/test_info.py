import inspect
import json

import pytest
from click.testing import CliRunner

from neembed import InputError, read_graph
from neembed.cli.graphs import info

TEXT = "from,to,year,weight\n1,2,2001,1\n1,2,2002,1\n2,1,2003,1\n3,3,2004,1\n4,5,2005,1\n4,6,2006,0\n"


@pytest.fixture
def run(tmp_path):
    def run(text, *flags):
        (tmp_path / "edges.csv").write_text(text, "utf-8")
        return CliRunner().invoke(info, [str(tmp_path / "edges.csv"), *flags], catch_exceptions=False).stdout

    return run


def test_every_option_is_a_flag():
    options = [name for name in inspect.signature(read_graph).parameters if name not in ("path", "gather", "client")]
    assert {flag.name for flag in info.params} >= set(options)


def test_info_says_what_was_read(run):
    assert run(TEXT).splitlines() == [
        "6 nodes, 3 edges, undirected, weighted, int ids.",
        "Edges from 'from' and 'to', with weights from 'weight'.",
        "Not used: 'year'.",
        "Merged 1 repeat and 1 reverse edge, adding their weights.",
        "Left out 1 edge with a weight of zero.",
        "1 self loop, 1 isolated node, 0 dead ends, 4 components (the largest has 2 nodes).",
    ]


def test_json_and_flags(run, tmp_path):
    (tmp_path / "nodes.txt").write_text("9\n\n1\n")
    flags = ["--directed", "--weight", "none", "--source", "1", "--target", "from", "--nodes", tmp_path / "nodes.txt"]
    facts = json.loads(run(TEXT, "--json", *map(str, flags)))
    expected = {"nodes": 7, "edges": 5, "directed": True, "weighted": False, "dead_ends": 1, "isolated_nodes": 1}
    assert {key: facts[key] for key in expected} == expected
    assert (facts["components"], facts["unused_columns"]) == (4, ["'year'", "'weight'"])


@pytest.mark.parametrize(
    ("text", "flags", "way_out"),
    [
        ("u,v\nv,w\n", [], "pass --header. If it is data, pass --no-header"),
        ("a;b;1,250\n", [], "--decimal ','"),
        ("from,to,sign\n1,2,-1\n", [], "--weight 'sign' --min-weight 1.*--weight none.*--relation-column 'sign' --w"),
        ("reader,book\n1,1\n", [], r"pass --no-bipartite\..*pass --bipartite\.\n"),
        (TEXT, ["--storage-options", "anon"], "JSON object"),
    ],
)
def test_errors_name_flags(run, text, flags, way_out):
    with pytest.raises(InputError, match=way_out):
        run(text, *flags)


def test_relations_and_times_by_flags(run):
    facts = json.loads(run(TEXT, "--json", "--relation-column", "year", "--time", "none", "--no-bipartite"))
    assert facts["relation_counts"] == {str(year): 1 for year in range(2001, 2006)}
    assert facts["columns"]["relation"] == "'year'"


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1,2\n2,3\n3,09\n", "strings because of 1 id such as '09'"),
        ("a b,c\nc,a\u00a0b\n", r"look alike but are different nodes, such as 'a b' and 'a\xa0b'"),
        ("\u00e5,c\nc,a\u030a\n", "look alike"),
        ("1 2 1082040961\n", "times from column 2"),
        ("Title\nsource,target\na,b\n# end\n", "The header is on line 2.\nSkipped 1 line of comment"),
    ],
)
def test_doubts_are_noted(run, text, note):
    assert note in run(text)
