"""From the user's token lists to pieces of 4-byte tokens and one vocabulary.

A piece is an Arrow batch with one list column. Its values are first a dictionary of the piece's own spellings, and
then positions in the vocabulary. A bad sequence ends its partition, with the problem in the last piece's metadata:
only the caller, which sees all the pieces in order, knows the sequence's position.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.ids import BadValue, IdIndex, as_ids, to_numpy
from neembed.runtime import Runtime

_PIECE_TOKENS = 2**20
_PIECES_AT_ONCE = 32  # whose vocabularies the caller holds unmerged
MAX_TOKENS = 2**31 - 1  # distinct, and in one sequence


def pack_sequences(sequences: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    tokens: list[Any] = []
    offsets = [0]
    for sequence in sequences:
        if type(sequence) is not list:
            if problem := _problem_with(sequence):
                yield _piece(tokens, offsets, problem)
                return
            sequence = sequence.tolist() if isinstance(sequence, np.ndarray) else sequence
        tokens += sequence
        offsets.append(len(tokens))
        if len(tokens) + len(offsets) >= _PIECE_TOKENS:
            yield (piece := _piece(tokens, offsets))
            if piece.schema.metadata:
                return
            tokens, offsets = [], [0]
    if len(offsets) > 1:
        yield _piece(tokens, offsets)


def _problem_with(sequence: Any) -> str | None:
    if isinstance(sequence, str | bytes):
        return (
            f"is the plain string {sequence[:40]!r}, not a list of tokens. Split each string first, as with .split()."
        )
    if isinstance(sequence, Set | Mapping):
        return f"is a {type(sequence).__name__}, which has no order of tokens. Make it a list."
    if not isinstance(sequence, Iterable) or getattr(sequence, "ndim", 1) == 0:
        return f"is {sequence!r:.40}, not a list of tokens. Give one list for each sequence, empty if need be."
    return None


def _piece(tokens: list[Any], offsets: list[int], problem: str | None = None) -> pa.RecordBatch:
    if len(tokens) > MAX_TOKENS:
        return _piece(tokens[: offsets[-2]], offsets[:-1], f"has over {MAX_TOKENS:,} tokens. Cut it into several.")
    try:
        spellings = pc.dictionary_encode(as_ids(tokens, what="A sequence"))
    except BadValue as error:
        good = int(np.searchsorted(offsets, error.position, side="right"))
        start, token = offsets[good - 1], tokens[error.position]
        problem = f"has {token!r:.40} as token {error.position - start}. A token is an integer or a non-empty string."
        return _piece(tokens[:start], offsets[:good], problem)
    spellings = pa.DictionaryArray.from_arrays(spellings.indices, spellings.dictionary.cast(pa.large_string()))
    column = pa.LargeListArray.from_arrays(offsets, spellings)
    return pa.record_batch({"tokens": column}, metadata={"problem": problem} if problem else None)


class Vocabulary(NamedTuple):
    ids: pa.Array  # of the tokens that are kept, in order
    counts: np.ndarray
    digests: list[str]  # of the pieces that were counted
    sequences: int
    all_tokens: int  # before min_count
    all_distinct: int


def count_vocabulary(
    pieces: list[Delayed], runtime: Runtime, min_count: int, more_ids: np.ndarray | None
) -> Vocabulary:
    """Any of `more_ids` that are absent or too rare join with a count of zero."""
    sequences, digests = 0, []
    tables = [pa.table({"token": pa.array([], pa.large_string()), "count": pa.array([], pa.int64())})]
    for start in range(0, len(pieces), _PIECES_AT_ONCE):
        tasks = [dask.delayed(_count_piece)(piece) for piece in pieces[start : start + _PIECES_AT_ONCE]]
        for table, size, piece_digest, problem in runtime.compute(tasks):
            sequences += size
            if problem:
                raise InputError(f"The sequence at position {sequences} {problem}")
            tables.append(table)
            digests.append(piece_digest)
        if sum(map(len, tables[1:])) > len(tables[0]):  # merging no more often keeps the time in proportion
            tables = [_merged(tables)]
    table = _merged(tables)
    if not len(table):
        raise InputError(
            f"The corpus has no tokens: it holds {sequences:,} sequences. Is the file empty, or a generator used up?"
        )
    kept = table.filter(pc.greater_equal(table["count"], min_count))
    if not len(kept):
        most = pc.max(table["count"]).as_py()
        raise InputError(
            f"No token is left after min_count={min_count}: the commonest has a count of {most:,}. Lower it."
        )
    if more_ids is not None:
        more = as_ids(more_ids, what="init", id_type="string")
        kept = _merged([kept, pa.table({"token": more, "count": np.zeros(len(more), np.int64)})])
    if len(kept) > MAX_TOKENS:
        raise InputError(
            f"The corpus has {len(kept):,} distinct tokens, over the limit of {MAX_TOKENS:,}. Raise min_count."
        )
    ids = as_ids(kept["token"], what="The vocabulary")
    order = pc.sort_indices(ids)
    counts = kept["count"].take(order).to_numpy()
    return Vocabulary(ids.take(order), counts, digests, sequences, pc.sum(table["count"]).as_py(), len(table))


def _count_piece(piece: pa.RecordBatch) -> tuple[pa.Table, int, str, str]:
    spellings = piece["tokens"].values
    counts = np.bincount(spellings.indices.to_numpy(), minlength=len(spellings.dictionary))
    problem = (piece.schema.metadata or {}).get(b"problem", b"").decode()
    return pa.table({"token": spellings.dictionary, "count": counts}), len(piece), _digest_of(piece), problem


def _digest_of(piece: pa.RecordBatch) -> str:
    spellings = piece["tokens"].values
    return digest(piece["tokens"].offsets, spellings.indices, spellings.dictionary)


def _merged(tables: list[pa.Table]) -> pa.Table:
    # Combining also realigns buffers that came over the network, which Arrow would complain of.
    sums = pa.concat_tables(tables).combine_chunks().group_by("token").aggregate([("count", "sum")])
    return pa.table({"token": sums["token"], "count": sums["count_sum"]})


class TokenIndex:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._index, self._counted = IdIndex(to_numpy(vocabulary.ids)), vocabulary.counts > 0

    def find(self, spellings: pa.Array) -> np.ndarray:
        """Positions in the vocabulary, or -1 for tokens to drop."""
        positions = self._index.find(spellings)
        return np.where(self._counted[positions], positions, -1).astype(np.int32)


def encode_piece(piece: pa.RecordBatch, counted_digest: str, numbering: TokenIndex) -> Iterator[pa.RecordBatch]:
    """Number the tokens by the vocabulary, and drop those that are not in it."""
    if _digest_of(piece) != counted_digest:
        raise InputError("A lost partition of the bag came out different when computed again. Save the bag first.")
    spellings = piece["tokens"].values
    tokens = numbering.find(spellings.dictionary)[spellings.indices.to_numpy()]
    kept_before = np.concatenate([[0], np.cumsum(tokens >= 0)])
    offsets = kept_before[piece["tokens"].offsets.to_numpy()]
    yield pa.record_batch({"tokens": pa.LargeListArray.from_arrays(offsets, tokens[tokens >= 0])})
