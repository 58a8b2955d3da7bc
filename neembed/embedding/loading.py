"""Load either Parquet form: the caller reads the ids, then each block's vectors are read where they will stay."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError, closing_on_error
from neembed.embedding.contents import Contents
from neembed.embedding.parquet import LAYOUT, Header, ParquetReader, groups_per_block, read_header
from neembed.embedding.rows import given_ids, id_order
from neembed.graph.nodes import NodeIndex
from neembed.io.folders import Folder
from neembed.io.part_folders import MANIFEST, Part
from neembed.runtime import Footprint, Runtime
from neembed.table import Table, TableShard

_ONE_REQUEST_BYTES = 2**22
_INDEX_BYTES = 16  # for each row
_MIN_FLOATS = 2**20  # that are worth a worker
_COPY_AGAIN = "Copy or export the folder again."


class StoredBlock(NamedTuple):
    """Some row groups of a file, with everything read but their vectors."""

    path: str
    groups: range
    header: Header
    ids: pa.Array
    codes: np.ndarray


def load_file(place: Folder, runtime: Runtime) -> Contents:
    with place.connect() as filesystem:
        version = filesystem.ukey(place.root)
    with _reader(place, place.root) as reader:
        groups = range(len(reader.group_sizes))
        step = groups_per_block(len(groups))
        blocks = [_stored(reader, place.root, groups[at : at + step]) for at in range(0, len(groups) or 1, step)]
    e = _loaded(place, blocks, runtime)
    with closing_on_error(e.table), place.connect() as filesystem:
        if filesystem.ukey(place.root) != version:  # it is opened once for each block
            raise InputError("It was replaced while it was being read. Read it again.")
    return e


def load_folder(folder: Folder, runtime: Runtime) -> Contents:
    blocks = []
    for part in _parts_of(folder):
        if not folder.has(part.name):
            raise InputError(f"The part {part.name} is missing. {_COPY_AGAIN}")
        with folder.connect() as filesystem:
            size = filesystem.size(path := folder.path_of(part.name))
        if size != part.bytes:
            problem = "is cut short" if size < part.bytes else "has changed"
            raise InputError(
                f"The part {part.name} {problem}: it has {size:,} bytes, not {part.bytes:,}. {_COPY_AGAIN}"
            )
        with _reader(folder, path) as reader:
            blocks.append(block := _stored(reader, path, range(len(reader.group_sizes))))
            if len(block.ids) != part.rows:
                raise InputError(f"It has {len(block.ids):,} rows, not the manifest's {part.rows:,}. {_COPY_AGAIN}")
            if block.header[:4] != blocks[0].header[:4]:
                raise InputError(f"It has another width or type of id than the first part. {_COPY_AGAIN}")
    return _loaded(folder, blocks, runtime)


def room_for(runtime: Runtime, members: list[np.ndarray], dim: int) -> tuple[Table, np.ndarray]:
    """A table of zeros, and each row's block. Large blocks are cut up if there are too few to go round the workers."""
    count = sum(map(len, members))
    cuts = max(1, min(-(-len(runtime.workers) // len(members)), count * dim // len(members) // _MIN_FLOATS))
    members = [piece for positions in members for piece in np.array_split(positions, cuts)]
    blocks = np.zeros(count, np.min_scalar_type(len(members)))
    for block, positions in enumerate(members):
        blocks[positions] = block
    workers = runtime.place(Footprint(len(members), count * (4 * dim + _INDEX_BYTES)), "This embedding")
    return Table.zeros(runtime, workers, members, dim), blocks


def _parts_of(folder: Folder) -> list[Part]:
    if (text := folder.content(MANIFEST)) is None:
        raise InputError(
            f"This is a folder with no {MANIFEST}, so it is not an export, or one that did not finish. "
            "Check the path, or export again."
        )
    try:
        manifest = read_header(text)
        parts = [Part(part["name"], int(part["rows"]), int(part["bytes"])) for part in manifest["parts"]]
        if not parts or not all(LAYOUT.is_part(part.name) for part in parts):
            raise ValueError("it names no parts, or other files")
        if sum(part.rows for part in parts) != manifest["rows"]:
            raise ValueError("its row counts disagree")
        return parts
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{MANIFEST} is cut short or damaged ({error}). {_COPY_AGAIN}") from error


def _stored(reader: ParquetReader, path: str, groups: range) -> StoredBlock:
    return StoredBlock(path, groups, reader.header, reader.ids(groups), reader.codes(groups))


def _loaded(place: Folder, stored: list[StoredBlock], runtime: Runtime) -> Contents:
    header, ids = stored[0].header, given_ids(pa.concat_arrays([block.ids for block in stored]))
    types, parameters, positions = header.types, header.parameters, np.arange(len(ids))
    codes = np.concatenate([block.codes for block in stored]) if header.has_type_column else None
    if (order := id_order(ids)) is not None:
        ids, codes = ids.take(order), None if codes is None else codes[order]
        positions[order] = positions.copy()
    if side := parameters.pop("side", None):  # version 1 kept the type of select(side=) so
        types, codes = (side,), np.zeros(len(ids), np.int16)
    nodes = NodeIndex(ids, types, codes)
    for sketch in parameters.get("edges_seen", ()):  # one that does not say is spelled as the file is
        sketch.setdefault("prefixes", list(nodes.prefixes))

    members = np.split(positions, np.cumsum([len(block.ids) for block in stored])[:-1])
    table, blocks = room_for(runtime, members, header.dim)
    loads = (
        (int(shard), (place, block.path, block.groups, np.where(table.owners[own] == shard, own, -1)))
        for block, own in zip(stored, members, strict=True)
        for shard in np.unique(table.owners[own])
    )
    with closing_on_error(table):
        if not all(table.group.map(_exists, place, stored[0].path)):
            raise InputError(
                "Some workers do not see it. Put it on a file system that all of them share, or at a URL such as "
                "s3://bucket/path. Or read it with gather=True."
            )
        table.group.map_each(_load, loads)
    return Contents(nodes, table, blocks, parameters)


@contextmanager
def _reader(place: Folder, path: str) -> Iterator[ParquetReader]:
    """An error names the file, if it is a part."""
    try:
        with place.connect() as filesystem:
            # Arrow asks for whole column chunks, so reading ahead would only fetch vectors along with the ids.
            is_small = (filesystem.size(path) or 0) <= _ONE_REQUEST_BYTES
            with filesystem.open(path, "rb", cache_type="all" if is_small else "none") as file:
                yield ParquetReader(file)
    except InputError as error:
        if path != place.root:
            raise InputError(f"{posixpath.basename(path)}: {error}") from error.__cause__
        raise


def _exists(_shard: TableShard, place: Folder, path: str) -> bool:
    with place.connect() as filesystem:
        return filesystem.exists(path)


def _load(shard: TableShard, place: Folder, path: str, groups: range, positions: np.ndarray) -> None:
    """A position of -1 is another shard's."""
    done = 0
    with _reader(place, path) as reader:
        for vectors, trained in reader.runs(groups):
            own = positions[done : done + len(vectors)]
            kept = slice(None) if own.min(initial=0) >= 0 else np.flatnonzero(own >= 0)
            shard.put(own[kept], vectors[kept], trained[kept])
            done += len(vectors)
    if done != len(positions):
        raise InputError("It changed while it was being read, or the workers see another file. Read it again.")
