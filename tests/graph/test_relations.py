import pickle
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest

from neembed import Graph, InputError, evaluate, read_graph

WRITES = pd.DataFrame({"paper": [1, 2, 2], "author": [1, 1, 2]})
APPEARS = pd.DataFrame({"paper": [1, 2], "venue": ["KDD", "WWW"]})
EDGES = [
    ("author:1", "paper:1"),
    ("author:1", "paper:2"),
    ("author:2", "paper:2"),
    ("paper:1", "venue:KDD"),
    ("paper:2", "venue:WWW"),
]


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text, name="second.csv"):
        Path(name).write_text(text)
        return name

    return save


def test_tables_and_files_give_one_graph(tmp_path, edges):
    WRITES.to_csv(tmp_path / "writes.csv.gz", index=False)
    APPEARS.to_parquet(tmp_path / "appears.parquet")
    for relations in (
        [WRITES, APPEARS],
        [tmp_path / "writes.csv.gz", str(tmp_path / "appears.parquet")],
        (dd.from_pandas(WRITES, 2), pa.table(APPEARS)),
        {("paper", "author"): WRITES.to_numpy(), ("paper", "venue"): [(1, "KDD"), (2, "WWW")]},
    ):
        graph = Graph.from_relations(relations)
        assert edges(graph) == EDGES
        assert list(graph.node_types.items()) == [("paper", 2), ("author", 2), ("venue", 2)]
        assert (graph.num_edges, graph.weighted, graph.directed) == (5, False, False)


@pytest.mark.parametrize("directed", [False, True])
def test_one_relation_is_a_bipartite_graph(directed, edges):
    table = pd.DataFrame({"user_id": [1, 1, 2, 3], "item_id": [1, 1, 1, 2], "weight": [1, 2, 4, 0]})
    typed = Graph.from_relations([table], directed=directed)
    sided = Graph.from_edges(table, bipartite=True, directed=directed)
    assert (edges(typed), typed.ids.tolist()) == (edges(sided), sided.ids.tolist())
    assert typed.node_types == sided.node_types == {"user_id": 3, "item_id": 2}


@pytest.mark.parametrize(
    "text",
    [
        "paper_id,venue\n1,KDD\n2,WWW\n",
        "PaperID;venue\n1;KDD\n2;WWW\n",
        "paper,venue\n1.0,KDD\n2.0,WWW\n",
        "paper,venue\n1.0,KDD\n2,WWW\n1,KDD\n",
        "venue\tPapers\nKDD\t1\nWWW\t2\n",
        "id,paper_id,venue_id,created_at\n1,1,KDD,2020-01-01\n2,2,WWW,2020-01-02\n",
        "paper_id,title,year,venue_id\n1,On graphs,2020,KDD\n2,On walks,2021,WWW\n",
        "paper,venue,timestamp\n1,KDD,1600000000\n2,WWW,1600000001\n",
        "to_venue,from_paper\nKDD,1\nWWW,2\n",
        ":START_ID(Paper),:END_ID(venue)\n1,KDD\n2,WWW\n",
        "paper_id:token\tvenue:token\n1\tKDD\n2\tWWW\n",
        "source,target\npaper:1,venue:KDD\nvenue:WWW,paper:2\n",
    ],
)
def test_exports_that_spell_a_type_in_other_ways(save, edges, text):
    graph = Graph.from_relations([save(text), WRITES])
    assert [(a, b.replace("venue_id", "venue")) for a, b in edges(graph)] == EDGES


def test_the_summary_says_what_each_relation_gave(save):
    shown = repr(Graph.from_relations([WRITES, save("Paper_ID,venue,year,weight\n1,KDD,2020,2\n2,WWW,2021,3\n")]))
    assert "Types: paper (2), author (2), venue (2)." in shown
    assert "second.csv: 2 edges of paper and venue. Edges from 'Paper_ID' and 'venue', with weights from" in shown
    assert "Took 'Paper_ID' in second.csv for the type 'paper'." in shown
    assert "<b>" not in Graph.from_relations({("<b>", "a"): [(1, 2)]})._repr_html_()


@pytest.mark.parametrize(
    "text",
    [
        "1,KDD\n2,WWW\n",
        "1,KDD,1600000000\n2,WWW,1600000001\n",
        "source,target\n1,KDD\n2,WWW\n",
        "venue,paper_id\nKDD,1\nWWW,2\n",
        "published_in,paper\nKDD,1\nWWW,2\n",
        "editor,venue,paper\nAl,KDD,1\nAl,WWW,2\n",
        "# venue paper\nKDD 1\nWWW 2\n",
        "1 KDD {}\n2 WWW {}\n",
    ],
)
def test_a_mapping_names_the_types_and_finds_their_columns(save, edges, text):
    assert edges(Graph.from_relations({("paper", "author"): WRITES, ("paper", "venue"): save(text)})) == EDGES


@pytest.mark.parametrize(
    "header", ["citing_paper,cited_paper", "paper_id,cited_paper_id", "paper1,paper2", "paper,paper"]
)
def test_a_relation_within_one_type(save, edges, header):
    graph = Graph.from_relations([WRITES, save(f"{header}\n2,1\n3,3\n")], directed=True)
    assert edges(graph)[1:] == [("paper:2", id) for id in ("author:1", "author:2", "paper:1")] + [("paper:3",) * 2]


@pytest.mark.parametrize(
    "header",
    ["", "source,target\n", "citing,cited\n", "paper,cited\n", "paper,old_paper\n", "id,venue_id\n", "V1,V2\n"],
)
def test_columns_that_name_no_types_are_refused_until_a_mapping_does(save, edges, header):
    path = save(f"{header}2,1\n3,1\n")
    with pytest.raises(InputError, match=r"second.csv: its ends, .*, do not say which types.*in a mapping"):
        Graph.from_relations([WRITES, path])
    graph = Graph.from_relations({("paper", "paper"): path})
    assert (edges(graph), graph.node_types) == ([("paper:1", "paper:2"), ("paper:1", "paper:3")], {"paper": 3})


def test_a_header_above_words(save, edges):
    assert edges(Graph.from_relations([save("paper,venue\nwalks,KDD\n")])) == [("paper:walks", "venue:KDD")]
    path = save("ship,port\nMary,Oslo\nAnne,Cork\nRose,Bari\n")
    assert Graph.from_relations({("ship", "port"): path}).node_types == {"ship": 3, "port": 3}
    with pytest.raises(InputError, match=r"second.csv, line 1.*\['ship', 'port'\] may be a header"):
        Graph.from_relations([path])
    assert Graph.from_relations([(path, {"header": True})]).num_edges == 3
    with pytest.raises(InputError, match="do not say which types"):
        Graph.from_relations([save("Mary,Oslo\nMary,Cork\n")])


def test_weights_of_some_relations(edges):
    twice = pd.concat([WRITES, WRITES])
    graph = Graph.from_relations([twice, WRITES, APPEARS.assign(weight=[0.5, 3]), APPEARS[:1].assign(weight=2)])
    assert edges(graph) == [(*edge, weight) for edge, weight in zip(EDGES, [1, 1, 1, 2.5, 3], strict=True)]
    assert edges(Graph.from_relations([WRITES, APPEARS, WRITES[["author", "paper"]]])) == EDGES


def test_options_of_one_relation(save, edges):
    path = save("paper,author,venue,stars\n1,1,KDD,4\n2,1,WWW,5\n")
    with pytest.raises(InputError, match=r"second.csv: it does not show which two.*source='paper'.*options as a pair"):
        Graph.from_relations([path])
    venues = {"source": "paper", "target": "venue", "weight": "stars", "directed": False, "nodes": ["author:9"]}
    graph = Graph.from_relations(
        [(path, {"source": "author", "target": "paper", "weight": None}), (path, venues)], directed=True
    )
    there = [("paper:1", "venue:KDD", 4), ("paper:2", "venue:WWW", 5)]
    back = [(venue, paper, weight) for paper, venue, weight in there]
    assert edges(graph) == [("author:1", "paper:1", 1), ("author:1", "paper:2", 1), *there, *back]
    assert (graph.num_edges, graph.node_types["author"]) == (6, 2)


def test_types_whose_names_start_alike_keep_their_own_edges(edges):
    graph = Graph.from_relations({("t", "t2"): [(1, 2)], ("t2", "t é"): [(2, 3)]}, directed=True)
    assert edges(graph) == [("t2:2", "t é:3"), ("t:1", "t2:2")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("article,venue\n1,KDD\n", r"No relation links the types of second.csv, \['article', 'venue'\]"),
        ("paper,venue\np1,KDD\np2,KDD\n", r"second.csv shares no id of 'paper' with relations\[0\]: it has 'p1'"),
        ("paper,venue\n1,KDD\n02,KDD\n", "second.csv has ids of 'paper' such as '02', where another relation has '2'"),
        ("paper,venue\n1,KDD\n2,NULL\n", "second.csv has the id 'NULL': it may stand for an empty cell"),
        ("paper,venue\n1,7\n2,\\N\n", "it may stand for an empty cell"),
        ("paper,genre\n1,Drama\n2,War|Drama\n", r"'War\|Drama', which looks like a list"),
        ("author,paper,weight\n1,1,2\n1,2,2\n2,2,2\n", r"second.csv repeats the edges of relations\[0\]"),
        ("paper,author,freq\n1,1,2\n2,2,-2\n", "second.csv, line 3: the weight -2 is negative"),
    ],
)
def test_doubts_name_the_file(save, text, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_relations([WRITES.assign(weight=2), save(text)])


def test_a_column_that_is_named_for_a_type_but_not_used():
    table = pd.DataFrame({"from": ["a", "b"], "to": [1, 2], "city": ["x", "y"]})
    with pytest.raises(InputError, match="has the column 'city', but 'to' was given as 'city'"):
        Graph.from_relations({("airport", "city"): table})


def test_two_types_that_may_be_one():
    with pytest.raises(InputError, match="named as two types, but share 3 ids, such as 'ann'"):
        Graph.from_relations([pd.DataFrame({"user": ["ann", "bo", "cy"], "buddy": ["bo", "cy", "ann"]})])
    with pytest.raises(InputError, match=r"'Paper' in .* and 'paper' in .* may be one type"):
        Graph.from_relations({("paper", "author"): [(1, 1)], ("Paper", "author"): [(1, 1)]})
    with pytest.raises(InputError, match=r"has the column 'venue', but 'venue' was given as 'author'"):
        Graph.from_relations({("paper", "author"): APPEARS, ("paper", "venue"): APPEARS})


@pytest.mark.parametrize(
    ("relations", "cause"),
    [
        ([], "list of one or more"),
        (WRITES, "not this DataFrame"),
        ("writes.csv", "not this str"),
        ({"writes": WRITES}, "the key 'writes'"),
        ({("a:b", "c"): [(1, 2)]}, r"relations\[\('a:b', 'c'\)\]: 'a:b' can't be a type"),
        ({("", "c"): [(1, 2)]}, "'' can't be a type"),
        ([WRITES.rename(columns={"author": "dc:creator"})], "'dc:creator' can't be a type"),
        ([WRITES, 7], r"relations\[1\] must be a DataFrame"),
        ([WRITES, APPEARS[:0]], r"no edges in relations\[1\]"),
        ([WRITES, APPEARS.assign(venue=["KDD", None])], r"relations\[1\], column 'venue', row 1: an id is missing"),
        ([WRITES.assign(weight=[1, -1, 1])], r"relations\[0\], column 'weight', row 1.*as a pair"),
        ([WRITES.assign(weight=1e308), WRITES[:2].assign(weight=1e308)], "infinity"),
        ([(WRITES, {"wieght": None})], "has the option 'wieght'"),
        ([(WRITES, {"nodes": ["venue:1"]})], "nodes has 'venue:1'"),
    ],
)
def test_bad_relations(relations, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_relations(relations)


def test_a_file_that_is_no_table(save):
    with pytest.raises(InputError, match=r"second.csv has the format 'pajek', but a relation is a table"):
        Graph.from_relations([save("*Vertices 2\n*Edges\n1 2\n")])
    with pytest.raises(InputError, match=r"second.csv has the format 'matrix'"):
        Graph.from_relations({("p", "q"): save(",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n")})


def test_types_survive_pickling_splitting_and_a_table(save, edges):
    graph = Graph.from_relations([WRITES, APPEARS])
    path = save(graph.to_pandas().to_csv(index=False))
    for other in (pickle.loads(pickle.dumps(graph)), evaluate.split_edges(graph)[0], Graph.from_relations([path])):
        assert other.node_types == {"paper": 2, "author": 2, "venue": 2}
    assert (edges(other), read_graph(path).node_types) == (EDGES, {})


def test_keys_of_three_parts_name_relations():
    cites = [(2, 1), (1, 1)]
    tables = {
        ("paper", "by", "author"): WRITES,
        ("paper", "cites", "paper"): cites,
        ("paper", "rebuts", "paper"): cites[:1],
    }
    graph = Graph.from_relations(tables | {("paper", "venue"): APPEARS.assign(date="2020-03-01")}, directed=True)
    assert graph.relations == {"by": 3, "cites": 2, "paper-venue": 2, "rebuts": 1}
    assert (graph.num_edges, graph.to_scipy().nnz) == (8, 7)
    rows = graph.to_pandas()
    assert rows["relation"][(rows["source"] == "paper:2") & (rows["target"] == "paper:1")].tolist() == [
        "cites",
        "rebuts",
    ]
    assert rows["time"].notna().equals(rows["relation"] == "paper-venue")


def test_real_relations(real_data):
    paths = sorted((real_data / "typed" / "aminer").glob("paper_*"))
    tables = [pd.read_csv(path, sep="\t") for path in paths]
    graph = Graph.from_relations(paths)
    assert graph.node_types == pd.concat(tables).nunique().to_dict()
    assert graph.num_edges == sum(len(table.drop_duplicates()) for table in tables)
