"""networkx's edge lists with attributes.

networkx's own reader is no use here: it keeps only the last weight of a repeated edge, cuts `C#` at the `#`,
names no line in its errors, and takes some hundred bytes an edge.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder, ColumnRoles
from neembed.graph.columns import choose_attribute
from neembed.graph.names import usual_weight
from neembed.graph.options import SPACES
from neembed.graph.records import COMMENT_MARKS
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader
from neembed.io.graphs.lines import TextBlock

_ATTRIBUTES = re.compile(r"([ \t,;|])[ \t]{0,64}(\{(?:'.*)?\})\s*$")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # how NumPy 2 prints its numbers


def has_attributes(head: TextBlock) -> bool:
    return _ATTRIBUTES.search(head.text[: head.text.find("\n")]) is not None


def read_attribute_list(builder: Builder, head: TextBlock, rest: Iterator[TextBlock], name: str) -> None:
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
            key, certainty = choose_attribute(list(keys), options, name)
            left = tuple(repr(other) for other in keys if other != key)
            builder.begin(
                ColumnRoles("column 0", "column 1", None if key is None else repr(key), certainty, left), name
            )
        elif key is None and usual_weight(list(keys)) is not None and options.weight == "auto":
            raise InputError(f"{name}, line {head.line}: the weight is missing. Mend it, or pass weight=None.")
        try:
            ends = [read_ids(column, what=name, id_type=options.id_type) for column in (sources, targets)]
            values = None if key is None else builder.read_weights(weights, [data.get(key) for data in attributes])
        except BadValue as error:
            raise InputError(f"{name}, line {lines[error.position]}: {error.problem}") from None
        builder.add_edges(ends[0], ends[1], values)


def _attribute_rows(block: TextBlock, sep: str | None, name: str) -> Iterator[tuple[int, str, str, dict[Any, Any]]]:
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
