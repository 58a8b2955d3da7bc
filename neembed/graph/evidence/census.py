"""What only all the rows of a file can show."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neembed.graph.names import is_total
from neembed.graph.rows import EdgeBatch, RowStore


class BatchFacts(NamedTuple):
    """The last three have a source and a target."""

    rows: int
    loops: int
    never_falls: bool  # from a source to its target
    never_rises: bool
    first: list[int]
    last: list[int]
    tops: list[int]

    @classmethod
    def of(cls, batch: EdgeBatch) -> "BatchFacts":
        sources, targets = ends = batch[:2]
        orders = bool(np.all(sources <= targets)), bool(np.all(sources >= targets))
        first, last, tops = np.array([(end[0], end[-1], end.max()) for end in ends]).T.tolist()
        return cls(len(sources), int(np.count_nonzero(sources == targets)), *orders, first, last, tops)


class Counts:
    """Of all the files' rows, each worked out when it is first wanted."""

    def __init__(self, ids: np.ndarray, rows: RowStore) -> None:
        self.ids, self.store = ids, rows

    @cached_property
    def batches(self) -> list[BatchFacts]:
        return self.store.map(BatchFacts.of)

    @cached_property
    def rows(self) -> int:
        return sum(batch.rows for batch in self.batches)

    @cached_property
    def sides(self) -> np.ndarray:
        return self.store.sides(len(self.ids))

    @cached_property
    def pairs(self) -> int:
        return self.store.count_pairs(len(self.ids))


class Census:
    def __init__(self, counts: Counts, own: slice = slice(0), found: Any = None) -> None:
        """`own` has the file's batches, and `found` is what the clue's test found."""
        self._all, self._ids, self._own, self._found = counts, counts.ids, own, found

    def shared_ids(self) -> str:
        is_source, is_target = self._all.sides
        shared = self._ids[is_source & is_target]
        return f"{len(shared):,} id{'s' * (len(shared) > 1)}, such as {shared[:1].tolist()[0]!r}" if len(shared) else ""

    def has_all_pairs(self) -> bool:
        """In one order or in both, with or without each node and itself."""
        sources, targets = self._all.sides.sum(axis=1).tolist()
        size = len(self._ids)
        pairs = min(sources * targets, size * (size - 1) // 2)
        if min(sources, targets) < 3 or self._all.rows < pairs:
            return False
        return self._all.pairs >= pairs

    def may_not_be_ends(self) -> bool:
        """Row numbers and times may be above every id, so only a lower first column counts as an order."""
        return not self._is_one_kind("never_falls")

    def ids_shared_by_chance(self) -> str:
        return "" if self._is_one_kind("never_falls", "never_rises") else self.shared_ids()

    def may_have_a_row_per_node(self) -> bool:
        """Some nodes are named by no other."""
        return 3 * len(self._ids) > self._all.rows

    def first_edge_is_alone(self) -> bool:
        return all(map(self._comes_once, self._all.batches[self._own][0].first))

    def last_id_is_a_total(self) -> str:
        ids = {str(self._ids[node]): node for node in self._all.batches[self._own][-1].last}
        totals = (id for id, node in ids.items() if is_total(id.rpartition(":")[2] or id) and self._comes_once(node))
        return next(map(repr, totals), "")

    def first_row_counts(self) -> bool:
        """It has the number of edges below, and enough nodes for them: `nodes edges` or `rows columns entries`."""
        own = self._all.batches[self._own]
        rows = sum(batch.rows for batch in own) - 1
        nodes, edges, *others = (int(cell[:19] or 0) for cell in [*self._found, ""])
        if rows > 2 and others[:1] == [rows] and np.max([batch.tops for batch in own], axis=0).tolist() == own[0].first:
            return True
        nodes, edges = (edges, nodes) if nodes == rows != edges else (nodes, edges)
        return rows > 2 and rows in (edges, 2 * edges) and len(self._ids) - 2 <= nodes <= 4 * len(self._ids)

    def _is_one_kind(self, *orders: str) -> bool:
        """The columns hold much the same ids, in a way that two unrelated numberings would not."""
        sources, targets = map(np.flatnonzero, sides := self._all.sides)
        fewer, more = sorted((len(sources), len(targets)))
        if np.count_nonzero(sides.all(axis=0)) < max(fewer / 2, more / 4):
            return False
        rows, loops = self._all.rows, sum(batch.loops for batch in self._all.batches)
        if any(all(getattr(batch, order) for batch in self._all.batches) for order in orders):
            return not loops or rows - loops > 20  # each edge is written from the same end
        beyond = abs(int(sources[-1] - targets[-1]))
        if beyond > min(len(self._ids) / 3, 5 + len(self._ids) / 20):
            return False
        # Chance pairs user 7 with item 7, but gives few pairs twice or in both orders.
        return not loops or (2 * rows < len(sources) * len(targets) and 4 * self._all.pairs < 3 * (rows - loops))

    def _comes_once(self, node: int) -> bool:
        return sum(self._all.store.map(_count_of, node, batches=self._own)) < 2


def _count_of(batch: EdgeBatch, node: int) -> int:
    return int(np.count_nonzero(batch.sources == node) + np.count_nonzero(batch.targets == node))


OF_ALL_FILES = (Census.shared_ids, Census.has_all_pairs, Census.may_not_be_ends, Census.ids_shared_by_chance)
