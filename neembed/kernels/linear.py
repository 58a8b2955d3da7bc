"""A plain matrix product, whose sums have one order on every CPU and for any split of the rows."""

import numpy as np

from neembed.kernels.jit import kernel

_TERMS = 128  # rows of the right factor, that stay in the cache


@kernel
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out += left @ right. Each step adds rows to a row, so it is vectorised without reordering a sum."""
    whole = len(right) // 4 * 4
    for first in range(0, whole, _TERMS):
        for row in range(len(out)):
            for term in range(first, min(first + _TERMS, whole), 4):
                a, b, c, d = left[row, term], left[row, term + 1], left[row, term + 2], left[row, term + 3]
                sums, w, x, y, z = out[row], right[term], right[term + 1], right[term + 2], right[term + 3]
                for at in range(len(sums)):
                    sums[at] += (a * w[at] + b * x[at]) + (c * y[at] + d * z[at])
    for row in range(len(out)):
        for term in range(whole, len(right)):
            for at in range(out.shape[1]):
                out[row, at] += left[row, term] * right[term, at]
