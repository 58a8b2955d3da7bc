"""Recall and NDCG of each source's best candidates, beside those of the most popular ones."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.embedding.queries import MAX_K, known_links
from neembed.evaluate.links import LinkTask
from neembed.graph import Graph
from neembed.recommender.held_out import HeldOut


def ranking(model: Any, train_graph: Graph, pairs: Any, k: int = 20) -> dict[str, float]:
    """`recall` and `ndcg` at `k`, as means over the pairs' sources, and the same for the most linked candidates.

    model: a fitted `Recommender`, or an embedding, which ranks by cosine.
    train_graph: the graph that it was trained on. Its edges, and the rows that `min_weight` left out, are never
        recommended. A model that learnt from the pairs is refused.
    pairs: held-out edges, as for `link_prediction`. A source's candidates are those that `recommend` would rank.

    A pair with an id that the model lacks is a miss, for the baseline too, and is counted in `unknown`.
    """
    k = checks.whole_number("k", k, 1, MAX_K)
    task = LinkTask(model, train_graph, pairs, "ranking")
    count, (sources, targets) = len(task.candidates), task.known_pairs(unknown="count")
    task.require_held_out(sources, targets, "They are never recommended, so they count as misses.")
    asked, owners = np.unique(sources, return_inverse=True)
    wanted = csr_array((np.ones(len(owners), np.bool_), (owners, targets)), shape=(len(asked), count))
    sizes = np.bincount(task.sources[task.sources >= 0])[asked]
    held = HeldOut.of(task.nodes, task.types, asked, wanted, task.links(known_links)[asked], sizes)

    ours = held.sums(task.candidates.table, task.metric, lambda some: task.queries.table.take(asked[some]), k)
    baseline = held.popularity_sums(np.bincount(task.known.indices, minlength=count), k)
    means = np.concatenate([ours, baseline]) / len(np.unique(task.own_sources))
    scores = dict(zip(("recall", "ndcg", "popularity_recall", "popularity_ndcg"), means.tolist(), strict=True))
    return {**scores, "unknown": len(task.sources) - len(sources)}
