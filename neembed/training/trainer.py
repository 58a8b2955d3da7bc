"""The loop over a stage's episodes. A fit has one stage, except that LINE of both orders has two."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from neembed.base.progress import Monitor
from neembed.corpus.base import Corpus
from neembed.kernels.tiles import zero_rows
from neembed.training.checkpoint import Checkpoint, Record, TrainingState
from neembed.training.losses import Block
from neembed.training.plan import Plan, Settings, make_plan, make_recipe, size_of
from neembed.training.shard import EpisodeResult, PartitionResult, diverged
from neembed.training.site import Site, Team
from neembed.training.warm_start import WarmStart

_LARGEST_SANE_SCORE = 300  # the root mean square of a sound run's is under 10


class Stage(NamedTuple):
    corpus: Corpus
    settings: Settings
    number: int = 0
    of: int = 1
    labels: Record | None = None  # more columns of its history


class Trained(NamedTuple):
    plan: Plan
    team: Team
    history: list[Record]


@contextmanager
def train(
    stage: Stage, site: Site, monitor: Monitor, checkpoint: Checkpoint | None, start: WarmStart | None
) -> Iterator[Trained]:
    """Train from the start or from the checkpoint. The shards stay open until the block ends."""
    size = size_of(stage.corpus, stage.settings)
    state = checkpoint.state_of(stage.number) if checkpoint else None
    site.place(size._replace(blocks=state.recipe.blocks) if state else size)
    state = state or TrainingState(make_recipe(stage.corpus, stage.settings, size), [], None)
    plan = make_plan(state.recipe, stage.settings, stage.corpus.num_sequences, start)
    if plan.top_tree and state.top_tree is None:
        state = state._replace(top_tree=zero_rows(plan.grid.layout.blocks - 1, stage.settings.width))
    if state.history:
        monitor.note(f"Going on from the checkpoint: {len(state.history):,} of {plan.grid.episodes:,} episodes done.")

    with site.team(plan, stage.corpus.feed(plan.grid)) as team:
        if checkpoint:
            checkpoint.attach(stage.number, team)
        if start and not state.history:
            _start_warm(stage, plan, team, start)
        saved = len(state.history)
        while len(state.history) < plan.grid.episodes and not monitor.stops_at(stage.number, len(state.history)):
            state = _run_episode(stage, plan, team, state, monitor)
            # Before the callbacks, so that one which raises loses nothing.
            if checkpoint and checkpoint.is_due():
                began = time.perf_counter()
                checkpoint.save(stage.number, team, state)
                saved, state.history[-1]["checkpoint_seconds"] = len(state.history), time.perf_counter() - began
            monitor.episode_ended(stage.number, len(state.history), state.history[-1])
        if checkpoint and saved < len(state.history):
            checkpoint.save(stage.number, team, state)
        yield Trained(plan, team, state.history)


def _start_warm(stage: Stage, plan: Plan, team: Team, start: WarmStart) -> None:
    width = stage.settings.width
    for partition in range(plan.grid.layout.blocks):
        tokens, _ = plan.grid.layout.members(partition)
        places = np.flatnonzero(start.known[tokens])
        rows = start.pull(tokens[places])[:, stage.number * width : (stage.number + 1) * width]
        team.set_rows(partition, places, Block(rows, start.trained[tokens[places]]))


def _run_episode(stage: Stage, plan: Plan, team: Team, state: TrainingState, monitor: Monitor) -> TrainingState:
    episode = len(state.history)

    def report(share: float, loss: float | None = None) -> None:
        monitor.advance((stage.number + plan.grid.share_done(episode, share)) / stage.of, loss)

    report(0)
    corpus_seconds, outcomes = team.run_episode(episode, state.top_tree, report)
    partitions = [partition for outcome in outcomes for partition in outcome.partitions]
    pairs = sum(partition.pairs for partition in partitions)
    terms = pairs * (1 + stage.settings.negative)
    if pairs and not sum(partition.squared_scores for partition in partitions) < terms * _LARGEST_SANE_SCORE**2:
        raise diverged(stage.settings)
    record = {
        **(stage.labels or {}),
        "episode": episode,
        "pairs": pairs,
        "loss": math.fsum(partition.loss for partition in partitions) / pairs if pairs else 0.0,
        "learning_rate": plan.rate_at(plan.grid.share_done(episode, 0.5)),
        "corpus_seconds": corpus_seconds,
        **_costs(outcomes),
    }
    report(1, record["loss"])
    state.history.append(record)
    return state._replace(top_tree=_averaged_top_tree(partitions, pairs) if plan.top_tree and pairs else state.top_tree)


def _costs(outcomes: list[EpisodeResult]) -> Record:
    """Seconds are those of the average shard."""
    return {
        "expand_seconds": sum(outcome.expand_seconds for outcome in outcomes) / len(outcomes),
        "train_seconds": sum(outcome.train_seconds - outcome.wait_seconds for outcome in outcomes) / len(outcomes),
        "wait_seconds": sum(outcome.wait_seconds for outcome in outcomes) / len(outcomes),
        "checkpoint_seconds": 0.0,
        "bytes_moved": sum(outcome.bytes_sent for outcome in outcomes),
    }


def _averaged_top_tree(partitions: list[PartitionResult], pairs: int) -> np.ndarray:
    """The partitions' copies, weighted by their pairs and added in the partitions' order."""
    copies = (
        partition.top_tree.astype(np.float64) * (partition.pairs / pairs)
        for partition in partitions
        if partition.top_tree is not None
    )
    return np.asarray(sum(copies), np.float32)
