"""Ids whose spelling shows a slip, by which one node would become two, or two become one."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import is_plain_integer, to_numpy, without_zeros
from neembed.graph.nodes import NodeIndex, prefixed
from neembed.schema.names import NULLS

_MAX_STRAY_WORDS = 4
_NUMBER = r"^-?[0-9]+([.,][0-9]+)?$"
_FLOAT = r"^-?[0-9]+[.,]00?$"
_CAUSES = {
    r"^[1-9]([.,][0-9]{1,5})?E\+[0-9]{2}$": "a spreadsheet may have rounded it, which merges nodes. Save it as text",
    r"^(-+|NULL|NaN|\\N|#?N/A|<NA>|#[A-Z/0]+[!?])$": "it may stand for an empty cell. Fill it in, or remove those rows",
    r"^[#%]+$|\S # [^0-9]": "it may come from a comment. Give that a line of its own, which starts with '# '",
}


def plainly_spelled(index: NodeIndex, sides: Callable[[], np.ndarray], name: str) -> pa.Array | None:
    """The ids with `2` for `2.0`, as pandas writes integers in a column that had a gap. None if that changes none."""
    if index.ids.type == pa.int64():
        return None
    bare = index.bare if index.declared else index.ids
    odd = bare.filter(pc.match_substring_regex(bare, "|".join([_FLOAT, *_CAUSES])))
    for pattern, cause in _CAUSES.items():
        for id in odd.filter(pc.match_substring_regex(odd, pattern))[:1]:
            raise _slip(name, id, cause)
    if not len(odd) and not pc.any(pc.ascii_is_decimal(bare)).as_py():
        return None
    groups = [index.codes == code for code in range(len(index.declared))] or sides()
    is_number = to_numpy(pc.match_substring_regex(bare, _NUMBER))
    for group in groups:
        words, numbers = bare.filter(group & ~is_number), int(np.count_nonzero(group & is_number))
        nulls = words.filter(pc.is_in(pc.utf8_lower(words), pa.array(list(NULLS), words.type)))
        if 0 < len(words) <= min(_MAX_STRAY_WORDS, numbers // 2) or (0 < len(nulls) == len(words) and numbers):
            raise _slip(
                name, words[0], "the others are numbers, so it may be a gap, a header or a footer. Remove that row"
            )
    if not len(odd):
        return None
    is_whole = to_numpy(is_plain_integer(whole := without_zeros(bare)))
    # Beside 1.1, they are versions. And most of some column must be numbers, or they are words of a text.
    is_float = np.any([group for group in groups if 2 * np.count_nonzero(group & is_whole) > group.sum()], axis=0)
    for group in groups if index.declared else [np.ones(len(bare), np.bool_)]:
        is_float = is_float & ~(group & np.any(group & is_number & ~is_whole))
    plain = pc.if_else(np.broadcast_to(is_float, len(bare)).copy(), whole, bare)
    if plain.equals(bare):
        return None
    for code, group in enumerate(groups if index.declared else ()):
        plain = pc.if_else(group, prefixed(index.declared[code], plain), plain)
    return plain


def _slip(name: str, id: pa.Scalar, cause: str) -> InputError:
    return InputError(f"{name} has the id {id.as_py()!r}: {cause}. If it is meant, pass id_type='string'.")
