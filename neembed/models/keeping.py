"""Leave the shards' rows on their workers, in actors that outlive the fit."""

import asyncio
from itertools import zip_longest
from typing import cast

import numpy as np
import pyarrow as pa

from neembed.cluster.crew import Crew
from neembed.cluster.row_store import ActorStore
from neembed.cluster.team import ActorTeam
from neembed.embedding import Embedding
from neembed.embedding.holding import Holding
from neembed.training.losses import Block
from neembed.training.schedule import INPUTS, BlockName
from neembed.training.shard import Shard
from neembed.training.trainer import Trained


class Keeping:
    def __init__(self, ids: list[pa.Array], width: int, stages: int) -> None:
        self._ids, self._width, self._stages = ids, width, stages
        self._trained = [np.zeros(len(own), np.bool_) for own in ids]
        self._blocks = [np.zeros(len(own), np.uint16) for own in ids]
        self._stores: list[ActorStore] = []

    def take(self, trained: Trained, stage: int) -> None:
        """Move one block at a time on each worker, and free it in the shard, so that no worker holds its rows twice."""
        crew = cast(ActorTeam, trained.team).crew
        seats = [trained.plan.partitions_of(shard, len(crew.workers)) for shard in range(len(crew.workers))]
        crew.each(Shard.drop_outputs)
        if not self._stores:
            self._open_stores(trained, crew, [shard for shard, own in enumerate(seats) for _ in own])
        for turn in zip_longest(*seats):
            now = [(shard, seat) for shard, seat in enumerate(turn) if seat is not None]
            self._move(trained, crew, now, stage * self._width)
            crew.watch.gather([crew.submit(shard, _drop_inputs, seat) for shard, seat in now])

    def _open_stores(self, trained: Trained, crew: Crew, owners: list[int]) -> None:
        layout, dim = trained.plan.grid.layout, self._width * self._stages
        for kind, blocks in enumerate(self._blocks):
            members = [layout.members(seat, sequences=kind == 1)[0] for seat in range(min(layout.blocks, len(blocks)))]
            for seat, positions in enumerate(members):
                blocks[positions] = seat
            used = owners[: len(members)]  # there can be fewer sequences than blocks
            workers = crew.workers[: used[-1] + 1]
            self._stores.append(ActorStore(crew.client, workers, members, used, dim, Holding.of_zeros))

    def _move(self, trained: Trained, crew: Crew, seats: list[tuple[int, int]], first_column: int) -> None:
        """If an earlier stage ran on other workers, Dask takes each block straight to the one that has its rows."""
        results, puts, places = [], [], []
        for shard, seat in seats:
            results.append(crew.submit(shard, Shard.result, seat, self._stages > 1))
            for kind, store in enumerate(self._stores):
                positions, rows = trained.plan.grid.layout.members(seat, sequences=kind == 1)
                if len(positions):
                    owner = store.block_owners[seat]
                    puts.append(store.submit(owner, _put, positions, rows, first_column, inputs=results[-1:]))
                    places.append((kind, positions))
        try:
            flags = crew.watch.wait(lambda: asyncio.gather(*puts), self._stores[0].crew.watch.check)
        finally:
            for task in [*results, *puts]:  # an exception's traceback would keep them alive
                task.release()
        for (kind, positions), own in zip(places, flags, strict=True):
            self._trained[kind][positions] |= own

    def close(self) -> None:
        while self._stores:
            self._stores.pop().close()

    def embeddings(self) -> list[Embedding]:
        stores, self._stores = self._stores, []
        for flags in self._trained:
            flags.flags.writeable = False  # the actors have their own copies
        parts = zip(self._ids, self._trained, stores, self._blocks, strict=True)
        return [Embedding._from_store(*part) for part in parts]


def _put(holding: Holding, block: Block, positions: np.ndarray, rows: slice, first_column: int) -> np.ndarray:
    holding.put(positions, block.rows[rows], block.trained[rows], first_column)
    return block.trained[rows]


def _drop_inputs(shard: Shard, seat: int) -> None:
    shard.blocks.pop(BlockName(INPUTS, seat), None)
