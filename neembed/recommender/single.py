"""One list at a time, as a server asks for it. A batch's machinery would take ten times as long as the search."""

from bisect import bisect_left
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd

from neembed.graph import Graph
from neembed.graph.nodes import NO_TYPE
from neembed.graph.pairs import types_of
from neembed.table import Table
from neembed.table.byte_index import ByteIndex
from neembed.table.search import Among
from neembed.table.shard import as_array

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

BUILDING = RLock()  # held while something is built that threads will share
_NAMES = pd.Index(["id", "candidate", "rank", "score"])
_COLUMNS = {len(names): names for names in (_NAMES, _NAMES[1:])}

Codes = tuple[int, ...]  # of some types. None stands for all nodes.


class SingleLists:
    """For a graph and candidates in this process."""

    def __init__(self, graph: Graph, candidates: Table) -> None:
        self._nodes, self._block = graph.nodes, candidates.group.local("").block
        self._known: list[Any] = [arcs for arcs in (graph.adjacency, graph.parts.left_out) if arcs]
        self._linked = [tuple(map(graph.nodes.types.index, names)) for names in types_of(graph).values()]
        self._indices: dict[Codes | None, ByteIndex] = {}
        self._kinds = (int, np.int64) if graph.ids.dtype == np.int64 else (str,)
        ids = graph.nodes.ids.to_pandas()
        self._ids: Any = ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array

    def position(self, ids: Any) -> int:
        """Of the only one of `ids`, if it is given just as the graph has it. Otherwise -1."""
        if not (isinstance(ids, list | tuple | np.ndarray) and getattr(ids, "ndim", 1) == 1 and len(ids) == 1):
            return -1
        if type(id := ids[0]) not in self._kinds:
            return -1
        at = bisect_left(known := self._nodes.array, id)
        return at if at < len(known) and known[at] == id else -1

    def barred(self, node: int, exclude_known: bool) -> np.ndarray:
        """The pairs that `min_weight` left out are, even if the edges are not."""
        rows = [arcs.targets[arcs.offsets[node] : arcs.offsets[node + 1]] for arcs in self._known]
        if not exclude_known:
            return np.setdiff1d(rows[-1], rows[0])
        return rows[0] if len(rows) == 1 else np.union1d(*rows)

    def linked(self, node: int) -> Codes | None:
        return None if (code := self._nodes.codes[node]) == NO_TYPE else self._linked[code]

    def best(
        self, vector: np.ndarray, own: int, excluded: np.ndarray, k: int, codes: Codes | None, among: Among
    ) -> pd.DataFrame:
        """Of the nodes of `among` or, without that, of these types. The frame has an `id` if `own` is a position."""
        allowed = None
        if among is not None:
            (allowed := np.zeros(len(self._nodes), np.bool_))[among := as_array(among)] = True
            codes = tuple((np.flatnonzero(np.bincount(self._nodes.codes[among] + 1)) - 1).tolist())
        positions, scores = self._index(codes).best(vector, own, excluded, allowed, k)
        asked = [self._ids.take(np.full(len(scores), own))] if own >= 0 else []
        return _frame([*asked, self._ids.take(positions), np.arange(1, len(scores) + 1), scores])

    def _index(self, codes: Codes | None) -> ByteIndex:
        if codes not in self._indices:
            with BUILDING:
                if codes not in self._indices:
                    flags = self._block.trained & (codes is None or np.isin(self._nodes.codes, codes))
                    self._indices[codes] = ByteIndex(self._block.rows, np.flatnonzero(flags))
        return self._indices[codes]


def _frame(columns: list[Any]) -> pd.DataFrame:
    """The usual constructor's checks take half as long as the search."""
    names = _COLUMNS[len(columns)]
    if create_dataframe_from_blocks is None:
        return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
    blocks = [(it[None] if isinstance(it, np.ndarray) else it, np.array([at])) for at, it in enumerate(columns)]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(columns[0])), names.view())
