"""A matrix as delimited text, with or without the names of its rows and columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import BadValue, to_numpy
from neembed.base.options import Options
from neembed.io.graphs.matrices import read_matrix
from neembed.io.tables.delimited import DelimitedTable
from neembed.io.tables.weights import WeightReader
from neembed.schema.ends import has_row_names

_NO_EDGE = ["", "0", "0.0", "-", "NA"]


def read_text_matrix(table: DelimitedTable, options: Options) -> Iterator[Any]:
    """Only the entries that are not zero are kept."""
    from scipy.sparse import coo_array, vstack

    sample, reader = table.sample, WeightReader("", options.decimal, doubt_points=table.sep == ";")
    positions, skipped = sample.filled if sample.has_header else range(sample.width), has_row_names(sample)
    table.fills_rows = False
    reader.way_out = "Mend it, or write 0 where there is no edge."

    def convert(columns: list[pa.Array]) -> tuple[pa.Array, Any]:
        cells, count = pa.concat_arrays(columns[skipped:]), len(columns[0])
        filled = np.flatnonzero(~to_numpy(pc.is_in(cells, pa.array(_NO_EDGE))))
        try:
            values = reader.numbers(cells.take(filled))
        except BadValue as error:
            raise BadValue(error.what, int(filled[error.position] % count), error.problem) from None
        return columns[0], coo_array((values, np.divmod(filled, count)[::-1]), shape=(count, len(columns) - skipped))

    firsts, runs = zip(*table.batches(sorted({0, *positions}), convert), strict=True)
    names = [sample.names[at] for at in sorted({0, *positions})[skipped:]] if sample.has_header else None
    labels = [pa.concat_arrays(firsts) if skipped else None, names]
    return read_matrix(vstack(runs, "coo"), options, sample.place, labels, [sample.names[0] * skipped, ""])
