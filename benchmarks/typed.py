"""`MetaPath2Vec` against `DeepWalk` on typed graphs, and typed walks against plain ones.

python benchmarks/typed.py [acm] [aminer] [freebase] [planted] [walks]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, cpu_name, scorer

import neembed as ne
from neembed.corpus.walks import checked_walker

SEEDS = (0, 1, 2)
REAL = ("acm", "aminer", "freebase")
TYPED = SHARED / "data" / "typed"


def real_graph(name):
    return ne.Graph.from_relations(sorted((TYPED / name).glob("*_*.tsv.gz")))


def planted(papers, groups=5, weighted=False):
    """Each paper has 3 authors, 7 in 10 of them drawn from its group, and 30 tags that are drawn at random."""
    random = np.random.default_rng(0)
    writing, tagged = np.repeat(np.arange(papers), 3), np.repeat(np.arange(papers), 30)
    authors = random.integers(papers // 2, size=len(writing))
    authors = np.where(random.random(len(writing)) < 0.7, authors - (authors - writing) % groups, authors)
    tables = [
        pd.DataFrame({"paper": writing, "author": authors % (papers // 2)}),
        pd.DataFrame({"paper": tagged, "tag": random.integers(papers // 4, size=len(tagged))}),
    ]
    tables = [table.assign(weight=random.uniform(1, 5, len(table))) if weighted else table for table in tables]
    return ne.Graph.from_relations(tables), pd.Series({f"paper:{paper}": paper % groups for paper in range(papers)})


def compare(name, graph, labels, *more):
    means = []
    for model in (ne.DeepWalk(), ne.MetaPath2Vec(), *more):
        shown = repr(model)
        embeddings = (model.set_params(seed=seed).fit(graph).embedding_ for seed in SEEDS)
        scores = [scorer().score(e.ids.tolist(), e.vectors, labels)["micro_f1"] for e in embeddings]
        means.append(np.mean(scores))
        print(f"{name:10}{scores} mean {means[-1]:.2f} ({means[-1] - means[0]:+.2f}) {shown}")
    return means[1] - means[0]


def on_planted():
    graph, labels = planted(2000)
    with tempfile.TemporaryDirectory() as folder:
        labels.to_csv(path := Path(folder, "labels.tsv"), sep="\t", header=False)
        compare("planted", graph, path, ne.MetaPath2Vec(metapaths=[["paper", "author", "paper"]]))


def step_time(walker):
    """Nanoseconds on one thread, for five million steps or so, in the runs that training asks for."""
    began = time.perf_counter()
    steps = sum(len(walker.walk(run).tokens) for run in walker.split(range(2**16)))
    return 1e9 * (time.perf_counter() - began) / steps


def walks():
    graphs = {name: real_graph(name) for name in REAL}
    graphs |= {"planted": planted(200_000)[0], "weighted": planted(200_000, weighted=True)[0]}
    for name, graph in graphs.items():
        hub, one, other = list(graph.node_types)[:3]
        kinds = {"plain": None, "even": "even", "metapath": [[hub, one, hub, other, hub]]}
        walkers = [checked_walker(graph, metapaths=metapaths)[0] for metapaths in kinds.values()]
        times = np.median([list(map(step_time, walkers)) for _ in range(9)], axis=0)
        shown = (f"{kind} {own:.1f} ns ({own / times[0]:.2f})" for kind, own in zip(kinds, times, strict=True))
        print(f"{name:10}{graph.num_edges:>10,} edges: {', '.join(shown)}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    chosen = sys.argv[1:] or [*REAL, "planted", "walks"]
    if gaps := [compare(name, real_graph(name), TYPED / name / "labels.tsv.gz") for name in chosen if name in REAL]:
        print(f"mean gap {np.mean(gaps):+.2f}")
    for name, benchmark in (("planted", on_planted), ("walks", walks)):
        if name in chosen:
            benchmark()
