"""A run of rows as one Parquet file. docs/files.md describes the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from neembed.base.errors import InputError
from neembed.embedding.rows import require_finite
from neembed.graph.nodes import NO_TYPE, NodeIndex
from neembed.io.part_folders import PartLayout
from neembed.table import Table, TableShard
from neembed.table.shard import as_array
from neembed.version import __version__

FORMAT_VERSION = 2  # only for a file with a column of types, which older releases would drop in silence
_METADATA_KEY = b"neembed"
_GROUP_FLOATS = 2**22  # 16 MB a row group, far below the 2^31 values that one Arrow list array can hold
_GROUP_ROWS = 2**17  # the ids of a narrow embedding outweigh its vectors
_MAX_BLOCKS = 1024
LAYOUT = PartLayout("part", digits=5, is_bare=False)  # of a folder


def group_rows(dim: int) -> int:
    return max(1, min(_GROUP_FLOATS // dim, _GROUP_ROWS))


def groups_per_block(groups: int) -> int:
    """How rows that did not come from a fit are cut into blocks."""
    return max(4, -(-groups // _MAX_BLOCKS))


def version_for(nodes: NodeIndex) -> int:
    return FORMAT_VERSION if nodes.hidden_types else 1


def write_parquet(
    source: Table | TableShard,
    file: BinaryIO,
    positions: np.ndarray | range,
    nodes: NodeIndex,
    trained: np.ndarray,
    parameters: dict[str, Any],
) -> int:
    """The rows at `positions`, which are those of `nodes`. Returns their number."""
    header = {"format_version": version_for(nodes), "package_version": __version__, "parameters": parameters}
    header |= {"types": nodes.declared} if nodes.declared else {}
    types, dim = pa.array([*nodes.hidden_types, None], pa.string()), source.dim
    schema = pa.schema(
        [
            pa.field("id", pa.int64() if nodes.ids.type == pa.int64() else pa.string(), nullable=False),
            pa.field("vector", pa.list_(pa.float32(), dim), nullable=False),
            pa.field("trained", pa.bool_(), nullable=False),
            *[pa.field("type", pa.string())] * bool(nodes.hidden_types),
        ],
        metadata={_METADATA_KEY: json.dumps(header)},
    )
    with pq.ParquetWriter(
        file,
        schema,
        use_dictionary=["type"] if nodes.hidden_types else False,
        write_statistics=["id"],  # lets other readers skip to the row group that holds an id
        write_page_checksum=True,
    ) as writer:
        for start in range(0, len(nodes), group_rows(dim)):
            run = slice(start, start + group_rows(dim))
            ids = pa.concat_arrays([nodes.ids[run]])  # offsets from zero, which fit 32 bits however far in the run lies
            vectors = pa.FixedSizeListArray.from_arrays(source.take(as_array(positions[run])).reshape(-1), dim)
            own = [types.take(nodes.codes[run] % len(types))] if nodes.hidden_types else []
            writer.write_batch(pa.record_batch([ids, vectors, trained[run], *own], schema=schema))
    return len(nodes)


def read_header(text: bytes) -> dict[str, Any]:
    """A file's metadata, or a folder's manifest. It raises as `json` and a dict do if that is damaged."""
    header = json.loads(text)
    if (version := header["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"It has format version {version}, from neembed {header.get('package_version', '(unknown)')}, but "
            f"neembed {__version__} reads only up to version {FORMAT_VERSION}. Upgrade neembed."
        )
    return header


class Header(NamedTuple):
    id_type: pa.DataType  # as the ids are held in memory
    dim: int
    types: tuple[str, ...]
    has_type_column: bool
    parameters: dict[str, Any]


class ParquetReader:
    """Reads ranges of row groups, and verifies every page."""

    def __init__(self, file: BinaryIO) -> None:
        with _damage_explained():
            self._file = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
            self.header, metadata = _header_of(self._file.schema_arrow), self._file.metadata
            self.group_sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        if metadata.num_rows != sum(self.group_sizes):
            raise _damaged("its row counts disagree")

    def ids(self, groups: range) -> pa.Array:
        batches = self._batches(groups, ["id"], _GROUP_ROWS)
        return pa.concat_arrays(
            [pa.array([], self.header.id_type), *(it["id"].cast(self.header.id_type) for it in batches)]
        )

    def codes(self, groups: range) -> np.ndarray:
        """Each row's place among the header's types, if there is a column of them."""
        if not (self.header.has_type_column and groups):
            return np.empty(0, np.int16)
        with _damage_explained():
            if "type" not in self._file.schema_arrow.names:
                raise _damaged("it lacks the column type")
            column = self._file.read_row_groups(groups, ["type"])["type"].cast(pa.string())
            codes = pc.index_in(column, pa.array(self.header.types, pa.string()))
        if codes.null_count > column.null_count:
            raise _damaged("it has a type that its metadata does not list")
        return codes.fill_null(NO_TYPE).to_numpy().astype(np.int16)

    def runs(self, groups: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Vectors, and their `trained` flags."""
        for batch in self._batches(groups, ["id", "vector", "trained"], max(1, 2**18 // self.header.dim)):
            numbers = batch["vector"].flatten()
            if numbers.null_count:
                raise _damaged("it has missing values")
            require_finite(batch["id"], vectors := numbers.to_numpy().reshape(-1, self.header.dim))
            yield vectors, batch["trained"].to_numpy(zero_copy_only=False)

    def _batches(self, groups: range, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        done, count = 0, sum(self.group_sizes[group] for group in groups)
        with _damage_explained():
            # Threads would only share out three columns, one of which is nearly all the work.
            for batch in self._file.iter_batches(rows, groups, columns, use_threads=False) if count else ():
                if any(column.null_count for column in batch.columns):
                    raise _damaged("it has missing values")
                batch["id"].validate(full=True)
                done += len(batch)
                yield batch
        if done != count:
            raise _damaged(f"it holds {done:,} of {count:,} rows")


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the machine's fault, not the file's
            raise
        raise _damaged(str(error).strip().rstrip(".")) from error


def _header_of(schema: pa.Schema) -> Header:
    stored = (schema.metadata or {}).get(_METADATA_KEY)
    if stored is None:
        raise InputError(
            "This Parquet file was not written by neembed, or another program has saved it again without its metadata."
            " If it holds vectors, read it with pandas and call neembed.Embedding(ids, vectors)."
        )
    try:
        header = read_header(stored)
        types, parameters = tuple(map(str, header.get("types", ()))), dict(header["parameters"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged("its neembed metadata cannot be read") from error
    return Header(*_checked_columns(schema), types, header["format_version"] > 1, parameters)


def _checked_columns(schema: pa.Schema) -> tuple[pa.DataType, int]:
    """The type that the ids have in memory, and the vectors' width."""
    types = dict(zip(schema.names, schema.types, strict=True))
    dim = getattr(types.get("vector"), "list_size", 0)
    if (
        types.get("id") not in (pa.int64(), pa.string(), pa.large_string())
        or dim < 1
        or types["vector"].value_type != pa.float32()
        or types.get("trained") != pa.bool_()
    ):
        found = ", ".join(f"{name} ({kind})" for name, kind in types.items())
        raise InputError(
            "Expected the columns id (int64 or string), vector (a fixed-size list of float32) and trained (bool), but"
            f" found {found}. Export the embedding again, or read the file with pandas and call neembed.Embedding."
        )
    return pa.int64() if types["id"] == pa.int64() else pa.large_string(), dim


def _damaged(detail: str) -> InputError:
    return InputError(f"The file is damaged, cut short or not Parquet ({detail}). Copy or export it again.")
