"""Wait for work on a cluster without ever hanging on a worker or a scheduler that is gone."""

import asyncio
import concurrent.futures
import time
import uuid
import weakref
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, secede

from neembed.base.errors import WorkerLost
from neembed.runtime.interface import T

_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 1.0

Roster = dict[str, dict[str, Any]]  # the scheduler's facts about each worker, by address


def event_loop(node: Any) -> asyncio.AbstractEventLoop:
    return node.loop.asyncio_loop


def life_of(facts: dict[str, Any]) -> str:
    """A worker that restarts may keep its address and name, but it makes a new scratch folder."""
    return facts["local_directory"]


def keep_awake(client: Client) -> None:
    """A scheduler with an `idle_timeout` counts only tasks as work, and calls to actors are none."""
    client.submit(int, key=f"neembed-awake-{uuid.uuid4().hex}").release()


class Watch:
    """Dask drops a killed worker at once, a frozen one after five minutes, and a frozen scheduler never.

    So heartbeats are watched too, and nothing here blocks on the scheduler. `node` is a client or a worker.
    """

    def __init__(self, node: Any, workers: Sequence[str] = (), advice: str = "") -> None:
        self.node, self.workers, self.advice = node, list(workers), advice
        self.actors: dict[str, Future] = {}
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()
        self._timeout = parse_timedelta(dask.config.get("neembed.timeout", "30s"))
        self._roll_call: concurrent.futures.Future[Roster] | None = None
        self._called_at = time.monotonic()
        self._beats: dict[str, float] = {}
        self._lives: dict[str, str] = {}
        self._unanswered = 0.0  # seconds
        self._unwell: dict[str, float] = {}  # seconds silent or paused

    def wait(self, start: Callable[[], Awaitable[T]], tick: Callable[[], None] = lambda: None) -> T:
        """Await `start()` on the node's event loop, where it can be cancelled. `tick` is called meanwhile."""

        async def work() -> T:
            return await start()

        pending = None
        try:
            self._check()
            pending = asyncio.run_coroutine_threadsafe(work(), event_loop(self.node))
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                self._check()
                tick()
            if isinstance(error := _error_of(pending), OSError | RuntimeError | KeyError | CancelledError):
                self._look_for_loss(error)
            return pending.result()
        except WorkerLost as lost:
            if self.advice in str(lost):
                raise
            raise WorkerLost(f"{lost} {self.advice}", lost.address, lost.others) from None
        finally:
            if pending:
                pending.cancel()

    def follow(self, roster: Roster) -> None:
        """Watch these workers from now on."""
        self.workers, self._unwell, self._roll_call = list(roster), {}, None
        self._lives = {address: life_of(facts) for address, facts in roster.items()}

    def roster(self) -> Roster:
        return self.wait(self._ask_roster)

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        leave_thread_pool()
        # One by one, because a cancelled `Client.gather` logs an error for each future that it still waits for.
        # Shielded, because all of a client's later fetches would wait on one that was cancelled before its turn.
        return self.wait(lambda: asyncio.gather(*map(asyncio.shield, futures)))

    def scatter(self, value: Any, workers: Sequence[str]) -> Future:
        """Put the value on one of the workers, from which the others' tasks fetch it.

        Never broadcast: if a worker dies meanwhile, the scheduler tries for ever, and every later broadcast waits.
        """
        sent = self.wait(lambda: self.node.scatter([value], workers=list(workers), hash=False, asynchronous=True))
        return self.track(sent)[0]

    def track(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures

    def release(self) -> None:
        """Let go of the tracked futures, which an exception's traceback may otherwise keep alive."""
        for future in list(self._futures):
            future.release()

    async def _ask_roster(self) -> Roster:
        # `Client.scheduler_info` would block, and some releases serve it from a cache of only the first workers.
        return dict(sorted((await self.node.scheduler.identity(n_workers=-1))["workers"].items()))

    def _check(self) -> None:
        if isinstance(self.node, Client) and self.node.status != "running":
            raise WorkerLost("The Dask client was closed, or lost its scheduler.")
        for address, actor in list(self.actors.items()):
            if actor.status in ("lost", "cancelled", "error"):
                raise WorkerLost(f"The Dask worker {address} was lost.", address)
        if (passed := time.monotonic() - self._called_at) >= _ROLL_CALL_SECONDS:
            if isinstance(self.node, Client):
                keep_awake(self.node)
            # Time in which this process was not watching, asleep perhaps, is not held against anybody.
            self._call_roll(min(passed, 2 * _ROLL_CALL_SECONDS))

    def _call_roll(self, passed: float) -> None:
        self._called_at = time.monotonic()
        asked = self._roll_call or asyncio.run_coroutine_threadsafe(self._ask_roster(), event_loop(self.node))
        self._roll_call = None if concurrent.futures.wait([asked], _POLL_SECONDS).done else asked
        if self._roll_call or _error_of(asked):
            self._unanswered += passed
            if self._unanswered >= self._timeout:
                raise WorkerLost(f"The Dask scheduler has been silent for {self._timeout:g} seconds.")
            return
        known, self._unanswered = asked.result(), 0
        for address in self.workers:
            life = life_of(known[address]) if address in known else None
            if life is None or self._lives.setdefault(address, life) != life:
                raise WorkerLost(f"The Dask worker {address} was lost.", address)
            is_well = known[address]["last_seen"] != self._beats.get(address) and known[address]["status"] != "paused"
            self._beats[address] = known[address]["last_seen"]
            self._unwell[address] = 0 if is_well else self._unwell.get(address, 0) + passed
        for address, seconds in self._unwell.items():
            if seconds >= self._timeout:
                state = "paused for lack of memory" if known[address]["status"] == "paused" else "silent"
                others = tuple(other for other in self.workers if self._unwell[other] > 0.75 * self._timeout)
                message = f"The Dask worker {address} has been {state} for {self._timeout:g} seconds."
                raise WorkerLost(message, address, others)

    def _look_for_loss(self, error: BaseException) -> None:
        """A broken connection can be reported just before the scheduler notices its cause."""
        if not isinstance(error, WorkerLost) and not getattr(error, "filename", None):
            for _ in range(10):
                self._call_roll(0.1)
                self._check()
                time.sleep(0.1)


def _error_of(done: concurrent.futures.Future[Any]) -> BaseException | None:
    return CancelledError() if done.cancelled() else done.exception()


def leave_thread_pool() -> None:
    """A user's task that waits for our tasks must not hold the thread that they need."""
    with suppress(ValueError, KeyError, AttributeError):  # this is no task, or it has left already
        secede()
