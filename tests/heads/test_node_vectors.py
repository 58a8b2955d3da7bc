import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import neembed as ne

E = ne.Embedding([1, 2, 2**60 + 1], [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize(
    "make", [list, iter, np.array, pd.Series, pd.Categorical, pd.DataFrame, pl.Series, lambda ids: np.c_[ids]]
)
def test_any_column_of_ids(make):
    assert ne.NodeVectors(E).fit_transform(make([2, 2**60 + 1, 2])).tolist() == [[3, 4], [5, 6], [3, 4]]


@pytest.mark.parametrize(
    "make",
    [
        *(partial(pd.Series, dtype=it) for it in ("int64[pyarrow]", "uint64[pyarrow]", "Int64", "UInt64", object)),
        lambda ids: pd.Series(ids, dtype="Int64").astype("category"),
        partial(pd.array, dtype="Int64"),
        pa.array,
        pl.Series,
        lambda ids: pa.table({"user": ids}),
        lambda ids: pl.DataFrame({"user": ids}),
    ],
)
def test_large_integers_beside_a_gap_keep_every_digit(make):
    assert ne.NodeVectors(E).fit_transform(make([2**60 + 1, 2])).tolist() == [[5, 6], [3, 4]]
    found = ne.NodeVectors(E, unknown="zeros").fit_transform(make([2**60 + 1, None, 2**60]))
    assert found.tolist() == [[5, 6], [0, 0], [0, 0]]


def test_unknown_ids():
    zeros = ne.NodeVectors(E, unknown="zeros")
    assert zeros.fit_transform([2**60 + 1, None, 9, "1"]).tolist() == [[5, 6], [0, 0], [0, 0], [1, 2]]
    assert zeros.transform([]).shape == (0, 2)
    with pytest.raises(KeyError, match="The id 9 is not"):
        ne.NodeVectors(E).fit([1]).transform([1, 9])
    with pytest.raises(ne.InputError, match="none of the ids"):
        zeros.fit(["user:1"])
    with pytest.raises(ne.InputError, match="unknown must be"):
        ne.NodeVectors(E, unknown="zero").fit([1])


@pytest.mark.parametrize("columns", ["user", ["user"]])
def test_names_and_frames(columns):
    table = pd.DataFrame({"user": [2, 1], "age": [30, 40]}, ["p", "q"])
    step = ColumnTransformer([("e", ne.NodeVectors(E), columns)], remainder="passthrough")
    found = clone(step.set_output(transform="pandas")).fit_transform(table)
    assert found.to_dict("split") == {
        "index": ["p", "q"],
        "columns": ["e__user_0", "e__user_1", "remainder__age"],
        "data": [[3, 4, 30], [1, 2, 40]],
    }
    assert step.fit(table).get_feature_names_out().tolist() == list(found)


def test_two_columns_go_side_by_side():
    table = pd.DataFrame({"a": [1], "b": [2]})
    step = ne.NodeVectors(E).fit(table)
    with sklearn.config_context(transform_output="polars"):
        assert step.transform(table).to_dicts() == [{"a_0": 1, "a_1": 2, "b_0": 3, "b_1": 4}]
    with pytest.raises(ne.InputError, match=r"fitted on the columns \['a', 'b'\]"):
        step.transform(table[["b", "a"]])


def test_a_search_shares_embeddings_even_in_actors(client, tmp_path):
    random, ids = np.random.default_rng(0), np.arange(60)
    noise = ne.Embedding(ids, random.normal(size=(60, 2)))
    ne.Embedding(ids, np.eye(2)[ids % 2]).to_parquet(tmp_path / "e")
    with closing(ne.read_embedding(tmp_path / "e", client=client, gather=False)) as e:
        pipeline = make_pipeline(ne.NodeVectors(e), LogisticRegression())
        search = GridSearchCV(pipeline, {"nodevectors__e": [noise, e]}, cv=2, error_score="raise").fit(ids, ids % 2)
        assert (search.best_score_, search.best_estimator_[0].e, clone(ne.FeatureEncoder(e)).e) == (1, e, e)


def test_scikit_learn_is_not_needed():
    program = """
import sys; sys.modules["sklearn"] = None
import neembed as ne
e = ne.Embedding([1, 2], [[1], [3]])
print(ne.NodeVectors(e).set_output(transform="pandas").fit_transform([2]).to_dict("list"))
print(len(ne.FeatureEncoder(e).fit_transform(e)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'x0_0': [3.0]}\n2\n"


def test_columns_that_are_named_for_types_hold_bare_ids():
    step = ne.NodeVectors(ne.Embedding(["item:1", "user:1", "user:ann"], [[1], [2], [3]]))
    assert step.fit_transform(pd.DataFrame({"UserID": [1], "item": ["1.0"]})).tolist() == [[2, 1]]
    with pytest.raises(KeyError, match=r"The column 'item'.*'item:2'.*zeros"):
        step.fit(pd.DataFrame({"item": [2]}))
    with pytest.raises(ne.InputError, match=r"The column 'item', row 1: an id is missing.*zeros"):
        step.fit(pd.DataFrame({"item": [1, None]}))
    with pytest.raises(ne.InputError, match="'user:Ann', where the embedding has 'user:ann'"):
        step.set_params(unknown="zeros").fit(pd.DataFrame({"user": ["1", "Ann"]}))


def test_transform_gives_a_near_miss_zeros_in_any_batch():
    step = ne.NodeVectors(ne.Embedding(["apple", "pear"], [[1], [2]]), unknown="zeros").fit(["apple"])
    assert step.transform(["Apple"]).tolist() == [[0]]
    assert step.transform(["pear", "Apple"]).tolist() == [[2], [0]]


@pytest.mark.parametrize("own_head", [False, True])
def test_pipelines_under_metadata_routing(own_head, capsys):
    e, y = ne.Embedding(range(20), np.eye(2)[np.arange(20) % 2]), np.arange(20) % 2
    steps = [ne.NodeClassifier(e, epochs=20)] if own_head else [ne.NodeVectors(e), LogisticRegression()]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(*steps).fit(e.ids, y, **({"progress": True} if own_head else {}))
        assert ("100%" in capsys.readouterr().err) == own_head
        assert pipeline.score(e.ids, y) == GridSearchCV(pipeline, {}, cv=2).fit(e.ids, y).best_score_ == 1
        with pytest.raises(ValueError, match="sample_weight"):
            pipeline.score(e.ids, y, sample_weight=y)
