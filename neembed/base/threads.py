"""A thread pool that Ctrl-C does not have to wait for."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def count_cores() -> int:
    """Those that this process may use."""
    from dask.system import cpu_count

    return cpu_count()


class Pool(ThreadPoolExecutor):
    def __init__(self, threads: int | None) -> None:
        self.threads = threads or count_cores()
        super().__init__(self.threads, thread_name_prefix="neembed")

    def close(self) -> None:
        """Drop the waiting tasks and join the threads, but leave one that is still compiling to end by itself."""
        joiner = threading.Thread(target=self.shutdown, kwargs={"cancel_futures": True}, name="neembed-close")
        joiner.start()
        joiner.join(timeout=0.8)
