"""ComplEx (Trouillon et al. 2016), with reversed relations and the N3 penalty (Lacroix et al. 2018), and a loss for
predicting the relation (Chen et al. 2021).
"""

import math
from dataclasses import dataclass

import numpy as np

from neembed.kernels.softmax import BATCH
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.kernels.tiles import padded, zero_rows
from neembed.kernels.triples import Side, train_triples
from neembed.kernels.windows import mark_rows
from neembed.objectives.sampled_softmax import NEGATIVES, new_batch, new_steps, noise_by_block, rounded
from neembed.training.grid import Grid, Layout
from neembed.training.interface import Matrix, MatrixBlock, Objective, Visit

POPULARITY = 0.5  # of an entity's log count, in its score as an answer
_NOISE_POWER = 0.25
_OTHER_RELATIONS = 64


@dataclass
class Triples(Objective):
    """The shared table has the relations, then their reverses, and then all their Adagrad accumulators."""

    dim: int
    learning_rate: float
    penalty: float
    counts: np.ndarray  # of each entity's triples, plus one
    relations: int  # with the reverses

    def __post_init__(self) -> None:
        self._width = 2 * padded(self.dim // 2)
        self.matrices = [Matrix(self._width, state=1)]

    def prepare(self, grid: Grid) -> None:
        self._seed, self._noise = grid.seed, noise_by_block(grid.layout, self.counts, POPULARITY, _NOISE_POWER)
        self.counts, even = np.empty(0), np.ones(self.relations)
        (self._relation_noise,) = noise_by_block(Layout(even, 1), even, 0, 1, _OTHER_RELATIONS)

    def favour(self, flags: np.ndarray, weight: float) -> None:
        """In a grid of one block, draw half of the negatives among these rows, and count each `weight` times."""
        bias, shares, offsets = self._noise[0]
        chances = np.diff(shares, append=1)
        factors = (1 + flags / np.cumsum(chances[flags])[-1]) / 2
        offsets = rounded(offsets + np.log2(np.where(flags, weight, 1) / factors))
        self._noise = [(bias, np.append(0, np.cumsum(chances * factors)[:-1]), offsets)]

    def _fill(self, rows: np.ndarray, key: np.uint64) -> None:
        fill_uniform(rows, self._width, key, 0)
        rows.reshape(len(rows), 2, -1)[:, :, self.dim // 2 :] = 0  # padding, which stays zero

    def initialize(self, matrix: int, block: MatrixBlock) -> None:
        self._fill(block.rows, stream_key(self._seed, "initial", block.number))

    def first_shared(self, grid: Grid) -> np.ndarray:
        shared = zero_rows(self.relations + -(-self.relations // self._width), self._width)
        self._fill(shared[: self.relations], stream_key(grid.seed, "relations"))
        return shared

    def split(self, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the relations' rows and of their accumulators."""
        return shared[: self.relations], shared[self.relations :].reshape(-1, 1)[: self.relations]

    def merge(self, before: np.ndarray, copies: list[np.ndarray], examples: list[int]) -> np.ndarray:
        """Each copy of a row counts by the gradient that it met, so a rare relation keeps all that one slot learnt."""
        rows, state = self.split(merged := before.copy())
        gains = [self.split(it)[1].astype(np.float64) - state for it in copies]
        total = np.maximum(sum(gains), np.finfo(float).tiny)
        rows += sum((self.split(it)[0] - rows) * (gain / total) for it, gain in zip(copies, gains, strict=True))
        state += total
        return merged

    def train_cell(self, visit: Visit) -> float:
        if not len(triples := visit.examples):
            return 0.0
        mark_rows(triples, 0, visit.centres.trained)
        heads, tails = (
            Side(it.rows, it.state, *self._noise[it.number], new_steps(it.rows, NEGATIVES + 2 * BATCH))
            for it in (visit.centres, visit.contexts)
        )
        rows, state = self.split(visit.shared)
        return train_triples(
            triples,
            tails if visit.centres is visit.contexts else heads,
            tails,
            Side(rows, state, *self._relation_noise, new_steps(rows, _OTHER_RELATIONS + BATCH)),
            (new_batch(self._width), new_batch(self._width, _OTHER_RELATIONS)),
            np.float32(self.penalty),
            np.float32(self.rate_at(visit.share_done) * math.sqrt(self.dim)),  # so that it is a rate for each column
            visit.key,
            visit.stop,
        )
