"""Open files, globs, folders and fsspec URLs as bytes or text, unpacking gzip, bzip2, xz, zstd and zip.

    for source in find_sources(path, storage_options):
        with open_text(source, encoding) as text:
            for line in text:
                ...

Whatever goes wrong with a file, on opening or inside the `with` block, becomes an `InputError` that names it.
A `Source` pickles, so a Dask task can open it. Lines end in "\\n", however the file ends them.
"""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from neembed.base.errors import InputError
from neembed.io.credentials import credentials_hidden, public_name, redacted
from neembed.io.outputs import locate

_PEEK = 1 << 16
_PACKED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip)$", re.IGNORECASE)
_HIDDEN = re.compile(r"\.|_[^=]*$")  # as in Spark, for which `_year=2024` is a partition
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOT_TEXT = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*": "a picture. Pass the file that holds the data",
    rb"%PDF-": "a PDF document. Pass the file that holds the data",
    rb"\xd0\xcf\x11\xe0": "an Office document. Save it as CSV",
    rb".{257}ustar[\x00 ]": "a tar archive. Unpack it, and pass the file that holds the data",
    rb"PAR1[\x00-\x1f]": "a Parquet file, not text. Read it as Parquet",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
}


class Source(NamedTuple):
    filesystem: Any
    path: str
    name: str  # as errors show it
    folders: tuple[str, ...] = ()  # between the file and the folder that the caller named, or a glob's fixed start

    def partition_columns(self) -> dict[str, str | None]:
        """Those that a partitioned table keeps in its paths, as in `year=2024/part-0.parquet`."""
        pairs = (folder.split("=", 1) for folder in self.folders if "=" in folder)
        return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


class Opened(NamedTuple):
    stream: io.BufferedReader
    suffix: str  # of the file inside any compression, in lower case

    @property
    def is_parquet(self) -> bool:
        return self.suffix == ".parquet" or re.match(rb"PAR1[\x00-\x1f]", self.stream.peek(5)) is not None


def find_sources(path: str | os.PathLike[str], storage_options: dict[str, Any] | None = None) -> list[Source]:
    """The files that `path` stands for, in order. Names that start with `_` or `.` count only if it spells that out."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"Expected the path or URL of a file, not {public_name(repr(path)):.60}.")
    given = os.fspath(path)
    name = public_name(given)
    filesystem, root = locate(given, storage_options)
    try:
        filesystem.invalidate_cache()  # a folder may have gained a part since this process listed it
        is_web = "http" in filesystem.protocol  # where any page passes for a folder, and `?` starts a query
        if is_web or (filesystem.exists(root) and not filesystem.isdir(root)):
            return [Source(filesystem, root, name)]
        start, pattern = _split_glob(filesystem, root)
        named = [part for part in pattern if re.match(r"\[?[._]", part)]
        sources = []
        for file in _files(filesystem, start, pattern):
            parts = file[len(start) :].strip("/").split("/")
            if all(any(fnmatchcase(part, it) for it in named) for part in filter(_HIDDEN.match, parts)):
                sources.append(Source(filesystem, file, public_name(file), tuple(parts[:-1])))
        if not sources and not pattern:
            filesystem.info(root)  # says why: missing, or forbidden
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except Exception as error:  # each file system has errors of its own
        cause = redacted(error, given, storage_options)
        raise InputError(f"Can't open {name}: {cause}. Check the path and storage_options.") from None
    if not sources:
        problem = f"{name} {'matches' if pattern else 'is a folder with'} no files"
        raise InputError(f"{problem}. Check the path. Names that start with _ or . count only if it has that mark.")
    return sources


def _split_glob(filesystem: Any, path: str) -> tuple[str, list[str]]:
    """The fixed start of a path, and the parts of the pattern after it. A name that exists, as `run[1]`, is fixed."""
    parts = path.split("/")
    for at, part in enumerate(parts):
        if glob.has_magic(part) and not filesystem.exists("/".join(parts[: at + 1])):
            return "".join(f"{part}/" for part in parts[:at]), parts[at:]
    return path, []


def _files(filesystem: Any, start: str, pattern: list[str]) -> list[str]:
    """Each once, hidden or not. A folder stands for all the files below it."""
    matches = sorted(filesystem.glob(glob.escape(start) + "/".join(pattern))) if pattern else [start]
    found = (sorted(filesystem.find(it)) if filesystem.isdir(it) else [it] * bool(pattern) for it in matches)
    return list(dict.fromkeys(file for files in found for file in files))


@contextmanager
def open_bytes(source: Source) -> Iterator[Opened]:
    """The file's bytes, unpacked. Compression is known by a file's first bytes, as downloads often lose a suffix."""
    try:
        with credentials_hidden(source.path, source.filesystem.storage_options), ExitStack() as stack:
            stream = stack.enter_context(io.BufferedReader(_open_raw(source), _PEEK))
            unpacked, inner_name = _unpack(stream, source, stack)
            if unpacked is not stream:
                stream = stack.enter_context(io.BufferedReader(unpacked, _PEEK))
            yield Opened(stream, os.path.splitext(_PACKED_SUFFIX.sub("", inner_name))[1].lower())
    except FileNotFoundError:
        raise InputError(f"{source.name} does not exist. Check the path.") from None
    except PermissionError:
        raise InputError(f"{source.name} may not be read. Check its permissions.") from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{source.name} is cut short or damaged ({error}). Download or copy it again.") from error


@contextmanager
def decode(stream: io.BufferedReader, name: str, encoding: str) -> Iterator[io.TextIOWrapper]:
    start = stream.peek(_PEEK)[:_PEEK]
    for pattern, what in _NOT_TEXT.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{name} is {what}.")
    try:
        text = io.TextIOWrapper(stream, encoding=encoding)
    except (LookupError, TypeError):
        raise InputError(f"encoding={encoding!r} is not known. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
    way_out = "If it is text, name its encoding, as in encoding='cp1252' or encoding='utf-16'."
    try:
        if "\0" in start.decode(encoding, "ignore"):
            raise InputError(f"{name} is not {encoding} text: it holds zero bytes. {way_out}")
        yield text
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text ({getattr(error, 'reason', error)}). {way_out}") from None
    finally:
        text.close()


@contextmanager
def open_text(source: Source, encoding: str = "utf-8-sig") -> Iterator[io.TextIOWrapper]:
    with open_bytes(source) as opened, decode(opened.stream, source.name, encoding) as text:
        yield text


def _open_raw(source: Source) -> Any:
    try:
        if "local" in source.filesystem.protocol:
            return io.FileIO(source.path)  # unlike fsspec's, this reads pipes
        if "http" in source.filesystem.protocol:  # not every server can seek, as zip and Parquet must
            return io.BytesIO(source.filesystem.cat_file(source.path))
        return source.filesystem.open(source.path, "rb")
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # each file system has errors of its own
        raise InputError(f"Can't open {source.name}: {error}. Check the path and storage_options.") from error


def _unpack(stream: io.BufferedReader, source: Source, stack: ExitStack) -> tuple[Any, str]:
    start = stream.peek(10)
    name = source.path.partition("?")[0]
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream), name
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", start):
        return bz2.BZ2File(stream), name
    if start.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(stream), name
    if start.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        return pa.CompressedInputStream(stream, "zstd"), name
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        member = _only_member(archive, source.name)
        try:
            return archive.open(member), member
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"Can't unpack {source.name}: {error}. Unpack it first.") from None
    return stream, name


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    members = archive.namelist()
    if "[Content_Types].xml" in members or "content.xml" in members:
        raise InputError(f"{name} is a spreadsheet or an Office document. Save it as CSV.")
    members = [member for member in members if not re.search(r"(?i)(^|/)(\.|__MACOSX|readme|licen[cs]e)|/$", member)]
    if len(members) != 1:
        choice = f"Choose one, as in 'zip://{members[0]}::{name}'." if members else "Check the download."
        raise InputError(f"{name} holds {len(members)} data files {members[:10]}, not one. {choice}")
    return members[0]
