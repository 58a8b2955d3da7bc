"""Files that have a plausible wrong reading. Each gets the right one, or an error with the way out."""

import pytest

from neembed import Graph, InputError

AB = [("a", "b"), ("b", "c")]
ABW = [("a", "b", 0.5), ("b", "c", 2.0)]
INTS = [(1, 2), (2, 3)]

READ_RIGHTLY = [
    # A number above numbers
    ("time\tmoney\t0.5\na\tb\t2\n", [("a", "b", 2), ("money", "time", 0.5)]),
    ("score,goal,7\na,b,2\n", [("a", "b", 2), ("goal", "score", 7)]),
    ("head tail 0.5\na b 2\n", [("a", "b", 2), ("head", "tail", 0.5)]),
    ("a b 2\nhead tail 7\n", [("a", "b", 2), ("head", "tail", 7)]),
    ("a,b,2020\nb,c,2\n", [("a", "b", 2020), ("b", "c", 2)]),
    ("a,b,2000\nc,d,1500\n", [("a", "b", 2000), ("c", "d", 1500)]),
    ("Team A,Team B,2020\nTeam C,Team D,2\n", [("Team A", "Team B", 2020), ("Team C", "Team D", 2)]),
    ("source,target,2019,2020\na,b,0.5,1\nb,c,2,1\n", AB),
    ("0,1,2\na,b,0.5\nb,c,2\n", ABW),
    (",0,1,2\n0,a,b,0.5\n1,b,c,1\n2,b,c,1\n", ABW),
    ("0,1\n1,a\n2,b\n", [("1", "a"), ("2", "b")]),
    ("0,1\n1,x9\n", [("0", "1"), ("1", "x9")]),
    # Which columns are the ends
    ("No.,Person A,Person B\n1,a,b\n2,b,c\n", AB),
    ("No.,who,whom\n1,a,b\n2,b,c\n", AB),
    ("interaction_id,drug_a,drug_b,score\n1,a,b,0.5\n2,b,c,2\n", ABW),
    ("season,league,team1,team2\n1,x,a,b\n1,x,b,c\n", AB),
    ("id1,name1,id2,name2\n1,x,2,y\n2,y,3,z\n", INTS),
    ("Ship A,Ship B\nann,bob\n", [("ann", "bob")]),
    ("ship_a,ship_b\nS1,S2\n", [("S1", "S2")]),
    ("rpoA rpoB\ndnaJ dnaK\n", [("dnaJ", "dnaK"), ("rpoA", "rpoB")]),
    ("BRCA1 BRCA2\nEGFR KRAS\n", [("BRCA1", "BRCA2"), ("EGFR", "KRAS")]),
    ("src,dst,from,to\na,b,1990,1995\nb,c,1991,1999\n", AB),
    ("src_id,dst_id,from,to\na,b,1990,1995\nb,c,1991,1999\n", AB),
    ("from,to,source,target\n2024-01-01,2024-02-01,a,b\n2024-01-01,,b,c\n", AB),
    ("source_id,target_id,source,target\n1,2,a,b\n2,3,b,c\n", AB),
    ("Div,Date,HomeTeam,AwayTeam\nE0,01/02/2020,a,b\nE0,22/02/2020,b,c\n", AB),
    ("league,home_team,away_team\nx,a,b\nx,b,c\n", AB),
    ("team1,team2,winner,loser\na,b,b,a\nb,c,x,y\n", AB),
    ("who,whom,home_score,away_score\na,b,1,2\nb,c,3,4\n", AB),
    ("From  To\n----  ----\na   b\nb   c\n", AB),
    # A header in a comment
    ("# columns: time, source, target\n5 1 2\n7 2 3\n", INTS),
    ("# source target year\n# -----------\n1 2 1999\n2 3 2004\n", INTS),
    ("# source,target,weight\n1,2,200000000\n", [(1, 2, 2e8)]),
    ("# src dst type\na b 3\nb c 2\n", AB),
    ("# source target\na b 0.5\nb c 2\n", ABW),
    ("# u v w\na b 0.5\nb c 2\n", ABW),
    ("# node1 node2 7\na b 0.5\nb c 2\n", ABW),
    ("# three plain words\na b 0.5\nb c 2\n", ABW),
    ("# source,target,label\nx,y,weight\na,b,0.5\nb,c,2\n", ABW),
    ("#,Person A,Person B\n1,a,b\n2,b,c\n", AB),
    ("#Assay ID\tEntrez A\tEntrez B\n7\t1\t2\n8\t2\t3\n", INTS),
    ("#\twho\twhom\n1\ta\tb\n2\tb\tc\n", AB),
    ("Friends\n#,Person A,Person B\n1,a,b\n2,b,c\n", AB),
    # Titles as wide as the table
    ("Ratings,March\nuser_id,friend_id\n" + "1,2\n2,3\n" * 9, INTS),
    ("Exported,2024\nuser_id,friend_id\na,b\nb,c\n", AB),
    ("Ratings,March\nMade by,Ann\nuser_id,friend_id\na,b\nb,c\n", AB),
    ("Survey,March\n\nperson,friend\na,b\nb,c\n", AB),
    ("Survey,of,March\nwho,whom,weight\na,b,0.5\nb,c,2\n", ABW),
    ("Survey,March\nship_a,ship_b\na,b\nb,c\n", AB),
    ("My data\n\na b 0.5\nb c 2\n", ABW),
    # Marks that separate nothing
    ("New York | San Jose\n", [("New York", "San Jose")]),
    ("(0,1) (1,0)\n", [("(0,1)", "(1,0)")]),
    ("(0,1);(1,0)\n", [("(0,1)", "(1,0)")]),
    ("Up (2009),Heat (1995)\n", [("Heat (1995)", "Up (2009)")]),
    # Other shapes
    (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", AB),
    ("a b c\na 0 1 0\nb 1 0 1\nc 0 1 0\n", AB),
    (",a,b\na,0,1\nb,1,0\n", [("a", "b")]),
    ("| source | target |\n|---|---|\n| a | b |\n| b | c |\n", AB),
    ("Friends\n\n|   | who | whom | weight |\n|--:|:-|:-|-|\n| 0 | a | b | 0.5 |\n| 1 | b | c | 2 |\n", ABW),
    ("who | whom\n--- | ---\na | b\nb | c\n", AB),
    ("1 2 3\n2 3 4\n3 4 5\n", [(1, 2, 3), (2, 3, 4), (3, 4, 5)]),
    ("0 1 1\n0 2 1\n0 3 1\n", [(0, 1, 1), (0, 2, 1), (0, 3, 1)]),
    ("Lyon\tParis, France\nParis\tLyon, France\n", [("Lyon", "Paris, France"), ("Lyon, France", "Paris")]),
]

# The text, what the error says, the options that it names, and the edges with those.
MENDED = [
    ("Survey,March\nperson,friend\na,b\nb,c\n", "line 2: .*header=True", {"header": True}, AB),
    ("My data\n\na b\nb c\na b\n", "header=True", {"header": True}, AB),
    ("who,pal1,pal2\na,b,c\nb,c,a\n", "source=", {"source": "who", "target": "pal1"}, AB),
    ("1\t2,3\n2\t3\n", "format='adjlist'", {"format": "adjlist"}, [(1, 2), (1, 3), (2, 3)]),
    ("1: 2 3\n2: 1 3\n3: 1 2\n", "format='adjlist'", {"format": "adjlist"}, [(1, 2), (1, 3), (2, 3)]),
    ("1 2,3\n2 1,3\n", "format='adjlist'", {"format": "adjlist"}, [(1, 2), (1, 3), (2, 3)]),
    ("a\tb,c\nb\tc\n", "format='adjlist'", {"format": "adjlist"}, [("a", "b"), ("a", "c"), ("b", "c")]),
    ('"from" "to"\n"1" 1 2\n"2" 2 3\n', "row names.*source=1, target=2", {"source": 1, "target": 2}, INTS),
    (
        '"x" "y"\n"4" 1 2\n"9" 2 3\n',
        "row names.*source=1, target=2",
        {"source": 1, "target": 2, "bipartite": False},
        INTS,
    ),
    ("from,to,weight\n4,a,b,0.5\n9,b,c,2\n", "source=1, target=2", {"source": 1, "target": 2}, ABW),
    ("0 1 0\n1 0 1\n0 1 0\n", "format='matrix'", {"source": 0, "target": 1, "weight": 2}, [(0, 1, 1)]),
]


@pytest.mark.parametrize(("text", "expected"), READ_RIGHTLY)
def test_read_with_no_options(read, edges, text, expected):
    assert edges(read(text)) == expected


@pytest.mark.parametrize(("text", "way_out", "options", "expected"), MENDED)
def test_the_error_names_an_option_that_mends_it(read, edges, text, way_out, options, expected):
    with pytest.raises(InputError, match=f"edges.txt.*{way_out}"):
        read(text)
    assert edges(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(0, 1) (1, 0)\n", "brackets"),
        ("(0, 1)\n(1, 2)\n", "brackets"),
        ("0,2,0\n0,0,7\n3,0,0\n", "format='matrix'"),
        ("1 .5 .2\n.5 1 .3\n.2 .3 1\n", "format='matrix'"),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", "format='matrix'"),
        ("a,0,1,0\nb,1,0,1\nc,0,1,0\n", "format='matrix'"),
        ('a,"Lee, Ann\nRay"\n', "line 1: .*line break"),
        ("who,whom,weight\na,b,high\nc,d,1\n", "line 2: the weight 'high'"),
    ],
)
def test_refused(read, text, cause):
    with pytest.raises(InputError, match=f"edges.txt.*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(f"1{first}2{rest}3\n4\n", [(1, 2), (1, 3)]) for first, rest in ("\t,", "\t ", " ,", ";,", ("\t", ", "))],
        ("a\tb c\nb\tc\n", [("a", "b"), ("a", "c"), ("b", "c")]),
        ("u\ta,b\n", [("a", "u"), ("b", "u")]),
        ("a, x\tb, y\n", [("a, x", "b, y")]),
        ("New York,Rome\nSan Jose,Rome\n", [("New York", "Rome"), ("Rome", "San Jose")]),
        ("(0,1) (1,0) (1,1)\n", [("(0,1)", "(1,0)"), ("(0,1)", "(1,1)")]),
    ],
)
def test_marks_in_adjacency_lists(read, edges, text, expected):
    assert edges(read(text, "g.adjlist")) == expected


def test_doubtful_adjacency_lists(read, edges):
    with pytest.raises(InputError, match=r"sep='\\t' or sep=' '"):
        read("u\ta b\n", "g.adjlist")
    assert edges(read("u\ta b\n", "g.adjlist", sep="\t")) == [("a b", "u")]
    assert edges(read("u\ta b\n", "g.adjlist", sep=" ")) == [("a", "u"), ("b", "u")]
    assert edges(read("u\ta, b\n", "g.adjlist", sep=",")) == [("a", "u"), ("b", "u")]
    for text in ("1: [2, 3]\n2: [3]\n", "(0, 1) (1, 0)\n"):
        with pytest.raises(InputError, match="brackets"):
            read(text, "g.adjlist")


def test_integers_written_as_floats(read, edges):
    text = "1,2.0\n2,3.0\n"
    assert edges(read(text)) == edges(Graph.from_edges([(1, "2.0"), (2, "3.0")])) == INTS
    assert edges(read(text, id_type="int")) == INTS
    assert edges(Graph.from_edges([(1, "2.0"), (2, "3.0")], id_type="int")) == INTS
    assert read(text, id_type="string").num_nodes == 4
    assert read("1.0,1.1\n1.1,2.0\n").num_nodes == 3  # versions
    assert read("web,2.0\nweb,site\nsite,2\nweb,page\n").num_nodes == 5  # words


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a b\n% work\nb c\n", "'%': it may come from a comment"),
        ("a,b # friends\nb,c\nc,a\n", "'b # friends': it may come from a comment"),
        ("source,target\n-,-\n1,2\n", "'-': it may stand for an empty cell"),
        ("source,target\n1.23457E+17,5\n", "'1.23457E.17': a spreadsheet may have rounded it"),
        ("1E+00\t2\n2E+00\t3\n", "'1E.00': a spreadsheet may have rounded it"),
    ],
)
def test_ids_that_show_a_slip(read, text, cause):
    with pytest.raises(InputError, match=f"edges.txt has the id {cause}.*id_type='string'"):
        read(text)
    assert read(text, id_type="string").num_edges == len(text.replace("source,target\n", "").splitlines())


@pytest.mark.parametrize("odd", ["2.5", "2.000", "02.0", f"{2**53}.0"])
def test_no_digit_is_guessed(read, odd):
    with pytest.raises(InputError, match=f"line 2: the id '{odd}'"):
        read(f"1,2.0\n1,{odd}\n", id_type="int")
