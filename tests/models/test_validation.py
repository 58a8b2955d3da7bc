"""`fit`'s `validation` and `keep_context`."""

import numpy as np
import pandas as pd
import pytest
from samples import bits, clicks, communities, model_and_data

import neembed as ne

TRAIN, HELD = ne.evaluate.split_edges(ne.Graph.from_edges(communities(weighted=True)))


@pytest.mark.parametrize("name", ["deepwalk", "quickwalk", "line-both"])
def test_it_changes_no_bit_and_ends_at_the_results_own_auc(name):
    plain, watched = model_and_data(name)[0].fit(TRAIN), model_and_data(name)[0].fit(TRAIN, validation=HELD)
    auc = watched.history_.pop("validation_auc")
    assert bits(watched) == bits(plain)
    assert auc.between(0, 1).all()
    e = plain.embedding_
    cosines = np.array([e.similarity([source] * len(e), e.ids) for source in HELD["source"]])
    real = cosines[np.arange(len(HELD)), HELD["target"]]
    is_rival = (TRAIN.to_scipy().toarray() + np.eye(len(e)))[HELD["source"]] == 0
    assert auc.iloc[-1] == pytest.approx((real[:, None] > cosines).mean(axis=1, where=is_rival).mean(), abs=0.03)


def test_in_a_dense_graph_training_edges_are_no_rivals():
    edges = [(user, item) for user in range(40) for item in range(30) if user % 2 == item % 2]
    train, held = ne.evaluate.split_edges(ne.Graph.from_edges(edges, bipartite=True))
    model = ne.Recommender(dim=8, popularity=0.5).fit(train, validation=held)
    assert model.history_["validation_auc"].iloc[-1] > 0.9  # against all items, it could not pass 0.8


def test_training_edges_among_the_pairs_do_not_count():
    model, edges = model_and_data("deepwalk")[0], TRAIN.to_pandas()[["source", "target"]]
    with pytest.raises(ne.InputError, match="5 of validation's 5 pairs are edges"):
        model.fit(TRAIN, validation=edges[:5])
    with pytest.warns(UserWarning, match=f"{len(edges)} of validation's .* left out"):
        mixed = model.fit(TRAIN, validation=pd.concat([edges, HELD])).history_["validation_auc"]
    assert mixed.equals(model.fit(TRAIN, validation=HELD).history_["validation_auc"])


def test_a_recommenders_score_rises_and_is_plotted():
    train, held = ne.evaluate.split_edges(ne.Graph.from_edges(clicks(), bipartite=True))
    model = ne.Recommender(dim=16, popularity=0.5).fit(train, validation=held)
    auc = model.history_["validation_auc"]
    assert auc.iloc[0] + 0.1 < auc.iloc[-1]
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ne.plot_history(model, ax=figure.subplots())
    assert figure.axes[1].lines[0].get_ydata().tolist() == auc.tolist()

    ne.plot_history(model, ax=figure.axes[0])
    left, right = figure.axes  # so both fits are on one scale
    assert [line.get_color() for line in right.lines] == [line.get_color() for line in left.lines]


def test_workers_give_the_same_scores(client):
    here, there = (model_and_data("deepwalk")[0].fit(TRAIN, validation=HELD, client=it) for it in (None, client))
    assert there.history_["validation_auc"].equals(here.history_["validation_auc"])


def test_pairs_of_other_ids_are_named():
    model = model_and_data("deepwalk")[0]
    with pytest.raises(ne.InputError, match=r"No pair of validation, such as \('a', 'b'\)"):
        model.fit(TRAIN, validation=[("a", "b")])
    with pytest.warns(UserWarning, match="1 of validation's 2 pairs"):
        model.fit(TRAIN, validation=[tuple(HELD.iloc[0]), (1, 9999)])


def test_context_vectors_score_edges_above_other_pairs():
    model = ne.DeepWalk(dim=16, window=1, num_walks=20, walk_length=20).fit(TRAIN, keep_context=True)
    scores, is_edge = model.embedding_.vectors @ model.context_embedding_.vectors.T, TRAIN.to_scipy().toarray() > 0
    assert np.median(scores[is_edge]) > np.quantile(scores[~is_edge], 0.9)
    assert not hasattr(model.fit(TRAIN), "context_embedding_")


@pytest.mark.parametrize("model", [ne.DeepWalk(loss="hs"), ne.LINE(), ne.QuickWalk()], ids=repr)
def test_a_model_without_context_vectors_says_so(model):
    with pytest.raises(ne.InputError, match="context vectors"):
        model.fit(TRAIN, keep_context=True)
