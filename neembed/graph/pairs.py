"""Pairs of ids that are asked about, in the forms in which users have them, and the types of their nodes."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import as_ids, of_type, to_numpy
from neembed.graph.builder import ROLES
from neembed.graph.graph import Graph
from neembed.graph.names import normal


def types_of(graph: Graph) -> list[str]:
    """`node_types`, or the sides of a bipartite graph that was written out with its prefixes, and read as plain."""
    if graph.node_types or graph.ids.dtype != object:
        return list(graph.node_types)
    names = [id.partition(":")[0] for id in graph.ids[[0, -1]]]
    first, second = (of_type(graph.ids, name) for name in names)
    offsets, targets, _ = graph.adjacency
    if first.start or first.stop != second.start or second.stop != graph.num_nodes:
        return []
    cut = offsets[second.start]
    return names if np.all(targets[:cut] >= second.start) and np.all(targets[cut:] < second.start) else []


def type_numbers(ids: np.ndarray, types: Iterable[str]) -> np.ndarray:
    """For ids in any order, the index of each one's type, or -1."""
    numbers, spellings = np.full(len(ids), -1, np.int16), pa.array(ids).cast(pa.large_string())
    for number, name in enumerate(types):
        numbers[to_numpy(pc.starts_with(spellings, f"{name}:"))] = number
    return numbers


def first_side_first(graph: Graph, sources: np.ndarray, targets: np.ndarray) -> pd.DataFrame:
    """Edges by their nodes' positions. An undirected one starts at the type that was given first."""
    if graph.node_types and not graph.directed:
        numbers = type_numbers(graph.ids, graph.node_types)
        turn = numbers[sources] > numbers[targets]
        sources, targets = np.where(turn, targets, sources), np.where(turn, sources, targets)
    return pd.DataFrame({"source": graph.ids[sources], "target": graph.ids[targets]})


def pairs_table(
    pairs: Any, types: Collection[str], what: str = "pairs", widths: Collection[int] = (2,)
) -> pd.DataFrame:
    """A frame that starts with `source` and `target`, whose ids have their types' prefixes. Other columns follow."""
    if isinstance(pairs, Graph):
        sources, (_, targets, weights) = pairs.adjacency.sources(), pairs.adjacency
        kept = slice(None) if pairs.directed else sources <= targets
        frame = first_side_first(pairs, sources[kept], targets[kept])
        frame = frame if weights is None else frame.assign(weight=weights[kept])
    elif isinstance(pairs, pd.DataFrame | pa.Table):
        frame = pairs if isinstance(pairs, pd.DataFrame) else pairs.to_pandas()
    else:
        rows = list(pairs) if isinstance(pairs, Iterable) and not isinstance(pairs, str) else [pairs]
        for row in rows:
            if not isinstance(row, tuple | list | np.ndarray) or len(row) not in widths or len(row) != len(rows[0]):
                raise InputError(f"{what} must be a DataFrame or a list of (source, target), but it has {row!r:.60}.")
        columns = [*ROLES, "weight"][: len(rows[0]) if rows else 2]
        frame = pd.DataFrame(map(tuple, rows), columns=columns, dtype=object)

    by_name = {normal(str(column)): column for column in frame.columns}
    sides = [name for name in types if normal(name) in by_name]
    if len(sides) == 2:
        ends = [by_name[normal(name)] for name in sides]
    elif set(ROLES) <= by_name.keys():
        ends, sides = [by_name[name] for name in ROLES], list(types) if len(types) == 2 else []
    else:
        named = f", or two of {list(types)}," if types else ","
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
