"""The quick ways through a block of delimited text. Each gives None for a block that needs more care."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neembed.graph.options import SPACES


def parse_tidy(text: str, sep: str, width: int, wanted: Sequence[int]) -> list[pa.Array] | None:
    """The wanted columns as strings, if each line is empty or a plainly quoted row of `width` fields."""
    if '"' in text and (sep == SPACES or not _has_plain_quotes(text, sep)):
        return None
    spare = 0  # empty fields after the last column, as spreadsheets leave them
    if sep != SPACES and (first := text[: text.find("\n")]).endswith(sep) and '"' not in first:
        spare = max(first.count(sep) + 1 - width, 0)
    names = [str(position) for position in range(width + spare)]
    types = dict.fromkeys([names[position] for position in wanted] + names[width:], pa.string())
    data = _encode(text, sep)
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    if any(pc.max(pc.binary_length(column)).as_py() for column in columns[len(wanted) :]):
        return None
    return columns[: len(wanted)]


def parse_integers(text: str, sep: str, width: int, source: int, target: int) -> list[pa.Array] | None:
    """Two columns as int64, if each line is an unquoted row of `width` fields, with plain digits in those two."""
    from neembed.kernels.integer_pairs import read_integer_pairs

    if '"' in text or sep.isdigit():
        return None
    data = np.frombuffer(_encode(text, sep), np.uint8)
    pairs = np.empty((2, np.count_nonzero(data == ord("\n"))), np.int64)
    return list(map(pa.array, pairs)) if read_integer_pairs(data, ord(sep), width, source, target, pairs) else None


def _has_plain_quotes(text: str, sep: str) -> bool:
    """Arrow would drop stray quotes, or let one swallow the lines below it, without a word."""
    mark = re.escape(sep) if sep.isprintable() else f"\\x{ord(sep):02x}"
    pattern = rf'\A(("([^"\n]|"")*"|[^"\n{mark}]*)[{mark}\n])*\z'
    return bool(pc.match_substring_regex(pa.array([text]), pattern)[0].as_py())


def _encode(text: str, sep: str) -> bytes:
    """UTF-8, with one space between fields where any run of spaces separates them."""
    if sep != SPACES:
        return text.encode()
    data = text.encode().replace(b"\t", b" ")
    is_gap = np.frombuffer(data, np.uint8) <= ord(" ")
    if not (np.any(is_gap[:1]) or np.any(is_gap[:-1] & is_gap[1:])):
        return data
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
