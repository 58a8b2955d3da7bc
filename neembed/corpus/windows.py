"""Skip-gram's pairs: each token with those in a window around it."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from neembed.base.memory import scratch
from neembed.base.threads import Pool
from neembed.kernels.streams import stream_key
from neembed.kernels.windows import encode_tokens, frame_windows, write_pairs
from neembed.training.grid import Grid
from neembed.training.interface import Cells

MAX_WINDOW = 10**9
_PARTS_PER_THREAD = 2  # whose windows are held at once
_SAMPLES, _EPOCHS = (0.001, 0.01), (5, 100)  # the least are word2vec's, for text
_PAIRS_PER_TOKEN = 2000  # groups show from about 500 on, and blur again beyond about 10,000
_NO_WINDOWS, _MARGIN = np.empty((0, 4), np.int32), np.zeros(16, np.int64)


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


def count_busy(counts: np.ndarray) -> int:
    """Twice the tokens that make up half of a corpus, which is all of them if they are equally common."""
    return 2 * len(_commonest(counts, 0.5))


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


def token_bytes_per_pair(tokens: int, pairs: int) -> float:
    """What every shard holds of an episode: its tokens with their codes and radii, and the next one's tokens."""
    return 13 * max(tokens, 1) / max(pairs, 1)


def most_blocks(counts: np.ndarray) -> int:
    """A context that is alone in its block would have no negatives."""
    return max(1, int(np.count_nonzero(counts)) // 2)


def _apart(counters: np.ndarray) -> np.ndarray:
    """A copy that shares no cache line with another thread's counters, which would slow both by half."""
    return np.concatenate([_MARGIN, counters.ravel(), _MARGIN])[len(_MARGIN) : -len(_MARGIN)].reshape(counters.shape)


class _Encoded(NamedTuple):
    """One part's kept tokens, as `kernels.windows` takes them."""

    codes: np.ndarray
    radii: np.ndarray
    offsets: np.ndarray
    sequence_codes: np.ndarray


@dataclass(frozen=True)
class WindowExpander:
    """For the ring, where slot i has the cells (i, 0), (i, 1) and so on, and an episode is one round."""

    grid: Grid
    window: int
    keep_chances: np.ndarray  # empty without subsampling

    def __call__(
        self, parts: Sequence[Ragged], episode: int, slots: range, pool: Pool, memory: Callable[[int], np.ndarray]
    ) -> list[Cells]:
        """Each pass has a task for each part or each slot. One for both would hold the GIL long."""
        bits, origins = self.grid.layout.bits, np.cumsum([0, *(len(part.tokens) for part in parts)])
        codes, counts = scratch((origins[-1],), np.uint32), np.zeros((len(parts), len(slots)), np.int64)  # of windows
        sizes, lock = np.zeros((len(slots), self.grid.blocks), np.int64), threading.Lock()

        def count(index: int) -> _Encoded:
            encoded = self._encode(parts[index], episode, origins[index], codes[origins[index] :])
            own, own_sizes = _apart(counts[index]), _apart(np.zeros_like(sizes))
            frame_windows(*encoded, bits, slots.start, own, _NO_WINDOWS, own_sizes)
            with lock:
                counts[index], sizes[:] = own, sizes + own_sizes
            return encoded

        encoded, ends = list(pool.map(count, range(len(parts)))), np.cumsum(sizes).reshape(sizes.shape)
        kind, cursors = self.grid.place_type, list(map(_apart, ends - sizes))
        pairs = memory(2 * kind.itemsize * ends[-1, -1]).view(kind).reshape(-1, 2)

        def write(some: slice) -> None:
            """Windows are first sorted by slot, so that a task writes to few enough places for the CPU's cache."""
            bounds = np.zeros((len(slots), len(encoded[some]) + 1), np.int64)
            bounds[:, 1:] = np.cumsum(counts[some].T).reshape(len(slots), -1)
            bounds[1:, 0] = bounds[:-1, -1]
            windows = scratch((bounds[-1, -1], 4), np.int32)

            def frame(part: _Encoded, starts: np.ndarray) -> None:
                frame_windows(*part, bits, slots.start, _apart(starts), windows, sizes)

            list(pool.map(frame, encoded[some], bounds.T))
            list(pool.map(partial(write_pairs, windows, codes, origins[some], bits, pairs), bounds, cursors))

        for first in range(0, len(parts), step := _PARTS_PER_THREAD * pool.threads):
            write(slice(first, first + step))
        return [Cells(pairs, own[np.newaxis]) for own in np.stack([ends - sizes, ends, ends], axis=2)]

    def _encode(self, part: Ragged, episode: int, position: int, codes: np.ndarray) -> _Encoded:
        radii, offsets = (
            scratch(part.tokens.shape, np.uint8 if self.window < 2**8 else np.int32),
            np.empty(len(part.offsets), np.int64),
        )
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
