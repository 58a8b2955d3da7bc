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
