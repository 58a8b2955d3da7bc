"""Open a stored embedding, in whichever format, into memory or into actors."""

from typing import Any

import numpy as np

from neembed.base import checks
from neembed.base.errors import InputError, WorkerLost, closing_on_error
from neembed.embedding.contents import Contents, block_members
from neembed.embedding.embedding import Embedding, contents_of, embedding_of
from neembed.embedding.loading import load_file, load_folder, room_for
from neembed.embedding.word2vec import read_word2vec
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.io.sources import Source, open_bytes
from neembed.io.suffixes import suffix_of
from neembed.runtime import Runtime, choose_runtime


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
    With `gather=False` the vectors go to the workers of `client`, which is a Dask client, "auto" for the
    current one, or None. Without a client they come to this process.
    `unicode_errors` is for a word2vec id that is not UTF-8, and means what `errors` does in `bytes.decode`.
    """
    place = Folder(path, storage_options)
    if format not in (None, "word2vec", "word2vec-binary"):
        raise InputError(f'format must be "word2vec" or "word2vec-binary", or None for Parquet, but it is {format!r}.')
    checks.choice("unicode_errors", unicode_errors, ("strict", "backslashreplace", "replace", "ignore"))
    (gather,) = checks.flags(gather=gather)
    runtime = choose_runtime(None if gather else client)
    try:
        if format is None:
            return embedding_of(_read_parquet(place, runtime))
        whole = _read_word2vec(place, format, unicode_errors)  # these formats cannot be read in parts
        return whole if gather else embedding_of(_handed_to(runtime, whole))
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


def _is_folder(place: Folder) -> bool:
    with place.connect() as filesystem:
        return filesystem.info(place.root)["type"] == "directory"


def _read_parquet(place: Folder, runtime: Runtime) -> Contents:
    if _is_folder(place):
        return load_folder(place, runtime)
    if suffix_of(place.root) != ".parquet":
        raise InputError(
            'The name does not end in .parquet. For a word2vec file, give the format (--format): "word2vec" or '
            '"word2vec-binary".'
        )
    return load_file(place, runtime)


def _read_word2vec(place: Folder, format: str, unicode_errors: str) -> Embedding:
    if _is_folder(place):
        raise InputError("This is a folder. Give the path of one file, or no format.")
    with place.connect() as filesystem, open_bytes(Source(filesystem, place.root, "The file")) as opened:
        return Embedding(*read_word2vec(opened.stream, unicode_errors, binary=format == "word2vec-binary"))


def _handed_to(runtime: Runtime, whole: Embedding) -> Contents:
    table, blocks = room_for(runtime, block_members(None, len(whole), whole.dim), whole.dim)
    with closing_on_error(table):
        table.select(np.arange(len(whole))).put(whole.vectors, whole.trained)
    return Contents(contents_of(whole).nodes, table, blocks)
