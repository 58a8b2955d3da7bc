"""`fit`'s `init`, `freeze` and `keep_missing`: match an earlier embedding's ids with the new data's."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, to_numpy
from neembed.base.pieces import runs
from neembed.base.progress import Monitor
from neembed.embedding import Contents, Embedding, contents_of, origin, read_embedding
from neembed.embedding.index import refuse_near_misses
from neembed.embedding.inferring import mean_of_targets
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards, runs_of
from neembed.kernels.rows import scale_to_unit_length
from neembed.objectives.skip_gram import FrozenRows
from neembed.table import Table
from neembed.table.components import mean_row
from neembed.training.trainer import Trainer

_FLOATS_AT_ONCE = 2**22
_IDS_POWER = 4  # a tenth of a graph's edges can touch most of its nodes
_ROWS_MEASURED = 4096
# Parameters that only reshaped vectors have: QuickWalk's and a recommender's, and what later steps add.
_RESHAPED = {"iterations", "popularity", "penalty", "smooth", "refine", "foreign_init"}


class WarmStart(NamedTuple):
    """An export holds no context vectors. They are rebuilt first, while the rows that have a start are held still.

    A run forgets what its data lacks, so after a run on little data the old rows go most of the way back.
    """

    known: np.ndarray  # a flag for each token that has a vector to start from
    trained: np.ndarray  # for each whose vector means something
    fixed: np.ndarray  # and for each whose vector must not change
    pull: Callable[[np.ndarray], np.ndarray]  # the vectors of known tokens
    old: np.ndarray  # a flag for each token whose start was learnt from earlier data
    share: float  # of its move that such a token keeps in the end
    columns: slice = slice(None)  # that are being trained

    def frozen(self, counts: np.ndarray) -> FrozenRows:
        always = self.fixed | (self.known & (counts == 0))
        return FrozenRows(self.trained | always, always)

    def _by_block(self, trainer: Trainer, flags: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for tokens in map(trainer.grid.layout.tokens, range(trainer.grid.blocks)):
            yield (tokens := tokens[flags[tokens]]), self.pull(tokens)[:, self.columns]

    def put_into(self, trainer: Trainer) -> None:
        for tokens, rows in self._by_block(trainer, self.known):
            trainer.select(tokens).put(rows, self.trained[tokens])

    def shorten_moves(self, trainer: Trainer) -> None:
        for tokens, rows in self._by_block(trainer, self.old) if self.share < 1 else ():
            moved = trainer.select(tokens)
            moved.put(rows + np.float32(self.share) * (moved.pull() - rows), self.trained[tokens])


class Refresh(NamedTuple):
    old: Contents
    freeze: bool
    keep_missing: bool
    edges: origin.Parameters  # of the new graph, if the data is one
    is_foreign: bool  # training would pull the old vectors, and the means of them, towards another geometry
    choices: dict[str, Any]  # that a checkpoint keeps

    @property
    def ids_to_keep(self) -> NodeIndex | None:
        return self.old.nodes if self.keep_missing else None

    def share_of_moves(self, nodes: NodeIndex) -> float:
        """How much data there is with these nodes, beside what the old vectors learnt from. At most 1."""
        if self.edges and (learnt := origin.arcs_learnt(self.old.parameters)):
            return min(origin.arcs_learnt(self.edges) / learnt, 1)
        positions = self.old.nodes.match(nodes)
        shown, trained = np.count_nonzero(self.old.trained[positions[positions >= 0]]), self.old.trained.sum()
        return int(shown) ** _IDS_POWER / int(trained) ** _IDS_POWER if trained else 1

    def origin(self, data: Any) -> origin.Parameters:
        """Of the new vectors. If they come from a small part of an unknown graph, the next refresh must know that."""
        old = self.old.parameters
        is_part = self.edges and not origin.arcs_learnt(old) and self.share_of_moves(data.nodes) < 0.5
        flags = {name: True for name, it in {"foreign_init": self.is_foreign, "size_unknown": is_part}.items() if it}
        return flags | origin.edges_seen(old, self.edges) | origin.space_to_join(old, self.old.table)

    def with_old_types(self, nodes: NodeIndex, arcs: ArcShards | None) -> NodeIndex:
        """A week's rows may not name their sides. Old nodes keep theirs, and a new one is opposite its neighbours."""
        old = self.old.nodes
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

    def match(self, nodes: NodeIndex, in_data: np.ndarray, arcs: ArcShards | None, monitor: Monitor) -> WarmStart:
        """The start for these ids. `in_data` is false for ids that are only kept.

        With `arcs`, a new node starts among its old neighbours. A week's edges alone are too few to lead it there.
        """
        ids = self.old.nodes.spelling(nodes)
        positions = self.old.nodes.find(ids)
        known = positions >= 0
        # Data that has both spellings, as text has "The" and "the", tells them apart.
        only_old = IdIndex(np.delete(self.old.nodes.array, positions[known & in_data]))
        refuse_near_misses(only_old, ids.filter(~known), "The data has")
        shared = int(np.count_nonzero(known & in_data))
        if not shared:
            theirs, ours = self.old.nodes.array[:3].tolist(), to_numpy(ids.filter(in_data)[:3]).tolist()
            raise InputError(f"init shares no id with the data: its ids start {theirs}, and the data's {ours}.")
        trained, fixed = known & self.old.trained[positions], known & self.freeze
        placed = arcs.ends_between(~trained & ~fixed, trained)[0] if arcs else np.zeros_like(known)

        def pull_old(tokens: np.ndarray) -> np.ndarray:
            return self.old.table.take(positions[tokens])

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
        share = 1 if self.freeze or self.is_foreign else self.share_of_moves(nodes.take(np.flatnonzero(in_data)))
        share = self.choices.setdefault("share_of_moves", share)
        if share < 0.9:
            overlap += f" init learnt from more data, so its vectors keep {share:.1%} of their moves."
        monitor.note(overlap)
        return WarmStart(known | placed, trained | placed, fixed, pull, trained & in_data, share)

    def scale_new_rows(self, nodes: NodeIndex, table: Table) -> None:
        """To the root mean square length of the old ones."""
        if not len(old := np.flatnonzero(self.old.trained)):
            return
        sample = self.old.table.take(old[:: 1 + len(old) // _ROWS_MEASURED])
        length = np.float32(math.sqrt(math.fsum(mean_row(np.square(sample, dtype=np.float64)))))
        positions = self.old.nodes.match(nodes)
        new = np.flatnonzero(table.trained & ((positions < 0) | ~(self.old.trained[positions] | self.freeze)))
        for run in runs(len(new), table.dim):
            rows, trained = table.take(new[run]), table.trained[new[run]]
            scale_to_unit_length(rows, trained, None)
            table.select(new[run]).put(rows * length, trained)

    def fingerprint(self) -> str:
        step, count = max(1, _FLOATS_AT_ONCE // self.old.dim), len(self.old)
        digests = [digest(self.old.table.take(np.arange(at, min(at + step, count)))) for at in range(0, count, step)]
        return digest(
            self.old.nodes.ids.cast(pa.large_string()), self.old.trained, pa.array(digests, pa.large_string())
        )


@contextmanager
def open_refresh(
    init: Any, model: origin.Parameters, edges: origin.Parameters, choices: dict[str, Any], **reading: Any
) -> Iterator[Refresh]:
    """`model` describes the new fit. `reading` has the options of `read_embedding`, for an `init` that is a path."""
    if not isinstance(init, Embedding | str | os.PathLike):
        raise InputError(
            f"init must be an Embedding, such as a model's embedding_, or a path, not {type(init).__name__}."
        )
    with nullcontext(init) if isinstance(init, Embedding) else closing(read_embedding(init, **reading)) as opened:
        old = contents_of(opened)
        if old.dim != model["dim"]:
            raise InputError(f"init has vectors of width {old.dim}, but dim is {model['dim']}. Set dim={old.dim}.")
        # Vectors from elsewhere pass for any kind.
        is_other_kind = "model" in old.parameters and old.parameters.get("order") != model.get("order")
        is_foreign = choices.setdefault("foreign_init", is_other_kind or not _RESHAPED.isdisjoint(old.parameters))
        keep_missing = choices.get("keep_missing", model["init"]["keep_missing"])
        yield Refresh(old, model["init"]["freeze"], keep_missing, edges, is_foreign, choices)
