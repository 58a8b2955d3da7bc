"""Pajek's .net files.

networkx's reader fails on comments, two-mode networks, lists and files that have both arcs and edges, and it merges
vertices that share a label.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from neembed.base.edges import require_room
from neembed.base.errors import InputError
from neembed.base.options import Options
from neembed.io.graphs.numbered import NumberedGraph, node_numbers
from neembed.io.tables.lines import Text
from neembed.schema.sample import looks_numeric

_VERTEX = re.compile(r'\s*\S+\s*(?:"(.*?)"(?=\s|$)|(\S*))')
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_OTHER_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")  # of a project file


def read_pajek(text: Text, options: Options) -> Iterator[Any]:
    network = _Network(text.name)
    for block in text.blocks():
        for number, line in enumerate(block.text.split("\n"), block.line):
            if (fields := line.split()) and not fields[0].startswith(("%", "#")):
                network.read_line(number, line, fields)
    return network.pieces(options)


def _without_relation(fields: list[str]) -> list[str]:
    """In a network of several relations, a line may start with the number of its own, as in `1: 3 4`."""
    return " ".join(fields).partition(":")[2].split() if re.match(r"\d+ ?:", " ".join(fields[:2])) else fields


class _Network:
    def __init__(self, name: str) -> None:
        self._name = name
        self._line = 0
        self._section = ""
        self._size: int | None = None
        self._first_mode = 0  # vertices of the first kind, in a two-mode network
        self._labels: list[tuple[int, str, str]] = []  # line, vertex, label
        self._cells = 0  # of the current matrix
        self._has_weights = False
        self._edges: list[tuple[int, str, str, str, bool]] = []  # line, source, target, weight, whether two-way

    def read_line(self, number: int, line: str, fields: list[str]) -> None:
        self._line = number
        if fields[0].startswith("*"):
            self._start_section(fields)
        elif self._section == "*vertices":
            label = _VERTEX.match(line)
            self._labels.append((number, fields[0], (label[1] or label[2] or "").strip() if label else ""))
        elif self._section in ("*arcs", "*edges"):
            fields = _without_relation(fields)
            if len(fields) < 2:
                raise self._fault("an edge needs two vertices. Give it its other end.")
            # Without a weight, drawing options such as `c Blue` may follow the ends.
            weight = fields[2] if len(fields) > 2 and (looks_numeric(fields[2]) or len(fields) == 3) else None
            self._add(fields[0], fields[1], weight)
        elif self._section in ("*arcslist", "*edgeslist"):
            fields = _without_relation(fields)
            for field in fields[1:]:
                self._add(fields[0], field, None)
        elif self._section == "*matrix":
            self._read_cells(fields)
        elif self._section not in _OTHER_SECTIONS:
            raise self._fault("expected *Vertices. If this is no Pajek file, name its format with format=.")

    def pieces(self, options: Options) -> Iterator[Any]:
        self._end_section()
        if not self._edges:
            return
        size, (lines, sources, targets, texts, two_way) = self._size or 0, zip(*self._edges, strict=True)
        ends = [node_numbers(self._name, size, lines, column) for column in (sources, targets)]
        graph = NumberedGraph(options, self._name, size, self._has_weights, self._ids(size))
        yield from (*graph.start, graph.edges(lines, ends, texts, np.array(two_way)))

    def _ids(self, size: int) -> list[str] | None:
        """The labels, unless there are none, or two are alike."""
        lines, fields, labels = zip(*self._labels, strict=True) if self._labels else ((), (), ())
        given = dict(zip(node_numbers(self._name, size, lines, fields).tolist(), labels, strict=True))
        ids = [given.get(number) or str(number) for number in range(1, size + 1)] if any(labels) else []
        return ids if len(set(ids)) == size else None

    def _start_section(self, fields: list[str]) -> None:
        self._end_section()
        section = fields[0].lower().partition(":")[0]
        if section == "*vertices" and self._section in _OTHER_SECTIONS:
            return
        if section == "*vertices":
            if self._size is not None:
                raise self._fault("a second network starts here. Save each in a file of its own.")
            sizes = [int(field) for field in fields[1:3] if re.fullmatch("[0-9]{1,30}", field)]
            if not sizes or sizes[-1] > sizes[0]:
                raise self._fault("*Vertices must be followed by their number.")
            self._size, self._first_mode = sizes[0], sum(sizes[1:]) % max(sizes[0], 1)
            require_room(self._size, 0, self._name, named=True)
        elif section not in ("*network", *_EDGE_SECTIONS, *_OTHER_SECTIONS):
            raise self._fault(f"{fields[0][:40]} is not a section of a Pajek network. Remove it.")
        self._section = section

    def _end_section(self) -> None:
        rows, columns = self._matrix_shape()
        if self._section == "*matrix" and self._cells != rows * columns:
            raise self._fault(f"the matrix has {self._cells} values, not {rows} by {columns}. Complete it.")
        self._cells = 0

    def _matrix_shape(self) -> tuple[int, int]:
        size = self._size or 0
        return self._first_mode or size, size - self._first_mode

    def _read_cells(self, fields: list[str]) -> None:
        rows, columns = self._matrix_shape()
        if self._cells + len(fields) > rows * columns:
            raise self._fault(f"the matrix has more than {rows} by {columns} values. Check *Vertices.")
        for cell, field in enumerate(fields, self._cells):
            if field.strip("0.,"):
                row, column = divmod(cell, columns)
                self._add(str(row + 1), str(self._first_mode + column + 1), None if field == "1" else field)
        self._cells += len(fields)

    def _add(self, source: str, target: str, weight: str | None) -> None:
        self._has_weights |= weight is not None
        two_way = self._section.startswith("*edges") or (self._section == "*matrix" and self._first_mode > 0)
        self._edges.append((self._line, source, target, weight or "1", two_way))  # Pajek's default weight

    def _fault(self, problem: str) -> InputError:
        return InputError(f"{self._name}, line {self._line}: {problem}")
