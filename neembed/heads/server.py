"""The parameter server, which is the one shard of its actor group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from neembed.heads.learner import Learner, ModelState, StepSize
from neembed.runtime import ActorGroup, Peers


@dataclass(frozen=True)
class Push:
    round: int
    place: tuple[int, int]  # the partition, and the batch within it
    samples: float
    value: Any  # a summed gradient, or for "average" the partition's own state
    version: int  # of the weights that it was computed from


class Server:
    """Training goes in rounds, which the caller ends. Dask can run a task twice, so a repeated push is ignored."""

    def __init__(
        self, _peers: Peers, learner: Learner, state: ModelState, update: str = "sum", max_staleness: int = 0
    ) -> None:
        self._learner, self._state, self._update, self._max_staleness = learner, state, update, max_staleness
        self._round = self._version = self._staleness = 0
        self._pushes: dict[tuple[int, int], Push | None] = {}

    def pull(self, with_memory: bool = False) -> tuple[int, ModelState]:
        return self._version, self._state if with_memory else ModelState(self._state.weights)

    def push(self, push: Push, step_size: StepSize) -> str:
        """Answers "taken", "repeated", or "stale" for a gradient that has to be computed again from newer weights."""
        if push.round != self._round or push.place in self._pushes:
            return "repeated"
        if self._update != "async":
            self._pushes[push.place] = push
            return "taken"
        if (staleness := self._version - push.version) > self._max_staleness:
            return "stale"
        self._pushes[push.place], self._staleness = None, max(self._staleness, staleness)
        self._advance(self._learner.step(self._state, push.value, push.samples, step_size))
        return "taken"

    def end_round(self, step_size: StepSize) -> int:
        """Reduce the waiting pushes in the order of their partitions. Returns the round's greatest staleness."""
        pushes = [push for _, push in sorted(self._pushes.items()) if push is not None]
        values, sizes = [push.value for push in pushes], [push.samples for push in pushes]
        if self._update == "sum":
            self._advance(self._learner.step(self._state, reduce(np.add, values), sum(sizes), step_size))
        elif self._update == "average":
            arrays = zip(*((state.weights, *state.memory) for state in values), strict=True)
            weights, *memory = (_weighted_mean(copies, sizes) for copies in arrays)
            self._advance(ModelState(weights, tuple(memory)))
        staleness, self._staleness, self._pushes = self._staleness, 0, {}
        self._round += 1
        return staleness

    def set_weights(self, weights: np.ndarray) -> None:
        """Only between rounds."""
        self._advance(ModelState(weights, self._state.memory))

    def _advance(self, state: ModelState) -> None:
        self._state = state
        self._version += 1


def ask(server: ActorGroup[Server], method: Callable[..., Any], *arguments: Any) -> Any:
    """From the caller or from a task."""
    return server.call(method, {0: arguments})[0]


def _weighted_mean(arrays: Sequence[np.ndarray], sizes: Sequence[float]) -> np.ndarray:
    """In float64, where equal float32 copies, such as those of a layer that is not trained, come back exactly."""
    total = sum(array.astype(np.float64) * size for array, size in zip(arrays, sizes, strict=True))
    return np.asarray(total / sum(sizes), arrays[0].dtype)
