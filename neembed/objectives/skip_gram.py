"""Skip-gram's two losses: negative sampling and hierarchical softmax. docs/architecture.md says how they fit a grid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neembed.kernels.alias import alias_tables
from neembed.kernels.hierarchical import mixed_share, train_tree
from neembed.kernels.huffman import huffman_tree
from neembed.kernels.negative_sampling import train_negative_sampling
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.kernels.tiles import zero_rows
from neembed.kernels.windows import mark_rows
from neembed.training.grid import Grid
from neembed.training.interface import INPUTS, Matrix, MatrixBlock, Objective, Visit

NOT_SPREAD = -1  # in place of a split: every pair takes its own negatives
_FIRST_PHASE = 0.5  # of a run with frozen rows
_LATER_RATE = 0.25  # of learning_rate


class FrozenRows(NamedTuple):
    """Flags for the tokens whose vectors must not move."""

    at_first: np.ndarray
    always: np.ndarray


def noise_weights(counts: np.ndarray, exponent: float) -> np.ndarray:
    """count ** exponent, scaled to at most 1. A token that is never a context is never a negative."""
    seen = counts > 0
    logs = exponent * np.log(counts[seen])
    noise = np.zeros(len(counts), np.float32)  # which rounds away the last bits, where NumPy differs between CPUs
    noise[seen] = np.exp(logs - logs.max(initial=-np.inf))
    return noise


@dataclass
class SkipGram(Objective):
    """An output block has the context vectors, if there are negatives, and then the inner nodes of the block's tree.

    The shared table has the inner nodes of the tree over the blocks.
    """

    width: int
    learning_rate: float
    context_counts: np.ndarray
    negative: int  # 0 without negative sampling
    ns_exponent: float
    hierarchical: bool
    one_matrix: bool = False
    spread: bool = False  # whether the corpus draws the centres that take negatives apart from the pairs
    frozen: FrozenRows | None = None

    def __post_init__(self) -> None:
        outputs = Matrix(self.width, rows_per_token=bool(self.negative) + self.hierarchical)
        self.matrices = [Matrix(self.width)] if self.one_matrix else [Matrix(self.width), outputs]
        self.table_bytes = 8 * self.hierarchical * len(self.context_counts)

    def prepare(self, grid: Grid) -> None:
        layout, counts, self._seed = grid.layout, self.context_counts, grid.seed
        self.context_counts = np.empty(0)  # or every shard would be sent them
        if self.negative:
            noise = noise_weights(counts, self.ns_exponent)[layout.by_block].astype(np.float64)
            self._noise_tables = np.split(alias_tables(noise, layout.offsets), layout.offsets[1:-1])
        if self.hierarchical:
            self._trees = list(map(huffman_tree, layout.split(counts)))
            self._top_tree = huffman_tree(layout.block_sums(counts))
        self._at_first = layout.split(self.frozen.at_first) if self.frozen else None
        self._always = layout.split(self.frozen.always) if self.frozen else None

    def initialize(self, matrix: int, block: MatrixBlock) -> None:
        if matrix == INPUTS:
            fill_uniform(block.rows, self.width, stream_key(self._seed, "initial", block.number), 0)

    def first_shared(self, grid: Grid) -> np.ndarray | None:
        return zero_rows(grid.blocks - 1, self.width) if self.hierarchical and grid.blocks > 1 else None

    def rate_at(self, share_done: float) -> float:
        """With frozen rows it falls in two straight lines, since those that are then set free need a low one."""
        if not self.frozen:
            return super().rate_at(share_done)
        return self.learning_rate * float(np.interp(share_done, [0, _FIRST_PHASE, 1], [1, _LATER_RATE, 0]))

    def _frozen_in(self, block: MatrixBlock, share_done: float) -> np.ndarray | None:
        flags = self._at_first if share_done < _FIRST_PHASE else self._always
        return flags[block.number] if flags else None

    def train_cell(self, visit: Visit) -> float:
        centres, contexts, pairs = visit.centres, visit.contexts, visit.examples[: visit.split]
        rate, frozen = np.float32(self.rate_at(visit.share_done)), self._frozen_in(centres, visit.share_done)
        mark_rows(pairs, 0, centres.trained)
        if self.one_matrix:
            mark_rows(pairs, 1, contexts.trained)
        loss = self._sample_negatives(visit, frozen, rate) if self.negative and len(visit.examples) else 0.0
        if self.hierarchical:
            inner = contexts.rows[len(contexts.rows) // 2 if self.negative else 0 :]
            loss += train_tree(pairs, centres.rows, frozen, inner, *self._trees[contexts.number], rate, visit.stop)
        if visit.shared is not None:
            mixed = mixed_share(*visit.slot_cells, contexts.number)
            loss += train_tree(mixed, centres.rows, frozen, visit.shared, *self._top_tree, rate, visit.stop)
        return loss

    def _sample_negatives(self, visit: Visit, frozen: np.ndarray | None, rate: np.float32) -> float:
        centres, contexts = visit.centres, visit.contexts
        if self.spread and not self.one_matrix:  # a row takes no negatives until it has had a pair
            frozen = ~centres.trained if frozen is None else frozen | ~centres.trained
        return train_negative_sampling(
            visit.examples,
            visit.split if self.spread else NOT_SPREAD,
            centres.rows,
            contexts.rows,
            frozen,
            self._frozen_in(contexts, visit.share_done) if self.one_matrix else None,
            self._noise_tables[contexts.number],
            self.negative,
            rate,
            visit.key,
            visit.stop,
        )
