"""Skip-gram's pairs: each token with those in a window around it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from neembed.corpus.base import Cells
from neembed.corpus.layout import Layout
from neembed.kernels.streams import stream_key
from neembed.kernels.windows import count_pairs, encode_tokens, frame_windows, write_pairs

MOST_WINDOW = 10**9


class Packed(NamedTuple):
    """Sequences, end to end. A token stored as ~token is only a context: its own window is in another episode."""

    tokens: np.ndarray  # int32
    offsets: np.ndarray  # int64
    positions: np.ndarray | None = None  # of the sequences in the corpus, if they have vectors


def keep_chances(counts: np.ndarray, sample: float) -> np.ndarray:
    """word2vec's subsampling: the chance that each token's occurrence is kept."""
    if sample == 0:
        return np.ones(len(counts))
    rarity = sample * counts.sum() / np.maximum(counts, 1)
    return np.minimum(np.sqrt(rarity) + rarity, 1)


def expected_pairs(lengths: np.ndarray, window: int) -> int:
    """The pairs in sequences of these lengths, each rounded up so that the sum is the same in any order."""
    lengths = lengths.astype(np.float64)
    reach = np.clip(lengths - 1, 0, window)
    # Twice the sum over distances d <= reach of (length - d) places, times the chance (window + 1 - d) / window.
    twice = reach * (
        2 * lengths * (window + 1) - (lengths + window + 1) * (reach + 1) + (reach + 1) * (2 * reach + 1) / 3
    )
    return int(np.ceil(twice / window).astype(np.int64).sum())


def window_bytes_per_pair(tokens: int, pairs: int) -> int:
    """A pair, and its share of the tokens with their codes, radii and windows."""
    return 8 + -(-32 * tokens // max(pairs, 1))


class _Framed(NamedTuple):
    codes: np.ndarray
    windows: list[np.ndarray]  # for each seat


@dataclass(frozen=True)
class WindowPairing:
    """For the ring, where seat i has the cells (i, 0), (i, 1) and so on, and an episode is one round."""

    layout: Layout
    window: int
    keep_chances: np.ndarray  # empty without subsampling
    seed: int
    spreads_negatives: bool = False

    def expand(self, parts: Sequence[Packed], episode: int, seats: range, pool: Executor) -> list[Cells]:
        positions = accumulate((len(part.tokens) for part in parts), initial=0)
        framed = list(pool.map(lambda part, position: self._frame(part, position, episode, seats), parts, positions))
        sizes = list(pool.map(partial(self._count, framed), range(len(seats))))
        ends = np.cumsum(np.sum(sizes, axis=1))
        pairs = np.split(np.empty((ends[-1], 2), np.int32), ends[:-1])  # one array, so that it gets huge pages
        return list(pool.map(partial(self._pair_up, framed), range(len(seats)), sizes, pairs))

    def _frame(self, part: Packed, position: int, episode: int, seats: range) -> _Framed:
        codes, radii = np.empty(len(part.tokens), np.uint32), np.empty(len(part.tokens), np.int32)
        offsets = np.empty(len(part.offsets), np.int64)
        key = stream_key(self.seed, "windows", episode)
        layout = self.layout
        encode_tokens(
            part.tokens,
            part.offsets,
            position,
            layout.codes,
            self.keep_chances,
            self.window,
            key,
            codes,
            radii,
            offsets,
        )
        sequence_codes = np.empty(0, np.int64) if part.positions is None else layout.sequence_codes(part.positions)
        bounds = np.zeros(len(seats) + 2, np.int64)
        windows = frame_windows(codes, radii, offsets, sequence_codes, layout.bits, seats.start, bounds)
        return _Framed(codes, np.split(windows, bounds[1:-2]))

    def _count(self, framed: list[_Framed], index: int) -> np.ndarray:
        sizes = np.zeros(self.layout.blocks, np.int64)
        for part in framed:
            count_pairs(part.windows[index], part.codes, self.layout.bits, sizes)
        return sizes

    def _pair_up(self, framed: list[_Framed], index: int, sizes: np.ndarray, pairs: np.ndarray) -> Cells:
        ends = np.cumsum(sizes)
        cursors = ends - sizes
        for part in framed:
            write_pairs(part.windows[index], part.codes, self.layout.bits, cursors, pairs)
        return Cells(pairs, np.column_stack([ends - sizes, ends, ends])[np.newaxis])
