"""An output's suffix means its format, or is refused. One that names no format, as in `run.v2`, means nothing."""

import bz2
import gzip
import lzma
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import pyarrow as pa

from neembed.base.errors import InputError
from neembed.io.credentials import public_name
from neembed.io.outputs import FilePath, StorageOptions, whole_file

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_FORMATS = """
    parquet parq pq arrow feather ipc orc avro csv tsv psv txt json jsonl ndjson xml html yaml yml xls xlsx ods
    npy npz pkl pickle joblib h5 hdf hdf5 mat pt pth safetensors onnx zarr db sqlite duckdb bin vec emb kv
    gml graphml gexf mtx png svg pdf jpg jpeg gz bz2 xz zst zip gzip zstd lz4 lzma br sz snappy 7z rar tar tgz
"""
_OF_A_FILE = re.compile(r"\.[a-z][a-z\d]{0,2}[a-z]")  # whatever its format: .tab or .w2v, but not .v2, .5 or .final


def suffix_of(path: FilePath) -> str:
    """In lower case, with its dot."""
    return "".join(re.findall(r"\.\w+$", public_name(path))).lower()


def require_suffix(path: FilePath, what: str, *allowed: str) -> str:
    """The suffix, before any compression, which only a file that is not Parquet can have. "/" allows a folder."""
    suffix = suffix_of(path)
    if suffix in _COMPRESSIONS and "/" not in allowed:
        inner = suffix_of(public_name(path)[: -len(suffix)])
        suffix = suffix if inner == ".parquet" else inner
    if suffix not in allowed and (suffix[1:] in _FORMATS.split() or ("/" in allowed and _OF_A_FILE.fullmatch(suffix))):
        endings = " or ".join(allowed).replace("/", "/ (a folder)")
        raise InputError(f"{public_name(path)} ends in {suffix}, but it would be {what}. End its name in {endings}.")
    return suffix


def is_parquet_file(path: FilePath) -> bool:
    """Otherwise it names a folder of parts."""
    return require_suffix(path, "Parquet", ".parquet", "/") == ".parquet"


@contextmanager
def compressed_file(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """`whole_file`, compressed as its name says. It holds no time, so the same content gives the same bytes."""
    with whole_file(path, overwrite=overwrite, storage_options=storage_options) as file, ExitStack() as stack:
        stream: Any = file
        match suffix_of(path):
            case ".gz":
                stream = gzip.GzipFile("", "wb", fileobj=file, mtime=0)
            case ".bz2":
                stream = bz2.BZ2File(file, "wb")
            case ".xz":
                stream = lzma.LZMAFile(file, "wb")  # noqa: SIM115
            case ".zst":
                stream = pa.CompressedOutputStream(file, "zstd")
            case ".zip":
                member = zipfile.ZipInfo(posixpath.basename(public_name(path))[: -len(".zip")])
                member.compress_type = zipfile.ZIP_DEFLATED
                stream = stack.enter_context(zipfile.ZipFile(file, "w")).open(member, "w", force_zip64=True)
        yield stream if stream is file else stack.enter_context(stream)
