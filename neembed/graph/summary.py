"""Say what was read, so that a user can check it before training on it."""

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base import html
from neembed.base.ids import is_plain_integer
from neembed.base.options import ENDS
from neembed.base.pieces import counted
from neembed.graph.adjacency import Adjacency
from neembed.graph.parts import Parts, Report
from neembed.graph.shards import ArcShards
from neembed.schema.sample import looks_numeric

_MAX_COLUMNS_SHOWN = 12
_IDS_SAMPLED = 1000


def describe_size(parts: Parts) -> str:
    sizes = f"{counted(len(parts.nodes), 'node')}, {counted(parts.num_edges, 'edge')}"
    return f"{sizes}, {_kind_of_edges(parts)}, {_id_type(parts)} ids{location_of(parts)}."


def location_of(parts: Parts) -> str:
    return f", {parts.adjacency.group.location}" if isinstance(parts.adjacency, ArcShards) else ""


def describe_reading(parts: Parts) -> list[str]:
    """Sentences on the types, the relations, the columns used and left, and the rows merged or skipped."""
    counts = {"Types": parts.nodes.counts(), "Relations": parts.relations}
    lines = [
        f"{what}: {_listed([f'{name} ({count:,})' for name, count in own.items()])}."
        for what, own in counts.items()
        if own
    ]
    return lines + _describe_report(parts.report, parts.adjacency.weighted)


def as_html(parts: Parts) -> str:
    """For a notebook."""
    ids = parts.nodes.array
    rows = {
        "Nodes": f"{len(ids):,}",
        "Edges": f"{parts.num_edges:,}, {_kind_of_edges(parts)}{location_of(parts)}",
        **html.ids_row(ids[: html.SHOWN_IDS].tolist(), len(ids), "string" if ids.dtype == object else "integer"),
    }
    if sentences := describe_reading(parts):
        rows["Reading"] = html.verbatim(sentences, "\n")  # they quote the user's column names
    return html.table("Graph", rows)


def _kind_of_edges(parts: Parts) -> str:
    return f"{'' if parts.directed else 'un'}directed, {'' if parts.adjacency.weighted else 'un'}weighted"


def _describe_report(report: Report | None, weighted: bool) -> list[str]:
    if report is None:
        return []
    lines = [
        f"{name}: {counted(edges, 'edge')} of {' and '.join(types)}. {' '.join(_describe_report(own, has_weights))}"
        for name, types, edges, has_weights, own in report.tables
    ]
    if schema := report.schema:
        details = [f"{role.replace('_', ' ')}s from {schema.label(role)}" for role in schema.roles if role not in ENDS]
        ends = " and ".join(str(schema.label(end)) for end in ENDS)
        lines.append(f"Edges from {ends}{', with ' * bool(details)}{', '.join(details)}.")
        lines += [f"Not used: {_listed([schema.labels[at] for at in schema.unused])}."] * bool(schema.unused)
    if report.repeats or report.reversed:
        merged = f"{counted(report.repeats, 'repeat')} and {counted(report.reversed, 'reverse edge')}"
        lines.append(f"Merged {merged}{', adding their weights' * weighted}.")
    return [*lines, *report.remarks]


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_COLUMNS_SHOWN
    return ", ".join(names[:_MAX_COLUMNS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def measure(parts: Parts, arcs: Adjacency) -> dict[str, Any]:
    """Facts about a graph, as JSON takes them. Components ignore direction."""
    from scipy.sparse.csgraph import connected_components

    offsets, targets, weights = arcs
    size = len(parts.nodes)
    matrix = arcs.matrix(np.broadcast_to(1.0, len(targets)))
    # Where every arc has its reverse, strong components are the same and need no transposed copy.
    components, labels = connected_components(matrix, connection="weak" if parts.directed else "strong")
    sizes = np.bincount(labels)
    no_way_out = offsets[1:] == offsets[:-1]
    isolated = int(np.count_nonzero(no_way_out & (sizes[labels] == 1)))
    facts = {
        "nodes": size,
        "edges": parts.num_edges,
        "directed": parts.directed,
        "weighted": weights is not None,
        "id_type": _id_type(parts),
        "self_loops": int(np.count_nonzero(arcs.sources() == targets)),
        "isolated_nodes": isolated,
        "dead_ends": int(np.count_nonzero(no_way_out)) - isolated,
        "components": int(components),
        "largest_component": int(sizes.max()),
    }
    if weights is not None:
        facts |= {"min_weight": float(weights.min()), "max_weight": float(weights.max())}
    counts = {"node_types": parts.nodes.counts(), "relation_counts": parts.relations}
    return facts | {key: own for key, own in counts.items() if own} | _report_facts(parts.report)


def _report_facts(report: Report | None) -> dict[str, Any]:
    if report is None:
        return {}
    if (schema := report.schema) is None:
        tables = [
            {"name": name, "types": list(types), "edges": edges, "weighted": weighted, **_report_facts(own)}
            for name, types, edges, weighted, own in report.tables
        ]
        return {"relations": tables}
    return {
        "columns": {role: schema.label(role) for role in (*ENDS, "weight", *schema.roles)},
        "unused_columns": [schema.labels[at] for at in schema.unused],
        "merged_repeats": report.repeats,
        "merged_reverse_edges": report.reversed,
    }


def notes(parts: Parts, facts: dict[str, Any] | None) -> list[str]:
    lines = [describe_size(parts), *describe_reading(parts), *_doubts_about_ids(parts.nodes.array)]
    if facts is None:
        return lines
    counts = [counted(facts[key], key.replace("_", " ")[:-1]) for key in ("self_loops", "isolated_nodes", "dead_ends")]
    largest = f" (the largest has {counted(facts['largest_component'], 'node')})" if facts["components"] > 1 else ""
    shape = f"{', '.join(counts)}, {counted(facts['components'], 'component')}{largest}."
    return [*lines, shape]


def _doubts_about_ids(ids: np.ndarray) -> list[str]:
    """Ids are kept as written, so point out spellings that are probably not meant to be names of their own."""
    if ids.dtype != object:
        return []
    spellings = pa.array(ids, pa.large_string())
    doubts = []
    # Numbers that a spreadsheet has dressed up, or a header, a footer or a slip among integers.
    names = spellings.filter(pc.invert(is_plain_integer(spellings)))
    if len(names) and (2 * len(names) < len(ids) or all(map(looks_numeric, names[:_IDS_SAMPLED].to_pylist()))):
        doubts.append(f"The ids are strings because of {counted(len(names), 'id')} such as {names[0].as_py()!r}.")
    seen: dict[str, str] = {}
    for name in spellings.filter(pc.invert(pc.string_is_ascii(spellings))).to_pylist():
        plain = unicodedata.normalize("NFKC", name)
        is_known = plain != name and plain.isascii() and ids.take(ids.searchsorted(plain), mode="clip") == plain
        twin = plain if is_known else seen.setdefault(plain, name)
        if twin != name:
            doubts.append(f"Some ids look alike but are different nodes, such as {twin!a} and {name!a}.")
            break
    return doubts


def _id_type(parts: Parts) -> str:
    return "int" if parts.nodes.ids.type == pa.int64() else "string"
