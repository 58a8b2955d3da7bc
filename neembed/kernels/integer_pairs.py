"""Read two columns of plain integers from delimited text.

Arrow takes several times as long, and also takes 007 for 7, so its result would need a second look at the text.
"""

import numpy as np

from neembed.kernels.jit import kernel

_NEWLINE, _ZERO, _NINE = b"\n09"
_MAX_DIGITS = 18  # any more may overflow


@kernel
def read_integer_pairs(text: np.ndarray, sep: int, width: int, first: int, second: int, pairs: np.ndarray) -> bool:
    """Fill `pairs[0]` and `pairs[1]` from the columns `first` and `second`.

    `text` is unquoted bytes, with one line, newline included, for each pair. Returns False unless every line has
    `width` fields and plain digits in those two.
    """
    at, one = np.uint64(0), np.uint64(1)  # an unsigned index needs no check for wrapping round
    for row in range(pairs.shape[1]):
        for column in range(width):
            if column in (first, second):
                start, value = at, 0
                while text[at] >= _ZERO and text[at] <= _NINE:
                    value = 10 * value + (text[at] - _ZERO)
                    at += one
                digits = at - start
                if digits == 0 or digits > _MAX_DIGITS or (digits > 1 and text[start] == _ZERO):
                    return False
                pairs[0 if column == first else 1, row] = value
            else:
                while text[at] != sep and text[at] != _NEWLINE:
                    at += one
            if text[at] != (sep if column < width - 1 else _NEWLINE):
                return False
            at += one
    return True
