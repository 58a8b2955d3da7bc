"""Wait for work on a cluster without ever hanging on a worker that is gone."""

import asyncio
import concurrent.futures
import time
import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from dask.delayed import Delayed
from distributed import Client, Future

from neembed.base.errors import WorkerLost

T = TypeVar("T")

SILENCE_SECONDS = 30.0
_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 1.0


def event_loop(client_or_worker: Any) -> asyncio.AbstractEventLoop:
    return client_or_worker.loop.asyncio_loop


def list_workers(client: Client) -> dict[str, dict[str, Any]]:
    """The scheduler's facts about each worker, by address."""
    return dict(sorted(client.scheduler_info(n_workers=-1).get("workers", {}).items()))


class Watch:
    """Dask drops a killed worker at once but a frozen one only after five minutes, so heartbeats are watched too."""

    def __init__(self, client: Client, workers: Sequence[str]) -> None:
        self.client, self.workers = client, list(workers)
        self.actors: dict[str, Future] = {}
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()
        self._called_at = time.monotonic()
        self._beats: dict[str, float] = {}
        self._unwell = dict.fromkeys(self.workers, 0.0)  # seconds silent or paused

    def wait(self, start: Callable[[], Awaitable[T]], tick: Callable[[], None] = lambda: None) -> T:
        """Await `start()` on the client's event loop, where it can be cancelled. `tick` is called meanwhile."""

        async def work() -> T:
            return await start()

        self.check()
        pending = asyncio.run_coroutine_threadsafe(work(), event_loop(self.client))
        try:
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                self.check()
                tick()
            try:
                return pending.result()
            except (OSError, RuntimeError, concurrent.futures.CancelledError, KeyError) as error:
                self._look_for_loss(error)
                raise
        finally:
            pending.cancel()

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        # One by one, because a cancelled `Client.gather` logs an error for each future that it still waits for.
        return self.wait(lambda: asyncio.gather(*futures))

    def scatter(self, value: Any, workers: Sequence[str]) -> Future:
        """Put the value on one of the workers, from which the others' tasks fetch it.

        Never broadcast: if a worker dies meanwhile, the scheduler tries for ever, and every later broadcast waits.
        """
        (future,) = self.wait(
            lambda: self.client.scatter([value], workers=list(workers), hash=False, asynchronous=True)
        )
        return self.track([future])[0]

    def track(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures

    def release(self) -> None:
        """Let go of the tracked futures, which an exception's traceback may otherwise keep alive."""
        for future in list(self._futures):
            future.release()

    def compute(self, tasks: Sequence[Delayed], workers: Sequence[str], **options: Any) -> list[Future]:
        return self.track(self.client.compute(list(tasks), workers=list(workers), **options)) if tasks else []

    def check(self) -> None:
        if self.client.status != "running":
            raise WorkerLost("The Dask client was closed, or lost its scheduler.")
        for address, actor in self.actors.items():
            if actor.status in ("lost", "cancelled"):
                raise WorkerLost(f"The Dask worker {address} was lost.", address)
        if time.monotonic() - self._called_at >= _ROLL_CALL_SECONDS:
            self._call_roll()

    def _call_roll(self) -> None:
        known = list_workers(self.client)
        # Time in which this process was not watching, asleep perhaps, is not held against a worker.
        passed, self._called_at = min(time.monotonic() - self._called_at, 2 * _ROLL_CALL_SECONDS), time.monotonic()
        for address in self.workers:
            if address not in known:
                raise WorkerLost(f"The Dask worker {address} was lost.", address)
            is_paused = known[address]["status"] == "paused"
            is_well = known[address]["last_seen"] != self._beats.get(address) and not is_paused
            self._beats[address] = known[address]["last_seen"]
            self._unwell[address] = 0 if is_well else self._unwell[address] + passed
        for address, seconds in self._unwell.items():
            if seconds >= SILENCE_SECONDS:
                state = "paused for lack of memory" if known[address]["status"] == "paused" else "silent"
                message = f"The Dask worker {address} has been {state} for {SILENCE_SECONDS:g} seconds."
                others = tuple(other for other in self.workers if self._unwell[other] > 0.75 * SILENCE_SECONDS)
                raise WorkerLost(message, address, others)

    def _look_for_loss(self, error: BaseException) -> None:
        """A broken connection can be reported just before the scheduler notices its cause."""
        if not isinstance(error, WorkerLost) and not getattr(error, "filename", None):
            for _ in range(10):
                self._call_roll()
                self.check()
                time.sleep(0.1)
