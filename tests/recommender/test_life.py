"""A recommender after its fit: new rows, items' features, and its store."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pandas as pd
import pytest
from samples import clicks, communities, dated_clicks, events

import neembed as ne
from neembed.recommender.ranker import ranker_of
from neembed.table.byte_index import ByteIndex

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = dated_clicks()
GRAPH = ne.Graph.from_edges(ROWS[["user", "item"]])
READING = {"weight": "stars", "min_weight": 2}
IS_LATE = (ROWS["user"] >= 200) | (ROWS["item"] >= 114)
GENRES = pd.DataFrame({"genre": list("abcdef") * 22, "price": np.arange(132) % 7}, pd.RangeIndex(132, name="id"))
QUICK = {"dim": 16, "epochs": 15, "popularity": 0.6, "half_life": None}
BRIEF = QUICK | {"epochs": 1}  # where it need not learn


@pytest.fixture(scope="module")
def _fitted():
    graph = ne.Graph.from_edges(ROWS[~IS_LATE], **READING)
    return ne.Recommender(**QUICK | {"half_life": "100 days"}).fit(graph, GENRES[:114])


@pytest.fixture
def model(_fitted):
    return copy(_fitted)


@pytest.fixture(scope="module")
def of_integers():
    return ne.Recommender(**BRIEF).fit(ne.Graph.from_edges(EVENTS[["user", "item"]]))


def numbers(ids):
    return ids.str.partition(":")[2].astype(int).to_numpy()


def answers(model):
    some = model.embedding_.ids[:1].tolist()
    lists = model.recommend(k=50), model.recommend(some), model.recommend_for(some), model.similar(some)
    tables = model.embedding_, model.queries_, model.candidates_
    return [it[column].tolist() for it in lists for column in it], [e.vectors[e.trained].tobytes() for e in tables]


def test_new_users_and_items_are_taken_in(model):
    before, old = model.embedding_, model.recommend()
    assert model.update(ROWS[IS_LATE]) is model
    users, items = [f"user:{it}" for it in range(200, 240)], [f"item:{it}" for it in range(114, 120)]
    for found in (model.recommend(users, 5), model.recommend(items, 5), model.similar(items, 5)):
        assert np.mean(numbers(found["id"]) % 6 == numbers(found.iloc[:, 1]) % 6) > 0.75
    offered = model.recommend(k=1000)
    assert not {*zip(numbers(offered["id"]), numbers(offered["candidate"]), strict=True)} & {
        *zip(ROWS["user"], ROWS["item"], strict=True)
    }
    assert np.array_equal(model.embedding_["item:3"], before["item:3"])
    whole = ne.Recommender(**BRIEF | {"half_life": "100 days"}).fit(ne.Graph.from_edges(ROWS, **READING))
    assert np.array_equal(model.candidates_.vectors[:, -1], whole.candidates_.vectors[:, -1])
    assert np.array_equal(model.score_pairs(offered["id"], offered["candidate"]), offered["score"])
    assert old["id"].nunique() == 200


def test_an_update_gives_a_user_what_new_edges_would(model):
    rows = ROWS[ROWS["user"] == 7].assign(item=lambda it: it["item"] % 100 + 1)
    asked = model.recommend(["user:7"], k=200, new_edges=rows).set_index("candidate")["score"]
    kept = model.update(rows).recommend(["user:7"], k=200).set_index("candidate")["score"]
    assert {*asked.index} == {*kept.index}
    assert asked.corr(kept) > 0.99


def test_new_users_of_new_items_are_reached(model):
    day, rows = ROWS["time"].max(), [(2, "x"), ("ann", "x"), ("ann", "y"), ("bob", "z")]
    model.update(pd.DataFrame(rows, columns=["user", "item"]).assign(stars=5, time=day))
    assert set(model.embedding_.ids[~model.embedding_.trained]) == {"user:bob", "item:z"}
    assert model.update(ROWS[:1].assign(user="bob", stars=5)).embedding_.trained.all()


EVENTS = events().assign(weight=lambda it: np.rint(7 * it["weight"]))
CASES = {
    "ratings": (ROWS, READING, None),
    "other names": (
        ROWS.set_axis(list("abcd"), axis=1),
        {"source": "a", "target": "b", "time": "c", "weight": "d", "bipartite": True},
        None,
    ),
    "no header": (pd.DataFrame(communities(weighted=True)), {"weight": 2, "min_weight": 0.7}, None),
    "directed": (pd.DataFrame(communities()), {"directed": True}, None),
    "relations": (EVENTS, {"min_weight": 5}, None),
    "selected": (EVENTS, {}, {"buy": 5, "view": 1}),
    "selected, with no weights": (EVENTS, {"weight": None}, {"buy": 5, "view": 1}),
    "some relations": (EVENTS, {"weight": None, "time": None}, ["buy", "cart"]),
    "repeats": (EVENTS[["user", "item"]], {"count_repeats": True}, None),
}


@pytest.mark.parametrize(("rows", "options", "relations"), CASES.values(), ids=CASES)
def test_rows_count_as_if_they_had_been_read_at_first(rows, options, relations, tmp_path):
    def read(rows):
        graph = ne.Graph.from_edges(rows, **options)
        return graph.select(relations) if relations else graph

    (model := ne.Recommender(**BRIEF).fit(read(rows[:-150]))).save(tmp_path)
    loaded, whole, late = ne.Recommender.load(tmp_path), read(rows), rows[-150:]
    for it, more in ((copy(loaded), read(late)), (model, late), (loaded, late)):
        graph = ranker_of(it.update(more)).graph
        pd.testing.assert_frame_equal(graph.to_pandas(), whole.to_pandas())
        assert np.array_equal(graph.ids, whole.ids)
        assert all(map(np.array_equal, graph.parts.left_out or (), whole.parts.left_out or ()))
        assert bool(graph.parts.left_out) == bool(whole.parts.left_out)
    assert answers(loaded) == answers(model)


def test_a_misspelt_relation_is_not_taken_for_one_that_select_left_out(tmp_path):
    graph = ne.Graph.from_edges(EVENTS).select(["buy", "cart"]).select(["buy"])
    ne.Recommender(**BRIEF).fit(graph).save(tmp_path)
    model, rows = ne.Recommender.load(tmp_path), EVENTS[:2].assign(user=100, item=[1, 3])
    for slip in (rows.assign(event=["buy", "Buy"]), ne.Graph.from_edges(rows.assign(event="Buy"))):
        with pytest.raises(ne.InputError, match="relation 'Buy', which the graph never had"):
            model.update(slip)
        with pytest.raises(ne.InputError, match="new_edges has the relation 'Buy'"):
            model.recommend([100], new_edges=slip)
    for left_out in ("view", "cart"):
        offered = model.update(rows.assign(event=["buy", left_out])).recommend([100], k=100)["candidate"]
        assert {*offered} & {1, 3} == {3}


@pytest.mark.parametrize("factor", [5, 0.1])
def test_min_weight_judges_counts_before_their_factors(factor):
    def bought(*pairs):
        return pd.DataFrame([(*pair, "buy") for pair in pairs], columns=["user", "item", "event"])

    graph = ne.Graph.from_edges(bought("ax", "by", "cz").loc[[0, 1, 2] * 3], count_repeats=True, min_weight=3)
    model = ne.Recommender(**BRIEF).fit(graph.select({"buy": factor})).update(bought("ay", "ay", "bx", "bx", "bx"))
    edges = ranker_of(model).graph.to_pandas()
    assert {*(edges["source"] + edges["target"])} == {"ax", "by", "cz", "bx"}


def test_a_typed_graph_takes_one_of_its_tables():
    shelves = pd.DataFrame({"item": range(120), "shelf": np.arange(120) % 6})
    model = ne.Recommender(**QUICK).fit(ne.Graph.from_relations([clicks()[["user", "item"]], shelves]))
    model.update(pd.DataFrame({"shelf": [2], "item": ["new"]}))
    assert np.mean(numbers(model.recommend(["item:new"], among="user")["candidate"]) % 6 == 2) > 0.8


def test_a_day_with_only_a_bad_rating_or_no_row(model):
    before = answers(model)
    assert answers(model.update(ROWS[:0])) == before
    (best,) = numbers(model.recommend(["user:0"], k=1)["candidate"])
    row = ROWS[:1].assign(item=best, stars=1)
    assert best not in numbers(model.recommend(["user:0"], new_edges=row)["candidate"])
    assert best not in numbers(model.update(row).recommend(["user:0"])["candidate"])


@pytest.mark.parametrize(
    ("edges", "features", "message"),
    [
        (ROWS.drop(columns="stars"), None, "no weights.*'stars'"),
        (ROWS.drop(columns="time"), None, "no times"),
        (ROWS.assign(stars=np.nan), None, "stars"),
        (ROWS[:3].assign(item="007"), None, "'item:007'"),
        (ROWS.assign(user="user:1", item="user:2", stars=5)[:1], None, "one side"),
        (ROWS[["user"]], None, "column"),
        (None, None, "edges"),
        (ROWS, GENRES[["price"]], "lack the column 'genre'"),
        (ROWS, GENRES.rename_axis("user"), "describe no item"),
    ],
)
def test_bad_rows_leave_the_model_as_it_was(model, edges, features, message):
    before = dict(vars(model))
    with pytest.raises(ne.InputError, match=message):
        model.update(edges, features)
    assert all(it is before[name] for name, it in vars(model).items())


def test_ids_never_change_their_spelling(of_integers):
    model = copy(of_integers)
    assert len(model.update(pd.DataFrame({"user": [100], "item": [1]})).recommend([100])) == 10
    with pytest.raises(ne.InputError, match=r"two sides.*bipartite=True"):
        model.update(pd.DataFrame({"user": [3], "item": [1]}))


def test_a_model_that_was_updated_with_the_answers_is_not_scored():
    train, held = ne.evaluate.split_edges(GRAPH, 0.2)
    with pytest.raises(ne.InputError, match="learnt from edges"):
        ne.evaluate.ranking(ne.Recommender(**BRIEF).fit(train).update(held), train, held)


def test_threads_ask_during_updates(model):
    days, twin = [ROWS[ROWS["user"] == user] for user in range(200, 203)], copy(model)

    def ask(model):
        lists = model.recommend(["user:7"]), model.recommend_for(["item:7"])
        return [(*it["candidate"], *it["score"]) for it in lists]

    allowed = {*ask(twin), *(it for rows in days for it in ask(twin.update(rows)))}
    with ThreadPoolExecutor(3) as pool:
        updating = pool.submit(lambda: [model.update(rows) for rows in days])
        seen = [*pool.map(lambda _: ask(model), range(60))]
        updating.result()
        list(pool.map(model.update, [ROWS[ROWS["user"] == user] for user in range(203, 206)]))
    assert {it for pair in seen for it in pair} <= allowed
    assert all(f"user:{user}" in model.queries_ for user in range(206))


def test_threads_share_one_index_after_an_update(model, monkeypatch):
    built = []

    def slowly(*arguments):
        built.append(time.sleep(0.05))  # so that the other threads come by meanwhile
        return ByteIndex(*arguments)

    monkeypatch.setattr("neembed.recommender.single.ByteIndex", slowly)
    model.update(ROWS[:1])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(model.recommend, [["user:7"]] * 3))
    assert len(built) == 1


@pytest.mark.parametrize("as_vectors", [False, True])
@pytest.mark.parametrize("when", ["fit", "update", "both"])
def test_an_item_with_features_and_no_edge_is_offered(when, as_vectors, tmp_path):
    def features(rows):
        return ne.Embedding(GENRES.index[rows], np.eye(6)[GENRES.index[rows] % 6]) if as_vectors else GENRES[rows]

    everything = slice(None)
    at_fit = {"fit": features(everything), "update": None, "both": features(slice(120))}[when]
    ne.Recommender(**QUICK).fit(GRAPH, at_fit).save(tmp_path)
    model = ne.Recommender.load(tmp_path)
    if when != "fit":
        model.update(None, features(everything if when == "update" else slice(120, None)))
    found = model.recommend(k=2, among=[f"item:{it}" for it in range(120, 132)])
    assert len(found) == 480
    assert np.mean(numbers(found["id"]) % 6 == numbers(found["candidate"]) % 6) > 0.9


@pytest.mark.parametrize(
    ("features", "message"),
    [(GENRES[125:], "nothing to learn"), (GENRES.assign(genre="a", price=1), "the same"), (np.eye(3), "DataFrame")],
)
def test_features_are_checked_before_training(features, message, monkeypatch):
    monkeypatch.setattr(ne.Recommender, "_train", None)
    with pytest.raises(ne.InputError, match=message):
        ne.Recommender().fit(GRAPH, features)


def test_a_loaded_or_pickled_model_is_the_same(model, tmp_path):
    model.save(tmp_path / "new" / "shop")
    twins = [ne.Recommender.load(tmp_path / "new" / "shop"), pickle.loads(pickle.dumps(model))]
    assert (twins[0].half_life_, twins[0].epochs_, twins[0].dim) == (model.half_life_, 15, 16)
    assert twins[0].history_.equals(model.history_)
    assert answers(model) == answers(twins[0]) == answers(twins[1])
    later = [answers(it.update(ROWS[IS_LATE], GENRES[114:])) for it in (model, *twins)]
    assert later[0] == later[1] == later[2]
    model.save(tmp_path / "new" / "shop")
    assert answers(ne.Recommender.load(tmp_path / "new" / "shop")) == later[0]


def test_a_model_in_actors_is_saved(client, tmp_path):
    model = ne.Recommender(**BRIEF).fit(ne.Graph.from_edges(ROWS, **READING), client=client, gather=False)
    model.save(tmp_path)
    assert ne.Recommender.load(tmp_path).recommend().equals(model.recommend())
    for e in (model.embedding_, model.queries_, model.candidates_):
        e.close()


def test_only_a_recommender_is_replaced(model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path, message in ((tmp_path, "holds no recommender"), (tmp_path / "notes", "is a file")):
        with pytest.raises(ne.InputError, match=message):
            model.save(path)
        with pytest.raises(ne.InputError, match="has no recommender"):
            ne.Recommender.load(path)
    assert [it.read_text() for it in tmp_path.iterdir()] == ["mine"]


def test_a_save_that_fails_leaves_what_was_there(model, tmp_path, monkeypatch):
    def savez(file, **_):
        file.write(b"half")
        raise KeyboardInterrupt

    model.save(tmp_path / "old")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    monkeypatch.setattr(np, "savez", savez)
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            model.save(tmp_path / name)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_save_that_fails_on_an_object_store_leaves_the_old_model(model, s3_options, monkeypatch):
    def savez(file, **_):
        file.write(b"half")
        raise KeyboardInterrupt

    model.save("s3://bucket/shop", storage_options=s3_options)
    monkeypatch.setattr(np, "savez", savez)
    with pytest.raises(KeyboardInterrupt):
        model.save("s3://bucket/shop", storage_options=s3_options)
    assert answers(ne.Recommender.load("s3://bucket/shop", storage_options=s3_options)) == answers(model)


def test_without_sides_an_update_moves_a_node_only_as_a_user():
    model = ne.Recommender(**BRIEF).fit(ne.Graph.from_edges(communities()))
    before, after = model.candidates_[[0, 199]], model.update([(0, 199)]).candidates_[[0, 199]]
    assert np.array_equal(before[:, :16], after[:, :16])
    assert not np.allclose(before[:, 16:32], after[:, 16:32])


def test_a_damaged_or_newer_store_is_refused(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    (path,), expected, refusals = tmp_path.iterdir(), answers(model), 0
    data = path.read_bytes()
    places = np.random.default_rng(0).integers(len(data), size=40)
    for damaged in [b"", data[:-30], *(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in places)]:
        path.write_bytes(damaged)
        try:
            assert answers(ne.Recommender.load(tmp_path)) == expected
        except ne.InputError as error:
            refusals += "is damaged" in str(error)
    assert refusals > 35
    with monkeypatch.context() as patch:
        patch.setattr("neembed.recommender.store._VERSION", 99)
        model.save(tmp_path)
    with pytest.raises(ne.InputError, match="newer format"):
        ne.Recommender.load(tmp_path)


def test_bad_ratings_stay_out_where_known_items_are_offered(model):
    rows = pd.DataFrame({"user": 900, "item": [0, 6, 12, 12], "stars": [5, 1, 1, 5], "time": ROWS["time"].max()})
    wanted = {"k": 1000, "among": ["item:0", "item:6", "item:12", "item:18"], "exclude_known": False}
    found = [model.recommend(["user:900"], new_edges=rows, **wanted)]
    found += [model.update(rows).recommend(["user:900"], **wanted), model.recommend(["user:900", "user:1"], **wanted)]
    for lists in found:
        assert {*numbers(lists.loc[lists["id"] == "user:900", "candidate"])} == {0, 12, 18}


@pytest.mark.parametrize("details", [["event", "time"], ["time", "weight", "event"], ["event"]])
def test_tuples_are_in_the_order_of_the_fitted_table(details, tmp_path):
    rows = events()[["user", "item", *details]]
    ne.Recommender(**BRIEF).fit(ne.Graph.from_edges(rows[:-3]).select({"buy": 5, "view": 1})).save(tmp_path)
    by_name, by_place = (
        answers(ne.Recommender.load(tmp_path).update(it))
        for it in (rows[-3:], list(rows[-3:].itertuples(index=False, name=None)))
    )
    assert by_place == by_name != answers(ne.Recommender.load(tmp_path))


def test_one_word_does_not_turn_integer_ids_into_text(of_integers):
    before = answers(model := copy(of_integers))
    with pytest.raises(ne.InputError, match=r"such as 'guest' are not.*id_type"):
        model.update([("guest", 1), ("100", 3)])
    assert answers(model) == before
    assert model.update([("100", "3")]).recommend([100])["candidate"].dtype == np.int64
