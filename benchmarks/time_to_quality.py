"""Micro-F1 against the time of a whole fit, as the number of walks grows, with and without `smooth`.

The mark for gensim is its recorded score, at the time that it takes here to train on ten walks a node.

python benchmarks/time_to_quality.py [PICTURE]
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
from harness import cpu_name, edges_path, timed
from quality import PEERS, SEEDS, micro_f1
from speed import THREADS, gensim_seconds

import neembed as ne

WALKS = (1, 2, 4, 10)
TITLES = {
    "blogcatalog": "BlogCatalog",
    "cora": "Cora",
    "lastfm_asia": "LastFM",
    "ppi": "PPI",
    "wikipedia_pos": "Wikipedia",
}


def fit_and_score(graph, name, walks, seed):
    """Rows of (seconds, Micro-F1): as trained, then smoothed."""
    model = ne.DeepWalk(num_walks=walks, seed=seed, threads=THREADS)
    seconds = timed(model.fit, graph)
    smoothing = timed(model.embedding_.smooth, graph)
    smoothed = model.embedding_.smooth(graph)
    return [(seconds, micro_f1(model.embedding_, name)), (seconds + smoothing, micro_f1(smoothed, name))]


def measure(name, axes):
    graph, goal = ne.read_graph(edges_path(name)), PEERS["ns"][name]
    # gensim's time is in proportion to its walks, so a fifth of them will do.
    theirs = 5 * min(gensim_seconds(ne.random_walks(graph, num_walks=2).compute()).values())
    runs = np.array([[fit_and_score(graph, name, walks, seed) for seed in SEEDS] for walks in WALKS])
    print(f"{name}: gensim scores {goal} in {theirs:.1f} s")
    for label, curve in zip(("neembed", "with smooth"), runs.mean(axis=1).swapaxes(0, 1), strict=True):
        points = (
            f"{walks}: {score:.1f} in {seconds:.2f} s" for walks, (seconds, score) in zip(WALKS, curve, strict=True)
        )
        print(f"  {label}, by walks: {', '.join(points)}", flush=True)
        axes.plot(*curve.T, marker="o", label=label)
    axes.axhline(goal, color="grey", linewidth=0.8, linestyle=":")
    axes.plot(theirs, goal, "k*", markersize=11, label="gensim")
    axes.set(title=TITLES[name], xscale="log", xlabel="Seconds")
    axes.xaxis.set_major_formatter("{x:g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(cpu_name())
    ne.DeepWalk().fit(ne.Graph.from_edges([(0, 1)]))
    figure, panels = plt.subplots(1, len(TITLES), figsize=(13, 3), layout="constrained")
    for name, axes in zip(TITLES, panels, strict=True):
        measure(name, axes)
    panels[0].set_ylabel("Micro-F1")
    panels[0].legend()
    figure.savefig(sys.argv[1] if sys.argv[1:] else "quality-against-time.png", dpi=100)
