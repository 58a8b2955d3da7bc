"""What a reader yields becomes the parts of a graph: number the ids, settle the nodes, and link the rows."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from neembed.base.dates import is_month_first, with_month_first
from neembed.base.edges import MAX_RELATIONS, DateOrder, EdgeInput, Edges, Nodes, Remark, Schema
from neembed.base.errors import InputError
from neembed.base.memory import release_memory
from neembed.base.options import Options
from neembed.base.pieces import counted
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList
from neembed.graph.merge import run_starts
from neembed.graph.numbering import distinct
from neembed.graph.parts import Parts, Report
from neembed.graph.rows import HeldRows, RowStore, Rules
from neembed.graph.settling import settle_nodes
from neembed.graph.shards import ArcShards
from neembed.runtime import Runtime

T = TypeVar("T")


class NoEdges(InputError):
    """To some callers, that is no fault."""


class _Batch(NamedTuple):
    rows: int
    light: int
    has_arcs: bool
    relations: pa.Array | None


def build(edges: EdgeInput, options: Options, nodes: pa.Array | None, runtime: Runtime | None) -> Parts:
    """In shards on a runtime's workers, if there is one. `nodes` are more ids, which need have no edge."""
    from neembed.graph.spooled_rows import SpooledRows

    with closing(SpooledRows(runtime) if runtime else HeldRows()) as rows:
        notes, name = rows.read(edges), edges.name
        schema, remarks = _agreed(_all(Schema, notes)), [it.text for it in dict.fromkeys(_all(Remark, notes))]
        ids = rows.number([it.ids for it in _all(Nodes, notes)], name)
        # Rows are judged as written, or a file that lists both directions would pass at half the limit.
        limit = None if options.count_repeats else options.min_weight
        if schema is None or not (batches := rows.map(_facts, limit)):
            raise _no_edges(name, remarks)
        if limit is not None and "weight" not in schema.roles:
            raise InputError(
                f"min_weight is set, but {name} has no weights. Name their column with weight=, or pass "
                "count_repeats=True."
            )
        index, end_types = settle_nodes(rows, ids, schema, notes, options, nodes, name)
        orders = _all(DateOrder, notes)
        if orders and is_month_first([it.order for it in orders], orders[0].place):
            rows.change(_with_month_first)
        del ids, notes
        release_memory()

        directed = any(it.has_arcs for it in batches) if options.directed is None else options.directed
        relations = distinct([it.relations for it in batches], name) if "relation" in schema.roles else None
        if relations is not None and len(relations) > MAX_RELATIONS:
            raise InputError(f"{name} has over {MAX_RELATIONS:,} relations. To ignore them, pass relation=None.")
        if light := sum(it.light for it in batches):
            reason = f"under min_weight={limit:g}" if limit else "of zero" if limit is None else "of zero or less"
            remarks.append(f"Left out {counted(light, 'edge')} with a weight {reason}.")
        rules = Rules(directed, "weight" in schema.roles, options.count_repeats, limit, relations)
        parts = Parts(index, Adjacency(*[np.empty(0)] * 3), directed, 0, Report(schema, tuple(remarks)), end_types)
        return _linked(rows, parts, schema, rules, options, name, bool(light) and limit is not None)


def _linked(
    rows: RowStore, parts: Parts, schema: Schema, rules: Rules, options: Options, name: str, has_light: bool
) -> Parts:
    size, remarks = len(parts.nodes), parts.report.remarks if parts.report else ()
    with ExitStack() as unless_done:
        unless_done.callback(lambda: parts.close())
        if has_light:
            light = rules._replace(has_weights=False, keeps_light=True)
            parts = parts._replace(left_out=rows.link(size, light)[0])
        if {"relation", "time"} & schema.roles.keys():
            names = [] if rules.relations is None else rules.relations.to_pylist()
            parts = parts._replace(edges=rows.edges(size, rules, names))
        arcs, tally = rows.link(size, rules)
        if arcs is None:
            raise _no_edges(name, remarks)
        parts = parts._replace(adjacency=arcs, num_pairs=tally.edges)
        # Rows of one pair in two relations are no repeats.
        written = parts.num_edges if rules.relations is not None else tally.as_written
        merged = tally.rows - written, written - parts.num_edges
        if arcs.weighted:
            _require_finite(parts, name)
        if options.count_repeats and (limit := options.min_weight):
            parts = _without_light_pairs(parts, limit)
            if dropped := tally.edges - parts.num_pairs:
                remarks += (f"Left out {counted(dropped, 'edge')} with a weight under min_weight={limit:g}.",)
            if not parts.num_pairs:
                raise _no_edges(name, remarks)
        unless_done.pop_all()
    return parts._replace(report=Report(schema, remarks, *merged))


def _all(kind: type[T], notes: list[Any]) -> list[T]:
    return [note for note in notes if isinstance(note, kind)]


def _agreed(schemas: list[Schema]) -> Schema | None:
    def described(schema: Schema) -> str:
        return ", ".join(f"{schema.labels[at]} as {role}" for role, at in sorted(schema.roles.items()))

    for schema in schemas[1:]:
        if described(schema).casefold() != described(schemas[0]).casefold():
            raise InputError(
                f"{schema.place} has {described(schema)}, but {schemas[0].place} has {described(schemas[0])}. Give all "
                "the rows the same columns and header, or pass None for the roles that differ, as in weight=None."
            )
    return max(schemas, key=lambda schema: schema.kinds != "one", default=None)


def _facts(batch: Edges, limit: float | None) -> _Batch:
    light = 0 if batch.weights is None else np.count_nonzero(batch.weights < limit if limit else batch.weights <= 0)
    has_arcs = batch.two_way is not None and not np.all(batch.two_way)
    return _Batch(len(batch.sources), int(light), has_arcs, batch.relation_names)


def _with_month_first(batch: Edges) -> Edges:
    return batch._replace(times=with_month_first(batch.times))  # type: ignore[arg-type]


def _no_edges(name: str, remarks: Iterable[str]) -> InputError:
    causes = "".join(f" {remark}" for remark in list(remarks)[:3])
    return NoEdges(f"Found no edges in {name}.{causes} A graph needs at least one edge.")


def _require_finite(parts: Parts, name: str) -> None:
    for infinite in filter(None, ArcShards.of(parts.adjacency).group.map(_first_infinite)):
        source, target = parts.nodes.ids.take(infinite).to_pylist()
        raise InputError(
            f"{name}: the weights of the repeated edge from {source!r} to {target!r} add up to infinity. Scale the "
            "weights down."
        )


def _first_infinite(arcs: Adjacency) -> list[int]:
    if arcs.weights is None or np.isfinite(arcs.weights.max(initial=0)):
        return []
    arc = np.argmax(arcs.weights)
    return [int(arcs.offsets.searchsorted(arc, "right")) - 1, int(arcs.targets[arc])]


def _without_light_pairs(parts: Parts, limit: float) -> Parts:
    """A pair is judged by the total of all its relations."""
    with closing(ArcShards.of(parts.adjacency)) as arcs, ExitStack() as stack:
        heavy, light = (arcs.detached(_arcs_by_weight, limit, is_heavy) for is_heavy in (True, False))
        edges = parts.edges and stack.enter_context(closing(parts.edges)).changed(_heavy_edges, limit)
    pairs = heavy.count_edges(parts.directed)
    return parts._replace(adjacency=heavy.settled(), num_pairs=pairs, edges=edges, left_out=light.settled())


def _arcs_by_weight(arcs: Adjacency, limit: float, is_heavy: bool) -> Adjacency:
    kept = arcs.without(np.less(np.asarray(arcs.weights), limit) == is_heavy)
    return kept if is_heavy else kept._replace(weights=None)


def _heavy_edges(edges: EdgeList, limit: float) -> EdgeList:
    pairs = np.cumsum(run_starts(edges.keys)) - 1
    return edges.take(np.bincount(pairs, edges.weights)[pairs] >= limit)
