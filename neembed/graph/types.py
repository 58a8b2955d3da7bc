"""Types of node: what the names of columns, and the prefixes of ids, say of them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import of_type
from neembed.graph.nodes import prefixed
from neembed.schema.names import type_named

_MAX_PREFIXES = 60  # with more, a colon is just a part of the ids
_PREFIX = re.compile(r"([^\W\d][^:]*):(?!//)")
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]{0,14})[.,]0$"


def prefixes(ids: np.ndarray) -> dict[str, range]:
    """The positions of each type among ids in order, if every id starts with one, as `paper:7` does."""
    found, at = dict[str, range](), 0
    while at < len(ids):
        if len(found) == _MAX_PREFIXES or not (match := _PREFIX.match(str(ids[at]))):
            return {}
        found[match[1]] = of_type(ids, match[1])
        at = found[match[1]].stop
    return found


def positions_of_types(ids: np.ndarray, types: Iterable[str]) -> np.ndarray | range:
    """Ascending, among ids in order."""
    runs = sorted((of_type(ids, name) for name in set(types)), key=lambda run: run.start) or [range(0)]
    return runs[0] if len(runs) == 1 else np.concatenate([np.arange(run.start, run.stop) for run in runs])


def as_integers(ids: pa.Array) -> pa.Array:
    """`7` for `7.0` if all are so, which is how pandas writes a column of integers that had a gap."""
    if pa.types.is_integer(ids.type) or not len(ids) or not re.match(_WHOLE_FLOAT, ids[0].as_py()):
        return ids
    is_float = pc.and_(pc.match_substring_regex(ids, _WHOLE_FLOAT), pc.ends_with(ids, ids[0].as_py()[-2:]))
    return pc.utf8_slice_codeunits(ids, 0, -2) if pc.all(is_float).as_py() else ids


def spelled_like(known: np.ndarray, ids: pa.Array, column: object) -> pa.Array:
    """A table's ids as the `known` ones are spelled: without `.0`, and with the type that the column is named for."""
    types = prefixes(known)
    name = type_named(column, types)
    if len(known) and not re.search(r"[.,]0$", str(known[types[name].start if name else 0])):
        ids = as_integers(ids)
    if name is None:
        return ids
    ids = ids.cast(pa.large_string())
    starts = {other: pc.sum(pc.starts_with(ids, f"{other}:"), min_count=0).as_py() for other in types}
    return ids if starts[name] or sum(starts.values()) == len(ids) else prefixed(name, ids)
