import copy
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exports import as_if_fitted, parameters_of

from neembed import Embedding, InputError


@pytest.fixture
def people():
    return Embedding(["bob", "ann", "cy"], [[1, 2], [3, 4], [5, 6]], trained=[True, False, True])


def test_rows_are_put_in_id_order(people):
    assert people.ids.tolist() == list(people) == ["ann", "bob", "cy"]
    assert people.vectors.tolist() == [[3, 4], [1, 2], [5, 6]]
    assert people.vectors.dtype == np.float32
    assert people.trained.tolist() == [False, True, True]
    assert (len(people), people.dim) == (3, 2)
    assert repr(people) == "<Embedding: 3 string ids, dim=2, 1 untrained>"


def test_strings_are_ordered_by_code_point():
    ids = ["\U0001f600", "\uff21", "é", "a", "Z", "10", "9"]
    assert list(Embedding(ids, np.eye(7))) == sorted(ids)


def test_ordered_float32_vectors_are_shared_and_others_are_left_unchanged():
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert Embedding(np.array([1, 2, 3]), vectors).vectors is vectors
    assert Embedding([3, 2, 1], vectors).vectors.tolist() == [[4, 5], [2, 3], [0, 1]]
    assert vectors.ravel().tolist() == [0, 1, 2, 3, 4, 5]


def test_gensims_keyword_gets_our_name():
    with pytest.raises(TypeError, match=r"no parameter 'topn'\. Use k\."):
        Embedding([1, 2], np.eye(2)).most_similar(1, topn=1)


def test_ids_that_are_all_digits_become_integers_unless_their_type_is_stated():
    assert list(Embedding(["9", "10"], np.eye(2))) == [9, 10]
    strings = Embedding(pa.array(["9", "10"]), np.eye(2))
    assert list(strings) == ["10", "9"]
    again = Embedding(strings.ids, strings.vectors)
    assert list(again) == ["10", "9"]
    assert again.vectors is strings.vectors


def test_look_up_is_by_spelling_and_never_by_position():
    numbers = Embedding([2**53 + 1, 2**53, 7], [[1], [2], [3]])
    assert numbers[2**53 + 1].tolist() == [1]
    assert numbers[["7", 2**53, np.int32(7)]].tolist() == [[3], [2], [3]]
    names = Embedding(["007", "7", "NA"], [[1], [2], [3]])
    assert [names["007"][0], names[7][0], names["NA"][0]] == [1, 2, 3]
    for absent in (0, -1, "007", 2**70, 7.5, None, True, b"7", "", "\udcff", slice(0, 1)):
        assert absent not in numbers
        with pytest.raises(KeyError):
            numbers[absent]


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Index, pa.array, dict.fromkeys])
def test_any_collection_of_ids_gives_rows_in_its_order(people, container):
    assert people[container(["cy", "ann"])].tolist() == [[5, 6], [3, 4]]
    with pytest.raises(KeyError, match="'zed' is not in the embedding, nor are 2 more"):
        people[container(["cy", "zed", "x", "y"])]


def test_a_series_of_ids_is_read_by_value_whatever_its_index(people):
    with pytest.raises(KeyError, match="'zed'"):
        people[pd.Series(["cy", "zed"], index=[1, 0])]


def test_no_ids_give_no_rows(people):
    assert people[[]].shape == (0, 2)


def test_changing_a_result_leaves_the_embedding_alone(people):
    people["ann"][:] = 0
    people[["ann"]][:] = 0
    frame = people.to_pandas()
    frame.iloc[0] = 0
    assert people["ann"].tolist() == [3, 4]
    with pytest.raises(ValueError, match="read-only"):
        people.ids[0] = "zed"


def test_a_frame_goes_out_and_comes_back(people):
    frame = people.to_pandas()
    expected = pd.DataFrame(np.float32([[3, 4], [1, 2], [5, 6]]), index=pd.Index(["ann", "bob", "cy"], name="id"))
    pd.testing.assert_frame_equal(frame, expected)
    assert Embedding(frame.index, frame)["bob"].tolist() == [1, 2]


def test_a_pickle_keeps_everything_but_the_caches(people):
    people = as_if_fitted(people, {"model": "DeepWalk"})
    before = pickle.dumps(people)
    assert people.ids[0] in people
    assert pickle.dumps(people) == before
    copy = pickle.loads(before)
    assert copy["bob"].tolist() == [1, 2]
    assert (copy.trained.tolist(), parameters_of(copy)) == ([False, True, True], {"model": "DeepWalk"})


@pytest.mark.parametrize(
    ("ids", "vectors", "trained", "message"),
    [
        (["a", "b"], np.ones((3, 2)), None, "2 ids but 3 vectors"),
        (["a", "b"], [1, 2], None, r"shape is \(2,\)"),
        (["a", "b"], np.ones((2, 0)), None, "at least one column"),
        (["a", "b"], [[1, 2], [3]], None, "rows of one length"),
        (["a", "b"], [["1"], ["x"]], None, "real numbers"),
        (["a", "b"], [[1j], [2]], None, "real numbers"),
        (["a", "b"], np.ma.masked_equal([[1], [2]], 2), None, "masked"),
        (["b", "a"], [[1, 2], [3, np.nan]], None, "'a' has nan in column 1"),
        (["a", "b"], [[1e39], [1]], None, "'a' has inf in column 0"),
        (["b", "a", "b"], np.eye(3), None, "'b' is repeated: it names vectors 1 and 3"),
        ([7, "7"], np.eye(2), None, "7 is repeated"),
        (["a", None], np.eye(2), None, "missing"),
        ({"a", "b"}, np.eye(2), None, "no order"),
        (["a", "b"], np.eye(2), [True], "one flag for each"),
        (["a", "b"], np.eye(2), ["yes", "no"], "only True and False"),
        (["a", "b"], np.eye(2), [True, None], "only True and False"),
    ],
)
def test_bad_input_is_named(ids, vectors, trained, message):
    with pytest.raises(InputError, match=message):
        Embedding(ids, vectors, trained=trained)


def test_push_adds_and_repeated_ids_add_up(people):
    people.push(["cy", "ann", "cy"], [[1, 0], [0.5, 0.5], [2, -1]])
    people.push([], [])
    assert people.pull(["cy", "bob", "ann"]).tolist() == [[8, 5], [1, 2], [3.5, 4.5]]
    assert people.trained.tolist() == [False, True, True]


def test_push_copies_an_array_that_is_read_only():
    vectors = np.zeros((1, 2), np.float32)
    vectors.flags.writeable = False
    embedding = Embedding([1], vectors)
    embedding.push([1], [[1, 2]])
    assert (embedding.vectors.tolist(), vectors.tolist()) == ([[1, 2]], [[0, 0]])


@pytest.mark.parametrize(
    ("ids", "deltas", "error", "message"),
    [
        (["ann", "zed"], np.ones((2, 2)), KeyError, "'zed'"),
        ("ann", [1, 1], InputError, r"collection of ids, such as \['ann'\]"),
        (["ann", "bob"], [1, 1], InputError, r"shape \(2, 2\)"),
        (["cy", "bob"], [[1, 1], [1, np.nan]], InputError, "Row 1 of deltas"),
        (["cy", "bob", "bob"], [[1, 1], [1, -3e38], [1, -3e38]], InputError, "Row 1 of deltas"),
    ],
)
def test_a_bad_push_changes_nothing(people, ids, deltas, error, message):
    with pytest.raises(error, match=message):
        people.push(ids, deltas)
    assert people.vectors.tolist() == [[3, 4], [1, 2], [5, 6]]


def test_a_gathered_copy_outlives_changes_and_close(people):
    copy = people.gather()
    people.push(["ann"], [[1, 1]])
    people.close()
    people.close()
    assert copy["ann"].tolist() == [3, 4]
    assert repr(people) == "<Embedding: 3 string ids, dim=2, 1 untrained, closed>"
    with pytest.raises(InputError, match="closed"):
        people.vectors  # noqa: B018


def test_a_dask_array_has_the_rows_in_several_chunks():
    vectors = np.arange(300_000, dtype=np.float32)[:, None]
    array = Embedding(range(300_000), vectors).to_dask_array()
    assert array.npartitions > 1
    np.testing.assert_array_equal(array.compute(), vectors, strict=True)
    assert Embedding([], np.empty((0, 3))).to_dask_array().compute().shape == (0, 3)


def test_select_keeps_rows_flags_and_id_order(people):
    chosen = people.select(["cy", "ann", "cy"])
    assert (list(chosen), chosen.vectors.tolist(), chosen.trained.tolist()) == (
        ["ann", "cy"],
        [[3, 4], [5, 6]],
        [False, True],
    )
    assert len(people.select([])) == 0
    with pytest.raises(KeyError, match="'zed'"):
        people.select(["zed"])


def test_a_side_loses_its_prefix_and_is_ordered_anew(people):
    both = Embedding(["usér:10", "usér:9", "item:a:b", "item:9"], [[1], [2], [3], [4]], trained=[0, 1, 1, 1])
    users = both.select(side="usér")
    assert (list(users), users.vectors.tolist(), users.trained.tolist()) == ([9, 10], [[2], [1]], [True, False])
    assert list(both.select(side="item")) == ["9", "a:b"]
    assert both.select(["item:9", "usér:9"], side="item").to_pandas()[0].to_dict() == {9: 4}
    with pytest.raises(InputError, match="Give side as 'item' or 'usér'"):
        both.select(side="user")
    with pytest.raises(InputError, match="bipartite=True"):
        people.select(side="user")


def test_the_html_view_is_short_and_shows_ids_as_typed():
    odd = ["$x$", "&amp;", "<b>", "</table>"]
    embedding = Embedding([*odd, "x" * 9_000, *(f"z{number}" for number in range(995))], np.ones((1000, 2)))
    view = as_if_fitted(embedding, {"model": "<i>"})._repr_html_()
    assert [code.text for code in ElementTree.fromstring(view).iter("code")] == [
        *sorted(odd),
        "x" * 39 + "…",
        "…",
        "<i>",
    ]
    assert "1,000 of 1,000" in view


def test_using_stored_vectors_loads_neither_numba_nor_dask(people, tmp_path):
    people.to_parquet(tmp_path / "people.parquet")
    program = (
        "import sys, neembed; neembed.read_embedding('people.parquet', gather=False).most_similar('bob');"
        "print(sorted({'dask', 'distributed', 'numba', 'pyarrow'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "['pyarrow']\n"


def test_closing_a_shallow_copy_leaves_the_original_open():
    embedding = Embedding([1], [[2]])
    copy.copy(embedding).close()
    assert embedding[1].tolist() == [2]


def test_a_tuple_finds_the_node_that_was_one():
    e = Embedding(["(0, 1)", "0", "1"], [[5], [6], [7]])
    assert (e[(0, 1)].tolist(), e[(1, 0)].tolist(), e[[0, 1]].tolist()) == ([5], [[7], [6]], [[6], [7]])
    assert [(0, 1) in e, (1, 0) in e] == [True, False]
