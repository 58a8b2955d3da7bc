"""Random walks. Walk number w depends on the key and w alone, so any run of walks can be made anywhere."""

from typing import NamedTuple

import numpy as np

from neembed.kernels.alias import draw_alias
from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import below, fraction, random_bits, u64
from neembed.kernels.tiles import prefetch

_TOGETHER = 32  # walks that step in turn, so that their cache misses overlap
MIN_TRIALS = 4  # of a node2vec step, which gets one more for each arc of the smaller of its two nodes
IF_NEAR, IF_FAR, ACCEPT = 1, 2, 3  # verdicts on a proposed step. 0 rejects it.


class Arcs(NamedTuple):
    """A graph in compressed sparse rows. The last two arrays are empty where they are not needed.

    A row is a node's arcs or, for typed walks, those of them that a step may take.
    """

    offsets: np.ndarray
    targets: np.ndarray
    aliases: np.ndarray  # for a weighted graph
    running: np.ndarray  # for node2vec on a weighted graph: see `running_weights`


@kernel
def running_weights(weights: np.ndarray, offsets: np.ndarray, running: np.ndarray) -> None:
    """Sum each node's weights up to and including each arc, relative to the node's largest."""
    for node in range(len(offsets) - 1):
        largest = total = 0.0
        for arc in range(offsets[node], offsets[node + 1]):
            largest = max(largest, weights[arc])
        for arc in range(offsets[node], offsets[node + 1]):
            total += weights[arc] / largest
            running[arc] = total


@kernel
def first_order_walks(arcs: Arcs, starts: np.ndarray, first: int, key: np.uint64, walks: np.ndarray) -> None:
    """Fill a row of `walks` for each start. After a dead end the row holds -1."""
    chosen, keys = np.empty(_TOGETHER, np.int64), np.empty(_TOGETHER, np.uint64)
    for group in range(0, len(starts), _TOGETHER):
        size = min(_TOGETHER, len(starts) - group)
        for lane in range(size):
            walks[group + lane, 0], keys[lane] = starts[group + lane], random_bits(key, first + group + lane)
        for step in range(1, walks.shape[1]):
            for lane in range(size):
                node = walks[u64(group + lane), u64(step - 1)]
                chosen[lane] = choose_arc(arcs, node, random_bits(keys[lane], step))
                prefetch(arcs.targets, chosen[lane])
            for lane in range(size):
                walks[u64(group + lane), u64(step)] = node = target_of(arcs, chosen[lane])
                prefetch(arcs.offsets, node)


@kernel
def even_walks(arcs: Arcs, starts: np.ndarray, first: int, key: np.uint64, walks: np.ndarray, stride: int) -> None:
    """The same, where a step first picks a row. Each node has `stride` offsets: a count of rows, and their bounds."""
    chosen, keys = np.empty(_TOGETHER, np.int64), np.empty(_TOGETHER, np.uint64)
    for group in range(0, len(starts), _TOGETHER):
        size = min(_TOGETHER, len(starts) - group)
        for lane in range(size):
            walks[group + lane, 0], keys[lane] = starts[group + lane], random_bits(key, first + group + lane)
        for step in range(1, walks.shape[1]):
            for lane in range(size):
                node = walks[u64(group + lane), u64(step - 1)]
                chosen[lane] = choose_evenly(arcs, node, stride, random_bits(keys[lane], step))
                prefetch(arcs.targets, chosen[lane])
            for lane in range(size):
                walks[u64(group + lane), u64(step)] = node = target_of(arcs, chosen[lane])
                prefetch(arcs.offsets, node * stride)
                prefetch(arcs.offsets, node * stride + stride - 1)


@kernel
def metapath_walks(
    arcs: Arcs,
    starts: np.ndarray,
    first: int,
    key: np.uint64,
    walks: np.ndarray,
    first_steps: np.ndarray,
    steps: np.ndarray,
) -> None:
    """The same, by `steps`, which are rows of (shift, the next step). A step takes an arc of the row node + shift."""
    chosen, keys, places = np.empty(_TOGETHER, np.int64), np.empty(_TOGETHER, np.uint64), np.empty(_TOGETHER, np.uint64)
    for group in range(0, len(starts), _TOGETHER):
        size = min(_TOGETHER, len(starts) - group)
        for lane in range(size):
            chosen[lane], places[lane] = starts[group + lane], first_steps[group + lane]
            keys[lane] = random_bits(key, first + group + lane)
        for step in range(walks.shape[1]):
            for lane in range(size):
                node, place = target_of(arcs, chosen[lane]) if step else chosen[lane], places[lane]
                walks[u64(group + lane), u64(step)] = node
                chosen[lane], places[lane] = node + steps[place, 0] if node >= 0 else -1, steps[place, 1]
                prefetch(arcs.offsets, chosen[lane])
            for lane in range(size):
                chosen[lane] = choose_arc(arcs, chosen[lane], random_bits(keys[lane], step + 1))
                prefetch(arcs.targets, chosen[lane])


@kernel
def node2vec_walks(
    arcs: Arcs,
    starts: np.ndarray,
    first: int,
    key: np.uint64,
    walks: np.ndarray,
    factors: tuple[float, float, float],
    scratch: np.ndarray,
) -> None:
    """The same for node2vec. `factors` weigh the arcs back, near and far. `scratch` holds the largest degree."""
    for walk in range(len(starts)):
        walk_key = random_bits(key, first + walk)
        previous, node = -1, starts[walk]
        walks[walk, 0] = node
        for step in range(1, walks.shape[1]):
            bits = random_bits(walk_key, step)
            if previous < 0 or node < 0 or _degree(arcs, node) < 2:
                previous, node = node, _first_order_step(arcs, node, bits)
            else:
                previous, node = node, _rejection_step(arcs, previous, node, factors, bits, scratch)
            walks[walk, step] = node


@kernel
def join_walks(walks: np.ndarray, tokens: np.ndarray, offsets: np.ndarray) -> None:
    """Move the walks together, without their padding. `tokens` may be the same memory."""
    count = offsets[0] = 0
    for walk in range(len(walks)):
        for step in range(walks.shape[1]):
            if walks[walk, step] < 0:
                break
            tokens[u64(count)] = walks[walk, step]
            count += 1
        offsets[walk + 1] = count


@inlined
def _degree(arcs: Arcs, node: int) -> int:
    return arcs.offsets[u64(node + 1)] - arcs.offsets[u64(node)]


@inlined
def _first_order_step(arcs: Arcs, node: int, bits: np.uint64) -> np.int64:
    return target_of(arcs, choose_arc(arcs, node, bits))


@inlined
def target_of(arcs: Arcs, arc: int) -> np.int64:
    return np.int64(arcs.targets[u64(arc)] if arc >= 0 else -1)


@inlined
def choose_arc(arcs: Arcs, node: int, bits: np.uint64) -> np.int64:
    """One of the node's arcs, by weight, or -1 at a dead end and after it."""
    if node < 0 or _degree(arcs, node) == 0:
        return np.int64(-1)
    start, degree = arcs.offsets[u64(node)], _degree(arcs, node)
    choice = draw_alias(arcs.aliases, start, degree, bits) if len(arcs.aliases) else below(bits, degree)
    return start + choice


@inlined
def choose_evenly(arcs: Arcs, node: int, stride: int, bits: np.uint64) -> np.int64:
    """The arc is drawn with the bits that the row leaves over: all of them, if there is one row."""
    count = arcs.offsets[u64(node * stride)] if node >= 0 else 0
    return choose_arc(arcs, node * stride + 1 + below(bits, count) if count else -1, bits * u64(count))


@inlined
def find_arc(arcs: Arcs, node: int, target: int) -> int:
    """The arc's place among those of a node that has some, or -1. The search has no branch to mispredict."""
    start = low = arcs.offsets[u64(node)]
    size = _degree(arcs, node)
    while size > 1:
        half = size >> 1
        low += half * (arcs.targets[u64(low + half)] <= target)
        size -= half
    return low - start if arcs.targets[u64(low)] == target else -1


@inlined
def _weight_before(arcs: Arcs, node: int, place: int) -> float:
    if len(arcs.running) == 0 or place == 0:
        return float(place)
    return arcs.running[arcs.offsets[node] + place - 1]


@inlined
def _weight_between(arcs: Arcs, node: int, start: int, end: int) -> float:
    return _weight_before(arcs, node, end) - _weight_before(arcs, node, start)


@inlined
def _rejection_step(
    arcs: Arcs, previous: int, node: int, factors: tuple[float, float, float], key: np.uint64, scratch: np.ndarray
) -> int:
    """Propose first-order steps and accept each by its factor, until the exact way would be no dearer."""
    masses = envelope(arcs, previous, node, factors)
    for trial in range(MIN_TRIALS + min(_degree(arcs, previous), _degree(arcs, node))):
        target, verdict = propose(arcs, previous, node, factors, masses, key, trial)
        if verdict == ACCEPT or (verdict and (verdict == IF_NEAR) == (find_arc(arcs, previous, target) >= 0)):
            return target
    return exact_step(arcs, arcs, previous, previous, node, factors, fraction(random_bits(key, 0)), scratch)


@inlined
def envelope(arcs: Arcs, previous: int, node: int, factors: tuple[float, float, float]) -> tuple[float, float]:
    """The mass of all the node's arcs at the higher of the factors near and far, and what the arc back has above it.

    That excess is drawn apart, or a small p would reject nearly everything.
    """
    back, ceiling = factors[0], max(factors[1], factors[2])
    place = find_arc(arcs, node, previous) if back > ceiling else -1
    excess = (back - ceiling) * _weight_between(arcs, node, place, place + 1) if place >= 0 else 0.0
    return ceiling * _weight_before(arcs, node, _degree(arcs, node)), excess


@inlined
def propose(
    arcs: Arcs,
    previous: int,
    node: int,
    factors: tuple[float, float, float],
    masses: tuple[float, float],
    key: np.uint64,
    trial: int,
) -> tuple[np.int64, int]:
    """A target and its verdict. It reads only the node's own arcs."""
    (back, near, far), (regular, excess) = factors, masses
    level = fraction(random_bits(key, 2 * trial + 1)) * (regular + excess)
    if level >= regular:
        return np.int64(previous), ACCEPT
    level *= max(near, far) / regular
    target = _first_order_step(arcs, node, random_bits(key, 2 * trial + 2))
    return target, ACCEPT * (level < back) if target == previous else IF_NEAR * (level < near) + IF_FAR * (level < far)


@inlined
def _list_close_arcs(arcs: Arcs, near: Arcs, row: int, previous: int, node: int, places: np.ndarray) -> int:
    """List in order the places of the node's arcs that go back or near, by reading the shorter neighbour list."""
    count = 0
    if _degree(arcs, node) <= _degree(near, row):
        for place in range(_degree(arcs, node)):
            target = arcs.targets[arcs.offsets[node] + place]
            if target == previous or find_arc(near, row, target) >= 0:
                places[count] = place
                count += 1
        return count
    back = find_arc(arcs, node, previous)
    for arc in range(near.offsets[row], near.offsets[row + 1]):
        place = find_arc(arcs, node, near.targets[arc])
        if 0 <= back <= place:
            if back < place:
                places[count] = back
                count += 1
            back = -1
        if place >= 0:
            places[count] = place
            count += 1
    if back >= 0:
        places[count] = back
        count += 1
    return count


@inlined
def exact_step(
    arcs: Arcs,
    near: Arcs,
    row: int,
    previous: int,
    node: int,
    factors: tuple[float, float, float],
    chance: float,
    places: np.ndarray,
) -> int:
    """A row of `near` has the previous node's neighbours, or at least those that the node has too."""
    count = _list_close_arcs(arcs, near, row, previous, node, places)
    return arcs.targets[arcs.offsets[node] + _exact_place(arcs, previous, node, factors, chance, places[:count])]


@inlined
def _exact_place(
    arcs: Arcs, previous: int, node: int, factors: tuple[float, float, float], chance: float, places: np.ndarray
) -> int:
    """Lay the node's arcs end to end, as the close ones at `places` and the runs between, and pick by `chance`."""
    back, near, far = factors
    count, degree = len(places), _degree(arcs, node)
    level = np.inf  # the first pass only adds up
    for _ in range(2):
        total, start = 0.0, 0
        for index in range(count + 1):
            close = places[index] if index < count else degree
            run = far * _weight_between(arcs, node, start, close)
            if level < total + run:
                wanted = _weight_before(arcs, node, start) + (level - total) / far
                while close - start > 1:
                    middle = (start + close) // 2
                    start, close = (middle, close) if _weight_before(arcs, node, middle) <= wanted else (start, middle)
                return start
            total += run
            if close < degree:
                factor = back if arcs.targets[arcs.offsets[node] + close] == previous else near
                total += factor * _weight_between(arcs, node, close, close + 1)
                if level < total:
                    return close
            start = close + 1
        level = chance * total
    return degree - 1
