"""Input that would quietly give a wrong result."""

import numpy as np
import pandas as pd
import pytest

import neembed as ne

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

QUICK = {"epochs": 20, "partitions": 1}
E = ne.Embedding(range(40), np.repeat([[1, 0], [0, 1]], 20, axis=0))
SHUFFLED = pd.Series(np.arange(40) // 20).rename_axis("id").sample(frac=1, random_state=0)


@pytest.mark.parametrize("head", [ne.NodeClassifier, ne.NodeRegressor])
def test_labels_indexed_by_the_ids_in_another_order(head):
    with pytest.raises(ne.InputError, match="another order"):
        head(E).fit(iter(E.ids), SHUFFLED)
    assert head(E, **QUICK).fit(SHUFFLED.index, SHUFFLED).score(E.ids, SHUFFLED.loc[E.ids]) > 0.9


def test_two_columns_of_one_frame_go_by_position():
    frame = pd.DataFrame({"id": E.ids, "label": E.ids // 20}, index=SHUFFLED.index)
    assert ne.NodeClassifier(E, **QUICK).fit(frame["id"], frame["label"]).score(frame["id"], frame["label"]) == 1


def test_a_range_index_may_be_ids_or_only_the_rows_numbers():
    head, ids = ne.NodeClassifier(E, **QUICK), SHUFFLED.index.to_numpy()
    head.fit(ids, ids // 20)
    assert head.score(E.ids, pd.Series(E.ids // 20)) == head.score(ids[:9], pd.Series(ids[:9] // 20)) == 1
    for index in (None, pd.RangeIndex(39, -1, -1), E.ids, E.ids * 1.0):
        with pytest.raises(ne.InputError, match=r"another order.*y.to_numpy.*rename_axis") as error:
            head.score(ids, pd.Series(E.ids // 20, index))
        assert "y.loc" not in str(error.value)
    assert head.score(ids[:32], pd.Series(ids[:32] // 20)) == 1  # a fold, most of whose row numbers are among its ids


@pytest.mark.parametrize("count", [40, 39, 30])
def test_a_named_index_that_mostly_holds_the_ids_elsewhere(count):
    head, y = ne.NodeClassifier(E, **QUICK), SHUFFLED.iloc[:count]
    with pytest.raises(ne.InputError, match=r"another order.*y.to_numpy.*y.loc\[ids\].*y.index"):
        head.fit(E.ids[:count], y)
    assert head.fit(y.index, y).score(E.ids, E.ids // 20) == 1


@pytest.mark.parametrize("head", [ne.NodeClassifier(E), ne.NodeRegressor(E), ne.NodeClusterer(E, 2), ne.NodeVectors(E)])
def test_row_numbers_are_not_taken_for_ids(head):
    y = SHUFFLED.reset_index(name="label")["label"]
    with pytest.raises(ne.InputError, match="unnamed index of integers"):
        head.fit(y.index, y)


@pytest.mark.parametrize(
    "index", [pd.date_range("2020", periods=40), E.ids / 3, pd.MultiIndex.from_arrays([E.ids, E.ids]), [None] * 40]
)
def test_an_index_that_holds_no_ids_is_ignored(index):
    assert ne.NodeClassifier(E, **QUICK).fit(E.ids, pd.Series(E.ids // 20, index)).score(E.ids, E.ids // 20) == 1


@pytest.mark.parametrize("form", [lambda y: y, lambda y: [[label] for label in y]])
def test_scoring_strings_against_numbers(form):
    numbers, strings = form(E.ids // 20), form((E.ids // 20).astype(str))
    for fitted, scored in ((numbers, strings), (strings, numbers)):
        with pytest.raises(ne.InputError, match="never equal"):
            ne.NodeClassifier(E, epochs=1).fit(E.ids, fitted).score(E.ids, scored)


@pytest.fixture
def partly():
    """Its untrained rows lie far from the others."""
    return ne.Embedding(E.ids, np.where(E.ids[:, None] < 30, E.vectors, 99), trained=E.ids < 30)


def test_untrained_nodes_are_not_learnt_from_and_get_the_overall_answer(partly):
    y, asked = (E.ids >= 10).astype(int), [35, 0, 39, 25]
    head, without = (ne.NodeClassifier(partly, **QUICK).fit(E.ids[:end], y[:end]) for end in (40, 30))
    with pytest.warns(UserWarning, match="never trained 2 of these 4 nodes, such as 35") as caught:
        found = head.predict_proba(asked)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_allclose(found[::2], [[0.25, 0.75]] * 2, rtol=1e-6)
    np.testing.assert_allclose(found[1::2], without.predict_proba([0, 25]), atol=0.05)
    with pytest.warns(UserWarning, match="never trained"):
        assert ne.NodeRegressor(partly, **QUICK).fit(E.ids, y).predict([35]).tolist() == [0.75]
    with pytest.warns(UserWarning, match="never trained"):
        assert head.fit(E.ids, [["a", "b"]] * 10 + [["b"]] * 30).predict([35, 39]).tolist() == [["b"]] * 2
    with pytest.raises(ne.InputError, match="trained none"):
        head.fit([38, 39], [0, 1])


def test_untrained_nodes_have_no_cluster_and_no_vector(partly):
    clusterer = ne.NodeClusterer(partly, 2, **QUICK).fit()
    first = clusterer.labels_[0]
    assert clusterer.labels_.tolist() == [first] * 20 + [1 - first] * 10 + [-1] * 10
    assert clusterer.score(E.ids) == pytest.approx(0, abs=1e-4)
    with pytest.warns(UserWarning, match="never trained 1 of these 2"):
        assert ne.NodeVectors(partly).fit_transform([39, 0]).tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("estimator", "name"),
    [(ne.DeepWalk(), "embedding_"), (ne.NodeClassifier(E), "classes_"), (ne.NodeClusterer(E, 2), "cluster_centers_")],
)
def test_what_is_not_fitted_says_to_call_fit(estimator, name):
    with pytest.raises(AttributeError, match="Call fit"):
        getattr(estimator, name)


def test_other_missing_attributes():
    with pytest.raises(AttributeError, match="are in embedding_"):
        _ = ne.Word2Vec().wv
    with pytest.raises(AttributeError, match="has no attribute 'coef_'"):
        _ = ne.NodeRegressor(E, epochs=1).fit(E.ids, E.ids).coef_


def test_epochs_that_would_never_end_are_refused():
    with pytest.raises(ne.InputError, match="epochs must be a whole number from 1 to 1,000,000"):
        ne.NodeClassifier(ne.Embedding(range(4), np.eye(4)), epochs=10**12).fit([0, 1, 2, 3], [0, 0, 1, 1])


def test_a_fitted_head_moves_only_to_vectors_of_its_own_space():
    head = ne.NodeClassifier(E, **QUICK).fit(SHUFFLED.index, SHUFFLED)
    head.embedding_ = E.concat(E.infer([(40, 0), (41, 39)])).align(E)
    assert head.predict([40, 41]).tolist() == [0, 1]
    for other in (ne.Embedding(E.ids, E.vectors[:, ::-1]), ne.Embedding(E.ids, np.ones((40, 3)))):
        with pytest.raises(ne.InputError, match="in the space"):
            head.embedding_ = other
    assert head.predict([40, 41]).tolist() == [0, 1]
    with pytest.raises(AttributeError, match="not been fitted"):
        ne.NodeClassifier(E).embedding_ = E


def test_a_fine_tuned_head_moves_only_to_vectors_made_from_its_own():
    head = ne.NodeClassifier(E, fine_tune=True, **QUICK).fit(SHUFFLED.index, SHUFFLED)
    with pytest.raises(ne.InputError, match="in the space"):
        head.embedding_ = E
    edges = ne.Graph.from_edges([(new, old) for old in range(40) for new in [40 + old // 20]])
    head.embedding_ = ne.DeepWalk(dim=2, num_walks=2).fit(edges, init=head.embedding_, freeze=True).embedding_
    assert head.predict([0, 39, 40, 41]).tolist() == [0, 1, 0, 1]


def test_an_index_that_is_named_for_a_type_finds_its_nodes():
    ids = [f"{side}:{id}" for side in ("customer_id", "product_id") for id in range(40)]
    e, labels = ne.Embedding(ids, np.vstack([E.vectors, E.vectors[::-1]])), SHUFFLED.rename_axis("customer_id")
    head = ne.NodeClassifier(e, **QUICK).fit(labels.index, labels)
    assert head.predict(["customer_id:0", "product_id:0"]).tolist() == [0, 1]
    assert ne.evaluate.node_classification(e, labels)["micro_f1"] == 1
    with pytest.raises(ne.InputError, match="another order"):
        head.fit(labels.index.sort_values(), labels)


def test_an_id_that_lost_its_zeros_is_shown_in_both_spellings():
    e = ne.Embedding([f"{id:06}" for id in range(40)], E.vectors)
    with pytest.raises(KeyError, match=r"id 3 is not.*'000003'.*dtype=str"):
        ne.NodeClassifier(e).fit([3, 30], [0, 1])
