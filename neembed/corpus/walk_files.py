"""Write walks as `read_sequences` reads them, a run at a time."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from neembed.base.errors import InputError
from neembed.corpus.walks import checked_walker
from neembed.graph import Graph
from neembed.io.suffixes import suffix_of
from neembed.version import __version__

FORMAT_VERSION = 1


def write_walks(graph: Graph, file: BinaryIO, name: str, **parameters: Any) -> int:
    """Write Parquet or text, as `name` ends. Returns the number of walks."""
    walker, numbers = checked_walker(graph, **parameters)
    is_parquet = suffix_of(name) == ".parquet"
    ids = pa.array(graph.ids) if is_parquet else _spelled(graph)
    walks = (
        pa.LargeListArray.from_arrays(made.offsets, ids.take(made.tokens))
        for made in map(walker.walk, walker.split(numbers))
    )
    if is_parquet:
        _write_parquet(walks, ids.type, file)
    else:
        for run in walks:
            lines = pc.binary_join(run, pa.scalar(" ", pa.large_string())).to_pylist()
            file.write(("\n".join(lines) + "\n").encode())
    return len(numbers)


def _spelled(graph: Graph) -> pa.Array:
    if graph.ids.dtype == object:
        for node in graph.ids:
            if node.split() != [node]:
                raise InputError(
                    f"The id {node!r} has white space, which would split it in text. Write a .parquet file."
                )
            if node.startswith("\ufeff") or "\0" in node:
                raise InputError(f"The id {node!r} would not be read back from text. Write a .parquet file.")
    return pa.array(graph.ids).cast(pa.large_string())


def _write_parquet(walks: Iterable[pa.Array], id_type: pa.DataType, file: BinaryIO) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "package_version": __version__})
    schema = pa.schema({"walk": pa.large_list(id_type)}, metadata={"neembed.walks": header})
    with pq.ParquetWriter(file, schema, write_page_checksum=True) as writer:
        for run in walks:
            writer.write_batch(pa.record_batch([run], schema))
