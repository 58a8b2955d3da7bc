"""More triples and entities, with no new fit."""

import numpy as np

from neembed.base.errors import InputError, warn
from neembed.base.pieces import first_ids, runs
from neembed.corpus.triples import both_ways
from neembed.embedding import Contents, origin
from neembed.embedding.index import require_same_spelling
from neembed.embedding.rows import require_room
from neembed.graph import Graph
from neembed.graph.edge_list import EdgeShards
from neembed.graph.more_rows import grown, joined
from neembed.kernels.streams import permute, stream_key
from neembed.kernels.tiles import zero_rows
from neembed.knowledge.predictor import Predictor
from neembed.knowledge.reading import triples_of
from neembed.knowledge.scores import interleaved, priors_of, put_by_parts, queries_of
from neembed.objectives.complex import Triples
from neembed.table import Table
from neembed.training.grid import Episodes, Grid, Layout
from neembed.training.interface import Cells, MatrixBlock, Visit

_EPOCHS, _RATE = 10, 0.3
_MAX_HOPS = 8  # an entity that is further from all the old ones has nothing to learn from them
_OLD_FOR_EACH_NEW, _MIN_OLD = 3, 2**13  # triples in an epoch


def gathered_rows(predictor: Predictor, copies: int) -> np.ndarray:
    """Its candidates, if this process has room for so many copies."""
    table = predictor.candidates.table
    require_room(copies * len(table), table.dim, "Updating and saving need the model in one process. Lower dim.")
    return table.reader()(0, len(table))


def with_triples(old: Predictor, more: Graph, penalty: float, seed: int) -> Predictor:
    """A new one, in this process. `more` is from `triples_like`."""
    try:
        old.require("relation", list(more.relations))
    except KeyError as error:
        raise InputError(error.args[0]) from None
    before, theirs, nodes = old.graph.gather(), triples_of(more), old.graph.nodes
    require_same_spelling(nodes, more.nodes, "triples has")
    edges, codes = theirs.gather(), old.find("relation", theirs.names).astype(np.uint16)
    renamed = EdgeShards.here(edges._replace(relations=codes[edges.relations]), triples_of(before).names)
    nodes = grown(nodes, more.nodes, "triples has")
    graph, at = joined(before, Graph(more.parts._replace(edges=renamed)), nodes), nodes.match(before.nodes)
    rows, is_old = np.zeros((len(nodes), old.candidates.dim), np.float32), np.zeros(len(nodes), np.bool_)
    rows[at], is_old[at] = gathered_rows(old, 4), old.candidates.trained

    triples = np.concatenate(list(both_ways(triples_of(graph).gather(), len(old.forward))))
    counts = np.bincount(triples[:, 0], minlength=len(nodes))
    trained = _start(rows, is_old, old.relations, triples[~is_old[triples[:, 1]]])
    if len(new := np.flatnonzero(trained & ~is_old)):
        objective = Triples(rows.shape[1] - 1, _RATE, penalty, counts + 1.0, len(old.relations))
        rows[new, :-1] = _trained(
            objective, rows, new, old.relations, triples[trained[triples[:, :2]].all(axis=1)], seed
        )
        rows[new, -1] = priors_of(counts[new])
    if len(lone := nodes.array[~trained & (counts > 0)]):
        warn(f"{len(lone):,} entities, such as {first_ids(lone)}, are too far from any known one, and stay untrained.")
    parameters = old.candidates.parameters | origin.edges_of(graph)
    return Predictor(Contents(nodes, Table.of(rows, trained), None, parameters), old.relations, graph)


def _start(rows: np.ndarray, is_old: np.ndarray, relations: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """Outwards from the old entities, each new one gets the mean of its queries. Flags those that have a vector."""
    trained, usual = is_old.copy(), np.median(np.abs(rows[:, :-1]).max(axis=1)[is_old])
    for _ in range(_MAX_HOPS):
        ready = triples[trained[triples[:, 0]] & ~trained[triples[:, 1]]]
        for heads, tails, kinds in (ready[run].T for run in runs(len(ready), 8 * rows.shape[1])):
            np.add.at(rows, tails, queries_of(rows[heads], relations[kinds]))
        reached = np.unique(ready[:, 1])
        rows[reached] /= rows[reached, -1:]  # a query ends in 1, so this is their number
        rows[reached] /= np.abs(rows[reached, :-1] / usual).max(axis=1, keepdims=True, initial=1)  # or hops multiply
        trained[reached] = True
    return trained


def _trained(
    objective: Triples, rows: np.ndarray, new: np.ndarray, relations: np.ndarray, triples: np.ndarray, seed: int
) -> np.ndarray:
    """The new rows after the fit's own steps, in one cell. An endless Adagrad accumulator holds a row still."""
    layout = Layout(objective.counts, 1)
    objective.prepare(grid := Grid(layout, (layout, layout), [], Episodes(1), 1, seed))
    state = np.full((len(rows), 1), np.inf, np.float32)
    block = MatrixBlock(0, zero_rows(len(rows), objective.matrices[0].width), np.zeros(len(rows), np.bool_), state)
    put_by_parts(block.rows, rows[layout.by_block, :-1])
    own, own_state = objective.split(shared := objective.first_shared(grid))
    put_by_parts(own, relations)
    state[layout.codes[new]], own_state[:] = 0, np.inf
    triples[:, :2] = layout.codes[triples[:, :2]]
    is_theirs = (is_new := state[:, 0] == 0)[triples[:, :2]].any(axis=1)
    theirs, others = triples[is_theirs], triples[~is_theirs]
    # A sample stands for the old triples. Without them as wrong answers, new entities would top every list.
    size = min(len(others), max(_OLD_FOR_EACH_NEW * len(theirs), _MIN_OLD))
    objective.favour(is_new, len(triples) / (len(theirs) + size))
    for epoch in range(_EPOCHS):
        permute(sample := np.arange(epoch * size, (epoch + 1) * size), len(others), stream_key(seed, "old"))
        permute(order := np.arange(len(theirs) + size), len(order), key := stream_key(seed, "update", epoch))
        cell, stop = Cells(np.vstack([theirs, others[sample]])[order], np.empty(0)), np.zeros(1, np.bool_)
        objective.train_cell(Visit(cell.examples, len(order), block, block, shared, epoch / _EPOCHS, key, stop, cell))
    return interleaved(block.rows[layout.codes[new]], objective.dim)
