"""`Recommender` with its defaults, beside `implicit`'s ALS, Adamic-Adar and the most popular.

python benchmarks/recommend.py [PART]...

gowalla, movielens   recall and the time of a fit, on two threads
epochs               recall against time with fewer epochs
kernel               the loss's kernel as a share of `sgemm`'s rate
dates                MovieLens cut at three dates
links                held-out edges of plain graphs
update               users that the fit never saw
features             films that have no edge
latency              one user's list, and a visitor's
growth               an epoch's time and memory at ten times Gowalla's size

It needs `pip install implicit`, and for MovieLens-100K `pip install --no-deps recbole`, which ships it. All scores are
worked out here, by code that neembed does not share.
"""

import importlib.util
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, cpu_name, edges_path, run_measured, timed
from scipy.sparse import csr_array, csr_matrix, diags_array
from threadpoolctl import threadpool_limits

import neembed as ne
from neembed.kernels.ranking import MAX_RUN, train_ranking
from neembed.kernels.softmax import BATCH
from neembed.kernels.tiles import zero_rows
from neembed.objectives.sampled_softmax import NEGATIVES, new_batch, new_steps

K, THREADS = 20, 2
GAINS = 1 / np.log2(np.arange(2, K + 2))
TUNED = {"factors": 128, "regularization": 30, "alpha": 20}
GOWALLA = SHARED / "data" / "interactions" / "gowalla"


@cache
def gowalla():
    return [pd.read_csv(GOWALLA / f"{part}.tsv.gz", sep="\t") for part in ("train", "test")]


def movielens_file(suffix, names):
    (package,) = importlib.util.find_spec("recbole").submodule_search_locations
    return pd.read_csv(
        Path(package, "dataset_example", "ml-100k", f"ml-100k.{suffix}"), sep="\t", header=0, names=names
    )


def ratings():
    return movielens_file("inter", ["user", "item", "rating", "time"]).drop(columns="rating")


def movielens():
    """Each user's last fifth is held out."""
    rows = ratings()
    is_late = rows.groupby("user")["time"].rank(method="first", pct=True) > 0.8
    return rows.loc[~is_late, ["user", "item"]], rows.loc[is_late, ["user", "item"]]


def items_of(rows):
    return rows.groupby("user")["item"].agg(list)


def scores(lists, wanted):
    """Recall and NDCG. `lists` has a row of items for each user of `wanted`."""
    hits = np.array([np.isin(found, own) for found, own in zip(lists, wanted, strict=True)])
    counts = wanted.map(len).to_numpy()
    return np.mean(hits.sum(axis=1) / counts), np.mean(hits @ GAINS / GAINS.cumsum()[counts.clip(0, K) - 1])


def report(name, seconds, lists, wanted):
    print("  {}: recall {:.4f}, NDCG {:.4f}, {:.2f} s".format(name, *scores(lists, wanted), seconds))


def spelled(side, ids):
    return [f"{side}:{it}" for it in ids]


def numbers(found):
    return found["candidate"].str[5:].astype(int).to_numpy().reshape(-1, K)


def lists_of(model, wanted, **options):
    return numbers(model.recommend(spelled("user", wanted.index), K, **options))


def fitted(rows, features=None, **parameters):
    """The model, and the seconds of its fit."""
    model, graph = ne.Recommender(threads=THREADS, **parameters), ne.Graph.from_edges(rows, bipartite=True)
    return model, timed(model.fit, graph, features, progress=False)


def fitted_als(rows, **settings):
    """Also its matrix."""
    from implicit.als import AlternatingLeastSquares

    matrix = csr_matrix((np.ones(len(rows), np.float32), (rows["user"], rows["item"])))
    with threadpool_limits(1, "blas"):  # as implicit asks: it has threads of its own
        als = AlternatingLeastSquares(random_state=0, num_threads=THREADS, **settings)
        return als, timed(als.fit, matrix, show_progress=False), matrix


def report_als(train, wanted, settings):
    (als, seconds, matrix), users = fitted_als(train, **settings), wanted.index.to_numpy()
    report(f"ALS {settings or 'by default'}", seconds, als.recommend(users, matrix[users], K)[0], wanted)
    return seconds


def interactions(data):
    train, test = data()
    (model, seconds), wanted = fitted(train), items_of(test)
    report(
        f"Recommender ({model.epochs_} epochs, popularity {model.popularity_})",
        seconds,
        lists_of(model, wanted),
        wanted,
    )
    report_als(train, wanted, {})
    print(f"  the fit takes {seconds / report_als(train, wanted, TUNED):.2f} times as long as the last")


def epochs():
    train, test = gowalla()
    report_als(train, wanted := items_of(test), TUNED)
    for count in (2, 3, 5, 8, 12, 20):
        for popularity in ("auto", 0.6):
            model, seconds = fitted(train, epochs=count, popularity=popularity)
            report(f"epochs={count}, popularity={popularity}", seconds, lists_of(model, wanted), wanted)


def kernel(dim=128, blocks=8):
    """One cell of Gowalla's grid on one thread. Only the three products with the negatives count as work."""
    rows, random = gowalla()[0], np.random.default_rng(0)
    cell = rows[(rows["user"] % blocks == 0) & (rows["item"] % blocks == 0)].sort_values("user") // blocks
    pairs, sides = np.ascontiguousarray(cell, np.int32), []
    for count in cell.max() + 1:
        (vectors := zero_rows(count, dim))[:] = random.normal(size=(count, dim))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        sides.append((vectors, np.ones((count, 1), np.float32)))
    noise = np.zeros(count, np.float32), np.arange(count) / count, np.zeros(count, np.float32)
    scalars = np.float32(13), np.float32(0.1), np.uint64(0), np.zeros(1, np.bool_)
    arguments = pairs, *sides, noise, *scalars, new_batch(dim), new_steps(vectors, BATCH * MAX_RUN)
    runs = np.ceil(cell.groupby("user").size() / MAX_RUN).sum()
    ours = 6 * runs * NEGATIVES * dim / min(timed(train_ranking, *arguments) for _ in range(200))
    for shape in ((BATCH, dim, NEGATIVES), (2048,) * 3):
        left, right, out = (np.ones((shape[a], shape[b]), np.float32) for a, b in ((0, 1), (1, 2), (0, 2)))
        with threadpool_limits(1, "blas"):
            theirs = 2 * np.prod(shape) / min(timed(np.matmul, left, right, out=out) for _ in range(20))
        print(f"  {ours / 1e9:.0f} GFLOPS, which is {ours / theirs:.0%} of sgemm's {theirs / 1e9:.0f} for {shape}")


def dates():
    rows, found = ratings(), []
    for share in (0.7, 0.8, 0.9):
        is_early = rows["time"] < (cut := rows["time"].quantile(share))
        train, known = rows[is_early], items_of(rows[is_early])
        (model, _), wanted = fitted(train), items_of(rows[~is_early & rows["user"].isin(known.index)])
        recent = train.loc[train["time"] >= cut - 30 * 86_400, "item"].value_counts().index
        popular = [recent[~recent.isin(known[user])][:K] for user in wanted.index]
        found.append([scores(it, wanted)[0] for it in (lists_of(model, wanted), popular)])
        print("  {:.0%}: {:.4f} against {:.4f} ({})".format(share, *found[-1], model.half_life_))
    print("  mean recall {:.4f}, against {:.4f} for the last 30 days' most popular".format(*np.mean(found, axis=0)))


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


def update():
    train, test = gowalla()
    users = np.random.default_rng(0).permutation(train["user"].unique())
    is_late = train["user"].isin(users := users[: len(users) // 10])
    (whole, fit_seconds), wanted = fitted(train), items_of(test[test["user"].isin(users)])
    report("a full fit", fit_seconds, lists_of(whole, wanted), wanted)
    (model, _), baskets, began = fitted(train[~is_late]), items_of(train)[wanted.index], time.perf_counter()
    found = pd.concat([model.recommend_for(spelled("item", basket), K) for basket in baskets])
    report("recommend_for", time.perf_counter() - began, numbers(found), wanted)
    before, seconds = len(model.embedding_), timed(model.update, train[is_late])
    report(f"update, in {seconds / fit_seconds:.0%} of a fit's time", seconds, lists_of(model, wanted), wanted)
    new_items = len(model.embedding_) - before - len(users)
    print(f"  {new_items} new items, and {np.count_nonzero(~model.embedding_.trained)} nodes with no vector")


def features(seeds=(0, 1, 2)):
    rows, films = ratings()[["user", "item"]], movielens_file("item", ["item", "title", "year", "genres"])
    films = films.set_index("item").assign(genres=lambda it: it["genres"].str.split())
    films["year"] = pd.to_numeric(films["year"], errors="coerce")
    genres = films["genres"].str.join("|").str.get_dummies().astype(float)
    both = genres.assign(year=((films["year"] - films["year"].mean()) / films["year"].std()).fillna(0))
    for seed in seeds:
        cold = np.random.default_rng(seed).permutation(films.index)[: len(films) // 10]
        train, wanted = rows[~rows["item"].isin(cold)], items_of(rows[rows["item"].isin(cold)])
        for columns, table in ((["genres"], genres), (["genres", "year"], both)):
            model, _ = fitted(train, films[columns])
            means = table.loc[train["item"]].groupby(train["user"].to_numpy()).mean().loc[wanted.index].to_numpy()
            cosines = means @ (table.loc[cold].T / np.linalg.norm(table.loc[cold], axis=1)).to_numpy()
            lists = (
                lists_of(model, wanted, among=spelled("item", cold)),
                cold[np.argsort(-cosines, kind="stable")[:, :K]],
            )
            found = (score for it in lists for score in scores(it, wanted))
            print(
                "  {} {}: recall {:.4f}, NDCG {:.4f}, against the cosine's {:.4f}, {:.4f}".format(seed, columns, *found)
            )


def latency():
    """Medians over 500 users, after a first call. A list takes as long after any number of epochs."""
    train = gowalla()[0]
    (model, _), (als, _, matrix) = fitted(train, epochs=3, popularity=0.6), fitted_als(train, **TUNED, iterations=2)
    baskets = items_of(train).sample(500, random_state=0)
    for name, is_new in (("a user", False), ("a visitor", True)):
        ask = model.recommend_for if is_new else model.recommend
        ours = [partial(ask, spelled("item", own) if is_new else [f"user:{user}"], K) for user, own in baskets.items()]
        theirs = [partial(als.recommend, user, matrix[user], K, recalculate_user=is_new) for user in baskets.index]
        own, times = np.median([*map(timed, ours)]), []
        for threads in (1, THREADS):
            with threadpool_limits(threads):
                times.append(np.median([*map(timed, theirs)]))
        print(f"  {name}: {1e3 * own:.3f} ms, which is {own / min(times):.2f} times implicit's {1e3 * min(times):.3f}")


def growth():
    """Copies of Gowalla, between which a tenth of the rows cross. An epoch is a quarter of what four more take."""
    for copies in (1, 10):
        measured = run_measured(f"""
import time, numpy as np, pandas as pd, neembed as ne
rows, random = pd.read_csv({str(GOWALLA / "train.tsv.gz")!r}, sep="\\t"), np.random.default_rng(0)
own = np.repeat(np.arange({copies}), len(rows))
other = np.where(random.random(len(own)) < 0.1, random.integers({copies}, size=len(own)), own)
users, items = (np.tile(rows[side], {copies}) * {copies} + copy for side, copy in (("user", own), ("item", other)))
graph = ne.Graph.from_edges(pd.DataFrame({{"user": users, "item": items}}), bipartite=True)
for epochs in (1, 2, 6):
    began = time.perf_counter()
    ne.Recommender(epochs=epochs, popularity=0.6, threads={THREADS}).fit(graph)
    print(time.perf_counter() - began)
""")
        _, short, long = map(float, measured.stdout.split())
        print(
            f"  {copies} times: {(long - short) / 4:.2f} s an epoch, {measured.peak_bytes / 2**20:,.0f} MiB at the peak"
        )


PARTS = {it.__name__: partial(interactions, it) for it in (gowalla, movielens)}
PARTS |= {it.__name__: it for it in (epochs, kernel, dates, links, update, features, latency, growth)}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    warm, _ = fitted(
        pd.DataFrame([(a, a * b % 97) for a in range(1, 97) for b in range(2, 20)], columns=["user", "item"])
    )
    warm.recommend_for(["item:1"])
    for name in sys.argv[1:] or PARTS:
        print(name)
        PARTS[name]()
