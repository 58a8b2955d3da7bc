import numpy as np
import pandas as pd
import pytest
from samples import clicks
from sklearn.metrics import ndcg_score

import neembed as ne
from neembed.evaluate import link_prediction, ranking, split_by_time, split_edges


def at_angles(**degrees):
    angles = np.radians(list(degrees.values()))
    return ne.Embedding([name.replace("_", ":") for name in degrees], np.c_[np.cos(angles), np.sin(angles)])


E = at_angles(user_a=0, user_b=90, user_c=1, item_1=10, item_2=20, item_3=30, item_4=40, item_5=50)
ROWS = [("a", 1), ("b", 5), ("b", 2), ("c", 5), ("c", 4), ("c", 3), ("c", 2)]
TRAIN = ne.Graph.from_edges(pd.DataFrame(ROWS, columns=["user", "item"]), bipartite=True)


def test_a_case_worked_by_hand():
    # By cosine, a is offered 2 and 3, and b is offered 4 and 3. By popularity, a is offered 2 and 5, and b 1 and 3.
    held = [("a", 3), ("a", 5), ("a", 99), ("b", 4), ("stranger", 1)]
    second = 1 / np.log2(3)
    assert ranking(E, TRAIN, held, k=2) == pytest.approx(
        {
            "recall": (1 / 3 + 1 + 0) / 3,
            "ndcg": (second / (1 + second) + 1 + 0) / 3,
            "popularity_recall": (1 / 3 + 0 + 0) / 3,
            "popularity_ndcg": (second / (1 + second) + 0 + 0) / 3,
            "unknown": 2,
        }
    )


@pytest.mark.parametrize("k", [1, 7, 500])
def test_it_agrees_with_scikit_learn(k):
    train, held = split_edges(ne.Graph.from_edges(clicks(), bipartite=True), 0.3)
    e = ne.Embedding(train.ids, np.random.default_rng(0).standard_normal((train.num_nodes, 5)))
    wanted = pd.crosstab(held["source"], held["target"])
    items = [id for id in train.ids if id.startswith("item")]
    wanted = wanted.reindex(columns=items, fill_value=0)
    known = pd.DataFrame(train.to_scipy().toarray(), train.ids, train.ids)
    cosines = e[wanted.index] @ e[items].T / np.linalg.norm(e[items], axis=1)
    degrees = known[items].sum().to_numpy() - np.arange(len(items)) / 1000  # ties go by id
    found = ranking(e, train, held, k=k)
    for prefix, scores in (("", cosines), ("popularity_", degrees)):
        scores = np.where(known.loc[wanted.index, items] > 0, -1e9, scores)
        hits = np.take_along_axis(wanted.to_numpy(), np.argsort(-scores)[:, :k], 1)
        assert found[f"{prefix}recall"] == pytest.approx(np.mean(hits.sum(axis=1) / wanted.sum(axis=1)))
        assert found[f"{prefix}ndcg"] == pytest.approx(ndcg_score(wanted, scores, k=k))


def test_training_edges_among_the_pairs_are_warned_of():
    with pytest.warns(UserWarning, match="1 of the 2 pairs are edges of the training graph"):
        assert ranking(E, TRAIN, [("a", 1), ("a", 2)], k=1)["recall"] == 0.5


def test_pairs_may_have_the_columns_that_the_graph_was_read_from():
    table = pd.DataFrame([(1, 2), (2, 3), (3, 4), (4, 1)], columns=["fan", "star"])
    graph, e = (
        ne.Graph.from_edges(table, source="fan", target="star", bipartite=False),
        ne.Embedding([1, 2, 3, 4], np.eye(4)),
    )
    assert ranking(e, graph, pd.DataFrame({"star": [3], "fan": [1]})) == ranking(e, graph, [(1, 3)])


def test_unknown_ids_can_be_counted():
    with pytest.raises(KeyError, match="unknown='count'"):
        link_prediction(E, TRAIN, [("a", 3), ("a", 99)])
    expected = {**link_prediction(E, TRAIN, [("a", 3)]), "unknown": 1}
    assert link_prediction(E, TRAIN, [("a", 3), ("a", 99)], unknown="count") == expected


@pytest.mark.parametrize("columns", [["user", "item"], ["item", "user"]])
def test_a_split_keeps_the_first_column_as_the_source(columns):
    graph = ne.Graph.from_edges(clicks(), source=columns[0], target=columns[1], bipartite=True)
    train, held = split_edges(graph)
    assert set(held["source"].str[:4]) == {columns[0]}
    assert train.node_types == graph.node_types


@pytest.mark.parametrize(
    "times",
    [
        [30, 9, 100, 8],
        ["30", "9", "100", "8"],
        ["2024-03-01", "2024-02-01T10:00", "2024-11-01", "2024-02-01T11:00+05:00"],
        pd.to_datetime(["2024-03-01", "2024-02-02", "2024-11-01", "2024-02-01"]),
    ],
)
def test_a_split_by_time(times):
    edges = pd.DataFrame({"user": list("abcd"), "item": 1, "when": times}, index=[7, 7, 3, 1])
    assert [part["user"].tolist() for part in split_by_time(edges, "when", 0.75)] == [["d"], ["a", "b", "c"]]


def test_rows_of_one_time_stay_together():
    with pytest.warns(UserWarning, match="90.0%"):
        assert list(map(len, split_by_time(pd.DataFrame({"t": [1] + [2] * 9}), "t"))) == [1, 9]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["03/04/2024", "04/03/2024"], "the day or the month"),
        ([1, None], "Row 2 .* no time"),
        ([5, 5], "no two different"),
    ],
)
def test_times_that_give_no_order(times, message):
    with pytest.raises(ne.InputError, match=message):
        split_by_time(pd.DataFrame({"t": times}), "t")


HELD = pd.DataFrame([("a", 3), ("a", 5), ("b", 4)], columns=["user", "item"])


@pytest.mark.parametrize(
    "pairs",
    [
        ne.Graph.from_edges(HELD, source="item", target="user", bipartite=True),
        ne.Graph.from_edges(HELD, source="item", target="user", directed=True),
        ne.Graph.from_edges(HELD.to_numpy().tolist(), bipartite=True),
        ne.Graph.from_edges([("user:a", "item:3"), ("user:a", "item:5"), ("user:b", "item:4")]),
    ],
    ids=["item first", "bare and directed", "unnamed sides", "prefixed and plain"],
)
def test_a_graph_of_pairs_is_asked_from_the_training_graphs_first_side(pairs):
    assert ranking(E, TRAIN, pairs, k=2) == ranking(E, TRAIN, HELD, k=2)


def test_a_graph_of_pairs_that_lost_its_sides_is_refused():
    with pytest.raises(ne.InputError, match="bipartite=True"):
        ranking(E, TRAIN, ne.Graph.from_edges([("a", 3), ("b", 4)]))


def test_time_is_a_name_and_not_a_column():
    edges = pd.DataFrame({"t": [1, 2]})
    with pytest.raises(ne.InputError, match=r"must name one column .* a Series"):
        split_by_time(edges, edges["t"])


def test_a_target_is_ranked_among_its_own_side():
    # From a, item 1 is known, and 2 beats 3, which beats 4 and 5. User c is nearer than all, but is no item.
    assert link_prediction(E, TRAIN, [("a", 3)]) == pytest.approx({"auc": 2 / 3, "mrr": 1 / 2, "hits_at_10": 1})


def test_any_systems_lists_and_the_recently_popular():
    day, columns = pd.Timestamp("2024-01-01"), ["user", "item", "time"]
    rows = [(user, 1, day) for user in (1, 2, 3)] + [(4, 2, day + pd.Timedelta("90D")), (5, 3, day), (6, 3, day)]
    train = ne.Graph.from_edges(pd.DataFrame(rows, columns=columns))
    held = pd.DataFrame({"user": [5, 5, 6, 7], "item": [2, 9, 2, 1]})
    lists = pd.DataFrame({"id": [5, 5, 5, 6, 6], "candidate": [2, 9, 3, 1, 2], "rank": [3, 2, 1, 1, 2]})
    second = 1 / np.log2(3)
    for given in (lists, lists.assign(id="user:" + lists["id"].astype(str))):
        scores = ne.evaluate.ranking(given, train, held, k=2)
        assert scores["recall"] == pytest.approx((1 / 2 + 1) / 3)
        assert scores["ndcg"] == pytest.approx((second / (1 + second) + second) / 3)
    scores = ne.evaluate.ranking(lists, train, held, k=1)
    assert (scores["popularity_recall"], scores["recent_recall"], scores["unknown"]) == (0, 0.5, 1)
    slips = {
        "twice": pd.concat([lists] * 2),
        "columns": lists[["id"]],
        "Write them alike": lists.assign(id="x"),
        "number": lists.assign(rank="a"),
    }
    for message, slip in slips.items():
        with pytest.raises(ne.InputError, match=message):
            ne.evaluate.ranking(slip, train, held)


def test_a_held_out_row_under_min_weight_is_no_liking(tmp_path):
    rows = pd.DataFrame(ROWS, columns=["user", "item"]).assign(stars=5)
    train = ne.Graph.from_edges(rows, bipartite=True, weight="stars", min_weight=4)
    held = pd.DataFrame({"user": [*"aabc"], "item": [3, 2, 4, 1], "stars": [5, 1, 4, 2]})
    held.to_csv(tmp_path / "held.csv", index=False)
    expected = ranking(E, train, [("a", 3), ("b", 4)], k=1)
    assert ranking(E, train, held, k=1) == ranking(E, train, tmp_path / "held.csv", k=1) == expected
    assert ranking(E, train, held[["user", "item"]], k=1) != expected
