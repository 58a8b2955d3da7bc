"""Link prediction: rank each held-out edge's target among all the nodes that its source is not known to link to."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, eye_array

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.ids import to_numpy
from neembed.base.pieces import first_ids
from neembed.embedding import contents_of, origin
from neembed.embedding.neighbors import require_comparable
from neembed.embedding.queries import links_of
from neembed.embedding.ranks import rank_answers
from neembed.graph import Graph, require_graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.pairs import read_pairs, types_of
from neembed.recommender.ranker import ranker_of
from neembed.table import Table
from neembed.table.search import unit_rows


class LinkTask:
    """A model, its training graph and some held-out pairs, all by the model's positions. An id that it lacks is -1."""

    def __init__(self, model: Any, graph: Graph, pairs: Any, taker: str) -> None:
        ranker = ranker_of(model) if hasattr(model, "recommend") else None
        self.metric, both = ("dot", (ranker.queries_, ranker.candidates_)) if ranker else ("cosine", (model, model))
        self.queries, self.candidates = map(contents_of, both)
        require_comparable(self.candidates, self.queries, self.metric)
        self.types = types_of(require_graph(graph, f"{taker}'s train_graph"))
        index, (own, ends) = self.candidates.nodes, read_pairs(pairs, graph, "pairs")
        # The graph says which type a node has, since a file of vectors may not.
        self.nodes = NodeIndex(index.ids, graph.nodes.types, graph.nodes.codes_of(index))
        self._graph, self._rows = graph, _rows_of(graph, index)
        self._in_graph = np.full(len(index), -1)
        self._in_graph[self._rows[self._rows >= 0]] = np.flatnonzero(self._rows >= 0)
        in_graph = graph.nodes.match(own)
        self.spelled, self.own_sources = to_numpy(index.spelling(own))[ends], ends[0]
        self.sources, self.targets = np.where(in_graph >= 0, self._rows[in_graph], index.match(own))[ends]
        self.known = self.links(links_of).astype(np.bool_)

    def links(self, of: Callable[..., csr_array]) -> csr_array:
        """For each row of the embedding, its neighbours' rows."""
        return of(self._graph, self._in_graph, self._rows, len(self.nodes))

    def known_pairs(self, unknown: str) -> tuple[np.ndarray, np.ndarray]:
        """Those that the model has both ends of, ordered by source."""
        ids, is_known = self.candidates.nodes.array, (self.sources >= 0) & (self.targets >= 0)
        if not (is_known.any() if unknown == "count" else is_known.all()):
            lacking = list(dict.fromkeys([*self.spelled[0][self.sources < 0], *self.spelled[1][self.targets < 0]]))
            way_out = "" if unknown == "count" else ", or leave such pairs out with unknown='count'"
            raise KeyError(
                f"The embedding lacks {len(lacking):,} of the pairs' ids, such as {first_ids(lacking)}. Its own ids "
                f"are such as {first_ids(ids)}. Write them alike{way_out}."
            )
        sources, targets = self.sources[is_known], self.targets[is_known]
        if len(loops := sources[sources == targets]):
            raise InputError(f"The pairs include self loops, at {first_ids(ids[loops])}. Drop them: they have no rank.")
        order = np.lexsort((targets, sources))
        return sources[order], targets[order]

    def require_held_out(self, sources: np.ndarray, targets: np.ndarray, fate: str) -> np.ndarray:
        """Flags the pairs that are no edges of the training graph. `fate` is a sentence on the others."""
        ids, is_edge = self.candidates.nodes.array, self.known[sources, targets]
        if is_edge.any():
            first = first_ids(ids[[sources[is_edge][0], targets[is_edge][0]]])
            share = f"{np.count_nonzero(is_edge):,} of the {len(is_edge):,} pairs"
            problem = f"{share} are edges of the training graph, such as ({first})."
            if is_edge.all():
                raise InputError(f"{problem} Fit and score on the graph that split_edges leaves.")
            warn(f"{problem} {fate}")  # as after a split by time, where some rows repeat earlier ones
        held = np.array([sources, targets])[:, ~is_edge]
        origin.require_unseen(self.candidates.parameters, self._graph, self.candidates.nodes, held)
        return ~is_edge


def link_prediction(
    e: Any, train_graph: Graph, pairs: Any, *, unknown: Literal["error", "count"] = "error"
) -> dict[str, float]:
    """How well cosines, or a `Recommender`'s scores, find edges that training never saw: `auc`, `mrr` and `hits_at_10`.

    train_graph: the graph that `e` was trained on.
    pairs: a DataFrame of `source` and `target`, as `split_edges` gives, a list of `(source, target)`, or a table or
        a file with the columns that the graph was read from. A repeated pair counts once.
    unknown: with "count", a pair with an id that `e` lacks is left out, and counted in the result's `unknown`.

    A target is ranked among all the nodes of its own type, less the source and its neighbours in `train_graph`. One
    that ties ranks above the target, and is half in `auc`. Pairs that are edges of `train_graph` are left out, and a
    model that learnt from the others is refused. A pair is ranked from its source only: add the swapped pairs to rank
    both ways. Time follows pairs times nodes, so on a large graph score a sample of the pairs.
    """
    unknown = checks.choice("unknown", unknown, ("error", "count"))
    task = LinkTask(e, train_graph, pairs, "link_prediction")
    (sources, targets), e = task.known_pairs(unknown), task.candidates
    if untrained := np.count_nonzero(~(e.trained[sources] & e.trained[targets])):
        warn(f"{untrained:,} of the {len(sources):,} pairs have an untrained end. They are scored like the rest.")
    is_held_out = task.require_held_out(sources, targets, "They are left out.")
    sources, targets = sources[is_held_out], targets[is_held_out]
    known = task.known + eye_array(len(e), dtype=bool, format="csr")
    queries = partial(_directions, task.queries.table)
    candidates = partial(_directions, e.table) if task.metric == "cosine" else e.table.take
    codes, found = task.nodes.codes[targets], []
    for code in np.unique(codes):
        among = np.flatnonzero(task.nodes.codes == code) if code >= 0 else np.arange(len(e))
        found.append(rank_answers(queries, candidates, sources[codes == code], targets[codes == code], known, among))
    negatives, above, ranks = np.hstack(found)
    if not (contested := negatives > 0).any():
        raise InputError("Every source is linked to all nodes but its target, so nothing is left to rank against.")
    return {
        "auc": float(1 - np.mean((above + ranks - 1)[contested] / (2 * negatives[contested]))),
        "mrr": float(np.mean(1 / ranks)),
        "hits_at_10": float(np.mean(ranks <= 10)),
        **({"unknown": len(task.sources) - len(is_held_out)} if unknown == "count" else {}),
    }


def _directions(table: Table, positions: np.ndarray) -> np.ndarray:
    return unit_rows(table.take(positions), np.float64)


def _rows_of(graph: Graph, nodes: NodeIndex) -> np.ndarray:
    rows = nodes.match(graph.nodes)
    if np.all(rows < 0):
        raise InputError(
            f"No node of the training graph is in the embedding. The graph has ids such as {first_ids(graph.ids)}, and "
            f"the embedding has {first_ids(nodes.ids)}. Give the graph that the embedding was trained on."
        )
    if len(lacking := graph.ids[rows < 0]):
        warn(
            f"{len(lacking):,} of the training graph's {len(rows):,} nodes have no vector, such as "
            f"{first_ids(lacking)}. Targets are not ranked against them."
        )
    return rows
