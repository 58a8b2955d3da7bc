"""A search's `exclude`. A quiet week's edges may exclude nothing, so only ids that show a mistake are refused."""

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import is_plain_integer
from neembed.embedding.index import refuse_near_misses
from neembed.embedding.queries import Excluded, links_of
from neembed.graph import Graph, require_graph
from neembed.graph.nodes import NodeIndex

_NODES_AT_ONCE = 2**15


def excluded_links(graph: Graph, sources: NodeIndex, asked: np.ndarray, targets: NodeIndex) -> Excluded:
    """For the `asked` among the `sources`, the `targets` that they have an edge to."""
    own, sides = require_graph(graph, "exclude").nodes, (sources, targets)
    in_sources, positions = sources.match(own), targets.match(own)
    is_source, is_target, nodes = in_sources >= 0, positions >= 0, np.full(len(sources), -1)
    nodes[in_sources[is_source]] = np.flatnonzero(is_source)
    is_unknown = ~is_source & ~is_target
    for side in sides:
        refuse_near_misses(side.lookup, side.spelling(own).filter(is_unknown), "exclude has")
    if graph.num_edges and len(sources) and len(targets) and not _first_link(graph, is_source, is_target):
        has_other_types = not all(sources.type_named(name) or targets.type_named(name) for name in own.prefixes)
        for side, is_shared in zip(sides, (is_source, is_target), strict=True):
            if (side.is_spelled and has_other_types) or (not is_shared.any() and _differ_in_form(side, own)):
                raise InputError(
                    f"exclude has ids such as {graph.ids[[0, -1]].tolist()}, and the embedding such as "
                    f"{side.array[[0, -1]].tolist()}, so it would exclude nothing. Write them alike, with the same "
                    "types. To search one side, pass its name as among."
                )
        ends = _first_link(graph, is_target, is_source)
        if not ends and len(own.types) == 2:  # unknown ids, which would exclude something with each other's types
            crossed = [is_unknown & (side.match(own.crossed()) >= 0) for side in sides]
            ends = _first_link(graph, *crossed) or _first_link(graph, *crossed[::-1])
        if ends:
            raise InputError(
                f"The edges of exclude, such as {ends}, fit the queries and the embedding only with their columns "
                "swapped, so it would exclude nothing. Check the columns' names and order."
            )
    return lambda batch: links_of(graph, nodes[asked[batch]], positions, len(targets))


def _differ_in_form(first: NodeIndex, second: NodeIndex) -> bool:
    """With no type in common: only one spells types, or one is all integers and the other has none."""
    if any(map(first.type_named, second.types)):
        return False
    if first.ids.type == second.ids.type:
        return first.is_spelled != second.is_spelled
    return not is_plain_integer((second if first.ids.type == pa.int64() else first).ids).true_count


def _first_link(graph: Graph, is_start: np.ndarray, is_end: np.ndarray) -> tuple[object, ...]:
    """The ids of an arc between such nodes, if there is one."""
    starts = np.flatnonzero(is_start)
    for at in range(0, len(starts), _NODES_AT_ONCE):
        links = links_of(graph, starts[at : at + _NODES_AT_ONCE]).tocoo()
        if len(found := np.flatnonzero(is_end[links.col])):
            return tuple(graph.ids[[starts[at + links.row[found[0]]], links.col[found[0]]]].tolist())
    return ()
