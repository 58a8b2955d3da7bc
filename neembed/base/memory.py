"""Refuse a job that cannot fit, before the system kills the process for it."""

import ctypes
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from neembed.base.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that this process can still take, from the machine and from its container."""
    available = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or its limit is "max"
            available = min(available, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return max(available, 0)


def require_memory(needed: int, what: str, way_out: str) -> None:
    available = available_memory()
    if needed > available:
        from dask.utils import format_bytes

        raise InputError(
            f"{what} needs about {format_bytes(needed)} of memory, but {format_bytes(available)} is free. {way_out}"
        )


def release_memory() -> None:
    """Give freed memory back to the system. Dask would count it against a worker."""
    pa.default_memory_pool().release_unused()
    with suppress(OSError, AttributeError):  # only glibc has it, or needs it
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def scratch(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """`np.empty` from Arrow's pool, which reuses its pages. On a Dask worker, `malloc` is set to map new ones."""
    return np.ndarray(shape, dtype, pa.allocate_buffer(math.prod(shape) * np.dtype(dtype).itemsize))
