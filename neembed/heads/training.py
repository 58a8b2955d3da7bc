"""The epochs of a head: sampling, rounds of batches, validation and early stopping."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neembed.base.progress import Monitor
from neembed.corpus.bags import bag_of_calls
from neembed.heads.batches import PHASES, Minibatch, Reader, Round, added
from neembed.heads.learner import Learner, ModelState, StepSize, Sums
from neembed.heads.sampling import Samples, cut, largest_batch
from neembed.heads.server import Server, ask
from neembed.heads.stopping import Stopping
from neembed.table import Table, slice_of

_ROUND_BATCHES = 8  # that a partition takes in one task, unless each step needs all the partitions
_FLOATS_PER_THREAD = 2**17  # with less work than this, threads mostly wait for the GIL
_SLOWING = 0.7  # of the learning rate, after an epoch in which the training loss did not fall

Mend = Callable[[int, np.ndarray, Sums], np.ndarray | None]  # after an epoch, perhaps other weights to go on from


@dataclass(frozen=True)
class HeadSettings:
    update: str
    partitions: int
    epochs: int
    patience: int | None
    tolerance: float  # the share by which the loss has to fall to count as progress
    doubt: float = 0.0  # see `Stopping`
    batch_size: int | None = None
    min_batches: int = 1  # in a partition, where batch_size is None
    learning_rate: float = 1.0
    fine_tune: bool = False


class _Session:
    """A parameter server, and the runtime that runs batches beside the table."""

    def __init__(self, table: Table, learner: Learner, state: ModelState, *options: Any) -> None:
        self.table, self._runtime = table, table.group.runtime()
        size = sum(array.nbytes for array in (state.weights, *state.memory))
        first = self._runtime.workers[:1]
        arguments = learner, self._runtime.share(state, first), *options
        self.server = self._runtime.start(Server, first, [arguments], [size])

    def threads(self, floats: int) -> int:
        """How many tasks to make of work on so many numbers."""
        return min(self.table.group.count_threads(), 1 + floats // _FLOATS_PER_THREAD)

    def run_all(self, jobs: Sequence[Callable[[], Any]], floats: int) -> list[Any]:
        """The jobs' results, in order. They run as a bag, with a partition for each thread that is worth using."""
        count = min(self.threads(floats), len(jobs))
        shares = ([jobs[at] for at in slice_of(len(jobs), index, count)] for index in range(count))
        partitions = self._runtime.compute(bag_of_calls(_run_jobs, zip(shares)).to_delayed(optimize_graph=False))
        return [result for results in partitions for result in results]

    def close(self) -> None:
        self.server.close()
        self._runtime.close()


def _run_jobs(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    return [job() for job in jobs]


def train(
    table: Table,
    learner: Learner,
    state: ModelState,
    samples: Samples,
    settings: HeadSettings,
    monitor: Monitor,
    mend: Mend | None,
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """The weights to keep, and a record of each epoch."""
    history: list[dict[str, Any]] = []
    rate, last_cost, stopping = settings.learning_rate, np.inf, Stopping(settings.tolerance, settings.doubt)
    with closing(_Session(table, learner, state, settings.update, settings.partitions)) as session:
        epochs = _Epochs(session, learner, samples, settings, monitor)
        for epoch in range(settings.epochs):
            record, trained, held_out = epochs.epoch(epoch, rate)
            history.append(record)
            cost = record["loss"] + learner.penalty_of(state.weights)  # what the steps minimise
            _, state = ask(session.server, Server.pull)
            if mend and (mended := mend(epoch, state.weights, trained)) is not None:
                ask(session.server, Server.set_weights, mended)
                state = ModelState(mended)
            stopping.note(state.weights, cost, record.get("validation_loss", np.nan), held_out)
            if stopping.waited == settings.patience:
                break
            if cost >= last_cost:  # with a floor, so that noise cannot stall training
                rate = max(rate * _SLOWING, settings.learning_rate / (epoch + 1))
            last_cost = cost
    monitor.advance(1)
    return stopping.kept.copy(), history


def predict(
    table: Table, learner: Learner, weights: np.ndarray, positions: np.ndarray, finish: Callable[[np.ndarray], Any]
) -> list[Any]:
    """`finish(outputs)` for each batch of the positions, in order. Only those results reach the caller."""
    size = largest_batch(learner.width)
    if len(positions) <= size:  # quicker than starting an actor
        return [finish(learner.forward(weights, table.take(positions))[-1])]
    results, batches = [], np.split(positions, range(size, len(positions), size))
    with closing(_Session(table, learner, ModelState(weights))) as session:
        reader, at_once = (
            Reader(learner, session.server),
            _ROUND_BATCHES * session.threads(len(positions) * learner.width),
        )
        for first in range(0, len(batches), at_once):
            jobs = [partial(reader.predict, finish, table.select(it)) for it in batches[first : first + at_once]]
            results += session.run_all(jobs, len(jobs) * size * learner.width)
    return results


@dataclass
class _Epochs:
    session: _Session
    learner: Learner
    samples: Samples
    settings: HeadSettings
    monitor: Monitor
    rounds: int = 0  # so far

    def epoch(self, epoch: int, rate: float) -> tuple[dict[str, Any], Sums, int]:
        """Its row of the history, the sums of its training, and the number of nodes that it held out."""
        drawn, held_out = self.samples.draw(epoch)
        trained, staleness = self._train(epoch, drawn, rate)
        record = {"epoch": epoch + 1, "samples": trained["samples"], **self.learner.summary(trained)}
        validated = self._validate(held_out)
        if validated:
            record |= {f"validation_{name}": value for name, value in self.learner.summary(validated).items()}
        if self.settings.update == "async":
            record["staleness"] = staleness
        return record | {phase: trained[phase] + validated.get(phase, 0) for phase in PHASES}, trained, len(held_out)

    def _train(self, epoch: int, drawn: np.ndarray, rate: float) -> tuple[Sums, int]:
        settings, size = self.settings, self.settings.batch_size or largest_batch(self.learner.width)
        partitions = cut(drawn, settings.partitions, size, 1 if settings.batch_size else settings.min_batches)
        steps, batches = len(partitions[0]), sum(map(len, partitions))
        is_async = settings.update == "async"
        # A step on one partition's batch is noisier than a step on them all.
        step_size = StepSize(rate / len(partitions) ** 0.5, batches) if is_async else StepSize(rate, steps)
        stride = 1 if settings.update == "sum" else _ROUND_BATCHES
        even_size, server = len(drawn) / batches if is_async else None, self.session.server
        total: Sums = {}
        staleness = 0
        for first in range(0, steps, stride):
            work = Round(self.learner, server, self.rounds, step_size, settings.fine_tune, even_size)
            job = work.step_alone if settings.update == "average" else work.push_gradients
            total = added([total, *self._run(job, [partition[first : first + stride] for partition in partitions])])
            staleness = max(staleness, ask(server, Server.end_round, step_size))
            self.rounds += 1
            done = (epoch + total["samples"] / len(drawn)) / settings.epochs
            self.monitor.advance(done, total["loss"] / total["samples"])
        return total, staleness

    def _validate(self, held_out: np.ndarray) -> Sums:
        if not len(held_out):
            return {}
        size = largest_batch(self.learner.width)
        partitions = cut(held_out, min(self.settings.partitions, -(-len(held_out) // size)), size, 1)
        return added(self._run(Reader(self.learner, self.session.server).validate, partitions))

    def _run(self, job: Callable[[int, list[Minibatch]], Sums], partitions: list[list[np.ndarray]]) -> list[Sums]:
        jobs = [partial(job, index, list(map(self._batch, part))) for index, part in enumerate(partitions) if part]
        samples = sum(len(batch) for part in partitions for batch in part)
        return self.session.run_all(jobs, samples * self.learner.width)

    def _batch(self, chosen: np.ndarray) -> Minibatch:
        positions, targets = self.samples.positions[chosen], self.samples.targets
        return Minibatch(self.session.table.select(positions), None if targets is None else targets[chosen])
