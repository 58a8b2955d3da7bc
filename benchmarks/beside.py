"""This checkout beside another, in turn: each model's Micro-F1 and time, and a large model's link MRR.

python benchmarks/beside.py OTHER_CHECKOUT [labels] [large] [planted]
"""

import json
import os
import subprocess
import sys
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from harness import ROOT, SHARED, cpu_name, edges_path, labels_path, scorer, timed
from quality import SEEDS, planted_groups
from scipy.sparse import csr_array

import neembed as ne

MODELS = ["QuickWalk()", "DeepWalk()", "DeepWalk(loss='hs')", "Node2Vec(q=2)", "Word2Vec(epochs=1)"]
MODELS += ["LINE()", "LINE(order=1)", "LINE(order=2)"]
LABELLED = [(model, name) for model in MODELS for name in ("cora", "lastfm_asia", "ppi")]
CASES = {
    "labels": [*LABELLED, ("QuickWalk()", "blogcatalog"), ("DeepWalk()", "blogcatalog"), ("MetaPath2Vec()", "acm")],
    "large": [("DeepWalk(dim=176, num_walks=5)", "dblp_citations"), ("DeepWalk(num_walks=4)", "cnr2000")],
    "planted": [
        (f"LINE(order={order}, dim=16, edge_samples={draws})", nodes)
        for order in (1, 2)
        for draws in (None, 4_000_000)
        for nodes in (16_360, 16_400)
    ],
}


def link_mrr(vectors, known, pairs):
    """By cosine, against all nodes but the source and its neighbours."""
    unit, ranks = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), []
    for sources, targets in (some.T for some in np.array_split(pairs, len(pairs) // 500)):
        cosines, rows = unit[sources] @ unit.T, np.arange(len(sources))
        wanted = cosines[rows, targets]
        cosines[known[sources].nonzero()] = cosines[rows, sources] = cosines[rows, targets] = -np.inf
        ranks.append(1 + np.count_nonzero(cosines >= wanted[:, None], axis=1))
    return np.mean(1 / np.concatenate(ranks))


def task_of(kind, name):
    """The graph, and a function that scores an embedding in percent."""
    if kind == "planted":
        graph, groups = planted_groups(name, groups=40, inside=0.8)
        labels = dict(enumerate(groups[:4000]))
        return graph, lambda e: 100 * ne.evaluate.node_classification(e, labels)["micro_f1"]
    if kind == "large":  # split here, since two checkouts might hold out different edges
        edges = pd.read_csv(edges_path(name), sep="\t", header=None).sample(frac=1, random_state=0).to_numpy()
        graph, held = (
            ne.Graph.from_edges(edges[len(edges) // 10 :]),
            edges[: min(len(edges) // 10, 12_000 if name != "cnr2000" else 4000)],
        )
        held, ends = (
            np.searchsorted(graph.ids, it) for it in (held[np.isin(held, graph.ids).all(1)], edges[len(edges) // 10 :])
        )
        known = csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(graph.num_nodes,) * 2)
        return graph, lambda e: 100 * link_mrr(e.vectors, known + known.T, held)
    labels = labels_path(name) if name != "acm" else SHARED / "data" / "typed" / name / "labels.tsv.gz"
    tables = [path for path in labels.parent.glob("*.tsv.gz") if path != labels]
    graph = ne.Graph.from_relations(sorted(tables)) if name == "acm" else ne.read_graph(edges_path(name))
    return graph, lambda e: scorer().score([str(node) for node in e.ids], e.vectors, labels)["micro_f1"]


def serve():
    """In a process that imports one checkout: answer each line of standard input."""
    warnings.simplefilter("ignore")
    tasks, warm = {}, set()
    for kind, text, name, seed in map(json.loads, sys.stdin):
        graph, score = tasks[name] = tasks.get(name) or task_of(kind, name)
        model = eval(f"ne.{text}").set_params(seed=seed)
        data = ne.random_walks(graph, seed=seed).compute() if "Word2Vec" in text else graph
        if text not in warm:  # loads the kernels
            warm.add(text)
            model.fit(data, callbacks=[lambda record: record.get("order", 2) == 2])
        seconds = min(timed(model.fit, data) for _ in range(3 if text == "QuickWalk()" else 1))
        print(json.dumps([seconds, score(model.embedding_)]), flush=True)


def compare(other, kinds):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, gaps = [sys.executable, __file__], defaultdict(list)
    servers = [subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(it)}, **pipes) for it in (ROOT, other)]

    def ask(server, *case):
        print(json.dumps(case), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())

    for kind, model, name in [(it, *case) for it in kinds for case in CASES[it]]:
        seeds = SEEDS[:1] if name == "cnr2000" else SEEDS
        runs = np.array([[ask(server, kind, model, name, seed) for server in servers] for seed in seeds])
        (seconds, theirs), (score, their_score) = np.median(runs[..., 0], axis=0), runs[..., 1].mean(axis=0)
        gaps[model].append(score - their_score)
        print(f"{model} on {name}: {score:.2f} against {their_score:.2f},", end=" ")
        print(f"{seconds:.2f} s or {seconds / theirs:.2f} of its time", flush=True)
    for model, own in gaps.items():
        print(f"{model}: {np.mean(own):+.2f} on average")
    for server in servers:
        server.communicate()


if __name__ == "__main__" and sys.argv[1:]:
    print(cpu_name())
    compare(sys.argv[1], sys.argv[2:] or CASES)
elif __name__ == "__main__":
    serve()
