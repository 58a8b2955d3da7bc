"""`read_graph`: find the files, and hand their edges to a builder."""

from typing import Any

from neembed.graph.graph import Graph
from neembed.graph.sources import find_sources, open_text


def read_graph(path: Any, *, encoding: str = "utf-8-sig", storage_options: Any = None, **options: Any) -> Graph:
    rows = []
    for source in find_sources(path, storage_options):
        with open_text(source, encoding) as text:
            rows += [line.rstrip("\n").split("\t" if "\t" in line else "," if "," in line else None) for line in text]
    if rows and rows[0][:2] == ["source", "target"]:
        del rows[0]
    return Graph.from_edges(rows, **{name: value for name, value in options.items() if value is not None})
