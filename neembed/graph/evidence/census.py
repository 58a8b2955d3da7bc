"""What only all the rows of a file can show."""

from itertools import accumulate
from typing import Any

import numpy as np

from neembed.graph.merge import Ends
from neembed.graph.names import is_total


class Census:
    def __init__(self, ids: np.ndarray, ends: list[Ends], first: int, stop: int, found: Any = None) -> None:
        """The file's own batches are `ends[first:stop]`, and `found` is what the clue's test found."""
        self._ids, self._ends, self._own, self._found = ids, ends, ends[first:stop], found

    def shared_ids(self) -> str:
        is_source, is_target = self._sides()
        shared = self._ids[is_source & is_target]
        return f"{len(shared):,} id{'s' * (len(shared) > 1)}, such as {shared[:1].tolist()[0]!r}" if len(shared) else ""

    def has_all_pairs(self) -> bool:
        """In one order or in both, with or without each node and itself."""
        sources, targets = self._sides().sum(axis=1).tolist()
        size = len(self._ids)
        pairs = min(sources * targets, size * (size - 1) // 2)
        if min(sources, targets) < 3 or sum(len(batch[0]) for batch in self._ends) < pairs:
            return False
        seen = [np.minimum(*batch).astype(np.int64) * size + np.maximum(*batch) for batch in self._ends]
        lows, highs = np.divmod(np.unique(np.concatenate(seen)), size)
        return bool(np.count_nonzero(lows != highs) >= pairs)

    def first_edge_is_alone(self) -> bool:
        return all(self._comes_once(column[0]) for column in self._own[0])

    def last_id_is_a_total(self) -> str:
        ids = {str(self._ids[column[-1]]): column[-1] for column in self._own[-1]}
        return next(
            (id for id, node in ids.items() if is_total(id.rpartition(":")[2] or id) and self._comes_once(node)), ""
        )

    def first_row_counts(self) -> bool:
        """One of its ids is the number of edges below, and the other is enough nodes for them."""
        rows = sum(len(batch[0]) for batch in self._own) - 1
        spellings = [str(self._ids[column[0]]).rpartition(":")[2] for column in self._own[0]]
        nodes, edges = (int(spelling) if spelling.isdecimal() else 0 for spelling in spellings)
        nodes, edges = (edges, nodes) if nodes == rows != edges else (nodes, edges)
        return rows > 2 and rows in (edges, 2 * edges) and len(self._ids) - 2 <= nodes <= 4 * len(self._ids)

    def _comes_once(self, node: int) -> bool:
        counts = accumulate(np.count_nonzero(column == node) for batch in self._own for column in batch)
        return all(count < 2 for count in counts)

    def _sides(self) -> np.ndarray:
        sides = np.zeros((2, len(self._ids)), np.bool_)
        for sources, targets in self._ends:
            sides[0, sources] = sides[1, targets] = True
        return sides


OF_ALL_FILES = (Census.shared_ids, Census.has_all_pairs)
