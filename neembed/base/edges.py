"""What a reader hands over to become a graph. It yields a `Schema`, and then any of the others."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.memory import require_memory

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT, and earlier than any time
MAX_NODES = 2**31 - 1
MAX_RELATIONS = 2**16 - 1

_BYTES_PER_NODE = 64  # at the peak of building a graph
_BYTES_PER_NAMED_NODE = 256


@dataclass(frozen=True)
class Schema:
    """What each column of a table means."""

    place: str
    labels: Sequence[str]  # of all the columns, as messages name them
    roles: Mapping[str, int]  # such as "source" or "weight", and its column
    unused: Sequence[int] = ()
    # The ends hold one kind of node, or two. Else their values decide: "open", or "likely one" if they share none.
    kinds: Literal["one", "two", "open", "likely one"] = "one"
    sides: tuple[str, str] = ("source", "target")  # the types of the ends, if they are two kinds
    is_spelled: bool = False  # ids start with their type, even if the ends share none
    doubts: Mapping[str, str] = field(default_factory=dict)  # the refusal for a role, if later rows go against it
    flags: Mapping[int, tuple[int, str]] = field(default_factory=dict)  # so far all 0 or all 1: which, and a refusal

    def label(self, role: str) -> str | None:
        return self.labels[self.roles[role]] if role in self.roles else None

    def name(self, role: str) -> str:
        """Of the column with that role. It is empty without a header."""
        return ast.literal_eval(label) if (label := self.label(role) or " ")[0] in "'\"" else ""


class Edges(NamedTuple):
    sources: Any  # checked ids and, once they are numbered, int32 positions
    targets: Any
    weights: np.ndarray | None = None
    relations: np.ndarray | None = None  # uint16 positions in `relation_names`
    times: np.ndarray | None = None  # int64 microseconds since 1970
    two_way: bool | np.ndarray | None = None  # where the format says: False for an arc, and True for an edge
    relation_names: pa.Array | None = None

    def take(self, rows: np.ndarray) -> "Edges":
        return Edges._make(column[rows] if isinstance(column, np.ndarray) else column for column in self)


class Nodes(NamedTuple):
    """Ids that need have no edge. `side` is 0 for sources and 1 for targets, if the two may be different kinds."""

    ids: pa.Array
    side: int = 0


class Remark(NamedTuple):
    text: str


class EndTypes(NamedTuple):
    """Some rows join these types, with which their ids start."""

    source: str
    target: str


class DoubtfulRow(NamedTuple):
    """It may be a header, a line of counts or a footer. The other rows will show."""

    cells: tuple[str, ...]
    others: int
    refusal: str


class DateOrder(NamedTuple):
    """Of dates such as 01/03/2020, which were read day first where they could be."""

    order: str  # "day first", "month first" or "either"
    place: str


class EdgeInput(NamedTuple):
    """read(part) for each of parts(compute), which gets a function that computes Dask's tasks."""

    name: str
    parts: Callable[[Callable[[list[Any]], list[Any]]], list[Any]]
    read: Callable[[Any], Iterator[Any]]


def check_node_count(count: int, place: str) -> None:
    if count > MAX_NODES:
        raise InputError(f"{place} has {count:,} nodes, but the limit is {MAX_NODES:,}. Embed a part of the graph.")


def require_room(nodes: int, edges: int, place: str, *, named: bool = False) -> None:
    """Refuse a declared size before anything of that size is made."""
    check_node_count(nodes, place)
    needed = nodes * (_BYTES_PER_NAMED_NODE if named else _BYTES_PER_NODE) + 64 * edges
    what = f"{place} declares {nodes:,} nodes{f' and {edges:,} entries' if edges > 1 else ''}, which"
    require_memory(needed, what, "Check the declared size, or use a machine with more memory.")
