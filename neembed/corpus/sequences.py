"""The user's sequences as a corpus.

The encoded tokens form one stream, which is cut into chunks by position, so the bag's partitions leave no trace.
Each epoch shuffles the chunks, or sorted input would give one-topic episodes. Where a cut falls inside a sequence,
the chunk also carries the tokens just beyond it, as contexts only, so that no pair is lost.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

import dask
import dask.bag
import numpy as np
import pyarrow as pa
from dask.delayed import Delayed
from scipy.sparse import csr_array

from neembed.corpus.bags import threaded_bag
from neembed.corpus.tokens import TokenIndex, Vocabulary, count_vocabulary, encode_piece, pack_sequences
from neembed.corpus.windows import (
    Ragged,
    WindowExpander,
    choose_epochs,
    choose_sample,
    count_busy,
    expected_pairs,
    keep_chances,
    most_blocks,
    token_bytes_per_pair,
)
from neembed.graph.adjacency import Adjacency
from neembed.kernels.rows import hash_by_position
from neembed.kernels.streams import permute, stream_key
from neembed.runtime import Runtime
from neembed.runtime.spool import spooled
from neembed.training.grid import Grid
from neembed.training.interface import Corpus, Feed

_CHUNKS_PER_EPISODE = 64
_MIN_CHUNK = 64  # tokens
_SAMPLE_RUNS, _SAMPLE_RUN_TOKENS = 8, 2**12


class Encoded(NamedTuple):
    vocabulary: Vocabulary
    pieces: list[Delayed]


def encode_bag(
    bag: dask.bag.Bag, min_count: int, more_ids: np.ndarray | None, runtime: Runtime
) -> AbstractContextManager[Encoded]:
    return _encoded(
        runtime.persist(pack_sequences, [(part,) for part in bag.to_delayed()]), min_count, more_ids, runtime
    )


def encode_iterable(
    sequences: Iterable[Any], min_count: int, more_ids: np.ndarray | None, local: Runtime
) -> AbstractContextManager[Encoded]:
    """They are read in the calling thread, to which a generator or a database cursor may be tied."""
    return _encoded(spooled(lambda spool: [spool(pack_sequences, sequences)]), min_count, more_ids, local)


@contextmanager
def _encoded(
    keeping_raw: AbstractContextManager[list[Delayed]], min_count: int, more_ids: np.ndarray | None, runtime: Runtime
) -> Iterator[Encoded]:
    with ExitStack() as stack:
        with keeping_raw as raw:
            vocabulary = count_vocabulary(raw, runtime, min_count, more_ids)
            index = runtime.share(TokenIndex(vocabulary), runtime.workers)
            calls = ((piece, counted, index) for piece, counted in zip(raw, vocabulary.digests, strict=True))
            pieces = stack.enter_context(runtime.persist(encode_piece, calls))
        yield Encoded(vocabulary, pieces)


def _arrays(piece: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    return piece["tokens"].values.to_numpy(), piece["tokens"].offsets.to_numpy()


def _measure(piece: pa.RecordBatch, window: int) -> tuple[int, int, int]:
    tokens, offsets = _arrays(piece)
    return len(tokens), len(piece), expected_pairs(np.diff(offsets), window)


def _hashes(piece: pa.RecordBatch, first_token: int, first_sequence: int) -> tuple[int, int]:
    tokens, offsets = _arrays(piece)
    return int(hash_by_position(tokens, first_token)), int(hash_by_position(np.diff(offsets), first_sequence))


def _cut(piece: pa.RecordBatch, spans: np.ndarray, margin: int, first_sequence: int | None) -> list[Ragged]:
    """The tokens in each (start, end), with up to `margin` more of the sequences that it cuts."""
    tokens, offsets = _arrays(piece)
    firsts, stops = np.searchsorted(offsets, spans[:, 0], side="right") - 1, np.searchsorted(offsets, spans[:, 1])
    runs, lengths, positions = [], [], []
    for (start, end), first, stop in zip(spans.tolist(), firsts.tolist(), stops.tolist(), strict=True):
        low, high = max(start - margin, offsets[first]), min(end + margin, offsets[stop])
        runs += [~tokens[low:start], tokens[start:end], ~tokens[end:high]]
        lengths.append(np.diff(offsets[first : stop + 1].clip(low, high)))
        positions.append(np.arange(first, stop))
    bounds = np.cumsum(np.concatenate([[0], *lengths]))
    return [
        Ragged(
            np.concatenate(runs), bounds, None if first_sequence is None else first_sequence + np.concatenate(positions)
        )
    ]


class SequenceCorpus(Corpus):
    def __init__(
        self,
        encoded: Encoded,
        runtime: Runtime,
        epochs: int | Literal["auto"],
        window: int,
        sample: float | Literal["auto"],
        sequence_vectors: bool,
    ) -> None:
        self._pieces, self._runtime, self._window = encoded.pieces, runtime, window
        measures = runtime.compute([dask.delayed(_measure)(piece, window) for piece in encoded.pieces])
        starts = np.cumsum([(0, 0, 0), *measures], axis=0)
        self._token_starts, self._sequence_starts = starts[:, 0], starts[:, 1]
        self._length, sequences, pairs = starts[-1].tolist()

        self.sample = sample = choose_sample(encoded.vocabulary.counts) if sample == "auto" else sample
        chances = keep_chances(encoded.vocabulary.counts, sample)
        self._keep_chances = chances if sample else np.empty(0)
        self.counts = encoded.vocabulary.counts * chances
        kept = math.fsum(self.counts) / self._length
        self.epochs = epochs = choose_epochs(encoded.vocabulary.counts, pairs * kept) if epochs == "auto" else epochs
        self._margin = window if not sample else math.ceil(2 * window / kept)  # windows skip the dropped tokens
        self.num_sequences, self.busy_tokens = sequences if sequence_vectors else 0, count_busy(self.counts)
        self.examples = math.ceil((pairs + self._length * sequence_vectors) * kept * epochs)
        self.bytes_on_all = token_bytes_per_pair(self._length * epochs, self.examples)
        self.max_episodes, self.max_blocks = -(-self._length // _MIN_CHUNK) * epochs, most_blocks(self.counts)

    def fingerprint(self) -> str:
        starts = zip(self._pieces, self._token_starts.tolist(), self._sequence_starts.tolist(), strict=False)
        hashes = self._runtime.compute([dask.delayed(_hashes)(*arguments) for arguments in starts])
        return "".join(f"{sum(column) % 2**64:016x}" for column in zip(*hashes, strict=True))

    def sample_links(self) -> Adjacency:
        """How often tokens are next to each other, in a few runs from all over the corpus."""
        starts = np.arange(0, self._length, max(_SAMPLE_RUN_TOKENS, self._length // _SAMPLE_RUNS))
        pairs = []
        for ((tokens, offsets, _),) in self._runtime.compute(list(self._cuts(starts, starts + _SAMPLE_RUN_TOKENS))):
            at = np.flatnonzero((tokens[:-1] >= 0) & (tokens[1:] >= 0))
            at = at[~np.isin(at + 1, offsets)]
            pairs.append([tokens[at], tokens[at + 1]])
        ends = np.hstack(pairs)
        counts = csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(self.counts),) * 2)
        return Adjacency(counts.indptr, counts.indices, counts.data).symmetrized()

    def feed(self, grid: Grid) -> Feed:
        size = max(_MIN_CHUNK, self._length * self.epochs // (grid.episodes.number * _CHUNKS_PER_EPISODE))
        per_epoch = -(-self._length // size)

        def bag(episode: int, _threads: int) -> dask.bag.Bag:
            turns = grid.episodes.part_of(per_epoch * self.epochs, episode)
            chunks = np.arange(turns.start, turns.stop)
            permute(chunks, per_epoch, stream_key(grid.seed, "chunks"))
            # In order of position, so that a piece is read once. A chunk comes twice if the episode spans two epochs.
            chunks, repeats = np.unique(chunks, return_counts=True)
            passes = (chunks[repeats > times] * size for times in range(repeats.max()))
            return threaded_bag(task for starts in passes for task in self._cuts(starts, starts + size))

        return Feed(bag, WindowExpander(grid, self._window, self._keep_chances), stored=True)

    def _cuts(self, starts: np.ndarray, ends: np.ndarray) -> Iterator[Delayed]:
        """A task for each piece that these ascending spans of the stream touch."""
        lows, highs = self._token_starts[:-1], self._token_starts[1:]
        firsts, stops = np.searchsorted(ends, lows, side="right"), np.searchsorted(starts, highs)
        for index in np.flatnonzero((firsts < stops) & (lows < highs)).tolist():
            spans = np.column_stack([starts, ends])[firsts[index] : stops[index]].clip(lows[index], highs[index])
            first_sequence = int(self._sequence_starts[index]) if self.num_sequences else None
            yield dask.delayed(_cut)(self._pieces[index], spans - lows[index], self._margin, first_sequence)
