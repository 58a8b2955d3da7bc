"""METIS and DIMACS: the sizes come first, and the nodes are numbered from 1."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from neembed.base.edges import Edges, Nodes, require_room
from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_ids
from neembed.base.options import Options
from neembed.io.graphs import format_schema
from neembed.io.graphs.formats import METIS_COUNTS, metis_layout
from neembed.io.tables.lines import Text, TextBlock
from neembed.io.tables.weights import WeightReader


class NumberedGraph:
    """Its edges are fields of text, each with its line. `labels` are the nodes' ids, if those are not their numbers."""

    def __init__(self, options: Options, name: str, size: int, has_weights: bool, labels: Any = None) -> None:
        require_room(size, 0, name)
        self._options, self._name = options, name
        self._weights = WeightReader(name, options.decimal) if has_weights and options.weight is not None else None
        try:
            self._ids = as_ids(labels or np.arange(1, size + 1), what=name, id_type=options.id_type)
        except BadValue as error:
            raise InputError(f"{name}, vertex {error.position + 1}: {error.problem}") from None
        self.start = format_schema(name, weight="values" if self._weights else None), Nodes(self._ids)

    def edges(self, lines: Sequence[int], ends: list[np.ndarray], texts: Any, two_way: Any, keep: Any = ...) -> Edges:
        weights, has_limit = None, self._options.min_weight is not None
        try:
            if self._weights and lines:
                weights = self._weights.read(texts, has_limit)[keep]
        except BadValue as error:
            raise InputError(f"{self._name}, line {lines[error.position]}: {error.problem}") from None
        return Edges(self._ids.take(ends[0][keep] - 1), self._ids.take(ends[1][keep] - 1), weights, two_way=two_way)


def node_numbers(name: str, size: int, lines: Sequence[int], fields: Sequence[str]) -> np.ndarray:
    numbers = np.array([int(field) if field.isdecimal() and len(field) < 19 else 0 for field in fields], np.int64)
    for at in np.flatnonzero((numbers < 1) | (numbers > size))[:1]:
        problem = f"{fields[at][:40]!r} is no vertex from 1 to {size}. Mend it, or their count."
        raise InputError(f"{name}, line {lines[at]}: {problem}")
    return numbers


def read_metis(text: Text, options: Options) -> Iterator[Any]:
    name, rest = text.name, text.blocks()
    head = next(rest).from_line(1 + re.match(r"(?:\s*+%.*+)*+\s*", text.head)[0].count("\n"))  # type: ignore[index]
    counts = head.text[: head.text.find("\n")].split()
    if not METIS_COUNTS.fullmatch(" ".join(counts)):
        raise InputError(f"{name}, line {head.line}: METIS starts with the numbers of nodes and of edges. Add them.")
    size, declared, (skipped, step) = int(counts[0]), int(counts[1]), metis_layout(counts)
    graph = NumberedGraph(options, name, size, has_weights=step == 2)
    yield from graph.start
    node, balance, arcs, loops = 0, 0, 0, 0
    for block in chain([head.from_line(head.line + 1)], rest):
        lines, sources, targets, texts = list[int](), list[int](), list[str](), list[str]()
        for number, fields in _lines(block, "%"):
            node += 1  # an empty line is a node without neighbours
            if fields and (node > size or len(fields) < skipped or (len(fields) - skipped) % step):
                raise InputError(f"{name}, line {number}: the line does not fit the counts {counts}. Mend one of them.")
            neighbours = fields[skipped::step]
            lines += [number] * len(neighbours)
            sources += [node] * len(neighbours)
            targets += neighbours
            texts += fields[skipped + 1 :: 2]
        ends = [np.array(sources, np.int64), node_numbers(name, size, lines, targets)]
        yield graph.edges(lines, ends, texts, two_way=True, keep=ends[0] <= ends[1])
        arcs, loops = arcs + len(lines), loops + int(np.count_nonzero(ends[0] == ends[1]))
        balance += _signed_hash(*ends)
    if balance % 2**64 or 2 * declared not in (arcs, arcs + loops):
        raise InputError(
            f"{name} declares {declared:,} edges, which METIS lists at both ends, but its {arcs:,} neighbours do not "
            "make those. Copy it again, and keep its empty lines."
        )


def read_dimacs(text: Text, options: Options) -> Iterator[Any]:
    """`e` lines are edges, and `a` lines are arcs. In PACE's form, an edge has no letter."""
    name, graph, size, declared, count, width = text.name, None, 0, 0, 0, 0
    for block in text.blocks():
        rows = []
        for number, fields in _lines(block, ("c", "#", "%")):
            if fields[:1] == ["p"] and not size and re.fullmatch(r"p \w+ \d{1,18} \d{1,18}", " ".join(fields)):
                size, declared = int(fields[2]), int(fields[3])
            elif fields and fields[0] not in ("n", "v", "d", "x"):  # which describe nodes
                fields = ["e", *fields] if fields[0].isdecimal() else fields
                width = width or len(fields)
                if not size or fields[0] not in ("e", "a") or len(fields) != width or width < 3:
                    problem = "expected a line such as 'p edge 9 12', and then edges such as 'e 1 2', all of one length"
                    raise InputError(f"{name}, line {number}: {problem}. Mend the line.")
                rows.append((number, fields))
        if rows and width > 4 and options.weight is not None:
            raise InputError(f"{name} has several numbers for each edge, such as bounds and a cost. Pass weight=None.")
        if rows:
            if graph is None:
                yield from (graph := NumberedGraph(options, name, size, has_weights=width == 4)).start
            lines, columns = [number for number, _ in rows], list(zip(*(fields for _, fields in rows), strict=True))
            is_edge = np.array(columns[0]) == "e"
            ends = [node_numbers(name, size, lines, column) for column in columns[1:3]]
            yield graph.edges(lines, ends, columns[-1], is_edge)
            count += len(rows)
    if declared not in (count, 2 * count, count / 2):  # published files differ on whether both directions count
        raise InputError(f"{name} declares {declared:,} edges, but has {count:,}. Copy it again, or mend the count.")


def _lines(block: TextBlock, comment: str | tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    numbered = enumerate(block.text.split("\n")[:-1], block.line)
    return ((number, line.split()) for number, line in numbered if not line.lstrip().startswith(comment))


def _signed_hash(sources: np.ndarray, targets: np.ndarray) -> int:
    """Sums to zero, modulo 2**64, over arcs that each have their reverse."""
    keys = (np.minimum(sources, targets) << 32 | np.maximum(sources, targets)) * 0x2545F4914F6CDD1D
    return int(np.sum((keys ^ keys >> 29) * np.sign(targets - sources)))
