"""The recommender's loss, and what it shares with others whose softmax is over a sample of negatives."""

from dataclasses import dataclass

import numpy as np

from neembed.base.memory import scratch
from neembed.kernels.ranking import MAX_RUN, train_ranking
from neembed.kernels.rows import scale_to_unit_length
from neembed.kernels.softmax import BATCH, BITS, Batch, Steps
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.kernels.tiles import LANES
from neembed.kernels.windows import mark_rows
from neembed.training.grid import Grid, Layout
from neembed.training.interface import Matrix, MatrixBlock, Objective, Visit

NEGATIVES = 256
TEMPERATURE = 0.11
POPULARITY = 0.6  # of an item's log count in its score while it trains, so that vectors need not learn that
_NOISE_POWER = 0.5

Noise = tuple[np.ndarray, np.ndarray, np.ndarray]


def rounded(values: np.ndarray) -> np.ndarray:
    """To float32, which takes away the last bits of a logarithm or a power, where NumPy differs between CPUs."""
    return values.astype(np.float32)


def noise_by_block(
    layout: Layout, counts: np.ndarray, popularity: float, power: float, negatives: int = NEGATIVES
) -> list[Noise]:
    """Each block's bias in bits, the share of its noise before each row, and what a negative's score gains.

    That is its bias, less the log of its chance, so that the negatives' sum is an estimate of the sum over all blocks.
    """
    tables, usual = [], np.median(counts[layout.by_block])
    for own in layout.split(counts):
        bias, noise = popularity * np.log(own / usual), np.cumsum(rounded(own**power), dtype=np.float64)
        shares = np.append(0, noise) / noise[-1]
        offsets = bias - np.log(np.diff(shares) * negatives / layout.blocks)
        tables.append((rounded(BITS * bias), shares[:-1], rounded(BITS * offsets)))
    return tables


def room_for_queries(count: int, negatives: int, width: int) -> dict[str, np.ndarray]:
    shapes = {"queries": (count, width), "query_steps": (count, width), "masses": (count, negatives + LANES)}
    return {name: scratch(shape, np.float32) for name, shape in shapes.items()}


def new_batch(width: int, negatives: int = NEGATIVES) -> Batch:
    shapes = {"negatives": (negatives, width), "turned": (width, negatives + LANES), "offsets": (negatives,)}
    arrays = {name: scratch(shape, np.float32) for name, shape in shapes.items()}
    draws = {"drawn": np.empty(negatives, np.int64), "points": np.empty(negatives)}
    return Batch(**arrays, **draws, **room_for_queries(BATCH, negatives, width))


def new_steps(rows: np.ndarray, most: int) -> Steps:
    sums, places = scratch((most, rows.shape[1]), np.float32), np.empty(most, np.int32)
    return Steps(sums, places, np.full(len(rows), -1, np.int32), np.zeros(1, np.int64))


@dataclass
class Ranking(Objective):
    """Users are centres and items contexts. Both have unit length, and one Adagrad accumulator a row."""

    width: int
    learning_rate: float
    counts: np.ndarray  # of each item's users, plus one

    def __post_init__(self) -> None:
        self.matrices = [Matrix(self.width, state=1)] * 2

    def prepare(self, grid: Grid) -> None:
        self._seed = grid.seed
        self._noise = noise_by_block(grid.sides[1], self.counts, POPULARITY, _NOISE_POWER)
        self.counts = np.empty(0)  # or every shard would be sent them

    def initialize(self, matrix: int, block: MatrixBlock) -> None:
        fill_uniform(block.rows, self.width, stream_key(self._seed, "initial", matrix, block.number), 0)
        scale_to_unit_length(block.rows, np.ones(len(block.rows), np.bool_), None)

    def train_cell(self, visit: Visit) -> float:
        pairs, users, items = visit.examples, visit.centres, visit.contexts
        if not len(pairs):
            return 0.0
        mark_rows(pairs, 0, users.trained)
        mark_rows(pairs, 1, items.trained)
        return train_ranking(
            pairs,
            (users.rows, users.state),
            (items.rows, items.state),
            self._noise[items.number],
            np.float32(BITS / TEMPERATURE),
            np.float32(self.rate_at(visit.share_done)),
            visit.key,
            visit.stop,
            new_batch(items.rows.shape[1]),
            new_steps(items.rows, NEGATIVES + min(BATCH * MAX_RUN, len(items.rows))),
        )
