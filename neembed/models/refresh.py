"""`fit`'s `init`, `freeze` and `keep_missing`: match an earlier embedding's ids with the new data's."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, to_numpy
from neembed.base.pieces import runs
from neembed.embedding import Embedding, contents_of, origin, read_embedding
from neembed.embedding.index import refuse_near_misses
from neembed.embedding.inferring import mean_of_targets
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards, runs_of
from neembed.kernels.rows import scale_to_unit_length
from neembed.table import Table
from neembed.table.components import mean_row
from neembed.training.warm_start import WarmStart

_FLOATS_AT_ONCE = 2**22
_IDS_POWER = 4  # a tenth of a graph's edges can touch most of its nodes
_ROWS_MEASURED = 4096
# Parameters that only reshaped vectors have: QuickWalk's and a recommender's, and what later steps add.
_RESHAPED = {"iterations", "blend", "smooth", "refine", "foreign_init"}


def can_go_on(old: origin.Parameters, new: origin.Parameters) -> bool:
    """Whether the old vectors are as a model with the `new` parameters leaves them. Those from elsewhere may be."""
    return _RESHAPED.isdisjoint(old) and ("model" not in old or old.get("order") == new.get("order"))


class Refresh(NamedTuple):
    old: Embedding
    freeze: bool
    keep_missing: bool
    arcs: int = 0  # of the new graph, if the data is one
    as_given: bool = False  # by a checkpoint that began so: no node is placed, and no move cut short
    is_foreign: bool = False  # training would pull the old vectors, and the means of them, towards another geometry

    @property
    def ids_to_keep(self) -> NodeIndex | None:
        return contents_of(self.old).nodes if self.keep_missing else None

    def share_of_moves(self, nodes: NodeIndex) -> float:
        """How much data there is with these nodes, beside what the old vectors learnt from. At most 1."""
        if self.arcs and (learnt := origin.arcs_learnt(contents_of(self.old).parameters)):
            return min(self.arcs / learnt, 1)
        positions = contents_of(self.old).nodes.match(nodes)
        shown, trained = np.count_nonzero(self.old.trained[positions[positions >= 0]]), self.old.trained.sum()
        return int(shown) ** _IDS_POWER / int(trained) ** _IDS_POWER if trained else 1

    def hides_size(self, nodes: NodeIndex) -> bool:
        """Whether a graph of these nodes is a small part of an unknown one. The next refresh must know that."""
        return not origin.arcs_learnt(contents_of(self.old).parameters) and self.share_of_moves(nodes) < 0.5

    def with_old_types(self, nodes: NodeIndex, arcs: ArcShards | None) -> NodeIndex:
        """A week's rows may not name their sides. Old nodes keep theirs, and a new one is opposite its neighbours."""
        old = contents_of(self.old).nodes
        if not old.hidden_types or (nodes.types and nodes.codes.min() >= 0) or nodes.is_spelled:
            return nodes
        if not nodes.types:
            nodes = NodeIndex(nodes.ids, old.types, old.codes_of(nodes))
        codes = nodes.codes.copy()
        while arcs and len(nodes.types) == 2 and not arcs.linked(codes, 2).diagonal().any():
            before = codes.copy()
            for side in (0, 1):
                starts, ends = (
                    arcs.ends_between(codes < 0, codes == side)[0],
                    arcs.ends_between(codes == side, codes < 0)[1],
                )
                codes[starts | ends] = 1 - side
            if np.array_equal(codes, before):
                break
        return NodeIndex(nodes.ids, nodes.types, codes)

    def match(self, nodes: NodeIndex, in_data: np.ndarray, arcs: ArcShards | None) -> tuple[WarmStart, str]:
        """The start for these ids, and a sentence on the overlap. `in_data` is false for ids that are only kept.

        With `arcs`, a new node starts among its old neighbours. A week's edges alone are too few to lead it there.
        """
        ids = contents_of(self.old).nodes.spelling(nodes)
        positions = contents_of(self.old).nodes.find(ids)
        known = positions >= 0
        # Data that has both spellings, as text has "The" and "the", tells them apart.
        only_old = IdIndex(np.delete(self.old.ids, positions[known & in_data]))
        refuse_near_misses(only_old, ids.filter(~known), "The data has")
        shared = int(np.count_nonzero(known & in_data))
        if not shared:
            theirs, ours = self.old.ids[:3].tolist(), to_numpy(ids.filter(in_data)[:3]).tolist()
            raise InputError(f"init shares no id with the data: its ids start {theirs}, and the data's {ours}.")
        trained, fixed = known & self.old.trained[positions], known & self.freeze
        placed = (
            arcs.ends_between(~trained & ~fixed, trained)[0] if arcs and not self.as_given else np.zeros_like(known)
        )

        def pull_old(tokens: np.ndarray) -> np.ndarray:
            return self.old.pull(self.old.ids[positions[tokens]])

        def pull(tokens: np.ndarray) -> np.ndarray:
            rows, is_placed = np.empty((len(tokens), self.old.dim), np.float32), placed[tokens]
            rows[~is_placed] = pull_old(tokens[~is_placed])
            if arcs and len(places := np.flatnonzero(is_placed)):
                degrees = arcs.offsets[tokens[places] + 1] - arcs.offsets[tokens[places]]
                for run in runs_of(degrees, _FLOATS_AT_ONCE // self.old.dim):
                    leaving = arcs.by_node.rows_of(tokens[places[run]])
                    rows[places[run]] = mean_of_targets(leaving, trained, pull_old)
            return rows

        fate = "kept" if self.keep_missing else "left out"
        new, missing = int(np.count_nonzero(~known)), len(self.old) - shared
        overlap = f"Ids: {shared:,} in init, {new:,} new, and {missing:,} only in init ({fate})."
        if self.is_foreign:
            fixed = fixed | trained | placed
            overlap += (
                " init is from another kind of model, or was smoothed or refined, so its vectors stay as they are."
            )
        share = (
            1
            if self.freeze or self.as_given or self.is_foreign
            else self.share_of_moves(nodes.take(np.flatnonzero(in_data)))
        )
        if share < 0.9:
            overlap += f" init learnt from more data, so its vectors keep {share:.1%} of their moves."
        return WarmStart(known | placed, trained | placed, fixed, pull, trained & in_data, share), overlap

    def scale_new_rows(self, nodes: NodeIndex, table: Table) -> None:
        """To the root mean square length of the old ones."""
        if not len(old := np.flatnonzero(self.old.trained)):
            return
        sample = contents_of(self.old).table.take(old[:: 1 + len(old) // _ROWS_MEASURED])
        length = np.float32(math.sqrt(math.fsum(mean_row(np.square(sample, dtype=np.float64)))))
        positions = contents_of(self.old).nodes.match(nodes)
        new = np.flatnonzero(table.trained & ((positions < 0) | ~(self.old.trained[positions] | self.freeze)))
        for run in runs(len(new), table.dim):
            rows, trained = table.take(new[run]), table.trained[new[run]]
            scale_to_unit_length(rows, trained, None)
            table.select(new[run]).put(rows * length, trained)

    def fingerprint(self) -> str:
        step = max(1, _FLOATS_AT_ONCE // self.old.dim)
        digests = [digest(self.old.pull(self.old.ids[at : at + step])) for at in range(0, len(self.old), step)]
        ids = pa.array(self.old.ids).cast(pa.large_string())
        return digest(ids, self.old.trained, pa.array(digests, pa.large_string()))


@contextmanager
def open_refresh(init: Any, freeze: bool, keep_missing: bool, dim: int, **reading: Any) -> Iterator[Refresh | None]:
    """`reading` has the options of `read_embedding`, for an `init` that is a path."""
    if init is None:
        if freeze:
            raise InputError("freeze needs init: the embedding to start from.")
        yield None
        return
    if not isinstance(init, Embedding | str | os.PathLike):
        raise InputError(
            f"init must be an Embedding, such as a model's embedding_, or a path, not {type(init).__name__}."
        )
    old = init if isinstance(init, Embedding) else read_embedding(init, **reading)
    try:
        if old.dim != dim:
            raise InputError(f"init has vectors of width {old.dim}, but dim is {dim}. Set dim={old.dim}.")
        yield Refresh(old, freeze, keep_missing)
    finally:
        if old is not init:
            old.close()
