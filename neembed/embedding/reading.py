"""Open a stored embedding, in whichever format, into memory or into actors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neembed.base import checks
from neembed.base.errors import InputError, WorkerLost
from neembed.embedding.contents import Contents, block_members
from neembed.embedding.embedding import Embedding, contents_of, embedding_of
from neembed.embedding.loading import open_file, open_folder
from neembed.embedding.rows import sorted_in_place
from neembed.embedding.word2vec import read_word2vec_binary, read_word2vec_text
from neembed.graph.nodes import NodeIndex
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.io.sources import Source, open_bytes
from neembed.io.suffixes import suffix_of
from neembed.runtime import Footprint, Runtime, choose_runtime
from neembed.table import Table

_INDEX_BYTES = 16  # for each row
_MIN_FLOATS = 2**20  # that are worth a worker
_WORD2VEC_READERS = {"word2vec": read_word2vec_text, "word2vec-binary": read_word2vec_binary}


def read_embedding(
    path: FilePath,
    *,
    format: str | None = None,
    client: Any = "auto",
    gather: bool = True,
    storage_options: StorageOptions = None,
    unicode_errors: str = "strict",
) -> Embedding:
    """Read a file or folder from `Embedding.to_parquet`, or a file with `format="word2vec"` or `"word2vec-binary"`.

    `path` may be an fsspec URL. A word2vec file may be compressed.
    With `gather=False` the vectors go to actors on the workers of `client`, which is a Dask client, "auto" for the
    current one, or None. Without a client they come to this process.
    `unicode_errors` is for a word2vec id that is not UTF-8, and means what `errors` does in `bytes.decode`.
    """
    place = Folder(path, storage_options)
    if format not in (None, *_WORD2VEC_READERS):
        raise InputError(f'format must be "word2vec" or "word2vec-binary", or None for Parquet, but it is {format!r}.')
    checks.choice("unicode_errors", unicode_errors, ("strict", "backslashreplace", "replace", "ignore"))
    (gather,) = checks.flags(gather=gather)
    runtime = choose_runtime(None if gather else client)
    try:
        if format is None:
            return _read_parquet(place, runtime)
        whole = _read_word2vec(place, format, unicode_errors)  # these formats cannot be read in parts
        return whole if gather else _handed_to(runtime, whole)
    except InputError as error:
        raise InputError(f"{place.shown}: {error}") from error.__cause__
    except FileNotFoundError as error:
        raise InputError(f"{place.shown}: There is no such file or folder. Check the path.") from error
    except (MemoryError, WorkerLost):
        raise
    except Exception as error:  # each remote store and each decompressor has error classes of its own
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{place.shown}: The file cannot be read ({cause}). Check it, or copy it again.") from error
    finally:
        runtime.close()


def _read_parquet(place: Folder, runtime: Runtime) -> Embedding:
    with place.connect() as filesystem:
        is_folder = filesystem.info(place.root)["type"] == "directory"
        version = None if is_folder else filesystem.ukey(place.root)
    if is_folder:
        stored = open_folder(place)
        return _filled(runtime, stored.nodes, stored.header.dim, stored.header.parameters, stored.members, stored.fill)
    if suffix_of(place.root) != ".parquet":
        raise InputError(
            'The name does not end in .parquet. For a word2vec file, give the format (--format): "word2vec" or '
            '"word2vec-binary".'
        )
    stored = open_file(place)

    def fill(table: Table) -> None:
        stored.fill(table)
        with place.connect() as filesystem:
            if filesystem.ukey(place.root) != version:  # it is opened once for each block
                raise InputError("It was replaced while it was being read. Read it again.")

    return _filled(runtime, stored.nodes, stored.header.dim, stored.header.parameters, stored.members, fill)


def _read_word2vec(place: Folder, format: str, unicode_errors: str) -> Embedding:
    with place.connect() as filesystem:
        if filesystem.info(place.root)["type"] == "directory":
            raise InputError("This is a folder. Give the path of one file, or no format.")
        with open_bytes(Source(filesystem, place.root, "The file")) as opened:
            rows = sorted_in_place(_WORD2VEC_READERS[format](opened.stream, unicode_errors))
    return Embedding(rows.ids, rows.vectors, trained=rows.trained)


def _handed_to(runtime: Runtime, whole: Embedding) -> Embedding:
    def fill(table: Table) -> None:
        table.select(np.arange(len(whole))).put(whole.vectors, whole.trained)

    return _filled(runtime, contents_of(whole).nodes, whole.dim, {}, block_members(None, len(whole), whole.dim), fill)


def _filled(
    runtime: Runtime,
    nodes: NodeIndex,
    dim: int,
    parameters: dict[str, Any],
    members: list[np.ndarray],
    fill: Callable[[Table], object],
) -> Embedding:
    """`members` has each block's positions. Large ones are cut up if there are too few to go round the workers."""
    cuts = max(1, min(-(-len(runtime.workers) // len(members)), len(nodes) * dim // len(members) // _MIN_FLOATS))
    members = [piece for positions in members for piece in np.array_split(positions, cuts)]
    footprint = Footprint(len(members), len(nodes) * (4 * dim + _INDEX_BYTES))
    table = Table.zeros(runtime, runtime.place(footprint, "This embedding"), members, dim)
    blocks = np.zeros(len(nodes), np.min_scalar_type(len(members)))
    for block, positions in enumerate(members):
        blocks[positions] = block
    try:
        fill(table)
        return embedding_of(Contents(nodes, table, blocks, parameters))
    except BaseException:
        table.close()
        raise
