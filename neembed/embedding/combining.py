"""Two embeddings: their rows in one table, or one turned into the other's space."""

import math
from dataclasses import replace

import numpy as np

from neembed.base.errors import InputError, closing_on_error
from neembed.base.pieces import first_ids, runs
from neembed.embedding import origin
from neembed.embedding.contents import Contents, block_members
from neembed.runtime import Footprint
from neembed.table import Table, TableShard

MAX_ALIGNED_DIM = 2048  # the eigenproblem has twice this size, and takes its cube in time
_SHUFFLE_SEED = 1966_0301  # not a usual one, whose shuffle may undo the caller's own
_MIN_LIKENESS = 0.1  # of the way from shuffled ids to a perfect fit


def concatenated(e: Contents, other: Contents) -> Contents:
    """The rows of `e` stay on their workers and in their blocks, and those of `other` are dealt to the blocks."""
    _require_same_width(e, other, "concat")
    if len({it.parameters.get("role") for it in (e, other)} - {None}) == 2:
        raise InputError("These are a recommender's queries and its candidates. Keep them in separate embeddings.")
    origin.require_one_space(e.parameters, other.parameters, "The two embeddings")
    if len(shared := other.nodes.array[e.nodes.match(other.nodes) >= 0]):
        raise InputError(
            f"Both embeddings have {len(shared):,} of the ids, such as {first_ids(shared)}. Leave those out of one of "
            "them, with select."
        )
    table, (nodes, old, new) = e.table, e.nodes.union(other.nodes)
    order = np.argsort(np.append(old, new))

    members, workers = block_members(e.blocks, len(e), e.dim), table.group.workers
    dealt = np.arange(len(other)) % len(members)
    owners = np.concatenate([table.owners, np.array(table.owners_of(members))[dealt]])[order]
    blocks = None if e.blocks is None else np.append(e.blocks, dealt.astype(e.blocks.dtype))[order]
    runtime, held = table.group.runtime(), [np.flatnonzero(owners == at) for at in range(len(workers))]
    footprint = Footprint(len(workers), 4 * e.dim * max(map(len, held)) * len(workers))
    runtime.place(footprint, f"Another table of {len(nodes):,} rows", len(workers))
    with closing_on_error(Table.zeros(runtime, workers, held, e.dim)) as result:
        moves = ((at, (table.group.colocated(), old[table.owners == at])) for at in range(len(workers)))
        result.group.map_each(_copy_rows, moves)
        for run in runs(len(other), e.dim):
            result.select(new[run]).put(other.table.reader()(*run.indices(len(other))[:2]), other.trained[run])
    seen = origin.edges_seen(other.parameters, e.parameters)
    return Contents(nodes, result, blocks, e.parameters | origin.space_of(other.parameters) | seen)


def aligned(e: Contents, reference: Contents) -> Contents:
    """Orthogonal Procrustes (Schönemann 1966)."""
    from neembed.table.linear import add_transformed, nearest_rotation, product

    _require_same_width(e, reference, "align")
    if e.dim > MAX_ALIGNED_DIM:
        raise InputError(f"align takes vectors of up to {MAX_ALIGNED_DIM:,} numbers, not {e.dim:,}.")
    theirs = reference.nodes.match(e.nodes)
    ours = np.flatnonzero(theirs >= 0)
    ours = ours[e.trained[ours] & reference.trained[theirs[ours]]]
    if not len(ours):
        raise InputError(
            f"The embedding and the reference have no trained id in common: one starts with "
            f"{first_ids(e.nodes.ids)}, and the other with {first_ids(reference.nodes.ids)}."
        )
    cross, by_chance = np.zeros((2, e.dim, e.dim))
    squares, threads = np.zeros(2), e.table.group.runtime().threads
    for run in runs(len(ours), e.dim):
        own, wanted = e.table.take(ours[run]), reference.table.take(theirs[ours[run]]).astype(np.float64)
        cross += product(own.T, wanted, threads)
        by_chance += product(own.T, np.random.default_rng(_SHUFFLE_SEED).permutation(wanted), threads)
        squares += [np.square(rows, dtype=np.float64).sum() for rows in (own, wanted)]
    rotation, rank = nearest_rotation(cross)
    chance, best = np.linalg.norm(by_chance, "nuc"), math.prod(np.sqrt(squares))  # these only decide on an error
    if rank == 0 or (len(ours) < e.dim and len(ours) < np.count_nonzero(e.trained)):
        raise InputError(
            f"The {len(ours):,} shared ids fix only {rank:,} of the {e.dim:,} directions, so the other ids' vectors "
            "couldn't be compared with the reference's. Align on many more ids than there are dimensions."
        )
    if chance < 0.95 * best and np.sum(cross * rotation) - chance < _MIN_LIKENESS * (best - chance):
        raise InputError(
            f"The {len(ours):,} shared ids align hardly better than shuffled ones would, so the result couldn't be "
            "compared with the reference. Check that an id means the same node in both."
        )
    with closing_on_error(e.table.zeros_like()) as result:
        add_transformed(e.table, rotation, result)
    return replace(e, table=result).noting(origin.space_to_join(reference.parameters, reference.table))


def _require_same_width(e: Contents, other: Contents, method: str) -> None:
    if e.dim != other.dim:
        raise InputError(f"{method} needs vectors of one width, but these have {e.dim:,} and {other.dim:,} numbers.")


def _copy_rows(result: TableShard, source: TableShard, positions: np.ndarray) -> None:
    if len(positions):
        result.put(positions, *source.block)
