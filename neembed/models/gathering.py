"""Bring the shards' rows to the caller, in id order."""

import numpy as np
import pyarrow as pa

from neembed.embedding import Embedding
from neembed.memory import require_memory
from neembed.training.site import Site
from neembed.training.trainer import Trained


def new_result(site: Site, gather: bool, ids: pa.Array, num_sequences: int, width: int, stages: int) -> "Gathering":
    return Gathering(ids, num_sequences, width, stages)


class Gathering:
    def __init__(self, ids: pa.Array, num_sequences: int, width: int, stages: int) -> None:
        self._ids = [ids, pa.array(np.arange(num_sequences))] if num_sequences else [ids]
        self._width, self._unit_length = width, stages > 1
        require_memory(4 * (len(ids) + num_sequences) * width * stages, "The result", "Lower dim.")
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

    def close(self) -> None:
        """Free whatever `embeddings` has not handed over."""
        self._vectors = []

    def embeddings(self) -> list[Embedding]:
        parts = zip(self._ids, self._vectors, self._trained, strict=True)
        return [Embedding(ids, vectors, trained=flags) for ids, vectors, flags in parts]
