"""Two embeddings: their rows in one table, or one turned into the other's space."""

import math
import re
from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex
from neembed.base.pieces import first_ids, runs
from neembed.embedding import origin
from neembed.embedding.embedding import Embedding, check_embedding
from neembed.embedding.parts import block_members
from neembed.runtime import Footprint
from neembed.table import Table, TableShard

MAX_ALIGNED_DIM = 2048  # the eigenproblem has twice this size, and takes its cube in time
_SPELLING_SAMPLE = 100
_MAX_PADDED_WIDTH = 20
_SHUFFLE_SEED = 1966_0301  # not a usual one, whose shuffle may undo the caller's own
_MIN_LIKENESS = 0.1  # of the way from shuffled ids to a perfect fit


def refuse_near_misses(index: IdIndex, absent: pa.Array, what: str) -> None:
    """`absent` are ids that `index` lacks. Only a sample is respelled, so the cost does not follow the index."""
    if not len(absent):
        return
    sample = list(map(str, absent[:: -(-len(absent) // _SPELLING_SAMPLE)].to_pylist()))
    guesses = [(id, guess) for id in sample for guess in _respellings(id) if guess and guess != id]
    found = index.find([guess for _, guess in guesses]) >= 0
    twins = dict(pair for pair, is_known in zip(guesses, found, strict=True) if is_known)
    if 20 * len(twins) > len(sample):  # a few codes may differ only in case by chance
        id, twin = min(twins.items())
        raise InputError(
            f"{what} ids such as {id!r}, where the embedding has {twin!r}. If they are the same nodes, spell them "
            "alike. If not, rename them or leave them out."
        )


def _respellings(id: str) -> list[str]:
    kind, colon, bare = id.strip().rpartition(":")
    bare = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", bare.strip())
    if bare.isdecimal():
        return [kind + colon + it for it in (bare, *map(bare.zfill, range(len(bare) + 1, _MAX_PADDED_WIDTH + 1)))]
    return [kind + colon + it for it in (bare, bare.lower(), bare.upper(), bare.title())]


def concatenated(e: Embedding, other: Embedding) -> Embedding:
    """The rows of `e` stay on their workers and in their blocks, and those of `other` are dealt to the blocks."""
    _require_same_width(e, other, "concat")
    if len({it._parameters.get("role") for it in (e, other)} - {None}) == 2:
        raise InputError("These are a recommender's queries and its candidates. Keep them in separate embeddings.")
    origin.require_one_space(e._parameters, other._parameters, "The two embeddings")
    if len(shared := other.ids[e._index.match(other._index) >= 0]):
        raise InputError(
            f"Both embeddings have {len(shared):,} of the ids, such as {first_ids(shared)}. Leave those out of one of "
            "them, with select."
        )
    table, (nodes, old, new) = e._table, e._index.union(other._index)
    order = np.argsort(np.append(old, new))

    members, workers = block_members(e._blocks, len(e), e.dim), table.group.workers
    dealt = np.arange(len(other)) % len(members)
    owners = np.concatenate([table.owners, np.array(table.owners_of(members))[dealt]])[order]
    blocks = None if e._blocks is None else np.append(e._blocks, dealt.astype(e._blocks.dtype))[order]
    runtime, held = table.group.runtime(), [np.flatnonzero(owners == at) for at in range(len(workers))]
    footprint = Footprint(len(workers), 4 * e.dim * max(map(len, held)) * len(workers))
    runtime.place(footprint, f"Another table of {len(nodes):,} rows", len(workers))
    with ExitStack() as unless_done:
        result = unless_done.enter_context(closing(Table.zeros(runtime, workers, held, e.dim)))
        moves = ((at, (table.group.colocated(), old[table.owners == at])) for at in range(len(workers)))
        result.group.map_each(_copy_rows, moves)
        for run in runs(len(other), e.dim):
            result.select(new[run]).put(other._table.reader()(*run.indices(len(other))[:2]), other.trained[run])
        unless_done.pop_all()
    joined = e._derived(nodes, result, blocks)
    joined._parameters |= origin.space_of(other._parameters) | origin.edges_seen(other._parameters, e._parameters)
    return joined


def aligned(e: Embedding, reference: Embedding) -> Embedding:
    """Orthogonal Procrustes (Schönemann 1966)."""
    from neembed.table.linear import add_transformed, nearest_rotation, product

    _require_same_width(e, reference, "align")
    if e.dim > MAX_ALIGNED_DIM:
        raise InputError(f"align takes vectors of up to {MAX_ALIGNED_DIM:,} numbers, not {e.dim:,}.")
    theirs = reference._index.match(e._index)
    ours = np.flatnonzero(theirs >= 0)
    ours = ours[e.trained[ours] & reference.trained[theirs[ours]]]
    if not len(ours):
        raise InputError(
            f"The embedding and the reference have no trained id in common: one starts with "
            f"{first_ids(e._index.ids)}, and the other with {first_ids(reference.ids)}."
        )
    cross, by_chance = np.zeros((2, e.dim, e.dim))
    squares, threads = np.zeros(2), e._table.group.runtime().threads
    for run in runs(len(ours), e.dim):
        own, wanted = e._table.take(ours[run]), reference._table.take(theirs[ours[run]]).astype(np.float64)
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
    with ExitStack() as unless_done:
        result = unless_done.enter_context(closing(e._table.zeros_like()))
        add_transformed(e._table, rotation, result)
        unless_done.pop_all()
    turned = e._derived(e._index, result, e._blocks)
    turned._parameters |= origin.space_to_join(reference._parameters, reference._table)
    return turned


def _require_same_width(e: Embedding, other: Embedding, method: str) -> None:
    check_embedding(other)
    if e.dim != other.dim:
        raise InputError(f"{method} needs vectors of one width, but these have {e.dim:,} and {other.dim:,} numbers.")


def _copy_rows(result: TableShard, source: TableShard, positions: np.ndarray) -> None:
    if len(positions):
        result.put(positions, *source.block)
