"""Nodes: their ids, their positions and their types. Nothing else takes an id apart.

A type is a property of a node, and a prefix such as `user:` is only how it may be spelled. So `user:42` in one index
is the same node as the `42` of type `user_id` in another.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import IdIndex, as_ids, to_numpy
from neembed.schema.names import kind_of, normal, type_key

NO_TYPE = -1

_MAX_PREFIXES = 60  # with more, a colon is just a part of the ids
_PREFIX = re.compile(r"([^\W\d][^:]*):(?!//)")
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]{0,14})[.,]0$"
_TEXT = pa.large_string()


class NodeIndex:
    def __init__(self, ids: pa.Array, types: Sequence[str] = (), codes: np.ndarray | None = None) -> None:
        """`ids` ascend. `codes` has each node's place in `types`. Without it, ids start with their type and a colon."""
        self.ids, self.declared, self._codes = ids, tuple(types), codes
        self._members: dict[tuple[str, ...], np.ndarray | range] = {}

    @classmethod
    def with_sides(cls, ids: pa.Array, sides: Sequence[str], codes: np.ndarray) -> Self:
        """Two sides whose ids stay as written. If each has a prefix of its own, that is its name."""
        if len((own := cls(ids)).types) == 2 and np.array_equal(own.codes, codes ^ codes[0]):
            return cls(ids, own.types[::-1] if codes[0] else own.types)
        return cls(ids, sides, codes)

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.ids, self.declared, self._codes)  # the rest is cached, and can be large

    @cached_property
    def array(self) -> np.ndarray:
        ids = to_numpy(self.ids)
        ids.flags.writeable = False
        return ids

    @cached_property
    def lookup(self) -> IdIndex:
        return IdIndex(self.array)

    @cached_property
    def types(self) -> tuple[str, ...]:
        """Those that were declared, or else those that all the ids start with, as after an export to text."""
        if self.declared or self._codes is not None or self.ids.type == pa.int64():
            return self.declared
        found, at = list[str](), 0
        while at < len(self):
            if len(found) == _MAX_PREFIXES or not (match := _PREFIX.match(self.ids[at].as_py())):
                return ()
            found.append(match[1])
            at = self._run(match[1]).stop
        return tuple(found)

    @property
    def is_spelled(self) -> bool:
        """Whether the ids start with their types."""
        return self._codes is None and bool(self.types)

    @property
    def prefixes(self) -> tuple[str, ...]:
        return self.types if self.is_spelled else ()

    @property
    def hidden_types(self) -> tuple[str, ...]:
        """The types, if the ids do not show them."""
        return () if self.is_spelled else self.types

    @cached_property
    def codes(self) -> np.ndarray:
        """Each node's place in `types`, or `NO_TYPE`."""
        if self._codes is not None:
            return self._codes
        codes = np.full(len(self), NO_TYPE, np.int16)
        for name in sorted(self.types):  # so `a:b:7` is of the type `a:b` and not `a`
            codes[self._run(name)] = self.types.index(name)
        return codes

    @cached_property
    def bare(self) -> pa.Array:
        """The ids as strings, without their types."""
        return _stripped(self.ids, self.types) if self.is_spelled else self.ids.cast(_TEXT)

    def counts(self) -> dict[str, int]:
        """The nodes of each declared type."""
        return {name: len(self.of_type(name)) for name in self.declared}

    def of_type(self, *names: str) -> np.ndarray | range:
        """The positions of the nodes of these types, ascending."""
        if names not in self._members:
            found = np.flatnonzero(np.isin(self.codes, [self.types.index(it) for it in names if it in self.types]))
            is_run = len(found) and found[-1] - found[0] + 1 == len(found)
            self._members[names] = range(found[0], found[-1] + 1) if is_run else found
        return self._members[names]

    def type_named(self, name: object) -> str | None:
        """The one of `types` that a column, or another index, calls so: `paper` for `Papers` or `paper_id`."""
        if not isinstance(name, str) or name in self.types:
            return name if isinstance(name, str) else None
        alike = [own for own in self.types if normal(own) == normal(name)]
        alike = alike or [own for own in self.types if type_key(own) == type_key(name) != ""]
        return alike[0] if len(alike) == 1 else None

    def find(self, ids: Any) -> np.ndarray:
        """The position of each of `ids` by its spelling, or -1."""
        return self.lookup.find(ids)

    def match(self, other: "NodeIndex") -> np.ndarray:
        """The position of each node of `other`, or -1: by type and bare id where both have types, and else by id."""
        return np.arange(len(self)) if other is self else self.find(self.spelling(other))

    def spelling(self, other: "NodeIndex") -> pa.Array:
        """The ids that the nodes of `other` have here, or would have."""
        own, other = self._beside(other), other._beside(self)
        if not (own.types and other.types):
            return other.ids
        types, codes = own._joined_types(other)
        is_as_written = (codes == NO_TYPE) | ((codes >= len(own.types)) & (own.is_spelled or other.is_spelled))
        if own.is_spelled == other.is_spelled is True and {*other.types} <= {*own.types}:
            return other.ids
        return pc.if_else(is_as_written, other.ids.cast(_TEXT), own._spelled(other.bare, types, codes))

    def codes_of(self, other: "NodeIndex") -> np.ndarray:
        """For each node of `other`, known here or not, its place in these `types`, or `NO_TYPE`."""
        positions, codes = self.match(other), self._joined_types(other)[1]
        if self.is_spelled and not other.types:
            codes = NodeIndex(other.ids, self.types).codes
        codes = np.where(codes < len(self.types), codes, NO_TYPE).astype(np.int16)
        codes[positions >= 0] = self.codes[positions[positions >= 0]]
        return codes

    def split(self, ids: pa.Array, name: str | None) -> tuple[np.ndarray, pa.Array]:
        """A column's codes and bare ids. They are of the type `name`, or of none, unless they spell their own."""
        codes = np.full(len(ids), self.types.index(name) if name else NO_TYPE, np.int16)
        if ids.type != pa.int64() and self.types and pc.any(pc.match_substring(ids, ":")).as_py():
            start = "|".join([*map(re.escape, sorted(self.types, reverse=True)), "[^:]+"])
            starts = pc.struct_field(pc.extract_regex(ids, f"^(?P<type>{start}):"), 0).dictionary_encode()
            named = {it: own for it in starts.dictionary.to_pylist()[:_MAX_PREFIXES] if (own := self._prefix_of(it))}
            places = pc.index_in(starts, pa.array(list(named), _TEXT)).fill_null(-1)
            own_codes = np.array([*map(self.types.index, named.values()), NO_TYPE], np.int16)[to_numpy(places)]
            if named and (name in (None, *named.values()) or own_codes.min() >= 0):
                return own_codes, _stripped(ids, list(named))
        if len(self) and not re.search(r"[.,]0$", str(self.array[next(iter(self.of_type(name or "")), 0)])):
            ids = _as_integers(ids)
        return codes, ids

    def as_spelled(self, ids: pa.Array, column: object) -> pa.Array:
        """A column's ids as they are, or would be, here. It may be named for their type."""
        codes, bare = self.split(ids, self.type_named(column))
        return self._spelled(bare, self.types, codes) if np.any(codes >= 0) else bare

    def of_column(self, ids: pa.Array, column: object) -> tuple["NodeIndex", np.ndarray]:
        """As `alike`, for a column's distinct ids. Without a name, those that are new have no type."""
        codes, bare = self.split(ids, self.type_named(column))
        if self.hidden_types and np.any(known := (codes < 0) & ((positions := self.find(bare)) >= 0)):
            codes[known] = self.codes[positions[known]]
        return self._made(bare, self.types, codes, self.is_spelled, bool(self.declared))

    def as_declared(self) -> "NodeIndex":
        """With no types but declared ones, so that a prefix such as `dbpedia:` is just a part of an id."""
        return self if self.declared else NodeIndex(self.ids, (), np.full(len(self), NO_TYPE, np.int16))

    def crossed(self) -> "NodeIndex":
        """Of two types: the same positions, with each node given the other type."""
        return NodeIndex(self.bare, self.types[::-1], self.codes)

    def with_prefixes(self, types: Sequence[str]) -> pa.Array:
        """The ids as in an index that starts them with these types, or with none."""
        if not types:
            return self.bare if self.declared and self.is_spelled else self.ids
        return NodeIndex(pa.array([], _TEXT), types).spelling(self)

    def take(self, positions: np.ndarray) -> "NodeIndex":
        """`positions` ascend."""
        codes = None if self._codes is None else self._codes[positions]
        return NodeIndex(self.ids.take(positions), self.declared, codes)

    def side(self, name: str, positions: np.ndarray) -> tuple["NodeIndex", np.ndarray]:
        """Of some positions, the nodes of one type with their bare ids, and their positions in that order."""
        positions = positions[self.codes[positions] == self.types.index(name)]
        bare = as_ids(self.bare.take(positions), what=f"the ids of {name!r}")
        nodes, order = _in_order(bare, [name], np.zeros(len(bare), np.int16))
        return nodes, positions[order]

    def alike(self, other: "NodeIndex") -> tuple["NodeIndex", np.ndarray]:
        """The nodes of `other` with the types and the spelling of these, and their positions there in that order."""
        return self._with(other, self.ids[:0], self.codes[:0], np.arange(len(other)))

    def union(self, other: "NodeIndex") -> tuple["NodeIndex", np.ndarray, np.ndarray]:
        """All the nodes, and the positions there of these and of the others.

        They are spelled as these are, unless two nodes of different types would then have one id.
        """
        own, is_new = self._beside(other), (theirs := self.match(other)) < 0
        nodes, order = self._with(other, own.bare if own.is_spelled else own.ids, own.codes, np.flatnonzero(is_new))
        positions = np.empty(len(nodes), np.int64)
        positions[order] = np.arange(len(nodes))
        theirs[~is_new], theirs[is_new] = positions[theirs[~is_new]], positions[len(self) :]
        return nodes, positions[: len(self)], theirs

    def _with(
        self, other: "NodeIndex", bare: pa.Array, codes: np.ndarray, more: np.ndarray
    ) -> tuple["NodeIndex", np.ndarray]:
        """Some of these nodes and `more` of `other`, and the order that sorts them."""
        own, other = self._beside(other), other._beside(self)
        types, their_codes = own._joined_types(other)
        ids = pa.concat_arrays([bare.cast(_TEXT), other.bare.take(more)])
        codes = np.append(codes, their_codes[more]).astype(np.int16)
        is_spelled = (own if own.types else other).is_spelled
        return self._made(ids, types, codes, is_spelled, bool(own.declared or other.declared))

    def _made(
        self, bare: pa.Array, types: Sequence[str], codes: np.ndarray, is_spelled: bool, are_declared: bool
    ) -> tuple["NodeIndex", np.ndarray]:
        if is_spelled or (types and len(bare.unique()) < len(bare)):
            return _in_order(prefixed_by(bare, types, codes), types if are_declared else (), None)
        ids = as_ids(bare, what="the ids", id_type="string" if len(self) and self.ids.type == _TEXT else None)
        return _in_order(ids, types, codes if types else None)

    def _beside(self, other: "NodeIndex") -> "NodeIndex":
        """A prefix that nobody declared, and that is none of the other's types, is just a part of an id."""
        if self.declared or not self.types or not other.hidden_types or any(map(other.type_named, self.types)):
            return self
        return self.as_declared()

    def _joined_types(self, other: "NodeIndex") -> tuple[list[str], np.ndarray]:
        """These types and then the new ones of `other`, and each of its nodes' place among them."""
        names = [self.type_named(name) for name in other.types]
        names = [
            own if names.count(own) == 1 or own == it else None for own, it in zip(names, other.types, strict=True)
        ]
        if None in names and len(self.hidden_types) > 1 and len(other.hidden_types) > 1:
            # Columns get renamed. Where the ids need no prefix, those that recur show which side is which.
            positions = self.find(other.ids)
            for code in (code for code, own in enumerate(names) if own is None):
                found = self.codes[positions[(other.codes == code) & (positions >= 0)]]
                name = self.types[np.bincount(found.clip(0), minlength=1).argmax()]
                if len(found) and name not in names and may_be_one_type(name, other.types[code]):
                    names[code] = name
        theirs = [own or name for own, name in zip(names, other.types, strict=True)]
        types = list(dict.fromkeys([*self.types, *theirs]))
        return types, np.array([*map(types.index, theirs), NO_TYPE], np.int16)[other.codes]

    def _spelled(self, bare: pa.Array, types: Sequence[str], codes: np.ndarray) -> pa.Array:
        """Where ids have no prefix, one is given only to keep a node apart from that of another type."""
        if not self.is_spelled:
            positions, found = self.find(bare), codes.copy()
            found[positions >= 0] = self.codes[positions[positions >= 0]]
            codes = np.where((found == codes) | (found == NO_TYPE), NO_TYPE, codes)
        return prefixed_by(bare, types, codes)

    def _prefix_of(self, start: str) -> str | None:
        """The type that this start of an id stands for. Ids that stay as written may have it as a part."""
        run = self._run(start)
        return None if self.hidden_types and run.start < run.stop else self.type_named(start)

    def _run(self, name: str) -> slice:
        """Of the ids that start with `name:`. Ids are in order, and ";" comes right after ":"."""
        if self.ids.type == pa.int64():
            return slice(0, 0)
        return slice(*np.searchsorted(self.array, np.array([f"{name}:", f"{name};"], object)))


def may_be_one_type(first: str, second: str) -> bool:
    """True of `user` and `customer`, and of names that say nothing, but not of `user` and `tag`."""
    return len({kind_of(first), kind_of(second)} - {None}) < 2


def prefixed(name: str, ids: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(ids.cast(_TEXT), 0, 0, f"{name}:")


def prefixed_by(ids: pa.Array, types: Sequence[str], codes: np.ndarray) -> pa.Array:
    starts = pa.array([*(f"{name}:" for name in types), ""], _TEXT).take(codes % (len(types) + 1))
    return pc.binary_join_element_wise(starts, ids.cast(_TEXT), pa.scalar("", _TEXT))


def _stripped(ids: pa.Array, types: Sequence[str]) -> pa.Array:
    names = "|".join(map(re.escape, sorted(types, reverse=True)))
    return pc.replace_substring_regex(ids.cast(_TEXT), f"(?s)^({names}):(.*)", r"\2", max_replacements=1)


def _in_order(ids: pa.Array, types: Sequence[str], codes: np.ndarray | None) -> tuple[NodeIndex, np.ndarray]:
    order = to_numpy(pc.sort_indices(ids)).astype(np.int64)
    return NodeIndex(ids.take(order), types, None if codes is None else codes[order]), order


def _as_integers(ids: pa.Array) -> pa.Array:
    """`7` for `7.0` if all are so, which is how pandas writes a column of integers that had a gap."""
    if pa.types.is_integer(ids.type) or not len(ids) or not re.match(_WHOLE_FLOAT, ids[0].as_py()):
        return ids
    is_float = pc.and_(pc.match_substring_regex(ids, _WHOLE_FLOAT), pc.ends_with(ids, ids[0].as_py()[-2:]))
    return pc.utf8_slice_codeunits(ids, 0, -2) if pc.all(is_float).as_py() else ids
