"""Hide a tenth of LastFM's nodes, add them by a warm start, and label them with the old vectors' classifier.

Then add two fifths of a graph's edges in six weeks, each refreshed on its own edges alone.

python benchmarks/refresh.py [DeepWalk] [LINE] [Word2Vec]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from harness import edges_path, labels_path
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import neembed as ne


def fit(kind, graph, **options):
    if kind == "Word2Vec":
        return ne.Word2Vec(epochs=1, sample=0).fit(ne.random_walks(graph), **options).embedding_
    return getattr(ne, kind)().fit(graph, **options).embedding_


def main(kind):
    graph = ne.read_graph(edges_path("lastfm_asia"))
    labels = pd.read_csv(labels_path("lastfm_asia"), sep="\t", names=["id", "label"], index_col="id")["label"]
    hidden = np.random.default_rng(0).choice(graph.ids, graph.num_nodes // 10, replace=False)
    edges = graph.to_pandas()
    old = fit(kind, ne.Graph.from_edges(edges[~edges.isin(hidden).any(axis=1)]))

    def accuracy(trained_on, applied_to):
        classifier = LogisticRegression(C=10, max_iter=500).fit(normalize(trained_on[old.ids]), labels[old.ids])
        return 100 * classifier.score(normalize(applied_to[hidden]), labels[hidden])

    retrained = fit(kind, graph)
    print(f"{kind}: retrained in full, with a new classifier: {accuracy(retrained, retrained):.1f}% of the new nodes")
    for freeze in (False, True):
        new = fit(kind, graph, init=old, freeze=freeze)
        cosine = np.mean(np.sum(normalize(old.vectors) * normalize(new[old.ids]), axis=1))
        same = np.array_equal(old.vectors, new[old.ids])
        print(
            f"  freeze={freeze}: old classifier {accuracy(old, new):.1f}%, mean cosine {cosine:.3f}, same bits {same}"
        )


def weeks(kind, name):
    edges = ne.read_graph(edges_path(name), directed=False).to_pandas().sample(frac=1, random_state=0)
    labels = pd.read_csv(labels_path(name), sep="\t", names=["id", "label"], index_col="id")["label"]
    first, *later = np.split(np.arange(len(edges)), np.linspace(0.6 * len(edges), len(edges), 7, dtype=int)[:-1])
    old = fit(kind, ne.Graph.from_edges(edges.iloc[first]))
    results = {"before": old, "the whole graph": fit(kind, ne.Graph.from_edges(edges), init=old)}
    for freeze in (False, True):
        e = old
        for week in later:
            e = fit(kind, ne.Graph.from_edges(edges.iloc[week]), init=e, freeze=freeze)
        results[f"weeks, freeze={freeze}"] = e
    for case, e in results.items():
        found = e.neighbors(old.ids)
        alike = np.mean(labels[found["id"]].to_numpy() == labels[found["neighbor"]].to_numpy())
        print(f"  {name}, {case}: {100 * alike:.1f}% of an old node's ten neighbours have its label", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind in sys.argv[1:] or ["DeepWalk", "LINE", "Word2Vec"]:
        main(kind)
        weeks(kind, "email_eu_core")
