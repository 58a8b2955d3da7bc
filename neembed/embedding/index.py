"""An embedding's nodes, as its user asks for them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.pieces import as_python
from neembed.graph.nodes import NodeIndex

Id = int | str


class RowIndex(NodeIndex):
    @property
    def kind(self) -> str:
        return "integer" if self.ids.type == pa.int64() else "string"

    def find_one(self, id: object) -> int:
        id = str(id) if isinstance(id, tuple) else id  # as a networkx node that is a tuple became an id
        try:
            return int(self.find([id])[0])
        except InputError:  # what cannot be an id is not among them
            return -1

    def position(self, id: object) -> int:
        position = self.find_one(id)
        if position < 0:
            raise self._unknown(id)
        return position

    def positions(self, ids: Any, what: str = "ids") -> np.ndarray:
        positions = self.find(ids := listed(ids, what))
        self.require(ids, positions >= 0)
        return positions

    def require(self, ids: Any, are_known: np.ndarray) -> None:
        if len(unknown := np.flatnonzero(~are_known)):
            raise self._unknown(next(islice(ids, unknown[0], None)), len(unknown) - 1)

    def _unknown(self, id: Any, others: int = 0) -> KeyError:
        id, more = as_python(id), f", nor are {others:,} more of those asked for" if others else ""
        hint, given = (
            "",
            pa.array([ascii(id) if not isinstance(id, str) or not id.isprintable() else id], pa.large_string()),
        )
        if isinstance(id, slice):
            hint = " To pick rows by position, slice .vectors."
        elif self.is_spelled and self.split(given, None)[0][0] < 0:
            guesses = [self.as_spelled(given, name)[0].as_py() for name in sorted(self.types)]
            meant = [guess for guess in guesses if self.find_one(guess) >= 0] or [self.array[0]]
            hint = f" Give it with its type, as in {' or '.join(map(repr, meant))}."
        return KeyError(f"The id {id!r} is not in the embedding{more}.{hint}")

    def among(self, among: Any) -> np.ndarray | range | None:
        """The positions that a search's `among` stands for, ascending."""
        if isinstance(among, str):
            nodes, name = self.typed_for(among, "among")
            return nodes.of_type(name)
        if (
            isinstance(among, list | tuple | set)
            and among
            and all(self.type_named(it) and self.find_one(it) < 0 for it in among)
        ):
            return self.of_type(*sorted(str(self.type_named(it)) for it in among))
        return None if among is None else np.unique(self.positions(among, "among"))

    def typed_for(self, side: str, option: str) -> tuple[NodeIndex, str]:
        """The type that `side` names, and these nodes with it. It may be a prefix that only some ids have."""
        nodes, name = (self, own) if (own := self.type_named(side)) else (NodeIndex(self.ids, [str(side)]), str(side))
        if own or len(nodes.of_type(name)):
            return nodes, name
        way_out = "Only the nodes of a typed graph, or of one with two sides, as with bipartite=True, have one."
        if self.types:
            way_out = f"Give {option} as {' or '.join(map(repr, self.types))}."
        or_ids = " or a collection of ids" * (option == "among")
        raise InputError(f"{option} must be a side{or_ids}, but no node has the side or type {side!r}. {way_out}")


def listed(ids: Any, what: str = "ids") -> Any:
    """A collection of ids that can be read twice."""
    if not is_collection(ids):
        raise InputError(f"{what} must be a collection of ids, such as [{ids!r}].")
    if hasattr(ids, "columns"):  # iterating over a data frame would give its column labels
        raise InputError(f"{what} is a table. Pass its column of ids.")
    return ids if hasattr(ids, "dtype") or isinstance(ids, pa.Array | pa.ChunkedArray) else list(ids)


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
