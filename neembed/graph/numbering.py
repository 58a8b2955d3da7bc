"""Give each distinct id its rank, without holding every spelling of a large file at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.errors import InputError
from neembed.ids import to_numpy

MAX_NODES = 2**31 - 1
_PENDING_STRINGS = 1 << 21


def check_node_count(count: int, place: str) -> None:
    if count > MAX_NODES:
        raise InputError(f"{place} has {count:,} nodes, but the limit is {MAX_NODES:,}. Embed a part of the graph.")


class Numbering:
    """Takes columns of ids, as `as_ids` makes them. One string among them makes strings of all."""

    def __init__(self) -> None:
        self._pending: list[pa.Array] = []
        self._pending_count = 0
        self._names: pa.Array | None = None  # the distinct strings so far, in order of appearance
        self._codes: list[np.ndarray] = []  # for each column no longer pending, positions in `_names`

    def add(self, ids: pa.Array) -> int:
        """Keep a column, and return its index in the result of `finish`."""
        if ids.type != pa.int64() and self._names is None:
            self._names = pa.array([], pa.large_string())
        self._pending.append(ids)
        self._pending_count += len(ids)
        # Each round hashes the known names again, so rounds grow with them and the total stays linear.
        if self._names is not None and self._pending_count > max(_PENDING_STRINGS, 4 * len(self._names)):
            self._encode_strings()
        return len(self._codes) + len(self._pending) - 1

    def finish(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The distinct ids in order, and each column as int32 positions among them."""
        if self._names is not None:
            self._encode_strings()
            distinct, codes = self._names, self._codes
        else:
            columns = [to_numpy(column) for column in self._pending]
            low = min((int(column.min()) for column in columns if len(column)), default=0)
            span = max((int(column.max()) for column in columns if len(column)), default=0) - low + 1
            if span <= min(2 * self._pending_count, MAX_NODES):
                self._pending = []
                return _rank_by_table(columns, low, span)
            del columns
            distinct, codes = _encode(self._pending, pa.int64())
        self._pending, self._codes, self._names = [], [], None
        order = to_numpy(pc.sort_indices(distinct))  # UTF-8 bytes sort as code points do
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order), dtype=np.int32)
        for index, column in enumerate(codes):
            codes[index] = ranks.take(column)
        return to_numpy(distinct.take(order)), codes

    def _encode_strings(self) -> None:
        columns = [column.cast(pa.large_string()) for column in [self._names, *self._pending] if column is not None]
        self._names, codes = _encode(columns, pa.large_string())
        self._codes += codes[1:]
        self._pending, self._pending_count = [], 0


def _encode(columns: list[pa.Array], kind: pa.DataType) -> tuple[pa.Array, list[np.ndarray]]:
    """The distinct values in order of appearance, and each column's positions among them."""
    try:
        chunks = pa.chunked_array(columns, kind).dictionary_encode().chunks
    except pa.ArrowCapacityError:
        raise InputError(f"The graph has more than {MAX_NODES:,} nodes. Embed a part of it.") from None
    filled = (to_numpy(chunk.indices) for chunk in chunks if len(chunk))  # Arrow may leave out empty chunks
    codes = [next(filled) if len(column) else np.empty(0, np.int32) for column in columns]
    return (chunks[-1].dictionary if chunks else pa.array([], kind)), codes


def _rank_by_table(columns: list[np.ndarray], low: int, span: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Integers that lie close together need no hashing."""
    present = np.zeros(span, np.bool_)
    for column in columns:
        present[column - low] = True
    ranks = np.cumsum(present, dtype=np.int32) - 1
    has_gaps = ranks[-1] + 1 < span
    for index, column in enumerate(columns):
        columns[index] = ranks.take(column - low) if has_gaps else (column - low).astype(np.int32)
    return np.flatnonzero(present) + low, columns
