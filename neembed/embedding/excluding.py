"""A search's `exclude`. A quiet week's edges may exclude nothing, so only ids that show a mistake are refused."""

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, is_plain_integer
from neembed.embedding.combining import refuse_near_misses
from neembed.embedding.queries import Excluded, links_of
from neembed.graph import Graph
from neembed.graph.types import prefixes

_NODES_AT_ONCE = 2**15


def excluded_links(graph: Graph, sources: np.ndarray, asked: np.ndarray, targets: np.ndarray) -> Excluded:
    """For the `asked` among the ids `sources`, the `targets` that they have an edge to."""
    own, sides = IdIndex(graph.ids), (IdIndex(sources), IdIndex(targets))
    nodes, positions = own.find(sources), sides[1].find(graph.ids)
    is_source, is_target = np.zeros(graph.num_nodes, np.bool_), positions >= 0
    is_source[nodes[nodes >= 0]] = True
    for side in sides:
        refuse_near_misses(side, pa.array(graph.ids[~is_source & ~is_target]), "exclude has")
    if graph.num_edges and len(sources) and len(targets) and not _first_link(graph, is_source, is_target):
        types = {*prefixes(sources), *prefixes(targets)}
        for ids, is_shared in ((sources, is_source), (targets, is_target)):
            has_other_types = prefixes(ids) and not types.issuperset(prefixes(graph.ids))
            if has_other_types or (not is_shared.any() and _differ_in_form(ids, graph.ids)):
                raise InputError(
                    f"exclude has ids such as {graph.ids[[0, -1]].tolist()}, and the embedding such as "
                    f"{ids[[0, -1]].tolist()}, so it would exclude nothing. Spell them alike, with the same types. To "
                    "search one side, pass its name as among."
                )
        if ends := _first_link(graph, is_target, is_source) or _first_crossed_link(graph, is_source | is_target, sides):
            raise InputError(
                f"The edges of exclude, such as {ends}, fit the queries and the embedding only with their columns "
                "swapped, so it would exclude nothing. Check the columns' names and order."
            )
    return lambda batch: links_of(graph, nodes[asked[batch]], positions, len(targets))


def _differ_in_form(first: np.ndarray, second: np.ndarray) -> bool:
    """Only one has types, or one is all integers and the other has none."""
    if first.dtype == second.dtype:
        return bool(prefixes(first)) != bool(prefixes(second))
    return not is_plain_integer(pa.array(first if first.dtype == object else second)).true_count


def _first_crossed_link(graph: Graph, is_known: np.ndarray, sides: tuple[IdIndex, IdIndex]) -> tuple[object, ...]:
    """An edge of unknown ids that would exclude something if each had the other's type."""
    if len(types := list(prefixes(graph.ids))) != 2:
        return ()
    other = dict(zip(types, reversed(types), strict=True))
    crossed = [f"{other[kind]}:{bare}" for kind, _, bare in (id.partition(":") for id in graph.ids)]
    ends = [~is_known & (side.find(crossed) >= 0) for side in sides]
    return _first_link(graph, *ends) or _first_link(graph, *ends[::-1])


def _first_link(graph: Graph, is_start: np.ndarray, is_end: np.ndarray) -> tuple[object, ...]:
    """The ids of an arc between such nodes, if there is one."""
    starts = np.flatnonzero(is_start)
    for at in range(0, len(starts), _NODES_AT_ONCE):
        links = links_of(graph, starts[at : at + _NODES_AT_ONCE]).tocoo()
        if len(found := np.flatnonzero(is_end[links.col])):
            return tuple(graph.ids[[starts[at + links.row[found[0]]], links.col[found[0]]]].tolist())
    return ()
