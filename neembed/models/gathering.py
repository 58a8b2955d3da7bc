"""Bring the shards' rows to the caller, in id order."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from neembed.base.memory import require_memory
from neembed.embedding import Embedding
from neembed.embedding.store import MemoryStore
from neembed.training.site import LocalSite, Site
from neembed.training.trainer import Trained


class Result(Protocol):
    def take(self, trained: Trained, stage: int) -> None:
        """Take a stage's rows from its shards, which are of no more use afterwards."""

    def embeddings(self) -> list[Embedding]:
        """The tokens', then the sequences' if they have vectors."""

    def close(self) -> None:
        """Free whatever `embeddings` has not handed over."""


def new_result(site: Site, gather: bool, ids: pa.Array, num_sequences: int, width: int, stages: int) -> Result:
    all_ids = [ids, pa.array(np.arange(num_sequences))] if num_sequences else [ids]
    is_local = isinstance(site, LocalSite)
    if not gather and not is_local:
        from neembed.models.keeping import Keeping  # imports distributed

        return Keeping(all_ids, width, stages)
    way_out = "Lower dim." if is_local else "Pass gather=False to leave the vectors on the workers, or lower dim."
    require_memory(4 * (len(ids) + num_sequences) * width * stages, "The result", way_out)
    return Gathering(all_ids, width, stages)


class Gathering:
    def __init__(self, ids: list[pa.Array], width: int, stages: int) -> None:
        self._ids, self._width, self._unit_length = ids, width, stages > 1
        self._blocks = [np.zeros(len(own), np.uint16) for own in ids]
        # Zeros take no memory until they are written.
        self._vectors = [np.zeros((len(ids), width * stages), np.float32) for ids in self._ids]
        self._trained = [np.zeros(len(ids), np.bool_) for ids in self._ids]

    def take(self, trained: Trained, stage: int) -> None:
        layout, columns = trained.plan.grid.layout, slice(stage * self._width, (stage + 1) * self._width)
        for seat, block in enumerate(trained.team.results(self._unit_length)):
            for kind, (vectors, flags) in enumerate(zip(self._vectors, self._trained, strict=True)):
                positions, rows = layout.members(seat, sequences=kind == 1)
                vectors[positions, columns] = block.rows[rows]
                flags[positions] |= block.trained[rows]
                self._blocks[kind][positions] = seat

    def close(self) -> None:
        self._vectors = []

    def embeddings(self) -> list[Embedding]:
        parts = zip(self._ids, self._vectors, self._trained, self._blocks, strict=True)
        return [
            Embedding._from_store(ids, flags, MemoryStore(rows, flags), blocks) for ids, rows, flags, blocks in parts
        ]
