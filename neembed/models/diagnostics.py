"""The check at the end of every fit, for parameters that have given useless vectors.

A clique's vectors are rightly all alike, and a dense random graph's rightly say little. So the check first finds, in a
small sample, pairs that the data itself sets apart from the rest, and judges the vectors on those alone.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neembed.graph.shards import ArcShards
from neembed.table import Table

_MIN_EFFORT = 25  # pairs for each vector, times the rate, for it to grow from its start. Default LINE has over 50.
_USUAL_RATES = 0.01, 0.25
_DRAWS = 96  # of three nodes each
_MAX_ARCS = 2**14  # of the sample
_MIN_PAIRS = 24
_MAX_COSINE = 0.98


class _Standard(NamedTuple):
    gap: float  # in likeness, from 0 to 1, between a real pair and a random one
    min_wins: float  # how often the real pair has the higher cosine
    min_wins_if_parallel: float  # the two sides of a dense bipartite graph are almost parallel, yet well told apart


# A sound fit can miss faint structure too. So that counts only where too little training explains the miss.
_AFTER_BRIEF_TRAINING, _AFTER_FULL_TRAINING = _Standard(0.2, 0.75, 0.9), _Standard(0.4, 0.6, 0.7)


def check_vectors(table: Table, links: ArcShards, pairs: int, model: dict[str, Any], train_longer: str) -> str | None:
    """A warning, if the vectors are useless. `model` has its parameters. `train_longer` is advice."""
    rate, first_order, refined = model["learning_rate"], model.get("order") == 1, "iterations" in model
    nodes = _sample(links, table.trained)
    if len(nodes) < _MIN_PAIRS or not pairs:
        return None
    rows, steps = table.take(nodes), _root_chances(links, nodes)
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    cosines = np.einsum("ik,jk->ij", rows, rows)  # BLAS would leave its threads spinning for a tenth of a second
    effort = pairs * rate / np.count_nonzero(table.trained)
    brief = effort < _MIN_EFFORT and not refined  # refine stands in for longer training
    standard = _AFTER_BRIEF_TRAINING if brief else _AFTER_FULL_TRAINING
    symptom = _symptom(cosines, (steps @ steps.T).toarray(), standard)
    # First order may show either who shares neighbours or who is linked.
    if not symptom or (first_order and not _symptom(cosines, np.sign(steps[:, nodes].toarray()), standard)):
        return None
    if table.dim == 1:
        return f"{symptom} With dim=1 a direction is only a sign: raise it."
    if not _USUAL_RATES[0] <= rate <= _USUAL_RATES[1]:
        return f"{symptom} learning_rate={rate:g} is too {'low' if rate < _USUAL_RATES[0] else 'high'}: try 0.025."
    if effort < _MIN_EFFORT:
        return f"{symptom} Training was too short, by a factor of {np.ceil(_MIN_EFFORT / effort):,.0f}. {train_longer}"
    return f"{symptom} Try the default parameters, and check the data's weights and direction."


def _symptom(cosines: np.ndarray, likeness: np.ndarray, standard: _Standard) -> str | None:
    """A node's real pair is with the one most like it in the data, and its random pairs with those much less so."""
    np.fill_diagonal(likeness, np.nan)
    real = np.arange(len(likeness))[:, np.newaxis], np.nanargmax(likeness, axis=1, keepdims=True)
    random = likeness < likeness[real] - standard.gap
    random[random.mean(axis=1) < 1 / 4] = False
    if np.count_nonzero(random.any(axis=1)) < _MIN_PAIRS:
        return None
    wins, cosine = np.mean((cosines[real] > cosines)[random]), np.mean(cosines[random])
    if cosine > _MAX_COSINE and wins < standard.min_wins_if_parallel:
        return f"The vectors have collapsed to one direction: unrelated ones have a cosine of {cosine:.3f}."
    if wins < standard.min_wins:
        return f"The vectors are close to noise: a real pair scores above a random one {wins:.0%} of the time."
    return None


def _sample(links: ArcShards, trained: np.ndarray) -> np.ndarray:
    """Nodes and two neighbours of each, so that some are related. Hubs and untrained nodes are left out."""
    offsets, random = links.offsets, np.random.default_rng(0)

    def step(nodes: np.ndarray) -> np.ndarray:
        nodes = nodes[offsets[nodes + 1] > offsets[nodes]]
        return links.at(random.integers(offsets[nodes], offsets[nodes + 1]))[1]

    middles = step(random.integers(links.num_nodes, size=16 * _DRAWS))[:_DRAWS]
    nodes = np.concatenate([step(np.repeat(middles, 2)), middles])
    nodes = nodes[np.sort(np.unique(nodes, return_index=True)[1])]
    degrees = offsets[nodes + 1] - offsets[nodes]
    usable = trained[nodes] & (degrees > 0) & (degrees <= _MAX_ARCS // _MIN_PAIRS)
    return nodes[usable & (np.cumsum(degrees * usable) <= _MAX_ARCS)]


def _root_chances(links: ArcShards, nodes: np.ndarray) -> csr_array:
    """The square root of each step's chance. Two rows' product is 1 for the same neighbours, and 0 for none shared."""
    bounds, targets, weights = links.by_node.rows_of(nodes)
    roots = np.ones(len(targets)) if weights is None else np.sqrt(weights)
    roots /= np.repeat(np.hypot.reduceat(roots, bounds[:-1]), np.diff(bounds))
    return csr_array((roots, targets, bounds), shape=(len(nodes), links.num_nodes))
