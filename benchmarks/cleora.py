"""QuickWalk against Cleora (pycleora 3.2.1, 40 iterations), both with 128 dimensions on two threads.

pip install pycleora==3.2.1
python benchmarks/cleora.py [quality] [speed] [memory]
"""

import os
import sys
import time
import warnings

os.environ["RAYON_NUM_THREADS"] = "2"

import numpy as np
import pandas as pd
import pycleora
from harness import cpu_name, edges_path, run_measured, timed
from quality import PEERS, SEEDS, micro_f1
from threadpoolctl import threadpool_limits

import neembed as ne

THREADS = 2
LABELLED = [*PEERS["ns"], "dblp_citations"]


def cleora_graph(name):
    """In the form of its own guide, which has no weights."""
    edges = pd.read_csv(edges_path(name), sep="\t", header=None, dtype=str)
    return pycleora.SparseMatrix.from_iterator(iter(edges[0] + " " + edges[1]), "complex::reflexive::node")


def cleora(graph, seed=0):
    with threadpool_limits(THREADS):
        return pycleora.embed(graph, feature_dim=128, num_iterations=40, seed=seed, num_workers=THREADS)


def quality():
    gaps = []
    for name in LABELLED:
        graph, theirs = ne.read_graph(edges_path(name)), cleora_graph(name)
        ours = [micro_f1(ne.QuickWalk(seed=seed).fit(graph).embedding_, name) for seed in SEEDS]
        peer = [micro_f1(ne.Embedding(theirs.entity_ids, cleora(theirs, seed)), name) for seed in SEEDS]
        gaps.append(np.mean(ours) - np.mean(peer))
        print(f"{name:16}QuickWalk {ours} {np.mean(ours):.2f}, Cleora {peer} {np.mean(peer):.2f}, gap {gaps[-1]:+.2f}")
    print(f"mean gap {np.mean(gaps):+.2f}, worst {min(gaps):+.2f}")


def seconds_on(name):
    """Warm and without reading: the medians of some runs, taken in turn. Short ones vary most, so they get more."""
    graph, theirs, model = ne.read_graph(edges_path(name)), cleora_graph(name), ne.QuickWalk(threads=THREADS)
    model.fit(ne.Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3)]))
    rounds = range(3 if graph.num_nodes > 20_000 else 11)
    return np.median([(timed_at_rest(model.fit, graph), timed_at_rest(cleora, theirs)) for _ in rounds], axis=0)


def timed_at_rest(function, graph):
    time.sleep(0.3)  # BLAS's threads spin for a while after their last product, on a core that the next run needs
    return timed(function, graph)


def speed():
    ratios = {}
    for name in [*LABELLED, "cnr2000"]:
        ours, theirs = seconds_on(name)
        ratios[name] = theirs / ours
        print(f"{name:16}QuickWalk {ours:.2f} s, Cleora {theirs:.2f} s: {ratios[name]:.2f} times")
    print(f"the median labelled graph: {np.median([ratios[name] for name in LABELLED]):.2f} times")


def memory():
    """Of the whole process, reading included."""
    for name in "blogcatalog", "cnr2000":
        path = str(edges_path(name))
        ours = run_measured(f"import neembed as ne; ne.QuickWalk(threads={THREADS}).fit(ne.read_graph({path!r}))")
        theirs = run_measured(
            f"import gzip, pycleora; lines = (' '.join(line.split()[:2]) for line in gzip.open({path!r}, 'rt'))\n"
            "graph = pycleora.SparseMatrix.from_iterator(lines, 'complex::reflexive::node')\n"
            f"pycleora.embed(graph, feature_dim=128, num_iterations=40, num_workers={THREADS})"
        )
        print(f"{name:16}peaks: QuickWalk {ours.peak_bytes / 1e6:.0f} MB, Cleora {theirs.peak_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore")
    print(cpu_name())
    for part in sys.argv[1:] or ["quality", "speed", "memory"]:
        {"quality": quality, "speed": speed, "memory": memory}[part]()
