"""An embedding's ids, and the positions that they have."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, of_type, to_numpy
from neembed.base.pieces import as_python

Id = int | str


class RowIndex:
    def __init__(self, ids: pa.Array) -> None:
        self.ids = ids  # ascending, as int64 or large_string
        self.kind = "integer" if ids.type == pa.int64() else "string"

    def __reduce__(self) -> tuple[type, tuple[pa.Array]]:
        return RowIndex, (self.ids,)  # the rest is cached, and can be large

    @cached_property
    def array(self) -> np.ndarray:
        ids = to_numpy(self.ids)
        ids.flags.writeable = False
        return ids

    @cached_property
    def lookup(self) -> IdIndex:
        return IdIndex(self.array)

    def find(self, id: object) -> int:
        id = str(id) if isinstance(id, tuple) else id  # as a networkx node that is a tuple became an id
        try:
            return int(self.lookup.find([id])[0])
        except InputError:  # what cannot be an id is not among them
            return -1

    def position(self, id: object) -> int:
        position = self.find(id)
        if position < 0:
            raise self._unknown(id)
        return position

    def positions(self, ids: Any, what: str = "ids") -> np.ndarray:
        positions = self.lookup.find(ids := listed(ids, what))
        self.require(ids, positions >= 0)
        return positions

    def require(self, ids: Any, are_known: np.ndarray) -> None:
        if len(unknown := np.flatnonzero(~are_known)):
            raise self._unknown(next(islice(ids, unknown[0], None)), len(unknown) - 1)

    def _unknown(self, id: Any, others: int = 0) -> KeyError:
        from neembed.graph.types import prefixes

        id, types = as_python(id), prefixes(self.array)
        more = f", nor are {others:,} more of those asked for" if others else ""
        hint = ""
        if isinstance(id, slice):
            hint = " To pick rows by position, slice .vectors."
        elif types and str(id).partition(":")[0] not in types:
            meant = [guess for name in types if self.find(guess := f"{name}:{id}") >= 0] or [self.array[0]]
            hint = f" Give it with its type, as in {' or '.join(map(repr, meant))}."
        return KeyError(f"The id {id!r} is not in the embedding{more}.{hint}")

    def among(self, among: Any) -> np.ndarray | range | None:
        """The positions that a search's `among` stands for, ascending."""
        if isinstance(among, list | tuple | set) and among and all(map(self._is_type, among)):
            from neembed.graph.types import positions_of_types

            return positions_of_types(self.array, among)
        if not isinstance(among, str):
            return None if among is None else np.unique(self.positions(among, "among"))
        if not (positions := of_type(self.array, among)):
            hint = _sides_hint(self.ids.cast(pa.large_string())).replace("Give side", "Give among")
            raise InputError(f"among must be a side or a collection of ids, but no id starts with '{among}:'. {hint}")
        return positions

    def _is_type(self, name: object) -> bool:
        return isinstance(name, str) and ":" not in name and bool(of_type(self.array, name)) and self.find(name) < 0

    def on_side(self, side: str, positions: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """Of some positions, those of one type or side: their bare ids in order, and the positions."""
        prefix, spellings = f"{side}:", self.ids.cast(pa.large_string())
        is_on_side = pc.starts_with(spellings, prefix)
        if not is_on_side.true_count:
            raise InputError(f"No id starts with {prefix!r}. {_sides_hint(spellings)}")
        positions = positions[to_numpy(is_on_side)[positions]]
        bare = as_ids(pc.utf8_slice_codeunits(spellings.take(positions), len(prefix)), what=f"the ids of {side!r}")
        order = pc.sort_indices(bare).to_numpy()  # as integers, 9 comes before 10
        return bare.take(order), positions[order]


def listed(ids: Any, what: str = "ids") -> Any:
    """A collection of ids that can be read twice."""
    if not is_collection(ids):
        raise InputError(f"{what} must be a collection of ids, such as [{ids!r}].")
    if hasattr(ids, "columns"):  # iterating over a data frame would give its column labels
        raise InputError(f"{what} is a table. Pass its column of ids.")
    return ids if hasattr(ids, "dtype") or isinstance(ids, pa.Array | pa.ChunkedArray) else list(ids)


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _sides_hint(spellings: pa.Array) -> str:
    from neembed.graph.types import prefixes

    if types := prefixes(to_numpy(spellings)):
        return f"Give side as {' or '.join(map(repr, types))}."
    return "Only the nodes of a graph from Graph.from_relations, or one that was read with bipartite=True, have sides."
