"""`read_sequences`."""

import codecs
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dask
import dask.bag
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.utils import read_block

from neembed.base.errors import InputError
from neembed.corpus.bags import threaded_bag
from neembed.io.credentials import credentials_hidden
from neembed.io.sources import Source, decode, find_sources, open_bytes, open_text

_PARTITION_BYTES = 2**25


def read_sequences(
    path: str | os.PathLike[str],
    *,
    column: str | None = None,
    encoding: str = "utf-8-sig",
    storage_options: dict[str, Any] | None = None,
) -> dask.bag.Bag:
    """A lazy bag of token lists: one for each line of text, split at white space, or each row of a Parquet list column.

    `path` is a file, a folder, a glob or an fsspec URL. Text may be compressed. An empty line is an empty list.
    `column` is needed only where a Parquet file has several list columns.
    """
    sources = find_sources(path, storage_options)
    with credentials_hidden(path, storage_options):
        partitions = [part for source in sources for part in _partitions(source, column, encoding)]
    return threaded_bag(dask.delayed(part, traverse=False) for part in partitions)


def _partitions(source: Source, column: str | None, encoding: str) -> list["_Lines"] | list["_ParquetRows"]:
    if "local" in source.filesystem.protocol and not os.path.isfile(source.path):
        raise InputError(f"{source.name} is a pipe or a device, which a lazy bag cannot read. Save it to a file first.")
    with open_bytes(source) as opened:
        start = opened.stream.peek(8)[:8]
        if opened.suffix == ".parquet" or (start.startswith(b"PAR1") and start[4:5] < b" "):
            return _parquet_partitions(source, opened.stream, column)
        if column is not None:
            raise InputError(f"{source.name} is text, which has no column {column!r}. Leave out `column`.")
        with decode(opened.stream, source.name, encoding) as text:
            text.read(1)  # a wrong encoding usually shows at once
    size = source.filesystem.size(source.path) or 0
    # A file can be entered in the middle only if it is not compressed, and a line feed is never part of a character.
    can_split = size > _PARTITION_BYTES and codecs.lookup(encoding).name.startswith("utf-8")
    if can_split and source.filesystem.cat_file(source.path, 0, len(start)) == start:
        return [_Lines(source, encoding, offset) for offset in range(0, size, _PARTITION_BYTES)]
    return [_Lines(source, encoding, None)]


@dataclass(frozen=True, repr=False)  # Dask may log a task, and a path may be a URL with a password
class _Lines:
    """A partition that reads as it is iterated, since one compressed file may be larger than memory."""

    source: Source
    encoding: str
    offset: int | None

    def __iter__(self) -> Iterator[list[str]]:
        if self.offset is None:
            opening = open_text(self.source, self.encoding)
        else:
            filesystem, path = self.source.filesystem, self.source.path
            with credentials_hidden(path, filesystem.storage_options), filesystem.open(path, "rb") as file:
                block = read_block(file, self.offset, _PARTITION_BYTES, delimiter=b"\n")
            opening = decode(io.BufferedReader(io.BytesIO(block)), self.source.name, self.encoding)
        with opening as text:
            yield from map(str.split, text)


@dataclass(frozen=True, repr=False)
class _ParquetRows:
    source: Source
    column: str
    groups: tuple[int, ...]

    def __iter__(self) -> Iterator[list[Any]]:
        with open_bytes(self.source) as opened:
            for batch in _parquet(self.source, opened.stream).iter_batches(4096, self.groups, [self.column]):
                yield from batch[self.column].to_pylist()


def _parquet(source: Source, stream: io.BufferedReader) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(stream, page_checksum_verification=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{source.name} is cut short or is not Parquet ({error}). Copy it again.") from None


def _parquet_partitions(source: Source, stream: io.BufferedReader, column: str | None) -> list[_ParquetRows]:
    file = _parquet(source, stream)
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    lists = [field.name for field in file.schema_arrow if isinstance(field.type, kinds)]
    if not lists:
        raise InputError(
            f"{source.name} has no list column among {file.schema_arrow.names}. Split text into lists first."
        )
    if column not in lists and (column is not None or len(lists) > 1):
        raise InputError(f"{source.name} has the list columns {lists}. Name one of them as `column`, not {column!r}.")
    groups: list[tuple[int, ...]] = [(group,) for group in range(file.num_row_groups)]
    return [_ParquetRows(source, column or lists[0], group) for group in groups or [()]]
