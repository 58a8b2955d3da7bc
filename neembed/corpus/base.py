"""The grid that a run is cut into, and what training asks of a corpus."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from dask.bag import Bag

from neembed.corpus.packing import PackedCells
from neembed.kernels.windows import mark_rows
from neembed.runtime.broadcast import Broadcast


class Layout:
    """Tokens dealt to blocks by falling count, back and forth, so that the blocks match in size and in work.

    Sequences that have vectors are dealt in turn, and their rows follow the tokens' in each input block.
    """

    def __init__(self, counts: np.ndarray, blocks: int, num_sequences: int = 0) -> None:
        self.blocks = blocks
        self.bits = (blocks - 1).bit_length()
        self.num_sequences = num_sequences
        place, turn = np.divmod(np.arange(len(counts), dtype=np.uint32), blocks)
        block = np.where(place % 2, blocks - 1 - turn, turn)
        by_count = np.argsort(-counts, kind="stable")

        self.sizes = np.bincount(block, minlength=blocks)
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        self.codes = np.empty(len(counts), np.uint32)  # see kernels/windows.py
        self.codes[by_count] = place << self.bits | block
        self.by_block = np.empty(len(counts), np.int32)
        self.by_block[self.offsets[block] + place] = by_count

    def members(self, block: int, *, sequences: bool = False) -> tuple[np.ndarray, slice]:
        """The block's tokens, or its sequences, and the rows that they have in its input block."""
        size = int(self.sizes[block])
        if sequences:
            return np.arange(block, self.num_sequences, self.blocks), slice(size, None)
        return self.by_block[self.offsets[block] : self.offsets[block + 1]], slice(size)

    def blocks_of(self, *, sequences: bool) -> np.ndarray:
        """The block of each token, or of each sequence."""
        blocks = np.arange(self.num_sequences) % self.blocks if sequences else self.codes % (1 << self.bits)
        return blocks.astype(np.uint16)

    def input_rows(self, block: int) -> int:
        return int(self.sizes[block]) + len(range(block, self.num_sequences, self.blocks))

    def sequence_codes(self, sequences: np.ndarray) -> np.ndarray:
        turn, block = np.divmod(sequences, self.blocks)
        return (self.sizes[block] + turn) << self.bits | block


@dataclass(frozen=True)
class Grid:
    """How a run is cut up. A partition is a fixed set of cells, which one shard trains in every round."""

    layout: Layout
    cells: list[np.ndarray]  # for each partition, rows of (the centres' block, the contexts' block)
    episodes: int
    ramp: int  # how many episodes at the start are shorter, and grow in a straight line
    rounds: int  # in each episode
    noise_shares: np.ndarray | None  # each context block's share of the noise; None without negative sampling
    seed: int
    packed: bool = False  # whether pairs from windows are held packed

    @property
    def units(self) -> int:
        """The length of the run, in lengths of its first episode."""
        return units_before(self.episodes, self.ramp)

    def part_of(self, total: int, episode: int) -> range:
        """The episode's part of range(total)."""
        return range(*(total * units_before(end, self.ramp) // self.units for end in (episode, episode + 1)))

    def share_done(self, episode: int, share_of_it: float) -> float:
        own = self.part_of(self.units, episode)
        return (own.start + share_of_it * len(own)) / self.units


def units_before(episode: int, ramp: int) -> int:
    return episode**2 if episode <= ramp else ramp**2 + max(2 * ramp, 1) * (episode - ramp)


class Cells(NamedTuple):
    """One partition's pairs for an episode, as rows of (the centre's place, the context's place)."""

    pairs: np.ndarray
    # [round, cell] gives (start, split, end). Rows from split on only take negatives, if those are spread.
    bounds: np.ndarray

    def count_pairs(self) -> int:
        return int(np.sum(self.bounds[..., 1] - self.bounds[..., 0]))

    def mark_centres(self, flags: np.ndarray) -> None:
        mark_rows(self.pairs, 0, flags)

    def cell(self, turn: int, slot: int) -> tuple[np.ndarray, int]:
        """A cell's rows in a round, and how many of them are pairs."""
        start, split, end = self.bounds[turn, slot].tolist()
        return self.pairs[start:end], split - start


class PairBuffer:
    """Memory for an episode's pairs, kept for the next: new pages are slow to get, and only one thread frees them."""

    def __init__(self) -> None:
        self._pairs = np.empty((0, 2), np.int32)

    def take(self, count: int) -> np.ndarray:
        """Room for pairs, in place of those before. It is one array, so that it gets huge pages."""
        if count > len(self._pairs):
            self.release()
            self._pairs = np.empty((count + count // 16, 2), np.int32)  # what is never written takes no memory
        return self._pairs[:count]

    def release(self) -> None:
        self._pairs = np.empty((0, 2), np.int32)


class Pairing(Protocol):
    """The part of a corpus that goes to the shards."""

    @property
    def spreads_negatives(self) -> bool: ...

    def expand(
        self, parts: Sequence[Any], episode: int, partitions: range, pool: Executor, buffer: PairBuffer
    ) -> Sequence[Cells | PackedCells]:
        """Turn the elements of an episode's bag into each partition's pairs."""


@dataclass(frozen=True)
class Feed:
    """A corpus, cut into episodes."""

    bag: Callable[[int, int], Bag]  # (episode, threads); how the bag is partitioned never changes the result
    pairing: Pairing
    broadcast: Broadcast[Any] | None = None  # what the bag is made from
    by_partition: bool = False  # whether the bag's partition k is for the grid's partition k alone
    stored: bool = False  # whether the bag is cut from persisted pieces


class Corpus(Protocol):
    counts: np.ndarray  # float64: how much work each token is
    context_counts: np.ndarray  # how often each is a context, up to a common factor
    pairs: int  # expected in the whole run
    tokens: int  # that every shard is sent in the whole run
    bytes_per_pair: int  # of an episode, while it trains
    broadcast_bytes: int
    max_episodes: int
    num_sequences: int  # that get a vector each
    spreads_negatives: bool

    def rounds(self, episodes: int) -> int:
        """How many times an episode should visit each cell."""

    def feed(self, grid: Grid) -> Feed: ...

    def fingerprint(self) -> str:
        """A digest of the data."""
