"""Parse tidy blocks of delimited text with Arrow."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neembed.graph.options import SPACES


def parse_tidy(text: str, sep: str, width: int, wanted: Sequence[int], *, integers: bool) -> list[pa.Array] | None:
    """The wanted columns, or None unless each line is empty or a plainly quoted row of `width` fields.

    They are strings. With `integers`, the first two are int64 if it is quick to see that they hold plain ones.
    """
    if '"' in text and (sep == SPACES or not _has_plain_quotes(text, sep)):
        return None
    spare = 0  # empty fields after the last column, as spreadsheets leave them
    if sep != SPACES and (first := text[: text.find("\n")]).endswith(sep) and '"' not in first:
        spare = max(first.count(sep) + 1 - width, 0)
    data = _single_spaces(text.encode()) if sep == SPACES else text.encode()
    kinds = dict.fromkeys([*wanted, *range(width, width + spare)], pa.string())
    columns = None
    if integers and not _may_hide_spellings(data):
        columns = _parse(data, sep, width + spare, kinds | dict.fromkeys(wanted[:2], pa.int64()))
    columns = columns or _parse(data, sep, width + spare, kinds)
    if columns is None or any(pc.max(pc.binary_length(column)).as_py() for column in columns[len(wanted) :]):
        return None
    return columns[: len(wanted)]


def _parse(data: bytes, sep: str, width: int, kinds: dict[int, pa.DataType]) -> list[pa.Array] | None:
    types = {str(position): kind for position, kind in kinds.items()}
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _may_hide_spellings(data: bytes) -> bool:
    """Whether there is anything like 007, 0x1F, -0 or +7, which would not come back from an integer."""
    codes = np.frombuffer(b"\n" + data, np.uint8)
    is_digit = codes - np.uint8(ord("0")) < 10
    before, after = codes[:-2], codes[2:]
    starts_with_zero = (codes[1:-1] == ord("0")) & ~is_digit[:-2] & (before != ord("."))
    is_odd = is_digit[2:] | (after | np.uint8(32) == ord("x")) | (before == ord("-"))
    return b"+" in data or bool(np.any(starts_with_zero & is_odd))


def _has_plain_quotes(text: str, sep: str) -> bool:
    """Arrow would drop stray quotes, or let one swallow the lines below it, without a word."""
    mark = re.escape(sep) if sep.isprintable() else f"\\x{ord(sep):02x}"
    pattern = rf'\A(("([^"\n]|"")*"|[^"\n{mark}]*)[{mark}\n])*\z'
    return bool(pc.match_substring_regex(pa.array([text]), pattern)[0].as_py())


def _single_spaces(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    is_gap = np.frombuffer(data, np.uint8) <= ord(" ")
    if not (np.any(is_gap[:1]) or np.any(is_gap[:-1] & is_gap[1:])):
        return data
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
