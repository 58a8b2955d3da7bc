"""Input that would quietly give a wrong result."""

import numpy as np
import pandas as pd
import pytest

import neembed as ne

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

QUICK = {"epochs": 20, "partitions": 1}
E = ne.Embedding(range(40), np.repeat([[1, 0], [0, 1]], 20, axis=0))
SHUFFLED = pd.Series(np.arange(40) // 20).sample(frac=1, random_state=0)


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
    with pytest.warns(UserWarning, match="goes by position"):
        head.fit(ids, pd.Series(ids // 20))
    assert head.score(E.ids, pd.Series(E.ids // 20)) == head.score(ids[:9], pd.Series(ids[:9] // 20)) == 1
    for index in (pd.RangeIndex(40, name="id"), pd.RangeIndex(39, -1, -1)):
        with pytest.warns(UserWarning, match="goes by position"):
            head.score(ids, pd.Series(E.ids // 20, index))
    with pytest.raises(ne.InputError, match="another order"):
        head.score(ids, pd.Series(E.ids // 20, E.ids))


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


def test_untrained_rows_get_a_warning_at_the_callers_line():
    e, y = ne.Embedding(E.ids, E.vectors, trained=E.ids < 38), E.ids // 20
    head = ne.NodeClassifier(e, epochs=1).fit(e.ids[:38], y[:38])
    head.predict(e.ids[:38])
    clusterer = ne.NodeClusterer(e, 2, epochs=1)
    for call in (lambda: head.score(e.ids, y), lambda: head.fit(e.ids, y), clusterer.fit):
        with pytest.warns(UserWarning, match="never trained 2 of these 40 nodes, such as 38") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]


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
