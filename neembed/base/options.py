"""The options of `read_graph` and `Graph.from_edges`, checked once."""

import sys
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from neembed.base.checks import shown
from neembed.base.errors import InputError
from neembed.base.ids import check_id_type

FORMATS = "edgelist triples adjlist matrix parquet mtx pajek graphml gml gexf json sif metis dimacs".split()  # noqa: SIM905
ENDS = ("source", "target")
DETAILS = ("weight", "relation", "time", "source_type", "target_type")
SPACES = " "  # as a separator, it stands for any run of spaces and tabs

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": SPACES, "\\s+": SPACES}

Choice = str | int | None  # a column's name or position


@dataclass
class Options:
    source: Choice = None
    target: Choice = None
    weight: Choice = "auto"
    relation: Choice = "auto"
    time: Choice = "auto"
    source_type: Choice = "auto"
    target_type: Choice = "auto"
    directed: bool | None = None
    bipartite: bool | str = "auto"
    count_repeats: bool = False
    min_weight: float | None = None
    id_type: str | None = None
    date_format: str | None = None
    format: str | None = None
    sep: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    types: tuple[str, ...] | None = None  # of the ends of a typed graph's table. If empty, its header names them.
    adds: bool = False  # to a graph that has those types, so it need not be a table
    continues: bool = False  # that graph's own rows, so relations and times count, and all may be under `min_weight`

    def __post_init__(self) -> None:
        check_id_type(self.id_type)
        for name in ENDS + DETAILS:
            column = getattr(self, name)
            is_position = isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0
            self._require(name, column is None or isinstance(column, str) or is_position, "a column's name or position")
        for name, unset in {"directed": None, "bipartite": "auto", "count_repeats": None, "header": None}.items():
            is_flag = isinstance(flag := getattr(self, name), bool | np.bool_)
            self._require(name, is_flag or flag is None or (isinstance(flag, str) and flag == unset), "True or False")
            setattr(self, name, bool(flag) if is_flag else unset)
        is_limit = isinstance(self.min_weight, Real) and 0 <= self.min_weight <= sys.float_info.max
        self._require("min_weight", self.min_weight is None or is_limit, "0 or more")
        self._require("format", self.format in (None, *FORMATS), f"one of {', '.join(FORMATS)}")
        self._require("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        self._require("date_format", self.date_format is None or "%" in str(self.date_format), "such as '%d/%m/%Y'")
        if self.sep is not None:
            self.sep = _SEPARATOR_NAMES.get(str(self.sep), self.sep)
            is_mark = isinstance(self.sep, str) and (len(self.sep) == 1 or self.sep == "::") and self.sep.isascii()
            self._require("sep", is_mark and self.sep not in '"\r\n\0', "one ASCII character, such as ',', or '::'")

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Options":
        """From a function's own, of which only some are options."""
        return cls(**{name: value for name, value in arguments.items() if name in cls.__dataclass_fields__})

    @property
    def chosen(self) -> dict[str, Any]:
        """The columns that the caller chose, by their roles."""
        columns = {role: getattr(self, role) for role in ENDS + DETAILS}
        return {role: it for role, it in columns.items() if it is not None and (role in ENDS or it != "auto")}

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {expected}, not {shown(getattr(self, name))}.")
