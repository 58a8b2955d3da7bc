"""Random graphs as people lay them out in files, each with the edges that it holds."""

import json
from dataclasses import dataclass, field

import networkx as nx
import pandas as pd

SYLLABLES = ["ka", "lo", "mi", "ne", "ru", "sa", "ti", "vo", "ze", "bu"]
ID_KINDS = {
    "from 0": lambda number: number,
    "from 1": lambda number: number + 1,
    "sparse": lambda number: 1000 + number * 37 % 1009,
    "coded": lambda number: f"n{number:03}",
    "words": lambda number: "".join(SYLLABLES[int(digit)] for digit in f"{number:02}").title(),
}
USUAL = [("source", "target"), ("From", "To"), ("node_1", "node_2"), ("Person A", "Person B"), ("src_id", "dst_id")]
UNUSUAL = [("wer", "wen"), ("Bait", "Prey"), ("ego", "alter"), ("lender", "borrower")]


@dataclass
class Layout:
    name: str
    text: str
    edges: dict  # from a pair of ids to its weight, or to None
    is_plain: bool = False  # it must be read with no word
    directed: bool = False
    needs_editing: bool = False  # no option mends it
    nodes: list = field(default_factory=list)


def random_edges(rng, kind=None, weighted=None, size=None):
    """A connected graph, with an edge or two for each node."""
    size = size or rng.choice([8, 15, 40, 300])
    spell = ID_KINDS[kind or rng.choice(list(ID_KINDS))]
    pairs = {(rng.randrange(node), node) for node in range(1, size)}
    pairs |= {tuple(sorted(rng.sample(range(size), 2))) for _ in range(size)}
    pairs = (
        sorted(pairs)
        if rng.random() < 0.5
        else [pair[:: rng.choice([1, -1])] for pair in rng.sample(sorted(pairs), len(pairs))]
    )
    weigh = rng.choice([lambda: round(rng.uniform(0.1, 9), 2), lambda: int(rng.paretovariate(1.5))])
    weighted = rng.random() < 0.5 if weighted is None else weighted
    edges = {(spell(a), spell(b)): weigh() if weighted else None for a, b in pairs}
    return edges | ({next(iter(edges)): 2} if weighted else {})


def rows_of(edges):
    return [[*pair] if weight is None else [*pair, weight] for pair, weight in edges.items()]


def delimited(rng, rows, seps=",;\t "):
    sep = rng.choice(seps)
    spell = (lambda cell: str(cell).replace(" ", "_")) if sep == " " else str
    return "".join(sep.join(map(spell, row)) + "\n" for row in rows)


def with_header(rng, edges, names):
    rows = rows_of(edges)
    return [[*rng.choice(names), rng.choice(["weight", "Weights", "Freq", "AP-MS Score"])][: len(rows[0])], *rows]


def usual_header(rng):
    edges = random_edges(rng)
    return Layout("g.csv", delimited(rng, with_header(rng, edges, USUAL)), edges, is_plain=True)


def unusual_header(rng):
    edges = random_edges(rng)
    return Layout("g.csv", delimited(rng, with_header(rng, edges, UNUSUAL)), edges)


def no_header(rng):
    edges = random_edges(rng)
    return Layout("g.txt", delimited(rng, rows_of(edges), "\t "), edges, is_plain=rows_of(edges)[0] != [0, 1, 2])


def more_columns(rng):
    edges = random_edges(rng)
    rows = with_header(rng, edges, USUAL)
    extras = {
        "": lambda at: at,
        "date": lambda at: f"2024-01-{at % 28 + 1:02}",
        "year": lambda at: 1990 + at % 9,
        "kind": lambda at: rng.choice(["met", "wrote"]),
    }
    for name in rng.sample(list(extras), 2):
        place = 0 if not name else rng.choice([int(rows[0][0] == ""), len(rows[0])])
        for at, row in enumerate(rows):
            row.insert(place, extras[name](at - 1) if at else name)
    return Layout("g.csv", delimited(rng, rows, ",;\t"), edges, is_plain=True)


def pandas_header(rng):
    edges = random_edges(rng, weighted=True)
    return Layout("g.csv", pd.DataFrame(rows_of(edges)).to_csv(index=rng.random() < 0.5), edges)


def title(rng):
    edges = random_edges(rng)
    rows = with_header(rng, edges, USUAL) if rng.random() < 0.5 else rows_of(edges)
    text = rng.choice(["My data\n", "My data\n\n", "Friends\n\n"]) + delimited(rng, rows)
    return Layout("g.txt", text, edges, needs_editing=True)


def footer(rng):
    edges = random_edges(rng)
    rows = with_header(rng, edges, USUAL)
    last = ["Total", len(edges)] if len(rows[0]) == 2 else ["Total", rng.choice(["", "all"]), sum(edges.values())]
    return Layout("g.csv", delimited(rng, [*rows, last]), edges, needs_editing=True)


def counts(rng):
    edges = random_edges(rng, rng.choice(["from 0", "from 1", "coded"]))
    size = len({id for pair in edges for id in pair})
    return Layout("g.txt", delimited(rng, [[size, len(edges)], *rows_of(edges)]), edges)


def time_first(rng):
    edges = random_edges(rng, weighted=False, size=rng.choice([15, 40, 300]))
    clock = rng.choice(
        [lambda at: 1_400_000_000 + 20 * at, lambda at: 5000 + at // 3 * 20, lambda at: f"2024-01-{at % 28 + 1:02}"]
    )
    roles = rng.choice([[], ["MED", "ADM"]])
    rows = [[clock(at), *pair, *rng.sample(roles, len(roles))] for at, pair in enumerate(edges)]
    return Layout("g.dat", delimited(rng, rows), edges)


def all_pairs(rng):
    edges = random_edges(rng, weighted=False, size=rng.choice([8, 25]))
    ids, has_loops = sorted({id for pair in edges for id in pair}), rng.random() < 0.5
    rows = [[a, b, int((a, b) in edges)] for a in ids for b in ids if a != b or has_loops]
    return Layout("g.csv", delimited(rng, [[*rng.choice(USUAL + UNUSUAL), "tie"], *rows]), edges)


def ratings(rng):
    pairs = {(rng.randint(1, 30), rng.randint(1, 50)) for _ in range(rng.choice([40, 400]))}
    stars = {pair: rng.choice([1, 2, 3, 3, 4, 4, 4, 5]) for pair in sorted(pairs)}
    times = rng.choice([[], [881250949]])
    edges = {(f"source:{a}", f"target:{b}"): None for a, b in stars}
    return Layout("u.data", delimited(rng, [[*row, *times] for row in rows_of(stars)]), edges)


def nominations(rng):
    spell, size, width = (
        ID_KINDS[rng.choice(["from 1", "coded", "words"])],
        rng.choice([9, 30, 250]),
        rng.choice([3, 5]),
    )
    least, gap = rng.choice([(1, ""), (1, "NA"), (width, "")])
    lists = {
        node: rng.sample([*range(node), *range(node + 1, size)], rng.randint(least, width)) for node in range(size)
    }
    rows = [[spell(node), *map(spell, others), *[gap] * (width - len(others))] for node, others in lists.items()]
    header = [[rng.choice(["id", "name", "student"]), *(f"friend{at + 1}" for at in range(width))]]
    edges = {(spell(node), spell(other)): None for node, others in lists.items() for other in others}
    return Layout("g.csv", delimited(rng, header * (gap == "NA" or rng.random() < 0.6) + rows, ",;\t"), edges)


def as_networkx(edges, directed=False):
    g = nx.DiGraph() if directed else nx.Graph()
    g.add_edges_from((*pair, {} if weight is None else {"weight": weight}) for pair, weight in edges.items())
    return g


def matrix(rng):
    has_names, directed = rng.random() < 0.6, rng.random() < 0.5
    edges = random_edges(rng, None if has_names else "from 0", size=rng.choice([5, 15, 40]))
    g = as_networkx(edges, directed)
    frame = nx.to_pandas_adjacency(g, sorted(g), dtype=rng.choice([float, object]))
    text = frame.to_csv(sep=rng.choice(",;\t"), index=has_names, header=has_names or rng.random() < 0.5)
    return Layout("g.csv", text, edges, is_plain=has_names, directed=directed)


def two_mode(rng):
    people, events = (
        [f"p{at}" for at in range(rng.choice([4, 30]))],
        [f"Event {at}" for at in range(rng.choice([3, 9]))],
    )
    weigh = rng.choice([lambda: None, lambda: rng.randint(2, 9)])
    edges = {(person, rng.choice(events)): weigh() for person in people}
    rows = [
        [
            person,
            *(edges.get((person, event), 0) if edges.get((person, event), 0) is not None else 1 for event in events),
        ]
        for person in people
    ]
    return Layout("g.csv", delimited(rng, [["", *events], *rows], ",;\t"), edges, is_plain=True, nodes=events)


def gexf(rng):
    edges, directed = random_edges(rng), rng.random() < 0.5
    text = "\n".join(nx.generate_gexf(as_networkx(edges, directed), version=rng.choice(["1.1draft", "1.2draft"])))
    return Layout("g.xml", text, edges, is_plain=True, directed=directed)


def node_link(rng):
    edges, directed = random_edges(rng), rng.random() < 0.5
    g = as_networkx(edges, directed)
    data = rng.choice([nx.cytoscape_data(g), *(nx.node_link_data(g, edges=key) for key in ("links", "edges"))])
    return Layout("g.json", json.dumps(data, indent=rng.choice([None, 1])), edges, is_plain=True, directed=directed)


def d3(rng):
    edges = random_edges(rng, rng.choice(["coded", "words"]))
    ids = list(as_networkx(edges))
    end = rng.choice([ids.index, str])
    links = [
        {"source": end(a), "target": end(b), **({"value": weight} if weight else {})}
        for (a, b), weight in edges.items()
    ]
    return Layout("g.json", json.dumps({"nodes": [{"name": id} for id in ids], "links": links}), edges, is_plain=True)


def sif(rng):
    edges = random_edges(rng, weighted=False)
    lists = as_networkx(edges, directed=True).adj
    rows = rng.choice([[[a, "pp", b] for a, b in edges], [[a, *["pd"] * bool(lists[a]), *lists[a]] for a in lists]])
    return Layout("g.sif", delimited(rng, rows, "\t "), edges, is_plain=True)


def typed_header(rng):
    edges = random_edges(rng)
    ends = rng.choice([(":START_ID", ":END_ID"), (":START_ID(P)", ":END_ID(P)"), ("head_id:token", "tail_id:token")])
    rows = [[a, "KNOWS", b, *weight] for a, b, *weight in rows_of(edges)]
    header = [ends[0], "kind:string", ends[1], "weight:float"][: len(rows[0])]
    return Layout("g.csv", delimited(rng, [header, *rows], ",\t"), edges, is_plain=True)


def metis(rng):
    edges = random_edges(rng, "from 1")
    g = as_networkx(edges)
    has_weights, has_sizes = nx.is_weighted(g), rng.random() < 0.3
    lists = [
        [7] * has_sizes + [cell for b in g[a] for cell in [b, g[a][b].get("weight")][: 1 + has_weights]]
        for a in sorted(g)
    ]
    first = [len(g), len(edges), *[f"{has_sizes:d}{has_weights:d}"] * (has_sizes or has_weights)]
    return Layout(
        rng.choice(["g.graph", "g.txt"]), "% a graph\n" + delimited(rng, [first, *lists], " "), edges, is_plain=True
    )


def dimacs(rng):
    edges, directed = random_edges(rng, "from 1"), rng.random() < 0.5
    first = ["p", "sp" if directed else "edge", len(as_networkx(edges)), len(edges)]
    rows = [["a" if directed else "e", *row] for row in rows_of(edges)]
    return Layout("g.txt", "c a graph\n" + delimited(rng, [first, *rows], " "), edges, is_plain=True, directed=directed)


LAYOUTS = [
    *(usual_header, unusual_header, no_header, more_columns, pandas_header, title, footer, counts, time_first),
    *(all_pairs, ratings, nominations, matrix, two_mode, gexf, node_link, d3, sif, typed_header, metis, dimacs),
]
