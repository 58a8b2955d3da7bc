"""The text and binary formats of word2vec: a line `COUNT DIM`, then each id with its numbers."""

import io
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.base.pieces import runs
from neembed.embedding.rows import empty_vectors, id_order
from neembed.table import Table

_ROOM_FOR_TEXT = 16  # times the memory of the numbers themselves
_PIECE_BYTES = 2**20
_LONGEST_HEADER = 200
_WHITE_SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"  # what str.split() splits at, as many readers of the format do
_IF_BINARY = 'If the file is binary, use format="word2vec-binary".'
_IF_CUT = 'If word2vec cut the id inside a character, call read_embedding with unicode_errors="backslashreplace".'
_UNDECODED = re.compile("[\udc80-\udcff]")
_IF_TEXT = 'If the file is text, use format="word2vec".'


def write_word2vec(file: BinaryIO, ids: pa.Array, table: Table, *, binary: bool) -> None:
    """Untrained rows are left out, since the formats could not mark them."""
    ids, positions = ids.filter(table.trained), np.flatnonzero(table.trained)
    _require_no_white_space(ids)
    file.write(f"{len(ids)} {table.dim}\n".encode())
    for run in runs(len(ids), _ROOM_FOR_TEXT * table.dim):
        vectors = table.take(positions[run])
        numbers = map(bytes, vectors.astype("<f4", copy=False)) if binary else _spelled(vectors)
        names = ids[run].cast(pa.large_string()).cast(pa.large_binary()).to_pylist()
        file.write(b"".join(b"%b %b\n" % line for line in zip(names, numbers, strict=True)))


def _require_no_white_space(ids: pa.Array) -> None:
    if ids.type != pa.int64() and len(spaced := ids.filter(pc.match_substring_regex(ids, _WHITE_SPACE))):
        raise InputError(
            f"The word2vec format cannot hold an id with white space, such as {spaced[0].as_py()!r}"
            f" ({len(spaced):,} in all). Use to_parquet, or rename those ids."
        )


def _spelled(vectors: np.ndarray) -> list[bytes]:
    """Each row as text, in the fewest digits that give the same float32 back."""
    numbers = pa.array(vectors.reshape(-1))
    words = numbers.cast(pa.string())
    # NumPy and gensim parse to float64 first, and rounding twice turns 7.038531e-26 into its neighbour.
    misread = pc.not_equal(words.cast(pa.float64()).cast(pa.float32()), numbers)
    if misread.true_count:
        words = pc.replace_with_mask(words, misread, numbers.filter(misread).cast(pa.float64()).cast(pa.string()))
    lines = pa.FixedSizeListArray.from_arrays(words, vectors.shape[1]).cast(pa.list_(pa.string()))
    return pc.binary_join(lines, " ").cast(pa.binary()).to_pylist()


def read_word2vec(file: BinaryIO, unicode_errors: str, *, binary: bool) -> tuple[pa.Array, np.ndarray]:
    """The ids in order, and their vectors, which are sorted without a second copy."""
    names, vectors = (_read_binary if binary else _read_text)(file, unicode_errors)
    ids = as_ids(pa.chunked_array(names, pa.large_string()), what="the vectors' ids")
    if (order := id_order(ids)) is None:
        return ids, vectors
    for column in range(0, vectors.shape[1], 16):  # a cache line of each row at a time
        strip = vectors[:, column : column + 16]
        strip[:] = strip[order]
    return ids.take(order), vectors


def _read_text(file: BinaryIO, unicode_errors: str) -> tuple[list[pa.Array], np.ndarray]:
    with io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape") as text:
        header, header_line = text.readline(_LONGEST_HEADER), 1
        while header.isspace():
            header, header_line = text.readline(_LONGEST_HEADER), header_line + 1
        count, dim = _parse_header(header, header_line)
        names, vectors = [], empty_vectors(count, dim)
        done = 0
        for line_numbers, fields in _split_lines(text, header_line + 1, unicode_errors):
            piece_names, piece_vectors = _parse_lines(line_numbers, fields, dim)
            if done + len(fields) > count:
                raise InputError(
                    f"Line {line_numbers[count - done]} is one more than the {count:,} vectors that the header"
                    " announces. Correct the count in the header."
                )
            names.append(piece_names)
            vectors[done : done + len(fields)] = piece_vectors
            done += len(fields)
    if done < count:
        raise InputError(f"{_cut_short(done, count)} Copy the file again, or correct the count in the header.")
    return names, vectors


def _parse_header(line: str, line_number: int) -> tuple[int, int]:
    if not line:
        raise InputError("The file is empty. Export the vectors again.")
    if _UNDECODED.search(line):
        raise InputError(f"Line {line_number} is not UTF-8 text. Save the file as UTF-8. {_IF_BINARY}")
    match = re.fullmatch(r"\s*([0-9]{1,15})\s+0*([1-9][0-9]{0,8})\s*", line)
    if match is None:
        raise InputError(
            f"Line {line_number} must give the number of vectors and their width, such as '1000 128', but it starts"
            f" {line.strip()[:40]!r}. Put such a line first: GloVe files, for one, lack it."
        )
    _require_end(line, line_number)
    return int(match[1]), int(match[2])


def _require_end(line: str, line_number: int) -> None:
    """Nothing else tells 0.12 from the start of 0.125."""
    if line.strip() and not line.endswith("\n"):
        raise InputError(
            f"Line {line_number} has no end, so the file seems to be cut short. Copy it again or, if it is whole, add a"
            " line break."
        )


def _mended(line: str, line_number: int, unicode_errors: str) -> str:
    if line.isascii() or not _UNDECODED.search(line):
        return line
    is_in_id = not _UNDECODED.search(line.lstrip(" ").partition(" ")[2])
    if unicode_errors == "strict" or not is_in_id:
        way_out = _IF_CUT if is_in_id else _IF_BINARY
        raise InputError(f"Line {line_number} is not UTF-8 text. Save the file as UTF-8. {way_out}")
    return line.encode(errors="surrogateescape").decode(errors=unicode_errors)


def _split_lines(
    text: io.TextIOWrapper, first_line: int, unicode_errors: str
) -> Iterator[tuple[np.ndarray, pa.ListArray]]:
    """Batches of the lines that are not blank: their numbers, and their fields."""
    while lines := text.readlines(_PIECE_BYTES):
        lines = [_mended(line, number, unicode_errors) for number, line in enumerate(lines, first_line)]
        _require_end(lines[-1], first_line + len(lines) - 1)
        # ASCII white space only: fastText's published words include no-break spaces.
        trimmed = pc.ascii_trim_whitespace(pa.array(lines, pa.large_string()))
        filled = np.flatnonzero(pc.binary_length(trimmed).to_numpy())
        yield first_line + filled, pc.ascii_split_whitespace(trimmed.take(filled))
        first_line += len(lines)


def _parse_lines(line_numbers: np.ndarray, fields: pa.ListArray, dim: int) -> tuple[pa.Array, np.ndarray]:
    widths = pc.list_value_length(fields).to_numpy() - 1
    if len(wrong := np.flatnonzero(widths != dim)):
        raise InputError(
            f"Line {line_numbers[wrong[0]]} has {widths[wrong[0]]} values after its id"
            f" {fields[wrong[0]][0].as_py()[:40]!r}, but the header announces {dim}. Separate values with spaces, keep"
            f" spaces out of ids, and check that the file is whole. {_IF_BINARY}"
        )
    words = pc.list_slice(fields, 1).flatten()
    numbers = _finite_numbers(words)
    if numbers is None:
        position = _first_bad_number(words)
        raise InputError(
            f"Line {line_numbers[position // dim]} has {words[position].as_py()[:40]!r} where a finite float32 should"
            " be. Write numbers such as -0.25 or 1e-3, with a decimal point."
        )
    return pc.list_element(fields, 0), numbers.reshape(-1, dim)


def _finite_numbers(words: pa.Array) -> np.ndarray | None:
    try:
        numbers = words.cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _first_bad_number(words: pa.Array) -> int:
    """Found by bisection, as Arrow's error does not give the position."""
    return bisect_left(range(len(words)), True, key=lambda last: _finite_numbers(words[: last + 1]) is None)


def _read_binary(file: BinaryIO, unicode_errors: str) -> tuple[list[pa.Array], np.ndarray]:
    count, dim = _parse_header(file.readline(_LONGEST_HEADER).decode("utf-8-sig", "surrogateescape"), 1)
    names, vectors = [], empty_vectors(count, dim)
    done, unread, has_ends = 0, b"", False
    while done < count and (more := file.read(max(_PIECE_BYTES, len(unread)))):
        piece_names, numbers, unread = _split_records(unread + more, 4 * dim, count - done)
        if done == 0 and re.fullmatch(rb"[-+.,0-9eE\s]+", numbers):
            raise InputError(f"The vectors are written out in digits. {_IF_TEXT}")
        if piece_names:  # word2vec ends each record with a newline, and gensim does not
            has_ends = piece_names[-1].startswith(b"\n")
        names.append(_decoded([name.lstrip(b"\n") for name in piece_names], done, unicode_errors))
        vectors[done : done + len(piece_names)] = np.frombuffer(numbers, "<f4").reshape(-1, dim)
        done += len(piece_names)
    if done < count:
        raise InputError(f"{_cut_short(done, count)} Copy the file again. {_IF_TEXT}")
    rest = unread + file.read(_PIECE_BYTES)
    if has_ends and not rest:
        raise InputError("The file is cut short: its last vector lacks the line break of the others. Copy it again.")
    if rest.strip():
        raise InputError(
            f"The file goes on after the {count:,} vectors that its header announces. Correct the header. {_IF_TEXT}"
        )
    return names, vectors


def _split_records(data: bytes, vector_bytes: int, limit: int) -> tuple[list[bytes], bytes, bytes]:
    """The ids and joined vectors of up to `limit` whole records, and the bytes that remain."""
    names: list[bytes] = []
    numbers, start = [], 0
    while len(names) < limit and 0 <= (space := data.find(b" ", start)) < len(data) - vector_bytes:
        names.append(data[start:space])
        start = space + 1 + vector_bytes
        numbers.append(data[space + 1 : start])
    return names, b"".join(numbers), data[start:]


def _decoded(names: list[bytes], done: int, unicode_errors: str) -> pa.Array:
    try:
        return pa.array([name.decode(errors=unicode_errors) for name in names], pa.large_string())
    except UnicodeDecodeError as error:
        raise InputError(
            f"The id of vector {done + names.index(error.object) + 1:,}, {error.object[:40]!r}, is not UTF-8 text."
            f" Check the width in the header. {_IF_CUT}"
        ) from error


def _cut_short(done: int, count: int) -> str:
    return f"The file is cut short: it holds {done:,} of the {count:,} vectors that its header announces."
