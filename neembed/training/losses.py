"""What one job does to its blocks."""

from typing import NamedTuple

import numpy as np

from neembed.corpus.base import Cells
from neembed.corpus.packing import PackedCells
from neembed.kernels.negative_sampling import train_negative_sampling
from neembed.kernels.softmax import mixed_share, train_softmax
from neembed.kernels.streams import stream_key, substream_keys
from neembed.kernels.windows import mark_rows
from neembed.table import Block
from neembed.training.plan import Plan
from neembed.training.schedule import BlockName, Cell


class Visit(NamedTuple):
    """A partition's turn at one step."""

    cells: Cells | PackedCells
    round: int
    step: int
    share_done: float  # of the run
    keys: np.ndarray  # of the round's random streams, from `round_keys`
    tally: np.ndarray


def round_keys(plan: Plan, episode: int, turn: int) -> np.ndarray:
    """Row i has the keys of the cells (i, 0), (i, 1) and so on."""
    blocks = plan.grid.layout.blocks
    keys = np.empty(blocks * blocks, np.uint64)
    substream_keys(stream_key(plan.settings.seed, "cells", episode, turn), keys)
    return keys.reshape(blocks, blocks)


class Losses:
    def __init__(self, plan: Plan, spreads_negatives: bool) -> None:
        self._plan, self._spreads_negatives = plan, spreads_negatives
        offsets = plan.grid.layout.offsets
        self._noise_tables = [] if plan.noise_tables is None else np.split(plan.noise_tables, offsets[1:-1])
        self.stop = np.zeros(1, np.bool_)  # the kernels look at it before every batch

    def train_cell(self, visit: Visit, cell: Cell, centres: Block, contexts: Block) -> None:
        plan, settings, block = self._plan, self._plan.settings, cell.contexts.number
        rows, split = visit.cells.cell(visit.round, cell.slot)
        if visit.step == 0 and not self._spreads_negatives:  # for all the partition's cells, which spares each a call
            visit.cells.mark_centres(centres.trained)
        if not len(rows):
            return
        pairs, rate = rows[:split], np.float32(plan.rate_at(visit.share_done))
        frozen = plan.frozen_rows(cell.centres, visit.share_done)
        if self._spreads_negatives:
            mark_rows(pairs, 0, centres.trained)
            if settings.one_matrix:
                mark_rows(pairs, 1, contexts.trained)
            else:  # a row takes no negatives until it has had a pair, so untrained ones stay put
                frozen = ~centres.trained if frozen is None else frozen | ~centres.trained
        if settings.negative:
            train_negative_sampling(
                rows,
                split if self._spreads_negatives else -1,
                centres.rows,
                contexts.rows,
                frozen,
                plan.frozen_rows(cell.contexts, visit.share_done),
                self._noise_tables[block],
                settings.negative,
                rate,
                visit.keys[cell.centres.number, block],
                visit.tally,
                self.stop,
            )
        if settings.softmax:
            inner = contexts.rows[len(self._noise_tables[block]) if settings.negative else 0 :]
            train_softmax(pairs, centres.rows, frozen, inner, *plan.trees[block], rate, visit.tally, self.stop)

    def train_top_tree(self, visit: Visit, name: BlockName, centres: Block, inner: np.ndarray) -> None:
        """Train the partition's own copy of the tree over blocks, on a share of all of the round's pairs."""
        assert self._plan.top_tree is not None
        assert isinstance(visit.cells, Cells)
        pairs = mixed_share(visit.cells.pairs, visit.cells.bounds[visit.round], visit.step)
        rate, frozen = np.float32(self._plan.rate_at(visit.share_done)), self._plan.frozen_rows(name, visit.share_done)
        train_softmax(pairs, centres.rows, frozen, inner, *self._plan.top_tree, rate, visit.tally, self.stop)
