"""Ids are int64 if every one is an integer in its plain spelling and fits, else strings. They match by spelling."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError

_INT64 = np.iinfo(np.int64)
_FEW_IDS = 32  # up to here, a search in Python beats a call into Arrow


class BadValue(InputError):
    """One value of a column is at fault. A caller that knows its line can put that in place of the position."""

    def __init__(self, what: str, position: int, problem: str) -> None:
        super().__init__(what, position, problem)
        self.what, self.position, self.problem = what, position, problem

    def __str__(self) -> str:
        return f"{self.what}, position {self.position}: {self.problem}"


def as_ids(values: Any, *, what: str, id_type: str | None = None) -> pa.Array:
    """Turn any column of ids into int64 or large_string. `what` names the column in errors."""
    check_id_type(id_type)
    ids = _to_arrow(values, what)
    if len(ids) == 0:
        return pa.array([], pa.large_string() if id_type == "string" else pa.int64())
    if pa.types.is_floating(ids.type):
        ids = _whole_numbers(ids.to_numpy(zero_copy_only=False), what)
    if ids.null_count:
        raise _missing(what, pc.index(ids.is_null(), True).as_py())
    if pa.types.is_integer(ids.type) and id_type != "string" and _fits_int64(ids):
        return ids.cast(pa.int64())
    spellings = _spellings(ids, what)
    if id_type != "string" and (numbers := plain_integers(spellings)) is not None:
        return numbers
    if (empty := pc.index(pc.binary_length(spellings), 0).as_py()) >= 0:
        raise _missing(what, empty)
    if id_type == "int":
        position = pc.index(is_plain_integer(spellings), False).as_py()
        problem = f"the id {spellings[position].as_py()!r} is not a plain 64-bit integer. Mend it, or drop id_type."
        raise BadValue(what, position, problem)
    return spellings


def decoded(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, with no dictionary and no string views, which few of Arrow's functions take."""
    if isinstance(values, pa.ChunkedArray):
        chunks = [decoded(chunk) for chunk in values.chunks or [pa.array([], values.type)]]
        return pa.concat_arrays([it.cast(pa.large_string()) if it.type == pa.string() else it for it in chunks])
    if pa.types.is_dictionary(values.type):
        return decoded(values.dictionary).take(values.indices)
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def as_arrow(values: Any) -> pa.Array:
    """Any column. Values of mixed types, and integers past 64 bits, become strings."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            values = pa.array([None if value is None else str(value) for value in values], pa.large_string())
    return decoded(values)


def without_zeros(spellings: pa.Array) -> pa.Array:
    """`2` for `2.0`. With more digits the float may have lost some, and 2.000 may be two thousand."""
    return pc.replace_substring_regex(spellings, r"^(0|-?[1-9][0-9]{0,14})[.,]00?$", r"\1")


def may_number_rows(index: Any) -> bool:
    """Of a pandas index. Once rows are filtered or shuffled, only a name tells ids from row numbers."""
    is_numeric = getattr(index, "inferred_type", None) in ("integer", "floating", "mixed-integer-float")
    return is_numeric and index.name is None and len(index) > 0 and not np.any(np.modf(index.to_numpy(np.float64))[0])


def refuse_row_numbers(index: Any, what: str) -> None:
    """Wherever a pandas index means ids."""
    if may_number_rows(index):
        raise InputError(
            f"{what} is an unnamed index of integers, which may only number the rows. If the ids are in a column, use "
            "frame.set_index('id'). If these integers are the ids, name the index, as in rename_axis('id')."
        )


def check_id_type(id_type: object) -> None:
    if id_type not in (None, "int", "string"):
        raise InputError(f"id_type must be 'int', 'string' or None, not {id_type!r}.")


def to_numpy(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """An int64 array, or an object array of str."""
    return ids.to_numpy(zero_copy_only=False)


def plain_integers(spellings: pa.Array) -> pa.Array | None:
    """The strings as int64, or None unless every one of them is a plain integer that fits."""
    try:
        spellings[:16].cast(pa.int64())  # a cast that fails is slow, so let a column of names fail early
        numbers = spellings.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    # Arrow also takes 007, -0 and 0x1F. All such spellings sort before "1".
    doubtful = pc.less(spellings, pa.scalar("1", spellings.type))
    return numbers if numbers.filter(doubtful).cast(spellings.type).equals(spellings.filter(doubtful)) else None


def is_plain_integer(spellings: pa.Array) -> pa.Array:
    """For each string, whether it is how an int64 is written."""
    short = pc.match_substring_regex(spellings, r"^(0|-?[1-9][0-9]{0,17})$")
    # Digit strings of one length compare as their numbers do.
    for pattern, limit in ((r"^[1-9][0-9]{18}$", _INT64.max), (r"^-[1-9][0-9]{18}$", _INT64.min)):
        fits = pc.less_equal(spellings, pa.scalar(str(limit), spellings.type))
        short = pc.or_(short, pc.and_(pc.match_substring_regex(spellings, pattern), fits))
    return short


class IdIndex:
    """Finds ids by spelling among distinct ids, which may be in any order."""

    def __init__(self, ids: np.ndarray) -> None:
        self._numeric = ids.dtype.kind in "iu"
        ids = ids.astype(np.int64 if self._numeric else object, copy=False)
        self._order = None if np.all(ids[:-1] <= ids[1:]) else np.argsort(ids, kind="stable")
        self._sorted = ids if self._order is None else ids[self._order]

    def find(self, ids: Any) -> np.ndarray:
        """The position of each of `ids`, or -1 where it is absent."""
        wanted = as_ids(ids, what="the ids to look up", id_type=None if self._numeric else "string")
        if self._numeric and wanted.type != pa.int64():
            plain = is_plain_integer(wanted)
            positions = np.full(len(wanted), -1, np.int64)
            positions[to_numpy(plain)] = self._search(to_numpy(wanted.filter(plain).cast(pa.int64())))
        elif self._numeric or len(wanted) <= max(_FEW_IDS, len(self._sorted) // 32):
            positions = self._search(to_numpy(wanted))
        else:  # enough strings to pay for hashing all that are known
            positions = to_numpy(pc.index_in(wanted, self._strings).fill_null(-1)).astype(np.int64)
        return positions if self._order is None else np.where(positions < 0, -1, self._order[positions])

    @cached_property
    def _strings(self) -> pa.Array:
        return pa.array(self._sorted, pa.large_string())

    def _search(self, wanted: np.ndarray) -> np.ndarray:
        if len(self._sorted) == 0:
            return np.full(len(wanted), -1, np.int64)
        positions = np.searchsorted(self._sorted, wanted).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[positions] == wanted, positions, -1).astype(np.int64, copy=False)


def _to_arrow(values: Any, what: str) -> pa.Array:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{what} must be a flat list of ids, not this {type(values).__name__}.")
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        if getattr(values, "dtype", np.dtype(object)) == np.dtype(object):
            return _from_objects(list(values), what)
        try:
            values = pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):  # such as categories of mixed types
            return _from_objects(list(values), what)
    return decoded(values)


def _from_objects(values: list[Any], what: str) -> pa.Array:
    # Left to infer a type, Arrow would pass integers through a float when a float is among them.
    kinds = set(map(type, values))
    if kinds <= {int, np.int64} and min(values, default=0) >= _INT64.min and max(values, default=0) <= _INT64.max:
        return pa.array(values, pa.int64())
    if kinds != {str}:
        values = [_spell(value, what, position) for position, value in enumerate(values)]
    try:
        return pa.array(values, pa.large_string())
    except UnicodeError as error:
        raise InputError(f"{what} has an id that is not valid Unicode ({error}). Mend it.") from None


def _spell(value: Any, what: str, position: int) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float | np.floating):
        try:
            return str(_whole_numbers(np.array([value]), what)[0].as_py())
        except BadValue as error:
            raise BadValue(what, position, error.problem) from None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        raise _missing(what, position)
    raise BadValue(what, position, f"{value!r} is neither an integer nor a string. Convert the ids to strings.")


def _whole_numbers(floats: np.ndarray, what: str) -> pa.Array:
    """pandas turns a column of integers into floats when it has a gap. They are ids while no digit can be lost."""
    exact = (np.abs(floats) < 2.0 ** (np.finfo(floats.dtype).nmant + 1)) & (floats == np.floor(floats))
    if not exact.all():
        position = int(np.argmin(exact))
        if np.isnan(floats[position]):
            raise _missing(what, position)
        problem = f"the id {floats[position]} is a float that is not an exact integer. Load ids as integers or strings."
        raise BadValue(what, position, problem)
    return pa.array(floats.astype(np.int64))


def _fits_int64(integers: pa.Array) -> bool:
    return integers.type != pa.uint64() or pc.max(integers).as_py() <= _INT64.max


def _spellings(ids: pa.Array, what: str) -> pa.Array:
    is_text = ids.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    if not (is_text or pa.types.is_integer(ids.type) or (pa.types.is_decimal(ids.type) and ids.type.scale == 0)):
        raise InputError(f"{what} holds values of type {ids.type}, but ids are integers or strings. Convert them.")
    try:
        return ids.cast(pa.large_string())
    except pa.ArrowInvalid:
        raise InputError(f"{what} holds bytes that are not UTF-8 text. Convert them to strings.") from None


def _missing(what: str, position: int) -> BadValue:
    return BadValue(what, position, "an id is missing. Fill it in, or remove that row.")
