"""The two ways in which functions are compiled, and the cache of compiled code.

Neither allows fast-math, which would let the order of a sum depend on the CPU.
"""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

_SOURCES = sorted(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))
_CACHE_KEY = hashlib.sha256(b"".join(_SOURCES)).hexdigest()[:16]
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _KeyedFiles(CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_CACHE_KEY}"


class _CheckedFiles(IndexDataCacheFile):
    """Numba would run damaged code. And after a failed or a simultaneous save, its index can point to other code."""

    def save(self, key: Any, data: Any) -> None:
        content = dumps((numba.__version__, key, data))
        super().save(key, (content, hashlib.sha256(content).digest()))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            content, checksum = super().load(key)
            if hashlib.sha256(content).digest() == checksum:
                version, own_key, data = pickle.loads(content)
                return data if (version, own_key) == (numba.__version__, key) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}  # so the next save replaces it


class _KernelCache(FunctionCache):
    """Numba's own cache watches only the file that defines a kernel, and not those of what it inlines."""

    _impl_class = _KeyedFiles

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full, read-only or damaged cache costs only the next process's time
            for path in Path(self.cache_path).glob("*.nb[ic]"):  # Numba keeps a folder for each folder of sources
                if _CACHE_KEY not in path.name:
                    with suppress(OSError):
                        path.unlink()
            super().save_overload(sig, data)


class _FirstCompile(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tells = [tell]

    def on_start(self, _event: Any) -> None:  # Numba holds its global lock
        if self._tells:
            self._tells.pop()()

    def on_end(self, _event: Any) -> None:
        pass


def on_first_compile(tell: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within it, call `tell` before the first kernel that is not in the cache."""
    return event.install_listener("numba:compile", _FirstCompile(tell))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point that runs without the GIL."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        compiled._cache = _KernelCache(function)
    compiled.compile = _collector_paused()(compiled.compile)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel. It cannot allocate, so it spends no time counting references to arrays."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    compiled: Any = numba.njit(**options)(function)
    template = compiled.get_call_template  # would compile it again for each constant that it is given
    compiled.get_call_template = lambda kinds, named: template(tuple(map(numba.types.unliteral, kinds)), named)
    return compiled


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects, and Python would spend a sixth of its time on searching them."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
