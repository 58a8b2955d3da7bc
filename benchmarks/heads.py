"""The heads on vectors that are in actors.

quality: on half of Cora's and LastFM's nodes, against scikit-learn. Targets, on every split: accuracy at
most 1.5 points below LogisticRegression's, R² on log degree at most 0.02 below Ridge's, and inertia at most 5% above
KMeans's.

large: a classifier trains on a tenth of the nodes of large_model.py's model and predicts them all. Target: the caller
stays under 1 GB.
"""

import argparse
import json
import sys
import tempfile
from contextlib import closing

import numpy as np
import pandas as pd
from distributed import Client
from harness import cpu_name, edges_path, labels_path, run_measured
from large_model import MODEL, add_size_options, describe_size, peak_bytes, write_graph
from programs import dask_programs
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge

import neembed as ne

UPDATES = ("sum", "average", "async")
CLUSTERS = 10

# The graph has no communities, so a node's class is the greatest of ten fixed projections of its vector.
CALLER = """
import json, time, numpy as np, neembed as ne
from distributed import Client

def classes(ids):
    return np.concatenate([((e.pull(part) - centre) @ axes).argmax(axis=1) for part in np.array_split(ids, 20)])

with Client({address!r}):
    e = {model}.fit(ne.read_graph({folder!r} + "/edges.parquet"), gather=False).embedding_
    centre, axes = e.pull(e.ids[::100]).mean(axis=0), np.random.default_rng(0).normal(size=(e.dim, 10))
    labelled, others = e.ids[::10], e.ids[5::100]
    y = classes(labelled)
    began = time.perf_counter()
    head = ne.NodeClassifier(e, epochs={epochs}).fit(labelled, y)
    fitted = time.perf_counter()
    predicted = head.predict(e.ids)
    seconds = {{"fit": fitted - began, "predict": time.perf_counter() - fitted}}
    accuracy, commonest = np.mean(predicted[5::100] == classes(others)), np.bincount(y).max() / len(y)
    e.close()
phases = head.history_.filter(like="seconds").sum().to_dict()
print(json.dumps([len(y), len(head.history_), len(predicted), accuracy, commonest, seconds, phases]))
"""


def inertia(points, clusters):
    return sum(np.square(points[clusters == c] - points[clusters == c].mean(axis=0)).sum() for c in set(clusters))


def compare(e, ids, y, head, peer, splits):
    """For each way of updating, the head's score less the peer's on each split."""
    points, gaps = e.pull(ids), {update: [] for update in UPDATES}
    for split in range(splits):
        train, test = np.array_split(np.random.default_rng(split).permutation(len(ids)), 2)
        theirs = peer.fit(points[train], y[train]).score(points[test], y[test])
        for update in UPDATES:
            gaps[update].append(head(e, update=update).fit(ids[train], y[train]).score(ids[test], y[test]) - theirs)
    return gaps


def quality(options):
    met = []
    with dask_programs(2) as programs, Client(programs.address):
        for name in ("cora", "lastfm_asia"):
            graph = ne.read_graph(edges_path(name))
            ids, labels = pd.read_csv(labels_path(name), sep="\t", header=None).to_numpy().T
            degrees = graph.to_pandas()[["source", "target"]].stack().value_counts()[ids].to_numpy()
            with closing(ne.DeepWalk().fit(graph, gather=False).embedding_) as e:
                for measure, y, head, peer, allowed in (
                    ("accuracy", labels, ne.NodeClassifier, LogisticRegression(max_iter=1000), 0.015),
                    ("R²", np.log(degrees), ne.NodeRegressor, Ridge(), 0.02),
                ):
                    for update, gaps in compare(e, ids, y, head, peer, options.splits).items():
                        each = " ".join(f"{gap:+.4f}" for gap in gaps)
                        print(f"{name:13}{update:9}{measure:9}{np.mean(gaps):+.4f} against the peer ({each})")
                        met.append(min(gaps) >= -allowed)
                points = e.pull(e.ids)
                theirs = KMeans(CLUSTERS, n_init=10, random_state=0).fit(points).inertia_
                for update in UPDATES:
                    ratio = inertia(points, ne.NodeClusterer(e, CLUSTERS, update=update).fit().predict(e.ids)) / theirs
                    print(f"{name:13}{update:9}{'inertia':9}{ratio:.4f} times the peer's")
                    met.append(ratio <= 1.05)
    return all(met)


def large(options):
    print(describe_size(options))
    with tempfile.TemporaryDirectory() as folder:
        write_graph(f"{folder}/edges.parquet", options.nodes)
        with dask_programs(options.workers, memory_limit=options.memory_limit) as programs:
            code = CALLER.format(address=programs.address, folder=folder, model=MODEL, epochs=options.epochs)
            caller = run_measured(code)
            peak = max(map(peak_bytes, programs.workers))
    labelled, epochs, predicted, accuracy, commonest, seconds, phases = json.loads(caller.stdout)
    print(f"fit on {labelled:,} nodes: {epochs} epochs in {seconds['fit']:.1f} s")
    for phase, spent in phases.items():
        print(f"  {phase.removesuffix('_seconds'):9}{spent / sum(phases.values()):6.1%} of the tasks' time")
    print(f"predict {predicted:,} nodes: {seconds['predict']:.1f} s")
    print(f"accuracy on other nodes: {accuracy:.3f}, where the commonest class has {commonest:.3f}")
    print(f"caller's peak: {caller.peak_bytes / 1e9:.2f} GB; largest worker's: {peak / 1e9:.2f} GB")
    return caller.peak_bytes < 1e9 and predicted == options.nodes and accuracy > commonest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["quality", "large"])
    parser.add_argument("--splits", type=int, default=3, help="for quality")
    parser.add_argument("--epochs", type=int, default=ne.NodeClassifier.epochs, help="for large")
    add_size_options(parser)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    if not {"quality": quality, "large": large}[options.part](options):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
