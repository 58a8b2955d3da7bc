"""Threads for work in Arrow and NumPy, which release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 4  # more would only wait for the one that feeds them


def thread_count() -> int:
    return min(pa.cpu_count(), _MAX_THREADS)


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order. Unlike `Executor.map`, it takes only a few items ahead, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(thread_count()) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * thread_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
