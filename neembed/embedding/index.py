"""An embedding's nodes, as its user asks for them."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, to_numpy
from neembed.base.pieces import as_python
from neembed.graph.nodes import NodeIndex

Id = int | str

_SPELLING_SAMPLE = 100
_MAX_PADDED_WIDTH = 20


def find_one(nodes: NodeIndex, id: object) -> int:
    id = str(id) if isinstance(id, tuple) else id  # as a networkx node that is a tuple became an id
    try:
        return int(nodes.find([id])[0])
    except InputError:  # what cannot be an id is not among them
        return -1


def position_of(nodes: NodeIndex, id: object) -> np.ndarray:
    """As an array of one."""
    position = np.array([find_one(nodes, id)])
    require_known(nodes, [id], position >= 0)
    return position


def positions_of(nodes: NodeIndex, ids: Any, what: str = "ids") -> np.ndarray:
    positions = nodes.find(ids := listed_for(nodes, ids, what))
    require_known(nodes, ids, positions >= 0)
    return positions


def require_known(nodes: NodeIndex, ids: Any, are_known: np.ndarray) -> None:
    if not len(unknown := np.flatnonzero(~are_known)):
        return
    id, hint = as_python(next(islice(ids, unknown[0], None))), ""
    given = pa.array([id if isinstance(id, str) and id.isprintable() else ascii(id)], pa.large_string())
    if isinstance(id, slice):
        hint = " To pick rows by position, slice .vectors."
    elif nodes.is_spelled and nodes.split(given, None)[0][0] < 0:
        guesses = [nodes.as_spelled(given, name)[0].as_py() for name in sorted(nodes.types)]
        meant = [guess for guess in guesses if find_one(nodes, guess) >= 0] or [nodes.array[0]]
        hint = f" Give it with its type, as in {' or '.join(map(repr, meant))}."
    elif twins := [it for it in _respellings(given[0].as_py()) if find_one(nodes, it) >= 0]:
        hint = f" It has {twins[0]!r}. If that is the same node, write them alike: in pandas, read ids with dtype=str."
    more = f", nor are {len(unknown) - 1:,} more of those asked for" * (len(unknown) > 1)
    raise KeyError(f"The id {id!r} is not in the embedding{more}.{hint}")


def positions_among(nodes: NodeIndex, among: Any) -> np.ndarray | range | None:
    """Those that a search's `among` stands for, ascending."""
    if isinstance(among, str):
        nodes, name = typed_for(nodes, among, "among")
        return nodes.of_type(name)
    names = among if isinstance(among, list | tuple | set) else ()
    if names and all(nodes.type_named(it) and find_one(nodes, it) < 0 for it in names):
        return nodes.of_type(*sorted(str(nodes.type_named(it)) for it in names))
    return None if among is None else np.unique(positions_of(nodes, among, "among"))


def typed_for(nodes: NodeIndex, side: str, option: str) -> tuple[NodeIndex, str]:
    """The nodes with the type that `side` names, and that type. It may be a prefix that only some ids have."""
    if name := nodes.type_named(side):
        return nodes, name
    if len((by_prefix := NodeIndex(nodes.ids, [str(side)])).of_type(str(side))):
        return by_prefix, str(side)
    way_out = "Only the nodes of a typed graph, or of one with two sides, as with bipartite=True, have one."
    if nodes.types:
        way_out = f"Give {option} as {' or '.join(map(repr, nodes.types))}."
    or_ids = " or a collection of ids" * (option == "among")
    raise InputError(f"{option} must be a side{or_ids}, but no node has the side or type {side!r}. {way_out}")


def refuse_near_misses(index: IdIndex, absent: pa.Array, what: str) -> None:
    """`absent` are ids that `index` lacks. Only a sample is respelled, so the cost does not follow the index."""
    if not len(absent):
        return
    sample = list(map(str, absent[:: -(-len(absent) // _SPELLING_SAMPLE)].to_pylist()))
    guesses = [(id, guess) for id in sample for guess in _respellings(id) if guess and guess != id]
    found = index.find([guess for _, guess in guesses]) >= 0
    twins = dict(pair for pair, is_known in zip(guesses, found, strict=True) if is_known)
    if 20 * len(twins) > len(sample):  # a few codes may differ only in case by chance
        id, twin = min(twins.items())
        raise InputError(
            f"{what} ids such as {id!r}, where the embedding has {twin!r}. If they are the same nodes, write them "
            "alike. If not, rename them or leave them out."
        )


def require_same_spelling(nodes: NodeIndex, more: NodeIndex, what: str) -> None:
    """`refuse_near_misses` of those of `more` that `nodes` lacks."""
    spelled = nodes.spelling(more)
    refuse_near_misses(nodes.lookup, spelled.filter(nodes.find(spelled) < 0), what)


def _respellings(id: str) -> list[str]:
    kind, colon, bare = id.strip().rpartition(":")
    bare = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", bare.strip())
    if bare.isdecimal():
        return [kind + colon + it for it in (bare, *map(bare.zfill, range(len(bare) + 1, _MAX_PADDED_WIDTH + 1)))]
    return [kind + colon + it for it in (bare, bare.lower(), bare.upper(), bare.title())]


def listed(ids: Any, what: str = "ids") -> Any:
    """A collection of ids that can be read twice."""
    if not is_collection(ids):
        raise InputError(f"{what} must be a collection of ids, such as [{ids!r}].")
    if hasattr(ids, "columns"):  # iterating over a data frame would give its column labels
        raise InputError(f"{what} is a table. Pass its column of ids.")
    return ids if hasattr(ids, "dtype") or isinstance(ids, pa.Array | pa.ChunkedArray) else list(ids)


def listed_for(nodes: NodeIndex, ids: Any, what: str = "ids") -> Any:
    """As `listed`. The ids of a pandas index or column that is named for a type get its prefix."""
    if nodes.is_spelled and nodes.type_named(name := getattr(ids, "name", None)) and len(ids):
        return to_numpy(nodes.as_spelled(as_ids(ids, what=what), name))
    return listed(ids, what)


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
