"""Edge draws by systematic sampling: in a round, each item comes its expected number of times, rounded
up or down at random. That has the right mean, less noise than independent draws, and needs no table.
"""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import fraction, random_bits, shuffle_pairs, u64


@kernel
def sort_arcs_by_cell(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    scale: float,
    codes: tuple[np.ndarray, np.ndarray],
    bits: int,
    blocks: int,
    cursors: np.ndarray,
    sums: np.ndarray,
    total: int,
    pairs: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Write each arc at its cell's cursor: as a pair of places, and with the share of the `total` weight before it.

    Weights, which are 1 if there are none, are scaled to integers, so that `sums` are the same in any order. With no
    room in `pairs`, it only moves the cursors and the sums.
    """
    mask = (1 << bits) - 1
    for node in range(len(offsets) - 1):
        for arc in range(offsets[node], offsets[node + 1]):
            centre, context = codes[0][node], codes[1][targets[arc]]
            cell = (centre & mask) * blocks + (context & mask)
            if len(pairs):
                at = cursors[cell]
                pairs[at, 0], pairs[at, 1], shares[at] = centre >> bits, context >> bits, sums[cell] / total
            cursors[cell] += 1
            sums[cell] += np.int64(weights[arc] * scale if len(weights) else scale)


@inlined
def _drawn_before(shares: np.ndarray, item: int, draws: float, phase: float) -> np.int64:
    return np.int64(shares[u64(item)] * draws + phase)


@inlined
def _phase(key: np.uint64) -> float:
    return np.floor(fraction(key) * 2**20) / 2**20  # coarse, so that draws + phase never rounds up


@inlined
def _next_drawn(shares: np.ndarray, item: int, end: int, drawn: int, draws: float, phase: float) -> int:
    """The last item that has no more than `drawn` draws before it."""
    while end - item > 1:
        middle = (item + end) // 2
        item, end = (middle, end) if _drawn_before(shares, middle, draws, phase) <= drawn else (item, middle)
    return item


@kernel
def count_draws(shares: np.ndarray, spans: np.ndarray, draws: np.ndarray, keys: np.ndarray, sizes: np.ndarray) -> None:
    """How many items each span (start, end) gives. shares[i] is the share of all the weight that lies before item i."""
    for span in range(len(spans)):
        before = _drawn_before(shares, spans[span, 0], draws[span], _phase(keys[span]))
        sizes[span] = _drawn_before(shares, spans[span, 1], draws[span], _phase(keys[span])) - before


@kernel
def write_draws(
    shares: np.ndarray,
    spans: np.ndarray,
    draws: np.ndarray,
    keys: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Write what `count_draws` counted, each span's from its start in `pairs`."""
    for span in range(len(spans)):
        at, phase = starts[span], _phase(keys[span])
        before = _drawn_before(shares, spans[span, 0], draws[span], phase)
        item, end = spans[span, 0], spans[span, 1]
        total = _drawn_before(shares, end, draws[span], phase)
        is_sparse = end - item > 16 * (total - before)
        while before < total:
            if is_sparse:
                item = _next_drawn(shares, item, end, before, draws[span], phase)
            after = _drawn_before(shares, item + 1, draws[span], phase)
            for _ in range(after - before):
                pairs[u64(at), 0], pairs[u64(at), 1] = items[u64(item), 0], items[u64(item), 1]
                at += 1
            before, item = after, item + 1


@kernel
def copy_runs(source: np.ndarray, sizes: np.ndarray, cursors: np.ndarray, pairs: np.ndarray) -> None:
    """Write runs of pairs, which lie end to end in `source`, each at its cursor, and move that on."""
    at = 0
    for run in range(len(sizes)):
        for to in range(cursors[run], cursors[run] + sizes[run]):
            pairs[u64(to), 0], pairs[u64(to), 1] = source[u64(at), 0], source[u64(at), 1]
            at += 1
        cursors[run] += sizes[run]


@kernel
def shuffle_runs(pairs: np.ndarray, starts: np.ndarray, ends: np.ndarray, keys: np.ndarray, labels: np.ndarray) -> None:
    for run in range(len(starts)):
        shuffle_pairs(pairs, starts[run], ends[run], random_bits(keys[run], labels[run]))
