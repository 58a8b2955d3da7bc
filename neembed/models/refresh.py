"""`fit`'s `init`, `freeze` and `keep_missing`: match an earlier embedding's ids with the new data's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, to_numpy
from neembed.embedding import Embedding, read_embedding
from neembed.graph.shards import ArcShards
from neembed.training.warm_start import WarmStart

_FLOATS_AT_ONCE = 2**22
_MIN_LINKED_SHARE = 2 / 3  # of the old nodes; a whole graph seldom loses a third of its nodes between two fits


class Refresh(NamedTuple):
    old: Embedding
    freeze: bool
    keep_missing: bool

    @property
    def ids_to_keep(self) -> np.ndarray | None:
        return self.old.ids if self.keep_missing else None

    def match(self, ids: pa.Array, in_data: np.ndarray) -> tuple[WarmStart, str]:
        """The start for these ids, and a sentence on the overlap. `in_data` is false for ids that are only kept."""
        positions = IdIndex(self.old.ids).find(ids)
        known = positions >= 0
        shared = int(np.count_nonzero(known & in_data))
        if not shared:
            theirs, ours = self.old.ids[:3].tolist(), to_numpy(ids.filter(in_data)[:3]).tolist()
            raise InputError(f"init shares no id with the data: its ids start {theirs}, and the data's {ours}.")
        trained = known & self.old.trained[positions]
        start = WarmStart(known, trained, self.freeze, lambda tokens: self.old.pull(self.old.ids[positions[tokens]]))
        fate = "kept" if self.keep_missing else "left out"
        new, missing = int(np.count_nonzero(~known)), len(self.old) - shared
        return start, f"Ids: {shared:,} in init, {new:,} new, and {missing:,} only in init ({fate})."

    def missing_edges(self, arcs: ArcShards, start: WarmStart) -> str | None:
        """A warning, if the graph seems to be only what is new. In a whole one, old nodes are linked to each other."""
        linked, old = arcs.ends_between(start.trained, start.trained).any(axis=0), np.count_nonzero(self.old.trained)
        count, mostly_new = np.count_nonzero(linked), np.count_nonzero(~start.known) > old
        if count >= _MIN_LINKED_SHARE * old or mostly_new:
            return None
        return (
            f"Only {count:,} of init's {old:,} nodes have an edge to another of them, so this graph seems to lack the "
            "old edges. A refresh learns from the given edges alone, and places nodes badly without the old ones. "
            "Pass the whole graph, with old and new edges."
        )

    def fingerprint(self) -> str:
        step = max(1, _FLOATS_AT_ONCE // self.old.dim)
        runs = [digest(self.old.pull(self.old.ids[at : at + step])) for at in range(0, len(self.old), step)]
        ids = pa.array(self.old.ids).cast(pa.large_string())
        return digest(ids, self.old.trained, pa.array(runs, pa.large_string()))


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
