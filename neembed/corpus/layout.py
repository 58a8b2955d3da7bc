"""Which block holds each token's row, and where."""

import numpy as np


class Layout:
    """Tokens dealt to blocks by falling count, back and forth, so that the blocks match in size and in work.

    Sequences that have vectors are dealt in turn, and their rows follow the tokens' in each input block.
    """

    def __init__(self, counts: np.ndarray, blocks: int, num_sequences: int = 0) -> None:
        self.blocks = blocks
        self.bits = (blocks - 1).bit_length()
        self.num_sequences = num_sequences
        place, turn = np.divmod(np.arange(len(counts), dtype=np.uint32), blocks)
        block = np.where(place % 2, blocks - 1 - turn, turn)
        by_count = np.argsort(-counts, kind="stable")

        self.sizes = np.bincount(block, minlength=blocks)
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        self.codes = np.empty(len(counts), np.uint32)  # see kernels/windows.py
        self.codes[by_count] = place << self.bits | block
        self.by_block = np.empty(len(counts), np.int32)
        self.by_block[self.offsets[block] + place] = by_count

    def members(self, block: int, *, sequences: bool = False) -> tuple[np.ndarray, slice]:
        """The block's tokens, or its sequences, and the rows that they have in its input block."""
        size = int(self.sizes[block])
        if sequences:
            return np.arange(block, self.num_sequences, self.blocks), slice(size, None)
        return self.by_block[self.offsets[block] : self.offsets[block + 1]], slice(size)

    def blocks_of(self, *, sequences: bool) -> np.ndarray:
        """The block of each token, or of each sequence."""
        blocks = np.arange(self.num_sequences) % self.blocks if sequences else self.codes % (1 << self.bits)
        return blocks.astype(np.uint16)

    def input_rows(self, block: int) -> int:
        return int(self.sizes[block]) + len(range(block, self.num_sequences, self.blocks))

    def sequence_codes(self, sequences: np.ndarray) -> np.ndarray:
        turn, block = np.divmod(sequences, self.blocks)
        return (self.sizes[block] + turn) << self.bits | block
