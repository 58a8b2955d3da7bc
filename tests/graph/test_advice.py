"""Advice is a promise: each refusal is followed here as it is worded, and must give the right graph."""

import json
from pathlib import Path

import pytest
from advice import attempt, graphs_by_advice, offered, read_relation

HARD = Path(__file__).parents[3] / "shared" / "data" / "hard_files"
AB = [("a", "b"), ("b", "c")]
ABW = [("a", "b", 0.5), ("b", "c", 2)]
PATH = [(1, 2), (2, 3), (3, 4)]
RING = [(node, node % 9 + 1) for node in range(1, 10)]


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def ordered(rows):
    return sorted((*sorted(row[:2]), *row[2:]) for row in rows)


# The text, and the graph that it is meant to hold, for each reading that the advice offers.
BY_OPTION = [
    ("graph {\na b\nb c\n", [[("a", "b"), ("b", "c"), ("graph", "{")]]),
    ("4 4\n2 4\n1 3\n2 4\n1 3\n", [[*PATH, (1, 4)], [(1, 3), (2, 4), (4, 4)]]),
    ("u,v\nv,w\n", [[("v", "w")], [("u", "v"), ("v", "w")]]),
    ("4 3\n1 2 5\n2 3 5\n3 4 5\n", [[(*edge, 5) for edge in PATH]]),
    ("5 5 4\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n", [[(*edge, 1) for edge in [*PATH, (4, 5)]]]),
    ("3 9 3\n1 2 1\n2 3 1\n3 4 1\n", [[(*edge, 1) for edge in PATH]]),
    ("4\n1 2\n2 3\n3 4\n", [PATH]),
    ("4 3\n1 2\n2 3\n3 4\n", [PATH]),
    ("0,1,2\n1,2,7\n2,3,1\n", [[(1, 2, 7), (2, 3, 1)], [(0, 1, 2), (1, 2, 7), (2, 3, 1)]]),
    ("0,1\n3,2\n2,1\n4,3\n", [PATH, [(0, 1), *PATH]]),
    ("Routes,2024\n\na,b\nb,c\n", [AB]),
    ("exporter,importer,2020\na,b,0.5\nb,c,2\n", [AB]),
    ("Survey,March\nperson,friend\na,b\nb,c\n", [AB, [("Survey", "March"), ("person", "friend"), *AB]]),
    ("My data\n\na b\nb c\na b\n", [AB]),
    ("My data\na b\nb c\n", [AB, [("My", "data"), *AB]]),
    ("cat,dog\nhead,tail\nsun,moon\n", [[("sun", "moon")], [("cat", "dog"), ("head", "tail"), ("sun", "moon")]]),
    ("0 1 0\n1 0 1\n0 1 0\n", [[(0, 1), (1, 2)]]),
    ("a,b,c\n0,.5,0\n.5,0,2\n0,2,0\n", [ABW]),
    ("0,1,2\n0,1,0\n1,0,1\n0,1,0\n", [[(0, 1), (1, 2)]]),
    ("1,0,0,1\n0,1,0,0\n0,0,1,0\n", [[(f"source:{a}", f"target:{b}") for a, b in ("00", "03", "11", "22")]]),
    (",X1,X2,X3\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
     [AB, [(f"source:{a}", f"target:X{b}") for a, b in ("a2", "b1", "b3", "c2")]]),
    ("who,x,y,z\na,1,2,3\nb,4,5,6\n",
     [[(a, b, 1 + 3 * "ab".index(a) + "xyz".index(b)) for a in "ab" for b in "xyz"]]),
    ("Survey\nid,pal1,pal2,pal3\n1,2,NA,NA\n2,3,1,NA\n3,4,NA,NA\n4,3,NA,NA\n", [PATH]),
    ("a,b,c\nb,c,a\nc,a,b\n" * 2 + "d,c,c\n", [[*AB, ("a", "c"), ("c", "d")]]),
    (lines((node, node % 9 + 1, (node + 1) % 9 + 1, node % 9 + 1) for node in range(1, 10)),
     [[*RING, *((node, (node + 1) % 9 + 1) for node in range(1, 10))]]),
    ("id,friend1,friend2\n1,2,3\n2,1,4\n3,4,1\n4,2,3\n", [[(1, 2), (1, 3), (2, 4), (3, 4)], [(1, 4), (2, 3)]]),
    ("x,y,pal1,pal2\np,q,a,b\nr,s,b,c\n", [AB]),
    ("a\tlikes\tb\nb\tlikes\tc\n", [AB]),
    ("id,person,friend\n1,a,b\n2,b,c\n", [AB]),
    ("2024-01-01,a,b\n2024-01-01,b,c\n", [AB]),
    (lines((100 + 20 * at, *edge) for at, edge in enumerate(RING)), [RING]),
    ("user_id,boss,mood\n" + lines((node, node + 1, "ok") for node in range(10)), [[(n, n + 1) for n in range(10)]]),
    ("who,whom,note,weight\nab,cd,x1,1\nef,gh,x2,1\nij,kl,7,1\n",
     [[("ab", "cd", 1), ("ef", "gh", 1), ("ij", "kl", 1)]]),
    ("ego,alter,tie\n" + lines((a, b, (a, b) in PATH) for a in range(1, 5) for b in range(1, 5)),
     [[(*edge, 1) for edge in PATH]]),
    ("1,1,5\n1,2,4\n", [[("source:1", "target:1", 5), ("source:1", "target:2", 4)], [(1, 1, 5), (1, 2, 4)]]),
    ("1::1::5::978300760\n1::2::4::978302109\n", [[("source:1", "target:1"), ("source:1", "target:2")]]),
    ("source,target\na,b\nb,Total\n", [[("a", "b"), ("b", "Total")]]),
    ("a,b;c\nd,e;f\n", [[("a,b", "c"), ("d,e", "f")]]),
    ("a;b;1,250\n", [[("a", "b", 1.25)], [("a", "b", 1250)]]),
    ("a,b,1\nb,c,-1\n", [AB]),
    ("who,whom,Freq\na,b,1\nb,c,-1\n", [AB]),
    ("1 2 3 4\n2 3\n3 4\n", [[*PATH, (1, 3), (1, 4)]]),
    ('"x" "y"\n"4" 1 2\n"9" 2 3\n"5" 3 4\n', [PATH]),
    ("p min 4 3\na 1 2 0 9 1\na 2 3 0 9 1\na 3 4 0 9 1\n", [PATH]),
    ("Åre,b\n".encode("cp1252"), [[("b", "Åre")]]),
]  # fmt: skip

# The text, the words of the advice, the text or the options once it is followed, and the graph.
BY_HAND = [
    ("<!DOCTYPE html>", "Download the raw file", "a,b\nb,c\n", AB),
    ("<?xml version='1.0'?><xgmml/>", "Export it as GraphML or CSV", "a,b\nb,c\n", AB),
    ("New York -> Rome\nRome -> San Jose\n", "which two columns", "New York\tRome\nRome\tSan Jose\n",
     [("New York", "Rome"), ("Rome", "San Jose")]),
    ("id,name,parent\na,Ann,b\nb,Bob,c\n", "source= and target=", {"source": "id", "target": "parent"}, AB),
    ("year,date,who\n1,2,a\n2,3,b\n3,4,c\n", "source= and target=",
     {"source": "year", "target": "date", "bipartite": False}, PATH),
    ("from,to\na,b\nb,c\nTotal,2\n", "remove that row", "from,to\na,b\nb,c\n", AB),
    ("a b .5\nb c 2\nTotal 2.5\n", "row of totals, remove it", "a b .5\nb c 2\n", ABW),
    (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\nTotal,1,2,1\n", "totals, remove it",
     ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", AB),
    ("_id,_labels,name,_start,_end,_type\n1,:P,a,,,\n2,:P,b,,,\n,,,1,2,KNOWS\n", "or remove that row",
     "_id,_labels,name,_start,_end,_type\n,,,1,2,KNOWS\n", [(1, 2)]),
    ("#a,b\nb,c\n", "If it is data, pass header=False", {"header": False}, [("#a", "b"), ("b", "c")]),
    ("1,2\n2,3\n3,4\nYhteensä,3\n", "Remove that row", "1,2\n2,3\n3,4\n", PATH),
    ('{"links": [{"p": "a", "q": "b"}]}', "source= and target=", {"source": "p", "target": "q"}, [("a", "b")]),
]  # fmt: skip


@pytest.mark.parametrize(("text", "readings"), BY_OPTION)
def test_the_options_in_a_message_give_each_reading(save, edges, text, readings):
    path = save(text)
    assert list(offered(attempt(path)[1]))
    found = [ordered(edges(graph)) for graph in graphs_by_advice(path)]
    for reading in readings:
        assert ordered(reading) in found


@pytest.mark.parametrize(("text", "advice", "mended", "expected"), BY_HAND)
def test_other_advice(save, edges, text, advice, mended, expected):
    message = attempt(path := save(text))[1]
    assert advice in message
    options = mended if isinstance(mended, dict) else {}
    graph, message = attempt(path if isinstance(mended, dict) else save(mended), **options)
    assert (ordered(edges(graph)), message) == (expected, "")


OF_RELATIONS = [
    ("ship,port\nMary,Oslo\nAnne,Cork\n", [("port:Cork", "ship:Anne"), ("port:Oslo", "ship:Mary")]),
    ("paper,author,venue\n1,2,3\n", [("paper:1", "venue:3")]),
]


@pytest.mark.parametrize(("text", "expected"), OF_RELATIONS)
def test_advice_on_a_relation(save, edges, text, expected):
    graph, message = attempt(path := save(text), read_relation, **next(offered(attempt(path, read_relation)[1])))
    assert (edges(graph), message) == (expected, "")


def test_a_refusal_shows_the_first_rows(save):
    assert attempt(save("a\tlikes\tb\nb\tlikes\tc\n"))[1].endswith("\n  a | likes | b\n  b | likes | c")


@pytest.mark.skipif(not HARD.is_dir(), reason="the published files are not distributed with the project")
def test_hard_published_files():
    def size(graph):
        return graph.num_nodes, len({frozenset(edge) for edge in zip(*graph.to_scipy().nonzero(), strict=True)})

    for name, facts in json.loads((HARD / "expected.json").read_text()).items():
        graph, message = attempt(HARD / name)
        if message and not facts["must_read"]:
            assert (facts["nodes"], facts["edges"]) in map(size, graphs_by_advice(HARD / name, steps=1)), name
        else:
            assert (*size(graph), graph.weighted, message) == (facts["nodes"], facts["edges"], facts["weighted"], "")
