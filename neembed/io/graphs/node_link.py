"""JSON: node-link, as networkx and D3 write it, Cytoscape's, and a bare list of edges.

networkx's readers take ends only by id, and would make new nodes of D3's positions without a word.
"""

import json
from collections.abc import Iterator
from typing import Any

from neembed.base.errors import InputError
from neembed.base.options import ENDS, Options
from neembed.io.graphs.attributed import labels_or_ids, read_attributed
from neembed.io.graphs.frames import read_table
from neembed.io.graphs.markup import malformed
from neembed.io.tables.lines import Text
from neembed.schema.names import find_ends


def read_json(text: Text, options: Options) -> Iterator[Any]:
    name = text.name
    try:
        document = json.loads(text.whole())
    except (ValueError, RecursionError) as error:
        if "Extra data" not in str(error):
            raise malformed(name, "JSON", error) from None
        raise InputError(
            f"{name} holds more than one JSON value. If each line is an edge, pass pandas.read_json(path, lines=True) "
            "to Graph.from_edges."
        ) from None
    is_list = isinstance(document, list) and not any(isinstance(item, dict) and "data" in item for item in document)
    if is_list:
        return read_table(document, options, name)
    nodes, links, directed = _find_lists(document, name)
    if links and not isinstance(links[0], dict):  # pairs
        links = [dict(zip((*ENDS, "weight"), it, strict=False)) if isinstance(it, list) else it for it in links]
    if not all(isinstance(link, dict) for link in links):
        raise InputError(f"{name} has an edge that is no object. Export it again.")
    links = [_flat(link) for link in links]
    keys = _end_keys(options, list(links[0] if links else ENDS), name)
    edges = [(*(_spell(link.pop(key, None)) for key in keys), link) for link in links]
    ids = _find_ids(options, [_flat(node) if isinstance(node, dict) else {"id": node} for node in nodes], edges, name)
    two_way = [link.pop("undirected", False) is True or link.pop("directed", directed) is False for link in links]
    return read_attributed(name, ids, edges, {}, two_way, options)


def _find_lists(document: Any, name: str) -> tuple[list[Any], list[Any], bool]:
    """The nodes, the edges, and whether those lead one way."""
    document = {"elements": document} if isinstance(document, list) else document
    if isinstance(document, dict):
        if isinstance(inner := document.get("graph"), dict) and "edges" in inner and "nodes" not in document:
            document = {"directed": True, **inner}  # the JSON Graph Format, and its default
        lists = document.get("elements", document)
        if isinstance(lists, list) and all(isinstance(item, dict) for item in lists):
            is_edge = ["source" in _flat(item) and "target" in _flat(item) for item in lists]
            lists = {
                kind: [item for item, flag in zip(lists, is_edge, strict=True) if flag == (kind == "edges")]
                for kind in ("nodes", "edges")
            }
        if isinstance(lists, dict):
            nodes, links = lists.get("nodes", []), lists.get("links", lists.get("edges"))
            if isinstance(nodes, list | dict) and isinstance(links, list):
                settings = document.get("options")  # graphology's
                is_directed = isinstance(settings, dict) and settings.get("type") in ("directed", "mixed")
                return list(nodes), links, is_directed or document.get("directed") is True
    raise InputError(
        f"{name} is JSON without a list of 'links' or 'edges'. Load it in Python, and call Graph.from_edges or "
        "Graph.from_networkx."
    )


def _flat(item: dict[str, Any]) -> dict[str, Any]:
    """Cytoscape keeps all in `data`, and others keep the attributes apart from the ends."""
    inner = [item[key] for key in ("data", "attributes", "metadata") if isinstance(item.get(key), dict)]
    return {key: value for part in (*inner, item) for key, value in part.items() if not any(value is i for i in inner)}


def _end_keys(options: Options, keys: list[str], name: str) -> list[Any]:
    """The format's own names come first: an attribute may be called `from` or `subject`."""
    given = [options.source, options.target]
    if given == [None, None] and (found := find_ends(keys)):
        return list(ENDS) if {*ENDS} <= {*keys} else [keys[at] for at in found]
    if not all(key in keys for key in given):
        raise InputError(f"The edges of {name} have {keys[:30]}. Name the two ends with source= and target=.")
    return given


def _spell(end: Any) -> str | None:
    """D3 replaces an end by its node once it has run, and networkx writes a tuple as a list."""
    if isinstance(end, dict):
        return _spell(next((end[key] for key in ("id", "name", "index") if key in end), None))
    if isinstance(end, float) and end.is_integer():
        end = int(end)
    return None if end is None else str(tuple(end) if isinstance(end, list) else end)


def _find_ids(options: Options, nodes: list[dict[str, Any]], edges: list[Any], name: str) -> dict[Any, Any]:
    """For each way that an edge spells a node, the node's id."""
    ends = {end for edge in edges for end in edge[:2]}
    if not nodes:
        return {end: end for end in ends - {None}}
    columns = {key: [_spell(node.get(key)) for node in nodes] for key in ("id", "key", "name", "label")}
    columns = {key: column for key, column in columns.items() if None not in column}
    positions: list[Any] = [str(position) for position in range(len(nodes))]
    named = next((column for column in columns.values() if ends <= {*column}), [])
    if not named and ends <= {*positions}:
        ids = next((column for column in columns.values() if len({*column}) == len(nodes)), positions)
        return dict(zip(positions, ids, strict=True))
    named = named or next(iter(columns.values()), positions)
    may_be_positions = options.source is None and ends <= {*positions} and named != positions
    if may_be_positions and _are_in_order(edges, positions) > _are_in_order(edges, named):
        raise InputError(
            f"The ends in {name} may be positions in its list of nodes, as networkx 1 wrote them. If so, replace each "
            "by its node's id. If they are ids, pass source='source', target='target'."
        )
    if all("SUID" in node for node in nodes):  # Cytoscape's own numbers, which change with each session
        labels = {id: node.get("name", "") for id, node in zip(named, nodes, strict=True)}
        return labels_or_ids(labels)
    return {id: id for id in named}


def _are_in_order(edges: list[Any], spellings: list[Any]) -> bool:
    """networkx lists the edges node by node."""
    ranks = {spelling: rank for rank, spelling in enumerate(spellings)}
    sources = [ranks[edge[0]] for edge in edges]
    return sources == sorted(sources)
