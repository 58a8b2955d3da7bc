"""Edges from tables whose values have types: DataFrames, Arrow tables, arrays and lists of tuples."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder
from neembed.graph.columns import choose_columns, is_matrix
from neembed.graph.evidence.sample import Sample
from neembed.graph.heading import SAMPLE_ROWS, Heading
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader

BATCH_ROWS = 1 << 20


class TableReader:
    """Chooses a table's columns, then takes its rows in batches."""

    def __init__(self, builder: Builder, heading: Heading, place: str | None = None) -> None:
        """`place` is that of the rows, if the heading is from another partition."""
        sample = Sample(heading, builder.options, is_text=False)
        if is_matrix(builder, sample):
            raise _matrix_refused(heading.place)
        self._columns = choose_columns(builder, sample)
        self.wanted = self._columns.positions
        self._builder = builder
        self._place = place or heading.place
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
            weights = None if weight is None else self._builder.read_weights(self._weights, batch[weight])
        except BadValue as error:
            raise InputError(f"{error.what}, row {self._rows_read + error.position}: {error.problem}") from None
        self._builder.add_edges(sources, targets, weights)
        self._rows_read += len(sources)

    def _what(self, label: str | None) -> str:
        return f"{self._place}, {'' if str(label).startswith('column') else 'column '}{label}"


def read_table(builder: Builder, edges: Any) -> None:
    """Any table, wherever the builder keeps its rows."""
    dask_frames = sys.modules.get("dask.dataframe")
    if dask_frames and isinstance(edges, dask_frames.DataFrame):
        _add_dask_frame(builder, edges)
    else:
        builder.read_each(_add_whole_table, [_Table(edges)])


class _Table(NamedTuple):
    """Dask would take a list for tasks."""

    edges: Any


def _add_whole_table(builder: Builder, table: _Table) -> None:
    add_table(builder, table.edges, builder.name)


def add_table(builder: Builder, edges: Any, place: str = "edges") -> None:
    """`place` names a list of rows that came from a file."""
    # A caller who has a DataFrame has imported its library, and nobody else should wait for that.
    if (pandas := sys.modules.get("pandas")) and isinstance(edges, pandas.DataFrame):
        if len(edges) > 1 and builder.options.source is None and _has_twin_axes(edges):
            raise _matrix_refused(builder.name)
        if not edges.empty:
            frame = _flat(edges)
            _add_frame(_frame_reader(builder, frame), frame, range(frame.shape[1]))
    elif hasattr(edges, "tocoo"):
        raise InputError(f"{place} is a sparse matrix. Call Graph.from_scipy.")
    elif isinstance(edges, pa.Table | pa.RecordBatch):
        _add_columns(builder, header_of(edges.column_names), edges.columns)
    elif isinstance(edges, np.ndarray) and edges.ndim == 2:
        if edges.shape[0] == 2 and edges.shape[1] > 4:
            raise InputError(f"{place} has the shape {edges.shape}, but each edge must be a row. Pass {place}.T.")
        _add_columns(builder, None, list(np.asarray(edges).T))
    elif hasattr(edges, "__arrow_c_stream__") and hasattr(edges, "columns"):
        add_table(builder, pa.table(edges), place)
    elif isinstance(edges, Iterable) and not isinstance(edges, str | bytes) and not isinstance(edges, dict):
        _add_columns(builder, *_transpose(list(edges), place))
    else:
        raise InputError(
            f"{place} must be a DataFrame, an Arrow table or a list of (a, b) or (a, b, weight), not a "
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


def _add_in_batches(reader: TableReader, columns: Sequence[Any] | Mapping[int, Any]) -> None:
    for start in range(0, len(columns[reader.wanted[0]]), BATCH_ROWS):
        reader.add({position: columns[position][start : start + BATCH_ROWS] for position in reader.wanted})


def _matrix_refused(place: str) -> InputError:
    return InputError(
        f"{place} is a matrix, not a list of edges. Call Graph.from_scipy, with any names of rows as the index. "
        "If it does list edges, name their columns with source= and target=."
    )


def _has_twin_axes(frame: Any) -> bool:
    return header_of(frame.columns) is not None and frame.shape[0] == frame.shape[1] and {*frame.index} == {*frame}


def _flat(frame: Any) -> Any:
    """After a groupby, the ends of the edges are in the index."""
    return frame.reset_index(allow_duplicates=True) if frame.index.nlevels > 1 and all(frame.index.names) else frame


def _frame_reader(builder: Builder, frame: Any, place: str | None = None) -> TableReader:
    names, width = header_of(frame.columns), frame.shape[1]
    heading = Heading(builder.name, names, width, lambda at: list(frame.iloc[:SAMPLE_ROWS, at]))
    return TableReader(builder, heading, place)


def _add_frame(reader: TableReader, frame: Any, positions: Sequence[int]) -> None:
    """`positions` says which of the table's columns the frame has."""
    columns = {at: frame.iloc[:, positions.index(at)].reset_index(drop=True) for at in reader.wanted}
    _add_in_batches(reader, columns)


def _add_dask_frame(builder: Builder, frame: Any) -> None:
    """Fetch the first rows, and then only the columns that they show to be needed."""
    import dask

    def head(partition: Any) -> Any:
        return _flat(partition.iloc[:SAMPLE_ROWS]).copy()

    partitions = frame.to_delayed()
    heads = (builder.rows.compute(list(map(dask.delayed(head), some))) for some in (partitions[:1], partitions[1:]))
    first = next((rows for some in heads for rows in some if not rows.empty), None)
    if first is None:
        return
    wanted, labels = _frame_reader(builder, first).wanted, first.columns
    if first.shape[1] == frame.shape[1] and labels.is_unique:  # Dask can then leave the others unread
        partitions = frame[list(labels[wanted])].to_delayed()
    narrow = dask.delayed(partial(_narrowed, builder.name, labels, wanted))
    narrowed = [narrow(partition, number) for number, partition in enumerate(partitions)]
    builder.read_each(partial(_add_partition, first), narrowed)


def _narrowed(name: str, labels: Any, wanted: list[int], partition: Any, number: int) -> tuple[int, Any]:
    """Dask does not promise that partitions have their columns in one order, or even the same ones."""
    frame = _flat(partition)
    if not frame.columns.equals(labels):
        if not (frame.columns.is_unique and labels.is_unique and labels[wanted].isin(frame.columns).all()):
            raise InputError(
                f"{name}, partition {number} has the columns {list(frame.columns)}, but the edges are in "
                f"{list(labels[wanted])}. Give all partitions the same columns."
            )
        wanted = frame.columns.get_indexer(labels[wanted])
    return number, frame.iloc[:, wanted].reset_index(drop=True).copy()


def _add_partition(first_rows: Any, builder: Builder, partition: tuple[int, Any]) -> None:
    number, frame = partition
    reader = _frame_reader(builder, first_rows, f"{builder.name}, partition {number}")
    _add_frame(reader, frame, reader.wanted)


def _transpose(rows: list[Any], place: str) -> tuple[list[str] | None, list[list[Any]]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return header_of(keys), [[row.get(key) for row in rows] for key in keys]
    for position, row in enumerate(rows):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) < 2 or len(row) != len(rows[0]):
            raise InputError(f"{place}, row {position}: got {row!r:.80}. Make all rows (a, b), or all (a, b, weight).")
    columns = [[row[position] for row in rows] for position in range(len(rows[0]) if rows else 0)]
    if len(columns) == 3 and all(isinstance(value, Mapping) for value in columns[2]):  # networkx's edges(data=True)
        return _transpose([{**row[2], "source": row[0], "target": row[1]} for row in rows], place)
    return None, columns


def _listed(values: Any) -> list[Any]:
    return values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
