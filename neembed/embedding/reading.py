"""Open a stored embedding, in whichever format."""

from typing import Any, BinaryIO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from neembed.embedding.embedding import Embedding
from neembed.embedding.parquet import read_parquet, require_parquet_name
from neembed.embedding.rows import Rows, sorted_in_place
from neembed.embedding.word2vec import read_word2vec_binary, read_word2vec_text
from neembed.errors import InputError
from neembed.outputs import FilePath, StorageOptions, locate

_WORD2VEC_READERS = {"word2vec": read_word2vec_text, "word2vec-binary": read_word2vec_binary}


def read_embedding(path: FilePath, *, format: str | None = None, storage_options: StorageOptions = None) -> Embedding:
    """Read a file from `Embedding.to_parquet`, or one with `format="word2vec"` or `"word2vec-binary"`.

    `path` may be an fsspec URL. A word2vec file may be compressed, if its name ends as in `.gz`.
    """
    filesystem, name = locate(path, storage_options)
    if format is None:
        require_parquet_name(path, 'For a word2vec file, give the format (--format): "word2vec" or "word2vec-binary".')
    elif format not in _WORD2VEC_READERS:
        raise InputError(f'format must be "word2vec" or "word2vec-binary", or None for Parquet, but it is {format!r}.')
    try:
        with filesystem.open(name, "rb") as file, compr[infer_compression(name)](file, mode="rb") as stream:
            rows, parameters = _read(stream, format)
        rows = sorted_in_place(rows)
        embedding = Embedding(rows.ids, rows.vectors, trained=rows.trained)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except FileNotFoundError as error:
        raise InputError(f"{path}: There is no such file. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path}: This is a folder. Give the path of one file.") from error
    except MemoryError:
        raise
    except Exception as error:  # each remote store and each decompressor has error classes of its own
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: The file cannot be read ({cause}). Check it, or copy it again.") from error
    embedding._parameters = parameters
    return embedding


def _read(file: BinaryIO, format: str | None) -> tuple[Rows, dict[str, Any]]:
    return read_parquet(file) if format is None else (_WORD2VEC_READERS[format](file), {})
