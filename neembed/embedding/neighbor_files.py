"""The result of a search as a folder of Parquet parts, which the table's shards write."""

import json
import re
import uuid
from collections.abc import Iterable
from itertools import cycle

import pyarrow as pa
import pyarrow.parquet as pq

from neembed.base.errors import InputError
from neembed.io.folders import Folder, sees
from neembed.runtime import ActorGroup
from neembed.version import __version__

FORMAT_VERSION = 1
_PART = re.compile(r"neighbors-\d+-[0-9a-f]{12}\.parquet")


def write_neighbors(batches: Iterable[pa.RecordBatch], group: ActorGroup, folder: Folder, overwrite: bool) -> None:
    """Parts stay hidden until all are written, so a search that fails leaves no result that looks whole."""
    folder.require_shared(lambda name: group.map(sees, folder, name))
    old, token = _old_parts(folder, overwrite), uuid.uuid4().hex[:12]
    names: list[str] = []
    try:
        for batch, shard in zip(batches, cycle(range(len(group.workers))), strict=False):
            names.append(f"neighbors-{len(names):06}-{token}.parquet")
            group.map_each(_write_part, [(shard, (folder, f".{names[-1]}", batch))])
        for name in names:
            folder.rename(f".{name}", name)
    except BaseException:
        old = [prefix + name for name in names for prefix in ("", ".")]
        raise
    finally:
        for name in old:
            folder.remove(name)


def _old_parts(folder: Folder, overwrite: bool) -> list[str]:
    names = folder.visible_names()
    if others := [name for name in names if not _PART.fullmatch(name)]:
        raise InputError(f"The folder {folder.shown} holds other files, such as {others[0]}. Give a new or empty one.")
    if names and not overwrite:
        raise InputError(f"{folder.shown} already holds a result. Choose another name, or pass overwrite=True.")
    return names


def _write_part(_shard: object, folder: Folder, name: str, batch: pa.RecordBatch) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "package_version": __version__})
    with folder.create(name) as file:
        pq.write_table(pa.table(batch).replace_schema_metadata({"neembed.neighbors": header}), file)
