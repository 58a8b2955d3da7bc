"""Skip-gram's pairs: each token with those in a window around it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neembed.corpus.base import Cells, Layout, PairBuffer
from neembed.kernels.streams import stream_key
from neembed.kernels.windows import count_pairs, encode_tokens, frame_windows, write_pairs

MAX_WINDOW = 10**9
_NO_WINDOWS = np.empty((0, 4), np.int32)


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


class _Encoded(NamedTuple):
    """One part's kept tokens. The arrays are as `kernels.windows` takes them."""

    codes: np.ndarray
    radii: np.ndarray
    offsets: np.ndarray
    sequence_codes: np.ndarray


@dataclass(frozen=True)
class WindowPairing:
    """For the ring, where partition i has the cells (i, 0), (i, 1) and so on, and an episode is one round."""

    layout: Layout
    window: int
    keep_chances: np.ndarray  # empty without subsampling
    seed: int
    spreads_negatives: bool = False

    def expand(
        self, parts: Sequence[Packed], episode: int, partitions: range, pool: Executor, buffer: PairBuffer
    ) -> list[Cells]:
        """Each pass has a task for each part or each partition. One for both would hold the GIL long."""
        bits, positions = self.layout.bits, np.cumsum([0, *(len(part.tokens) for part in parts)])
        codes = np.empty(positions[-1], np.uint32)
        counts = np.zeros((len(parts), len(partitions)), np.int64)  # of windows

        def encode(index: int) -> _Encoded:
            encoded = self._encode(parts[index], episode, positions[index], codes[positions[index] :])
            frame_windows(*encoded, bits, partitions.start, counts[index], _NO_WINDOWS)
            return encoded

        encoded = list(pool.map(encode, range(len(parts))))
        bounds = np.zeros((len(partitions), len(parts) + 1), np.int64)  # of each partition's windows from each part
        bounds[:, 1:] = np.cumsum(counts.T).reshape(counts.T.shape)
        bounds[1:, 0] = bounds[:-1, -1]
        windows = np.empty((bounds[-1, -1], 4), np.int32)

        def frame(index: int) -> None:
            frame_windows(*encoded[index], bits, partitions.start, bounds[:, index].copy(), windows)

        def count(index: int) -> np.ndarray:
            sizes = np.zeros(self.layout.blocks, np.int64)
            count_pairs(windows, bounds[index], codes, positions, bits, sizes)
            return sizes

        def pair_up(index: int, sizes: np.ndarray, pairs: np.ndarray) -> Cells:
            ends = np.cumsum(sizes)
            write_pairs(windows, bounds[index], codes, positions, bits, ends - sizes, pairs)
            return Cells(pairs, np.column_stack([ends - sizes, ends, ends])[np.newaxis])

        list(pool.map(frame, range(len(parts))))
        sizes = list(pool.map(count, range(len(partitions))))
        ends = np.cumsum(np.sum(sizes, axis=1))
        pairs = np.split(buffer.take(ends[-1]), ends[:-1])
        return list(pool.map(pair_up, range(len(partitions)), sizes, pairs))

    def _encode(self, part: Packed, episode: int, position: int, codes: np.ndarray) -> _Encoded:
        radii, offsets = np.empty(len(part.tokens), np.int32), np.empty(len(part.offsets), np.int64)
        layout, key = self.layout, stream_key(self.seed, "windows", episode)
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
        return _Encoded(codes, radii, offsets, sequence_codes)
