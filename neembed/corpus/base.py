"""What training asks of a corpus."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from dask.bag import Bag

from neembed.corpus.layout import Layout
from neembed.runtime.broadcast import Broadcast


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
    ) -> list[Cells]:
        """Turn the elements of an episode's bag into each partition's pairs."""


@dataclass(frozen=True)
class Feed:
    """A corpus, cut into episodes."""

    bag: Callable[[int, int], Bag]  # (episode, threads); how the bag is partitioned never changes the result
    pairing: Pairing
    broadcast: Broadcast[Any] | None = None  # what the bag is made from, unless it is cut from persisted pieces
    by_partition: bool = False  # whether the bag's partition k is for the grid's partition k alone


class Corpus(Protocol):
    counts: np.ndarray  # float64: how much work each token is
    context_counts: np.ndarray  # how often each is a context, up to a common factor
    pairs: int  # expected in the whole run
    tokens: int  # that every shard is sent in the whole run
    bytes_per_pair: int  # of an episode, while it trains
    broadcast_bytes: int
    max_episodes: int
    num_sequences: int  # that get a vector each

    def rounds(self, episodes: int) -> int:
        """How many times an episode should visit each cell."""

    def feed(self, grid: Grid) -> Feed: ...

    def fingerprint(self) -> str:
        """A digest of the data."""
