import re

import pytest

from neembed import InputError
from neembed.io.tables import delimited, lines

AB = [("a", "b"), ("b", "c")]
ABW = [("a", "b", 0.5), ("b", "c", 2.0)]
INTS = [(1, 2), (2, 3)]
INTSW = [(1, 2, 0.5), (2, 3, 2.0)]

READ_RIGHTLY = [
    # Separators and quotes
    ("a,b\nb,c", AB),
    ("a|b\nb|c\n", AB),
    ("  a   b \n b  c\n", AB),
    ("a\t\tb\nb\tc\n", AB),
    ("1 2\t0.5\n2 3\t2\n", INTSW),
    ("1\t2\n2 3\n", INTS),
    ("a, b, 0.5\nb , c , 2\n", ABW),
    ("a,b,,\nb,c,,\n", AB),
    (",a,b\n,b,c\n", AB),
    ("sep=;\nsource;target\na;b\nb;c\n", AB),
    ("\ufeffsource,target\r\na,b\r\nb,c\r\n", AB),
    ("a,b\rb,c\r", AB),
    ("New York\tSan Jose\n", [("New York", "San Jose")]),
    ("New York,San Jose\n", [("New York", "San Jose")]),
    ("Lee, Ann;Ray, Bob\n", [("Lee, Ann", "Ray, Bob")]),
    ('"Lee, Ann" "Ray  Bob"\n', [("Lee, Ann", "Ray  Bob")]),
    ('"Lee, Ann" , "Ray ""Bob"""\n', [("Lee, Ann", 'Ray "Bob"')]),
    ('"Al" Lee\tb\n"c\td\n', [('"Al" Lee', "b"), ('"c', "d")]),
    ('12" single,b\n', [('12" single', "b")]),
    ('source,target,note\na,b,"one,\n\ntwo"\nb,c,\n', AB),
    ("source,target,note\na,b\nb,c,x\n", AB),
    # Titles, comments and empty rows
    ("Routes 2024;;\n;;\nFROM;TO;Weight\nÅre;Umeå;0,5\n", [("Umeå", "Åre", 0.5)]),
    ("Flights from Oslo to Rome\nfrom to\n1 2\n2 3\n", INTS),
    ("Routes, 2024\n\nsource,target\na,b\nb,c\n", AB),
    ("Exported,2024-05-01\nsource,target,weight\na,b,0.5\nb,c,2\n", ABW),
    ("Routes 2024\nsource target\na b\nb c\n", AB),
    ("My routes\n\na\tb\nb\tc\n", AB),
    ("My routes\n# by hand\nhere,there,weight\na,b,0.5\nb,c,2\n", ABW),
    ("\n\n# Directed graph\n% more\n# FromNodeId\tToNodeId\n1\t2\n\n2\t3\n \n", INTS),
    ("source,target\n,\na,b\n,\n\nb,c\n,\n", AB),
    ("1 2\n# the second part\n2 3 # checked\n#\n", INTS),
    ("source,target\n#python,C#\n", [("#python", "C#")]),
    ("```csv\nsource,target\na,b\nb,c\n```\n", AB),
    ("a b\n#python %c\n", [("#python", "%c"), ("a", "b")]),
    ("source,target\na,b\n\ufeffsource,target\nb,c\n", AB),
    # Headers
    *[(f"{names}\na,b\nb,c\n", AB) for names in ("src,dst", "u,v", " Node_1 , NODE_2 ", "protein1,protein2")],
    *[(f"{names}\na,b\nb,c\n", AB) for names in ("user_id,friend_id", "Gene A,Gene B", "hero,comic", "start,end")],
    ("left side,other side\n1,2\n2,3\n", INTS),
    ("weight,target,source\n0.5,b,a\n2,c,b\n", ABW),
    ("id,subject,predicate,object,source\ne1,a,is,b,db\ne2,b,is,c,db\n", AB),
    ("year,from_name,from_id,to_name,to_id\n1999,x,1,y,2\n1999,y,2,z,3\n", INTS),
    (",u,v,sim\n0,a,b,0.5\n1,b,c,2\n", ABW),
    (",x,y\n0,a,b\n1,b,c\n", AB),
    (",0,1,2\n0,a,b,0.5\n1,b,c,2\n", ABW),
    ("#,source,target\n1,a,b\n2,b,c\n", AB),
    ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n"3" "a" "b"\n', AB),
    ("#node1\tnode2\thomology\tcombined_score\na\tb\t0\t0.5\nb\tc\t0\t2\n", ABW),
    ("date,person,friend\n2024-01-01,a,b\n2024-01-02,b,c\n", AB),
    ("node1,node2\nnode2,node3\n", [("node1", "node2"), ("node2", "node3")]),
    ("user_1,item_1\nuser_2,item_7\n", [("item_1", "user_1"), ("item_7", "user_2")]),
    ("BRCA1 BRCA2\nMDM2 TP53\n", [("BRCA1", "BRCA2"), ("MDM2", "TP53")]),
    ("x9,5\n1,2\n", [("1", "2"), ("5", "x9")]),
    # Ids
    ("src,dst\n007,7\nNA,null\nx,y\n", [("007", "7"), ("NA", "null"), ("x", "y")]),
    (f"{2**53} {2**53 + 1}\n", [(2**53, 2**53 + 1)]),
    (f"1 {2**64 + 1}\n", [("1", str(2**64 + 1))]),
    ("-5 10\n9 10\n", [(-5, 10), (9, 10)]),
    # Weights
    ("a;b;0,5\nb;c;2\n", ABW),
    ("1 2 0,5\n2 3 2\n", INTSW),
    ('a,b,"0,5"\nb,c,2\n', ABW),
    ("a;b;1,250\nb;c;0,5\nc;d;1.000,5\n", [("a", "b", 1.25), ("b", "c", 0.5), ("c", "d", 1000.5)]),
    ("a\tb\t1,250.5\nb\tc\t1 000\nc\td\t+5e-1\n", [("a", "b", 1250.5), ("b", "c", 1000), ("c", "d", 0.5)]),
    ("a,b,1.250\n", [("a", "b", 1.25)]),
    ("1 2 1082040961\n2 3 1082040962\n", INTS),
    ("1 2 1082040961\n2 3 7\n", [(1, 2, 1082040961), (2, 3, 7)]),
    ("source,target,timestamp\n1,2,5\n2,3,6\n", INTS),
    ("# src dst time\n1 2 5\n2 3 6\n", INTS),
    ("source,target,weight\n1,2,1082040961\n", [(1, 2, 1082040961)]),
    ("1,2,2024-01-01 10:00\n2,3,2024-01-02 10:00\n", INTS),
    ("1;2;01.02.2024\n2;3;02.02.2024\n", INTS),
]

REFUSED = [
    ("a,b\n\nc\nd,e\n", "line 3: found 1 field"),
    ("c\na,b\nd,e\n", "line 1: found 1 field"),
    ("a\tb\nNew York\nd\te\n", "line 2: found 1 field"),
    ("1,2\n3\n4\n5,6\n", "line 2: found 1 field"),
    ("1,2\n3,4,5,6\n", "line 1: found 2 fields"),
    ("a\nb\nc\n", "found one column"),
    ("a b\nNew York c\nd e\n", "line 2: found 3 fields"),
    ("a b 1\nb c\nc d 1\n", "line 2: found 2 fields"),
    ("1 2 3 4\n2 3\n3 4\n", "format='adjlist'"),
    ("source,target,weight\na,b,0,5\nb,c,1,5\n", "line 2: found 4 fields.*quotes"),
    ("source,target\n1,2,3\n2,3,4\n3,4,5\n", "line 2: found 3 fields"),
    ("source,target\na,b\n,c\n", "line 3: an id is missing"),
    ('source,target,note\na,b,"x\ny"\nb,,\n', "line 4: an id is missing"),
    ('source,target\n"a,b\nc,d\n', "line 2: a quote is not closed"),
    ('source,target\n",b\n",d\n', "line 2: a quote is not closed"),
    ("a,b,1\nb,c,-1\n", "line 2: the weight -1 is negative.*weight=None"),
    ("a,b,1\nb,c,1e999\n", "line 2: .*not finite"),
    ("a,b,NA\nc,d,1\n", "line 1: the weight 'NA' is not a number"),
    ("source,target,weight\na,b,1\nb,c\n", "line 3: the weight is missing"),
    ("a;b;1,250\nb;c;3\n", "line 1: .*decimal=','"),
    ("a;b;1.250\nb;c;3\n", "line 1: .*decimal=','"),
    ("a\tb\t0.5\nb\tc\t1,5\n", "line 2: .*decimal mark"),
    ("a,b;c\nd,e;f\n", "sep=';' or sep=','"),
    ("sp|P1|A sp|P2|B\nsp|P2|B sp|P3|C\n", re.escape("sep='|' or sep=' '")),
    ("u,v\nv,w\n", "header=True.*header=False"),
    ("go,back\nfrom,to\nto,go\n", "line 2: .*header=True.*header=False"),
    ("a\tlikes\tb\nb\tlikes\tc\n", "source=0, target=2"),
    ("id,person,friend\n1,a,b\n2,b,c\n", "source='person', target='friend'"),
    ("source,target,weight,Weight\na,b,1,2\n", "weight="),
    ("0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 1 0\n", "format='matrix'"),
    ("Id,Label\n1,Ann\n2,Bob\n", "which two columns"),
    ("1 2 3 4 5 6 7 8 9 10\n2 3 4 5 6 7 8 9 10 1\n", "format='adjlist'"),
    ("source,target\n", "a header but no rows"),
    ("user_id,item_id\n\n", "a header but no rows"),
    ("# nothing\n", "only comments"),
    ("", "is empty"),
    ("a b 0.0\nb c 0e0\n", "no edges.*weight of zero"),
    ('{"nodes": [], "lines": []}', "JSON"),
    ("<!DOCTYPE html>\n<html lang=en>", "web page"),
    ("digraph G {\na -> b\n}", "DOT"),
]


@pytest.mark.parametrize(("text", "expected"), READ_RIGHTLY)
def test_read_with_no_options(read, edges, monkeypatch, text, expected):
    assert edges(read(text)) == expected
    monkeypatch.setattr(delimited.DelimitedTable, "_regular", lambda *_: None)  # both ways through a block must agree
    assert edges(read(text)) == expected


@pytest.mark.parametrize(("text", "cause"), REFUSED)
def test_refused_with_file_and_cause(read, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text)
    assert "edges.txt" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("user_id,item_id\n42,42\n", {"bipartite": True}, [("item_id:42", "user_id:42")]),
        ("42,42\n", {"bipartite": True}, [("source:42", "target:42")]),
        ("a,b;c\n", {"sep": ";"}, [("a,b", "c")]),
        ("a:b\nb:c\n", {"sep": ":"}, AB),
        ("u,v\nv,w\n", {"header": False}, [("u", "v"), ("v", "w")]),
        ("p,q\na,b\nb,c\n", {"header": True}, AB),
        ("p,q,r\nx,a,b\nx,b,c\n", {"source": "Q", "target": "r"}, AB),
        ("a\tlikes\tb\nb\tlikes\tc\n", {"source": 0, "target": 2}, AB),
        ("source,target,km\na,b,0.5\nb,c,2\n", {"weight": "km"}, ABW),
        ("a,b,-1\nb,c,x\n", {"source": 0, "target": 1, "weight": None}, AB),
        ("1 2 1082040961\n", {"weight": 2}, [(1, 2, 1082040961)]),
        ("a;b;1,250\n", {"decimal": ","}, [("a", "b", 1.25)]),
        ("a;b;1,250\n", {"decimal": "."}, [("a", "b", 1250)]),
        ("10 9\n", {"id_type": "string"}, [("10", "9")]),
        ("b a\n", {"directed": True}, [("b", "a")]),
        ("1 2 1082040961\n2 1 1082040962\n", {"count_repeats": True}, [(1, 2, 2)]),
        ("Åre,b\n".encode("cp1252"), {"encoding": "cp1252"}, [("b", "Åre")]),
        ("a\tb\r\nb\tc".encode("utf-16"), {"encoding": "utf-16"}, AB),
    ],
)
def test_options(read, edges, text, options, expected):
    assert edges(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": "from"}, r"no column 'from'.*\n  source \| target"),
        ({"weight": 5}, "no column 5"),
        ({"source": 0, "target": 0}, "different columns"),
        ({"id_type": "int"}, "line 2: the id 'a'"),
        ({"min_weight": 2}, "has no weights"),
        ({"sep": ";;"}, "sep must be"),
        ({"format": "xls"}, "format must be"),
        ({"directed": "no"}, "directed must be"),
        ({"encoding": "klingon"}, "not known"),
    ],
)
def test_wrong_options(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read("source,target\na,b\n", **options)


@pytest.mark.parametrize("odd", ["007", "00", "-0", "-07", "+7", "0x1F", "0X1F", "7.5", "7e1", str(2**63)])
@pytest.mark.parametrize("row", ["{},1\n", "1\t{}\n", '1,"{}"\n'])
def test_an_odd_spelling_far_down_is_kept(read, odd, row):
    assert read(row.format(2) * 300 + row.format(odd)).ids.tolist() == sorted(["1", "2", odd])


def test_konect_rules(read, edges):
    graph = read("% asym positive\n% 3 2 2\n2 1\t1 1082008561\n2 1 1 1082008562\n")
    assert (graph.directed, edges(graph)) == (True, [(2, 1, 2)])
    assert edges(read("% sym posweighted\n2 1 200000000 \n")) == [(1, 2, 2e8)]
    assert edges(read("% bip unweighted\n1 1\n")) == [("source:1", "target:1")]
    assert not read("% asymmetric ties, in a directed graph\n2 1\n").directed


def test_gephi_types(read, edges):
    text = "Source,Target,Type,Id,Weight\nb,a,{},0,1\nc,b,Undirected,1,2\n"
    assert edges(read(text.format("Directed"))) == [("b", "a", 1), ("b", "c", 2), ("c", "b", 2)]
    assert edges(read(text.format("undirected"))) == [("a", "b", 1), ("b", "c", 2)]
    assert not read(text.format("Directed"), directed=False).directed
    assert not read("source,target,type\nb,a,friend\n").directed
    assert not read("source,target,type\nb,a,directed\nb,c,produced\n").directed


def test_a_name_after_a_million_integers(read):
    graph = read("".join(f"{row},{row + 1}\n" for row in range(1_000_000)) + "5,x9\n", id_type="string")
    assert (graph.num_edges, graph.num_nodes, graph.ids[0], graph.ids[-1]) == (1_000_001, 1_000_002, "0", "x9")


@pytest.mark.parametrize("block_size", [60, 64, 71, 200])
def test_records_and_line_numbers_cross_blocks(read, edges, monkeypatch, block_size):
    monkeypatch.setattr(lines, "BLOCK_SIZE", block_size)
    note = '"' + "7,8,9\n" * 30 + '"'
    text = "# note\n" * 30 + "source,target,note\n"
    text += "".join(f"{row},{row + 1},{note if row % 9 == 8 else ''}\n" for row in range(100))
    assert edges(read(text)) == [(row, row + 1) for row in range(100)]
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}: found 1 field"):
        read(text + "5\n")


def test_the_limit_on_a_line(read):
    longest = '"' + "x" * (lines.MAX_LINE - 4) + '",b'
    assert read(f"a,b\n{longest}\n# end\n").num_edges == 2
    with pytest.raises(InputError, match="line 2: the line is over the limit of 1 MB"):
        read(f"a,b\n{longest}b\n")
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read('a,b\n"c,d\n' + "e,f\n" * 1_000_000)
