"""Text in blocks of whole lines, and lines as records of fields."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, TextIO

import numpy as np

from neembed.base.errors import InputError
from neembed.graph.options import SPACES
from neembed.graph.records import COMMENT_MARKS, Record

MAX_LINE = 1 << 20
BLOCK_SIZE = MAX_LINE  # no larger, so that only a block's last line can be too long

_PREAMBLE = re.compile(r"(?:[^\S\n]*+(?:[#%].*+)?+\n)*+")


class TextBlock(NamedTuple):
    text: str  # ends with a newline
    line: int  # of its start, from 1

    def from_line(self, line: int) -> "TextBlock":
        return TextBlock(self.text.split("\n", line - self.line)[-1], line)


def read_blocks(text: TextIO, name: str, max_line: int = MAX_LINE) -> Iterator[TextBlock]:
    # Once it has freed one large buffer, glibc reuses the memory of blocks. Until then it maps fresh pages for each.
    np.empty(16 * BLOCK_SIZE, np.uint8)
    line = 1
    while start := text.read(BLOCK_SIZE):
        block = start if start.endswith("\n") else start + text.readline(max_line + 1)
        block += "" if block.endswith("\n") else "\n"
        lines = int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == ord("\n")))  # str.count is far slower
        if len(block) - block.rfind("\n", 0, -1) - 2 > max_line:
            raise InputError(
                f"{name}, line {line + lines - 1}: the line is over the limit of {max_line >> 20} MB. "
                "Check that the file has line breaks, or name its format with format=."
            )
        if (zero := block.find("\0")) >= 0:
            line += block.count("\n", 0, zero)
            raise InputError(f"{name}, line {line}: the file holds zero bytes, so it is damaged. Copy it again.")
        yield TextBlock(block.replace("\ufeff", ""), line)  # files that were joined keep their byte-order marks
        line += lines


def split_preamble(blocks: Iterator[TextBlock]) -> tuple[list[str], TextBlock]:
    """The first and last comments above the first other line, and enough text from that line on to judge a file by."""
    comments: list[str] = []
    for block in blocks:
        preamble = match[0] if (match := _PREAMBLE.match(block.text)) else ""
        comments += [line.strip() for line in preamble.split("\n") if line.strip(" \t#%-=*~")]  # rules say nothing
        del comments[1:-1]
        if len(preamble) < len(block.text):
            more = next(blocks, TextBlock("", 0)).text
            return comments, TextBlock(block.text[len(preamble) :] + more, block.line + preamble.count("\n"))
    return comments, TextBlock("", 1)


def split_records(block: TextBlock, sep: str, *, more_follows: bool = False) -> Iterator[Record]:
    """The records that are not empty. If `more_follows`, stop at one whose quote may close in the next block."""
    lines = block.text.split("\n")[:-1]
    resume = 0
    for index, line in enumerate(lines):
        if index < resume:
            continue
        if '"' in line:
            fields, used = _unquote(lines, index, sep)
            if not used and more_follows and sum(map(len, lines[index:])) <= MAX_LINE:
                yield Record(block.line + index, [], unclosed=True)
                return
            if fields is None and (sep == "\t" or line.lstrip().startswith(COMMENT_MARKS)):
                fields = _split(line, sep)  # most programs that write tabs take a quote as any other character
            if fields is None:
                yield Record(block.line + index, [])
                continue
            resume = index + used
        else:
            fields = _split(line, sep)
        fields = [field if "\n" in field else field.strip() for field in fields]
        if any(fields):
            yield Record(block.line + index, fields)


def bad_quotes(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: a quote is not closed where its field ends. "
        'Close it, and write a quote inside a quoted field as "".'
    )


def _split(line: str, sep: str) -> list[str]:
    # Not str.split(), which would also cut a name at a no-break space.
    return [field for field in line.replace("\t", " ").split(" ") if field] if sep == SPACES else line.split(sep)


def _unquote(lines: list[str], index: int, sep: str) -> tuple[list[str] | None, int]:
    """The fields of the record at `index`, or None, and the lines it takes: 0 if its quote never closes."""
    if csv.field_size_limit() < MAX_LINE:
        csv.field_size_limit(MAX_LINE)  # the module has no limit per reader
    if sep == SPACES:
        attempts = [[lines[index].replace("\t", " ").strip(" ")]]
    else:
        attempts = [[lines[index]], [re.sub(rf'" +(?={re.escape(sep)}|$)', '"', lines[index])]]
    for first in attempts:
        following = () if sep == SPACES else (lines[later] for later in range(index + 1, len(lines)))
        ended = (line + "\n" for line in chain(first, following))
        reader = csv.reader(ended, delimiter=sep, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            if sep != SPACES and "end of data" in str(error):
                return None, 0
    return None, 1
