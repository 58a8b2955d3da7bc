"""An embedding as a folder of Parquet parts with a manifest. docs/embeddings.md describes the format."""

import json
from typing import Any, BinaryIO

import numpy as np

from neembed.base.errors import InputError
from neembed.embedding.contents import Contents, block_members
from neembed.embedding.parquet import FORMAT_VERSION, group_rows, version_for, write_parquet
from neembed.embedding.rows import Rows
from neembed.graph.nodes import NodeIndex
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, Outputs
from neembed.io.part_folders import MANIFEST, Part, PartLayout, write_parts
from neembed.table import TableShard
from neembed.version import __version__

LAYOUT = PartLayout("part", digits=5, is_bare=False)


def write_folder(contents: Contents, outputs: Outputs, path: FilePath) -> None:
    nodes, table, parameters = contents.nodes, contents.table, contents.parameters
    members = block_members(contents.blocks, len(nodes), table.dim)
    calls = (
        (shard, (own, nodes.take(own), table.trained[own], parameters))
        for own, shard in zip(members, table.owners_of(members), strict=True)
    )
    header = {"format_version": version_for(nodes), "parameters": parameters, "dim": table.dim}
    write_parts(outputs, path, LAYOUT, header, table.group, _write_part, calls)


def read_manifest(folder: Folder) -> list[Part]:
    if (text := folder.content(MANIFEST)) is None:
        raise InputError(
            f"This is a folder with no {MANIFEST}, so it is not an export, or one that did not finish. "
            "Check the path, or export again."
        )
    try:
        manifest = json.loads(text)
        if (version := manifest["format_version"]) <= FORMAT_VERSION:
            parts = [Part(part["name"], int(part["rows"]), int(part["bytes"])) for part in manifest["parts"]]
            if not parts or not all(LAYOUT.is_part(part.name) for part in parts):
                raise ValueError("it names no parts, or other files")
            if sum(part.rows for part in parts) != manifest["rows"]:
                raise ValueError("its row counts disagree")
            return parts
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{MANIFEST} is cut short or damaged ({error}). Copy or export the folder again.") from error
    raise InputError(
        f"The folder has format version {version}, from neembed {manifest.get('package_version', '(unknown)')}, but "
        f"neembed {__version__} reads only up to version {FORMAT_VERSION}. Upgrade neembed."
    )


def _write_part(
    shard: TableShard,
    file: BinaryIO,
    positions: np.ndarray,
    nodes: NodeIndex,
    trained: np.ndarray,
    parameters: dict[str, Any],
) -> int:
    dim, ids = shard.dim, nodes.ids
    pieces = (slice(start, start + group_rows(dim)) for start in range(0, len(ids), group_rows(dim)))
    runs = (Rows(ids[piece], shard.take(positions[piece]), trained[piece]) for piece in pieces)
    write_parquet(file, runs, nodes, dim, parameters)
    return len(ids)
