"""Knowledge-graph completion: rank each test triple's head and tail among all the entities."""

from typing import Any

import numpy as np
import pandas as pd

from neembed.base.errors import InputError, warn
from neembed.base.pieces import first_ids
from neembed.embedding.ranks import rank_answers
from neembed.graph.edge_list import EdgeList, EdgeShards, pack, unpack
from neembed.knowledge.predictor import Predictor, predictor_of
from neembed.knowledge.reading import triples_like, triples_of
from neembed.knowledge.scores import count_answers, known_answers, questions_of


def triples(model: Any, test: Any, known: Any = ()) -> dict[str, float]:
    """A `ComplEx`'s filtered `mrr`, `hits_at_1`, `hits_at_3` and `hits_at_10`, over heads and tails.

    test: a graph, or a table or a file of head, relation and tail. A repeated triple counts once.
    known: a list of more such sets of true triples. Those of training and of `test` are always known.

    An answer is ranked among all the entities that make no known triple. One that ties ranks above it.
    `frequency_mrr` ranks by how often each entity ends that relation. A triple with something that the model lacks is
    a miss, and is counted in `unknown`. Training triples are left out, and a model that learnt them all is refused.
    """
    predictor = predictor_of(model)
    e, edges, (held, unknown) = predictor.candidates, triples_of(predictor.graph), _placed(predictor, test, "test")
    if not len(held.keys):
        raise InputError(
            f"test has no triple whose parts the model knows. Its entities are such as {first_ids(e.nodes.ids)}, and "
            f"its relations {first_ids(edges.names)}. Write them alike, in the order head, relation, tail."
        )
    entities, relations, asked, answers = questions_of(held, len(edges.names))
    true = known_answers(edges, entities, relations, len(e))
    if (is_seen := true[asked, answers]).any():
        problem = f"The model learnt from {np.count_nonzero(is_seen) // 2:,} of the test triples"
        if is_seen.all():
            raise InputError(f"{problem}, which is all that it could be scored on. Fit and update it without them.")
        warn(f"{problem}. They are left out.")
    is_many = isinstance(known, list | tuple) and not any(isinstance(it, tuple) for it in known)  # or they are rows
    for more in held, *(_placed(predictor, it, "known")[0] for it in (known if is_many else [known])):
        true = true + known_answers(EdgeShards.here(more, edges.names), entities, relations, len(e))

    def vectors(some: np.ndarray) -> np.ndarray:
        return predictor.queries(entities[some], relations[some])

    asked, answers, among = asked[~is_seen], answers[~is_seen], np.flatnonzero(e.trained)
    ranks, total = rank_answers(vectors, e.table.take, asked, answers, true, among).ranks, len(asked) + 2 * unknown
    counts, by_frequency = count_answers(edges, np.arange(len(e))), np.empty(len(asked))
    for relation, own in pd.Series(asked).groupby(relations[asked]).indices.items():
        (distinct, owners), column = np.unique(asked[own], return_inverse=True), counts[[relation]].toarray().T
        scoring = np.ones((len(distinct), 1)).__getitem__, column.__getitem__
        by_frequency[own] = rank_answers(*scoring, owners, answers[own], true[distinct], among).ranks
    return {
        "mrr": float(np.sum(1 / ranks) / total),
        **{f"hits_at_{k}": float(np.sum(ranks <= k) / total) for k in (1, 3, 10)},
        "frequency_mrr": float(np.sum(1 / by_frequency) / total),
        "unknown": unknown,
    }


def _placed(predictor: Predictor, data: Any, what: str) -> tuple[EdgeList, int]:
    """The triples whose parts the model has, by its positions, and the number of the others."""
    if not (graph := triples_like(data, predictor.graph, what)):
        return EdgeList(np.empty(0, np.int64)), 0
    edges, places = triples_of(graph), predictor.find("head", predictor.graph.nodes.spelling(graph.nodes))
    keys, _, kinds, _ = edges.gather()
    rows = np.array([*(places[it] for it in unpack(keys)), predictor.find("relation", edges.names)[kinds]], np.int32)
    heads, tails, kinds = rows[:, rows.min(axis=0) >= 0]
    return EdgeList(pack(heads, tails), None, kinds.astype(np.uint16)), len(keys) - len(heads)
