"""One worker's part of training: a run of slots, and the blocks that they work on."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neembed.base.memory import release_memory
from neembed.base.threads import Pool
from neembed.kernels.streams import stream_key, substream_keys
from neembed.kernels.tiles import aligned, padded, zero_rows
from neembed.runtime import Peers, Stopped
from neembed.table import TableShard, slice_of
from neembed.training.grid import NO_ROW, Grid
from neembed.training.interface import OUTPUTS, Cells, Expander, MatrixBlock, Objective, Visit
from neembed.training.schedule import BlockName, Executor, Job, schedule_for

_MAX_SANE_VALUE = 1e4
_SPARE_BYTES = 2**25  # of blocks beyond its own that a shard takes before it slows its sender, and at least two
_LITTLE_BYTES = 2**24  # of rows. To give their pages back and ask again would cost QuickWalk a tenth of its time.


class ShardSetup(NamedTuple):
    """What every shard is sent once."""

    grid: Grid
    objective: Objective
    expand: Expander
    held: Any


class SlotResult(NamedTuple):
    examples: int
    loss: float
    shared: Any


class EpisodeResult(NamedTuple):
    """What a shard did in an episode. Sums are kept by slot, so they add up alike for any number of shards."""

    slots: list[SlotResult]
    expand_seconds: float
    train_seconds: float  # of the average thread
    wait_seconds: float  # in which it had no job, because a block was busy or away
    bytes_moved: int


class BufferPool:
    """Places of one size in one array, each used again once its block has left.

    A new array for every block that arrives would cost page faults, and be too small for huge pages.
    """

    def __init__(self, count: int, rows: int, width: int) -> None:
        self._places = np.split(zero_rows(count * rows, width), count)
        self._by_address = {place.ctypes.data: place for place in self._places if rows}
        self._places.reverse()  # a stack, so that places which are never needed take no memory

    def first_use(self, rows: int) -> np.ndarray:
        """Rows of zeros, for a block that starts here."""
        return self._places.pop()[:rows]

    def copy_in(self, rows: np.ndarray) -> np.ndarray:
        if not self._places:
            return aligned(rows, copy=True)
        place = self._places.pop()[: len(rows)]
        place[:] = rows
        return place

    def release(self, rows: np.ndarray) -> None:
        if (place := self._by_address.get(rows.ctypes.data)) is not None:
            self._places.append(place)


class TrainingShard:
    """It makes its blocks, and passes them on as the schedule says. Between episodes all are at home."""

    def __init__(self, peers: Peers, setup: ShardSetup) -> None:
        self.grid, self.objective, self._expand, self._held = setup
        self._peers, self._pool = peers, Pool(peers.threads)
        self._slots = slice_of(self.grid.blocks, peers.index, peers.count)
        self._loaded: dict[int, Sequence[Any]] = {}
        self._next_episode, self._memory, self._stop = 0, np.empty(0, np.uint8), np.zeros(1, np.bool_)

        self.blocks: dict[BlockName, MatrixBlock] = {}
        self._buffers: dict[int, BufferPool] = {}
        self._room = 0  # for so many blocks
        for matrix in range(len(self.objective.matrices)):
            self._make_blocks(matrix)
        schedule = schedule_for(len(self.objective.matrices), self.grid.blocks)
        homes = [shard for shard in range(peers.count) for _ in slice_of(self.grid.blocks, shard, peers.count)]
        self._steps, self._executor = schedule[-1].step + 1, Executor(schedule, homes, peers.index, self.blocks)

    def _make_blocks(self, matrix: int) -> None:
        width, state, rows_per_token = self.objective.matrices[matrix]
        sizes = [rows_per_token * self.grid.sides[matrix].count_rows(at) for at in range(self.grid.blocks)]
        room = len(self._slots)
        if self._peers.count > 1 and matrix == len(self.objective.matrices) - 1:  # the last matrix travels
            room += max(2, _SPARE_BYTES // max(4 * max(sizes) * padded(width), 1))
        self._room += room
        buffers = self._buffers[matrix] = BufferPool(min(room, len(sizes)), max(sizes), width)
        for number, size in ((slot, sizes[slot]) for slot in self._slots):
            arrays = buffers.first_use(size), np.zeros(size, np.bool_), np.zeros((size, state), np.float32)
            self.blocks[matrix, number] = MatrixBlock(number, *arrays)
        list(self._pool.map(lambda slot: self.objective.initialize(matrix, self.blocks[matrix, slot]), self._slots))

    def load(self, elements: Sequence[Any], episode: int) -> None:
        """Take the elements of an episode's bag. A call that comes again, or late, changes nothing."""
        if episode >= self._next_episode:
            self._loaded.setdefault(episode, elements)

    def run_episode(self, episode: int, shared: np.ndarray | None) -> EpisodeResult:
        """Expand what was loaded into examples, and run this shard's jobs in each round."""
        began, self._next_episode, grid = time.perf_counter(), episode + 1, self.grid
        expanded = self._expand(self._loaded.pop(episode), episode, self._slots, self._pool, self._lend)
        cells, expanded_at = dict(zip(self._slots, expanded, strict=True)), time.perf_counter()
        copies = {slot: None if shared is None else aligned(shared, copy=True) for slot in cells}
        losses = dict.fromkeys(cells, 0.0)
        keys, idle, sent = np.empty((grid.blocks, grid.blocks), np.uint64), 0.0, 0

        def run(job: Job) -> None:  # holds the GIL between kernels, so whatever it can is worked out for the round
            step, slot, job_cells = job
            own = in_round[slot]
            for index, centres, contexts in job_cells:
                start, split, end = own.bounds[index].tolist()
                visit = Visit(
                    examples=own.examples[start:end],
                    split=split - start,
                    centres=self.blocks[centres],
                    contexts=self.blocks[contexts],
                    shared=copies[slot],
                    share_done=shares_done[step],
                    key=keys[centres[1], contexts[1]],
                    stop=self._stop,
                    slot_cells=own,
                )
                losses[slot] += self.objective.train_cell(visit)

        def send(shard: int, name: BlockName, block: MatrixBlock) -> None:
            nonlocal sent
            sent += block.rows.nbytes + block.trained.nbytes + block.state.nbytes
            self._peers.send(shard, (name[0], *block), partial(self._buffers[name[0]].release, block.rows))

        threads = min(self._pool.threads, len(cells))
        for turn in range(grid.rounds):
            in_round = {slot: Cells(own.examples, own.bounds[turn]) for slot, own in cells.items()}
            shares = ((turn + (step + 0.5) / self._steps) / grid.rounds for step in range(self._steps))
            shares_done = [grid.episodes.share_done(episode, share) for share in shares]
            substream_keys(stream_key(grid.seed, "cells", episode, turn), keys.reshape(-1))
            self._executor.begin_round()
            workers = [self._pool.submit(self._executor.work, run, send) for _ in range(threads)]
            while (waited := wait(workers, timeout=0.1, return_when=FIRST_EXCEPTION)).not_done:
                for worker in waited.done:
                    worker.result()
                self._peers.report((turn + self._executor.finished / len(self._executor.jobs)) / grid.rounds)
            idle += sum(worker.result() for worker in workers) / threads
        if self._stop[0]:
            raise Stopped

        counts = {slot: int(np.sum(own.bounds[..., 1] - own.bounds[..., 0])) for slot, own in cells.items()}
        results = [SlotResult(counts[slot], losses[slot], copies[slot]) for slot in cells]
        return EpisodeResult(results, expanded_at - began, time.perf_counter() - expanded_at - idle, idle, sent)

    def _lend(self, size: int) -> np.ndarray:
        """The same memory for every episode: new pages are slow to get, and those never written cost nothing."""
        if size > len(self._memory):
            del self._memory
            self._memory = np.empty(2 * size, np.uint8)
        return self._memory[:size]

    def receive(self, matrix: int, number: int, rows: np.ndarray, trained: np.ndarray, state: np.ndarray) -> None:
        block = MatrixBlock(number, self._buffers[matrix].copy_in(rows), np.array(trained), np.array(state))
        self._executor.receive((matrix, number), block)

    def has_room(self) -> bool:
        """The shards of a ring cannot all be over their share. Those of a tournament swap blocks, and need no brake."""
        held = len(self.blocks) + self._peers.count_unsent()
        return len(self.objective.matrices) == 1 or held <= self._room

    def _locate(self, matrix: int, tokens: np.ndarray) -> Iterator[tuple[MatrixBlock, np.ndarray, np.ndarray]]:
        """For each block that has some of the tokens: itself, which of them, and their places in it."""
        layout = self.grid.sides[matrix]
        codes, numbers = layout.codes[tokens], layout.blocks_of(tokens)
        for number in np.unique(numbers[codes != NO_ROW]).tolist():
            which = np.flatnonzero((numbers == number) & (codes != NO_ROW))
            yield self.blocks[matrix, number], which, codes[which] >> layout.bits

    def take(self, tokens: np.ndarray, matrix: int) -> np.ndarray:
        rows = np.zeros((len(tokens), self.objective.matrices[matrix].width), np.float32)
        for block, which, places in self._locate(matrix, tokens):
            rows[which] = block.rows[places, : rows.shape[1]]
        return rows

    def put(self, tokens: np.ndarray, rows: np.ndarray, trained: np.ndarray, matrix: int) -> None:
        for block, which, places in self._locate(matrix, tokens):
            block.rows[places, : rows.shape[1]], block.trained[places] = rows[which], trained[which]

    def end_training(self, keeps_outputs: bool) -> None:
        """Free what only training needs, to make room for the result."""
        is_large = sum(block.rows.nbytes for block in self.blocks.values()) > _LITTLE_BYTES
        self._memory = np.empty(0, np.uint8)
        self._buffers.clear()
        for slot in () if keeps_outputs else self._slots:
            self.blocks.pop((OUTPUTS, slot), None)
        if is_large:
            release_memory()

    def copy_to(self, table: TableShard, matrix: int, sequences: bool) -> bool:
        """The vectors of the tokens, or of the sequences. Returns whether they are sane."""
        layout, largest = self.grid.sides[matrix], 0.0
        for slot in self._slots:
            tokens, block = layout.tokens(slot), self.blocks[matrix, slot]
            own = slice(len(tokens), layout.count_rows(slot)) if sequences else slice(len(tokens))
            rows = block.rows[own, : table.dim]
            table.put(np.array(layout.sequences(slot), int) if sequences else tokens, rows, block.trained[own])
            largest = np.max([largest, np.abs(rows).max(initial=0)])
        return not math.isnan(largest) and largest < _MAX_SANE_VALUE

    def close(self) -> None:
        """Give up any episode under way."""
        self._stop[0] = True
        self._executor.stop()
        self._pool.close()
