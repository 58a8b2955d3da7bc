"""The result of a search as one Parquet file, or as a folder of parts, which the table's shards write."""

import json
from collections.abc import Iterable
from itertools import cycle
from typing import BinaryIO

import pyarrow as pa

from neembed.io.outputs import FilePath, Outputs, StorageOptions
from neembed.io.part_folders import PartLayout, write_parts
from neembed.io.suffixes import is_parquet_file
from neembed.io.table_files import write_table
from neembed.runtime import ActorGroup
from neembed.version import __version__

FORMAT_VERSION = 1
_LAYOUT = PartLayout("neighbors", digits=6, is_bare=True)


def write_neighbors(
    batches: Iterable[pa.RecordBatch],
    group: ActorGroup,
    path: FilePath,
    overwrite: bool,
    storage_options: StorageOptions,
) -> None:
    header = {"format_version": FORMAT_VERSION, "package_version": __version__}
    labelled = (batch.replace_schema_metadata({"neembed.neighbors": json.dumps(header)}) for batch in batches)
    with Outputs(overwrite=overwrite, storage_options=storage_options) as outputs:
        if is_parquet_file(path):
            with outputs.file(path) as file:
                write_table(file, labelled)
        else:
            calls = zip(cycle(range(len(group.workers))), zip(labelled), strict=False)
            write_parts(outputs, path, _LAYOUT, header, group, _write_part, calls)


def _write_part(_shard: object, file: BinaryIO, batch: pa.RecordBatch) -> int:
    write_table(file, iter([batch]))
    return len(batch)
