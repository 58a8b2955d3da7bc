"""Adjacency lists: a node and its neighbours on each line.

networkx's reader is no use here: it cuts `C#` at the `#`, names no line in its errors, and takes some hundred bytes
an edge.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder, ColumnRoles
from neembed.graph.evidence.top_row import MAX_TITLES
from neembed.graph.heading import SAMPLE_ROWS
from neembed.graph.names import find_family
from neembed.graph.options import SPACES
from neembed.graph.records import COMMENT_MARKS, Record
from neembed.graph.spellings import read_ids
from neembed.io.graphs.lines import TextBlock, bad_quotes, split_records
from neembed.io.graphs.separator import brackets_are_cut, cuts_brackets, sample_records

MAX_ADJACENCY_LINE = 1 << 28

_NODE_AND_COLON = re.compile(r"^([^\s:]+):(?=\s)", re.MULTILINE)
_LIST_IN_BRACKETS = re.compile(r"[^\s\[{]+\s+[\[{][^\[{]*[\]}],?")  # as Python prints it


def read_adjacency_list(builder: Builder, head: TextBlock, rest: Iterator[TextBlock], name: str) -> None:
    options = builder.options
    if options.header:
        head = head.from_line(_header_line(head, options.sep) + 1)
    opener, sep = _find_marks(head, options.sep, name)
    builder.begin(ColumnRoles("each line's first id", "those after it"), name)
    for block in chain([head], rest):
        text = block.text if opener is None else opener.sub(lambda match: match[1] + sep, block.text)
        records = list_records(TextBlock(text, block.line), sep, name)
        if options.header:  # a table, whose short rows R fills up
            records = [
                Record(line, [fields[0], *(id for id in fields[1:] if id != "NA")]) for line, fields, _ in records
            ]
        add_lists(builder, records, name)


def list_records(block: TextBlock, sep: str, name: str) -> list[Record]:
    records = [row for row in split_records(block, sep) if not _is_comment(row.fields)]
    if bad := next((row for row in records if not row.fields), None):
        raise bad_quotes(name, bad.line)
    return records


def add_lists(builder: Builder, records: list[Record], name: str) -> None:
    lists = [[field for field in row.fields[1:] if field] for row in records]
    owners = [position for position, neighbours in enumerate(lists) for _ in neighbours]
    nodes = _ids(builder, [row.fields[0] for row in records], (row.line for row in records), name)
    targets = _ids(builder, list(chain.from_iterable(lists)), (records[owner].line for owner in owners), name)
    builder.add_nodes(nodes, 0)
    if owners:
        builder.add_edges(nodes.take(owners), targets, None)


def _header_line(head: TextBlock, sep: str | None) -> int:
    """The first, unless titles stand above names such as `friend1` and `friend2`."""
    rows = (row for mark in sep or ",;\t" for row in sample_records(head, mark)[: MAX_TITLES + 1] if row.width > 1)
    first = next(rows, None)
    return first.line if first and find_family(first.fields) and not re.search(r"\d", first.fields[0]) else head.line


def _ids(builder: Builder, values: list[str], lines: Iterable[int], name: str) -> Any:
    try:
        return read_ids(values, what=name, id_type=builder.options.id_type)
    except BadValue as error:
        raise InputError(f"{name}, line {list(lines)[error.position]}: {error.problem}") from None


def _is_comment(fields: list[str]) -> bool:
    """Any number of fields can be a row here, so only a mark that stands alone starts a comment."""
    return bool(fields) and fields[0].partition(" ")[0] in COMMENT_MARKS


def _find_marks(head: TextBlock, sep: str | None, name: str) -> tuple[re.Pattern[str] | None, str]:
    """The pattern of a node and the mark that sets it off from its list, if that is its own, and the separator."""
    lines = [line.strip() for line in head.text.split("\n", SAMPLE_ROWS)[:-1] if not _is_comment([line.strip()])]
    lines = [line for line in lines if re.search(r"\S[ \t,;]+\S", line)]
    opener = _NODE_AND_COLON if _NODE_AND_COLON.match(head.text) else None
    if sep is not None:
        return opener or (None if sep in ("\t", SPACES) else _node_and("\t", sep)), sep
    sample = TextBlock("".join(f"{line}\n" for line in lines), head.line)
    common = [mark for mark in ("\t", ";", ",") if lines and 2 * sum(mark in line for line in lines) >= len(lines)]
    if "\t" in common and all(re.fullmatch(r"[\d\s]+", line) for line in lines):
        return opener, SPACES
    for outer, inner in (("\t", ","), ("\t", ";"), ("\t", SPACES), (";", ","), (SPACES, ",")):
        if opener is None and _has_two_marks(lines, outer, inner, name):
            return _node_and(outer, inner), inner
    if lines and all(_LIST_IN_BRACKETS.fullmatch(line) for line in lines):
        raise brackets_are_cut(name, head.line)
    for mark in (*common, SPACES):
        if not cuts_brackets(sample_records(sample, mark)):
            return opener, mark
    raise brackets_are_cut(name, head.line)


def _node_and(outer: str, inner: str) -> re.Pattern[str]:
    return re.compile(rf"^ *([^\n{outer}{re.escape(inner)}]+){outer}", re.MULTILINE)


def _has_two_marks(lines: list[str], outer: str, inner: str, name: str) -> bool:
    """Whether `outer` follows each node and `inner` stands between its neighbours, as in `1<tab>2,3,4`."""
    parts = [line.partition(outer) for line in lines]
    nodes = {node for node, _, _ in parts}
    lists = [[id.strip() for id in rest.split(inner)] for _, _, rest in parts]
    ids = {id for neighbours in lists if len(neighbours) > 1 for id in neighbours}
    if not ids or any(inner in node for node in nodes) or not all(mark for _, mark, _ in parts):
        return False
    if any(outer in id or re.search(r'["(\[{]', id) for neighbours in lists for id in neighbours):
        return False
    if nodes & ids or all(map(str.isdecimal, nodes | ids - {""})):
        return True
    if outer != "\t":  # `New York,Rome`, or `ann;Lee, Bob`
        return False
    if any(" " in rest for _, _, rest in parts):
        raise InputError(
            f"{name}: what follows each node may be one id or a list of them. Pass sep={outer!r} or sep={inner!r}."
        )
    return True
