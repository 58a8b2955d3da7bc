"""Pairs of ids that are asked about, in the forms in which users have them, and the types of their nodes."""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import as_ids, of_type, to_numpy
from neembed.base.options import ENDS as ROLES
from neembed.graph.graph import Graph, on_shards
from neembed.graph.parts import Pair
from neembed.graph.types import prefixes
from neembed.schema.names import column_types, normal

Types = dict[str, list[str]]  # each type, and those that it has edges to or from

_TYPES = WeakKeyDictionary[Graph, Types]()  # finding them reads every arc, and a graph never changes


def types_of(graph: Graph) -> Types:
    """A graph has types if every id starts with one, even if it was written out and then read as plain."""
    if graph not in _TYPES:
        types = list(graph.node_types or prefixes(graph.ids))
        kinds = [of_type(graph.ids, name) for name in types]
        linked = on_shards(graph, lambda arcs: arcs.linked(kinds)) if types else np.empty((0, 0), bool)
        _TYPES[graph] = {name: list(compress(types, row)) for name, row in zip(types, linked | linked.T, strict=True)}
    return _TYPES[graph]


def only_relation(graph: Graph) -> Pair | None:
    """The source's and the target's type, if they were named and are those of every edge."""
    relations = graph._parts.end_types
    kinds = {frozenset((name, other)) for name, others in types_of(graph).items() for other in others}
    return relations[0] if len(relations) == 1 and kinds <= {frozenset(relations[0])} else None


def type_numbers(ids: np.ndarray, types: Iterable[str]) -> np.ndarray:
    """For ids in any order, the index of each one's type, or -1."""
    numbers, spellings = np.full(len(ids), -1, np.int16), pa.array(ids).cast(pa.large_string())
    for number, name in enumerate(types):
        numbers[to_numpy(pc.starts_with(spellings, f"{name}:"))] = number
    return numbers


def are_reversed(
    graph: Graph, sources: np.ndarray, targets: np.ndarray, *, relations: Sequence[Pair] = ()
) -> np.ndarray:
    """For undirected edges by their nodes' positions, which run against `relations`, or else the graph's own."""
    flags, relations = np.zeros(len(sources), np.bool_), relations or graph._parts.end_types
    for ends in () if graph.directed else relations:
        if ends[::-1] not in relations:
            first, last = (of_type(graph.ids, name) for name in ends)
            flags |= (last.start <= sources) & (sources < last.stop) & (first.start <= targets) & (targets < first.stop)
    return flags


def first_side_first(
    graph: Graph, sources: np.ndarray, targets: np.ndarray, *, relations: Sequence[Pair] = ()
) -> pd.DataFrame:
    """Edges by their nodes' positions, with those that `are_reversed` turned round."""
    turn = are_reversed(graph, sources, targets, relations=relations)
    sources, targets = np.where(turn, targets, sources), np.where(turn, sources, targets)
    return pd.DataFrame({"source": graph.ids[sources], "target": graph.ids[targets]})


def pairs_table(pairs: Any, graph: Graph | None, what: str = "pairs", widths: Collection[int] = (2,)) -> pd.DataFrame:
    """A frame that starts with `source` and `target`, with ids as `graph` spells them. Other columns follow."""
    types = list(types_of(graph)) if graph else []
    frame = _edges_of(pairs, graph, types, what) if isinstance(pairs, Graph) else _as_frame(pairs, what, widths)
    if (
        schema := graph and graph._parts.report and graph._parts.report.schema
    ):  # the columns that the graph was read from keep their roles
        roles = {schema.label(role): role for role in (*ROLES, "weight")}
        renamed = {column: roles[label] for column in frame.columns if (label := repr(str(column).strip())) in roles}
        if set(ROLES) <= set(renamed.values()) and not set(ROLES) <= set(frame.columns):
            if "weight" in frame and "weight" not in renamed.values():
                renamed.setdefault("weight", "weight")
            frame = frame[list(renamed)].rename(columns=renamed)
    by_name = {normal(str(column)): column for column in frame.columns}
    if graph and len(typed := column_types(frame.columns, types)) == 2:
        ends, sides = list(typed), tuple(typed.values())
        if sides not in graph._parts.end_types and sides[::-1] in graph._parts.end_types:
            ends, sides = ends[::-1], sides[::-1]
    elif set(ROLES) <= by_name.keys():
        ends, sides = [by_name[name] for name in ROLES], (graph and only_relation(graph)) or ()
    else:
        named = f", or two of {types}," if types else ","
        raise InputError(
            f"{what} needs the columns 'source' and 'target'{named} but has {list(frame.columns)}. Rename them."
        )
    ids = [
        to_numpy(as_ids(frame[end], what=f"the {role}s of the {what}")) for role, end in zip(ROLES, ends, strict=True)
    ]
    if sides and all(np.all(type_numbers(column, types) < 0) for column in ids):
        ids = [np.array([f"{side}:{id}" for id in column], object) for side, column in zip(sides, ids, strict=True)]
    others = frame.drop(columns=[*ends, *ROLES], errors="ignore").reset_index(drop=True)
    return pd.concat([pd.DataFrame(dict(zip(ROLES, ids, strict=True))), others], axis=1)


def _edges_of(pairs: Graph, graph: Graph | None, types: list[str], what: str) -> pd.DataFrame:
    """A graph whose ids lack `types` becomes the table that it was read from, whose columns say which is which."""
    sources, (_, targets, weights) = pairs.adjacency.sources(), pairs.adjacency
    kept = slice(None) if pairs.directed else sources <= targets
    is_alike = not (types and pairs.num_edges) or bool(np.all(type_numbers(pairs.ids, types) >= 0))
    relations = graph._parts.end_types if graph and is_alike else ()
    frame = first_side_first(pairs, sources[kept], targets[kept], relations=relations)
    frame = frame if weights is None else frame.assign(weight=weights[kept])
    if is_alike:
        return frame
    if len(sides := list(pairs.node_types)) == 2:
        for role, side in zip(ROLES, sides, strict=True):
            frame[role] = frame[role].str.removeprefix(f"{side}:")
        return frame.rename(columns=dict(zip(ROLES, sides, strict=True)))
    if np.any(type_numbers(pairs.ids, types) >= 0):
        return frame
    if not pairs.directed:
        raise InputError(
            f"{what} is an undirected graph with ids such as {pairs.ids[:2].tolist()}, which do not say which of "
            f"{types} they are. Pass its table instead, or read it as the training graph was, as with bipartite=True."
        )
    labels = list(map(it.label, ROLES)) if (it := pairs._parts.report and pairs._parts.report.schema) else ROLES
    names = {role: label[1:-1] for role, label in zip(ROLES, labels, strict=True) if label and label[0] in "'\""}
    return frame.rename(columns=names)


def _as_frame(pairs: Any, what: str, widths: Collection[int]) -> pd.DataFrame:
    if isinstance(pairs, pd.DataFrame | pa.Table):
        return pairs if isinstance(pairs, pd.DataFrame) else pairs.to_pandas()
    rows = list(pairs) if isinstance(pairs, Iterable) and not isinstance(pairs, str) else [pairs]
    for row in rows:
        if not isinstance(row, tuple | list | np.ndarray) or len(row) not in widths or len(row) != len(rows[0]):
            raise InputError(f"{what} must be a DataFrame or a list of (source, target), but it has {row!r:.60}.")
    columns = [*ROLES, "weight"][: len(rows[0]) if rows else 2]
    return pd.DataFrame(map(tuple, rows), columns=columns, dtype=object)
