"""Adjacency lists and SIF: a node and its neighbours on each line.

networkx's reader is no use here: it cuts `C#` at the `#`, names no line in its errors, and takes some hundred bytes
an edge.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from neembed.base.edges import Edges, Nodes
from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.base.options import SPACES, Options
from neembed.io.graphs import format_schema
from neembed.io.tables.edges import read_ids, read_names
from neembed.io.tables.lines import Text, TextBlock, split_rows
from neembed.schema.text import Row, cuts_brackets

_LINES_SEEN = 200
_NODE_AND_COLON = re.compile(r"^([^\s:]+):(?=\s)", re.MULTILINE)
_LIST_IN_BRACKETS = re.compile(r"[^\s\[{]+\s+[\[{][^\[{]*[\]}],?")  # as Python prints it


def read_adjacency_list(text: Text, options: Options) -> Iterator[Any]:
    head, blocks = _below_top(text, options)
    opener, sep = _find_marks(head, options.sep, text.name)
    schema = format_schema(text.name, ("each line's first id", "those after it"))
    yield replace(schema, kinds="two", is_spelled=True) if options.bipartite is True else schema
    for block in chain([head], blocks):
        lines = block.text if opener is None else opener.sub(lambda match: match[1] + sep, block.text)
        rows = _rows(TextBlock(lines, block.line), sep, text.name)
        gaps = ("", "NA") if options.header else ("",)  # R fills up the short rows of a table
        yield from _lists(rows, [[id for id in row.cells[1:] if id not in gaps] for row in rows], options, text.name)


def read_sif(text: Text, options: Options) -> Iterator[Any]:
    """Cytoscape's: a node, a kind of interaction, and one or more other nodes on each line."""
    head, blocks = _below_top(text, options)
    sep = options.sep or ("\t" if "\t" in head.text else SPACES)  # with tabs, names may hold spaces
    relation = None if options.relation is None else "the second"
    yield format_schema(text.name, ("each line's first id", "those after the second"), relation=relation)
    for block in chain([head], blocks):
        rows = _rows(block, sep, text.name)
        for row in rows:
            if row.width == 2 or (row.width == 1 and len(row.cells[0].split()) > 2) or not all(row.cells[: row.width]):
                raise InputError(
                    f"{text.name}, line {row.line}: expected a node alone, or a node, an interaction and other nodes. "
                    "Complete the line, and put tabs between the fields of all lines or of none."
                )
        lists = [row.cells[2 : row.width] for row in rows]
        for piece in _lists(rows, lists, options, text.name):
            if relation and isinstance(piece, Edges):
                kinds = [row.cells[1] for row, own in zip(rows, lists, strict=True) for _ in own]
                codes, names = read_names(kinds, text.name, "relation")
                piece = piece._replace(relations=codes, relation_names=names)
            yield piece


def _below_top(text: Text, options: Options) -> tuple[TextBlock, Iterator[TextBlock]]:
    """A header is the first line of several words."""
    top = re.match(
        r"(?:\s*+[#%].*+\n)*+\s*+" + r"(?:[^\n,;\t]*\n(?=.*[,;\t]))?\s*.*\n?" * bool(options.header), text.head
    )
    blocks = text.blocks()
    return next(blocks).from_line(1 + top[0].count("\n")), blocks  # type: ignore[index]


def _rows(block: TextBlock, sep: str, name: str) -> list[Row]:
    return [row for row in split_rows(block, sep, name) if not (row.is_marked and _is_comment(row.cells[0]))]


def _lists(rows: list[Row], lists: list[list[str]], options: Options, name: str) -> Iterator[Any]:
    def ids(values: list[str], owners: Iterable[int]) -> Any:
        try:
            return read_ids(values, what=name, id_type=options.id_type)
        except BadValue as error:
            raise InputError(f"{name}, line {rows[list(owners)[error.position]].line}: {error.problem}") from None

    yield Nodes(nodes := ids([row.cells[0] for row in rows], range(len(rows))))
    if owners := [position for position, neighbours in enumerate(lists) for _ in neighbours]:
        yield Edges(nodes.take(owners), ids(list(chain.from_iterable(lists)), owners))


def _is_comment(start: str) -> bool:
    """Any number of fields can be a row here, so only a mark that stands alone starts a comment."""
    return start.partition(" ")[0] in ("#", "%")


def _find_marks(head: TextBlock, sep: str | None, name: str) -> tuple[re.Pattern[str] | None, str]:
    """The pattern of a node and the mark that sets it off from its list, if that is its own, and the separator."""
    lines = [line.strip() for line in head.text.split("\n", _LINES_SEEN)[:-1] if not _is_comment(line.strip())]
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
    for mark in () if lines and all(map(_LIST_IN_BRACKETS.fullmatch, lines)) else (*common, SPACES):
        if not cuts_brackets([row.cells for row in split_rows(sample, mark)]):
            return opener, mark
    raise InputError(f"{name}: brackets enclose the separator. Remove them, quote the ids, or pass sep=.")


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
