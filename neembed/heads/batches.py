"""What a task does with a batch: pull, forward, backward, push."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError
from neembed.heads.learner import Learner, ModelState, StepSize, Sums
from neembed.heads.server import Push, Server, ask
from neembed.runtime import ActorGroup
from neembed.table import RowSelection

PHASES = ("pull_seconds", "forward_seconds", "backward_seconds", "push_seconds")


class Minibatch(NamedTuple):
    rows: RowSelection
    targets: Any = None


def added(records: Iterable[Sums]) -> Sums:
    total: Sums = {}
    for record in records:
        for name, value in record.items():
            total[name] = total.get(name, 0) + value
    return total


@contextmanager
def _phase(record: Sums, name: str) -> Iterator[None]:
    began = time.perf_counter()
    with np.errstate(over="ignore", invalid="ignore"):  # `_require_finite` says it better
        yield
    record[f"{name}_seconds"] = record.get(f"{name}_seconds", 0) + time.perf_counter() - began


def _require_finite(*values: Any) -> None:
    if not all(value is None or np.isfinite(value).all() for value in values):
        raise InputError("Training diverged: the loss or its gradient is no longer finite. Lower learning_rate.")


@dataclass(frozen=True)
class Reader:
    """Work that changes nothing."""

    learner: Learner
    server: ActorGroup[Server]
    _pulled: list[tuple[int, ModelState]] = field(default_factory=list, kw_only=True)

    def _pull_once(self, with_memory: bool = False) -> tuple[int, ModelState]:
        """For weights that stand still meanwhile. A task's jobs share this object, and so one call to the server."""
        if not self._pulled:
            self._pulled.append(ask(self.server, Server.pull, with_memory))
        return self._pulled[0]

    def validate(self, _partition: int, batches: list[Minibatch]) -> Sums:
        records: list[Sums] = [{} for _ in batches]
        with _phase(records[0], "pull"):
            _, state = self._pull_once()
        for batch, record in zip(batches, records, strict=True):
            self._forward(state, batch, record)
        return added(records)

    def predict(self, finish: Callable[[np.ndarray], Any], rows: RowSelection) -> Any:
        return finish(self.learner.forward(self._pull_once()[1].weights, rows.pull())[-1])

    def _forward(self, state: ModelState, batch: Minibatch, record: Sums) -> list[np.ndarray]:
        with _phase(record, "pull"):
            rows = batch.rows.pull()
        with _phase(record, "forward"):
            layers = self.learner.forward(state.weights, rows)
            record.update(self.learner.measure(layers, batch.targets), samples=len(rows))
        _require_finite(record["loss"])
        return layers


@dataclass(frozen=True)
class Round(Reader):
    """A round's batches share no row, so the rows that one of them tunes make no difference to the others."""

    number: int
    step_size: StepSize
    fine_tune: bool
    even_size: float | None  # for "async", whose steps each take one batch: a larger batch has to count for more

    def push_gradients(self, partition: int, batches: list[Minibatch]) -> Sums:
        return added(self._push_gradient((partition, index), batch) for index, batch in enumerate(batches))

    def _push_gradient(self, place: tuple[int, int], batch: Minibatch) -> Sums:
        record: Sums = {}
        while True:
            with _phase(record, "pull"):
                version, state = self._pull_once() if self.even_size is None else ask(self.server, Server.pull)
            gradient, row_steps = self._backward(state, batch, record)
            push = Push(self.number, place, self.even_size or record["samples"], gradient, version)
            if self._push(push, [(batch, row_steps)], record) != "stale":
                return record

    def step_alone(self, partition: int, batches: list[Minibatch]) -> Sums:
        records: list[Sums] = [{} for _ in batches]
        tuned = []
        with _phase(records[0], "pull"):
            version, state = self._pull_once(with_memory=True)
        for batch, record in zip(batches, records, strict=True):
            gradient, row_steps = self._backward(state, batch, record)
            tuned.append((batch, row_steps))
            with _phase(record, "backward"):
                state = self.learner.step(state, gradient, record["samples"], self.step_size)
        total = added(records)
        self._push(Push(self.number, (partition, 0), total["samples"], state, version), tuned, total)
        return total

    def _backward(self, state: ModelState, batch: Minibatch, record: Sums) -> tuple[np.ndarray, np.ndarray | None]:
        layers = self._forward(state, batch, record)
        with _phase(record, "backward"):
            gradients = self.learner.backward(state.weights, layers, batch.targets, self.fine_tune)
        _require_finite(*gradients)
        return gradients

    def _push(self, push: Push, tuned: list[tuple[Minibatch, np.ndarray | None]], record: Sums) -> str:
        with _phase(record, "push"):
            answer = ask(self.server, Server.push, push, self.step_size)
            for batch, row_steps in tuned:
                if answer == "taken" and row_steps is not None:  # the server takes a push once, so a row moves once
                    batch.rows.add(min(self.step_size.rate, 1) * row_steps)
        return answer
