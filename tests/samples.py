"""Small data with a known structure, and the models that tests run on it."""

import numpy as np
import pandas as pd

import neembed as ne


def communities(count=4, size=50, degree=8, seed=0, weighted=False):
    """Edges of which nine in ten stay inside a community. Node i is in community i // size."""
    random = np.random.default_rng(seed)
    sources = np.repeat(np.arange(count * size), degree // 2)
    inside = sources // size * size + random.integers(size, size=len(sources))
    targets = np.where(random.random(len(sources)) < 0.9, inside, random.integers(count * size, size=len(sources)))
    weights = [(0.5 + random.random(len(sources))).tolist()] if weighted else []
    return list(zip(sources.tolist(), targets.tolist(), *weights, strict=True))


def clicks(users=240, items=120, each=10, seed=0):
    """Rows of user, item and time. Nine in ten of user u's items are i with i % 6 == u % 6, the low ones more often."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    group = np.where(random.random(len(user)) < 0.9, user % 6, random.integers(6, size=len(user)))
    item = group + 6 * (items // 6 * random.random(len(user)) ** 1.5).astype(int)
    table = pd.DataFrame({"user": user, "item": item, "time": random.permutation(len(user))})
    return table.drop_duplicates(["user", "item"], ignore_index=True)


def dated_clicks():
    """`clicks` over 200 days, with one to five stars. The items from 100 up are all of the last 40 days."""
    table = clicks()
    days = np.where(table["item"] >= 100, 160 + table["time"] % 40, table["time"] % 200)
    return table.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), stars=1 + table.index % 5)


def topics(sequences=400, length=20, words=60, seed=0):
    """The first half of the sequences draw on the words a0, a1, ... and the second half on b0, b1, ..."""
    random = np.random.default_rng(seed)
    return [
        [f"{'ab'[2 * index // sequences]}{word}" for word in random.integers(words, size=length)]
        for index in range(sequences)
    ]


def nearest_agree(vectors, groups):
    """The share of rows whose nearest other row is in their own group."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -2)
    groups = np.asarray(groups)
    return np.mean(groups[cosines.argmax(axis=1)] == groups)


_WALKS = {"dim": 20, "num_walks": 2, "walk_length": 12, "window": 4, "blocks": 5, "episode_size": 4000}
_EDGES = {"dim": 20, "edge_samples": 18_000, "episode_size": 6000}
_WORDS = {"dim": 20, "epochs": 2, "sample": 0.01, "blocks": 4, "episode_size": 20_000}
_MODELS = {
    "deepwalk": lambda: ne.DeepWalk(**_WALKS),
    "deepwalk-hs": lambda: ne.DeepWalk(loss="hs", epochs=2, **_WALKS),
    "node2vec-both": lambda: ne.Node2Vec(p=0.25, q=4, loss="both", sample=0.002, **_WALKS),
    "quickwalk": lambda: ne.QuickWalk(dim=20, blocks=5, episode_size=12_000),
    "line-1": lambda: ne.LINE(order=1, blocks=6, **_EDGES),
    "line-2-hs": lambda: ne.LINE(order=2, loss="hs", blocks=3, **_EDGES),
    "line-2-both": lambda: ne.LINE(order=2, loss="both", blocks=4, **_EDGES),
    "line-both": lambda: ne.LINE(blocks=5, **_EDGES),
    "word2vec": lambda: ne.Word2Vec(**_WORDS),
    "word2vec-sequences": lambda: ne.Word2Vec(sequence_vectors=True, loss="both", **_WORDS),
}
MODEL_NAMES = list(_MODELS)


def model_and_data(name):
    """A quick model with several blocks and episodes."""
    return _MODELS[name](), topics() if name.startswith("word2vec") else ne.Graph.from_edges(communities(weighted=True))


def bits(model):
    """All of a fit that must not depend on where or how it ran."""
    embeddings = [model.embedding_, *([model.sequence_embedding_] if hasattr(model, "sequence_embedding_") else [])]
    history = model.history_[["episode", "pairs", "loss", "learning_rate"]].to_numpy().tobytes()
    return [(e.ids.tolist(), e.vectors.tobytes(), e.trained.tobytes()) for e in embeddings], history


def recommender_bits():
    """Of a fit, a fold-in and one list."""
    model = ne.Recommender(dim=148, epochs=2, popularity=0.5, half_life="30D").fit(
        ne.Graph.from_edges(dated_clicks(), weight="stars")
    )
    return bits(model)[0], model.recommend_for(["item:1", "item:7"]).to_csv()


def facts(people=120):
    """Person i lives in city i % 12, which is in country i % 4. Those of a city know each other."""
    rows = [(f"city{i}", "is_in", f"country{i % 4}") for i in range(12)]
    for i in range(people):
        rows += [(f"p{i}", "lives_in", f"city{i % 12}"), (f"p{i}", "citizen_of", f"country{i % 4}")]
        rows += [(f"p{i}", "knows", f"p{j}") for j in range(i % 12, people, 12) if j != i]
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


def complex_bits():
    """Of a fit, an update and one list."""
    model = ne.ComplEx(dim=148, epochs=2, penalty=0.01, blocks=2).fit(ne.Graph.from_edges(facts(36), directed=True))
    model.update([("new", "knows", "p1"), ("p13", "knows", "new")])
    return bits(model)[0], model.predict("new", "lives_in").to_csv()


def events(rows=900):
    """Users have the even ids under 60, and items the odd. They buy within their own third, and look at anything."""
    random = np.random.default_rng(0)
    users, items = random.integers(30, size=(2, rows))
    kinds = random.choice(["buy", "cart", "view"], rows, p=[0.2, 0.1, 0.7])
    items = np.where(kinds == "buy", items - items % 3 + users % 3, items)
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(300, size=rows), "D")
    weights = random.integers(1, 30, rows) / 7
    return pd.DataFrame({"user": 2 * users, "item": 2 * items + 1, "event": kinds, "weight": weights, "time": times})
