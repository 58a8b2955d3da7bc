"""Edges from tables whose values have types: DataFrames, Arrow tables, arrays and lists of tuples."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder
from neembed.graph.columns import choose_columns
from neembed.graph.heading import Heading
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader

SAMPLE_ROWS = 200
BATCH_ROWS = 1 << 20


class TableReader:
    """Chooses a table's columns, then takes its rows in batches."""

    def __init__(self, builder: Builder, heading: Heading) -> None:
        self._columns = choose_columns(heading, builder.options)
        self.wanted = self._columns.positions
        self._builder = builder
        self._place = heading.place
        self._rows_read = 0
        self._weights = WeightReader(self._what(self._columns.layout.weight), builder.options.decimal)
        builder.begin(self._columns.layout, heading.place)

    def add(self, batch: Mapping[int, Any]) -> None:
        """Take some rows, as a column for each position in `wanted`."""
        source, target, weight, layout = self._columns
        id_type = self._builder.options.id_type
        try:
            sources = read_ids(batch[source], what=self._what(layout.source), id_type=id_type)
            targets = read_ids(batch[target], what=self._what(layout.target), id_type=id_type)
            weights = None if weight is None else self._weights.read(batch[weight])
        except BadValue as error:
            raise InputError(f"{error.what}, row {self._rows_read + error.position}: {error.problem}") from None
        self._builder.add_edges(sources, targets, weights)
        self._rows_read += len(sources)

    def _what(self, label: str | None) -> str:
        return f"{self._place}, {'' if str(label).startswith('column') else 'column '}{label}"


def add_table(builder: Builder, edges: Any) -> None:
    # A caller who has a DataFrame has imported its library, and nobody else should wait for that.
    pandas, dask_frames = sys.modules.get("pandas"), sys.modules.get("dask.dataframe")
    if dask_frames and isinstance(edges, dask_frames.DataFrame):
        _add_frames(builder, _partitions(edges))
    elif pandas and isinstance(edges, pandas.DataFrame):
        _add_frames(builder, [edges])
    elif isinstance(edges, pa.Table | pa.RecordBatch):
        _add_columns(builder, header_of(edges.column_names), edges.columns)
    elif isinstance(edges, np.ndarray) and edges.ndim == 2:
        if edges.shape[0] == 2 and edges.shape[1] > 4:
            raise InputError(f"edges has the shape {edges.shape}, but each edge must be a row. Pass edges.T.")
        _add_columns(builder, None, list(np.asarray(edges).T))
    elif hasattr(edges, "__arrow_c_stream__") and hasattr(edges, "columns"):
        add_table(builder, pa.table(edges))
    elif isinstance(edges, Iterable) and not isinstance(edges, str | bytes) and not isinstance(edges, dict):
        _add_columns(builder, *_transpose(list(edges)))
    else:
        raise InputError(
            f"edges must be a DataFrame, an Arrow table or a list of (a, b) or (a, b, weight), not a "
            f"{type(edges).__name__}. To read a file, call read_graph."
        )


def header_of(labels: Iterable[Any]) -> list[str] | None:
    """The names of columns, or None for the 0, 1, 2 that pandas gives to columns without names."""
    names = [str(label).strip() for label in labels]
    return None if names == [str(position) for position in range(len(names))] else names


def _add_columns(builder: Builder, names: list[str] | None, columns: Sequence[Any]) -> None:
    heading = Heading(builder.name, names, len(columns), lambda position: _listed(columns[position][:SAMPLE_ROWS]))
    if columns:
        _add_in_batches(TableReader(builder, heading), columns)


def _add_in_batches(reader: TableReader, columns: Sequence[Any]) -> None:
    for start in range(0, len(columns[0]), BATCH_ROWS):
        reader.add({position: columns[position][start : start + BATCH_ROWS] for position in reader.wanted})


def _add_frames(builder: Builder, frames: Iterable[Any]) -> None:
    reader = None
    for frame in frames:
        if frame.empty:
            continue
        if frame.index.nlevels > 1 and all(frame.index.names):  # the ends of edges, after a groupby
            frame = frame.reset_index(allow_duplicates=True)
        columns = [frame.iloc[:, position].reset_index(drop=True) for position in range(frame.shape[1])]
        if reader is None:
            samples = [_listed(column[:SAMPLE_ROWS]) for column in columns]
            heading = Heading(builder.name, header_of(frame.columns), len(columns), samples.__getitem__)
            reader = TableReader(builder, heading)
        _add_in_batches(reader, columns)


def _partitions(frame: Any) -> Iterable[Any]:
    import dask

    # All at once: computed one by one, partitions that follow a shuffle would each repeat it.
    partitions = list(dask.compute(*frame.to_delayed()))[::-1]
    while partitions:
        yield partitions.pop()


def _transpose(rows: list[Any]) -> tuple[list[str] | None, list[list[Any]]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return header_of(keys), [[row.get(key) for row in rows] for key in keys]
    for position, row in enumerate(rows):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) < 2 or len(row) != len(rows[0]):
            raise InputError(f"edges, row {position}: got {row!r}. Make all rows (a, b), or all (a, b, weight).")
    columns = [[row[position] for row in rows] for position in range(len(rows[0]) if rows else 0)]
    if len(columns) == 3 and all(isinstance(value, Mapping) for value in columns[2]):  # networkx's edges(data=True)
        return _transpose([{**row[2], "source": row[0], "target": row[1]} for row in rows])
    return None, columns


def _listed(values: Any) -> list[Any]:
    return values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
