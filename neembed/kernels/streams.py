"""Random numbers that depend on a key and a counter alone, so on neither threads, workers nor NumPy's version."""

import hashlib

import numpy as np

from neembed.kernels.jit import inlined, kernel

u64 = np.uint64  # also used on indices: Numba then skips its check for negative ones


def stream_key(*labels: int | str) -> np.uint64:
    """The key of the stream with these labels, such as (seed, "walks")."""
    return u64(int.from_bytes(hashlib.blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest(), "little"))


@inlined
def random_bits(key: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of SplitMix64 (Steele, Lea and Flood 2014). It also serves as a sub-stream's key."""
    bits = key + (u64(counter) + u64(1)) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inlined
def below(bits: np.uint64, bound: int) -> np.int64:
    """A whole number under `bound` (at most 2**32), from all 64 bits so that large bounds stay even."""
    low = ((bits & u64(0xFFFFFFFF)) * u64(bound)) >> u64(32)
    return np.int64(((bits >> u64(32)) * u64(bound) + low) >> u64(32))


@inlined
def fraction(bits: np.uint64) -> np.float64:
    """A number in [0, 1)."""
    return np.int64(bits >> u64(11)) * 2.0**-53


@inlined
def permuted(position: int, size: int, key: np.uint64) -> np.int64:
    """Item `position` of a random permutation of range(size), with no table: a Feistel cipher, cycled into range."""
    half = u64(1)
    while u64(1) << (half + half) < u64(size):
        half += u64(1)
    mask = (u64(1) << half) - u64(1)
    item = u64(position)
    while True:
        left, right = item >> half, item & mask
        for turn in range(4):
            left, right = right, left ^ (random_bits(key, right * u64(4) + u64(turn)) & mask)
        item = left << half | right
        if item < u64(size):
            return np.int64(item)


@inlined
def shuffle_pairs(pairs: np.ndarray, start: int, end: int, key: np.uint64) -> None:
    for at in range(start + 1, end):
        other = start + below(random_bits(key, at - start), at - start + 1)
        for side in range(2):
            pairs[u64(at), side], pairs[u64(other), side] = pairs[u64(other), side], pairs[u64(at), side]


@kernel
def permute(positions: np.ndarray, size: int, key: np.uint64) -> None:
    """Replace each position, counted over repeated passes through range(size), by its item in that pass's order."""
    for at in range(len(positions)):
        positions[at] = permuted(positions[at] % size, size, random_bits(key, positions[at] // size))


@kernel
def fill_uniform(rows: np.ndarray, width: int, key: np.uint64, first: int) -> None:
    """Fill the first `width` columns from U(-1/(2 width), 1/(2 width)), as the stream's rows from `first` on."""
    for row in range(len(rows)):
        for column in range(width):
            rows[row, column] = (fraction(random_bits(key, (first + row) * width + column)) - 0.5) / width


@kernel
def substream_keys(key: np.uint64, keys: np.ndarray) -> None:
    for at in range(len(keys)):
        keys[at] = random_bits(key, at)
