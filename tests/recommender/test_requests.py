"""Slips in what a recommender is asked."""

import pandas as pd
import pytest

import neembed as ne
from neembed.recommender.requests import Arguments, Requests

PLAYS = pd.DataFrame({"user": ["a", "a", "b"], "item": [1, 2, 2], "plays": [1, 5, 9]})
REQUESTS = Requests(ne.Graph.from_edges(PLAYS, weight="plays", bipartite=True))
BARE = ne.Graph.from_edges([(1, 2), (2, 3)])  # which no longer says which end is the user


def checked(ids=None, among=None, new_edges=None):
    return REQUESTS.checked(Arguments(ids, 10, among, new_edges=new_edges))


@pytest.mark.parametrize(
    ("slip", "error", "message"),
    [
        ({"new_edges": [("user:ann", 2)]}, ne.InputError, "the id '2', but ids here start with 'user:' or 'item:'"),
        ({"new_edges": BARE}, ne.InputError, "the id 1, but ids here start with 'user:' or 'item:'"),
        ({"ids": ["user:ann"], "new_edges": [(2, "ann")]}, KeyError, "read as .*user:2.*item:ann"),
        ({"among": [1, 2]}, KeyError, "item:1.*with their type.*only after update"),
    ],
)
def test_the_error_shows_how_ids_are_spelled(slip, error, message):
    with pytest.raises(error, match=message):
        checked(**slip)


@pytest.mark.parametrize("column", ["plays", "weight"])
def test_new_edges_keep_their_weights(column):
    new = checked(new_edges=pd.DataFrame({"time": 8, "item": [1, 2], "user": "ann", column: [3, 70]})).new
    assert new.to_pandas()["weight"].tolist() == [3, 70]


@pytest.mark.parametrize(
    ("bipartite", "slip"),
    [
        (True, {"ids": ["customer:a"]}),
        (True, {"ids": ["a"]}),
        (True, {"among": [1, "item:2"]}),
        ("auto", {"ids": ["user:a"]}),
        ("auto", {"among": [1, "item:2"]}),
    ],
)
def test_a_known_id_with_a_wrong_prefix_does_not_pass_for_a_new_one(bipartite, slip):
    requests = Requests(ne.Graph.from_edges(PLAYS, weight="plays", bipartite=bipartite))
    with pytest.raises(KeyError, match="Write every id in that way"):
        requests.checked(Arguments(None, 10, unknown="popular")._replace(**slip))


def test_a_column_that_is_named_for_a_side_needs_no_prefix():
    request = checked(PLAYS["user"][1:], among=PLAYS["item"][:1])
    assert request.ids.to_pylist() == ["user:a", "user:b"]
    assert list(request.groups[0][1]) == [0]


def test_the_users_are_the_source():
    rows = pd.DataFrame({"product_id": [1, 2, 2], "user_id": [7, 7, 8], "user_session": ["a", "b", "c"]})
    rows = rows.assign(event_type="view", price=[1.5, 2.5, 2.5])[
        ["event_type", "product_id", "price", *rows.columns[1:]]
    ]
    advice = "source='user_id', target='product_id'"
    with pytest.raises(ne.InputError, match=advice):
        ne.Graph.from_edges(rows)
    with pytest.raises(ne.InputError, match=advice):
        ne.Recommender().fit(ne.Graph.from_edges(rows, source="product_id", target="user_id"))
