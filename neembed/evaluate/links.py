"""Link prediction: rank each held-out edge's target among all the nodes that its source is not known to link to."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, to_numpy
from neembed.embedding import Embedding
from neembed.embedding.embedding import check_embedding
from neembed.evaluate.inputs import examples, unit_vectors
from neembed.graph import Graph, require_graph

_PAIRS_AT_ONCE = 2048
_NODES_AT_ONCE = 1024
_TIE = 1e-12  # BLAS rounds the products of equal vectors differently from place to place


def link_prediction(e: Embedding, train_graph: Graph, pairs: Any) -> dict[str, float]:
    """How well cosines find edges that training never saw: `auc`, `mrr` and `hits_at_10`, from 0 to 1.

    train_graph: the graph that `e` was trained on.
    pairs: a DataFrame of `source` and `target`, as `split_edges` gives, or a list of `(source, target)`.

    A target's rivals are all of the embedding's nodes but the source and its neighbours in `train_graph`. A rival that
    ties ranks above the target, and counts as half in `auc`.
    """
    check_embedding(e)
    require_graph(train_graph, "link_prediction's train_graph")
    index = IdIndex(e.ids)
    sources, targets = _positions(e, index, pairs)
    if untrained := np.count_nonzero(~(e.trained[sources] & e.trained[targets])):
        message = f"{untrained:,} of the {len(sources):,} pairs have an untrained end. They are scored like the rest."
        warnings.warn(message, stacklevel=2)
    known = _known_neighbours(e, index, train_graph)
    seen = known[sources, targets]
    if seen.any():
        first = np.argmax(seen)
        warnings.warn(
            f"{np.count_nonzero(seen):,} of the {len(seen):,} pairs are edges of the training graph, such as "
            f"({examples(e.ids[[sources[first], targets[first]]])}). Edges that training saw make the scores too high.",
            stacklevel=2,
        )
    rivals = len(e) - np.diff(known.indptr)[sources] - ~seen
    if not rivals.any():
        raise InputError("Every source is linked to all nodes but its target, so nothing is left to rank against.")

    runs = [slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(sources), _PAIRS_AT_ONCE)]
    nearer, as_near = np.hstack([_count_rivals(e, known, sources[run], targets[run]) for run in runs])
    ranks, contested = 1 + as_near, rivals > 0
    return {
        "auc": float(1 - np.mean((nearer + as_near)[contested] / (2 * rivals[contested]))),
        "mrr": float(np.mean(1 / ranks)),
        "hits_at_10": float(np.mean(ranks <= 10)),
    }


def _count_rivals(e: Embedding, known: csr_array, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each pair, the rivals that are nearer to its source than its target is, and those at least as near."""
    distinct, owners = np.unique(sources, return_inverse=True)
    queries = unit_vectors(e, distinct)
    wanted = np.einsum("ij,ij->i", queries[owners], unit_vectors(e, targets))[:, None]
    excluded = known[distinct].tocsc()
    counts = np.zeros((2, len(sources)), np.int64)
    for start in range(0, len(e), _NODES_AT_ONCE):
        stop = min(start + _NODES_AT_ONCE, len(e))
        cosines = queries @ unit_vectors(e, np.arange(start, stop)).T
        cosines[excluded[:, start:stop].nonzero()] = -np.inf
        cosines = cosines[owners]
        here = np.flatnonzero((start <= targets) & (targets < stop))
        cosines[here, targets[here] - start] = -np.inf
        counts[0] += np.count_nonzero(cosines > wanted + _TIE, axis=1)
        counts[1] += np.count_nonzero(cosines >= wanted - _TIE, axis=1)
    return counts


def _positions(e: Embedding, index: IdIndex, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the pairs' ends, ordered by source so that a source's pairs share its cosines."""
    ends = [to_numpy(as_ids(ids, what=f"the {end}s of the pairs")) for end, ids in _columns(pairs).items()]
    sources, targets = map(index.find, ends)
    if unknown := list(dict.fromkeys([*ends[0][sources < 0], *ends[1][targets < 0]])):
        raise KeyError(
            f"The embedding lacks {len(unknown):,} of the pairs' ids, such as {examples(unknown)}. Its own ids are "
            f"such as {examples(e.ids)}. Spell them alike, or drop the pairs whose nodes have no vector."
        )
    if len(loops := sources[sources == targets]):
        raise InputError(f"The pairs include self loops, at {examples(e.ids[loops])}. Drop them: they have no rank.")
    order = np.lexsort((targets, sources))
    return sources[order], targets[order]


def _columns(pairs: Any) -> dict[str, Any]:
    if not isinstance(pairs, pd.DataFrame):
        rows = list(pairs) if isinstance(pairs, Iterable) else [pairs]
        for row in rows:
            if not isinstance(row, tuple | list | np.ndarray) or len(row) != 2:
                raise InputError(f"pairs must be a DataFrame or a list of (source, target), but it has {row!r:.60}.")
        pairs = pd.DataFrame(map(tuple, rows), columns=["source", "target"], dtype=object)
    if not {"source", "target"} <= set(pairs.columns):
        raise InputError(f"pairs needs the columns 'source' and 'target', but has {list(pairs.columns)}. Rename them.")
    if pairs.empty:
        raise InputError("pairs is empty. Hold out some edges with split_edges.")
    return {end: pairs[end] for end in ("source", "target")}


def _known_neighbours(e: Embedding, index: IdIndex, graph: Graph) -> csr_array:
    """For each row of the embedding, the rows that are no rivals: its own, and its neighbours'."""
    rows = index.find(graph.ids).astype(np.int32)
    if np.all(rows < 0):
        raise InputError(
            f"No node of the training graph is in the embedding. The graph has ids such as {examples(graph.ids)}, and "
            f"the embedding has {examples(e.ids)}. Give the graph that the embedding was trained on."
        )
    if len(lacking := graph.ids[rows < 0]):
        warnings.warn(
            f"{len(lacking):,} of the training graph's {len(rows):,} nodes have no vector, such as "
            f"{examples(lacking)}. Targets are not ranked against them.",
            stacklevel=3,
        )
    sources, targets = rows[graph.adjacency.sources()], rows[graph.adjacency.targets]
    both = (sources >= 0) & (targets >= 0)
    arcs = csr_array((both[both], (sources[both], targets[both])), shape=(len(e), len(e)))
    return arcs + eye_array(len(e), dtype=bool, format="csr")
