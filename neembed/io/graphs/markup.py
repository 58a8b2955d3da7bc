"""GraphML and GML, read by networkx."""

import re
import warnings
from xml.etree.ElementTree import ParseError

from neembed.base.errors import InputError
from neembed.base.extras import import_extra
from neembed.graph.builder import Builder
from neembed.graph.evidence.start import GML_START
from neembed.graph.objects import add_networkx, distinct_labels

_NAMESPACE = 'xmlns="http://graphml.graphdrawing.org/xmlns"'
# A string is matched so that it is passed over. networkx would read the 1e-05 of other writers as 1 and a key `e`.
_GML_BARE_EXPONENT = re.compile(r'"[^"]*"|(?<![\w.])(\d+)(?=[eE][+-]?\d)')
# networkx raises whatever a malformed file happens to cause.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read_graphml(builder: Builder, text: str, name: str) -> None:
    networkx = import_extra("networkx", "networkx", f"{name} is GraphML, which")
    reader = networkx.readwrite.graphml.GraphMLReader(node_type=_node_id, force_multigraph=True)
    text = re.sub(r"<graphml\s*>", f"<graphml {_NAMESPACE}>", text.lstrip(), count=1)
    try:
        with warnings.catch_warnings(action="ignore"):  # about ports and untyped keys, which do not matter here
            graphs = list(reader(string=text))
    except (ParseError, networkx.NetworkXError, *_MALFORMED) as error:
        raise malformed(name, "GraphML", error) from None
    if len(graphs) != 1:
        raise InputError(f"{name} holds {len(graphs)} GraphML graphs, not one. Export one graph to a file.")
    # networkx passes over nested graphs, and keeps one of two parallel edges that have the same id.
    written = sum(1 for _ in reader.xml.iter(f"{{{reader.NS_GRAPHML}}}edge"))
    if written != graphs[0].number_of_edges():
        raise InputError(f"{name} has nested graphs, or edges that share an id. Export it as one flat graph.")
    keys, defaults = reader.find_graphml_keys(reader.xml)
    for key, value in defaults.items():
        if keys[key]["for"] in ("all", None):  # which networkx passes over. Without `for`, a key is for all.
            graphs[0].graph["edge_default"].setdefault(keys[key]["name"], value)
    add_networkx(builder, graphs[0], name)


def read_gml(builder: Builder, text: str, name: str) -> None:
    networkx = import_extra("networkx", "networkx", f"{name} is GML, which")
    text = _GML_BARE_EXPONENT.sub(lambda match: f"{match[1]}.0" if match[1] else match[0], text)
    # Files repeat edges without declaring it. A key given twice becomes a list, which is as true as 1.
    text = GML_START.sub(r"\g<0> multigraph 1 ", text, count=1)
    try:
        graph = networkx.parse_gml(text.split("\n"), label=None)
    except (networkx.NetworkXError, *_MALFORMED) as error:
        raise malformed(name, "GML", error) from None
    labels = {node: data.get("label", data.get("name", "")) for node, data in graph.nodes(data=True)}
    add_networkx(builder, graph, name, distinct_labels(builder, labels))


def _node_id(value: str | None) -> str:
    if not value:
        raise ValueError("a node or an end of an edge has no id")
    return value


def malformed(name: str, kind: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0][:200].rstrip(".")
    return InputError(f"{name} can't be read as {kind}: {cause}. Mend the file, or export it again.")
