"""The edges in a table that the caller has: a DataFrame of pandas or Dask, an Arrow table, an array or a list."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from neembed.base.edges import EdgeInput, Schema
from neembed.base.errors import InputError
from neembed.base.options import Options
from neembed.io.tables.columnar import ColumnTable, flat, table_of
from neembed.io.tables.edges import read_edges
from neembed.schema.edges import edge_schema
from neembed.schema.ends import is_matrix
from neembed.schema.sample import SAMPLE_ROWS


def edges_in_table(data: Any, options: Options, name: str) -> EdgeInput:
    if (frames := sys.modules.get("dask.dataframe")) and isinstance(data, frames.DataFrame):
        return EdgeInput(name, partial(_partitions, data, options, name), partial(_read_partition, options))
    table = [list(data) if isinstance(data, Iterator) else data]  # a graph may be built twice
    return EdgeInput(name, lambda _: [table], lambda part: read_table(part[0], options, name))


def read_table(data: Any, options: Options, place: str) -> Iterator[Any]:
    if (table := table_of(data, place)).sample.width and table.sample[0].cells:
        has_twin_axes = hasattr(data, "axes") and table.sample.has_header and 1 < len(data) == data.shape[1]
        if options.source is None and (is_matrix(table.sample) or (has_twin_axes and {*data.index} == {*data})):
            raise InputError(
                f"{place} is a matrix, not a list of edges. Call Graph.from_scipy, with any names of rows as the "
                "index. If it does list edges, name their columns with source= and target=."
            )
        yield from read_edges(table, options)


def _partitions(frame: Any, options: Options, name: str, compute: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """Fetch the first rows, and then only the columns that they show to be needed."""
    import dask

    head, partitions = dask.delayed(lambda rows, count: flat(rows.iloc[:count]).copy()), frame.to_delayed()
    heads = (
        compute([head(it, count) for it in some])
        for some, count in ((partitions[:1], SAMPLE_ROWS), (partitions[1:], 200))
    )
    if (first := next((rows for some in heads for rows in some if not rows.empty), None)) is None:
        return []
    schema, labels = edge_schema(table_of(first, name).sample, options), first.columns
    wanted = [*schema.roles.values(), *schema.flags]
    if first.shape[1] == frame.shape[1] and labels.is_unique:  # Dask can then leave the others unread
        partitions = frame[list(labels[wanted])].to_delayed()
    narrow = dask.delayed(partial(_narrowed, schema, labels, wanted))
    return [narrow(partition, f"{name}, partition {number}") for number, partition in enumerate(partitions)]


def _narrowed(schema: Schema, labels: Any, wanted: list[int], partition: Any, place: str) -> tuple[Schema, Any]:
    """Dask does not promise that partitions have their columns in one order, or even the same ones."""
    frame = flat(partition)
    if not frame.columns.equals(labels):
        if not (frame.columns.is_unique and labels.is_unique and labels[wanted].isin(frame.columns).all()):
            raise InputError(
                f"{place} has the columns {list(frame.columns)}, but the edges are in {list(labels[wanted])}. Give all "
                "partitions the same columns."
            )
        wanted = frame.columns.get_indexer(labels[wanted])
    return replace(schema, place=place), frame.iloc[:, wanted].reset_index(drop=True).copy()


def _read_partition(options: Options, part: tuple[Schema, Any]) -> Iterator[Any]:
    schema, frame = part
    wanted = [*schema.roles.values(), *schema.flags]
    columns: list[Any] = [frame.iloc[:, wanted.index(at)] if at in wanted else [] for at in range(len(schema.labels))]
    return read_edges(ColumnTable(schema.place, None, columns), options, schema)
