"""Edge lists as delimited text: CSV and its kin, SNAP, KONECT, STRING, KGX and Gephi.

Tidy blocks are parsed in bulk. A block that is not tidy, or that holds a fault, is gone through record by record,
which gives the same edges and knows each one's line.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, plain_integers, to_numpy
from neembed.graph.builder import ROLES, Builder, counted
from neembed.graph.columns import Columns, choose_columns, is_matrix
from neembed.graph.evidence import clues
from neembed.graph.evidence.sample import Sample
from neembed.graph.heading import Heading
from neembed.graph.names import normal
from neembed.graph.options import SPACES
from neembed.graph.records import COMMENT_MARKS, Record, commonest
from neembed.graph.spellings import read_ids
from neembed.graph.threads import map_ahead
from neembed.graph.weights import WeightReader
from neembed.io.graphs.header import Top, find_top
from neembed.io.graphs.lines import TextBlock, bad_quotes, split_records
from neembed.io.graphs.matrix_text import read_text_matrix
from neembed.io.graphs.misfits import misfit
from neembed.io.graphs.separator import find_separator, sample_records
from neembed.io.graphs.tidy import parse_integers, parse_tidy

_KONECT = re.compile(r"%\s*(sym|asym|bip)(\s+[a-z]+)*")
_EXCEL_SEPARATOR = re.compile(r'"?sep=(.)"?\n')
_LINES_BEFORE_COMPILING = 3_000_000  # so that a short file does not wait for Numba
_GEPHI_TYPES = ("directed", "undirected", "mutual", "")


class _Rows(NamedTuple):
    sources: pa.Array
    targets: pa.Array
    others: list[pa.Array]  # the weights and Gephi's types, if any, still as text


def read_delimited(
    builder: Builder, comments: list[str], head: TextBlock, rest: Iterator[TextBlock], name: str
) -> None:
    options = builder.options
    konect = _KONECT.fullmatch(comments[0]) if comments else None
    sep = options.sep
    if declared := _EXCEL_SEPARATOR.match(head.text):
        sep, head = sep or declared[1], head.from_line(head.line + 1)
    sep = sep or (SPACES if konect else find_separator(head, name))
    records = sample_records(head, sep)
    if options.format == "matrix":
        start = next((row.line for row in records if row.width > 1), head.line)  # below any titles
        return read_text_matrix(builder, chain([head.from_line(start)], rest), sep, name)
    if konect and not options.header:
        top = Top(None, commonest(row.width for row in records), records)
    else:
        top = find_top(builder, records, comments[-1] if comments else None, sep, name)
    if not top.rows:
        builder.remark(f"{name} has {'a header but ' if top.header else ''}no rows.")
        return
    heading = Heading(name, top.names, top.width, top.column)
    if konect and options.source is None and options.target is None:
        sample = Sample(heading, replace(options, source=0, target=1), is_text=True)
        builder.explain("ends", "KONECT's first line")
    else:
        sample = Sample(heading, options, is_text=True)
    if is_matrix(builder, sample):
        builder.explain("shape", "a matrix")
        return read_text_matrix(builder, chain([head.from_line((top.header or top.rows[0]).line)], rest), sep, name)
    reader = _Reader(builder, sample, sep, top, konect[1] if konect else None)
    reader.read(chain([head.from_line(top.rows[0].line)], rest))


class _Reader:
    def __init__(self, builder: Builder, sample: Sample, sep: str, top: Top, konect: str | None) -> None:
        name, heading = sample.place, sample.heading
        self._builder, self._name, self._sep, self._top = builder, name, sep, top
        self._is_konect = konect is not None
        self._skipped: list[int] = []
        columns = choose_columns(builder, sample)
        if builder.options.id_type is None:
            builder.decide(None, clues.FOOTER, sample)
        self._columns = _by_konect_rules(columns, konect, builder) if konect else columns
        self._type_column = self._find_gephi_types()
        self._wanted = self._columns.positions + ([] if self._type_column is None else [self._type_column])
        self._weights = WeightReader(name, builder.options.decimal, doubt_points=sep == ";")
        self._may_be_integers = len(self._wanted) == 2 and builder.options.id_type != "string"
        # In files that were joined, the header comes again. But `u,v` alone may be an edge.
        self._header = top.header.fields[: top.header.width] if top.header else []
        if len("".join(self._header)) <= len(self._header):
            self._header = []
        layout = self._columns.layout
        if self._type_column is not None:
            layout = layout._replace(
                left=tuple(left for left in layout.left if left != heading.label(self._type_column))
            )
        builder.begin(layout, name)
        for remark in top.remarks:
            builder.remark(remark)

    def read(self, blocks: Iterator[TextBlock]) -> None:
        unfinished = None
        for block, rows in map_ahead(lambda block: (block, self._parse_tidy(block)), blocks):
            if unfinished is not None:
                block, rows = TextBlock(unfinished.text + block.text, unfinished.line), None
            if rows is not None:
                try:
                    self._add(rows)
                    continue
                except BadValue:
                    pass
            unfinished = self._read_records(block, more_follows=True)
        if unfinished is not None:
            self._read_records(unfinished, more_follows=False)
        if self._skipped:
            count = counted(len(self._skipped), "line")
            self._builder.remark(f"Skipped {count} of comment or header among the edges, from line {self._skipped[0]}.")

    def _parse_tidy(self, block: TextBlock) -> _Rows | None:
        if block.line > _LINES_BEFORE_COMPILING and self._may_be_integers:
            ends = parse_integers(block.text, self._sep, self._top.width, *self._wanted)
            if ends is not None:
                return _Rows(ends[0], ends[1], [])
        columns = parse_tidy(block.text, self._sep, self._top.width, self._wanted)
        if columns is None:
            return None
        try:
            rows = self._with_ids(columns)
        except BadValue:
            return None
        if pa.large_string() in (rows.sources.type, rows.targets.type):
            self._may_be_integers = False
        if self._header and self._top.names and rows.sources.type != pa.int64():
            source_name = pa.scalar(self._top.names[self._columns.source], rows.sources.type)
            if pc.index(rows.sources, source_name).as_py() >= 0:
                return None
        return rows

    def _read_records(self, block: TextBlock, *, more_follows: bool) -> TextBlock | None:
        """Returns the end of the block, if a record there is not yet complete."""
        records, unfinished = [], None
        for record in split_records(block, self._sep, more_follows=more_follows):
            if record.unclosed:
                unfinished = block.from_line(record.line)
            elif self._is_edge(record):
                records.append(record)
        columns = [[row.fields[at] if at < len(row.fields) else "" for row in records] for at in self._wanted]
        for record, source, target in zip(records, *columns[:2], strict=True):
            if ("\n" in source and self._sep in source) or ("\n" in target and self._sep in target):
                raise InputError(
                    f"{self._name}, line {record.line}: a quote is not closed on its line, so an id would take in "
                    "the rows below. Close it, or take the line break out of the id."
                )
        try:
            self._add(self._with_ids([pa.array(column, pa.string()) for column in columns]))
        except BadValue as error:
            raise InputError(f"{self._name}, line {records[error.position].line}: {error.problem}") from None
        return unfinished

    def _is_edge(self, record: Record) -> bool:
        fields, width, expected = record.fields, record.width, self._top.width
        if not fields:
            raise bad_quotes(self._name, record.line)
        fits = width <= expected <= len(fields)
        is_remark = record.is_marked and (self._sep == SPACES or fields[0][1:2] in ("", " ", *COMMENT_MARKS))
        if (record.is_marked and width == 1) or (is_remark and not fits) or fields[:width] == self._header:
            self._skipped.append(record.line)
            return False
        if fits:
            return True
        if width > expected and (self._is_konect or (self._sep == SPACES and fields[expected].startswith("#"))):
            return True
        if 1 < width < expected and (self._is_konect or (self._top.names and self._sep != SPACES)):
            return True  # a cell that matters and is absent will be reported as missing
        raise misfit(record, self._top, self._sep, self._name)

    def _with_ids(self, columns: list[pa.Array]) -> _Rows:
        return _Rows(self._ids(columns[0]), self._ids(columns[1]), columns[2:])

    def _ids(self, column: pa.Array) -> pa.Array:
        id_type = self._builder.options.id_type
        if id_type != "string" and (numbers := plain_integers(column)) is not None:
            return numbers
        codes = np.frombuffer(column.buffers()[2] or b"", np.int8)  # any but ASCII's are negative
        has_spaces = codes.min(initial=127) <= ord(" ")
        return read_ids(pc.utf8_trim_whitespace(column) if has_spaces else column, what=self._name, id_type=id_type)

    def _add(self, rows: _Rows) -> None:
        if len(rows.sources) == 0:
            return
        weights = None if self._columns.weight is None else self._builder.read_weights(self._weights, rows.others[0])
        two_way = False if self._type_column is None else self._read_gephi_types(rows.others[-1])
        self._builder.add_edges(rows.sources, rows.targets, weights, two_way)

    def _find_gephi_types(self) -> int | None:
        for position, name in enumerate(self._top.names or ()):
            if normal(name) == "type" and position not in self._columns.positions:
                kinds = {value.lower() for value in self._top.column(position)}
                # A graph of films has "directed" beside "produced".
                is_gephi = "undirected" in kinds or ("directed" in kinds and kinds <= set(_GEPHI_TYPES))
                return position if is_gephi else None
        return None

    def _read_gephi_types(self, column: pa.Array) -> bool | np.ndarray:
        if self._builder.options.directed is not None:
            return False
        kinds = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), pa.array(_GEPHI_TYPES))
        if kinds.null_count:
            position = pc.index(kinds.is_null(), True).as_py()
            problem = f"the type {column[position].as_py()!r} is not Directed or Undirected. Mend it, or set directed=."
            raise BadValue(self._name, position, problem)
        codes = to_numpy(kinds)
        self._builder.reading.saw_arcs |= bool(np.any(codes == 0))
        return (codes == 1) | (codes == 2)


def _by_konect_rules(columns: Columns, kind: str, builder: Builder) -> Columns:
    builder.reading.saw_arcs |= kind == "asym"
    layout = columns.layout._replace(certainty="sure")
    if kind == "bip" and not builder.options.is_relation:  # each side is numbered from 1
        layout = layout._replace(sides=ROLES)
    if builder.options.weight == "auto" and "column 2" in layout.left:
        left = tuple(label for label in layout.left if label != "column 2")
        return columns._replace(weight=2, layout=layout._replace(weight="column 2", left=left))
    return columns._replace(layout=layout)
