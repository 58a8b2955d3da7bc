"""Which nodes the numbered rows have, and of which types: what only all the rows can show."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import DoubtfulRow, Edges, EndTypes, Nodes, Schema
from neembed.base.errors import InputError
from neembed.base.ids import as_ids, to_numpy
from neembed.base.options import Options
from neembed.graph.nodes import NO_TYPE, NodeIndex, prefixed
from neembed.graph.numbering import Numbering, distinct
from neembed.graph.parts import Pair
from neembed.graph.spellings import plainly_spelled
from neembed.graph.spooled_rows import RowStore
from neembed.schema.census import are_two_kinds, is_no_edge

_PAIRS_SEEN = 2**22


def settle_nodes(
    rows: RowStore, ids: pa.Array, schema: Schema, notes: list[Any], options: Options, more: pa.Array | None, name: str
) -> tuple[NodeIndex, tuple[Pair, ...]]:
    """The nodes, and the types that rows join. The rows are changed to hold positions among those nodes."""
    sides, end_types = _sides(rows, ids, notes), tuple(sorted({tuple(it) for it in notes if isinstance(it, EndTypes)}))
    doubts = [note for note in notes if isinstance(note, DoubtfulRow)]
    for row in doubts:
        copies = sum(other.cells == row.cells for other in doubts)
        if is_no_edge(row, len(ids), lambda cells, copies=copies: _count(rows, ids, cells) <= copies * len(cells)):  # type: ignore[misc]
            raise InputError(row.refusal)
    index = NodeIndex(ids, list(dict.fromkeys(name for ends in end_types for name in ends)))
    if options.id_type is None and (plain := plainly_spelled(index, sides, name)) is not None:
        ids, flags = _respelled(rows, [plain, plain], sides(), name)
        index, sides = NodeIndex(ids, index.declared), lambda: flags
    # Other names may well be those of one kind of node, as bare ids in `more` then show.
    is_open = schema.kinds == "open" and more is not None and not NodeIndex(distinct([more], name)).types
    if not is_open and are_two_kinds(schema, ids, sides, lambda: _some_pairs(rows)):
        index = _with_sides(rows, ids, sides(), schema, name)
        end_types = ((index.declared * 2)[:2],) if index.declared else ()
    if more is not None and len(more):
        index, positions, _ = index.union(_typed_like(index, more))
        rows.change(_renumbered, np.broadcast_to(positions.astype(np.int32), (2, len(positions))))
    return index, end_types  # type: ignore[return-value]


def _sides(rows: RowStore, ids: pa.Array, notes: list[Any]) -> Callable[[], np.ndarray]:
    """It takes a pass over the rows, which most graphs of one kind of node do not need."""

    @cache
    def sides() -> np.ndarray:
        flags = rows.sides(len(ids))
        for side in (0, 1):
            if listed := [it.ids.cast(ids.type) for it in notes if isinstance(it, Nodes) and it.side == side]:
                flags[side] |= to_numpy(pc.is_in(ids, pa.concat_arrays(listed)))
        return flags

    return sides


def _with_sides(rows: RowStore, ids: pa.Array, sides: np.ndarray, schema: Schema, name: str) -> NodeIndex:
    if not (schema.is_spelled or sides.all(axis=0).any()):
        return NodeIndex.with_sides(ids, schema.sides, sides[1].astype(np.int16))
    if not schema.is_spelled and NodeIndex(ids).types:
        return NodeIndex(ids)  # they carry types of their own
    spelled = _respelled(rows, [prefixed(side, ids) for side in schema.sides], sides, name)[0]
    return NodeIndex(spelled, list(dict.fromkeys(schema.sides)))


def _respelled(rows: RowStore, ids: list[pa.Array], sides: np.ndarray, name: str) -> tuple[pa.Array, np.ndarray]:
    """Number the nodes again, with these spellings for the sources and for the targets. Also their new `sides`."""
    numbering, positions = Numbering(), np.zeros(sides.shape, np.int32)
    for column, flags in zip(ids, sides, strict=True):
        numbering.add(as_ids(column.filter(flags), what=name))
    found, columns = numbering.finish(name)
    positions[sides], flags = np.concatenate(columns), np.zeros((2, len(found)), np.bool_)
    flags[0, columns[0]] = flags[1, columns[1]] = True
    rows.change(_renumbered, positions)
    return found, flags


def _typed_like(index: NodeIndex, ids: pa.Array) -> NodeIndex:
    """The caller's `nodes`. In a graph with types, a new one must start with its type."""
    ids = distinct([ids], "nodes")
    if not index.declared:
        return NodeIndex(ids)
    given = NodeIndex(ids.filter(index.find(ids) < 0).cast(pa.large_string()), index.declared)
    for stray in given.ids.filter(given.codes == NO_TYPE)[:1].to_pylist():
        starts = " or ".join(f"{name}:" for name in index.declared)
        raise InputError(
            f"nodes has {stray!r}, which does not say its type. Let it start with {starts} or, for one kind of node, "
            "pass bipartite=False."
        )
    return given


def _renumbered(batch: Edges, positions: np.ndarray) -> Edges:
    return batch._replace(sources=positions[0][batch.sources], targets=positions[1][batch.targets])


def _count(rows: RowStore, ids: pa.Array, cells: tuple[str, ...]) -> int:
    """How many ends have one of these ids."""
    nodes = np.flatnonzero(to_numpy(pc.is_in(ids.cast(pa.large_string()), pa.array(cells, pa.large_string()))))
    return sum(rows.map(_count_ends, nodes))


def _count_ends(batch: Edges, nodes: np.ndarray) -> int:
    return sum(int(np.count_nonzero(ends == node)) for ends in batch[:2] for node in nodes)


def _some_pairs(rows: RowStore) -> np.ndarray:
    """Distinct sources and targets. Of many rows, a sample by hash that has a pair in both orders or in neither."""
    share = min(1, _PAIRS_SEEN / rows.count)
    return np.array(np.divmod(np.unique(np.concatenate(rows.map(_sampled, share))), 2**32))


def _sampled(batch: Edges, share: float) -> np.ndarray:
    sources, targets = (ends.astype(np.int64) for ends in batch[:2])
    hashes = (np.minimum(sources, targets) << 32 | np.maximum(sources, targets)) * 0x2545F4914F6CDD1D
    return (sources << 32 | targets)[hashes.view(np.uint64) >> 32 < share * 2**32]
