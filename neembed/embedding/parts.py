"""An embedding as a folder of Parquet parts with a manifest. docs/embeddings.md describes the format."""

import json
import re
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.embedding.parquet import group_rows, groups_per_block, write_parquet
from neembed.embedding.rows import Rows
from neembed.io.folders import Folder, sees
from neembed.io.outputs import writing_errors_explained
from neembed.table import Table, TableShard
from neembed.version import __version__

FORMAT_VERSION = 1
MANIFEST = "_manifest.json"
_PART = re.compile(r"part-\d{5}-[0-9a-f]{12}\.parquet")
_TEMPORARY = re.compile(r"\.neembed-[0-9a-f-]+\.tmp")


class Contents(NamedTuple):
    ids: pa.Array
    table: Table
    blocks: np.ndarray | None
    parameters: dict[str, Any]


class Part(NamedTuple):
    name: str
    rows: int
    bytes: int


def block_members(blocks: np.ndarray | None, count: int, dim: int) -> list[np.ndarray]:
    """Each block's positions, ascending. There is always at least one block."""
    if blocks is None:
        step = group_rows(dim) * groups_per_block(-(-count // group_rows(dim)))
        return np.split(np.arange(count), range(step, count, step))
    return np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks))[:-1])


def check_folder(folder: Folder, overwrite: bool) -> None:
    with _cleared_if_unused(folder):
        _old_parts(folder, overwrite)
        folder.require_shared(lambda _name: [])


def write_folder(contents: Contents, folder: Folder, overwrite: bool) -> None:
    """The manifest decides which parts count, so writing it is the one step that replaces an export."""
    members, token = block_members(contents.blocks, len(contents.ids), contents.table.dim), uuid.uuid4().hex[:12]
    names = [f"part-{block:05}-{token}.parquet" for block in range(len(members))]
    with _cleared_if_unused(folder):
        old = _old_parts(folder, overwrite)
        folder.require_shared(lambda name: contents.table.group.map(sees, folder, name))
        # Other programs ignore the manifest, so beside an old export the new parts stay hidden until all are written.
        drafts = [f".neembed-{token}-{block}.tmp" for block in range(len(members))] if old else names
        permit = f".neembed-{token}.tmp"

        calls = (
            (
                shard,
                (folder, draft, permit, own, contents.ids.take(own), contents.table.trained[own], contents.parameters),
            )
            for draft, own, shard in zip(drafts, members, contents.table.owners_of(members), strict=True)
        )
        try:
            folder.write(permit, b"")
            sizes = contents.table.group.map_each(_write_part, calls)
            if not folder.has(permit):
                raise InputError(f"Another program changed {folder.shown} during the export. Give each its own folder.")
            if old:
                with ThreadPoolExecutor(16, "neembed") as pool:  # on an object store, each is a copy
                    list(pool.map(folder.rename, drafts, names))
            parts = [Part(*part) for part in zip(names, map(len, members), sizes, strict=True)]
            folder.write(MANIFEST, _manifest(contents, parts), overwrite)
        except (InputError, FileNotFoundError):  # an export that lands clears away the files of any other
            if not overwrite and folder.has(MANIFEST):
                raise _exists(folder) from None
            raise
        finally:
            _tidy(folder, permit, token, old)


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
            if not parts or not all(_PART.fullmatch(part.name) for part in parts):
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
    folder: Folder,
    name: str,
    permit: str,
    positions: np.ndarray,
    ids: pa.Array,
    trained: np.ndarray,
    parameters: dict[str, Any],
) -> int:
    """The part's size. A task can outlive its export, so it leaves a file only while the permit is there."""
    if not folder.has(permit):
        return 0
    dim = shard.dim
    pieces = (slice(start, start + group_rows(dim)) for start in range(0, len(ids), group_rows(dim)))
    runs = (Rows(ids[piece], shard.take(positions[piece]), trained[piece]) for piece in pieces)
    try:
        with folder.create(name) as file:
            write_parquet(file, runs, ids.type, dim, parameters)
            return file.tell()
    finally:
        if not folder.has(permit):
            folder.remove(name)


def _manifest(contents: Contents, parts: list[Part]) -> bytes:
    manifest = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "parameters": contents.parameters,
        "rows": len(contents.ids),
        "dim": contents.table.dim,
        "parts": [part._asdict() for part in parts],
    }
    return json.dumps(manifest, indent=1).encode()


def _tidy(folder: Folder, permit: str, token: str, old: list[str]) -> None:
    """Remove the export that lost. The manifest is asked, since an error can come just after it has landed."""
    folder.remove(permit)
    with suppress(Exception):  # what is left is only clutter, and an earlier error is the one to report
        has_landed = token.encode() in (folder.content(MANIFEST) or b"")
        for name in folder.names():
            is_loser = name in old if has_landed else token in name
            if is_loser or _TEMPORARY.fullmatch(name):
                folder.remove(name)


def _old_parts(folder: Folder, overwrite: bool) -> list[str]:
    """The parts of earlier exports, which are the only visible files that an export removes."""
    with writing_errors_explained(folder.shown), folder.connect() as filesystem:
        if filesystem.isfile(folder.root):
            raise InputError(f"{folder.shown} is a file. Give a folder, or a file name that ends in .parquet.")
        others, has_manifest = folder.visible_names(), folder.has(MANIFEST)
    parts = [name for name in others if _PART.fullmatch(name)]
    if others and not parts:
        raise InputError(
            f"The folder {folder.shown} holds other files, such as {others[0]}, which readers would take for parts. "
            "Give a new or empty folder, or a file name that ends in .parquet."
        )
    if (parts or has_manifest) and not overwrite:
        raise _exists(folder)
    return parts


def _exists(folder: Folder) -> InputError:
    return InputError(
        f"{folder.shown} already exists, and holds an export. Choose another name, or replace it with overwrite=True "
        "(--overwrite)."
    )


@contextmanager
def _cleared_if_unused(folder: Folder) -> Iterator[None]:
    """Leave no empty folder that was not there before."""
    with writing_errors_explained(folder.shown):
        missing = folder.missing_folders()
    try:
        yield
    finally:
        for path in missing:
            with suppress(OSError):  # it is in use, or was never made
                path.rmdir()
