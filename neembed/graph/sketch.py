"""What a result remembers of the edges that it learnt from, so that a score can tell whether it saw the answers.

Each arc hashes to one of four times as many slots as there are arcs, and the first slots are kept as a bit each. That
is a Bloom filter of a sample. Over a fifth of all pairs hit a set bit, so it does not give a graph's edges away, but
many pairs together show whether they were among them.
"""

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from neembed.base.ids import as_ids, is_plain_integer, to_numpy
from neembed.graph.adjacency import Adjacency
from neembed.graph.graph import Graph, on_shards

_SLOTS_PER_ARC, _BITS = 4, 2**14
_CHANCE = 1e-4  # of so many hits among unseen pairs
_HARMLESS = 0.1  # arcs that can't be accounted for, for each pair


class EdgeSketch(NamedTuple):
    arcs: int
    total: int  # of the arcs' hashes
    bits: np.ndarray

    @classmethod
    def of(cls, graph: Graph, like: "EdgeSketch | None" = None, ids: np.ndarray | None = None) -> "EdgeSketch":
        """It follows the ids' spellings alone, so weights and nodes without edges change nothing."""
        nodes = _node_hashes(graph.ids if ids is None else ids)
        arcs, own = on_shards(
            graph, lambda it: (it.num_arcs, it.group.map(_sketch, nodes, like.arcs if like else it.num_arcs))
        )
        totals, bits = zip(*own, strict=True)
        return cls(arcs, sum(totals) % 2**64, np.any(bits, axis=0))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "EdgeSketch":
        packed = np.frombuffer(zlib.decompress(base64.b64decode(stored["bits"])), np.uint8)
        return cls(stored["arcs"], int(stored["total"], 16), np.unpackbits(packed).view(np.bool_))

    def to_json(self) -> dict[str, Any]:
        bits = base64.b64encode(zlib.compress(np.packbits(self.bits).tobytes())).decode()
        return {"arcs": self.arcs, "total": f"{self.total:x}", "bits": bits}

    def holds(
        self,
        sources: np.ndarray,
        targets: np.ndarray,
        beside: Graph | None,
        tests: int = 1,
        ids: np.ndarray | None = None,
    ) -> bool | None:
        """Whether some of these pairs of ids, which `beside` lacks, are among its arcs. None if it can't tell.

        `tests` sketches are asked about them, and share the chance of a false alarm. `ids` are the nodes of
        `beside` in this sketch's spelling, if that is not their own.
        """
        known = EdgeSketch(0, 0, np.zeros_like(self.bits)) if beside is None else EdgeSketch.of(beside, self, ids)
        if self.total == known.total:  # the same graph
            return False
        pairs = np.unique(_arc_hashes(_node_hashes(sources), _node_hashes(targets)))
        slots, kept = _slots(pairs, self.arcs), np.arange(_BITS) < _SLOTS_PER_ARC * self.arcs
        # The slots that `beside` leaves free tell more, but a much larger graph leaves none.
        for among in (kept, kept & ~known.bits):
            asked = self.bits[slots[among[slots]]]
            if asked.any() and bdtrc(asked.sum() - 1, len(asked), self.bits[among].mean()) < _CHANCE / tests:
                return True
        has_others = (self.bits & ~known.bits).any() or self.arcs - known.arcs >= _HARMLESS * len(pairs)
        return None if has_others and self.bits[slots].all() else False


def _sketch(shard: Adjacency, nodes: np.ndarray, arcs: int) -> tuple[int, np.ndarray]:
    total, bits = 0, np.zeros(_BITS, np.bool_)
    for sources, targets, _ in shard.pieces():
        hashes = _arc_hashes(nodes.take(sources), nodes.take(targets))
        total += int(hashes.sum())
        bits[_slots(hashes, arcs)] = True
    return total, bits


def _slots(hashes: np.ndarray, arcs: int) -> np.ndarray:
    """Of the hashes whose slots are kept."""
    width = (2**64 - 1) // (_SLOTS_PER_ARC * max(arcs, 1))
    return hashes[hashes < width * min(_BITS, _SLOTS_PER_ARC * arcs)] // width


def _arc_hashes(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return sources * targets.byteswap()


def _node_hashes(ids: np.ndarray) -> np.ndarray:
    """The same for `7` and `"7"`. Both end bytes are odd, so that a product loses no bits."""
    column = as_ids(ids, what="the ids")
    if column.type == pa.int64():
        hashes = pd.util.hash_array(to_numpy(column))
    else:
        hashes, plain = pd.util.hash_array(to_numpy(column), categorize=False), is_plain_integer(column)
        hashes[to_numpy(plain)] = pd.util.hash_array(to_numpy(column.filter(plain).cast(pa.int64())))
    return hashes | (1 << 56 | 1)
