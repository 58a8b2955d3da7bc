"""How a run is cut up: its tokens into blocks, its examples into cells, and its length into episodes.

All of it follows from the data and the parameters alone, never from the threads or the workers.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

MAX_BLOCKS = 1024
NO_ROW = np.iinfo(np.uint32).max  # in place of a code
_MAX_DEFAULT_BLOCKS = 256
_MAX_NARROW_ROWS = 2**16 - 1
_WARMUP, _SHORT, _LONG = 8, 100, 200  # the number of short episodes, and each kind's examples for each row
_MAX_RATIO = 16  # of long to short. A corpus may cut its pieces to suit the usual episode.
_MOST_LONG = 40  # unless memory calls for more


def default_blocks(tokens: int) -> int:
    """More blocks let more threads work but cost a little quality: 1 for a toy, 8 for 10,000, 64 for a million."""
    wanted = min(math.sqrt(tokens) / 12, tokens**0.4 / 4)  # the second keeps a large model's cells long
    return min(2 ** max(0, round(math.log2(wanted))), _MAX_DEFAULT_BLOCKS)


def place_type(rows: int, blocks: int) -> np.dtype:
    """For the places of rows in their blocks. Its largest value is no place."""
    return np.dtype(np.uint16 if rows // blocks + 2 <= _MAX_NARROW_ROWS else np.int32)


class Layout:
    """Tokens dealt to blocks by falling count, back and forth, so that the blocks match in size and in work.

    A token's code is its place in its block, shifted left by `bits`, plus its block. Sequences that have vectors are
    numbered on from the tokens, are dealt in turn, and follow the tokens in each block.
    """

    def __init__(self, counts: np.ndarray, blocks: int, num_sequences: int = 0) -> None:
        self.blocks, self.bits, self.num_sequences = blocks, (blocks - 1).bit_length(), num_sequences
        place, turn = np.divmod(np.arange(len(counts), dtype=np.uint32), blocks)
        block = np.where(place % 2, blocks - 1 - turn, turn)
        self.offsets = np.concatenate([[0], np.cumsum(np.bincount(block, minlength=blocks))])
        self.by_block = np.empty(len(counts), np.int32)
        self.by_block[self.offsets[block] + place] = by_count = np.argsort(-counts, kind="stable")
        self.codes = np.empty(len(counts), np.uint32)
        self.codes[by_count] = place << self.bits | block

    def __sizeof__(self) -> int:
        """So that a large one is kept out of Dask's graphs."""
        return self.codes.nbytes + self.by_block.nbytes

    def only(self, flags: np.ndarray | None) -> "Layout":
        """With no sequences, and with rows for the flagged tokens alone, or for all. They stay in their blocks."""
        other = copy(self)
        other.num_sequences = 0
        if flags is not None:
            kept = flags[self.by_block]
            other.by_block, other.offsets = self.by_block[kept], np.append(0, np.cumsum(kept))[self.offsets]
            block = np.repeat(np.arange(self.blocks), np.diff(other.offsets))
            other.codes = np.full_like(self.codes, NO_ROW)
            other.codes[other.by_block] = (np.arange(len(block)) - other.offsets[block]) << self.bits | block
        return other

    def tokens(self, block: int) -> np.ndarray:
        """In the order of their rows."""
        return self.by_block[self.offsets[block] : self.offsets[block + 1]]

    def sequences(self, block: int) -> range:
        return range(block, self.num_sequences, self.blocks)

    def count_rows(self, block: int) -> int:
        return len(self.tokens(block)) + len(self.sequences(block))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """A value for each token, as an array for each block."""
        return np.split(values[self.by_block], self.offsets[1:-1])

    def block_sums(self, values: np.ndarray) -> np.ndarray:
        """By cumsum, whose order of additions is the same on every CPU."""
        return np.array([np.cumsum(part, dtype=np.float64)[-1] if len(part) else 0 for part in self.split(values)])

    def blocks_of(self, tokens: np.ndarray | slice = slice(None)) -> np.ndarray:
        return (self.codes[tokens] % (1 << self.bits)).astype(np.uint16)

    def sequence_codes(self, sequences: np.ndarray) -> np.ndarray:
        turn, block = np.divmod(sequences, self.blocks)
        return (np.diff(self.offsets)[block] + turn) << self.bits | block


class Episodes(NamedTuple):
    """The first `warmup` of them are short, and the rest long, in the ratio of those two numbers.

    While the vectors first part, long visits to one block at a time do a sparse graph lasting harm. Later ones do none.
    """

    number: int
    warmup: int = 0
    short: int = 1
    long: int = 1

    @classmethod
    def choose(cls, examples: int, rows: int, room: int, size: int | None, most: int) -> "Episodes":
        """Memory has `room` for so many examples, unless the user gives the longest episode's `size`."""
        fewest = min(max(examples // (20 * rows), 4), _WARMUP)  # one alone costs quality
        long = size or min(room, max(_LONG * rows, examples // _MOST_LONG), -(-examples // fewest))
        short, even = min(long, max(_SHORT * rows, long // _MAX_RATIO)), -(-examples // long)
        if short == long or short * most < 2 * examples:  # each needs one of the `most` pieces of the corpus
            return cls(min(even, most))
        warmup = min(_WARMUP, (even - 1) // 2)
        return cls(warmup + -(-(examples - warmup * short) // long), warmup, short, long)

    def _units(self, episode: int) -> int:
        """The length of those before it."""
        return self.short * min(episode, self.warmup) + self.long * max(episode - self.warmup, 0)

    def part_of(self, total: int, episode: int) -> range:
        """The episode's part of range(total)."""
        return range(*(total * self._units(end) // self._units(self.number) for end in (episode, episode + 1)))

    def share_done(self, episode: int, share_of_it: float) -> float:
        start, end = self._units(episode), self._units(episode + 1)
        return (start + share_of_it * (end - start)) / self._units(self.number)


class Grid(NamedTuple):
    """A cell has the examples whose centres are in one block and whose contexts are in one block.

    A slot is a fixed list of cells, which are trained one after another. A shard has a run of slots.
    """

    layout: Layout  # of all the tokens
    sides: tuple[Layout, Layout]  # of the centres' rows, and of the contexts'
    cells: list[np.ndarray]  # for each slot, rows of (the centres' block, the contexts' block)
    episodes: Episodes
    rounds: int  # in each episode. A round visits every cell.
    seed: int

    @property
    def blocks(self) -> int:
        return self.layout.blocks

    @property
    def place_type(self) -> np.dtype:
        return place_type(len(self.layout.codes) + self.layout.num_sequences, self.blocks)
