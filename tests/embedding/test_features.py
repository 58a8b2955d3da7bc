"""Features in `refine`, and `FeatureEncoder`."""

import ast
import pickle
import re
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.preprocessing import normalize

import neembed as ne
from neembed.embedding import contents_of, embedding_of
from neembed.table import Table

COUNT, CLASSES = 1200, 4
IDS = np.arange(COUNT)
LABELS = IDS % CLASSES
INDEX = pd.Index(IDS, name="id")


@pytest.fixture(scope="module")
def planted():
    """A graph that shows its classes only in part, and vectors of it."""
    random, sources = np.random.default_rng(0), np.repeat(IDS, 3)
    alike = random.integers(COUNT // CLASSES, size=len(sources)) * CLASSES + LABELS[sources]
    targets = np.where(random.random(len(sources)) < 0.5, alike, random.integers(COUNT, size=len(sources)))
    graph = ne.Graph.from_edges(np.column_stack([sources, targets]))
    return graph, ne.Embedding(IDS, random.normal(size=(COUNT, 16))).refine(graph, iterations=3)


def features(kind, signal):
    random = np.random.default_rng(1)

    def tokens(width, each):
        own = random.integers(width // CLASSES, size=(COUNT, each)) * CLASSES + LABELS[:, None]
        return np.where(random.random(own.shape) < signal * 0.7, own, random.integers(width, size=own.shape))

    points = signal * 1.5 * np.eye(CLASSES, 12)[LABELS] + random.normal(size=(COUNT, 12))
    return {
        "numbers": pd.DataFrame(points * 10.0 ** np.arange(12) + 1e9, INDEX),
        "categories": pd.DataFrame({"kind": tokens(8, 1)[:, 0].astype(str)}, INDEX),
        "tokens": pd.DataFrame({"words": tokens(200, 6).astype(str).tolist()}, INDEX),
        "embedding": ne.Embedding(IDS, points),
        "id-like": pd.DataFrame({"name": [f"n{id}" for id in IDS]}, INDEX),
    }[kind]


def accuracy(e):
    rows, halves = normalize(e[IDS]), (slice(COUNT // 2), slice(COUNT // 2, None))
    fits = (RidgeClassifier().fit(rows[half], LABELS[half]) for half in halves)
    return 50 * sum(fit.score(rows[half], LABELS[half]) for fit, half in zip(fits, halves[::-1], strict=True))


@pytest.mark.parametrize("kind", ["numbers", "categories", "tokens", "embedding"])
def test_useful_features_help(planted, kind):
    graph, e = planted
    assert accuracy(e.refine(graph, features=features(kind, 1))) > accuracy(e.refine(graph)) + 8


@pytest.mark.parametrize("kind", ["numbers", "categories", "tokens", "embedding", "id-like"])
def test_noise_is_reported_and_costs_under_a_point(planted, kind):
    graph, e = planted
    with pytest.warns(UserWarning, match="no relation to the graph"):
        refined = e.refine(graph, features=features(kind, 0))
    assert accuracy(refined) > accuracy(e.refine(graph)) - 1


def test_noise_does_not_drown_a_useful_column(planted):
    (graph, e), useful = planted, features("tokens", 1)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(COUNT, 60)), INDEX)
    mixed = pd.concat([noise, useful, features("id-like", 0)], axis=1)
    assert accuracy(e.refine(graph, features=mixed)) > accuracy(e.refine(graph, features=useful)) - 3


def mixed_table():
    table = pd.concat([features(kind, 1) for kind in ("numbers", "categories", "tokens")], axis=1)
    table["flag"], table["since"] = LABELS > 1, pd.to_datetime(IDS, unit="D")
    table["count"], table["zone"] = pd.array(IDS % 7, "Int64"), pd.cut(IDS % 5, 3)
    table["empty"], table["same"] = None, 1
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.2).astype({"flag": "boolean"}).iloc[200:]


def test_gaps_strangers_and_the_order_of_rows(planted):
    (graph, e), table = planted, mixed_table()
    e = ne.Embedding(IDS, e.vectors, trained=IDS != 300)
    refined = e.refine(graph, features=table)
    assert accuracy(refined) > accuracy(e.refine(graph)) + 8
    assert (refined[300].tolist(), refined.trained.tolist()) == (e[300].tolist(), e.trained.tolist())
    other = pd.concat([table, table.iloc[:50].set_axis(INDEX[:50] - 50)]).sample(frac=1, random_state=0)
    assert (
        e.refine(graph, features=other.set_axis(other.index.astype(str))).vectors.tobytes() == refined.vectors.tobytes()
    )


def test_sparse_columns_equal_dense_ones(planted):
    matrix = random_array((COUNT, 30), density=0.05, rng=0) + np.eye(CLASSES, 30)[LABELS]
    sparse, dense = pd.DataFrame(matrix, INDEX).astype(pd.SparseDtype(float, 0)), pd.DataFrame(matrix, INDEX)
    one, other = (ne.FeatureEncoder(planted[1]).fit(it).transform(dense).vectors for it in (sparse, dense))
    np.testing.assert_allclose(one, other, atol=1e-4)


def test_wide_features_stay_sparse(planted):
    (graph, e), table = planted, features("tokens", 1)
    table["rare"] = list(np.arange(100 * COUNT).reshape(COUNT, 100))
    tracemalloc.start()
    refined = e.refine(graph, features=table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * COUNT * 100 * COUNT / 4
    assert accuracy(refined) > accuracy(e.refine(graph)) + 8


def test_the_encoder_is_a_ridge_regression(planted):
    e, table = planted[1].refine(planted[0], features=features("tokens", 1)), features("tokens", 1)
    old, new = table.iloc[:1000], table.iloc[1000:]
    found = ne.FeatureEncoder(e.select(old.index)).fit(table).transform(new[::-1])
    tf_idf = TfidfVectorizer(analyzer=list).fit(old["words"])
    x, x_new = (tf_idf.transform(it["words"]).toarray() for it in (old, new))
    penalties = len(x) * x.var(axis=0).sum() / 4.0 ** np.arange(13)
    errors = [np.abs(Ridge(it).fit(x, e[old.index]).predict(x_new) - found.vectors).max() for it in penalties]
    assert found.ids.tolist() == new.index.tolist()
    assert min(errors) < 1e-3


@pytest.mark.parametrize("scale", [1, 1e30, 1e-30])
def test_the_encoder_finds_a_linear_map(scale):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 5))
    y = x @ random.normal(size=(5, 3)) + 4
    for given in (ne.Embedding(range(300), x * scale), pd.DataFrame(x * scale**10, INDEX[:300])):
        encoder = ne.FeatureEncoder(ne.Embedding(range(200), y[:200] * scale)).fit(given)
        np.testing.assert_allclose(pickle.loads(pickle.dumps(encoder)).transform(given).vectors / scale, y, atol=0.02)
        assert encoder.r2_ > 0.999


def test_the_encoder_ignores_what_it_never_saw(planted):
    encoder = ne.FeatureEncoder(planted[1]).fit(features("tokens", 1).join(features("categories", 1)))
    new = {"words": [["3", "7"], ["7", "new", "3"], ["new"], None], "kind": [None, "new", "new", None], "more": 1}
    with pytest.warns(UserWarning, match="2 of the 4 nodes, such as 'c', 'd', have no feature"):
        found = encoder.transform(pd.DataFrame(new, list("abcd")))
    assert found["a"].tolist() == found["b"].tolist() != [0] * 16
    assert found.trained.tolist() == [True, True, False, False]
    assert len(encoder.transform(pd.DataFrame(new).iloc[:0])) == 0


def test_features_that_say_nothing_get_a_warning(planted):
    graph, e = planted
    with pytest.warns(UserWarning, match="predict next to nothing"):
        ne.FeatureEncoder(e).fit(features("numbers", 0))
    with pytest.warns(UserWarning, match="the same for all"):
        refined = e.refine(graph, features=pd.DataFrame({"a": 0.1, "b": "x"}, INDEX))
    np.testing.assert_array_equal(refined.vectors, e.refine(graph).vectors)


def test_row_numbers_are_not_taken_for_ids(planted):
    (graph, e), table = planted, features("numbers", 1)
    e = e.refine(graph, features=table)
    encoder, rows = ne.FeatureEncoder(e).fit(table), table[::-1].reset_index()
    for use in (lambda it: e.refine(graph, features=it), ne.FeatureEncoder(e).fit, encoder.transform):
        for numbered in (rows, rows[0], rows[rows[0] > 1e9].sample(frac=1, random_state=0)):
            with pytest.raises(ne.InputError, match=r"unnamed index of integers.*set_index.*rename_axis"):
                use(numbered)
    assert encoder.transform(rows.set_index("id")).vectors.tobytes() == encoder.transform(table).vectors.tobytes()


def test_encoded_nodes_are_in_the_space_of_fit(planted):
    graph, e = planted
    e, other = e.refine(graph, features=features("numbers", 1)), e
    new = ne.FeatureEncoder(e).fit(features("numbers", 1)).set_params(e=other)
    new = new.transform(features("numbers", 1).iloc[:3].set_axis([*"abc"]))
    assert len(e.concat(new)) == COUNT + 3
    with pytest.raises(ne.InputError, match="different spaces"):
        other.concat(new)
    with pytest.raises(ne.InputError, match="features and those of fit are in different spaces"):
        ne.FeatureEncoder(e).fit(e).transform(other)


def test_features_that_saw_the_held_out_pairs_are_a_leak(planted):
    graph, whole = planted
    train, pairs = ne.evaluate.split_edges(graph)
    e = features("embedding", 1).refine(train)
    for use in (lambda it: e.refine(train, features=it), ne.FeatureEncoder(e).fit_transform):
        assert ne.evaluate.link_prediction(use(e), train, pairs)["auc"] > 0.5
        with pytest.raises(ne.InputError, match="held-out pairs seem to be among"):
            ne.evaluate.link_prediction(use(whole), train, pairs)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame({"a": [1, 2, 3]}, [4, "5", 5]), "repeated ids, such as 5"),
        (pd.DataFrame({"a": [1, -np.inf]}, INDEX[4:6]), "column 'a' is infinite for the id 5"),
        (pd.DataFrame({"a": [1, 2]}, ["x", "y"]), "no id in common.*'x', 'y'.*0, 1, 2"),
        (ne.Embedding(["x"], [[1]]), "no id in common"),
        (pd.DataFrame({"a": [1, 2]}, [4, None]), "index, position 1: an id is missing"),
        (pd.DataFrame({"a": [np.nan]}), "all of them are missing"),
        (pd.DataFrame({"a": [1.5, "x"]}), "column 'a' has 1.5 for the id 0 and 'x' for the id 1"),
        (pd.DataFrame({"a": [["x"], "yz"]}), r"column 'a' has \['x'\] for the id 0 and 'yz'"),
        (pd.DataFrame({"a": [[0.5], [1.5]]}), "as an Embedding"),
        (pd.DataFrame({"a": [{"b": 1}]}), "column 'a' holds struct"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns 'a'"),
        (pd.DataFrame(index=[1]), "no columns"),
        (np.ones((COUNT, 2)), "not this ndarray"),
    ],
)
def test_bad_features_are_named(planted, table, cause):
    graph, e = planted
    table = table.rename_axis("id") if isinstance(table, pd.DataFrame) else table
    for use in (lambda: e.refine(graph, features=table), lambda: ne.FeatureEncoder(e).fit(table)):
        with pytest.raises(ne.InputError, match=cause):
            use()


def test_transform_needs_the_columns_of_fit(planted):
    with pytest.raises(ne.InputError, match="not been fitted"):
        (encoder := ne.FeatureEncoder(planted[1])).transform(pd.DataFrame({"a": [1]}))
    encoder.fit(features("categories", 1).assign(size=LABELS))
    for table, cause in [
        (pd.DataFrame({"kind": ["1"]}, INDEX[:1]), "lack the column 'size'"),
        (
            pd.DataFrame({"kind": ["1"], "size": ["big"]}, INDEX[:1]),
            "'size' held numbers in fit, but has the string 'big' for the id 0",
        ),
        (planted[1], "fitted on a table"),
    ]:
        with pytest.raises(ne.InputError, match=cause):
            encoder.transform(table)


def test_the_same_bits_in_actors_and_on_any_threads(planted, client, tmp_path, monkeypatch):
    (graph, e), table = planted, mixed_table()
    embedding_of(replace(contents_of(e), blocks=IDS % 5)).to_parquet(tmp_path / "e")

    def results(e):
        made = e.refine(graph, features=table), ne.FeatureEncoder(e).fit_transform(e)
        with closing(made[0]), closing(made[1]):
            assert [("Dask worker" in repr(it)) for it in made] == ["Dask worker" in repr(e)] * 2
            return [it.gather().vectors.tobytes() for it in made]

    with closing(ne.read_embedding(tmp_path / "e", client=client, gather=False)) as remote:
        expected = results(remote)
    monkeypatch.setattr("neembed.table.linear._MIN_THREADED", 10_000)
    for threads in (1, 3):
        rows = Table.of(e.vectors, e.trained, threads)
        assert results(embedding_of(replace(contents_of(e), table=rows, blocks=None))) == expected


@pytest.mark.filterwarnings("error")
def test_an_index_that_is_named_for_a_type_holds_bare_ids():
    e = ne.Embedding(["author:1", "paper:1", "paper:2"], [[9], [1], [-1]])
    table = pd.DataFrame({"x": [1, -1]}, pd.Index([1, 2], name="paper_id"))
    new = ne.FeatureEncoder(e).fit(table).transform(table.rename({1: 10, 2: 9}))
    assert 1 >= new["paper:10"][0] > 0 > new["paper:9"][0] >= -1
    with pytest.raises(ne.InputError, match="after their type: author or paper"):
        ne.FeatureEncoder(e).fit(table.rename_axis("id"))


def test_codes_may_come_back_as_numbers():
    e = ne.Embedding(IDS, np.eye(CLASSES)[LABELS])
    encoder = ne.FeatureEncoder(e).fit(pd.DataFrame({"code": pd.Categorical(LABELS)}, INDEX))
    new = encoder.transform(pd.DataFrame({"code": [3.0, 1.0]}, ["a", "b"]))
    np.testing.assert_allclose(new.vectors, np.eye(CLASSES)[[3, 1]], atol=0.05)
    encoder.fit(pd.DataFrame({"code": np.array([*"abcd"])[LABELS]}, INDEX))
    with pytest.raises(ne.InputError, match="'code' held categories or tokens in fit"):
        encoder.transform(pd.DataFrame({"code": [1]}, ["a"]))


def test_slips_in_a_table_are_refused():
    table = pd.DataFrame({"x": IDS / 7}, pd.Index([f"n{id}" for id in IDS], name="id"))
    encoder = ne.FeatureEncoder(ne.Embedding(table.index, table))
    with pytest.raises(ne.InputError, match="such as 'N1', where the embedding has 'n1'"):
        encoder.fit(table.rename({"n1": "N1"}))
    with pytest.raises(ne.InputError, match=r"column 'y' has strings such as '0\.0'.*If they are numbers"):
        encoder.fit(table.assign(y=(IDS % 50 / 2).astype(str)))
    assert encoder.fit(table.assign(y=pd.Categorical((IDS % 50 / 2).astype(str)))).r2_ > 0.99


@pytest.mark.parametrize("zeros", [0, 0.8])
def test_a_sparse_columns_gaps_of_nan_are_missing(planted, zeros):
    random = np.random.default_rng(0)
    years = (2000.0 + LABELS) * (random.random(COUNT) >= zeros)
    dense = pd.DataFrame({"year": years, "size": LABELS % 2.0}, INDEX).mask(random.random((COUNT, 2)) < 0.3)
    with pytest.warns(UserWarning, match="untrained"):
        one, other = (ne.FeatureEncoder(planted[1]).fit_transform(it) for it in (dense.astype("Sparse[float]"), dense))
    assert one.trained.tolist() == dense.notna().any(axis=1).tolist()
    np.testing.assert_array_equal(one.vectors, other.vectors)


@pytest.mark.parametrize(
    ("spell", "advice"),
    [
        (lambda it: f"{it * 1250:,}", "pd.to_numeric(column.str.replace(',', ''))"),
        (lambda it: f"{it},5", "pd.to_numeric(column.str.replace(',', '.'))"),
        (lambda it: f"Drama|G{it}", "column.str.split('[|;,]')"),
        (lambda it: f"Drama,G{it}", "column.str.split('[|;,]')"),
        (lambda it: f"${it * 1250:,}", "pd.to_numeric(column.str.replace('[$€£¥%, ]', '', regex=True))"),
        (lambda it: str(["Drama", f"G{it}"]), "column.map(ast.literal_eval)"),
        (lambda it: np.eye(CLASSES, dtype=int)[it].tolist(), "pd.DataFrame(column.tolist(), index=column.index)"),
    ],
)
def test_the_advice_on_misread_features_works(spell, advice):
    e, column = ne.Embedding(IDS, LABELS[:, None]), pd.Series(map(spell, LABELS), INDEX)
    with pytest.raises(ne.InputError, match=re.escape(advice)):
        ne.FeatureEncoder(e).fit(column)
    assert ne.FeatureEncoder(e).fit(eval(advice, {"pd": pd, "ast": ast, "column": column})).r2_ > 0.99
