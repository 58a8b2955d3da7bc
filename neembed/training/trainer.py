"""A corpus and an objective on the grid: the shards that hold the blocks, and the loop over episodes."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from neembed.base.errors import InputError, closing_on_error
from neembed.base.progress import Monitor
from neembed.kernels.tiles import padded
from neembed.runtime import Footprint, Runtime
from neembed.table import RowSelection, Table, slice_of
from neembed.training.checkpoint import Checkpoint, Record, TrainingState
from neembed.training.grid import Episodes, Grid, Layout, default_blocks, place_type
from neembed.training.interface import INPUTS, Corpus, Objective
from neembed.training.schedule import cells_by_slot, schedule_for
from neembed.training.shard import ShardSetup, TrainingShard

_MIN_EPISODE_BYTES = 64 * 2**20
_TABLE_BYTES = 24  # for each token, on every shard: the layout, and a small table each for corpus and objective
_JOB_BYTES = 500  # of the schedule, which every shard holds
_SECONDS = "expand_seconds", "train_seconds", "wait_seconds"


class GridOptions(NamedTuple):
    """The parameters that every model has for the trainer."""

    seed: int
    blocks: int | None
    episode_size: int | None


def least_footprint(objective: Objective, tokens: int, blocks: int | None) -> Footprint:
    """The part that is known before a corpus is counted."""
    model = tokens * sum(it.token_bytes for it in objective.matrices)
    blocks = min(blocks or default_blocks(tokens), tokens)
    return Footprint(blocks, model, shared=_TABLE_BYTES * tokens, in_transit=2 * model // blocks)


class Trainer:
    """It only plans until it is started, and close it after that. `stage` tells the runs of one fit apart."""

    def __init__(
        self, corpus: Corpus, objective: Objective, options: GridOptions, checkpoint: Checkpoint | None, stage: int
    ) -> None:
        self._corpus, self.objective, self._checkpoint, self.stage = corpus, objective, checkpoint, stage
        # A run that goes on keeps its shape, which another release might have chosen otherwise.
        state = (checkpoint and checkpoint.state_of(stage)) or self._first_state(options)
        self.counts, self.done, self.history = state.counts, state.done, state.history
        layout = Layout(state.counts, state.blocks, corpus.num_sequences)
        sides = (layout.only(corpus.sides[0]), layout.only(corpus.sides[1])) if corpus.sides else None
        cells = cells_by_slot(schedule_for(len(objective.matrices), state.blocks))
        self.grid = Grid(
            layout, sides or (layout, layout.only(None)), cells, state.episodes, state.rounds, options.seed
        )
        self.shared = state.shared if state.done else objective.first_shared(self.grid)

    def _first_state(self, options: GridOptions) -> TrainingState:
        corpus, rows = self._corpus, len(self._corpus.counts) + self._corpus.num_sequences
        blocks = min(options.blocks or default_blocks(rows), corpus.max_blocks)
        # Each episode moves a matrix round the ring, so longer ones cost less traffic but more memory.
        # One may take as much as two matrices, or an eighth of the run if that is less.
        size = self._example_bytes(blocks) + corpus.bytes_on_all
        room = min(2 * 4 * rows * padded(self.objective.matrices[0].width), corpus.examples * size / 8)
        fitting = int(max(room, _MIN_EPISODE_BYTES) / size)
        busy = corpus.busy_tokens or rows
        episodes = Episodes.choose(corpus.examples, busy, fitting, options.episode_size, corpus.max_episodes)
        if corpus.even_episodes and not options.episode_size:
            episodes = Episodes(corpus.even_episodes)
        rounds = corpus.rounds(episodes.number) if blocks > 1 else 1
        return TrainingState(corpus.counts, blocks, episodes, rounds, done=0, history=[], shared=None)

    def _example_bytes(self, blocks: int) -> int:
        corpus = self._corpus
        itemsize = place_type(len(corpus.counts) + corpus.num_sequences, blocks).itemsize
        return corpus.columns * corpus.rows_per_example * itemsize

    @cached_property
    def footprint(self) -> Footprint:
        corpus, grid = self._corpus, self.grid
        model = sum(
            it.token_bytes * (len(side.by_block) + side.num_sequences)
            for it, side in zip(self.objective.matrices, grid.sides, strict=False)
        )
        longest = len(grid.episodes.part_of(corpus.examples, grid.episodes.number - 1))
        divided = longest * self._example_bytes(grid.blocks) + grid.blocks * getattr(self.shared, "nbytes", 0)
        tables = (
            _TABLE_BYTES * len(self.counts)
            + _JOB_BYTES * grid.blocks**2
            + self.objective.table_bytes
            + corpus.held_bytes
        )
        # The next episode's bag is made meanwhile. One that goes to all is in their bytes, and this is then a margin.
        ahead = corpus.divided_bytes + divided // (4 if corpus.bytes_on_all else 1)
        on_all = tables + math.ceil(longest * corpus.bytes_on_all)
        return Footprint(grid.blocks, model, divided, on_all, 2 * model // grid.blocks, ahead)

    def start(self, runtime: Runtime, workers: list[str]) -> None:
        """Make the blocks, with their first values or those of the checkpoint."""
        self.objective.prepare(self.grid)
        self._runtime, self._feed = runtime, self._corpus.feed(self.grid)
        self._slots = [slice_of(self.grid.blocks, shard, len(workers)) for shard in range(len(workers))]
        self._loading: dict[int, Callable[[], object]] = {}
        setup = runtime.share(ShardSetup(self.grid, self.objective, self._feed.expand, self._feed.held), workers)
        sizes = [self.footprint.rows * len(slots) // self.grid.blocks for slots in self._slots]
        self.shards = runtime.start(TrainingShard, workers, [(setup,)] * len(workers), sizes)
        with closing_on_error(self.shards):
            if self._checkpoint:
                self._checkpoint.attach(self.stage, self.shards)

    def close(self) -> None:
        with closing(self.shards):
            self._feed.close()

    def select(self, tokens: np.ndarray, matrix: int = INPUTS) -> RowSelection:
        """To pull or put some vectors between episodes."""
        shard_of_block = np.repeat(np.arange(len(self._slots)), list(map(len, self._slots)))
        owners = shard_of_block[self.grid.layout.blocks_of(tokens)]
        return RowSelection(self.shards, tokens, owners, self.objective.matrices[matrix].width, (matrix,))

    def train(self, monitor: Monitor, describe: Callable[[Record], Record]) -> None:
        """Run the episodes that are left. `describe` may add columns to each one's row of the history."""
        checkpoint, last_saved, episodes = self._checkpoint, self.done, self.grid.episodes.number
        if self.done:
            monitor.note(f"Going on from the checkpoint: {self.done:,} of {episodes:,} steps done.")
        while self.done < episodes and not monitor.stops_at(self.stage, self.done):
            self.history.append(record := describe(self._run_episode(monitor)))
            self.done += 1
            if checkpoint and checkpoint.is_due():  # before the callbacks, so that one which raises loses nothing
                began = time.perf_counter()
                if self._save(checkpoint, "Training goes on, and keeps trying to save."):
                    last_saved = self.done
                record["checkpoint_seconds"] = time.perf_counter() - began
            monitor.episode_ended(self.stage, self.done, record)
        if checkpoint and last_saved < self.done:
            self._save(checkpoint, "The fit still gives its result, so export that to a place with room.")

    def _save(self, checkpoint: Checkpoint, what_next: str) -> bool:
        shape = self.counts, self.grid.blocks, self.grid.episodes, self.grid.rounds
        state = TrainingState(*shape, self.done, self.history, self.shared)
        return checkpoint.try_to_save(self.stage, self.shards, state, what_next)

    def _load(self, episode: int) -> Callable[[], object]:
        bag = self._feed.bag(episode, self.shards.count_threads())
        shares = self._slots if self._feed.by_slot else [range(bag.npartitions)] * len(self._slots)
        take = partial(TrainingShard.load, episode=episode)
        return self._runtime.feed(self.shards, take, bag, shares, self._feed.stored)

    def _run_episode(self, monitor: Monitor) -> Record:
        episode, episodes = self.done, self.grid.episodes

        def report(share: float, loss: float | None = None) -> None:
            monitor.advance(episodes.share_done(episode, share), loss, self.stage)

        report(0)
        began = time.perf_counter()
        (self._loading.pop(episode, None) or self._load(episode))()
        corpus_seconds = time.perf_counter() - began
        if episode + 1 < episodes.number:  # a cluster makes it while this one trains
            self._loading[episode + 1] = self._load(episode + 1)
        results = self.shards.run(TrainingShard.run_episode, episode, self.shared, report=report)

        slots = [slot for result in results for slot in result.slots if slot.examples]
        examples = [slot.examples for slot in slots]
        loss = sum(slot.loss for result in results for slot in result.slots) / max(sum(examples), 1)
        if not math.isfinite(loss):
            raise self._diverged()
        if self.shared is not None and slots:
            self.shared = self.objective.merge(self.shared, [it.shared for it in slots], examples).astype(np.float32)
        report(1, loss)
        return {
            "episode": len(self.history),
            "pairs": sum(examples),
            "loss": loss,
            "learning_rate": self.objective.rate_at(episodes.share_done(episode, 0.5)),
            "corpus_seconds": corpus_seconds,
            **{name: float(np.mean([getattr(it, name) for it in results])) for name in _SECONDS},
            "checkpoint_seconds": 0.0,
            "bytes_moved": sum(result.bytes_moved for result in results),
        }

    def end_training(self, keep_outputs: bool = False) -> None:
        self.shards.map(TrainingShard.end_training, keep_outputs)

    def table(self, matrix: int = INPUTS, sequences: bool = False) -> Table:
        """A copy of the tokens' vectors, or the sequences', beside the blocks. A token with no row gets zeros."""
        layout, blocks = self.grid.layout, range(self.grid.blocks)
        members = [np.array(layout.sequences(at), int) if sequences else layout.tokens(at) for at in blocks]
        width = self.objective.matrices[matrix].width
        with closing_on_error(Table.zeros(self._runtime, self.shards.workers, members, width)) as table:
            if not all(self.shards.map(TrainingShard.copy_to, table.group.colocated(), matrix, sequences)):
                raise self._diverged()
        return table

    def _diverged(self) -> InputError:
        rate = self.objective.learning_rate
        return InputError(f"Training diverged: the vectors grew without bound. Lower learning_rate from {rate:g}.")
