"""A run of rows as one Parquet file. docs/embeddings.md describes the format."""

import json
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from neembed.embedding.rows import Rows, empty_vectors
from neembed.errors import InputError
from neembed.outputs import FilePath
from neembed.version import __version__

FORMAT_VERSION = 1
_METADATA_KEY = b"neembed"
_GROUP_FLOATS = 2**22  # 16 MB a row group, far below the 2^31 values that one Arrow list array can hold
_GROUP_ROWS = 2**17  # the ids of a narrow embedding outweigh its vectors


def require_parquet_name(path: FilePath, way_out: str = "Add that ending.") -> None:
    if not str(path).endswith(".parquet"):
        raise InputError(f"The name {str(path)!r} does not end in .parquet. {way_out}")


def write_parquet(file: BinaryIO, rows: Rows, parameters: dict[str, Any]) -> None:
    header = {"format_version": FORMAT_VERSION, "package_version": __version__, "parameters": parameters}
    schema = pa.schema(
        [
            pa.field("id", pa.int64() if rows.ids.type == pa.int64() else pa.string(), nullable=False),
            pa.field("vector", pa.list_(pa.float32(), rows.dim), nullable=False),
            pa.field("trained", pa.bool_(), nullable=False),
        ],
        metadata={_METADATA_KEY: json.dumps(header)},
    )
    with pq.ParquetWriter(
        file,
        schema,
        use_dictionary=False,
        write_statistics=["id"],  # lets other readers skip to the row group that holds an id
        write_page_checksum=True,
    ) as writer:
        for piece in rows.pieces(min(_GROUP_FLOATS, _GROUP_ROWS * rows.dim)):
            ids = pa.concat_arrays([piece.ids])  # offsets from zero, which fit 32 bits however far in the piece lies
            vectors = pa.FixedSizeListArray.from_arrays(pa.array(piece.vectors.reshape(-1)), rows.dim)
            writer.write_batch(pa.record_batch([ids, vectors, piece.trained], schema=schema))


def read_parquet(file: BinaryIO) -> tuple[Rows, dict[str, Any]]:
    """The rows as they are stored, and the parameters."""
    try:
        parquet = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
        parameters = _read_parameters(parquet.schema_arrow)
        return _read_rows(parquet), parameters
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the machine's fault, not the file's
            raise
        raise _damaged(str(error).strip().rstrip(".")) from error


def _read_parameters(schema: pa.Schema) -> dict[str, Any]:
    stored = (schema.metadata or {}).get(_METADATA_KEY)
    if stored is None:
        raise InputError(
            "This Parquet file was not written by neembed, or another program has saved it again without its metadata."
            " If it holds vectors, read it with pandas and call neembed.Embedding(ids, vectors)."
        )
    try:
        header = json.loads(stored)
        version = header["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"The file has format version {version}, from neembed {header.get('package_version', '(unknown)')},"
                f" but neembed {__version__} reads only up to version {FORMAT_VERSION}. Upgrade neembed."
            )
        return dict(header["parameters"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged("its neembed metadata cannot be read") from error


def _read_rows(parquet: pq.ParquetFile) -> Rows:
    id_type, dim = _checked_columns(parquet.schema_arrow)
    count = parquet.metadata.num_rows
    if count != sum(parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)):
        raise _damaged("its row counts disagree")
    ids, vectors, trained = [pa.array([], id_type)], empty_vectors(count, dim), np.empty(count, bool)
    done = 0
    # Threads would only share out three columns, one of which is nearly all the work.
    for batch in parquet.iter_batches(max(1, 2**18 // dim), columns=["id", "vector", "trained"], use_threads=False):
        numbers = batch["vector"].flatten()
        if numbers.null_count or any(column.null_count for column in batch.columns):
            raise _damaged("it has missing values")
        batch["id"].validate(full=True)
        ids.append(batch["id"].cast(id_type))
        vectors[done : done + len(batch)] = numbers.to_numpy().reshape(-1, dim)
        trained[done : done + len(batch)] = batch["trained"].to_numpy(zero_copy_only=False)
        done += len(batch)
    if done != count:
        raise _damaged(f"it holds {done:,} of its {count:,} rows")
    return Rows(pa.concat_arrays(ids), vectors, trained)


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
