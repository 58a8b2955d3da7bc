import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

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
    people._parameters = {"model": "DeepWalk"}
    before = pickle.dumps(people)
    assert people.ids[0] in people
    assert pickle.dumps(people) == before
    copy = pickle.loads(before)
    assert copy["bob"].tolist() == [1, 2]
    assert (copy.trained.tolist(), copy._parameters) == ([False, True, True], {"model": "DeepWalk"})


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


def test_using_stored_vectors_loads_neither_numba_nor_dask(people, tmp_path):
    people.to_parquet(tmp_path / "people.parquet")
    program = (
        "import sys, neembed; neembed.read_embedding('people.parquet').most_similar('bob');"
        "print(sorted({'dask', 'numba', 'pyarrow'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "['pyarrow']\n"
