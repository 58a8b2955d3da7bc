"""Parse tidy blocks of delimited text with Arrow, several at a time."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neembed.graph.formats.lines import Block
from neembed.graph.options import SPACES

Result = TypeVar("Result")
_MOST_THREADS = 4  # more would only wait for the one that decodes


def parse_ahead(blocks: Iterable[Block], parse: Callable[[Block], Result]) -> Iterator[tuple[Block, Result]]:
    """Each block with its result, in order, while the next few are parsed on other threads."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    pending: deque[tuple[Block, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            pending.append((block, pool.submit(parse, block)))
            if len(pending) > 2 * threads:
                ready, result = pending.popleft()
                yield ready, result.result()
        for ready, result in pending:
            yield ready, result.result()


def parse_tidy(text: str, sep: str, width: int, wanted: Sequence[int]) -> list[pa.Array] | None:
    """The wanted columns as strings, or None unless each line is empty or a plainly quoted row of `width` fields."""
    if '"' in text and (sep == SPACES or not _has_plain_quotes(text, sep)):
        return None
    if sep == SPACES:
        text = _single_spaces(text)
    spare = 0  # empty fields after the last column, as spreadsheets leave them
    if sep != SPACES and (first := text[: text.find("\n")]).endswith(sep) and '"' not in first:
        spare = max(first.count(sep) + 1 - width, 0)
    names = [str(position) for position in range(width + spare)]
    included = [names[position] for position in wanted] + names[width:]
    data = text.encode()
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(
                column_types=dict.fromkeys(included, pa.string()), include_columns=included, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    if any(pc.max(pc.binary_length(column)).as_py() for column in columns[len(wanted) :]):
        return None
    return columns[: len(wanted)]


def _has_plain_quotes(text: str, sep: str) -> bool:
    """Arrow would drop stray quotes, or let one swallow the lines below it, without a word."""
    mark = re.escape(sep) if sep.isprintable() else f"\\x{ord(sep):02x}"
    pattern = rf'\A(("([^"\n]|"")*"|[^"\n{mark}]*)[{mark}\n])*\z'
    return bool(pc.match_substring_regex(pa.array([text]), pattern)[0].as_py())


def _single_spaces(text: str) -> str:
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
