"""Text in blocks of whole lines, and lines of any length as rows of cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, TextIO

import numpy as np

from neembed.base.errors import InputError
from neembed.base.options import SPACES
from neembed.schema.text import Row

MAX_LINE = 1 << 20
BLOCK_SIZE = MAX_LINE  # no larger, so that only a block's last line can be too long

_COMMENTS = re.compile(r"(?:[^\S\n]*+(?:(?:[#%]|c ).*+|c)?+\n)*+")
_QUOTED = r'"(?:[^"]++|"")*+"'


class TextBlock(NamedTuple):
    text: str  # ends with a newline
    line: int  # of its start, from 1

    def from_line(self, line: int) -> "TextBlock":
        return TextBlock(self.text.split("\n", line - self.line)[-1], line)


class Text:
    """A file that is read once. `head` reaches past any leading comments, and is enough to judge it by."""

    def __init__(self, file: TextIO, name: str) -> None:
        self.name, self.max_line, self._file = name, MAX_LINE, file
        pieces = [file.read(BLOCK_SIZE)]
        while pieces[-1] and _COMMENTS.fullmatch(pieces[-1][pieces[-1].find("\n") + 1 : pieces[-1].rfind("\n") + 1]):
            pieces.append(file.read(BLOCK_SIZE) if "\n" in pieces[-1] else "")
        self._start = "".join([*pieces, file.read(BLOCK_SIZE // 16)]).replace("\ufeff", "")
        self.head = self._start if len(self._start) < BLOCK_SIZE else self._start[: self._start.rfind("\n") + 1 or None]

    def whole(self) -> str:
        return self._start + self._file.read()

    def blocks(self) -> Iterator[TextBlock]:
        # Once it has freed one large buffer, glibc reuses the memory of blocks. Until then it maps new pages for each.
        np.empty(16 * BLOCK_SIZE, np.uint8)
        line = 1
        for start in filter(None, chain([self._start], iter(lambda: self._file.read(BLOCK_SIZE), ""))):
            text = self._completed(start)
            lines = int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))  # str.count is slower
            if len(text) - text.rfind("\n", 0, len(start) - 1) > self.max_line + 2 and (long := self._long_line(text)):
                raise InputError(
                    f"{self.name}, line {line + long - 1}: the line is over the limit of {self.max_line >> 20} MB. "
                    "Check that the file has line breaks, or name its format with format=."
                )
            if (zero := text.find("\0")) >= 0:
                line += text.count("\n", 0, zero)
                raise InputError(
                    f"{self.name}, line {line}: the file holds zero bytes, so it is damaged. Copy it again."
                )
            yield TextBlock(text.replace("\ufeff", ""), line)  # files that were joined keep their byte-order marks
            line += lines

    def _completed(self, start: str) -> str:
        """Up to the end of a line that is not inside quotes."""
        pieces = [start, "" if start.endswith("\n") else self._file.readline(self.max_line + 1)]
        quotes, room = sum(piece.count('"') for piece in pieces if '"' in piece), MAX_LINE
        while quotes % 2 and room > 0 and (line := self._file.readline(self.max_line + 1)):
            pieces.append(line)
            quotes, room = quotes + line.count('"'), room - len(line)
        return text if (text := "".join(pieces)).endswith("\n") else text + "\n"

    def _long_line(self, text: str) -> int:
        return next((at for at, line in enumerate(text.split("\n"), 1) if len(line) > self.max_line), 0)


def with_one_mark(text: str, sep: str) -> tuple[str, str]:
    """The text with a single character between its cells, and that character."""
    if sep != SPACES:
        return (text.replace(sep, "\x1f"), "\x1f") if sep == "::" else (text, sep)
    if '"' in text:
        text = re.sub(r'((?<!\S)"(?:[^"\n]|"")*+")|[ \t]+', lambda match: match[1] or " ", text)
    elif np.any((gaps := np.frombuffer((text := text.replace("\t", " ")).encode(), np.uint8) <= 32)[1:] & gaps[:-1]):
        while "  " in text:
            text = text.replace("  ", " ")
    else:
        return text.lstrip(" "), sep
    return text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" "), sep


def split_rows(block: TextBlock, sep: str, name: str | None = None) -> Iterator[Row]:
    """Those that hold something, with their cells stripped. With the file's `name`, an open quote is an error."""
    text, mark = with_one_mark(block.text, sep)

    def mended(match: re.Match[str]) -> str:
        """Most programs that write tabs take a quote as any other character, and so do comments."""
        is_comment = text[text.rfind("\n", 0, match.start()) + 1] in "#%"
        if match[2] and name and not is_comment and sep != "\t":
            raise InputError(
                f"{name}, line {block.line + text.count(chr(10), 0, match.start())}: a quote is not closed where its "
                'field ends. Close it, and write a quote inside a quoted field as "".'
            )
        return match[1] or '"{}"'.format(match[2].replace('"', '""'))

    if '"' in text:
        ends = f"{re.escape(mark)}\n"
        text = re.sub(rf'(?<![^{ends}]) *+(?:({_QUOTED}) *(?=[{ends}])|("[^{ends}]*))', mended, text)
    if csv.field_size_limit() < MAX_LINE:
        csv.field_size_limit(MAX_LINE)  # the module has no limit per reader
    lines, done = [f"{line}\n" for line in text.split("\n")[:-1]], 0
    for cells in (reader := csv.reader(lines, delimiter=mark)):
        cells, is_marked = (
            [it if "\n" in it else it.strip() for it in cells],
            lines[done].lstrip().startswith(("#", "%", "```")),
        )
        if sep == SPACES and not is_marked and "#" in cells[2:]:
            del cells[cells.index("#", 2) :]
        if any(cells):
            width = len(cells) if cells[-1] else max(at for at, cell in enumerate(cells, 1) if cell)
            yield Row(block.line + done, cells, width, is_marked, sep == SPACES)
        done = reader.line_num
