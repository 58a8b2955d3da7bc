"""The options of `read_graph` and `Graph.from_edges`, checked once."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from neembed.base.checks import shown
from neembed.base.errors import InputError
from neembed.base.ids import check_id_type
from neembed.graph.names import normal
from neembed.graph.numbering import require_room

FORMATS = (
    "edgelist",
    "adjlist",
    "parquet",
    "mtx",
    "pajek",
    "graphml",
    "gml",
    "gexf",
    "json",
    "sif",
    "matrix",
    "metis",
    "dimacs",
)
SPACES = " "  # as a separator, it stands for any run of spaces and tabs

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": SPACES, "\\s+": SPACES}


@dataclass
class Options:
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | None = "auto"
    directed: bool | None = None
    nodes: Any = None
    bipartite: bool = False
    count_repeats: bool = False
    min_weight: float | None = None
    id_type: str | None = None
    format: str | None = None
    sep: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    is_relation: bool = False  # of a typed graph
    types: tuple[str, str] | None = None  # of a relation's ends, if the caller named them

    def __post_init__(self) -> None:
        check_id_type(self.id_type)
        for name in ("source", "target", "weight"):
            column = getattr(self, name)
            is_position = isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0
            self._require(name, column is None or isinstance(column, str) or is_position, "a column's name or position")
        for name in ("directed", "bipartite", "count_repeats", "header"):
            flag = getattr(self, name)
            self._require(name, flag is None or isinstance(flag, bool | np.bool_), "True or False")
            setattr(self, name, None if flag is None else bool(flag))
        limit = self.min_weight
        self._require(
            "min_weight", limit is None or (isinstance(limit, Real) and 0 <= limit <= sys.float_info.max), "0 or more"
        )
        self._require("format", self.format in (None, *FORMATS), f"one of {', '.join(FORMATS)}")
        self._require("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        if self.sep is not None:
            self.sep = _SEPARATOR_NAMES.get(str(self.sep), self.sep)
            is_character = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep.isascii()
            expected = (
                "':' for fields between double colons" if self.sep == "::" else "one ASCII character, such as ','"
            )
            self._require("sep", is_character and self.sep not in '"\r\n\0', expected)
        if isinstance(self.nodes, Iterator):  # a graph may be built twice
            self.nodes = list(self.nodes)
        if isinstance(self.nodes, range):  # takes no memory yet, and may be too long for len()
            require_room(max(-((self.nodes.start - self.nodes.stop) // self.nodes.step), 0), 0, "nodes")
        if self.bipartite and self.id_type == "int":
            raise InputError("The ids of a bipartite graph are strings, such as 'user_id:42'. Drop id_type='int'.")

    @property
    def column_names(self) -> list[str]:
        """The columns that the caller chose by name."""
        chosen = (self.source, self.target, None if self.weight == "auto" else self.weight)
        return [column for column in chosen if isinstance(column, str)]

    def are_named_in(self, cells: list[str]) -> bool:
        return bool(self.column_names) and set(map(normal, self.column_names)) <= set(map(normal, cells))

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {expected}, not {shown(getattr(self, name))}.")
