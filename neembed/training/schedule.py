"""The order in which a round visits the cells, and one shard's way through it, with no barrier between steps."""

import heapq
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from neembed.runtime import Stopped

B = TypeVar("B")
BlockName = tuple[int, int]  # its matrix, and its number, which is also the slot that it starts and ends a round at

_BAND = 4  # steps that a slot takes in a row where it can, so that it finds its blocks still in the CPU's cache
_SLOT = -1  # in place of a matrix: a slot's jobs wait for each other as if they shared a block


class Job(NamedTuple):
    """The jobs of one step share no block, so they may run in any order, or at once."""

    step: int
    slot: int
    cells: tuple[tuple[int, BlockName, BlockName], ...]  # its index among the slot's, the centres, the contexts

    @property
    def blocks(self) -> set[BlockName]:
        return set(self.cells[0][1:])


def ring(blocks: int) -> list[Job]:
    """For two matrices. Slot i keeps input block i, and at step s it has output block i + s."""
    return [
        Job(step, slot, (((slot + step) % blocks, (0, slot), (1, (slot + step) % blocks)),))
        for step in range(blocks)
        for slot in range(blocks)
    ]


def tournament(blocks: int) -> list[Job]:
    """For one matrix: each block alone, then a round robin by the circle method, on every second slot."""
    jobs = [Job(0, slot, ((0, (0, slot), (0, slot)),)) for slot in range(blocks)]
    players = blocks + blocks % 2  # with an odd number, whoever meets the extra player rests
    circle, counts = [*range(0, players, 2), *range(players - 1, 0, -2)], [1] * blocks
    for step in range(1, players if blocks > 1 else 1):
        for table in range(players // 2):
            slot, left, right = 2 * table, (0, circle[table]), (0, circle[-1 - table])
            if max(left[1], right[1]) < blocks:
                jobs.append(Job(step, slot, ((counts[slot], left, right), (counts[slot] + 1, right, left))))
                counts[slot] += 2
        circle.insert(1, circle.pop())
    return jobs


def schedule_for(matrices: int, blocks: int) -> list[Job]:
    """In the order of their steps."""
    return tournament(blocks) if matrices == 1 else ring(blocks)


def cells_by_slot(schedule: list[Job]) -> list[np.ndarray]:
    """For each slot, a row of (the centres' block, the contexts' block) for each of its cells."""
    cells: dict[int, list] = defaultdict(list)
    for job in schedule:
        cells[job.slot] += job.cells
    return [np.array([(centres[1], contexts[1]) for _, centres, contexts in sorted(own)]) for own in cells.values()]


class Executor(Generic[B]):
    """Each block exists once and meets its jobs in the schedule's order, so timing cannot change the result.

    When a block's next job is another shard's, it is sent there. After its last job it goes home. Hence a block that
    is here and not in use is always waiting for the first of its jobs here that has not run.
    """

    def __init__(self, schedule: list[Job], homes: Sequence[int], shard: int, blocks: dict[BlockName, B]) -> None:
        """`homes` has each slot's shard, and `blocks` has those that are here."""
        self._blocks = blocks
        self.jobs = [job for job in schedule if homes[job.slot] == shard]  # the first that is ready runs
        if homes.count(shard) > 2 * _BAND:  # with fewer slots, a neighbour would wait for the blocks held back
            self.jobs.sort(key=lambda job: (job.step // _BAND, -job.slot))  # the ring turns to lower slots
        self._needs = [(*job.blocks, (_SLOT, job.slot)) for job in self.jobs]
        self._turns: dict[BlockName, list[int]] = defaultdict(list)  # each block's jobs here
        for index, _ in sorted(enumerate(self.jobs), key=lambda item: item[1].step):
            for name in self._needs[index]:
                self._turns[name].append(index)

        self._moves: dict[tuple[int, BlockName], int] = {}  # (step, block) -> the shard that needs it next
        needed_at: dict[BlockName, int] = {}
        for job in reversed(schedule):
            for name in job.blocks:
                destination = needed_at.get(name, homes[name[1]])
                if homes[job.slot] == shard != destination:
                    self._moves[job.step, name] = destination
                needed_at[name] = homes[job.slot]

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
            self._missing = list(map(len, self._needs))
            self._unstarted, self.finished = len(self.jobs), 0
            for name in self._turns:
                if name[0] == _SLOT or name in self._blocks:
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
                job = self.jobs[index := heapq.heappop(self._ready)]
                self._unstarted -= 1
                if not self._unstarted:
                    self._changed.notify_all()
            run(job)
            with self._changed:
                self.finished += 1
                for name in self._needs[index]:
                    self._done[name] += 1
                    if (job.step, name) in self._moves:
                        send(self._moves[job.step, name], name, self._blocks.pop(name))
                    else:
                        self._offer(name)

    def receive(self, name: BlockName, block: B) -> None:
        with self._changed:
            self._blocks[name] = block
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
