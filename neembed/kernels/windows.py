"""From sequences of tokens to the (centre, context) pairs of the grid's cells.

A token's code is its place in its block, shifted left by `bits`, plus its block. A window is a row of (the centre's
place, the first position, the end, the position to skip).
"""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import below, fraction, random_bits, u64
from neembed.kernels.tiles import LANES, prefetch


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
    cursors: np.ndarray,
    windows: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Write the window of each centre in block first_block + b at cursors[b].

    With no room in `windows`, only count them, and add their pairs to sizes[b, the context's block]. With
    `sequence_codes`, each sequence is a centre too, and its tokens are its window.
    """
    places = first_block, cursors, windows, sizes
    for sequence in range(len(offsets) - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        first_centre, last_centre = end, start - 1
        for at in range(start, end):
            radius = radii[u64(at)]
            if radius:
                first_centre, last_centre = min(first_centre, at), at
                _add_window(
                    codes[u64(at)], (max(start, at - radius), min(end, at + radius + 1), at), codes, bits, places
                )
        if len(sequence_codes):
            _add_window(sequence_codes[sequence], (first_centre, last_centre + 1, -1), codes, bits, places)


@inlined
def _add_window(code: int, span: tuple[int, int, int], codes: np.ndarray, bits: int, places: tuple) -> None:
    (first_block, cursors, windows, sizes), mask = places, (1 << bits) - 1
    block = (code & mask) - first_block
    if 0 <= block < len(cursors):
        row = u64(cursors[u64(block)])
        if len(windows):
            windows[row, 0] = code >> bits
            windows[row, 1], windows[row, 2], windows[row, 3] = span
        else:
            for at in range(span[0], span[1]):
                sizes[u64(block), u64(codes[u64(at)] & mask)] += at != span[2]
        cursors[u64(block)] += 1


@kernel
def write_pairs(
    windows: np.ndarray,
    codes: np.ndarray,
    origins: np.ndarray,
    bits: int,
    pairs: np.ndarray,
    bounds: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Write some windows' pairs, each at the cursor of its context's block.

    Part i has the windows bounds[i]:bounds[i + 1], whose positions count from codes[origins[i]].
    """
    mask = (1 << bits) - 1
    for part in range(len(bounds) - 1):
        origin = origins[part]
        for row in range(bounds[part], bounds[part + 1]):
            _fetch_ahead(windows, row, codes, origin)
            centre, skipped = windows[u64(row), 0], windows[u64(row), 3]
            for other in range(windows[u64(row), 1], windows[u64(row), 2] - (skipped >= 0)):
                code = codes[u64(origin + other + (0 <= skipped <= other))]
                at = cursors[u64(code & mask)]
                prefetch(pairs, 2 * at + 4 * LANES)  # there are more cursors than the CPU can follow
                pairs[u64(at), 0], pairs[u64(at), 1] = centre, code >> bits
                cursors[u64(code & mask)] = at + 1


@inlined
def _fetch_ahead(windows: np.ndarray, row: int, codes: np.ndarray, origin: int) -> None:
    """With many blocks, one block's windows lie too far apart for the CPU to foresee."""
    ahead = u64(min(row + 8, len(windows) - 1))
    prefetch(codes, origin + windows[ahead, 1])
    prefetch(codes, origin + windows[ahead, 2])


@kernel
def mark_rows(pairs: np.ndarray, side: int, flags: np.ndarray) -> None:
    for at in range(len(pairs)):
        flags[u64(pairs[at, side])] = True
