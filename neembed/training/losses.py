"""What one job does to its blocks."""

from typing import NamedTuple

import numpy as np

from neembed.corpus.base import Cells
from neembed.kernels.negative_sampling import train_negative_sampling
from neembed.kernels.softmax import mixed_share, train_softmax
from neembed.kernels.streams import stream_key
from neembed.kernels.windows import mark_rows
from neembed.training.plan import Plan
from neembed.training.schedule import BlockName, Cell


class Block(NamedTuple):
    rows: np.ndarray  # from `zero_rows`
    trained: np.ndarray  # a flag for each row of an input block; empty for an output block


class Visit(NamedTuple):
    """A seat's turn at one step."""

    cells: Cells
    episode: int
    round: int
    step: int
    share_done: float  # of the run
    tally: np.ndarray


class Losses:
    def __init__(self, plan: Plan, spreads_negatives: bool) -> None:
        self._plan, self._spreads_negatives = plan, spreads_negatives
        self.stop = np.zeros(1, np.bool_)  # the kernels look at it before every batch

    def train_cell(self, visit: Visit, cell: Cell, centres: Block, contexts: Block) -> None:
        plan, settings, block = self._plan, self._plan.settings, cell.contexts.number
        start, split, end = visit.cells.bounds[visit.round, cell.slot].tolist()
        if start == end:
            return
        pairs, rate = visit.cells.pairs[start:split], np.float32(plan.rate_at(visit.share_done))
        frozen = plan.frozen_rows(cell.centres, visit.share_done)
        mark_rows(pairs, 0, centres.trained)
        if settings.one_matrix:
            mark_rows(pairs, 1, contexts.trained)
        elif self._spreads_negatives:  # a row takes no negatives until it has had a pair, so untrained ones stay put
            frozen = ~centres.trained if frozen is None else frozen | ~centres.trained
        first, last = plan.grid.layout.offsets[block : block + 2].tolist()
        if plan.noise_tables is not None:
            train_negative_sampling(
                visit.cells.pairs[start:end],
                split - start if self._spreads_negatives else -1,
                centres.rows,
                contexts.rows,
                frozen,
                plan.frozen_rows(cell.contexts, visit.share_done),
                plan.noise_tables[first:last],
                settings.negative,
                rate,
                stream_key(settings.seed, "negatives", visit.episode, visit.round, cell.centres.number, block),
                visit.tally,
                self.stop,
            )
        if settings.softmax:
            inner = contexts.rows[last - first if settings.negative else 0 :]
            train_softmax(pairs, centres.rows, frozen, inner, *plan.trees[block], rate, visit.tally, self.stop)

    def train_top_tree(self, visit: Visit, name: BlockName, centres: Block, inner: np.ndarray) -> None:
        """Train the seat's own copy of the tree over blocks, on a share of all of the round's pairs."""
        assert self._plan.top_tree is not None
        key = stream_key(self._plan.settings.seed, "top", visit.episode, visit.round, visit.step, name.number)
        pairs = mixed_share(visit.cells.pairs, visit.cells.bounds[visit.round], visit.step, key)
        rate, frozen = np.float32(self._plan.rate_at(visit.share_done)), self._plan.frozen_rows(name, visit.share_done)
        train_softmax(pairs, centres.rows, frozen, inner, *self._plan.top_tree, rate, visit.tally, self.stop)
