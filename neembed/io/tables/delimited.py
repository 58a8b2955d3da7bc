"""Delimited text. Arrow reads it a block at a time. A block with an odd row or a fault is gone through row by row."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neembed.base.ahead import map_ahead
from neembed.base.errors import InputError, advice
from neembed.base.ids import BadValue
from neembed.base.options import SPACES, Options
from neembed.base.pieces import counted
from neembed.io.tables import Convert, T
from neembed.io.tables.lines import Text, TextBlock, split_rows, with_one_mark
from neembed.schema.names import is_total
from neembed.schema.sample import SAMPLE_ROWS, Sample
from neembed.schema.text import Row, find_separator, find_top

_PREAMBLE = re.compile(r"(?:[^\S\n]*+(?:[#%](?!\w).*+)?+\n)*+")
_EXCEL_SEPARATOR = re.compile(r'"?sep=(.)"?\n')
_COMMENT = re.compile(r"#+( .*)?", re.DOTALL)
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?=[\s,;|])')
_LINES_SEEN = 200  # to find the separator
_CHARACTERS_SEEN = 2**18


class EmptyTable(InputError):
    """It may be one part of many."""


class DelimitedTable:
    fills_rows = True  # below a header, cells may be left off the end

    def __init__(self, text: Text, options: Options, names: list[str] | None = None, nodes: Container[str] = ()):
        """`names` are for a file without a header. A row with one of the `nodes` is no header and no comment."""
        self._name, self._blocks, self.skipped = text.name, text.blocks(), set[int]()
        self._first = next(self._blocks, TextBlock("", 1))
        self.sep, rows = _first_rows(self._first, options.sep, text.name)
        if all(row.is_marked and row.cells[0] not in nodes for row in rows):
            hint = "only comments. If lines that start with # are data, put a header above them"
            raise EmptyTable(f"{text.name} has {hint if self._first.text.strip() else 'no rows'}.")
        given = [*options.chosen.values(), *(options.types or ())]
        top = find_top(rows, text.name, False if names else options.header, given, nodes, options.format == "triples")
        self.top = top = top._replace(names=names, width=len(names)) if names else top
        # In files that were joined, the header comes again. But `u,v` alone may be an edge.
        self._header = top.header.cells if top.header and len("".join(top.names or ())) > top.width else None
        self._rows = [row for row in rows if row.line >= top.line]
        self.first_rows = list(filter(None, map(self._fitted, self._rows)))
        columns = [[row.cells[at] for row in self.first_rows] for at in range(top.width)]
        self.sample = Sample(text.name, top.names, columns, is_text=True)

    def batches(self, positions: Sequence[int], convert: Convert[T]) -> Iterator[T]:
        def read(block: TextBlock) -> list[T]:
            with suppress(BadValue, pa.ArrowInvalid):
                if columns := self._regular(block.text, positions):
                    return [convert(columns)]
            rows = list(filter(None, map(self._fitted, split_rows(block, self.sep, self._name))))
            try:
                return [convert([pa.array([row.cells[at] for row in rows]) for at in positions])] if rows else []
            except BadValue as error:
                row = rows[error.position]
                is_footer = " If it is a row of totals, remove it." * any(map(is_total, row.cells))
                raise InputError(f"{self._name}, line {row.line}: {error.problem}{is_footer}") from None

        blocks = chain([self._first.from_line(self.top.line)], self._blocks)
        return chain.from_iterable(map_ahead(read, blocks))

    def _regular(self, text: str, positions: Sequence[int]) -> list[pa.Array] | None:
        """The columns, if each line is empty or a plainly quoted row of the table's width."""
        text, mark = with_one_mark(text, self.sep)
        if ("#" in text and re.search(r"(?m)^#+[ \n]| # ", text)) or (
            '"' in text and not _has_plain_quotes(text, mark)
        ):
            return None
        names, data = list(map(str, range(self.top.width))), text.encode()
        types = {names[at]: pa.string() for at in positions}
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=mark),
            csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False),
        )
        if not len(table):
            return None
        columns = [_stripped(table[names[at]].chunk(0)) for at in positions]
        named = (self.top.names or [""] * len(names))[positions[0]] if self._header else ""
        is_empty = not np.diff(np.frombuffer(columns[0].buffers()[1], np.int32, len(table) + 1)).all()
        return None if is_empty or (named and named in text and pc.index(columns[0], named).as_py() >= 0) else columns

    def _fitted(self, row: Row) -> Row | None:
        """With a cell for each column. None for a comment, or for the header of a file that was joined on."""
        cells, width = row.cells, self.top.width
        fits = row.width <= width <= len(cells)
        is_comment = _COMMENT.fullmatch(cells[0]) and (self.sep == SPACES or cells[0].strip("#"))
        if (row.is_marked and (is_comment or not fits)) or cells == self._header:
            self.skipped.add(row.line)
            return None
        if fits:
            return row
        if 1 < row.width < width and self.top.names and self.sep != SPACES and self.fills_rows:
            return row._replace(cells=cells + [""] * width)  # a cell that matters will be reported as missing
        found = f"{counted(row.width, 'field')} ({self.sep.join(cells)[:80]!r})"
        raise InputError(f"{self._name}, line {row.line}: found {found}, not {width}. {self._way_out(row)}")

    def _way_out(self, row: Row) -> str:
        if is_total(row.cells[0]):
            return "If it is a row of totals, remove it."
        way_out = "Mend the line, put quotes around cells that hold the separator, or name that with sep=."
        if row.width == self.top.width + 1 and self.top.header:
            way_out += " If the first column holds row names, as R writes them, pass source=1, target=2."
        if self.top.names:
            return way_out
        lists = ("If each line lists a node's neighbours", {"format": "adjlist"})
        kinds = {cell for other in self._rows for cell in other.cells[1:2]}
        is_sif = kinds.isdisjoint(other.cells[0] for other in self._rows) and not any(map(str.isdecimal, kinds))
        sif = [(f"If {min(kinds)!r} is a kind of interaction", {"format": "sif"})] if is_sif and kinds else []
        return f"{way_out} {advice(*sif, lists)}"


def _first_rows(block: TextBlock, sep: str | None, name: str) -> tuple[str, list[Row]]:
    """The separator, and the rows from the last of the leading comments on."""
    preamble = block.text[: _PREAMBLE.match(block.text).end()]  # type: ignore[union-attr]
    comments = [line for line in preamble[-(2**16) :].split("\n") if line.strip(" \t#%=*~-")]  # rules say nothing
    text, line = block.from_line(1 + preamble.count("\n"))
    if declared := _EXCEL_SEPARATOR.match(text):
        sep, text, line = sep or declared[1], text[declared.end() :], line + 1
    if sep is None:
        some = "".join(f"{it}\n" for it in text.split("\n", _LINES_SEEN)[:-1])
        some = _QUOTED_CELL.sub(lambda match: re.sub(r"[\s,;|]", "_", match[0]), some)
        sep = find_separator(lambda sep: list(split_rows(TextBlock(some, line), sep)), name)
    rows = split_rows(TextBlock(text[: text.find("\n", _CHARACTERS_SEEN) + 1 or None], line), sep)
    return sep, [*split_rows(TextBlock("".join(comments[-1:]) + "\n", 0), sep), *islice(rows, SAMPLE_ROWS)]


def _stripped(cells: pa.Array) -> pa.Array:
    codes = np.frombuffer(cells.buffers()[2] or b"", np.int8)  # any but ASCII's are negative
    return pc.utf8_trim_whitespace(cells) if codes.min(initial=127) <= ord(" ") else cells


def _has_plain_quotes(text: str, mark: str) -> bool:
    """Arrow would drop stray quotes, or let one swallow the lines below it, without a word."""
    mark = f"\\x{ord(mark):02x}"
    return bool(
        pc.match_substring_regex(pa.array([text]), rf'\A(("([^"\n]|"")*"|[^"\n{mark}]*)[{mark}\n])*\z')[0].as_py()
    )
