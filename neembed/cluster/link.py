"""Calls on a crew's actors, from the caller or from a task on any worker."""

import asyncio
import pickle
import time
import weakref
from collections.abc import Mapping
from typing import Any

from distributed import Client, Future, get_client, get_worker

from neembed.base.errors import WorkerLost
from neembed.cluster.crew import Crew, actor_gone
from neembed.cluster.watch import Watch, event_loop

_PATIENCE_SECONDS = 1.0


class Link:
    """It pickles, and then talks to the actors directly. The caller's own frees them when it is collected."""

    def __init__(self, crew: Crew) -> None:
        self._crew: Crew | None = crew
        self._workers = crew.workers
        # A handle can only find its worker if it is unpickled in a task.
        self._pickled_handles = pickle.dumps(crew.handles)
        # Dropping the futures is not enough: a handle that has been called stays in a reference cycle with its own.
        weakref.finalize(self, _free_soon, crew.client, list(crew.watch.actors.values())).atexit = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_crew": None}

    def call(self, method: str, arguments: Mapping[int, tuple]) -> list[Any]:
        """Call an async method on some actors at once, each exactly once. `arguments` is keyed by the actor's index."""
        if self._crew is None:
            watch, handles = Watch(get_client(), self._workers), pickle.loads(self._pickled_handles)
        else:
            watch, handles = self._crew.watch, self._crew.handles
        if not handles:
            raise WorkerLost("The actors were freed.")
        checked_at, near = time.monotonic(), _actors_here(watch.client)

        def method_of(index: int) -> Any:
            try:
                return getattr(near.get(handles[index].key, handles[index]), method)
            except RuntimeError as error:  # a handle's answer once its client has heard that the actor is gone
                raise actor_gone(self._workers[index]) from error

        async def call_all() -> list[Any]:
            return await asyncio.gather(*[method_of(index)(*own) for index, own in arguments.items()])

        def require_actors() -> None:
            """A call on an actor that was freed never returns."""
            nonlocal checked_at
            if time.monotonic() - checked_at >= _PATIENCE_SECONDS:
                held = watch.client.has_what(self._workers)
                for address, handle in zip(self._workers, handles, strict=True):
                    if handle.key not in held.get(address, ()):
                        raise actor_gone(address)
                checked_at = time.monotonic()

        return watch.wait(call_all, require_actors)


def _actors_here(client: Client) -> Mapping[Any, Any]:
    """The actors on the event loop that makes the calls. A handle would reach even those through a socket."""
    try:
        worker = get_worker()
    except ValueError:
        return {}
    return worker.state.actors if event_loop(worker) is event_loop(client) else {}


def _free_soon(client: Client, actors: list[Future]) -> None:
    """Garbage is collected on any thread, the event loop's too, so this must not wait."""

    async def free() -> None:
        await client.cancel(actors, force=True, asynchronous=True)

    if client.status == "running":
        asyncio.run_coroutine_threadsafe(free(), event_loop(client))
