"""Micro-F1 against the time of a whole fit, as the number of walks grows, with and without `smooth`.

The mark for gensim is its recorded score, at five times the time that it takes here to train on two walks a node.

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
LABELS = ("neembed", "with smooth")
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


def measure(name):
    """gensim's seconds, and for each of `LABELS` a row of (seconds, Micro-F1) for each number of walks."""
    graph = ne.read_graph(edges_path(name))
    theirs = 5 * min(gensim_seconds(ne.random_walks(graph, num_walks=2).compute()).values())
    runs = np.array([[fit_and_score(graph, name, walks, seed) for seed in SEEDS] for walks in WALKS])
    curves = runs.mean(axis=1).swapaxes(0, 1)
    print(f"{name}: gensim scores {PEERS['ns'][name]} in {theirs:.1f} s")
    for label, curve in zip(LABELS, curves, strict=True):
        points = (f"{walks}: {score:.1f} in {time:.2f} s" for walks, (time, score) in zip(WALKS, curve, strict=True))
        print(f"  {label}, by walks: {', '.join(points)}", flush=True)
    return theirs, curves


def draw(measured, path):
    figure, panels = plt.subplots(1, len(measured), figsize=(13, 3), layout="constrained")
    for axes, (name, (theirs, curves)) in zip(panels, measured.items(), strict=True):
        for label, curve in zip(LABELS, curves, strict=True):
            axes.plot(*curve.T, marker="o", label=label)
        axes.axhline(PEERS["ns"][name], color="grey", linewidth=0.8, linestyle=":")
        axes.plot(theirs, PEERS["ns"][name], "k*", markersize=11, label="gensim")
        axes.set(title=TITLES[name], xscale="log", xlabel="Seconds")
        axes.xaxis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("Micro-F1")
    panels[0].legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(cpu_name())
    ne.DeepWalk().fit(ne.Graph.from_edges([(0, 1)]))
    draw({name: measure(name) for name in TITLES}, sys.argv[1] if sys.argv[1:] else "quality-against-time.png")
