"""Skip-gram's pairs: each token with those in a window around it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from neembed.base.memory import scratch
from neembed.corpus.base import Cells, Grid, PairBuffer
from neembed.corpus.packing import PackedCells, count_slices
from neembed.kernels.packing import sort_windows
from neembed.kernels.streams import stream_key
from neembed.kernels.windows import count_pairs, encode_tokens, frame_windows, write_pairs

MAX_WINDOW = 10**9
_PARTS_PER_SLICE = 16  # for the threads
_SAMPLES, _EPOCHS = (0.001, 0.01), (5, 100)  # the least are word2vec's, for text
_PAIRS_PER_TOKEN = 2000  # groups show from about 500 on, and blur again beyond about 10,000
_NO_WINDOWS = np.empty((0, 4), np.int32)


class Ragged(NamedTuple):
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


def _commonest(counts: np.ndarray, share: float) -> np.ndarray:
    """The counts, falling, of the fewest tokens that make up this share of a corpus."""
    falling = np.sort(counts)[::-1]
    sums = np.cumsum(falling)
    return falling[: 1 + sums.searchsorted(share * sums[-1])]


def choose_sample(counts: np.ndarray) -> float:
    """Among few distinct tokens all have a large share, so only those beyond the typical one's count as frequent."""
    return float(np.clip(_commonest(counts, 0.5)[-1] / counts.sum(), *_SAMPLES))


def choose_epochs(counts: np.ndarray, pairs: float) -> int:
    """Enough of these pairs for the vectors to grow from their start. The long tail of a text asks for none."""
    return int(np.clip(math.ceil(_PAIRS_PER_TOKEN * len(_commonest(counts, 0.9)) / max(pairs, 1)), *_EPOCHS))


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


class _Framed(NamedTuple):
    """Some parts' windows, by partition and then by part."""

    windows: np.ndarray
    bounds: np.ndarray  # [partition] has the bounds of its windows from each part
    codes: np.ndarray
    origins: np.ndarray  # of each part's codes
    bits: int

    def sizes(self, index: int, blocks: int) -> np.ndarray:
        """A partition's pairs in each cell."""
        sizes = np.zeros(blocks, np.int64)
        count_pairs(self.windows, self.bounds[index], self.codes, self.origins, self.bits, sizes)
        return sizes

    def write(self, index: int, cursors: np.ndarray, pairs: np.ndarray) -> None:
        write_pairs(self.windows, self.bounds[index], self.codes, self.origins, self.bits, cursors, pairs)

    def by_centre(self, index: int, rows: int) -> "_Framed":
        """One partition's windows, as one part."""
        windows = scratch((self.bounds[index, -1] - self.bounds[index, 0], 4), np.int32)
        sort_windows(self.windows, self.bounds[index], self.origins, rows, windows)
        return self._replace(windows=windows, bounds=np.array([[0, len(windows)]]), origins=self.origins[:1])


@dataclass(frozen=True)
class WindowPairing:
    """For the ring, where partition i has the cells (i, 0), (i, 1) and so on, and an episode is one round."""

    grid: Grid
    window: int
    keep_chances: np.ndarray  # empty without subsampling
    spreads_negatives: bool = False

    def expand(
        self, parts: Sequence[Ragged], episode: int, partitions: range, pool: Executor, buffer: PairBuffer
    ) -> list[Cells] | list[PackedCells]:
        """Each pass has a task for each part or each partition. One for both would hold the GIL long."""
        if self.grid.packed:
            return self._expand_in_slices(parts, episode, partitions, pool)
        framed, indices = self._frame(parts, 0, episode, partitions, pool), range(len(partitions))

        def pair_up(index: int, sizes: np.ndarray, pairs: np.ndarray) -> Cells:
            ends = np.cumsum(sizes)
            framed.write(index, ends - sizes, pairs)
            return Cells(pairs, np.column_stack([ends - sizes, ends, ends])[np.newaxis])

        sizes = list(pool.map(partial(framed.sizes, blocks=self.grid.layout.blocks), indices))
        ends = np.cumsum(np.sum(sizes, axis=1))
        return list(pool.map(pair_up, indices, sizes, np.split(buffer.take(ends[-1]), ends[:-1])))

    def _expand_in_slices(
        self, parts: Sequence[Ragged], episode: int, partitions: range, pool: Executor
    ) -> list[PackedCells]:
        layout = self.grid.layout
        cells = [PackedCells(layout.input_rows(number), int(layout.sizes.max())) for number in partitions]

        def pack(framed: _Framed, index: int) -> None:
            bounds = np.concatenate([[0], framed.sizes(index, layout.blocks).cumsum()])
            pairs = scratch((bounds[-1], 2), np.int32)
            framed.by_centre(index, layout.input_rows(partitions[index])).write(0, bounds[:-1].copy(), pairs)
            cells[index].add(pairs, bounds)

        for position, some in _slices(parts):
            list(pool.map(partial(pack, self._frame(some, position, episode, partitions, pool)), range(len(cells))))
        return cells

    def _frame(
        self, parts: Sequence[Ragged], position: int, episode: int, partitions: range, pool: Executor
    ) -> _Framed:
        """`position` is that of the first token in the episode."""
        bits, origins = self.grid.layout.bits, np.cumsum([0, *(len(part.tokens) for part in parts)])
        codes = scratch((origins[-1],), np.uint32)
        counts = np.zeros((len(parts), len(partitions)), np.int64)  # of windows

        def encode(index: int) -> _Encoded:
            encoded = self._encode(parts[index], episode, position + origins[index], codes[origins[index] :])
            frame_windows(*encoded, bits, partitions.start, counts[index], _NO_WINDOWS)
            return encoded

        encoded = list(pool.map(encode, range(len(parts))))
        bounds = np.zeros((len(partitions), len(parts) + 1), np.int64)
        bounds[:, 1:] = np.cumsum(counts.T).reshape(counts.T.shape)
        bounds[1:, 0] = bounds[:-1, -1]
        windows = scratch((bounds[-1, -1], 4), np.int32)

        def frame(index: int) -> None:
            frame_windows(*encoded[index], bits, partitions.start, bounds[:, index].copy(), windows)

        list(pool.map(frame, range(len(parts))))
        return _Framed(windows, bounds, codes, origins, bits)

    def _encode(self, part: Ragged, episode: int, position: int, codes: np.ndarray) -> _Encoded:
        radii, offsets = scratch(part.tokens.shape, np.int32), np.empty(len(part.offsets), np.int64)
        layout, key = self.grid.layout, stream_key(self.grid.seed, "windows", episode)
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


def _slices(parts: Sequence[Ragged]) -> Iterator[tuple[int, list[Ragged]]]:
    """Each slice's first position, and its sequences in small parts. A sequence is in the slice where it starts."""
    origins = np.cumsum([0, *(len(part.tokens) for part in parts)]).tolist()
    count, pieces = count_slices(origins[-1]), defaultdict(list)
    marks = np.arange(1, count * _PARTS_PER_SLICE) * origins[-1] // (count * _PARTS_PER_SLICE)
    for (tokens, offsets, positions), origin in zip(parts, origins, strict=False):
        cuts = np.concatenate([[0], offsets[:-1].searchsorted(marks - origin), [len(offsets) - 1]])
        for mark in np.flatnonzero(np.diff(cuts)):
            own, sequences = offsets[cuts[mark] : cuts[mark + 1] + 1], slice(*cuts[mark : mark + 2])
            piece = Ragged(tokens[own[0] : own[-1]], own - own[0], None if positions is None else positions[sequences])
            pieces[mark // _PARTS_PER_SLICE].append((origin + int(own[0]), piece))
    return ((some[0][0], [piece for _, piece in some]) for some in pieces.values())
