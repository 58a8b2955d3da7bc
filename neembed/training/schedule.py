"""The order in which a round visits the grid's cells. It is data, and does not depend on threads or shards."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

INPUTS, OUTPUTS = "inputs", "outputs"


class BlockName(NamedTuple):
    matrix: str
    number: int  # also the partition that it starts and ends every round at

    def __str__(self) -> str:
        return f"{self.matrix}-{self.number}"


class Cell(NamedTuple):
    centres: BlockName
    contexts: BlockName
    slot: int  # among its partition's cells


class Job(NamedTuple):
    """The jobs of one step share no block, so they may run in any order, or at once."""

    step: int
    partition: int
    cells: tuple[Cell, ...]

    @property
    def blocks(self) -> tuple[BlockName, ...]:
        centres, contexts, _ = self.cells[0]
        return (centres,) if centres == contexts else (centres, contexts)


@dataclass(frozen=True)
class Schedule:
    partitions: int
    jobs: list[Job]  # in the order of their steps

    @property
    def steps(self) -> int:
        return self.jobs[-1].step + 1

    def cells_by_partition(self) -> list[np.ndarray]:
        """For each partition, a row of (the centres' block, the contexts' block) for each slot."""
        cells: list[list[Cell]] = [[] for _ in range(self.partitions)]
        for job in self.jobs:
            cells[job.partition] += job.cells
        return [
            np.array([(cell.centres.number, cell.contexts.number) for cell in sorted(own, key=lambda cell: cell.slot)])
            for own in cells
        ]


def ring(blocks: int) -> Schedule:
    """For two matrices. Seat i keeps input block i, and at step s it has output block i + s."""
    inputs, outputs = ([BlockName(matrix, number) for number in range(blocks)] for matrix in (INPUTS, OUTPUTS))
    jobs = []
    for step in range(blocks):
        for partition in range(blocks):
            other = (partition + step) % blocks
            jobs.append(Job(step, partition, (Cell(inputs[partition], outputs[other], other),)))
    return Schedule(blocks, jobs)


def tournament(blocks: int) -> Schedule:
    """For one matrix: each block alone, then a round robin by the circle method, on every second partition."""
    names = [BlockName(INPUTS, number) for number in range(blocks)]
    jobs = [Job(0, partition, (Cell(name, name, 0),)) for partition, name in enumerate(names)]
    players = blocks + blocks % 2  # with an odd number, whoever meets the extra player rests
    circle = [*range(0, players, 2), *range(players - 1, 0, -2)]
    slots = [1] * blocks
    for step in range(1, players if blocks > 1 else 1):
        for table in range(players // 2):
            partition, left, right = 2 * table, circle[table], circle[-1 - table]
            if max(left, right) < blocks:
                cells = (
                    Cell(names[left], names[right], slots[partition]),
                    Cell(names[right], names[left], slots[partition] + 1),
                )
                jobs.append(Job(step, partition, cells))
                slots[partition] += 2
        circle.insert(1, circle.pop())
    return Schedule(blocks, jobs)
