"""A recommender with more rows, users and items, and no new fit."""

import numpy as np

from neembed.base.errors import InputError
from neembed.base.pieces import runs
from neembed.embedding import Contents, contents_of, origin
from neembed.embedding.index import require_same_spelling
from neembed.embedding.rows import require_room
from neembed.graph import Graph
from neembed.graph.more_rows import grown, joined
from neembed.graph.pairs import only_relation
from neembed.recommender.folding import Folding, edges_at
from neembed.recommender.items import ItemFeatures
from neembed.recommender.likes import Likes, fading
from neembed.recommender.ranker import Ranker
from neembed.recommender.scores import swapped
from neembed.table import Table

COPIES = 4  # of the candidates, that an update holds at once
_MAX_ROUNDS = 8  # a node that is further from all the known ones has nothing to learn from them
_IN_THIS_PROCESS = "Updating, saving and features need the model in one process. Lower dim, or fit again instead."


def require_room_here(graph: Graph, dim: int, copies: int) -> None:
    """Before a fit whose result will be `gathered`."""
    require_room(copies * graph.num_nodes, dim * (1 if only_relation(graph) else 2) + 1, _IN_THIS_PROCESS)


def gathered(ranker: Ranker, copies: int) -> tuple[Table, Graph]:
    """Its candidates and its graph, if this process has room for so many copies of the first."""
    table = contents_of(ranker.candidates_).table
    require_room(copies * len(table), table.dim, _IN_THIS_PROCESS)
    return table.gather(), ranker.graph.gather()


def updated(ranker: Ranker, more: Graph | None, items: ItemFeatures | None) -> Ranker:
    """A new one, in this process. `more` is from `rows_like`."""
    if more is None and items is None:
        return ranker
    (old, before), dim, recipe = gathered(ranker, COPIES), ranker.embedding_.dim, ranker.recipe
    nodes, threads = before.nodes, contents_of(ranker.candidates_).table.group.runtime().threads
    if more:
        require_same_spelling(nodes, more.nodes, "edges has")
        nodes = grown(nodes, more.nodes, "edges has")
    nodes = grown(nodes, items.nodes, "The features have") if items else nodes
    graph, at = joined(before, more, nodes), nodes.match(before.nodes)
    likes = Likes.of(graph)
    if (likes.is_user is None) != (old.dim > dim + 1):
        raise InputError("edges joins two nodes of one side, and the model has only edges between its sides.")

    rows, (trained, in_fit, is_touched) = np.zeros((len(nodes), old.dim), np.float32), np.zeros((3, len(nodes)), bool)
    rows[at], trained[at], in_fit[at] = *old.group.local("").block, recipe.in_fit
    table, feature_map = Table.of(rows, trained.copy(), threads), recipe.feature_map
    seen = [origin.edges_of(graph), *([items.features.origin] if items else [])]
    if items:
        feature_map = feature_map or items.learn(Contents(nodes, Table.of(rows[:, :-1], in_fit)))
        items.place(feature_map, Contents(nodes, table), ~in_fit & ((likes.degrees == 0) | ~trained))
    if more:
        is_touched[nodes.match(more.nodes)] = (more.adjacency.degrees() + more.shards.in_weights(unweighted=True)) > 0
    # An item that the fit trained has learnt from more than its users' vectors can tell.
    is_settled = in_fit & (likes.is_user is not None and ~likes.is_user)
    as_items = rows[(both := np.flatnonzero(in_fit & is_touched & (likes.is_user is None))), :dim]
    _fold_in(table, dim, graph, likes, ((is_touched & ~is_settled) | ~table.trained) & (likes.degrees > 0))
    rows[both, :dim] = as_items  # without sides, a node moves only as a user
    rows[:, -1] = likes.priors(recipe.popularity, fading(graph, recipe.half_life))

    parameters = contents_of(ranker.embedding_).parameters
    replaced = origin.edges_of(before)["edges_seen"] if len(parameters["edges_seen"]) > 1 else parameters["edges_seen"]
    seen.append({"edges_seen": [it for it in parameters["edges_seen"] if it not in replaced]})
    recipe = recipe._replace(in_fit=in_fit, feature_map=feature_map)
    return Ranker.of(table, dim, parameters | origin.edges_seen(*seen), graph, recipe)


def _fold_in(candidates: Table, dim: int, graph: Graph, likes: Likes, waiting: np.ndarray) -> None:
    """Users and items take turns, each as soon as one of their edges leads to a node with a vector."""
    block, folding = candidates.group.local("").block, Folding(candidates, dim, likes, graph.weighted)
    for side in ([True] if likes.is_user is None else [likes.is_user, ~likes.is_user]) * _MAX_ROUNDS:
        if not len(nodes := np.flatnonzero(waiting & side)):
            continue
        edges = folding.usable(edges_at(graph, nodes))
        if len(ready := np.flatnonzero(np.diff(edges.indptr))):
            vectors = np.vstack([folding.vectors(edges[ready[run]]) for run in runs(len(ready), 8 * dim)])
            block.rows[nodes[ready], :-1] = swapped(vectors, dim)
            block.trained[nodes[ready]], waiting[nodes[ready]] = True, False
