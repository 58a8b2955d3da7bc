import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from neembed import InputError
from neembed.base.ids import IdIndex, as_ids, is_plain_integer, to_numpy


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3, "-4", np.int8(0)], [3, -4, 0]),
        ([2**53, 2**53 + 1, 1.0], [2**53, 2**53 + 1, 1]),
        ([-(2**63), str(2**63 - 1)], [-(2**63), 2**63 - 1]),
        ([1, 2**64 + 1], ["1", "18446744073709551617"]),
        (np.array([1, 2**63], np.uint64), ["1", "9223372036854775808"]),
        ([7, "NA"], ["7", "NA"]),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.array(["a", "b"], np.dtypes.StringDType()), ["a", "b"]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (pd.Series([1.0, 2.0]), [1, 2]),
        (pd.Series([1, 2], dtype="Int32"), [1, 2]),
        (pd.Series(["b", 1, "b"], dtype="category"), ["b", "1", "b"]),
        (pd.Series(["b", "a"], dtype="category"), ["b", "a"]),
        (pd.Index(["x", "y"]), ["x", "y"]),
        (pa.chunked_array([["1"], ["2"]]), [1, 2]),
        (pa.array(["x"], pa.string_view()), ["x"]),
        (range(2), [0, 1]),
        ([], []),
    ],
)
def test_ids_are_int64_or_strings(values, expected):
    ids = as_ids(values, what="ids")
    assert ids.to_pylist() == expected
    assert to_numpy(ids).dtype == (object if expected and isinstance(expected[0], str) else np.int64)


@pytest.mark.parametrize(
    "odd", ["007", "-0", "+7", "0x1F", "7.0", "1e3", " 7", "\u0667", str(2**63), str(-(2**63) - 1)]
)
def test_only_the_plain_spelling_is_an_integer(odd):
    assert as_ids(["1"] * 20 + [odd], what="ids")[-1].as_py() == odd
    assert is_plain_integer(pa.array([odd, "0", str(-(2**63))])).to_pylist() == [False, True, True]
    with pytest.raises(InputError, match=r"position 1: .* not a plain 64-bit integer"):
        as_ids(["1", odd], what="ids", id_type="int")


@pytest.mark.parametrize(
    "values", [[1, None], ["a", ""], ["a", float("nan")], ["a", pd.NA], pd.Series([1, None]), pa.array([1, None])]
)
def test_a_missing_id_is_placed(values):
    with pytest.raises(InputError, match="labels, position 1: an id is missing") as caught:
        as_ids(values, what="labels")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "values", [[1.5], [2.0**53], np.array([2**24], np.float32), [True], np.array([True]), [(1, 2)], "abc", 7]
)
def test_what_cannot_be_an_id_is_refused(values):
    with pytest.raises(InputError, match="labels"):
        as_ids(values, what="labels")


def test_ids_are_found_by_spelling():
    numbers = IdIndex(np.array([2**53 + 1, 7, -1]))
    assert numbers.find(["7", "007", 2**53, 2**53 + 1, "x", -1, 2**70]).tolist() == [1, -1, -1, 0, -1, 2, -1]
    names = IdIndex(np.array(["b", "7", "007"], object))
    assert names.find([7, "007", "c"]).tolist() == [1, 2, -1]
    assert names.find([]).tolist() == []
    assert IdIndex(np.array([], np.int64)).find([1]).tolist() == [-1]


@pytest.mark.parametrize("count", [3, 3000])
def test_few_and_many_names_are_found_alike(count):
    rng = np.random.default_rng(0)
    known = [f"é{number}" for number in rng.permutation(1000)]
    wanted = [f"é{number}" for number in rng.integers(0, 1500, count)]
    positions = {name: position for position, name in enumerate(known)}
    assert IdIndex(np.array(known, object)).find(wanted).tolist() == [positions.get(name, -1) for name in wanted]
