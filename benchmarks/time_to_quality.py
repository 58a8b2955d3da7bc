"""Micro-F1 against a whole fit's time: QuickWalk, Cleora, and DeepWalk by its walks, with and without `refine`.

The mark for gensim is its recorded score, at ten times the time that it takes here to train on one walk a node.

python benchmarks/time_to_quality.py [PICTURE]
"""

import sys
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from cleora import cleora, cleora_graph
from harness import cpu_name, edges_path
from quality import PEERS, micro_f1
from speed import THREADS, gensim_seconds

import neembed as ne

WALKS = (1, 3, 10)
STYLES = {"QuickWalk": "rD", "DeepWalk, refine": "C1o-", "DeepWalk": "C0o-", "Cleora": "gs", "gensim": "k*"}
TITLES = {
    "blogcatalog": "BlogCatalog",
    "cora": "Cora",
    "lastfm_asia": "LastFM",
    "ppi": "PPI",
    "wikipedia_pos": "Wikipedia",
}


def with_seconds(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def measure(name):
    """For each of `STYLES`, its points of (seconds, Micro-F1), with one seed."""
    graph, theirs, points = ne.read_graph(edges_path(name)), cleora_graph(name), {label: [] for label in STYLES}
    for walks in WALKS:
        model, seconds = with_seconds(ne.DeepWalk(num_walks=walks, threads=THREADS).fit, graph)
        refined, more = with_seconds(model.embedding_.refine, graph)
        points["DeepWalk"].append((seconds, micro_f1(model.embedding_, name)))
        points["DeepWalk, refine"].append((seconds + more, micro_f1(refined, name)))
    model, seconds = with_seconds(ne.QuickWalk(threads=THREADS).fit, graph)
    points["QuickWalk"].append((seconds, micro_f1(model.embedding_, name)))
    vectors, seconds = with_seconds(cleora, theirs)
    points["Cleora"].append((seconds, micro_f1(ne.Embedding(theirs.entity_ids, vectors), name)))
    seconds = 10 * min(gensim_seconds(ne.random_walks(graph, num_walks=1).compute()).values())
    points["gensim"].append((seconds, PEERS["ns"][name]))
    for label, own in points.items():
        print(f"{name:14}{label:17}{', '.join(f'{score:.1f} in {time:.2f} s' for time, score in own)}", flush=True)
    return points


def draw(measured, path):
    figure, panels = plt.subplots(1, len(measured), figsize=(13, 3), layout="constrained")
    for axes, (name, points) in zip(panels, measured.items(), strict=True):
        for label, style in STYLES.items():
            axes.plot(*np.transpose(points[label]), style, label=label, markersize=11 if label == "gensim" else 6)
        axes.set(title=TITLES[name], xscale="log", xlabel="Seconds")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    panels[0].set_ylabel("Micro-F1")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(STYLES))
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(cpu_name())
    ne.QuickWalk().fit(ne.Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3)]))
    draw({name: measure(name) for name in TITLES}, sys.argv[1] if sys.argv[1:] else "quality-against-time.png")
