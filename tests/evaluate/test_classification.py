import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import neembed as ne
from neembed.embedding import contents_of
from neembed.evaluate import classification
from neembed.evaluate.labels import match_labels

classify = ne.evaluate.node_classification


@pytest.fixture(scope="module")
def noisy():
    """90 nodes in three classes that overlap."""
    classes = np.arange(90) % 3
    vectors = np.eye(3, 4)[classes] + np.random.default_rng(0).normal(0, 0.6, (90, 4))
    return ne.Embedding(range(90), vectors), dict(enumerate(classes.tolist()))


def test_scores_agree_with_scikit_learns_own_f1(noisy, monkeypatch):
    monkeypatch.setattr(classification, "_SCORES_AT_ONCE", 20)
    e, labels = noisy
    ids = sorted(labels, key=str)
    x, y = e[ids] / np.linalg.norm(e[ids], axis=1, keepdims=True), np.array([labels[id] for id in ids])
    expected = []
    for split in range(5):
        train, test = np.split(np.random.default_rng(split).permutation(90), [27])
        fits = [LogisticRegression(C=10).fit(x[train], y[train] == label) for label in range(3)]
        guesses = np.argmax([fit.decision_function(x[test]) for fit in fits], axis=0)
        expected.append([f1_score(y[test], guesses, average=kind) for kind in ("micro", "macro")])
    scores = classify(e, labels, train_fraction=0.3)
    assert [scores["micro_f1"], scores["macro_f1"]] == pytest.approx(np.mean(expected, axis=0))
    assert classify(e, labels, train_fraction=0.3, seed=1) != scores


@pytest.mark.parametrize("name", ["cora", "ppi"])
def test_scores_agree_with_the_reference(name, real_data, reference):
    path = real_data / "graphs" / name / "labels.tsv.gz"
    labels = pd.read_csv(path, sep="\t", names=["id", "label"]).set_index("id")["label"]
    table = pd.crosstab(labels.index, labels.to_numpy())
    random = np.random.default_rng(0)
    e = ne.Embedding(table.index, table @ random.normal(size=(table.shape[1], 6)) + random.normal(size=(len(table), 6)))
    expected = reference["score"](list(map(str, e.ids)), e.vectors, path)
    assert {key: 100 * score for key, score in classify(e, labels).items()} == pytest.approx(expected, abs=0.006)


def test_each_node_is_given_as_many_labels_as_it_has():
    kinds = [(["a", "all"], [1, 0, 0.2]), (["b", "all"], [0, 1, 0.2]), (["a", "b", "all"], [1, 1, 0])] * 12
    e = ne.Embedding(range(36), [vector for _, vector in kinds])
    assert classify(e, {id: labels for id, (labels, _) in enumerate(kinds)}) == {"micro_f1": 1, "macro_f1": 1}


def test_order_type_and_scale_do_not_matter(noisy):
    e, labels = noisy
    as_strings = ne.Embedding(e.ids.astype(str).astype(object), e.vectors * 2.0 ** (np.arange(90)[:, None] - 40))
    assert classify(as_strings, pd.Series(labels, dtype="category").rename_axis("id")[::-1]) == classify(e, labels)


def test_labels_match_by_spelling_and_missing_ones_are_no_class():
    e = ne.Embedding(range(8), np.eye(8))
    labels = {"0": 1.0, 1: "1", 2: {1, 2}, 3: [2, 2, None], 4: np.nan, 5: [], 6: "", 7: pd.NA}
    rows, names, table = match_labels(contents_of(e), labels)
    assert (rows.tolist(), names) == ([0, 1, 2, 3], ["1", "2"])
    assert table.toarray().tolist() == [[1, 0], [1, 0], [1, 1], [0, 1]]


def test_strangers_and_untrained_nodes_are_reported(noisy):
    e, labels = noisy
    with pytest.warns(UserWarning, match="Left out 2 of 92 labelled ids .* '700', 'x'") as caught:
        scores = classify(e, {**labels, "700": 0, "x": [5, 6]})
    assert caught[0].filename == __file__
    with pytest.raises(ne.InputError, match="'000', where the embedding has '0'"):
        classify(e, {f"{id:03}": label for id, label in labels.items()} | {1: 0})
    is_trained = e.ids % 3 > 0
    with pytest.warns(UserWarning, match="30 of the 90 labelled nodes are untrained, such as 0"):
        found = classify(ne.Embedding(e.ids, e.vectors, trained=is_trained), labels)
    assert found == classify(ne.Embedding(e.ids, e.vectors * is_trained[:, None]), labels) != scores
    with pytest.raises(ne.InputError, match="trained none of the labelled"):
        classify(ne.Embedding(e.ids, e.vectors, trained=e.ids < 0), labels)


@pytest.mark.parametrize("dtype", ["int64", "uint8", "Int64", "int64[pyarrow]", object, "float64", "Float32"])
def test_row_numbers_are_not_taken_for_ids(noisy, dtype):
    e, labels = noisy
    frame = pd.DataFrame({"id": labels.keys(), "label": labels.values()})[::-1].reset_index(drop=True)
    for column in (frame["label"], frame["label"].set_axis(frame.index.astype(dtype))[::-2]):
        for use in (classify, ne.plot):
            with pytest.raises(ne.InputError, match=r"unnamed index of integers.*set_index.*rename_axis"):
                use(e, column)
    assert classify(e, frame.astype({"id": dtype}).set_index("id")["label"]) == classify(e, labels)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ({"x": 1, "y": 2}, {}, "No labelled id .* 'x', 'y', and the embedding has 0, 1, 2"),
        ({0: None}, {}, "all its labels are missing"),
        ([0, 1], {}, r"dict\(zip"),
        (pd.DataFrame({"id": [0]}), {}, "set_index"),
        ({0: {"club": 1}}, {}, "The label of 0"),
        ({0: "a", 1: "a"}, {}, "Every labelled node has the label 'a'"),
        ({0: "a", 1: "b"}, {}, "No two nodes share a label"),
        (None, {"train_fraction": 50}, "above 0 and below 1"),
        (None, {"train_fraction": 0.999}, "none of the 90 labelled nodes to test"),
        (None, {"seed": -1}, "seed must be"),
    ],
)
def test_bad_input(noisy, labels, options, message):
    with pytest.raises(ne.InputError, match=message):
        classify(noisy[0], noisy[1] if labels is None else labels, **options)


def test_extras_are_needed_only_where_they_are_used():
    program = """
import sys
sys.modules.update(sklearn=None, matplotlib=None)
import neembed as ne
e = ne.Embedding([0, 1, 2], [[1, 0], [0, 1], [1, 1]])
print(ne.evaluate.link_prediction(e, ne.Graph.from_edges([(1, 2)]), [(0, 2)])["mrr"])
for call in ne.evaluate.node_classification, ne.plot:
    try:
        call(e, {})
    except ne.InputError as error:
        print(str(error).split(": ")[1])
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.splitlines() == ["1.0", "pip install scikit-learn", "pip install matplotlib"]
