"""Gephi's GEXF.

networkx's reader fails on what Gephi writes for a graph with both arcs and edges, and for a spell with an open end.
"""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from neembed.base.errors import InputError
from neembed.graph.builder import Builder
from neembed.graph.objects import add_attributed, distinct_labels
from neembed.io.graphs.markup import malformed


def read_gexf(builder: Builder, text: str, name: str) -> None:
    try:
        graph = ElementTree.fromstring(text.lstrip()).find("{*}graph")
    except ElementTree.ParseError as error:
        raise malformed(name, "GEXF", error) from None
    if graph is None:
        raise InputError(f"{name} has no <graph> element. Export it again.")
    labels = {node.get("id"): node.get("label", "") for node in graph.iterfind(".//{*}node")}
    titles, defaults = {}, dict[str, Any]()
    for attribute in graph.iterfind("{*}attributes[@class='edge']/{*}attribute"):
        title = titles[attribute.get("id")] = attribute.get("title") or attribute.get("id", "")
        if (default := attribute.findtext("{*}default")) is not None:
            defaults[title] = default
    edges, kinds = [], []
    for edge in graph.iterfind(".//{*}edge"):
        data: dict[Any, Any] = {"weight": edge.get("weight")} if "weight" in edge.attrib else {}
        seen = set()
        for value in edge.iterfind("{*}attvalues/{*}attvalue"):
            key = value.get("for", value.get("id"))
            data[titles.get(key, key)] = "several over time" if key in seen else value.get("value")
            seen.add(key)
        edges.append((edge.get("source"), edge.get("target"), data))
        kinds.append(edge.get("type", graph.get("defaultedgetype", "undirected")).lower())
    for data in (data for *_, data in edges):
        if "Weight" in data:  # Gephi's title for the same thing
            data["weight"] = data.pop("Weight")
    if any("weight" in data for *_, data in edges):
        defaults.setdefault("weight", "1")  # as the specification says
    ids = distinct_labels(builder, labels) or {node: node for node in labels}
    add_attributed(builder, name, ids, edges, defaults, np.array(kinds) != "directed")
