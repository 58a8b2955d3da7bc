"""Products and rotations without BLAS or LAPACK, whose last bits vary with the threads and the CPU."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from neembed.base.threads import count_cores, for_each
from neembed.kernels.eigen import top_eigenpairs
from neembed.kernels.linear import add_product
from neembed.kernels.propagation import add_neighbours
from neembed.table.shard import TableShard, plain
from neembed.table.table import Table, slice_of

_MIN_THREADED = 2**24  # multiplications
_MIN_SINGULAR = 1e-10  # of the largest singular value; a smaller one is rounding


def product(left: np.ndarray | csr_array, right: np.ndarray, threads: int | None = 1) -> np.ndarray:
    """left @ right, in the type of `right`. A sparse `left` is of float32, and so must `right` be."""
    out = np.zeros((left.shape[0], right.shape[1]), right.dtype)
    _add(left, plain(right), out, threads)
    return out


def add_transformed(source: Table, matrix: np.ndarray, result: Table) -> None:
    """result += source @ matrix, beside the shards, which must hold the same rows."""
    result.group.run(_add_transformed, source.group.colocated(), matrix)  # not `map`: twice would be wrong


def nearest_rotation(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """U V' of a square matrix U S V', and its rank. Beyond the rank, any orthogonal completion is as near."""
    size, zeros = len(matrix), np.zeros_like(matrix)
    # This has the eigenvalues S, with the vectors (U, V) / sqrt(2). A Gram matrix would square the small ones away.
    values, vectors = top_eigenpairs(np.block([[zeros, matrix], [matrix.T, zeros]]), size)
    rank = int(np.count_nonzero(values > _MIN_SINGULAR * values[0]))
    left, right = (_completed(half[:, :rank] * np.sqrt(2)) for half in np.split(vectors, 2))
    rotation = product(left, right.T)
    return 1.5 * rotation - 0.5 * product(rotation, product(rotation.T, rotation)), rank  # Newton's step to orthogonal


def _completed(basis: np.ndarray) -> np.ndarray:
    if not (missing := len(basis) - basis.shape[1]):
        return basis
    return np.hstack([basis, top_eigenpairs(np.eye(len(basis)) - product(basis, basis.T), missing)[1]])


def _add_transformed(result: TableShard, source: TableShard, matrix: np.ndarray) -> None:
    _add(source.block.rows, np.array(matrix, np.float32, order="C"), result.block.rows, result.threads)


def _add(left: np.ndarray | csr_array, right: np.ndarray, out: np.ndarray, threads: int | None) -> None:
    work: Callable[[slice], None]
    if isinstance(left, np.ndarray):
        dense = np.require(left, out.dtype, ("C", "A", "W"))

        def work(rows: slice) -> None:
            add_product(dense[rows], right, out[rows])
    else:
        cursors, ends = left.indptr[:-1].astype(np.int64), left.indptr[1:].astype(np.int64)
        entries = left.indices.astype(np.int32, copy=False), left.data

        def work(rows: slice) -> None:
            add_neighbours(cursors[rows], ends[rows], *entries, right, 0, 1.0, out[rows])

    if threads == 1 or left.size * right.shape[1] < _MIN_THREADED:
        return work(slice(None))
    count = 4 * (threads or count_cores())
    pieces = (slice_of(len(out), index, count) for index in range(count))
    for_each(work, (slice(piece.start, piece.stop) for piece in pieces), threads)
