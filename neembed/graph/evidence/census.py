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
        return self._count_pairs() >= pairs

    def may_not_be_ends(self) -> bool:
        """Row numbers and times may be above every id, so only a lower first column counts as an order."""
        return not self._is_one_kind(np.less_equal)

    def ids_shared_by_chance(self) -> str:
        return "" if self._is_one_kind(np.less_equal, np.greater_equal) else self.shared_ids()

    def may_have_a_row_per_node(self) -> bool:
        """Some nodes are named by no other."""
        return 3 * len(self._ids) > sum(len(batch[0]) for batch in self._ends)

    def first_edge_is_alone(self) -> bool:
        return all(self._comes_once(column[0]) for column in self._own[0])

    def last_id_is_a_total(self) -> str:
        ids = {str(self._ids[column[-1]]): column[-1] for column in self._own[-1]}
        return next(
            (id for id, node in ids.items() if is_total(id.rpartition(":")[2] or id) and self._comes_once(node)), ""
        )

    def first_row_counts(self) -> bool:
        """It has the number of edges below, and enough nodes for them: `nodes edges` or `rows columns entries`."""
        rows = sum(len(batch[0]) for batch in self._own) - 1
        nodes, edges, *others = (int(cell[:19] or 0) for cell in [*self._found, ""])
        if rows > 2 and others[:1] == [rows]:
            tops = [max(batch[side].max() for batch in self._own) for side in (0, 1)]
            if tops == [column[0] for column in self._own[0]]:
                return True
        nodes, edges = (edges, nodes) if nodes == rows != edges else (nodes, edges)
        return rows > 2 and rows in (edges, 2 * edges) and len(self._ids) - 2 <= nodes <= 4 * len(self._ids)

    def _is_one_kind(self, *orders: np.ufunc) -> bool:
        """The columns hold much the same ids, in a way that two unrelated numberings would not."""
        sources, targets = map(np.flatnonzero, sides := self._sides())
        fewer, more = sorted((len(sources), len(targets)))
        if np.count_nonzero(sides.all(axis=0)) < max(fewer / 2, more / 4):
            return False
        rows = sum(len(batch[0]) for batch in self._ends)
        loops = sum(int(np.count_nonzero(np.equal(*batch))) for batch in self._ends)
        if any(all(order(*batch).all() for batch in self._ends) for order in orders):
            return not loops or rows - loops > 20  # each edge is written from the same end
        beyond = abs(int(sources[-1] - targets[-1]))
        if beyond > min(len(self._ids) / 3, 5 + len(self._ids) / 20):
            return False
        # Chance pairs user 7 with item 7, but gives few pairs twice or in both orders.
        return not loops or (2 * rows < len(sources) * len(targets) and 4 * self._count_pairs() < 3 * (rows - loops))

    def _count_pairs(self) -> int:
        """Distinct pairs of two nodes, in either order."""
        size = len(self._ids)
        seen = [np.minimum(*batch).astype(np.int64) * size + np.maximum(*batch) for batch in self._ends]
        return int(np.count_nonzero(np.not_equal(*np.divmod(np.unique(np.concatenate(seen)), size))))

    def _comes_once(self, node: int) -> bool:
        counts = accumulate(np.count_nonzero(column == node) for batch in self._own for column in batch)
        return all(count < 2 for count in counts)

    def _sides(self) -> np.ndarray:
        sides = np.zeros((2, len(self._ids)), np.bool_)
        for sources, targets in self._ends:
            sides[0, sources] = sides[1, targets] = True
        return sides


OF_ALL_FILES = (Census.shared_ids, Census.has_all_pairs, Census.may_not_be_ends, Census.ids_shared_by_chance)
