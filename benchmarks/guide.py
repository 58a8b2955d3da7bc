"""The figures behind docs/models.md: each choice's Micro-F1 and link MRR, as means over five graphs, with one seed."""

import warnings

import numpy as np
from harness import edges_path
from quality import PEERS, micro_f1

import neembed as ne

MAX_PAIRS = 2000
CHOICES = [
    ne.QuickWalk(),
    ne.QuickWalk(dim=32),
    ne.QuickWalk(dim=256),
    ne.QuickWalk(iterations=0),
    ne.QuickWalk(iterations=12),
    ne.QuickWalk(num_walks=16),
    ne.DeepWalk(),
    ne.LINE(order=1),
]


def scores(model, name):
    """(Micro-F1, MRR) by the result's label. The MRR is of a tenth of the edges, held out from another fit."""
    graph = ne.read_graph(edges_path(name))
    train, pairs = ne.evaluate.split_edges(graph)
    pairs = pairs.sample(min(len(pairs), MAX_PAIRS), random_state=0)
    results = {repr(model): [model.fit(data).embedding_ for data in (graph, train)]}
    if type(model) is ne.DeepWalk:
        for method in ne.Embedding.smooth, ne.Embedding.refine:
            results[f"{model}, {method.__name__}"] = list(map(method, results[repr(model)], (graph, train)))
    return {
        label: (micro_f1(whole, name), ne.evaluate.link_prediction(part, train, pairs)["mrr"])
        for label, (whole, part) in results.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(list(PEERS["ns"]))
    for model in CHOICES:
        by_graph = [scores(model, name) for name in PEERS["ns"]]
        for label in by_graph[0]:
            f1, mrr = np.transpose([own[label] for own in by_graph])
            print(f"{label:28}Micro-F1 {f1.mean():.1f} {f1}, MRR {mrr.mean():.3f} {mrr.round(3)}", flush=True)
