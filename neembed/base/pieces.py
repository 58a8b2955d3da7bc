"""A few of many: rows to work on, or ids to show."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

_RUN_FLOATS = 2**22


def runs(count: int, width: int) -> Iterator[slice]:
    """Of rows that pass through the caller."""
    step = max(1, _RUN_FLOATS // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def as_python(id: Any) -> Any:
    return id.item() if isinstance(id, np.generic) else id.as_py() if isinstance(id, pa.Scalar) else id


def first_ids(ids: Iterable[Any]) -> str:
    return ", ".join(repr(as_python(id)) for id in islice(ids, 3)) or "none"


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
