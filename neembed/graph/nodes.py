"""Nodes: their ids, their positions and their types.

A type is a property of a node, and a prefix such as `user:` is only how it may be spelled. So `user:42` in one index
is the same node as the `42` of type `user_id` in another.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import IdIndex, as_ids, of_type, to_numpy
from neembed.schema.names import type_named

NO_TYPE = -1

_MAX_PREFIXES = 60  # with more, a colon is just a part of the ids
_PREFIX = re.compile(r"([^\W\d][^:]*):(?!//)")


class NodeIndex:
    def __init__(self, ids: pa.Array, types: Sequence[str] = (), codes: np.ndarray | None = None) -> None:
        """`ids` ascend. `codes` has each node's place in `types`. Without it, ids start with their type and a colon."""
        self.ids, self.declared, self._codes = ids, tuple(types), codes

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return NodeIndex, (self.ids, self.declared, self._codes)  # the rest is cached, and can be large

    @cached_property
    def array(self) -> np.ndarray:
        ids = to_numpy(self.ids)
        ids.flags.writeable = False
        return ids

    @cached_property
    def types(self) -> tuple[str, ...]:
        """Those that were declared, or else those that all the ids start with, as after an export to text."""
        if self.declared or self.ids.type == pa.int64():
            return self.declared
        found, at = list[str](), 0
        while at < len(self):
            if len(found) == _MAX_PREFIXES or not (match := _PREFIX.match(self.ids[at].as_py())):
                return ()
            found.append(match[1])
            at = of_type(self.array, match[1]).stop
        return tuple(found)

    @property
    def is_spelled(self) -> bool:
        """Whether the ids start with their types."""
        return self._codes is None and bool(self.types)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each node's place in `types`, or `NO_TYPE`."""
        if self._codes is not None:
            return self._codes
        codes = np.full(len(self), NO_TYPE, np.int16)
        for name in sorted(self.types):  # so `a:b:7` is of the type `a:b` and not `a`
            codes[(run := of_type(self.array, name)).start : run.stop] = self.types.index(name)
        return codes

    @cached_property
    def bare(self) -> pa.Array:
        """The ids as strings, without their types."""
        ids = self.ids.cast(pa.large_string())
        names = "|".join(map(re.escape, sorted(self.types, reverse=True)))
        return (
            pc.replace_substring_regex(ids, f"^({names}):(.*)", r"\2", max_replacements=1) if self.is_spelled else ids
        )

    def counts(self) -> dict[str, int]:
        """The nodes of each declared type."""
        return {name: len(self.of_type(name)) for name in self.declared}

    def of_type(self, *names: str) -> np.ndarray | range:
        """The positions of the nodes of these types, ascending."""
        wanted = [self.types.index(name) for name in names if name in self.types]
        positions = np.flatnonzero(np.isin(self.codes, wanted))
        is_run = len(positions) and positions[-1] - positions[0] + 1 == len(positions)
        return range(positions[0], positions[-1] + 1) if is_run else positions

    def find(self, ids: Any) -> np.ndarray:
        """The position of each of `ids` by its spelling, or -1."""
        return self._lookup.find(ids)

    def find_as(self, name: str, bare: pa.Array) -> np.ndarray:
        """The position of each node of one of `types`, or -1."""
        if self.is_spelled:
            return self.find(prefixed(name, bare))
        positions = self.find(bare)
        return np.where(self.codes[positions] == self.types.index(name), positions, -1)

    def match(self, other: "NodeIndex") -> np.ndarray:
        """The position of each node of `other`, or -1: by type and bare id where both have the type, else by id."""
        positions = self.find(other.ids)
        for code, name in enumerate(self._own_names(other)):
            if name in self.types:
                positions[other.codes == code] = self.find_as(name, other.bare.filter(other.codes == code))
        return positions

    def take(self, positions: np.ndarray) -> "NodeIndex":
        """`positions` ascend."""
        return NodeIndex(
            self.ids.take(positions), self.declared, None if self._codes is None else self._codes[positions]
        )

    def union(self, other: "NodeIndex") -> tuple["NodeIndex", np.ndarray, np.ndarray]:
        """All the nodes, and the positions there of these and of the others.

        They are spelled as these are, unless two nodes of different types would then have one id.
        """
        is_new, names = (theirs := self.match(other)) < 0, self._own_names(other) if self.types else []
        types = list(dict.fromkeys([*self.types, *names]))
        codes = np.append(
            self.codes,
            np.array([*map(types.index, names), NO_TYPE])[other.codes[is_new] if names else [-1] * is_new.sum()],
        )
        more = (other.bare if names else other.ids.cast(pa.large_string())).filter(is_new)
        ids = pa.concat_arrays([self.bare, more])
        is_spelled = bool(types) and (self.is_spelled or len(ids.unique()) < len(ids))
        if is_spelled:
            starts = pa.array([*(f"{name}:" for name in types), ""], pa.large_string()).take(codes % (len(types) + 1))
            ids = pc.binary_join_element_wise(starts, ids, pa.scalar("", pa.large_string()))
        elif self.ids.type == pa.int64():
            ids = as_ids(ids, what="the ids")
        positions = np.empty(len(ids), np.int64)
        positions[order := to_numpy(pc.sort_indices(ids))] = np.arange(len(ids))
        theirs[~is_new], theirs[is_new] = positions[theirs[~is_new]], positions[len(self) :]
        kept = None if is_spelled or not types else codes[order].astype(np.int16)
        return NodeIndex(ids.take(order), types if self.declared else (), kept), positions[: len(self)], theirs

    def _own_names(self, other: "NodeIndex") -> list[str]:
        """For the types of `other`, where one of these is the same but for its spelling."""
        free = [name for name in self.types if name not in other.types]
        return [name if name in self.types else type_named(name, free) or name for name in other.types]

    @cached_property
    def _lookup(self) -> IdIndex:
        return IdIndex(self.array)


def prefixed(name: str, ids: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(ids.cast(pa.large_string()), 0, 0, f"{name}:")
