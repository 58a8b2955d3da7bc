"""The loop over a stage's episodes. A fit has one stage, except that LINE of both orders has two."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from typing import NamedTuple

import numpy as np

from neembed.base.errors import WorkerLost, warn
from neembed.base.progress import Monitor
from neembed.corpus.base import Corpus
from neembed.kernels.tiles import zero_rows
from neembed.runtime import Runtime
from neembed.table import Table
from neembed.training.checkpoint import Checkpoint, FolderTaken, Record, TrainingState
from neembed.training.plan import Settings, make_plan
from neembed.training.schedule import INPUTS, OUTPUTS, BlockName
from neembed.training.shard import EpisodeResult, PartitionResult, ResultKind, ShardSetup, TrainingShard, diverged
from neembed.training.warm_start import WarmStart

_MAX_SANE_SCORE = 300  # the root mean square of a sound run's is under 10


class HeadStart(NamedTuple):
    """Better first values, for a run that starts from no old vectors."""

    corpus: Corpus  # that will then do
    peak_bytes: int  # that it takes beside the model, before there are any pairs
    open: Callable[[Runtime, list[str]], AbstractContextManager[Callable[[np.ndarray], np.ndarray]]]  # tokens' rows


class Stage(NamedTuple):
    corpus: Corpus
    settings: Settings
    number: int = 0
    of: int = 1
    labels: Record | None = None  # more columns of its history
    head_start: HeadStart | None = None

    def started(self, ahead: bool) -> "Stage":
        """As it runs with its head start, or without."""
        if ahead and self.head_start:
            return self._replace(corpus=self.head_start.corpus)
        return self._replace(head_start=None)


class Trainer:
    """A stage's tables and the shards that train them, from the given state on. Close it to free them."""

    def __init__(
        self, stage: Stage, state: TrainingState, start: WarmStart | None, runtime: Runtime, workers: list[str]
    ) -> None:
        self.plan = plan = make_plan(state.spec, stage.settings, stage.corpus.num_sequences, start)
        if plan.top_tree and state.top_tree is None:
            state = state._replace(top_tree=zero_rows(plan.grid.layout.blocks - 1, stage.settings.width))
        self._stage, self.state, self._start, self._runtime = stage, state, start, runtime
        self._feed = feed = stage.corpus.feed(plan.grid)
        self._shares = [plan.partitions_of(shard, len(workers)) for shard in range(len(workers))]
        self._loading: dict[int, Callable[[], object]] = {}
        self._told: set[str] = set()
        self.tables: dict[str, Table] = {}
        with ExitStack() as stack:
            for matrix in [INPUTS] if stage.settings.one_matrix else [INPUTS, OUTPUTS]:
                members = [plan.positions_in(BlockName(matrix, number)) for number in range(plan.grid.layout.blocks)]
                table = Table.unfilled(runtime, workers, members, stage.settings.width)
                self.tables[matrix] = stack.enter_context(closing(table))
            setup = ShardSetup(plan, feed.pairing, feed.broadcast, feed.broadcast and feed.broadcast.value)
            arguments = runtime.share(setup, workers), *(table.group.colocated() for table in self.tables.values())
            sizes = list(map(plan.bytes_at, self._shares))
            shards = runtime.start(TrainingShard, workers, [arguments] * len(workers), sizes)
            self.shards = stack.enter_context(closing(shards))
            self.close = stack.pop_all().close

    def train(self, monitor: Monitor, checkpoint: Checkpoint | None, measure: Callable[[list[Table]], Record]) -> None:
        """`measure` gets the inputs and any outputs after each episode, and gives more columns for its history."""
        number, history, episodes = self._stage.number, self.state.history, self.plan.grid.episodes
        if checkpoint and (history or number == 0):  # it writes a probe, and a later stage may find the disk full
            checkpoint.attach(number, self.shards)
        if saved := len(history):
            monitor.note(f"Going on from the checkpoint: {saved:,} of {episodes:,} episodes done.")
        elif self._start:
            self._put_old_rows(self._start)
        elif self._stage.head_start:
            with self._stage.head_start.open(self._runtime, self.shards.workers) as rows_of:
                for block in range(self.plan.grid.layout.blocks):
                    tokens = self.plan.grid.layout.members(block)[0]
                    tokens = tokens[self.state.spec.counts[tokens] > 0]
                    self.tables[INPUTS].select(tokens).add(rows_of(tokens))
        while len(history) < episodes and not monitor.stops_at(number, len(history)):
            self._run_episode(len(history), monitor)
            history[-1].update(measure(list(self.tables.values())))
            # Before the callbacks, so that one which raises loses nothing.
            if checkpoint and checkpoint.is_due():
                began = time.perf_counter()
                if self._save(checkpoint, "Training goes on, and tries again after each episode."):
                    saved = len(history)
                history[-1]["checkpoint_seconds"] = time.perf_counter() - began
            monitor.episode_ended(number, len(history), history[-1])
        if checkpoint and saved < len(history):
            self._save(checkpoint, "The fit still gives its result, so export that to a place with room.")
        if self._start and self._start.share < 1:  # after the save, so that a resume does it once too
            self._shorten_moves(self._start)

    def _save(self, checkpoint: Checkpoint, what_next: str) -> bool:
        """Whether it was saved. To stop for a full disk would lose the very work that a checkpoint is there to keep."""
        try:
            checkpoint.save(self._stage.number, self.shards, self.state)
        except (WorkerLost, FolderTaken):
            raise
        except Exception as error:  # each store has errors of its own
            if what_next not in self._told:
                self._told.add(what_next)
                warn(f"The checkpoint could not be saved ({error}). Any earlier save is intact. {what_next}")
            return False
        return True

    def write_result(self, result: Table, kind: ResultKind) -> None:
        """Fill the stage's columns. That ends training."""
        first_column, unit_length = self._stage.number * self._stage.settings.width, self._stage.of > 1
        self.shards.map(TrainingShard.write_result, result.group.colocated(), kind, first_column, unit_length)

    def _start_rows(self, start: WarmStart, flags: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The flagged tokens of each block, and this stage's columns of their start."""
        width, number = self._stage.settings.width, self._stage.number
        for block in range(self.plan.grid.layout.blocks):
            tokens = self.plan.grid.layout.members(block)[0]
            tokens = tokens[flags[tokens]]
            yield tokens, start.pull(tokens)[:, number * width : (number + 1) * width]

    def _put_old_rows(self, start: WarmStart) -> None:
        for tokens, rows in self._start_rows(start, start.known):
            self.tables[INPUTS].select(tokens).put(rows, start.trained[tokens])

    def _shorten_moves(self, start: WarmStart) -> None:
        for tokens, rows in self._start_rows(start, start.old):
            moved = self.tables[INPUTS].select(tokens)
            moved.put(rows + np.float32(start.share) * (moved.pull() - rows), start.trained[tokens])

    def _load(self, episode: int) -> Callable[[], object]:
        bag = self._feed.bag(episode, self.shards.count_threads())
        shares = self._shares if self._feed.by_partition else [range(bag.npartitions)] * len(self._shares)
        take = partial(TrainingShard.load, episode=episode)
        return self._runtime.feed(self.shards, take, bag, shares, self._feed.stored)

    def _run_episode(self, episode: int, monitor: Monitor) -> None:
        stage, plan = self._stage, self.plan

        def report(share: float, loss: float | None = None) -> None:
            monitor.advance((stage.number + plan.grid.share_done(episode, share)) / stage.of, loss)

        report(0)
        began = time.perf_counter()
        (self._loading.pop(episode, None) or self._load(episode))()
        corpus_seconds = time.perf_counter() - began
        if episode + 1 < plan.grid.episodes:  # a cluster makes it while this one trains
            self._loading[episode + 1] = self._load(episode + 1)
        outcomes = self.shards.run(TrainingShard.run_episode, episode, self.state.top_tree, report=report)

        results = [result for outcome in outcomes for result in outcome.partitions]
        pairs = sum(result.pairs for result in results)
        terms = pairs * (1 + stage.settings.negative)
        if pairs and not sum(result.squared_scores for result in results) < terms * _MAX_SANE_SCORE**2:
            raise diverged(stage.settings)
        record = {
            **(stage.labels or {}),
            "episode": episode,
            "pairs": pairs,
            "loss": math.fsum(result.loss for result in results) / pairs if pairs else 0.0,
            "learning_rate": plan.rate_at(plan.grid.share_done(episode, 0.5)),
            "corpus_seconds": corpus_seconds,
            **_costs(outcomes),
        }
        report(1, record["loss"])
        self.state.history.append(record)
        if plan.top_tree and pairs:
            self.state = self.state._replace(top_tree=_averaged_top_tree(results, pairs))


def _costs(outcomes: list[EpisodeResult]) -> Record:
    """Seconds are those of the average shard."""
    return {
        "expand_seconds": sum(outcome.expand_seconds for outcome in outcomes) / len(outcomes),
        "train_seconds": sum(outcome.train_seconds - outcome.wait_seconds for outcome in outcomes) / len(outcomes),
        "wait_seconds": sum(outcome.wait_seconds for outcome in outcomes) / len(outcomes),
        "checkpoint_seconds": 0.0,
        "bytes_moved": sum(outcome.bytes_sent for outcome in outcomes),
    }


def _averaged_top_tree(results: list[PartitionResult], pairs: int) -> np.ndarray:
    """The partitions' copies, weighted by their pairs and added in the partitions' order."""
    copies = (it.top_tree.astype(np.float64) * (it.pairs / pairs) for it in results if it.top_tree is not None)
    return np.asarray(sum(copies), np.float32)
