"""networkx's edge lists with attributes.

networkx's own reader is no use here: it keeps only the last weight of a repeated edge, cuts `C#` at the `#`,
names no line in its errors, and takes some hundred bytes an edge.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from neembed.base.errors import InputError
from neembed.base.options import SPACES, Options
from neembed.io.graphs.attributed import AttributeTable
from neembed.io.tables.lines import Text, TextBlock

_ATTRIBUTES = re.compile(r"([ \t,;|])[ \t]{0,64}(\{(?:'.*)?\})\s*$")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # how NumPy 2 prints its numbers


class _ListedEdges(AttributeTable):
    lines: tuple[int, ...]

    def place_of(self, label: str, row: int) -> str:
        return f"{self._place}, line {self.lines[row]}"


def has_attributes(head: str) -> bool:
    first = re.search(r"(?m)^[^\S\n]*[^\s#%].*", head)
    return bool(first and _ATTRIBUTES.search(first[0]))


def read_attribute_list(text: Text, options: Options) -> Iterator[Any]:
    for block in text.blocks():
        if rows := list(_attribute_rows(block, options.sep, text.name)):
            lines, sources, targets, attributes = zip(*rows, strict=True)
            table = _ListedEdges(text.name, [sources, targets], attributes, {})
            table.lines = lines
            yield from table.edges(options)


def _attribute_rows(block: TextBlock, sep: str | None, name: str) -> Iterator[tuple[int, str, str, dict[Any, Any]]]:
    for number, line in enumerate(block.text.split("\n"), block.line):
        match = _ATTRIBUTES.search(line)
        if match is None and (not line.strip() or line.lstrip().startswith(("#", "%"))):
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
