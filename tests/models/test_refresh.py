import logging
import warnings

import numpy as np
import pytest
from samples import MODEL_NAMES, communities, model_and_data, nearest_agree
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import neembed as ne

pytestmark = pytest.mark.filterwarnings("ignore:.*untrained")


def earlier(ids, dim=20):
    return ne.Embedding(ids, np.random.default_rng(0).normal(size=(len(ids), dim)) / 4)


@pytest.mark.parametrize(
    "model",
    [ne.DeepWalk(), ne.DeepWalk(loss="hs"), ne.LINE(), ne.LINE(order=1), ne.Word2Vec(sample=0, epochs=1)],
    ids=repr,
)
@pytest.mark.parametrize("freeze", [False, True])
def test_an_old_classifier_labels_new_nodes(model, freeze):
    def data(edges):
        graph = ne.Graph.from_edges(edges)
        return ne.random_walks(graph) if isinstance(model, ne.Word2Vec) else graph

    edges, new_ids = communities(), np.arange(0, 200, 10)
    old = (
        model.set_params(dim=32, blocks=2, seed=0).fit(data([(a, b) for a, b in edges if a % 10 and b % 10])).embedding_
    )
    new = model.set_params(seed=1).fit(data(edges), init=old, freeze=freeze).embedding_
    classifier = LogisticRegression(C=10).fit(normalize(old.vectors), old.ids // 50)
    assert classifier.score(normalize(new[new_ids]), new_ids // 50) >= 0.9
    assert np.mean(np.sum(normalize(old.vectors) * normalize(new[old.ids]), axis=1)) > 0.9
    assert np.array_equal(old.vectors, new[old.ids]) == freeze


@pytest.mark.parametrize("name", [name for name in MODEL_NAMES if name != "quickwalk"])
@pytest.mark.parametrize("freeze", [False, True])
def test_missing_ids_are_left_out_or_kept_exactly(name, freeze):
    model, data = model_and_data(name)
    ids = model.fit(data).embedding_.ids.tolist()
    old = earlier([*ids[:50], "gone", "007"])
    assert model.fit(data, init=old, freeze=freeze, keep_missing=False).embedding_.ids.tolist() == ids
    kept = model.fit(data, init=old, freeze=freeze).embedding_
    assert kept.ids.tolist() == sorted(map(str, [*ids, "gone", "007"]))
    assert kept.trained.all()
    unchanged = (kept[old.ids] == old.vectors).all(axis=1)
    assert set(old.ids[unchanged]) == (set(old) if freeze else {"gone", "007"})


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (lambda graph: ne.QuickWalk(dim=16).fit(graph).embedding_, ne.DeepWalk(num_walks=2)),
        (lambda graph: ne.QuickWalk(dim=16).fit(graph).embedding_, ne.LINE(edge_samples=20_000)),
        (lambda graph: ne.LINE(dim=16).fit(graph).embedding_, ne.DeepWalk(num_walks=2)),
        (lambda graph: ne.DeepWalk(dim=16).fit(graph).embedding_.smooth(graph), ne.DeepWalk(num_walks=2)),
        (lambda graph: ne.DeepWalk(dim=16).fit(graph).embedding_.refine(graph), ne.DeepWalk(num_walks=2)),
    ],
)
def test_vectors_of_another_kind_stay_and_new_ones_join_them(first, later, tmp_path):
    edges = communities()
    old = e = first(ne.Graph.from_edges([(a, b) for a, b in edges if a % 10 > 1 and b % 10 > 1]))
    for week in (1, 0):
        e.to_parquet(path := tmp_path / f"{week}.parquet")
        graph = ne.Graph.from_edges([(a, b) for a, b in edges if min(a % 10, b % 10) == week] + [(2, 900), (900, 901)])
        before, e = e, later.set_params(dim=16).fit(graph, init=path).embedding_
        np.testing.assert_array_equal(e[before.ids], before.vectors)
    length = np.sqrt(np.mean(np.sum(old.vectors**2, axis=1)))
    np.testing.assert_allclose(np.linalg.norm(e[np.setdiff1d(e.ids, old.ids)], axis=1), length, rtol=1e-4)
    np.testing.assert_allclose(e.similarity([900], [2]), 1, atol=1e-5)
    new = np.setdiff1d(range(200), old.ids)
    assert LogisticRegression(C=10).fit(old.vectors, old.ids // 50).score(e[new], new // 50) >= 0.9


def test_joining_another_kind_gives_the_same_bits_on_workers_and_after_a_resume(client, tmp_path):
    old = ne.QuickWalk(dim=16).fit(ne.Graph.from_edges(communities()), client=None).embedding_
    model, graph = ne.DeepWalk(dim=16), ne.Graph.from_edges([(2, 900), (900, 901), (60, 902), (902, 901)])
    expected = model.fit(graph, init=old, client=None).embedding_.vectors
    model.fit(graph, init=old, client=None, checkpoint=tmp_path, callbacks=[lambda row: True])
    e = model.fit(graph, init=old, client=client, checkpoint=tmp_path, gather=False).embedding_
    np.testing.assert_array_equal(e.gather().vectors, expected)
    e.close()


def test_a_path_ids_by_spelling_and_the_report(tmp_path, caplog):
    model, graph = model_and_data("deepwalk")
    old = earlier(["7", "8", "x"])
    old.to_parquet(tmp_path / "old.parquet")
    with caplog.at_level(logging.INFO, "neembed"):
        new = model.fit(graph, init=tmp_path / "old.parquet", freeze=True).embedding_
    np.testing.assert_array_equal(new[[7, 8]], old[[7, 8]])
    assert caplog.messages == ["Ids: 2 in init, 198 new, and 1 only in init (kept)."]


def test_a_row_trained_only_in_init_counts_as_trained():
    old = ne.Embedding([0, 2, 3], np.ones((3, 4)), trained=[True, True, False])
    new = ne.DeepWalk(dim=4).fit(ne.Graph.from_edges([(0, 1)], nodes=[2, 3]), init=old).embedding_
    assert new.trained.tolist() == [True, True, True, False]


@pytest.mark.parametrize("keep_missing", [False, True])
def test_a_wrong_width_or_no_overlap(keep_missing):
    model, graph = model_and_data("deepwalk")
    with pytest.raises(ne.InputError, match="width 3, but dim is 20"):
        model.fit(graph, init=earlier([1, 2], dim=3), keep_missing=keep_missing)
    with pytest.raises(ne.InputError, match="shares no id"):
        model.fit(graph, init=earlier(["01", "x"]), keep_missing=keep_missing)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("is_new", [lambda a, b: a % 5 == 0 or b % 5 == 0, lambda a, b: (a + b) % 20 == 0])
def test_this_weeks_edges_alone_keep_every_id_and_place_the_new_ones(is_new):
    edges, model = communities(), ne.DeepWalk(dim=32, num_walks=4, walk_length=20, window=5, learning_rate=0.1)
    old = model.fit(ne.Graph.from_edges([edge for edge in edges if not is_new(*edge)])).embedding_
    e = model.fit(ne.Graph.from_edges([edge for edge in edges if is_new(*edge)]), init=old).embedding_
    assert set(e.ids) == {end for edge in edges for end in edge}
    assert nearest_agree(e.vectors, e.ids // 50) > 0.85


@pytest.mark.parametrize("is_foreign", [False, True])
def test_weeks_of_few_edges_do_not_wear_the_old_vectors_away(is_foreign):
    rng, model = np.random.default_rng(0), ne.DeepWalk(dim=32, walk_length=40)

    def graph(edges):
        sources, targets = rng.integers(400, size=(2, edges))
        in_group = targets // 10 * 10 + sources % 10
        return ne.Graph.from_edges(np.c_[sources, np.where(rng.random(edges) < 0.75, in_group, targets)])

    e = model.fit(graph(2400)).embedding_
    e, before = ne.Embedding(e.ids, e.vectors) if is_foreign else e, nearest_agree(e.vectors, e.ids % 10)
    for _ in range(8):
        e = model.fit(graph(240), init=e).embedding_
    assert nearest_agree(e.vectors, e.ids % 10) > before - 0.02


def test_the_share_of_a_move_follows_the_arcs_and_is_the_same_after_a_resume_and_on_workers(tmp_path, client):
    ring = [(node, (node + gap) % 40) for gap in (1, 2, 3, 4) for node in range(40)]
    model, whole, quarter = ne.DeepWalk(dim=8), ne.Graph.from_edges(ring), ne.Graph.from_edges(ring[:40])
    old = model.fit(whole, init=model.fit(ne.Graph.from_edges(ring[:120])).embedding_).embedding_
    for graph, share in ((whole, 1), (quarter, 0.25)):
        free = model.fit(graph, init=ne.Embedding(old.ids, old.vectors)).embedding_.vectors
        first, again = (model.fit(graph, init=old, checkpoint=tmp_path / str(share)).embedding_.vectors for _ in "12")
        np.testing.assert_allclose(first - old.vectors, share * (free - old.vectors), atol=1e-6)
        np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(model.fit(quarter, init=old, client=client).embedding_.vectors, first)


def test_a_new_node_starts_at_the_weighted_mean_of_its_trained_old_neighbours():
    old = ne.Embedding(["a", "b", "idle"], [[4, 0], [0, 8], [9, 9]], trained=[True, True, False])
    graph = ne.Graph.from_edges([("new", "a", 3), ("new", "b", 1), ("new", "idle", 5), ("new", "far", 5)])
    e = ne.DeepWalk(dim=2, learning_rate=1e-9).fit(graph, init=old).embedding_
    np.testing.assert_allclose(e["new"], [3, 2], atol=1e-4)


@pytest.mark.parametrize("keep_missing", [False, True])
@pytest.mark.parametrize(("before", "now"), [("007", "7"), ("7", "007"), ("Ann", "ann")])
def test_new_ids_that_respell_old_ones_are_refused(before, now, keep_missing):
    model, old = ne.DeepWalk(dim=20), earlier([before, "100"])
    with pytest.raises(ne.InputError, match=f"'{now}', where the embedding has '{before}'"):
        model.fit(ne.Graph.from_edges([(now, "100")]), init=old, keep_missing=keep_missing)
    with warnings.catch_warnings(action="ignore"):  # data that has both tells them apart
        assert len(model.fit(ne.Graph.from_edges([(now, "100"), (before, "100")]), init=old).embedding_) == 3
