"""A node keeps its type wherever it goes, whether or not each file spells that in its id."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import neembed as ne

PLAYS = pd.DataFrame({"user": [1, 1, 2, 2, 3, 3], "item": [11, 12, 12, 13, 13, 14]})


def graph_of(rows, is_spelled):
    graph = ne.Graph.from_edges(rows, bipartite=is_spelled or "auto")
    assert (":" in str(graph.ids[0])) == is_spelled
    return graph


def fitted(graph, **options):
    return ne.DeepWalk(dim=4, num_walks=2, walk_length=5).fit(graph, progress=False, **options).embedding_


def sides(e):
    return [dict(zip(side := e.select(side=name), side.vectors.tolist(), strict=True)) for name in ("user", "item")]


@pytest.fixture(scope="module", params=[False, True], ids=["bare", "spelled"])
def e(request):
    return fitted(graph_of(PLAYS, request.param))


@pytest.fixture(params=["e.parquet", "folder"])
def loaded(e, request, tmp_path):
    e.to_parquet(tmp_path / request.param)
    return ne.read_embedding(tmp_path / request.param)


def test_an_export_keeps_the_types(e, loaded):
    assert [list(side) for side in sides(loaded)] == [[1, 2, 3], [11, 12, 13, 14]]
    assert (list(loaded), sides(loaded)) == (list(e), sides(e))


def test_only_types_that_ids_do_not_spell_need_version_2(e, tmp_path):
    e.to_parquet(path := tmp_path / "e.parquet")
    header, frame = json.loads(pq.read_schema(path).metadata[b"neembed"]), pd.read_parquet(path)
    assert header["types"] == ["user", "item"]
    if "user:1" in e:
        assert (header["format_version"], list(frame)) == (1, ["id", "vector", "trained"])
    else:
        assert (header["format_version"], frame["type"].tolist()) == (2, ["user"] * 3 + ["item"] * 4)


@pytest.mark.parametrize("is_spelled", [False, True])
def test_init_finds_its_nodes_in_either_spelling(loaded, is_spelled):
    week = graph_of(pd.DataFrame({"user": [1, 4, 4], "item": [13, 13, 15]}), is_spelled)
    (users, items), (old_users, old_items) = sides(fitted(week, init=loaded, freeze=True)), sides(loaded)
    assert (users, items) == ({**old_users, 4: users[4]}, {**old_items, 15: items[15]})


def test_a_new_user_with_the_number_of_an_item_is_another_node(loaded):
    rows, (old_users, old_items) = pd.DataFrame({"user": [11], "item": [12]}), sides(loaded)
    assert sides(loaded.concat(loaded.infer(rows))) == [{**old_users, 11: old_items[12]}, old_items]
    users, items = sides(fitted(graph_of(rows, True), init=loaded, freeze=True))
    assert (list(users), items) == ([1, 2, 3, 11], old_items)


FORMS = {
    "columns": lambda rows: rows,
    "swapped columns": lambda rows: rows[["item", "user"]],
    "bare graph": lambda rows: graph_of(rows, False),
    "spelled graph": lambda rows: graph_of(rows, True),
    "spelled pairs": lambda rows: [(f"user:{user}", f"item:{item}") for user, item in rows.to_numpy()],
    "bare pairs": lambda rows: rows.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_infer_gives_new_nodes_their_types(loaded, form):
    new, (users, items) = FORMS[form](pd.DataFrame({"user": [4, 1], "item": [13, 15]})), sides(loaded)
    if form == "bare pairs" and "user:1" in loaded:  # an embedding does not know which type comes first
        with pytest.raises(ne.InputError, match="Give every id its type"):
            loaded.infer(new)
    else:
        assert sides(loaded.infer(new)) == [{4: items[13]}, {15: users[1]}]


@pytest.mark.parametrize("is_spelled", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_held_out_pairs_are_ranked_within_their_type(e, form, is_spelled):
    users, items = sides(e)
    cosines = {item: np.dot(users[1], items[item]) / np.linalg.norm(items[item]) for item in (13, 14)}
    pairs = FORMS[form](pd.DataFrame({"user": [1], "item": [min(cosines, key=cosines.get)]}))
    graph = graph_of(PLAYS, is_spelled)
    assert ne.evaluate.link_prediction(e, graph, pairs) == {"auc": 0, "mrr": 1 / 2, "hits_at_10": 1}
    assert ne.evaluate.ranking(e, graph, pairs)["ndcg"] == pytest.approx(1 / np.log2(3))
