"""Passing blocks round: one shard's part of a schedule, with no barrier between steps, and room for what arrives."""

import heapq
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from neembed.kernels.tiles import aligned, zero_rows
from neembed.runtime import Stopped
from neembed.training.schedule import BlockName, Job, Schedule

B = TypeVar("B")

_BAND = 4  # steps that a partition takes in a row where it can, so that it finds its blocks still in the CPU's cache


class Executor(Generic[B]):
    """Each block exists once and meets its jobs in the schedule's order, so timing cannot change the result.

    When a block's next job is another shard's, it is sent there. After its last job it goes home. Hence a block that
    is here and not in use is always waiting for the first of its jobs here that has not run.
    """

    def __init__(self, schedule: Schedule, homes: Sequence[int], shard: int, blocks: dict[str, dict[int, B]]) -> None:
        """`homes` has each partition's shard, and `blocks` has those that are here, by matrix and number."""
        self._blocks = blocks
        self.jobs = [job for job in schedule.jobs if homes[job.partition] == shard]  # the first that is ready runs
        if homes.count(shard) > 2 * _BAND:  # with fewer partitions, a neighbour would wait for the blocks held back
            self.jobs.sort(key=lambda job: (job.step // _BAND, -job.partition))  # the ring turns to lower partitions
        self._needs = [len(job.blocks) for job in self.jobs]
        self._turns: dict[BlockName, list[int]] = defaultdict(list)  # each block's jobs here
        for index, job in sorted(enumerate(self.jobs), key=lambda item: item[1].step):
            for name in job.blocks:
                self._turns[name].append(index)

        self._moves: dict[tuple[int, BlockName], int] = {}  # (step, block) -> the shard that needs it next
        needed_at: dict[BlockName, int] = {}
        for job in reversed(schedule.jobs):
            for name in job.blocks:
                destination = needed_at.get(name, homes[name.number])
                if homes[job.partition] == shard != destination:
                    self._moves[job.step, name] = destination
                needed_at[name] = homes[job.partition]

        self._changed = threading.Condition()
        self._stopped = False
        self._done: dict[BlockName, int] = {}  # how many of its turns each block has had
        self._missing: list[int] = []  # how many blocks each job waits for
        self._ready: list[int] = []
        self._unstarted = 0
        self.finished = 0  # jobs of this round

    def begin_round(self) -> None:
        with self._changed:
            self._done = dict.fromkeys(self._turns, 0)
            self._missing = self._needs.copy()
            self._unstarted, self.finished = len(self.jobs), 0
            for name in self._turns:
                if name.number in self._blocks[name.matrix]:
                    self._offer(name)

    def work(self, run: Callable[[Job], None], send: Callable[[int, BlockName, B], None]) -> float:
        """Run jobs until the round has none left to start. Any number of threads may. Returns the seconds idle."""
        idle = 0.0
        while True:
            with self._changed:
                while self._unstarted and not self._ready and not self._stopped:
                    began = time.perf_counter()
                    self._changed.wait()
                    idle += time.perf_counter() - began
                if self._stopped:
                    raise Stopped
                if not self._unstarted:
                    return idle
                job = self.jobs[heapq.heappop(self._ready)]
                self._unstarted -= 1
                if not self._unstarted:
                    self._changed.notify_all()
            run(job)
            with self._changed:
                self.finished += 1
                for name in job.blocks:
                    self._done[name] += 1
                    if (job.step, name) in self._moves:
                        send(self._moves[job.step, name], name, self._blocks[name.matrix].pop(name.number))
                    else:
                        self._offer(name)

    def receive(self, name: BlockName, block: B) -> None:
        with self._changed:
            self._blocks[name.matrix][name.number] = block
            self._offer(name)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _offer(self, name: BlockName) -> None:
        """A block that has had all its turns, or comes before the round begins, waits for `begin_round`."""
        if name in self._done and self._done[name] < len(self._turns[name]):
            index = self._turns[name][self._done[name]]
            self._missing[index] -= 1
            if not self._missing[index]:
                heapq.heappush(self._ready, index)
                self._changed.notify()


class BufferPool:
    """Places of one size in one array, each used again once its block has left.

    A new array for every block that arrives would cost page faults, and be too small for huge pages.
    """

    def __init__(self, count: int, rows: int, width: int) -> None:
        places = np.split(zero_rows(count * rows, width), count)
        self._by_address = {place.ctypes.data: place for place in places if rows}
        self._free = places[::-1]  # a stack, so that places which are never needed take no memory

    def first_use(self, rows: int) -> np.ndarray:
        """Rows of zeros, for a block that starts here."""
        return self._free.pop()[:rows]

    def copy_in(self, rows: np.ndarray) -> np.ndarray:
        if not self._free:
            return aligned(rows, copy=True)
        place = self._free.pop()[: len(rows)]
        place[:] = rows
        return place

    def release(self, rows: np.ndarray) -> None:
        if (place := self._by_address.get(rows.ctypes.data)) is not None:
            self._free.append(place)
