"""What a reader yields becomes the parts of a graph: number the ids, settle the nodes, and sort the rows."""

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
from neembed.base.pieces import as_python, counted
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, run_starts, sum_runs
from neembed.graph.nodes import NodeIndex
from neembed.graph.numbering import distinct
from neembed.graph.parts import Parts, Reading, Report
from neembed.graph.rows import HeldRows, Rules
from neembed.graph.settling import settle_nodes
from neembed.graph.sorting import arcs_of, sort_arcs, sort_edges
from neembed.graph.spooled_rows import RowStore, SpooledRows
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
        rules = Rules(directed, "weight" in schema.roles, limit, relations)
        parts = _linked(rows, index, rules, schema, options.count_repeats, bool(light) and limit is not None)
    with ExitStack() as unless_done:
        unless_done.callback(lambda: parts.close())
        _require_finite(parts, name)
        if options.count_repeats and (limit := options.min_weight):
            pairs, parts = parts.num_pairs, _without_light_pairs(parts, limit)
            if dropped := pairs - parts.num_pairs:
                remarks.append(f"Left out {counted(dropped, 'edge')} with a weight under min_weight={limit:g}.")
        if not (parts.num_pairs or (options.continues and parts.left_out)):
            raise _no_edges(name, remarks)
        unless_done.pop_all()
    assert parts.report
    report = parts.report._replace(remarks=tuple(remarks))
    return parts._replace(report=report, end_types=end_types, reading=_reading(schema, options)).settled()


def _reading(schema: Schema, options: Options) -> Reading:
    given = {name: it for name in ("min_weight", "count_repeats", "date_format") if (it := getattr(options, name))}
    plain = {name: as_python(it) for name, it in (options.chosen | given).items()}
    return Reading({role: schema.name(role) for role in sorted(schema.roles, key=schema.roles.__getitem__)}, plain)


def _linked(
    rows: RowStore, nodes: NodeIndex, rules: Rules, schema: Schema, count_repeats: bool, keeps_light: bool
) -> Parts:
    size, weighted, left_out, edges = len(nodes), rules.has_weights or count_repeats, None, None
    with ExitStack() as unless_done:
        if keeps_light:
            light = rows.source(rules._replace(has_weights=False, keeps_light=True))
            left_out = unless_done.enter_context(closing(sort_arcs([light], size, weighted=False)[0]))
        source = rows.source(rules)
        if {"relation", "time"} & schema.roles.keys():
            names = [] if rules.relations is None else rules.relations.to_pylist()
            edges, tally = sort_edges([source], size, weighted, names)
            unless_done.callback(edges.close)
            arcs, pairs = arcs_of(edges, size, rules.directed, weighted, source.in_memory)
        else:
            arcs, tally = sort_arcs([source], size, weighted)
            pairs = tally.distinct
        unless_done.pop_all()
    # Rows of one pair in two relations are no repeats.
    written = tally.as_written if rules.relations is None else tally.distinct
    report = Report(schema, (), repeats=tally.rows - written, reversed=written - tally.distinct)
    return Parts(nodes, arcs, rules.directed, pairs, report, edges=edges, left_out=left_out)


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
    for infinite in filter(None, parts.arcs.group.map(_first_infinite)):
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
    with closing(parts.arcs) as arcs, ExitStack() as stack:
        heavy, light = (arcs.detached(_arcs_by_weight, limit, is_heavy) for is_heavy in (True, False))
        edges = parts.edges and stack.enter_context(closing(parts.edges)).changed(_heavy_edges, limit)
    pairs = heavy.count_edges(parts.directed)
    return parts._replace(adjacency=heavy, num_pairs=pairs, edges=edges, left_out=light)


def _arcs_by_weight(arcs: Adjacency, limit: float, is_heavy: bool) -> Adjacency:
    kept = arcs.without(np.less(np.asarray(arcs.weights), limit) == is_heavy)
    return kept if is_heavy else kept._replace(weights=None)


def _heavy_edges(edges: EdgeList, limit: float) -> EdgeList:
    if edges.weights is None:  # a shard without edges
        return edges
    starts = run_starts(edges.keys)
    return edges.take(sum_runs(edges.weights, starts)[np.cumsum(starts) - 1] >= limit)
