"""A run of partitions with their blocks. It is called directly in one process, and is held by an actor on a cluster."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError
from neembed.base.threads import Pool
from neembed.corpus.base import PairBuffer, Pairing
from neembed.kernels.logistic import new_tally, read_tally
from neembed.kernels.rows import scale_to_unit_length
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.kernels.tiles import aligned, zero_rows
from neembed.training.buffer_pool import BufferPool
from neembed.training.executor import Executor, Stopped
from neembed.training.losses import Block, Losses, Visit, round_keys
from neembed.training.plan import Plan, Settings
from neembed.training.schedule import INPUTS, OUTPUTS, BlockName, Job

# It must not block. Once the block has arrived, it calls the last argument on the thread that receives blocks.
Send = Callable[[int, BlockName, Block, Callable[[], None]], None]
Report = Callable[[float], None]  # is told the share of the episode that is done

_LARGEST_SANE_VALUE = 1e4
_SPARE_BYTES = 2**25  # of blocks beyond its own that a shard takes before it slows its sender, and at least two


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


class Shard:
    def __init__(self, plan: Plan, pairing: Pairing, index: int, shards: int, pool: Pool, send: Send) -> None:
        self.plan = plan
        self.partitions = plan.partitions_of(index, shards)
        self._pairing, self._pool, self._send = pairing, pool, send
        self._losses = Losses(plan, pairing.spreads_negatives)
        self._pairs = PairBuffer()
        names = plan.blocks_at(self.partitions)
        # With sequence vectors the outputs are too small to make room for the result, so inputs are freed one by one.
        inputs_stay = (shards == 1 or not plan.settings.one_matrix) and not plan.grid.layout.num_sequences
        rows = self._zero_inputs(stay=inputs_stay)
        self._buffers: BufferPool | None = None
        self.spare_blocks = 0  # beyond its own, that it has room for
        if not plan.settings.one_matrix:
            sizes = [plan.rows_in(BlockName(OUTPUTS, number)) for number in range(plan.grid.layout.blocks)]
            self.spare_blocks = max(2, _SPARE_BYTES // max(max(sizes) * plan.settings.row_bytes, 1)) * (shards > 1)
            count = min(len(self.partitions) + self.spare_blocks, len(sizes))
            self._buffers = BufferPool(count, max(sizes), plan.settings.width)
            rows += [self._buffers.first_use(sizes[partition]) for partition in self.partitions]
        self.blocks = dict(zip(names, pool.map(self._initial_block, names, rows), strict=True))
        schedule = plan.schedule()
        self._steps = schedule.steps
        shard_of_partition = [shard for shard in range(shards) for _ in plan.partitions_of(shard, shards)]
        self._executor = Executor(schedule, shard_of_partition, index, self.blocks)

    def _zero_inputs(self, stay: bool) -> list[np.ndarray]:
        """Blocks that stay here share one array, which is large enough for NumPy to ask for huge pages."""
        width, sizes = (
            self.plan.settings.width,
            [self.plan.rows_in(BlockName(INPUTS, partition)) for partition in self.partitions],
        )
        if stay:
            return np.split(zero_rows(sum(sizes), width), np.cumsum(sizes)[:-1])
        return [zero_rows(size, width) for size in sizes]

    def _initial_block(self, name: BlockName, rows: np.ndarray) -> Block:
        settings = self.plan.settings
        if name.matrix != INPUTS:
            return Block(rows, np.zeros(0, np.bool_))
        fill_uniform(rows, settings.width, stream_key(settings.seed, "initial", name.number))
        return Block(rows, np.zeros(len(rows), np.bool_))

    def run_episode(
        self, episode: int, parts: Sequence[Any], top_tree: np.ndarray | None, report: Report
    ) -> EpisodeResult:
        """Train on the elements of the episode's bag. Every block is back home once all shards have done so."""
        began = time.perf_counter()
        by_partition = self._pairing.expand(parts, episode, self.partitions, self._pool, self._pairs)
        cells = dict(zip(self.partitions, by_partition, strict=True))
        expanded = time.perf_counter()
        # A partition's jobs need not share a block, so each step has its own tally.
        tallies = {partition: np.tile(new_tally(), (self._steps, 1)) for partition in self.partitions}
        tops = {} if top_tree is None else {partition: aligned(top_tree, copy=True) for partition in self.partitions}
        rounds, turn, idle, sent = self.plan.grid.rounds, 0, 0.0, 0

        def run(job: Job) -> None:  # holds the GIL between kernels, so whatever it can is worked out for the round
            visit = Visit(
                cells[job.partition], turn, job.step, shares_done[job.step], keys, tallies[job.partition][job.step]
            )
            for cell in job.cells:
                self._losses.train_cell(visit, cell, self.blocks[cell.centres], self.blocks[cell.contexts])
            if tops:
                name = BlockName(INPUTS, job.partition)
                self._losses.train_top_tree(visit, name, self.blocks[name], tops[job.partition])

        def send(shard: int, name: BlockName, block: Block) -> None:
            nonlocal sent
            sent += block.rows.nbytes + block.trained.nbytes
            self._send(shard, name, block, partial(self._delivered, block))

        threads = min(self._pool.threads, len(self.partitions))
        for turn in range(rounds):
            shares = ((turn + (step + 0.5) / self._steps) / rounds for step in range(self._steps))
            shares_done = [self.plan.grid.share_done(episode, share) for share in shares]
            keys = round_keys(self.plan, episode, turn)
            self._executor.begin_round()
            workers = [self._pool.submit(self._executor.work, run, send) for _ in range(threads)]
            while (waited := wait(workers, timeout=0.1, return_when=FIRST_EXCEPTION)).not_done:
                for worker in waited.done:
                    worker.result()
                report((turn + self._executor.finished / len(self._executor.jobs)) / rounds)
            idle += sum(worker.result() for worker in workers) / threads
        if self._losses.stop[0]:
            raise Stopped

        results = [
            PartitionResult(
                int(np.sum(own.bounds[..., 1] - own.bounds[..., 0])),
                *read_tally(tallies[partition]),
                tops.get(partition),
            )
            for partition, own in cells.items()
        ]
        return EpisodeResult(results, expanded - began, time.perf_counter() - expanded, idle, sent)

    def set_rows(self, partition: int, places: np.ndarray, values: Block) -> None:
        rows, trained = self.blocks[BlockName(INPUTS, partition)]
        rows[places, : self.plan.settings.width], trained[places] = values

    def receive(self, name: BlockName, block: Block) -> None:
        rows = self._buffers.copy_in(block.rows) if self._buffers else aligned(block.rows)
        self._executor.receive(name, Block(rows, np.array(block.trained)))

    def _delivered(self, block: Block) -> None:
        if self._buffers:
            self._buffers.vacate(block.rows)

    def stop(self) -> None:
        """Give up the episode under way. The shard is of no more use."""
        self._losses.stop[0] = True
        self._executor.stop()

    def drop_outputs(self) -> None:
        """Free what only training needs, to make room for the result."""
        self._pairs.release()
        self._buffers = None
        for name in [name for name in self.blocks if name.matrix != INPUTS]:
            del self.blocks[name]

    def result(self, partition: int, unit_length: bool) -> Block:
        """A copy of an input block, without its padding."""
        name = BlockName(INPUTS, partition)
        rows, trained = self.blocks[name]
        rows = rows[:, : self.plan.settings.width].copy()
        if not np.abs(rows).max() < _LARGEST_SANE_VALUE:
            raise diverged(self.plan.settings)
        if unit_length:
            scale_to_unit_length(rows, trained, self.plan.frozen_rows(name, share_done=1))
        return Block(rows, trained)


def diverged(settings: Settings) -> InputError:
    return InputError(
        f"Training diverged: the vectors grew without bound. Lower learning_rate from {settings.learning_rate:g}."
    )
