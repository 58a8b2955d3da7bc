"""Open a stored embedding, in whichever format, into memory or into actors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from fsspec.compression import compr
from fsspec.utils import infer_compression

from neembed.base import checks
from neembed.base.errors import InputError, WorkerLost
from neembed.cluster import client_to_use
from neembed.embedding.embedding import Embedding
from neembed.embedding.holding import Holding
from neembed.embedding.loading import Stored, open_file, open_folder
from neembed.embedding.parquet import is_single_file
from neembed.embedding.parts import block_members
from neembed.embedding.rows import require_room, sorted_in_place
from neembed.embedding.store import MemoryStore, Store
from neembed.embedding.word2vec import read_word2vec_binary, read_word2vec_text
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions

_WORD2VEC_READERS = {"word2vec": read_word2vec_text, "word2vec-binary": read_word2vec_binary}


def read_embedding(
    path: FilePath,
    *,
    format: str | None = None,
    client: Any = "auto",
    gather: bool = True,
    storage_options: StorageOptions = None,
) -> Embedding:
    """Read a file or folder from `Embedding.to_parquet`, or a file with `format="word2vec"` or `"word2vec-binary"`.

    `path` may be an fsspec URL. A word2vec file may be compressed, if its name ends as in `.gz`.
    With `gather=False` the vectors go to actors on the workers of `client`, which is a Dask client, "auto" for the
    current one, or None. Without a client they come to this process.
    """
    place = Folder(path, storage_options)
    if format not in (None, *_WORD2VEC_READERS):
        raise InputError(f'format must be "word2vec" or "word2vec-binary", or None for Parquet, but it is {format!r}.')
    client = None if checks.choice("gather", gather, (True, False)) else client_to_use(client)
    try:
        place.filesystem.invalidate_cache()
        return _read_parquet(place, client) if format is None else _read_word2vec(place, format, client)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except FileNotFoundError as error:
        raise InputError(f"{path}: There is no such file or folder. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path}: This is a folder. Give the path of one file, or no format.") from error
    except (MemoryError, WorkerLost):
        raise
    except Exception as error:  # each remote store and each decompressor has error classes of its own
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: The file cannot be read ({cause}). Check it, or copy it again.") from error


def _read_parquet(place: Folder, client: Any) -> Embedding:
    filesystem, name = place.filesystem, place.root
    if filesystem.info(name)["type"] == "directory":
        stored = open_folder(place)
        return _from_stored(stored, stored.fill, client)
    if not is_single_file(name):
        raise InputError(
            'The name does not end in .parquet. For a word2vec file, give the format (--format): "word2vec" or '
            '"word2vec-binary".'
        )
    version = filesystem.ukey(name)
    stored = open_file(filesystem, name)

    def fill(store: Store) -> None:
        stored.fill(store)
        filesystem.invalidate_cache()
        if filesystem.ukey(name) != version:  # it is opened once for each block
            raise InputError("It was replaced while it was being read. Read it again.")

    return _from_stored(stored, fill, client)


def _from_stored(stored: Stored, fill: Callable[[Store], object], client: Any) -> Embedding:
    embedding = _filled(stored.ids, stored.trained, stored.header.dim, stored.members, fill, client)
    embedding._parameters = stored.header.parameters
    return embedding


def _read_word2vec(place: Folder, format: str, client: Any) -> Embedding:
    """These formats cannot be read in parts, so the vectors pass through this process."""
    decompressed = compr[infer_compression(place.root)]
    with place.filesystem.open(place.root, "rb") as file, decompressed(file, mode="rb") as stream:
        rows = sorted_in_place(_WORD2VEC_READERS[format](stream))
    embedding = Embedding(rows.ids, rows.vectors, trained=rows.trained)
    if client is None:
        return embedding
    members = block_members(None, len(rows.ids), rows.dim)

    def arguments(block: int) -> tuple:
        return members[block], rows.vectors[members[block]], rows.trained[members[block]]

    def fill(store: Store) -> None:
        store.each_block(Holding.put, len(members), arguments)

    return _filled(rows.ids, rows.trained, rows.dim, members, fill, client)


def _filled(
    ids: pa.Array,
    trained: np.ndarray,
    dim: int,
    members: list[np.ndarray],
    fill: Callable[[Store], object],
    client: Any,
) -> Embedding:
    store: Store
    if client is None:
        require_room(len(ids), dim, "Load it into a Dask cluster with gather=False, or use a larger machine.")
        store = MemoryStore(np.zeros((len(ids), dim), np.float32), trained)
    else:
        from neembed.cluster.row_store import placed_store

        store = placed_store(client, members, dim, Holding.of_zeros)
        trained.flags.writeable = False  # the actors have their own copies
    try:
        fill(store)
    except BaseException:
        store.close()
        raise
    blocks = np.zeros(len(ids), np.min_scalar_type(len(members)))
    for block, positions in enumerate(members):
        blocks[positions] = block
    return Embedding._from_store(ids, trained, store, blocks)
