"""A thread pool that Ctrl-C does not have to wait for."""

import threading
from concurrent.futures import ThreadPoolExecutor


class Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, thread_name_prefix="neembed")
        self.threads = threads

    def close(self) -> None:
        """Drop the waiting tasks and join the threads, but leave one that is still compiling to end by itself."""
        joiner = threading.Thread(target=self.shutdown, kwargs={"cancel_futures": True}, name="neembed-close")
        joiner.start()
        joiner.join(timeout=0.8)
