"""GraphML, GEXF and GML.

networkx reads GML. Its readers of the other two fail on graphs with both arcs and edges, which Gephi writes.
"""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from neembed.base.errors import InputError
from neembed.base.extras import import_extra
from neembed.base.options import Options
from neembed.io.graphs.attributed import labels_or_ids, read_attributed, read_networkx
from neembed.io.graphs.formats import GML_START
from neembed.io.tables.lines import Text

# A string is matched so that it is passed over. networkx would read the 1e-05 of other writers as 1 and a key `e`.
_GML_BARE_EXPONENT = re.compile(r'"[^"]*"|(?<![\w.])(\d+)(?=[eE][+-]?\d)')
# networkx raises whatever a malformed file happens to cause.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_GEXF_ATTRIBUTES = {"weight": "weight", "kind": "relation"}


def read_graphml(text: Text, options: Options) -> Iterator[Any]:
    root, top = _parsed(text, "GraphML")
    if top.find(".//{*}hyperedge") is not None:
        raise InputError(f"{text.name} has hyperedges. Export it with a node for each, and an edge to each member.")
    keys = [key for key in root.iterfind("{*}key") if key.get("for", "all") in ("edge", "all")]
    titles = {key.get("id"): key.get("attr.name") for key in keys}
    defaults = {key.get("attr.name", ""): it for key in keys if (it := key.findtext("{*}default")) is not None}
    edges, two_way = [], []
    for graph in (top, *top.iterfind(".//{*}graph")):
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.iterfind("{*}edge"):
            data = {titles.get(value.get("key")): value.text for value in edge.iterfind("{*}data")}
            edges.append((edge.get("source") or None, edge.get("target") or None, data))
            two_way.append(edge.get("directed", default).strip().lower() not in ("true", "1"))
    nodes = [*(node.get("id") for node in top.iterfind(".//{*}node")), *(end for edge in edges for end in edge[:2])]
    return read_attributed(text.name, {id: id for id in nodes if id}, edges, defaults, two_way, options)


def read_gexf(text: Text, options: Options) -> Iterator[Any]:
    _, graph = _parsed(text, "GEXF")
    labels = {node.get("id"): node.get("label", "") for node in graph.iterfind(".//{*}node")}
    titles, defaults = {}, dict[str, Any]()
    for attribute in graph.iterfind("{*}attributes[@class='edge']/{*}attribute"):
        title = titles[attribute.get("id")] = attribute.get("title") or attribute.get("id", "")
        if (default := attribute.findtext("{*}default")) is not None:
            defaults[title] = default
    edges, two_way = [], []
    for edge in graph.iterfind(".//{*}edge"):
        data: dict[Any, Any] = {new: edge.get(old) for old, new in _GEXF_ATTRIBUTES.items() if old in edge.attrib}
        seen = set()
        for value in edge.iterfind("{*}attvalues/{*}attvalue"):
            key = value.get("for", value.get("id"))
            name = "weight" if titles.get(key) == "Weight" else titles.get(key, key)  # Gephi's, for the same thing
            data[name] = "several over time" if key in seen else value.get("value")
            seen.add(key)
        edges.append((edge.get("source"), edge.get("target"), data))
        two_way.append(edge.get("type", graph.get("defaultedgetype", "undirected")).lower() != "directed")
    if any("weight" in data for *_, data in edges):
        defaults.setdefault("weight", "1")  # as the specification says
    return read_attributed(text.name, labels_or_ids(labels), edges, defaults, two_way, options)


def read_gml(text: Text, options: Options) -> Iterator[Any]:
    networkx = import_extra("networkx", "networkx", f"{text.name} is GML, which")
    whole = _GML_BARE_EXPONENT.sub(lambda match: f"{match[1]}.0" if match[1] else match[0], text.whole())
    # Files repeat edges without declaring it. A key given twice becomes a list, which is as true as 1.
    whole = GML_START.sub(r"\g<0> multigraph 1 ", whole, count=1)
    try:
        graph = networkx.parse_gml(whole.split("\n"), label=None)
    except (networkx.NetworkXError, *_MALFORMED) as error:
        raise malformed(text.name, "GML", error) from None
    labels = {node: data.get("label", data.get("name", "")) for node, data in graph.nodes(data=True)}
    return read_networkx(graph, options, text.name, labels_or_ids(labels))


def malformed(name: str, kind: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0][:200].rstrip(".")
    return InputError(f"{name} can't be read as {kind}: {cause}. Mend the file, or export it again.")


def _parsed(text: Text, kind: str) -> tuple[ElementTree.Element, ElementTree.Element]:
    """The root, and its one graph."""
    try:
        root = ElementTree.fromstring(text.whole().lstrip())
    except ElementTree.ParseError as error:
        raise malformed(text.name, kind, error) from None
    if len(graphs := root.findall("{*}graph")) != 1:
        raise InputError(f"{text.name} holds {len(graphs)} {kind} graphs, not one. Export one graph to a file.")
    return root, graphs[0]
