"""One step of many walks, for a graph in shards. Entry i is for walk number first + lanes[i].

A node2vec walker is a row of (lane, previous node, node, the previous node's degree, the node's degree).
"""

import numpy as np

from neembed.kernels.jit import kernel
from neembed.kernels.streams import fraction, random_bits
from neembed.kernels.walks import (
    ACCEPT,
    MIN_TRIALS,
    Arcs,
    choose_arc,
    choose_evenly,
    envelope,
    exact_step,
    find_arc,
    propose,
    target_of,
)


@kernel
def take_steps(
    arcs: Arcs,
    rows: np.ndarray,
    lanes: np.ndarray,
    key: np.uint64,
    first: int,
    step: int,
    stride: int,
    found: np.ndarray,
) -> None:
    """First-order steps from these rows or, with a `stride`, from these nodes as in `even_walks`."""
    for at in range(len(rows)):
        bits = random_bits(random_bits(key, first + lanes[at]), step)
        arc = choose_evenly(arcs, rows[at], stride, bits) if stride else choose_arc(arcs, rows[at], bits)
        found[at] = target_of(arcs, arc)


@kernel
def find_arcs(arcs: Arcs, sources: np.ndarray, targets: np.ndarray, found: np.ndarray) -> None:
    """Every source must have some arc."""
    for at in range(len(sources)):
        found[at] = find_arc(arcs, sources[at], targets[at]) >= 0


@kernel
def propose_steps(
    arcs: Arcs,
    walkers: np.ndarray,
    key: np.uint64,
    first: int,
    step: int,
    factors: tuple[float, float, float],
    first_trial: int,
    proposals: np.ndarray,
) -> None:
    """Each walker's next trials, as 4 * target + verdict, up to one that is sure. The rest stay zero."""
    for at in range(len(walkers)):
        previous, node = walkers[at, 1], walkers[at, 2]
        bits = random_bits(random_bits(key, first + walkers[at, 0]), step)
        masses = envelope(arcs, previous, node, factors)
        for column in range(min(proposals.shape[1], MIN_TRIALS + min(walkers[at, 3], walkers[at, 4]) - first_trial)):
            target, verdict = propose(arcs, previous, node, factors, masses, bits, first_trial + column)
            proposals[at, column] = 4 * target + verdict
            if verdict == ACCEPT:
                break


@kernel
def take_exact_steps(
    arcs: Arcs,
    near: Arcs,
    walkers: np.ndarray,
    key: np.uint64,
    first: int,
    step: int,
    factors: tuple[float, float, float],
    scratch: np.ndarray,
    found: np.ndarray,
) -> None:
    """Row i of `near` has the neighbours that walker i's two nodes share."""
    for at in range(len(walkers)):
        chance = fraction(random_bits(random_bits(random_bits(key, first + walkers[at, 0]), step), 0))
        found[at] = exact_step(arcs, near, at, walkers[at, 1], walkers[at, 2], factors, chance, scratch)
