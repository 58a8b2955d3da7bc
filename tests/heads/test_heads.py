"""The heads in one process, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, log_loss, r2_score, root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import neembed as ne

UPDATES = ["sum", "average", "async"]
X, Y = make_blobs(1200, 12, centers=4, cluster_std=6, random_state=0)
NUMBERS = 100 + X @ np.arange(12) + np.random.default_rng(0).normal(0, 40, len(X))
IDS = np.arange(len(X))
TRAIN, TEST = IDS[:600], IDS[600:]


@pytest.fixture
def e():
    return ne.Embedding(IDS, X)


def held_out_by(head, ids, y):
    """Those nodes whose vectors the same fit would not tune."""
    twin = type(head)(**{**head.get_params(), "fine_tune": True, "epochs": 3}).fit(ids, y)
    return ids[(twin.embedding_[ids] == head.e[ids]).all(axis=1)]


@pytest.mark.parametrize("update", UPDATES)
def test_the_classifier_is_as_good_as_logistic_regression(e, update):
    names = np.array(["d", "b", "a", "c"])[Y]
    head = ne.NodeClassifier(e, update=update, partitions=4).fit(TRAIN, names[TRAIN])
    peer = LogisticRegression(max_iter=1000).fit(X[TRAIN], names[TRAIN])
    assert head.classes_.tolist() == ["a", "b", "c", "d"]
    assert head.score(TEST, names[TEST]) == accuracy_score(names[TEST], head.predict(TEST))
    assert head.score(TEST, names[TEST]) > peer.score(X[TEST], names[TEST]) - 0.015
    assert np.abs(head.predict_proba(TEST) - peer.predict_proba(X[TEST])).mean() < 0.03
    assert np.array_equal(e.vectors, X.astype(np.float32))


@pytest.mark.parametrize("update", UPDATES)
def test_the_regressor_is_as_good_as_ridge(e, update):
    head = ne.NodeRegressor(e, update=update, partitions=4).fit(TRAIN, NUMBERS[TRAIN])
    assert head.score(TEST, NUMBERS[TEST]) == pytest.approx(r2_score(NUMBERS[TEST], head.predict(TEST)))
    assert head.score(TEST, NUMBERS[TEST]) > Ridge().fit(X[TRAIN], NUMBERS[TRAIN]).score(X[TEST], NUMBERS[TEST]) - 0.02


def test_sum_on_whole_partitions_is_the_same_step_however_they_are_cut(e):
    one, seven = (
        ne.NodeRegressor(e, partitions=count, batch_size=600, epochs=5).fit(TRAIN, NUMBERS[TRAIN]) for count in (1, 7)
    )
    assert one.predict(TEST) == pytest.approx(seven.predict(TEST), abs=0.01)


def test_the_penalty_is_that_of_ridge(e):
    head = ne.NodeRegressor(e, penalty=500, partitions=1, batch_size=1200, validation_fraction=0, patience=None)
    head.fit(IDS, NUMBERS)
    peer = Ridge(500 * X.var(axis=0).sum() / 16).fit(X, NUMBERS)
    assert head.predict(IDS) == pytest.approx(peer.predict(X), abs=2)


def test_neither_units_nor_the_order_of_ids_matter(e):
    expected = ne.NodeClassifier(e, epochs=5).fit(TRAIN, Y[TRAIN]).predict_proba(TEST)
    head = ne.NodeClassifier(ne.Embedding(IDS, X / 2**20), epochs=5).fit(TRAIN[::-1], Y[TRAIN[::-1]])
    assert np.array_equal(head.predict_proba(TEST), expected)
    assert not np.array_equal(head.set_params(seed=1).fit(TRAIN, Y[TRAIN]).predict_proba(TEST), expected)


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize(("hidden", "train_hidden"), [((16, 8), True), (200, False)])
def test_hidden_layers_learn_xor(update, hidden, train_hidden):
    points = np.random.default_rng(0).normal(size=(1200, 2))
    y = points.prod(axis=1) > 0
    head = ne.NodeClassifier(ne.Embedding(IDS, points), hidden=hidden, train_hidden=train_hidden, update=update)
    assert head.set_params(epochs=25, partitions=4).fit(TRAIN, y[TRAIN]).score(TEST, y[TEST]) > 0.9


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("train_hidden", [True, False])
def test_untrained_hidden_layers_give_every_task_the_same_features(e, update, train_hidden):
    head = ne.NodeRegressor(e, hidden=2, train_hidden=train_hidden, update=update, epochs=2, partitions=2)
    predictions = np.column_stack([head.fit(TRAIN, X[TRAIN, column]).predict(TEST) for column in range(3)])
    assert np.linalg.matrix_rank(predictions - predictions.mean(axis=0), rtol=1e-4) == 2 + train_hidden


def test_many_labels_as_lists_or_as_a_table(e):
    table = X[:, :3] > np.median(X[:, :3], axis=0)
    lists = [np.array(["a", "b", "c"])[row].tolist() for row in table]
    by_lists = ne.NodeClassifier(e, epochs=30, partitions=1).fit(TRAIN, lists[:600])
    for y in (table[TRAIN], csr_array(table[TRAIN]), pd.DataFrame(table[TRAIN].astype(int))):
        by_table = ne.NodeClassifier(e, epochs=30, partitions=1).fit(TRAIN, y)
        assert np.array_equal(by_table.predict_proba(TEST), by_lists.predict_proba(TEST))
    flags = by_table.predict(TEST)
    assert by_lists.predict(TEST).tolist() == [by_lists.classes_[row > 0].tolist() for row in flags]
    assert by_lists.score(TEST, lists[600:]) == by_table.score(TEST, table[TEST]) == accuracy_score(table[TEST], flags)
    peer = OneVsRestClassifier(LogisticRegression(max_iter=1000)).fit(X[TRAIN], table[TRAIN])
    assert np.mean(flags == peer.predict(X[TEST])) > 0.95
    with pytest.raises(ne.InputError, match="a list of labels"):
        by_lists.score(TEST, Y[TEST])


def test_several_outputs_and_their_statistics(e):
    y = np.column_stack([NUMBERS, X[:, 0] / 1000])
    head = ne.NodeRegressor(e, epochs=10).fit(IDS, y)
    held_out = held_out_by(head, IDS, y)
    last = head.history_.iloc[-1]
    assert last["validation_r2"] == pytest.approx(r2_score(y[held_out], head.predict(held_out)))
    errors = root_mean_squared_error(y[held_out].ravel(), head.predict(held_out).ravel())
    assert last["validation_rmse"] == pytest.approx(errors)
    assert head.score(IDS, y) == pytest.approx(r2_score(y, head.predict(IDS)))


def test_early_stopping_keeps_the_best_weights(e):
    noise = np.random.default_rng(0).integers(0, 2, 200)
    head = ne.NodeClassifier(e, hidden=(64,), patience=5, validation_fraction=0.3).fit(IDS[:200], noise)
    losses = head.history_["validation_loss"]
    assert losses.idxmin() < len(losses) - 1 < 30
    held_out = held_out_by(head, IDS[:200], noise)
    assert log_loss(noise[held_out], head.predict_proba(held_out)) == pytest.approx(losses.min(), rel=1e-5)


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_a_few_held_out_nodes_cannot_stop_training(hidden):
    random = np.random.default_rng(7)
    points = random.normal(size=(600, 8))
    y = points @ random.normal(size=8) + 0.3 * random.normal(size=600)
    head = ne.NodeRegressor(ne.Embedding(TRAIN, points), hidden=hidden, partitions=1).fit(TRAIN[:30], y[:30])
    assert head.score(TRAIN[300:], y[300:]) > 0.9


@pytest.mark.parametrize(("penalty", "overfits"), [(1, False), (0, True)])
def test_a_linear_head_goes_back_only_if_validation_is_clearly_worse(penalty, overfits):
    random, count = np.random.default_rng(0), 100 if overfits else 1200
    e, noise = ne.Embedding(IDS, random.normal(size=(1200, 40))), random.integers(0, 2, count)
    head = ne.NodeClassifier(e, penalty=penalty, validation_fraction=0.3, partitions=1).fit(IDS[:count], noise)
    held_out = held_out_by(head, IDS[:count], noise)
    least, last = head.history_["validation_loss"].min(), head.history_["validation_loss"].iloc[-1]
    assert least < 0.999 * last
    assert log_loss(noise[held_out], head.predict_proba(held_out)) == pytest.approx(least if overfits else last, 1e-5)


def test_history_progress_and_plot(e, capsys):
    head = ne.NodeClassifier(e, epochs=3, sample_fraction=0.5, update="async").fit(TRAIN, Y[TRAIN], progress=True)
    assert "NodeClassifier 100%" in capsys.readouterr().err
    assert head.history_["samples"].tolist() == [270] * 3
    assert head.history_["staleness"].max() <= 8
    phases = [f"{phase}_seconds" for phase in ("pull", "forward", "backward", "push")]
    assert (head.history_[[*phases, "loss", "accuracy", "validation_accuracy"]] > 0).all(axis=None)
    assert {line.get_label(): line.get_ydata().tolist() for line in ne.plot_history(head).lines} == {
        "NodeClassifier, training": head.history_["loss"].tolist(),
        "NodeClassifier, validation": head.history_["validation_loss"].tolist(),
    }


@pytest.mark.parametrize("update", UPDATES)
def test_fine_tuning_moves_only_the_rows_that_are_trained_on(e, update):
    options = {"update": update, "validation_fraction": 0, "epochs": 30, "partitions": 2}
    plain = ne.NodeClassifier(e, **options).fit(TRAIN, Y[TRAIN]).history_["loss"].iloc[-1]
    tuned = ne.NodeClassifier(e, fine_tune=True, **options).fit(TRAIN, Y[TRAIN])
    moved = (tuned.embedding_.vectors != e.vectors).any(axis=1)
    assert moved[TRAIN].mean() > 0.9
    assert not moved[TEST].any()
    assert np.array_equal(e.vectors, X.astype(np.float32))
    assert tuned.history_["loss"].iloc[-1] < 0.9 * plain


def test_fine_tuning_leaks_no_label_between_folds():
    random = np.random.default_rng(0)
    e, noise = ne.Embedding(IDS[:300], random.normal(size=(300, 16))), random.integers(0, 2, 300)
    head = ne.NodeClassifier(e, fine_tune=True, validation_fraction=0, partitions=1, epochs=100)
    assert cross_val_score(head, e.ids, noise).mean() < 0.6
    assert head.fit(e.ids, noise).score(e.ids, noise) > 0.9


def test_a_tuned_copy_is_a_new_space_that_has_seen_the_same_edges(e):
    graph = ne.Graph.from_edges(np.random.default_rng(0).choice(IDS, (6000, 2)), nodes=IDS)
    e = e.smooth(graph)
    assert ne.NodeRegressor(e, epochs=1).fit([1, 2], [0, 1]).embedding_ is e
    one, other = (ne.NodeRegressor(e, fine_tune=True, epochs=3).fit([1, 2], y).embedding_ for y in ([0, 1], [1, 0]))
    for stranger in (e, other):
        with pytest.raises(ne.InputError, match="different spaces"):
            one.select(TRAIN).concat(stranger.select(TEST))
    with pytest.raises(ne.InputError, match="held-out pairs seem to be among"):
        ne.evaluate.link_prediction(one, *ne.evaluate.split_edges(graph))


@pytest.mark.parametrize("update", UPDATES)
def test_fewer_samples_than_partitions(update):
    e = ne.Embedding(["a", "b", "c"], [[0, 1], [1, 0], [0, 1]])
    classifier = ne.NodeClassifier(e, update=update, epochs=20).fit(["a", "b"], [7, 2**63 + 1])
    assert classifier.predict(["c", "b"]).tolist() == [7, 2**63 + 1]
    assert classifier.predict([]).shape == (0,)
    assert ne.NodeRegressor(e, update=update).fit(["a"], [3]).predict(["b"]).tolist() == [3]
    a, b, c = ne.NodeClusterer(e, 3, update=update).fit().predict(e.ids)
    assert a == c != b


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (ne.NodeClassifier, [0, 1], "3 ids but 2 entries"),
        (ne.NodeClassifier, ["a", None, "b"], "position 1: a label is missing"),
        (ne.NodeClassifier, np.array([0, 1, np.nan]), "position 2: a label is missing"),
        (ne.NodeClassifier, pd.Series([pd.NA, 1, 2], dtype="Int64"), "position 0: a label is missing"),
        (ne.NodeClassifier, [["a", "b"], [""], []], "position 1: a label is missing"),
        (ne.NodeClassifier, ["a", "a", "a"], "only the class 'a'"),
        (ne.NodeClassifier, [[], [], []], "no label"),
        (ne.NodeClassifier, [1, "a", 2], "all strings or all whole numbers"),
        (ne.NodeClassifier, [1, 0.5, 2], "position 1.*NodeRegressor"),
        (ne.NodeClassifier, np.full((3, 2), 2), "only 0 and 1"),
        (ne.NodeClassifier, {0: 1, 1: 0, 2: 1}, "y.values"),
        (ne.NodeRegressor, [1, None, 2], "position 1: a value is missing"),
        (ne.NodeRegressor, [1, 2, np.inf], "position 2"),
        (ne.NodeRegressor, ["a", "b", "c"], "NodeClassifier"),
    ],
)
def test_bad_targets(e, kind, y, message):
    with pytest.raises(ne.InputError, match=message):
        kind(e).fit([0, 1, 2], y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("hidden", (0,)), ("hidden", None), ("update", "mean"), ("partitions", 0), ("sample_fraction", 0)],
        *[("validation_fraction", 1), ("fine_tune", "yes"), ("learning_rate", 0), ("penalty", -1), ("seed", -1)],
    ],
)
def test_bad_parameters(e, name, value):
    with pytest.raises(ne.InputError, match=name):
        ne.NodeClassifier(e, **{name: value}).fit(IDS, Y)


def test_other_mistakes_leave_a_fitted_head_as_it_was(e):
    head = ne.NodeRegressor(e, epochs=2)
    with pytest.raises(ne.InputError, match="Call fit"):
        head.predict([0])
    before = head.fit(IDS, NUMBERS).predict(IDS)
    with pytest.raises(KeyError, match="nobody"):
        head.fit([0, "nobody"], [1, 2])
    with pytest.raises(ne.InputError, match="Lower learning_rate"):
        head.set_params(hidden=(8, 8), learning_rate=1e30).fit(IDS, -NUMBERS)
    with pytest.raises(ne.InputError, match="id 5 is repeated"):
        head.set_params(fine_tune=True).fit([5, 1, 5], [1, 2, 3])
    assert np.array_equal(head.predict(IDS), before)
    with pytest.raises(ne.InputError, match="k is 3, but there are only 2 nodes"):
        ne.NodeClusterer(e, 3).fit([0, 1, 1])
    with pytest.raises(ne.InputError, match="embedding_"):
        ne.NodeClusterer(ne.DeepWalk(), 3).fit()
