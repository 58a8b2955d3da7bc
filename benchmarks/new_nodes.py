"""Features in `refine`, and new nodes by `infer` and `FeatureEncoder`, each beside a baseline. Means of three seeds.

python benchmarks/new_nodes.py [features] [noise] [infer] [cost] [encoder] [SEED ...]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from harness import cpu_name, edges_path, labels_path, scorer, timed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import neembed as ne

SCORER = scorer()


def report(runs):
    for name, values in pd.DataFrame(runs).items():
        print(f"  {name}: {values.mean():.4g} ({', '.join(f'{value:.4g}' for value in values)})", flush=True)


def cora():
    words = pd.read_csv(edges_path("cora").with_name("features.tsv.gz"), sep="\t", names=["id", "word"])
    return ne.read_graph(edges_path("cora")), words.groupby("id").agg(list)


def tf_idf(train, *others):
    vectorizer = TfidfVectorizer(analyzer=list).fit(train["word"])
    return [vectorizer.transform(table["word"]).toarray() for table in (train, *others)]


def micro_f1(ids, vectors):
    return SCORER.score(list(map(str, ids)), vectors, labels_path("cora"))["micro_f1"]


def accuracy(name, old_ids, old_rows, new_ids, new_rows):
    """Of the scorer's classifier, trained on the old nodes. With one label a node, it equals Micro-F1."""
    labels = pd.read_csv(labels_path(name), sep="\t", names=["id", "label"], index_col="id")["label"]
    known, classes = labels[old_ids].to_numpy(), np.unique(labels)
    scores = [SCORER.label_scores(normalize(old_rows), known == label, normalize(new_rows)) for label in classes]
    return 100 * np.mean(classes[np.argmax(scores, axis=0)] == labels[new_ids])


def hide_a_tenth(graph, seed):
    """The graph without them, their ids, and their edges."""
    hidden = np.sort(np.random.default_rng(seed).choice(graph.ids, graph.num_nodes // 10, replace=False))
    edges = graph.to_pandas()
    is_new = edges.isin(hidden).any(axis=1)
    return ne.Graph.from_edges(edges[~is_new], nodes=np.setdiff1d(graph.ids, hidden)), hidden, edges[is_new]


def features(seed):
    graph, words = cora()
    e = ne.DeepWalk(seed=seed).fit(graph).embedding_
    return {
        "the words alone": micro_f1(words.index, *tf_idf(words)),
        "refine": micro_f1(e.ids, e.refine(graph).vectors),
        "refine with the words": micro_f1(e.ids, e.refine(graph, features=words).vectors),
    }


def noise(seed):
    (graph, words), random = cora(), np.random.default_rng(seed)
    e, ids, count = ne.DeepWalk(seed=seed).fit(graph).embedding_, pd.Index(graph.ids, name="id"), graph.num_nodes
    kinds = {
        "no features": None,
        **{f"{width} numbers": pd.DataFrame(random.normal(size=(count, width)), ids) for width in (1, 10, 50)},
        "10 categories": pd.DataFrame({"kind": random.integers(10, size=count).astype(str)}, ids),
        "an id-like column": pd.DataFrame({"name": [f"paper {id}" for id in ids]}, ids),
        "other papers' words": words.set_axis(random.permutation(words.index)).rename_axis("id"),
        "100,000 tokens": pd.DataFrame({"word": list(random.integers(100_000, size=(count, 100)))}, ids),
        "an embedding": ne.Embedding(ids, random.normal(size=(count, 128))),
    }
    return {kind: micro_f1(ids, e.refine(graph, features=table).vectors) for kind, table in kinds.items()}


def infer(seed):
    graph = ne.read_graph(edges_path("lastfm_asia"))
    before, hidden, edges = hide_a_tenth(graph, seed)
    old, results = ne.DeepWalk(seed=seed).fit(before).embedding_, {}
    trained = old.ids[old.trained]
    ways = {
        "infer": lambda: old.infer(edges),
        "refresh": lambda: ne.DeepWalk(seed=seed).fit(graph, init=old).embedding_,
    }
    for name, way in ways.items():
        began = time.perf_counter()
        new = way()
        results[f"{name}, seconds"] = time.perf_counter() - began
        results[name] = accuracy(
            "lastfm_asia", trained, (old if name == "infer" else new)[trained], hidden, new[hidden]
        )
    return results


def cost(seed):
    """The same number of new edges, in models of two sizes."""
    random, results = np.random.default_rng(seed), {}
    for count in (10_000, 2_000_000):
        e = ne.Embedding(np.arange(count), random.random((count, 128), np.float32))
        edges = np.column_stack([count + np.arange(5000) // 5, random.integers(count, size=5000)])
        results[f"{count:,} nodes, first call, ms"] = 1000 * timed(e.infer, edges)
        results[f"{count:,} nodes, second call, ms"] = 1000 * timed(e.infer, edges)
    return results


def encoder(seed):
    graph, words = cora()
    before, hidden, _ = hide_a_tenth(graph, seed)
    plain = ne.DeepWalk(seed=seed).fit(before).embedding_
    old, known = plain.ids[plain.trained], words.loc[before.ids]
    old_words, new_words = tf_idf(words.loc[old], words.loc[hidden])
    results = {"a classifier on the words": accuracy("cora", old, old_words, hidden, new_words)}
    for name, e in {"refined with the words": plain.refine(before, features=known), "DeepWalk": plain}.items():
        new = ne.FeatureEncoder(e).fit(known).transform(words.loc[hidden])
        results[f"encoder, {name}"] = accuracy("cora", old, e[old], hidden, new[hidden])
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(cpu_name())
    parts = {part.__name__: part for part in (features, noise, infer, cost, encoder)}
    seeds = [int(word) for word in sys.argv[1:] if word.isdecimal()] or [0, 1, 2]
    for name in [word for word in sys.argv[1:] if not word.isdecimal()] or parts:
        print(name)
        report([parts[name](seed) for seed in seeds])
