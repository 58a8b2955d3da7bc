"""How a graph shows itself in a notebook."""

from neembed.base import html
from neembed.graph.parts import Parts
from neembed.graph.summary import describe_reading, location_of


def as_html(parts: Parts) -> str:
    ids = parts.nodes.array
    direction = "directed" if parts.directed else "undirected"
    weighting = "weighted" if parts.adjacency.weighted else "unweighted"
    rows = {
        "Nodes": f"{len(ids):,}",
        "Edges": f"{parts.num_edges:,}, {direction}, {weighting}{location_of(parts)}",
        **html.ids_row(ids[: html.SHOWN_IDS].tolist(), len(ids), "string" if ids.dtype == object else "integer"),
    }
    if sentences := describe_reading(parts):
        rows["Reading"] = html.verbatim(sentences, "\n")  # they quote the user's column names
    return html.table("Graph", rows)
