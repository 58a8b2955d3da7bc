import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from samples import clicks, communities

import neembed as ne

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLICKS = clicks()
GRAPH = ne.Graph.from_edges(CLICKS, bipartite=True)
QUICK = {"dim": 16, "num_walks": 5, "negative": 5, "blocks": 3, "episode_size": 100_000}


@pytest.fixture(scope="module")
def model():
    return ne.Recommender(**QUICK).fit(GRAPH, keep_context=True)


def numbers(ids):
    return ids.str.partition(":")[2].astype(int).to_numpy()


def edges_of(frame):
    return set(zip(frame.iloc[:, 0], frame.iloc[:, 1], strict=True))


def test_each_user_gets_the_best_items_that_are_new_to_them(model):
    found = model.recommend(k=5)
    assert list(found) == ["id", "candidate", "rank", "score"]
    users, items = ([id for id in GRAPH.ids if id.startswith(side)] for side in ("user:", "item:"))
    scores = pd.DataFrame(model.queries_[users].astype(float) @ model.candidates_[items].T, users, items)
    for user, item in CLICKS[["user", "item"]].to_numpy():
        scores.loc[f"user:{user}", f"item:{item}"] = -np.inf
    assert found["id"].tolist() == np.repeat(users, 5).tolist()
    assert found["rank"].tolist() == [1, 2, 3, 4, 5] * len(users)
    assert found["candidate"].tolist() == [item for user in users for item in scores.loc[user].nlargest(5).index]
    assert np.array_equal(found["score"], model.score_pairs(found["id"], found["candidate"]))
    assert np.mean(numbers(found["id"]) % 6 == numbers(found["candidate"]) % 6) > 0.85


@pytest.mark.parametrize("blend", [0, 0.25])
def test_the_score_is_the_documented_one(blend):
    graph = ne.Graph.from_edges(communities(weighted=True))
    fitted = ne.Recommender(popularity=0.6, blend=blend, **QUICK).fit(graph, keep_context=True)
    weights = graph.to_scipy().toarray()
    np.fill_diagonal(weights, 0)
    weights = np.log2(1 + weights / np.quantile(weights[weights > 0], 0.5, method="lower"))
    degrees = weights.sum(axis=0)
    shares = weights / np.sqrt(degrees)
    inputs, contexts = (
        (1 - blend) * e.vectors + blend * shares @ e.vectors / shares.sum(axis=1, keepdims=True)
        for e in (fitted.embedding_, fitted.context_embedding_)
    )
    expected = (inputs @ contexts.T + contexts @ inputs.T) / 2 + 0.6 * np.log(degrees)
    assert np.allclose(fitted.queries_.vectors @ fitted.candidates_.vectors.T, expected, atol=1e-4)
    assert (fitted.popularity_, fitted.blend_) == (0.6, blend)


def test_the_chosen_settings_are_then_fitted_on_all_edges(model):
    fixed = ne.Recommender(popularity=model.popularity_, blend=model.blend_, **QUICK).fit(GRAPH)
    assert np.array_equal(fixed.queries_.vectors, model.queries_.vectors)
    assert not hasattr(fixed, "context_embedding_")


def test_it_beats_popularity_and_the_cosine():
    train, held = ne.evaluate.split_edges(GRAPH, 0.2)
    fitted = ne.Recommender(**QUICK).fit(train)
    scores = ne.evaluate.ranking(fitted, train, held, k=10)
    assert scores["recall"] > 2 * scores["popularity_recall"]
    assert ne.evaluate.link_prediction(fitted, train, held)["auc"] > 0.8


def test_items_get_users_and_known_edges_can_be_kept(model):
    found = model.recommend(["item:3", "user:3"], k=3)
    assert found["candidate"].str[:4].tolist() == ["user"] * 3 + ["item"] * 3
    assert model.recommend(["item:3"], among="item")["candidate"].str.startswith("item").all()
    everything = model.recommend(["user:3"], k=10_000, exclude_known=False)
    assert len(everything) == GRAPH.node_types["item"]
    assert len(model.recommend(["user:3"], k=10_000)) == len(everything) - (CLICKS["user"] == 3).sum()
    assert set(model.recommend(["user:3"], among=["item:0", "item:1"], exclude_known=False)["candidate"]) == {
        "item:0",
        "item:1",
    }
    assert model.recommend([]).shape == (0, 4)


@pytest.mark.parametrize(
    "new_edges",
    [
        pd.DataFrame({"item": [2, 8, 14, 9999], "user": "ann"}),
        [("ann", 2), ("ann", 8), ("ann", 14), ("ann", 9999)],
        [("user:ann", f"item:{item}") for item in (2, 8, 14, 9999)],
    ],
    ids=["table", "bare ids", "whole ids"],
)
def test_a_new_user_gets_items_like_their_own(model, new_edges):
    items = numbers(model.recommend(["user:ann"], k=8, new_edges=new_edges)["candidate"])
    assert (items % 6 == 2).all()
    assert not {2, 8, 14, 9999} & set(items)
    assert "user:ann" in set(model.recommend(k=1, new_edges=new_edges)["id"])


def test_new_edges_move_an_old_user(model):
    new_edges = [(0, item) for item in range(1, 100, 6)]
    found = model.recommend(["user:0"], k=1000, new_edges=new_edges)
    assert not set(numbers(found["candidate"])) & {item for _, item in new_edges}
    (before,) = model.score_pairs(["user:0"], ["item:103"])
    assert found.set_index("candidate")["score"]["item:103"] > before + 0.5


def test_new_edges_that_misspell_known_items_are_refused(model):
    with pytest.raises(ne.InputError, match=r"new_edges has ids such as 'item:007', where .* has 'item:7'"):
        model.recommend(["user:ann"], new_edges=[("ann", "007")])


def test_a_user_with_no_known_item_gets_the_most_popular(model):
    most = sorted(CLICKS["item"].value_counts().items(), key=lambda pair: (-pair[1], str(pair[0])))[:5]
    with pytest.warns(UserWarning, match="'user:ann'.*most popular"):
        found = model.recommend(["user:ann"], k=5, new_edges=[("ann", "unheard of")])
    assert numbers(found["candidate"]).tolist() == [item for item, _ in most]

    graph = ne.Graph.from_edges(CLICKS, bipartite=True, nodes=["user:idle", "item:unsold"])
    fitted = ne.Recommender(popularity=0, blend=0, **QUICK).fit(graph)
    found = fitted.recommend(["user:idle"], k=1000)
    assert numbers(found["candidate"][:5]).tolist() == [item for item, _ in most]
    assert "item:unsold" not in set(found["candidate"])


@pytest.mark.parametrize("directed", [False, True])
def test_a_plain_graph_gets_no_known_edge_and_no_self_loop(directed):
    edges = communities()
    found = ne.Recommender(**QUICK).fit(ne.Graph.from_edges(edges, directed=directed)).recommend(k=5)
    known = {*edges, *((b, a) for a, b in edges if not directed), *((a, a) for a in range(200))}
    assert len(found) == 1000
    assert not edges_of(found) & known
    assert np.mean(found["id"] // 50 == found["candidate"] // 50) > 0.9


def test_a_typed_graph_offers_the_types_that_a_type_has_edges_to():
    shelves = pd.DataFrame({"item": range(120), "shelf": np.arange(120) % 6})
    fitted = ne.Recommender(**QUICK).fit(ne.Graph.from_relations([CLICKS[["user", "item"]], shelves]))
    offered = {id: set(fitted.recommend([id], k=1000)["candidate"].str[:4]) for id in ("user:1", "item:1")}
    assert offered == {"user:1": {"item"}, "item:1": {"user", "shel"}}
    assert fitted.recommend(["user:1"], k=1, among="shelf")["candidate"].tolist() == ["shelf:1"]


def test_exports_serve_after_a_restart(model, tmp_path):
    for name in ("queries", "candidates"):
        getattr(model, f"{name}_").to_parquet(tmp_path / f"{name}.parquet")
    queries, candidates = (ne.read_embedding(tmp_path / f"{name}.parquet") for name in ("queries", "candidates"))
    expected = model.recommend()
    found = candidates.neighbors(expected["id"].unique(), among="item", queries=queries, metric="dot", exclude=GRAPH)
    assert found.set_axis(expected.columns, axis=1).equals(expected)
    assert pickle.loads(pickle.dumps(model)).recommend().equals(expected)


def test_workers_give_the_same_bits(model, client):
    there = ne.Recommender(**QUICK).fit(GRAPH, client=client, gather=False)
    new_edges = [("ann", 2), (5, 3)]
    assert there.recommend(new_edges=new_edges).equals(model.recommend(new_edges=new_edges))
    assert there.candidates_.gather().vectors.tobytes() == model.candidates_.vectors.tobytes()
    for e in (there.embedding_, there.queries_, there.candidates_):
        e.close()


def test_a_crash_and_a_resume_give_the_same_bits(model, tmp_path):
    def crash(record):
        if record["episode"] == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ne.Recommender(**QUICK).fit(GRAPH, checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash])
    resumed = ne.Recommender(**QUICK).fit(GRAPH, checkpoint=tmp_path)
    assert resumed.queries_.vectors.tobytes() == model.queries_.vectors.tobytes()


def test_a_graph_with_no_pattern_is_warned_of():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(
        {"user": random.integers(400, size=5000), "item": (300 * random.random(5000) ** 3).astype(int)}
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ne.Recommender(**QUICK).fit(ne.Graph.from_edges(noise, bipartite=True))
    assert any("nothing beyond popularity" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        ({"ids": [3]}, KeyError, "The id 3 is not in the graph.*'user:99'"),
        ({"ids": "user:3"}, ne.InputError, r"such as \['user:3'\]"),
        ({"among": "films"}, ne.InputError, "'user' or 'item'"),
        ({"k": 10**12}, ne.InputError, "k must be"),
        ({"k": 0}, ne.InputError, "k must be"),
        ({"new_edges": pd.DataFrame({"a": [1], "b": [2]})}, ne.InputError, "named for their types"),
        ({"new_edges": [("user:ann", "film:2")]}, ne.InputError, "'film:2'"),
    ],
)
def test_bad_requests(model, request_, error, message):
    with pytest.raises(error, match=message):
        model.recommend(**request_)


def test_bad_fits(model):
    with pytest.raises(ne.InputError, match="not been fitted"):
        ne.Recommender().recommend()
    with pytest.raises(ne.InputError, match="not been fitted"):
        ne.evaluate.ranking(ne.Recommender(), GRAPH, CLICKS)
    with pytest.raises(ne.InputError, match="takes no init"):
        ne.Recommender(dim=16).fit(GRAPH, init=model.embedding_)
    with pytest.raises(ne.InputError, match="needs context vectors"):
        ne.Recommender(loss="hs").fit(GRAPH)
    with pytest.raises(ne.InputError, match="blend"):
        ne.Recommender(blend=2).fit(GRAPH)
    with pytest.raises(ne.InputError, match="self loop"):
        ne.Recommender().fit(ne.Graph.from_edges([(1, 1), (2, 2)]))
