"""Adjacency lists, and networkx's edge lists with attributes.

networkx's own readers are no use here: they keep only the last weight of a repeated edge, cut `C#` at the `#`,
name no line in their errors, and take some hundred bytes an edge.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from neembed.errors import InputError
from neembed.graph.builder import Builder, Layout
from neembed.graph.columns import choose_attribute
from neembed.graph.formats.lines import COMMENT_MARKS, Block, bad_quotes, split_records
from neembed.graph.options import SPACES
from neembed.graph.weights import WeightReader
from neembed.ids import BadValue, as_ids

MAX_ADJACENCY_LINE = 1 << 28

_ATTRIBUTES = re.compile(r"([ \t,;|])[ \t]{0,64}(\{(?:'.*)?\})\s*$")
_NODE_AND_COLON = re.compile(r"^([^\s:]+):(?=\s)", re.MULTILINE)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # how NumPy 2 prints its numbers


def has_attributes(head: Block) -> bool:
    return _ATTRIBUTES.search(head.text[: head.text.find("\n")]) is not None


def read_attribute_list(builder: Builder, head: Block, rest: Iterator[Block], name: str) -> None:
    options = builder.options
    weights = WeightReader(name)
    keys: dict[str, None] = {}
    key = None
    for block in chain([head], rest):
        rows = list(_attribute_rows(block, options.sep, name))
        if not rows:
            continue
        lines, sources, targets, attributes = zip(*rows, strict=True)
        keys |= dict.fromkeys(str(key) for data in attributes for key in data)
        if block is head:
            key = choose_attribute(list(keys), options, name)
            left = tuple(repr(other) for other in keys if other != key)
            builder.begin(Layout("column 0", "column 1", None if key is None else repr(key), left=left), name)
        elif key is None and choose_attribute(list(keys), options, name):
            raise InputError(f"{name}, line {head.line}: the weight is missing. Mend it, or pass weight=None.")
        try:
            ends = [as_ids(column, what=name, id_type=options.id_type) for column in (sources, targets)]
            values = None if key is None else weights.read([data.get(key) for data in attributes])
        except BadValue as error:
            raise InputError(f"{name}, line {lines[error.position]}: {error.problem}") from None
        builder.add_edges(ends[0], ends[1], values)


def read_adjacency_list(builder: Builder, head: Block, rest: Iterator[Block], name: str) -> None:
    options = builder.options
    if options.header:
        head = head.from_line(head.line + 1)
    sep = options.sep or _adjacency_separator(head)
    has_colons = _NODE_AND_COLON.match(head.text) is not None
    builder.begin(Layout("each line's first id", "those after it"), name)
    for block in chain([head], rest):
        text = _NODE_AND_COLON.sub(lambda match: match[1] + sep, block.text) if has_colons else block.text
        records = [row for row in split_records(Block(text, block.line), sep) if not _is_comment(row.fields)]
        if bad := next((row for row in records if not row.fields), None):
            raise bad_quotes(name, bad.line)
        lists = [[field for field in row.fields[1:] if field] for row in records]
        owners = [position for position, neighbours in enumerate(lists) for _ in neighbours]
        firsts = [row.fields[0] for row in records]
        nodes = _ids(builder, firsts, (row.line for row in records), name)
        targets = _ids(builder, list(chain.from_iterable(lists)), (records[owner].line for owner in owners), name)
        builder.add_nodes(nodes, 0)
        if owners:
            builder.add_edges(nodes.take(owners), targets, None)


def _ids(builder: Builder, values: list[str], lines: Iterable[int], name: str) -> Any:
    try:
        return as_ids(values, what=name, id_type=builder.options.id_type)
    except BadValue as error:
        raise InputError(f"{name}, line {list(lines)[error.position]}: {error.problem}") from None


def _is_comment(fields: list[str]) -> bool:
    """Any number of fields can be a row here, so only a mark that stands alone starts a comment."""
    return bool(fields) and fields[0].partition(" ")[0] in COMMENT_MARKS


def _adjacency_separator(head: Block) -> str:
    lines = [line.strip() for line in head.text.split("\n", 200)[:-1] if re.search(r"\S[ \t,;]+\S", line)]
    for sep in ("\t", ";", ","):
        if lines and 2 * sum(sep in line for line in lines) >= len(lines):
            # "1<tab>2 3 4" sets the node off from a list with spaces in it.
            return SPACES if sep == "\t" and all(re.fullmatch(r"[\d\s]+", line) for line in lines) else sep
    return SPACES


def _attribute_rows(block: Block, sep: str | None, name: str) -> Iterator[tuple[int, str, str, dict[Any, Any]]]:
    for number, line in enumerate(block.text.split("\n"), block.line):
        match = _ATTRIBUTES.search(line)
        if match is None and (not line.strip() or line.lstrip().startswith(COMMENT_MARKS)):
            continue
        mark = sep or (match[1] if match else SPACES)
        ends = line[: match.start() if match else None].split(None if mark == SPACES else mark)
        attributes = _parse_attributes(match[2]) if match else {}
        if len(ends) != 2 or attributes is None:
            raise InputError(
                f"{name}, line {number}: expected two ids and a dict, not {line[:80]!r}. "
                "If ids hold spaces, write the file with delimiter='\\t'."
            )
        yield number, ends[0].strip(), ends[1].strip(), attributes


@lru_cache(maxsize=256)
def _parse_attributes(text: str) -> dict[Any, Any] | None:
    try:
        attributes = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return attributes if isinstance(attributes, dict) else None
