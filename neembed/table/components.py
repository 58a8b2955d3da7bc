"""Principal components: found in the caller on a sample of rows, and applied to whole tables beside their shards."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from neembed.base.memory import scratch
from neembed.base.threads import for_each
from neembed.kernels.eigen import top_eigenpairs
from neembed.kernels.products import add_gram_columns, centre_into_panels, column_sums, in_panels, project
from neembed.kernels.tiles import STRIP_LANES
from neembed.table.shard import TableShard
from neembed.table.table import Table

# A smaller variance is the rounding of float32: in the products, as a share of the largest, or in rows of unit length.
_MIN_SHARE, _MIN_VARIANCE = 1e-6, 1e-13
_ROWS_AT_ONCE = 1024
_SMALL_WIDTH = 128  # up to which centring and the eigenproblem are done before a thread has started


class Components(NamedTuple):
    mean: np.ndarray
    variances: np.ndarray  # falling, and no less than what rounding leaves
    axes: np.ndarray  # as columns
    rank: int  # how many variances are more than that


class Projection(NamedTuple):
    """A row becomes bias + (its direction from the centre) @ matrix."""

    centre: np.ndarray
    matrix: np.ndarray
    bias: np.ndarray | None  # None to add the product to what the result holds


def mean_row(rows: np.ndarray) -> np.ndarray:
    sums = np.zeros(rows.shape[1])
    column_sums(rows, sums)
    return sums / len(rows)


def principal_components(sample: np.ndarray, count: int, threads: int | None) -> Components:
    """`sample` has rows of about unit length."""
    sample = np.ascontiguousarray(sample, np.float32)
    mean, width = mean_row(sample), sample.shape[1]
    on_threads = partial(for_each, threads=threads if width > _SMALL_WIDTH else 1)
    panels = scratch((-(-width // STRIP_LANES), len(sample), STRIP_LANES), np.float32)
    centre = partial(centre_into_panels, sample, count=_ROWS_AT_ONCE, mean=mean.astype(np.float32), panels=panels)
    on_threads(centre, range(0, len(sample), _ROWS_AT_ONCE))
    strips = np.zeros((len(panels), len(panels) * STRIP_LANES, STRIP_LANES))
    for_each(lambda index: add_gram_columns(panels, index, strips[index]), reversed(range(len(panels))), threads)
    gram = np.hstack(list(strips))[:width, :width]  # above the diagonal
    variances, axes = top_eigenpairs(np.where(np.tri(width, dtype=bool), gram.T, gram), count, on_threads)
    variances /= len(sample)
    noise = max(_MIN_SHARE * variances[0], _MIN_VARIANCE)
    return Components(mean, np.maximum(variances, noise), axes, int(np.count_nonzero(variances > noise)))


def softening(variances: np.ndarray) -> np.ndarray:
    """Factors that raise each component's spread to the power 3/4, and give the rows a mean square length of 1."""
    factors = 1 / np.sqrt(np.sqrt(np.sqrt(variances)))
    return factors / math.sqrt(math.fsum(variances * factors * factors))


def apply_projection(projection: Projection, source: Table, result: Table) -> None:
    """The tables must have the same shards' rows, and may be the same."""
    result.group.run(_project, source.group.colocated(), *projection)  # not `map`: twice would be wrong


def _project(
    result: TableShard, source: TableShard, centre: np.ndarray, matrix: np.ndarray, bias: np.ndarray | None
) -> None:
    rows, out, panels = source.block.rows, result.block.rows, in_panels(matrix)
    centre, start = np.array(centre), np.zeros(result.dim, np.float32) if bias is None else bias.astype(np.float32)

    def work(first: int) -> None:
        own = slice(first, first + _ROWS_AT_ONCE)
        project(rows[own], centre, panels, start, bias is None, out[own])

    for_each(work, range(0, len(rows), _ROWS_AT_ONCE), result.threads)
