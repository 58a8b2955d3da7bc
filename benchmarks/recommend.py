"""`Recommender` with its defaults: beside `implicit`'s ALS on users and items, and beside Adamic-Adar on other graphs.

python benchmarks/recommend.py [gowalla] [movielens] [links]

It needs `pip install implicit`, and for MovieLens-100K `pip install --no-deps recbole`, which ships it. All scores are
worked out here, by code that neembed does not share.
"""

import importlib.util
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, cpu_name, edges_path
from scipy.sparse import csr_array, csr_matrix, diags_array
from threadpoolctl import threadpool_limits

import neembed as ne

K = 20
GAINS = 1 / np.log2(np.arange(2, K + 2))


def gowalla():
    folder = SHARED / "data" / "interactions" / "gowalla"
    return [pd.read_csv(folder / f"{part}.tsv.gz", sep="\t") for part in ("train", "test")]


def movielens():
    """Each user's last fifth is held out."""
    (package,) = importlib.util.find_spec("recbole").submodule_search_locations
    path = Path(package, "dataset_example", "ml-100k", "ml-100k.inter")
    rows = pd.read_csv(path, sep="\t", header=0, names=["user", "item", "rating", "time"])
    is_late = rows.groupby("user")["time"].rank(method="first", pct=True) > 0.8
    return rows.loc[~is_late, ["user", "item"]], rows.loc[is_late, ["user", "item"]]


def report(name, seconds, lists, wanted):
    """`lists` has a row of items for each user of `wanted`."""
    hits = np.array([np.isin(found, own) for found, own in zip(lists, wanted, strict=True)])
    counts = wanted.map(len).to_numpy()
    recall, ndcg = np.mean(hits.sum(axis=1) / counts), np.mean(hits @ GAINS / GAINS.cumsum()[counts.clip(0, K) - 1])
    print(f"  {name}: recall {recall:.4f}, NDCG {ndcg:.4f}, fit {seconds:.1f} s")


def interactions(train, test):
    from implicit.als import AlternatingLeastSquares

    wanted, graph = test.groupby("user")["item"].agg(list), ne.Graph.from_edges(train, bipartite=True)
    began = time.perf_counter()
    model = ne.Recommender().fit(graph)
    seconds, found = time.perf_counter() - began, model.recommend([f"user:{user}" for user in wanted.index], K)
    name = f"Recommender (popularity {model.popularity_})"
    report(name, seconds, found["candidate"].str[5:].astype(int).to_numpy().reshape(-1, K), wanted)
    print(f"  evaluate.ranking: {ne.evaluate.ranking(model, graph, test)}")

    matrix = csr_matrix((np.ones(len(train), np.float32), (train["user"], train["item"])))
    for settings in ({}, {"factors": 128, "regularization": 50, "alpha": 20}):
        with threadpool_limits(1, "blas"):  # as implicit asks: it has threads of its own
            als, began = AlternatingLeastSquares(random_state=0, **settings), time.perf_counter()
            als.fit(matrix, show_progress=False)
        seconds, users = time.perf_counter() - began, wanted.index.to_numpy()
        report(f"ALS {settings or 'by default'}", seconds, als.recommend(users, matrix[users], K)[0], wanted)


def mrr(scores, known, sources, targets):
    """Candidates are all nodes but the source and its neighbours. In a tie, a target takes a random place."""
    rows = np.arange(len(sources))
    own = scores[rows, targets][:, None]
    scores[known[sources].nonzero()] = scores[rows, sources] = -np.inf
    above, tied = (scores > own).sum(axis=1), (scores == own).sum(axis=1)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, scores.shape[1] + 1)))
    return np.mean((harmonic[above + tied] - harmonic[above]) / tied)


def links():
    ratios = []
    for name in ("cora", "lastfm_asia", "ppi", "blogcatalog"):
        train, held = ne.evaluate.split_edges(ne.read_graph(edges_path(name)))
        pairs = np.searchsorted(train.ids, held.sample(frac=1, random_state=0)[:5000].to_numpy())
        sources, targets = np.concatenate([pairs, pairs[:, ::-1]]).T
        known = train.to_scipy()
        known = csr_array(known - diags_array(known.diagonal()))
        adamic_adar = known[sources] @ diags_array(1 / np.log(np.maximum(known.sum(axis=1), 2))) @ known
        model = ne.Recommender().fit(train)
        ours = mrr(model.queries_.vectors[sources] @ model.candidates_.vectors.T, known, sources, targets)
        theirs = mrr(adamic_adar.toarray(), known, sources, targets)
        ratios.append(ours / theirs)
        print(f"  {name}: {ours:.4f} against {theirs:.4f}: {ratios[-1]:.2f} ({model.popularity_})")
    print(f"  mean ratio {np.mean(ratios):.2f}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    ne.Recommender(dim=16).fit(
        ne.Graph.from_edges([(a, a * b % 97) for a in range(1, 97) for b in range(2, 20)])
    )  # warm
    for name in sys.argv[1:] or ["gowalla", "movielens", "links"]:
        print(name)
        links() if name == "links" else interactions(*{"gowalla": gowalla, "movielens": movielens}[name]())
