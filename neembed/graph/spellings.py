"""Ids whose spelling shows a slip: integers that were written as floats, or comments that were taken for ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import BadValue, as_ids, is_plain_integer

# With more digits the float may have lost some, and 2.000 may be two thousand.
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]{0,14})[.,]00?$"
_ROUNDED = r"^[1-9]([.,][0-9]{1,5})?E\+[0-9]{2}$"  # as a spreadsheet shows a long integer
_BLANK = r"^-+$"
_MAX_STRAY_NAMES = 4
_COMMENT = r"^#+$|^#+ |\S # [^0-9]"


def read_ids(values: Any, *, what: str, id_type: str | None) -> pa.Array:
    """As `as_ids`, but `id_type="int"` also takes `2.0`, by its digits."""
    try:
        return as_ids(values, what=what, id_type=id_type)
    except BadValue:
        if id_type != "int":
            raise
    return as_ids(_without_zeros(as_ids(values, what=what, id_type="string")), what=what, id_type="int")


def slips(ids: np.ndarray) -> Iterator[str]:
    """Signs, among ids in order, that one node became two or two became one. Each follows the name of a file."""
    if spelling := _find_whole_float(ids):
        yield (
            f"has ids such as {spelling!r}, as pandas writes integers in a column with gaps. They are kept as "
            "written, so 2.0 is not the node 2. Pass id_type='int' to read them as integers, or id_type='string' to "
            "keep them."
        )
    yield from _doubts_about_spellings(ids)


def _find_whole_float(ids: np.ndarray) -> str | None:
    """Among ids in order, one such as `2.0`, if `2` is an id too or all of them stand for integers."""
    if ids.dtype != object:
        return None
    start, end = ids.searchsorted(["-", ":"])  # all that may be numbers
    spellings = pa.array(ids[start:end], pa.large_string())
    floats = spellings.filter(pc.match_substring_regex(spellings, _WHOLE_FLOAT))
    if len(floats) == 0:
        return None
    doubled = floats.filter(pc.is_in(_without_zeros(floats), spellings))
    if len(doubled):
        return doubled[0].as_py()
    return floats[0].as_py() if len(floats) + pc.sum(is_plain_integer(spellings)).as_py() == len(ids) else None


def _doubts_about_spellings(ids: np.ndarray) -> list[str]:
    if ids.dtype != object:
        return []
    spellings = pa.array(ids, pa.large_string())
    causes = {
        _ROUNDED: "a spreadsheet may have rounded it, which merges nodes. Save the column as text",
        _BLANK: "it may stand for an empty cell. Fill it in, or remove that row",
        _COMMENT: "it may come from a comment. Among the edges, a line with an edge's columns is one, so remove it",
    }
    odd = spellings.filter(pc.match_substring_regex(spellings, "|".join(causes)))
    found = {cause: odd.filter(pc.match_substring_regex(odd, pattern)) for pattern, cause in causes.items()}
    start, end = ids.searchsorted(["-", ":"])  # all that may be numbers
    names = pa.concat_arrays([spellings[:start], spellings[end:]])
    if len(odd) == 0 and len(names) <= min(_MAX_STRAY_NAMES, (end - start) // 2):
        stray = "the others are integers, so it may come from a header or a footer. Remove that row"
        found[stray] = names if pc.all(is_plain_integer(spellings[start:end])).as_py() else names[:0]
    way_out = "If it is meant, pass id_type='string'."
    return [f"has the id {matches[0].as_py()!r}: {cause}. {way_out}" for cause, matches in found.items() if matches]


def _without_zeros(spellings: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(spellings, _WHOLE_FLOAT, r"\1")
