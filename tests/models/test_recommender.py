"""The recommender's fit and its answers. tests/recommender has its life afterwards."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from samples import bits, clicks, communities, dated_clicks, events

import neembed as ne

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLICKS = clicks()[["user", "item"]]
GRAPH = ne.Graph.from_edges(CLICKS, bipartite=True)
DATED = ne.Graph.from_edges(dated_clicks(), weight="stars")
QUICK = {"dim": 16, "epochs": 15, "blocks": 3}
BRIEF = QUICK | {"epochs": 1}  # where it need not learn


@pytest.fixture(scope="module")
def model():
    return ne.Recommender(**QUICK).fit(GRAPH)


def numbers(ids):
    return ids.str.partition(":")[2].astype(int).to_numpy()


def edges_of(frame):
    return set(zip(frame.iloc[:, 0], frame.iloc[:, 1], strict=True))


def most_popular(count):
    most = sorted(CLICKS["item"].value_counts().items(), key=lambda pair: (-pair[1], str(pair[0])))
    return [f"item:{item}" for item, _ in most[:count]]


def test_each_user_gets_the_best_items_that_are_new_to_them(model):
    found = model.recommend(k=5)
    assert list(found) == ["id", "candidate", "rank", "score"]
    users, items = ([id for id in GRAPH.ids if id.startswith(side)] for side in ("user:", "item:"))
    scores = model.queries_[users].astype(float) @ model.candidates_[items].T
    known = GRAPH.to_scipy().toarray()[len(items) :, : len(items)] > 0
    best = np.argsort(-np.where(known, -np.inf, scores), axis=1)[:, :5]
    assert found["id"].tolist() == np.repeat(users, 5).tolist()
    assert found["rank"].tolist() == [1, 2, 3, 4, 5] * len(users)
    assert found["candidate"].tolist() == np.array(items)[best].ravel().tolist()
    assert np.array_equal(found["score"], model.score_pairs(found["id"], found["candidate"]))
    assert np.mean(numbers(found["id"]) % 6 == numbers(found["candidate"]) % 6) > 0.75  # by chance, a sixth
    assert pickle.loads(pickle.dumps(model)).recommend(k=5).equals(found)


@pytest.mark.parametrize(
    "options", [{}, {"k": 500, "exclude_known": False}, {"among": "user"}, {"among": ["item:3", "user:9", "gone"]}]
)
def test_one_ids_list_is_its_rows_in_a_batch(model, options):
    ids = GRAPH.ids[::9].tolist()
    alone = pd.concat([model.recommend([id], **options) for id in ids], ignore_index=True)
    pd.testing.assert_frame_equal(alone, model.recommend(ids, **options), check_exact=True)


def test_the_score_is_the_documented_one():
    rows = dated_clicks()
    fitted = ne.Recommender(popularity=0.8, half_life="10 days", **BRIEF).fit(DATED)
    weights = np.log2(1 + rows["stars"] / rows["stars"].median())
    fresh = 0.5 ** ((rows["time"].quantile(0.99, "higher") - rows["time"]) / pd.Timedelta("10 days")).clip(0)
    own = rows["item"] == 102
    prior = 0.8 * np.log1p(weights[own].sum()) + 3 * np.log((fresh[own].sum() / fresh.mean() + 2) / (own.sum() + 2))
    (cosine,) = fitted.embedding_.similarity(["user:6"], ["item:102"])
    assert fitted.score_pairs(["user:6"], ["item:102"]) == pytest.approx(cosine / 0.11 + prior, abs=1e-3)
    assert (fitted.popularity_, fitted.half_life_) == (0.8, pd.Timedelta("10 days"))


def test_the_chosen_settings_are_then_fitted_on_all_edges(model):
    fixed = ne.Recommender(popularity=model.popularity_, **QUICK).fit(GRAPH)
    assert np.array_equal(fixed.candidates_.vectors, model.candidates_.vectors)


def test_popularity_fades_only_where_that_helps():
    assert ne.Recommender(**QUICK).fit(DATED).half_life_ < pd.Timedelta("100 days")
    assert ne.Recommender(half_life=None, **QUICK).fit(DATED).half_life_ is None


def test_one_mistyped_year_leaves_popularity_as_it_was():
    rows, model = dated_clicks(), ne.Recommender(popularity=0.8, half_life="10 days", **BRIEF)
    priors = [
        model.fit(ne.Graph.from_edges(it, weight="stars")).candidates_.vectors[:, -1]
        for it in (rows, rows.assign(time=rows["time"].mask(rows.index == 0, pd.Timestamp("2204-01-01"))))
    ]
    assert np.corrcoef(priors)[0, 1] > 0.99


def test_a_week_stamped_by_day_still_gets_a_half_life():
    rows = dated_clicks()
    rows["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((rows["time"].dt.day_of_year - 1) // 34, "D")
    assert ne.Recommender(**QUICK).fit(ne.Graph.from_edges(rows, weight=None)).half_life_ is not None


def test_the_most_popular_go_by_faded_counts():
    """The item with few edges, all fresh, has the highest prior."""
    days = {"old": [0] * 200, "steady": list(range(100)) * 2, "new": [99] * 4}
    rows = pd.DataFrame([(f"u{user}", item, day) for item in days for user, day in enumerate(days[item])])
    rows = rows.set_axis(["user", "item", "time"], axis=1).assign(time=pd.to_datetime(rows[2] + 19_000, unit="D"))
    model = ne.Recommender(popularity=0.6, half_life="5 days", **BRIEF).fit(ne.Graph.from_edges(rows))
    assert model.candidates_["new"][-1] > model.candidates_["steady"][-1]
    assert model.recommend_for([])["candidate"].tolist() == ["steady", "new", "old"]
    assert model.recommend(["nobody", "u150"], unknown="popular")["candidate"].tolist()[:3] == ["steady", "new", "old"]


def test_it_beats_popularity():
    train, held = ne.evaluate.split_edges(GRAPH, 0.2)
    fitted = ne.Recommender(**QUICK).fit(train)
    scores = ne.evaluate.ranking(fitted, train, held, k=10)
    assert scores["recall"] > 2 * scores["popularity_recall"]
    assert ne.evaluate.link_prediction(fitted, train, held)["auc"] > 0.8


def test_items_get_users_and_known_edges_can_be_kept(model):
    found = model.recommend(["item:3", "user:3"], k=3)
    assert found["candidate"].str[:4].tolist() == ["user"] * 3 + ["item"] * 3
    everything = model.recommend(["user:3"], k=10_000, exclude_known=False)
    assert len(everything) == GRAPH.node_types["item"]
    assert len(model.recommend(["user:3"], k=10_000)) == len(everything) - (CLICKS["user"] == 3).sum()
    in_stock = iter(["item:0", "item:1", "item:new"])
    assert {*model.recommend(["user:3"], among=in_stock, exclude_known=False)["candidate"]} == {"item:0", "item:1"}
    assert model.recommend([]).shape == model.recommend(["user:3"], among=[]).shape == (0, 4)


def test_excluded_pairs_are_never_returned(model):
    ids, options = ["user:3", "user:nobody"], {"unknown": "popular", "exclude_known": False}
    longer = model.recommend(ids, k=5, **options)
    shown = longer[longer["rank"] <= 2]
    bare = pd.DataFrame({"item": shown["candidate"].str[5:], "user": shown["id"].str[5:]})
    for exclude in (shown, bare, list(edges_of(shown))):
        found = model.recommend(ids, k=3, exclude=exclude, **options)
        assert edges_of(found) == edges_of(longer) - edges_of(shown)
    assert model.recommend(ids, k=5, exclude=shown[:0], **options).equals(longer)


@pytest.mark.parametrize(
    "new_edges",
    [
        pd.DataFrame({"item": [2, 8, 14, 9999], "user": "ann"}),
        [("ann", 2), ("ann", 8), ("ann", 14), ("ann", 9999)],
        [("user:ann", f"item:{item}") for item in (2, 8, 14, 9999)],
    ],
    ids=["table", "bare ids", "whole ids"],
)
def test_a_visitor_gets_items_like_their_own(model, new_edges):
    found = model.recommend(["user:ann"], k=8, new_edges=new_edges)
    assert (numbers(found["candidate"]) % 6 == 2).all()
    assert not {2, 8, 14, 9999} & set(numbers(found["candidate"]))
    assert "user:ann" in set(model.recommend(k=1, new_edges=new_edges)["id"])
    assert model.recommend_for(["item:14", "item:2", "item:8", "item:9999"], 8).equals(found.drop(columns="id"))


def test_an_old_user_is_folded_in_from_all_their_edges(model):
    new = list(range(1, 100, 6))
    found = model.recommend(["user:0"], k=1000, new_edges=[(0, item) for item in new])
    basket = [f"item:{item}" for item in [*new, *CLICKS.loc[CLICKS["user"] == 0, "item"]]]
    assert model.recommend_for(basket, 1000).equals(found.drop(columns="id"))


def test_similar_nodes_are_of_one_type(model):
    found = model.similar(["item:2", "user:2", "item:3"], k=4)
    expected = [model.embedding_.neighbors([id], 4, among=id[:4]) for id in ("item:2", "user:2", "item:3")]
    assert found.equals(pd.concat(expected, ignore_index=True))
    assert model.similar(["item:2"], among=["item:8", "user:8", "gone"])["neighbor"].tolist() == ["item:8"]


@pytest.mark.parametrize("popularity", [0, 0.6])
def test_whoever_has_no_known_item_gets_the_most_popular(popularity):
    graph = ne.Graph.from_edges(CLICKS, bipartite=True, nodes=["user:idle", "item:unsold"])
    fitted = ne.Recommender(popularity=popularity, **BRIEF).fit(graph)
    with pytest.warns(UserWarning, match="'user:ann'.*most popular"):
        new = fitted.recommend(["user:ann"], k=5, new_edges=[("ann", "unheard of")])
    strangers = fitted.recommend(["user:idle", "user:1", "user:bob", "carl"], k=5, unknown="popular")
    assert strangers["id"].unique().tolist() == ["user:idle", "user:1", "user:bob", "carl"]
    lists = [new, strangers[strangers["id"] != "user:1"], fitted.recommend_for([], 5)]
    assert pd.concat(lists)["candidate"].tolist() == most_popular(5) * 5
    assert "item:unsold" not in set(fitted.recommend(["user:1"], k=1000)["candidate"])


def test_weights_count_and_light_rows_are_never_offered():
    ones = [(user, (user + 1) % 6 + 6 * step, 1) for user in range(240) for step in range(6)]
    rows = pd.concat([CLICKS.assign(stars=100), pd.DataFrame(ones, columns=["user", "item", "stars"])])

    def own_share(**options):
        graph = ne.Graph.from_edges(rows, **options)
        found = ne.Recommender(popularity=0.6, **QUICK).fit(graph).recommend(k=10, exclude_known=False)
        return np.mean(numbers(found["id"]) % 6 == numbers(found["candidate"]) % 6)

    assert own_share(weight="stars") > own_share(weight=None) + 0.1
    fitted = ne.Recommender(popularity=0.6, **BRIEF).fit(ne.Graph.from_edges(rows, weight="stars", min_weight=2))
    for ids in (["user:5"], ["user:5", "user:5"]):
        assert not {*numbers(fitted.recommend(ids, 1000)["candidate"])} & {*rows.loc[rows["user"] == 5, "item"]}


def test_relations_count_through_select():
    graph = ne.Graph.from_edges(events()).select(["buy"])
    found = ne.Recommender(popularity=0.6, half_life=None, **QUICK).fit(graph).recommend(k=3)
    assert np.mean(found["id"] // 2 % 3 == found["candidate"] // 2 % 3) > 0.9


@pytest.mark.parametrize("directed", [False, True])
def test_a_plain_graph_gets_no_known_edge_and_no_self_loop(directed):
    edges = communities()
    fitted = ne.Recommender(**QUICK).fit(ne.Graph.from_edges(edges, directed=directed))
    found, known = fitted.recommend(k=5), {*edges, *((b, a) for a, b in edges if not directed)}
    assert len(found) == 1000
    assert not edges_of(found) & (known | {(a, a) for a in range(200)})
    assert np.mean(found["id"] // 50 == found["candidate"] // 50) > 0.85
    assert fitted.recommend([0], k=5).equals(found[:5])
    assert np.mean(fitted.recommend_for([51, 60, 70, 80])["candidate"] // 50 == 1) > 0.8


def test_a_typed_graph_offers_the_types_that_a_type_has_edges_to():
    shelves = pd.DataFrame({"item": range(120), "shelf": np.arange(120) % 6})
    fitted = ne.Recommender(**QUICK).fit(ne.Graph.from_relations([CLICKS, shelves]))
    offered = {id: set(fitted.recommend([id], k=1000)["candidate"].str[:4]) for id in ("user:1", "item:1")}
    assert offered == {"user:1": {"item"}, "item:1": {"user", "shel"}}
    assert fitted.recommend(["user:1"], k=1, among="shelf")["candidate"].tolist() == ["shelf:1"]
    assert set(fitted.recommend_for(["item:1"], 1000)["candidate"].str[:4]) == {"item"}


@pytest.mark.parametrize(("bipartite", "directed"), [(False, False), (False, True), (True, False), (True, True)])
@pytest.mark.parametrize("edges", [[(1, 2)], [(1, 2), (1, 3), (4, 3)]])
def test_tiny_graphs(edges, bipartite, directed):
    graph = ne.Graph.from_edges(edges, bipartite=bipartite, directed=directed)
    fitted = ne.Recommender(dim=3, epochs=3).fit(graph).update([(5, 2), (5, 6)])
    found = fitted.recommend()
    assert np.isfinite(found["score"]).all()
    assert (("source:1", "target:6") if bipartite else (1, 6)) in edges_of(found)


def test_exports_serve_after_a_restart(model, tmp_path):
    for name in ("queries", "candidates"):
        getattr(model, f"{name}_").to_parquet(tmp_path / f"{name}.parquet")
    queries, candidates = (ne.read_embedding(tmp_path / f"{name}.parquet") for name in ("queries", "candidates"))
    expected = model.recommend()
    found = candidates.neighbors(expected["id"].unique(), among="item", queries=queries, metric="dot", exclude=GRAPH)
    assert found.set_axis(expected.columns, axis=1).equals(expected)


def test_a_search_of_all_the_candidates_finds_every_item_before_any_user(model):
    for fitted in (model, copy(model).update([("ann", 2), ("ann", "new")])):
        scores = fitted.queries_.select(side="user").vectors @ fitted.candidates_.vectors.T
        is_item = np.array([id.startswith("item:") for id in fitted.candidates_.ids])
        assert np.all(scores[:, is_item].min(axis=1) > scores[:, ~is_item].max(axis=1))


def test_threads_workers_and_a_resume_give_the_same_bits(client, tmp_path):
    def crash(record):
        if record["episode"] == 1:
            raise KeyboardInterrupt

    def fit(threads=1, client=None, **options):
        fitted = ne.Recommender(dim=16, epochs=3, blocks=4, threads=threads).fit(DATED, client=client, **options)
        return bits(fitted), fitted.candidates_.vectors.tobytes()

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path, checkpoint_every=0, callbacks=[crash])
    assert fit() == fit(threads=3) == fit(client=client) == fit(checkpoint=tmp_path)


SIDED = events()[["user", "item"]]
BOTH_WAYS = [(0, 1), (1, 0), (1, 2), (2, 1)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ne.Graph.from_edges(SIDED), ne.Graph.from_edges(SIDED, bipartite=False)),
        (ne.Graph.from_edges(SIDED, bipartite=False), ne.Graph.from_edges(SIDED)),
        (ne.Graph.from_edges(SIDED), ne.Graph.from_edges(SIDED.set_axis(["item", "user"], axis=1)[["user", "item"]])),
        (ne.Graph.from_edges(BOTH_WAYS, directed=True), ne.Graph.from_edges(BOTH_WAYS, directed=False)),
    ],
    ids=["sides lost", "sides gained", "sides swapped", "direction"],
)
def test_a_checkpoint_of_the_same_arcs_read_otherwise_is_refused(first, second, tmp_path):
    assert np.array_equal(first.ids, second.ids)
    assert (first.to_scipy() != second.to_scipy()).nnz == 0
    model = ne.Recommender(dim=4, epochs=1, popularity=0.6).fit(first, checkpoint=tmp_path)
    with pytest.raises(ne.InputError, match="other data"):
        model.fit(second, checkpoint=tmp_path)


def test_a_graph_with_no_pattern_is_warned_of():
    random = np.random.default_rng(0)
    noise = {"user": random.integers(400, size=5000), "item": (300 * random.random(5000) ** 3).astype(int)}
    with pytest.warns(UserWarning, match="nothing beyond popularity"):
        ne.Recommender(**QUICK).fit(ne.Graph.from_edges(pd.DataFrame(noise), bipartite=True))


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        ({"ids": [3]}, KeyError, "The id 3 is not in the graph.*'user:99'"),
        ({"ids": [3], "unknown": "popular"}, KeyError, "with its type"),
        ({"ids": ["user:3"], "unknown": "skip"}, ne.InputError, "unknown must be"),
        ({"ids": "user:3"}, ne.InputError, r"such as \['user:3'\]"),
        ({"among": "films"}, ne.InputError, "'user' or 'item'"),
        ({"ids": ["user:3"], "among": ["item:a", "item:b"]}, KeyError, "'item:a' is not in the graph"),
        ({"k": 10**12}, ne.InputError, "k must be"),
        ({"ids": ["user:3"], "k": 0}, ne.InputError, "k must be"),
        ({"new_edges": pd.DataFrame({"a": [1], "b": [2]})}, ne.InputError, "named for their types"),
        ({"new_edges": [("user:ann", "film:2")]}, ne.InputError, "'film:2'"),
        ({"new_edges": [("ann", "007")]}, ne.InputError, "new_edges has ids such as 'item:007'"),
        ({"exclude": [("user:3", "film:2")]}, ne.InputError, "exclude has the id 'film:2'"),
    ],
)
def test_bad_requests(model, request_, error, message):
    with pytest.raises(error, match=message):
        model.recommend(**request_)


def test_bad_baskets(model):
    for ask in (model.recommend_for, model.similar):
        with pytest.raises(KeyError, match="The id 3 is not in the graph"):
            ask([3])
    with pytest.raises(ne.InputError, match="one side"):
        model.recommend_for(["item:3", "user:3"])


def test_bad_fits(model):
    with pytest.raises(ne.InputError, match="not been fitted"):
        ne.Recommender().recommend()
    with pytest.raises(ne.InputError, match="not been fitted"):
        ne.evaluate.ranking(ne.Recommender(), GRAPH, CLICKS)
    with pytest.raises(ne.InputError, match="takes no init"):
        ne.Recommender(dim=16).fit(GRAPH, init=model.embedding_)
    for name in ("blend", "num_walks", "window"):
        with pytest.raises(ne.InputError, match=f"no parameter '{name}'.*no walks"):
            ne.Recommender(**{name: 2})
    with pytest.raises(ne.InputError, match="needs edges with times"):
        ne.Recommender(half_life="3 days").fit(GRAPH)
    with pytest.raises(ne.InputError, match="self loop"):
        ne.Recommender().fit(ne.Graph.from_edges([(1, 1), (2, 2)]))
