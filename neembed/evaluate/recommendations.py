"""Recall and NDCG of each source's best candidates, beside those of the most popular ones."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.embedding.queries import MAX_K, known_links
from neembed.evaluate.links import LinkTask
from neembed.evaluate.lists import Lists
from neembed.graph import Graph, require_graph
from neembed.recommender.held_out import HeldOut
from neembed.recommender.likes import has_times, recent_counts
from neembed.recommender.requests import candidate_groups


def ranking(model: Any, train_graph: Graph, pairs: Any, k: int = 20) -> dict[str, float]:
    """`recall` and `ndcg` at `k`, as means over the pairs' sources, and the same for the most linked candidates.

    model: a fitted `Recommender`, an embedding, which ranks by cosine, or any system's lists as a DataFrame of `id`,
        `candidate` and `rank`.
    train_graph: the graph that it was trained on. Its edges, and the rows that `min_weight` left out, are never
        recommended. A model that learnt from the pairs is refused.
    pairs: held-out edges, as for `link_prediction`. A source's candidates are those that `recommend` would rank.

    A pair with an id that the model lacks is a miss, for the baseline too, and is counted in `unknown`. If the graph
    has times, `recent_recall` and `recent_ndcg` are those of the candidates with the most edges in its last 30 days.
    """
    k = checks.whole_number("k", k, 1, MAX_K)
    lists = (
        Lists(model, require_graph(train_graph, "ranking's train_graph")) if isinstance(model, pd.DataFrame) else None
    )
    task = LinkTask(lists.as_embedding() if lists else model, train_graph, pairs, "ranking")
    count, (sources, targets) = len(task.candidates), task.known_pairs(unknown="count")
    task.require_held_out(sources, targets, "They are never recommended, so they count as misses.")
    asked, owners = np.unique(sources, return_inverse=True)
    wanted = csr_array((np.ones(len(owners), np.bool_), (owners, targets)), shape=(len(asked), count))
    sizes = np.bincount(task.sources[task.sources >= 0])[asked]
    groups = candidate_groups(task.nodes, task.types, task.nodes.codes[asked])
    held = HeldOut(asked, wanted, task.links(known_links)[asked], sizes, groups)

    if lists:
        ours = held.sums_of(lists.hits(asked, held.known, k), k)
    else:
        ours = held.sums(task.candidates.table, task.metric, lambda some: task.queries.table.take(asked[some]), k)
    degrees = np.bincount(task.known.indices, minlength=count)
    sums = {"": ours, "popularity_": held.popularity_sums(degrees, k)}
    if has_times(train_graph):
        rows = train_graph.nodes.match(task.candidates.nodes)
        recent = np.where(rows >= 0, recent_counts(train_graph)[rows], 0)
        places = np.unique(recent * (degrees.max() + 1) + degrees, return_inverse=True)[1]  # degrees break ties
        sums["recent_"] = held.popularity_sums(places, k)
    sources_asked = len(np.unique(task.own_sources))
    scores = {
        ranked + name: float(total / sources_asked)
        for ranked, totals in sums.items()
        for name, total in zip(("recall", "ndcg"), totals, strict=True)
    }
    return {**scores, "unknown": len(task.sources) - len(sources)}
