"""The two ways in which functions are compiled.

Neither allows fast-math, which would let the order of a sum depend on the CPU. Numba's cache watches only the file
that defines a kernel, so delete the `__pycache__` folders after editing something that it inlines from another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point that runs without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        compiled.enable_caching()
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel. It cannot allocate, so it spends no time counting references to arrays."""
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**options)(function)
