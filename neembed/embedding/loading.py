"""Load either Parquet form: the caller reads the ids, then each block's vectors are read where they will stay."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.embedding.parquet import Header, ParquetReader, groups_per_block
from neembed.embedding.parts import read_manifest
from neembed.embedding.rows import given_ids, id_order
from neembed.graph.nodes import NodeIndex
from neembed.io.folders import Folder
from neembed.table import Table, TableShard

_ONE_REQUEST_BYTES = 2**22
_COPY_AGAIN = "Copy or export the folder again."


class StoredBlock(NamedTuple):
    """Where one block is stored."""

    folder: Folder
    path: str
    groups: range
    is_part: bool


class Stored:
    """An export, with everything read but its vectors."""

    def __init__(self, blocks: list[tuple[StoredBlock, Header, pa.Array, np.ndarray]]) -> None:
        self._sources, headers, ids, codes = zip(*blocks, strict=True)
        self.header: Header = headers[0]
        for source, header in zip(self._sources, headers, strict=True):
            if header[:4] != self.header[:4]:
                name = posixpath.basename(source.path)
                raise InputError(f"The part {name} has another width or type of id than the first. {_COPY_AGAIN}")
        all_ids, types = given_ids(pa.concat_arrays(ids)), self.header.types
        all_codes, positions = np.concatenate(codes) if self.header.has_type_column else None, np.arange(len(all_ids))
        if (order := id_order(all_ids)) is not None:
            all_ids, all_codes = all_ids.take(order), None if all_codes is None else all_codes[order]
            positions[order] = positions.copy()
        if side := self.header.parameters.pop("side", None):  # version 1 kept the type of select(side=) so
            types, all_codes = (side,), np.zeros(len(all_ids), np.int16)
        self.nodes = NodeIndex(all_ids, types, all_codes)
        for sketch in self.header.parameters.get("edges_seen", ()):  # one that does not say is spelled as the file is
            sketch.setdefault("prefixes", list(self.nodes.prefixes))
        self.members = np.split(positions, np.cumsum([len(own) for own in ids])[:-1])

    def fill(self, table: Table) -> None:
        if not all(table.group.map(_exists, self._sources[0])):
            raise InputError(
                "Some workers do not see it. Put it on a file system that all of them share, or at a URL such as "
                "s3://bucket/path. Or read it with gather=True."
            )
        loads = (
            (int(shard), (source, np.where(table.owners[positions] == shard, positions, -1)))
            for source, positions in zip(self._sources, self.members, strict=True)
            for shard in np.unique(table.owners[positions])
        )
        table.group.map_each(_load, loads)


def open_file(place: Folder) -> Stored:
    with _reader(place, place.root, is_part=False) as reader:
        groups = range(len(reader.group_sizes))
        step = groups_per_block(len(groups))
        sources = (
            StoredBlock(place, place.root, groups[at : at + step], False) for at in range(0, len(groups) or 1, step)
        )
        return Stored([(it, reader.header, reader.ids(it.groups), reader.codes(it.groups)) for it in sources])


def open_folder(folder: Folder) -> Stored:
    blocks: list[Any] = []
    for part in read_manifest(folder):
        path = folder.path_of(part.name)
        with folder.connect() as filesystem:
            if not filesystem.exists(path):
                raise InputError(f"The part {part.name} is missing. {_COPY_AGAIN}")
            size = filesystem.size(path)
        if size != part.bytes:
            problem = "is cut short" if size < part.bytes else "has changed"
            raise InputError(
                f"The part {part.name} {problem}: it has {size:,} bytes, not {part.bytes:,}. {_COPY_AGAIN}"
            )
        with _reader(folder, path, is_part=True) as reader:
            if sum(reader.group_sizes) != part.rows:
                raise InputError(
                    f"It has {sum(reader.group_sizes):,} rows, not the manifest's {part.rows:,}. {_COPY_AGAIN}"
                )
            source = StoredBlock(folder, path, range(len(reader.group_sizes)), True)
            blocks.append((source, reader.header, reader.ids(source.groups), reader.codes(source.groups)))
    return Stored(blocks)


@contextmanager
def _reader(folder: Folder, path: str, is_part: bool) -> Iterator[ParquetReader]:
    try:
        with folder.connect() as filesystem:
            # Arrow asks for whole column chunks, so reading ahead would only fetch vectors along with the ids.
            is_small = (filesystem.size(path) or 0) <= _ONE_REQUEST_BYTES
            with filesystem.open(path, "rb", cache_type="all" if is_small else "none") as file:
                yield ParquetReader(file)
    except InputError as error:
        if is_part:
            raise InputError(f"{posixpath.basename(path)}: {error}") from error.__cause__
        raise


def _exists(_shard: TableShard, source: StoredBlock) -> bool:
    with source.folder.connect() as filesystem:
        return filesystem.exists(source.path)


def _load(shard: TableShard, source: StoredBlock, positions: np.ndarray) -> None:
    """A position of -1 is another shard's."""
    done = 0
    with _reader(source.folder, source.path, source.is_part) as reader:
        for run in reader.runs(source.groups):
            own = positions[done : done + len(run.ids)]
            kept = slice(None) if own.min(initial=0) >= 0 else np.flatnonzero(own >= 0)
            shard.put(own[kept], run.vectors[kept], run.trained[kept])
            done += len(run.ids)
    if done != len(positions):
        raise InputError("It changed while it was being read, or the workers see another file. Read it again.")
