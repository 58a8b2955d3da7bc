"""Threads that Ctrl-C does not have to wait for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import TypeVar

T = TypeVar("T")


@cache
def count_cores() -> int:
    """Those that this process may use."""
    from dask.system import cpu_count

    return cpu_count()


class Pool(ThreadPoolExecutor):
    _threads: set[threading.Thread]  # the base class's

    def __init__(self, threads: int | None) -> None:
        self.threads = threads or count_cores()
        super().__init__(self.threads, thread_name_prefix="neembed")

    def close(self) -> None:
        """Drop the waiting tasks and join the threads, but leave one that is still compiling to end by itself."""
        self.shutdown(wait=False, cancel_futures=True)
        deadline = time.monotonic() + 0.8
        for thread in self._threads - {threading.current_thread()}:
            thread.join(timeout=max(deadline - time.monotonic(), 0))


def for_each(function: Callable[[T], object], items: Iterable[T], threads: int | None) -> None:
    """For short work. This thread takes part, so none of it waits for a new one to start."""
    items = list(items)
    waiting, helpers = iter(items), min(threads or count_cores(), len(items)) - 1

    def work() -> None:
        try:
            for item in waiting:
                function(item)
        finally:
            deque(waiting, maxlen=0)  # after an error, the others stop too

    with closing(Pool(max(helpers, 1))) as pool:
        helping = [pool.submit(work) for _ in range(helpers)]
        pool.shutdown(wait=False)  # so that they end with their work, and need not be woken for it
        work()
        for helper in helping:
            helper.result()
