"""From sequences of tokens to the (centre, context) pairs of the grid's cells.

A token's code is its place in its block, shifted left by `bits`, plus its block. A window is a row of (the centre's
place, the first position, the end, the position to skip).
"""

import numpy as np

from neembed.kernels.jit import kernel
from neembed.kernels.streams import below, fraction, random_bits, u64


@kernel
def count_tokens(tokens: np.ndarray, counts: np.ndarray) -> None:
    for token in tokens:
        counts[u64(token)] += 1


@kernel
def encode_tokens(
    tokens: np.ndarray,
    offsets: np.ndarray,
    position: int,
    codes_of_tokens: np.ndarray,
    keep_chances: np.ndarray,
    window: int,
    key: np.uint64,
    codes: np.ndarray,
    radii: np.ndarray,
    kept_offsets: np.ndarray,
) -> None:
    """Subsample, and write each kept token's code and radius. Draws are keyed by `position` in the episode.

    A token stored as ~token is there only as context for its neighbours, and gets radius 0.
    """
    kept = kept_offsets[0] = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            stored = tokens[u64(at)]
            token = u64(max(stored, ~stored))
            counter = 2 * (position + at)
            codes[u64(kept)] = codes_of_tokens[token]
            radii[u64(kept)] = 1 + below(random_bits(key, counter), window) if stored >= 0 else 0
            kept += len(keep_chances) == 0 or fraction(random_bits(key, counter + 1)) < keep_chances[token]
        kept_offsets[sequence + 1] = kept


@kernel
def frame_windows(
    codes: np.ndarray,
    radii: np.ndarray,
    offsets: np.ndarray,
    sequence_codes: np.ndarray,
    bits: int,
    first_block: int,
    bounds: np.ndarray,
) -> np.ndarray:
    """The windows of the centres in a run of blocks. Those of block first_block + b are bounds[b]:bounds[b + 1].

    With `sequence_codes`, each sequence is a centre too, and its tokens are its window. `bounds` arrives as zeros,
    two more than the blocks.
    """
    blocks, mask = len(bounds) - 2, (1 << bits) - 1
    windows = np.empty((0, 4), np.int32)
    for writing in (False, True):
        for sequence in range(len(offsets) - 1):
            start, end = offsets[sequence], offsets[sequence + 1]
            first_centre, last_centre = end, start - 1
            for at in range(start, end):
                radius, block = radii[u64(at)], (codes[u64(at)] & mask) - first_block
                if radius == 0:
                    continue
                first_centre, last_centre = min(first_centre, at), at
                if 0 <= block < blocks:
                    if writing:
                        row = windows[u64(bounds[u64(block + 1)])]
                        row[0], row[3] = codes[u64(at)] >> bits, at
                        row[1], row[2] = max(start, at - radius), min(end, at + radius + 1)
                    bounds[u64(block + 2 - writing)] += 1
            if len(sequence_codes):
                block = (sequence_codes[sequence] & mask) - first_block
                if 0 <= block < blocks:
                    if writing:
                        row = windows[bounds[block + 1]]
                        row[0], row[1], row[2], row[3] = (
                            sequence_codes[sequence] >> bits,
                            first_centre,
                            last_centre + 1,
                            -1,
                        )
                    bounds[block + 2 - writing] += 1
        if not writing:
            for block in range(blocks):
                bounds[block + 2] += bounds[block + 1]
            windows = np.empty((bounds[-1], 4), np.int32)
    return windows


@kernel
def count_pairs(windows: np.ndarray, codes: np.ndarray, bits: int, sizes: np.ndarray) -> None:
    """Add up the windows' pairs by their contexts' blocks."""
    mask = (1 << bits) - 1
    for row in range(len(windows)):
        for at in range(windows[row, 1], windows[row, 2]):
            sizes[u64(codes[u64(at)] & mask)] += at != windows[row, 3]


@kernel
def write_pairs(windows: np.ndarray, codes: np.ndarray, bits: int, cursors: np.ndarray, pairs: np.ndarray) -> None:
    """Write each pair at the cursor of its context's block."""
    mask = (1 << bits) - 1
    for row in range(len(windows)):
        centre, skipped = windows[row, 0], windows[row, 3]
        for other in range(windows[row, 1], windows[row, 2] - (skipped >= 0)):
            code = codes[u64(other + (0 <= skipped <= other))]
            at = u64(cursors[u64(code & mask)])
            pairs[at, 0], pairs[at, 1] = centre, code >> bits
            cursors[u64(code & mask)] += 1


@kernel
def mark_rows(pairs: np.ndarray, side: int, flags: np.ndarray) -> None:
    for at in range(len(pairs)):
        flags[u64(pairs[at, side])] = True
