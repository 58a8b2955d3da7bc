"""One worker's part of training: a run of partitions, and the blocks of the two tables that they work on."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from neembed.base.errors import InputError
from neembed.base.memory import release_memory
from neembed.base.threads import Pool
from neembed.corpus.base import PairBuffer, Pairing
from neembed.kernels.logistic import new_tally, read_tally
from neembed.kernels.rows import scale_to_unit_length
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.kernels.tiles import aligned, zero_rows
from neembed.runtime import Peers, Stopped
from neembed.runtime.broadcast import Broadcast
from neembed.table import Block, TableShard
from neembed.training.executor import BufferPool, Executor
from neembed.training.losses import Losses, Visit, round_keys
from neembed.training.plan import Plan, Settings
from neembed.training.schedule import INPUTS, OUTPUTS, BlockName, Job

ResultKind = Literal["context", "token", "sequence"]

_MAX_SANE_VALUE = 1e4
_SPARE_BYTES = 2**25  # of blocks beyond its own that a shard takes before it slows its sender, and at least two
_LITTLE_BYTES = 2**24  # of rows. To give their pages back and ask again would cost QuickWalk a tenth of its time.


class ShardSetup(NamedTuple):
    """What every shard is sent once."""

    plan: Plan
    pairing: Pairing
    broadcast: Broadcast[Any] | None
    broadcast_value: Any


class PartitionResult(NamedTuple):
    pairs: int
    loss: float
    squared_scores: float
    top_tree: np.ndarray | None


class EpisodeResult(NamedTuple):
    """What a shard did in an episode. Sums are kept by partition, so they add up alike for any number of shards."""

    partitions: list[PartitionResult]
    expand_seconds: float
    train_seconds: float
    wait_seconds: float  # of those, how long the average thread had no job because a block was busy or away
    bytes_sent: int


class TrainingShard:
    """It makes the tables' blocks, and passes them on as the schedule says. Between episodes all are at home."""

    def __init__(self, peers: Peers, setup: ShardSetup, inputs: TableShard, outputs: TableShard | None = None) -> None:
        self.plan = plan = setup.plan
        self.blocks = {INPUTS: inputs.blocks, OUTPUTS: outputs.blocks if outputs else {}}
        self._partitions = plan.partitions_of(peers.index, peers.count)
        self._peers, self._pairing, self._pool = peers, setup.pairing, Pool(peers.threads)
        self._broadcast_value = setup.broadcast and setup.broadcast.install(setup.broadcast_value)
        self._losses, self._pairs = Losses(plan, setup.pairing.spreads_negatives), PairBuffer()
        self._loaded: dict[int, Sequence[Any]] = {}
        self._next_episode = self._spare_blocks = 0
        self._buffers: BufferPool | None = None
        self._make_inputs(stay=peers.count == 1 or outputs is not None)
        if outputs:
            self._make_outputs()
        self._steps = (schedule := plan.schedule()).steps
        homes = [shard for shard in range(peers.count) for _ in plan.partitions_of(shard, peers.count)]
        self._executor = Executor(schedule, homes, peers.index, self.blocks)

    def _make_inputs(self, stay: bool) -> None:
        """Blocks that stay here share one array, which is large enough for NumPy to ask for huge pages."""
        width, seed = self.plan.settings.width, self.plan.settings.seed
        sizes = [self.plan.rows_in(BlockName(INPUTS, number)) for number in self._partitions]
        arrays = np.split(zero_rows(sum(sizes), width), np.cumsum(sizes)[:-1]) if stay else None

        def make(number: int, rows: np.ndarray) -> None:
            fill_uniform(rows, width, stream_key(seed, "initial", number), 0)
            self.blocks[INPUTS][number] = Block(rows, np.zeros(len(rows), np.bool_))

        list(self._pool.map(make, self._partitions, arrays or [zero_rows(size, width) for size in sizes]))

    def _make_outputs(self) -> None:
        settings = self.plan.settings
        sizes = [self.plan.rows_in(BlockName(OUTPUTS, number)) for number in range(self.plan.grid.layout.blocks)]
        if self._peers.count > 1:
            self._spare_blocks = max(2, _SPARE_BYTES // max(max(sizes) * settings.row_bytes, 1))
        count = min(len(self._partitions) + self._spare_blocks, len(sizes))
        self._buffers = BufferPool(count, max(sizes), settings.width)
        for number in self._partitions:
            self.blocks[OUTPUTS][number] = Block(self._buffers.first_use(sizes[number]), np.zeros(0, np.bool_))

    def block(self, name: BlockName) -> Block:
        return self.blocks[name.matrix][name.number]

    def own_blocks(self) -> dict[BlockName, Block]:
        return {name: self.block(name) for name in self.plan.blocks_at(self._partitions)}

    def load(self, elements: Sequence[Any], episode: int) -> None:
        """Take the elements of an episode's bag. A call that comes again, or late, changes nothing."""
        if episode >= self._next_episode:
            self._loaded.setdefault(episode, elements)

    def run_episode(self, episode: int, top_tree: np.ndarray | None) -> EpisodeResult:
        """Expand what was loaded into pairs, and run this shard's jobs in each round."""
        began, self._next_episode, own = time.perf_counter(), episode + 1, self._partitions
        expanded = self._pairing.expand(self._loaded.pop(episode), episode, own, self._pool, self._pairs)
        cells, expanded_at = dict(zip(own, expanded, strict=True)), time.perf_counter()
        # A partition's jobs need not share a block, so each step has its own tally.
        tallies = {partition: np.tile(new_tally(), (self._steps, 1)) for partition in own}
        tops = {} if top_tree is None else {partition: aligned(top_tree, copy=True) for partition in own}
        rounds, turn, idle, sent = self.plan.grid.rounds, 0, 0.0, 0

        def run(job: Job) -> None:  # holds the GIL between kernels, so whatever it can is worked out for the round
            step, partition, job_cells = job
            visit = Visit(cells[partition], turn, step, shares_done[step], keys, tallies[partition][step])
            for cell in job_cells:
                self._losses.train_cell(visit, cell, self.block(cell.centres), self.block(cell.contexts))
            if tops:
                name = BlockName(INPUTS, partition)
                self._losses.train_top_tree(visit, name, self.block(name), tops[partition])

        def send(shard: int, name: BlockName, block: Block) -> None:
            nonlocal sent
            sent += block.rows.nbytes + block.trained.nbytes
            self._peers.send(shard, (*name, *block), partial(self._delivered, block))

        threads = min(self._pool.threads, len(own))
        for turn in range(rounds):
            shares = ((turn + (step + 0.5) / self._steps) / rounds for step in range(self._steps))
            shares_done = [self.plan.grid.share_done(episode, share) for share in shares]
            keys = round_keys(self.plan, episode, turn)
            self._executor.begin_round()
            workers = [self._pool.submit(self._executor.work, run, send) for _ in range(threads)]
            while (waited := wait(workers, timeout=0.1, return_when=FIRST_EXCEPTION)).not_done:
                for worker in waited.done:
                    worker.result()
                self._peers.report((turn + self._executor.finished / len(self._executor.jobs)) / rounds)
            idle += sum(worker.result() for worker in workers) / threads
        if self._losses.stop[0]:
            raise Stopped

        results = [PartitionResult(cells[at].count_pairs(), *read_tally(tallies[at]), tops.get(at)) for at in own]
        return EpisodeResult(results, expanded_at - began, time.perf_counter() - expanded_at, idle, sent)

    def receive(self, matrix: str, number: int, rows: np.ndarray, trained: np.ndarray) -> None:
        rows = self._buffers.copy_in(rows) if self._buffers else aligned(rows)
        self._executor.receive(BlockName(matrix, number), Block(rows, np.array(trained)))

    def has_room(self) -> bool:
        """The shards of a ring cannot all be over their share. Those of a tournament swap blocks, and need no brake."""
        held = len(self.blocks[OUTPUTS]) + self._peers.count_unsent()
        return self.plan.settings.one_matrix or held <= len(self._partitions) + self._spare_blocks

    def _delivered(self, block: Block) -> None:
        if self._buffers:
            self._buffers.release(block.rows)

    def write_result(self, result: TableShard, kind: ResultKind, first_column: int, unit_length: bool) -> None:
        """Copy rows out, after freeing what only training needs. So the contexts, if wanted, must come first."""
        self._pairs.release()
        self._buffers = None
        if self.plan.bytes_at(self._partitions) > _LITTLE_BYTES:
            release_memory()
        if kind != "context":
            self.blocks[OUTPUTS].clear()
        for number in self._partitions:
            name = BlockName(OUTPUTS if kind == "context" else INPUTS, number)
            positions, own = self.plan.grid.layout.members(number, sequences=kind == "sequence")
            rows = self.block(name).rows[own, : self.plan.settings.width].copy()
            # Context vectors start at zero, and have no flags.
            trained = np.asarray(rows.any(axis=1)) if kind == "context" else self.block(name).trained[own]
            if not np.abs(rows).max(initial=0) < _MAX_SANE_VALUE:
                raise diverged(self.plan.settings)
            if unit_length:
                scale_to_unit_length(rows, trained, self.plan.frozen_rows(name, share_done=1))
            result.put(positions, rows, trained, first_column)

    def close(self) -> None:
        """Give up any episode under way."""
        self._losses.stop[0] = True
        self._executor.stop()
        self._pool.close()


def diverged(settings: Settings) -> InputError:
    return InputError(
        f"Training diverged: the vectors grew without bound. Lower learning_rate from {settings.learning_rate:g}."
    )
