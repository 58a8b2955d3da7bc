"""What every score and picture does with its arguments."""

from numbers import Real
from typing import Any, cast

import numpy as np

from neembed.base.checks import shown
from neembed.base.errors import InputError
from neembed.base.pieces import runs
from neembed.embedding import Contents


def checked_fraction(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < cast(float, value) < 1:
        raise InputError(f"{name} must be above 0 and below 1, such as 0.1 for 10%, not {shown(value)}.")
    return float(value)


def unit_vectors(e: Contents, rows: np.ndarray) -> np.ndarray:
    """The vectors at these positions, in float64 and at unit length. A zero vector stays zero."""
    vectors = np.empty((len(rows), e.dim))
    for run in runs(len(rows), e.dim):
        vectors[run] = e.table.take(rows[run])
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.divide(vectors, lengths, out=vectors, where=lengths > 0)
