"""Where work runs: on this process's threads, or on a Dask cluster. `choose_runtime` is the one place that chooses.

`interface.py` has all that the other packages may rely on. Only `cluster/` imports `distributed`.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from neembed.base.errors import InputError, WorkerLost, warn
from neembed.runtime.interface import ActorGroup, Footprint, Peers, Runtime, Stopped, T
from neembed.runtime.threads import ThreadRuntime

__all__ = [
    "ActorGroup",
    "Footprint",
    "Peers",
    "Runtime",
    "Stopped",
    "ThreadRuntime",
    "choose_runtime",
    "connect",
    "despite_losses",
]

MAX_LOSSES = 8  # in a row with no progress: something keeps killing the workers


def choose_runtime(client: Any, worker_addresses: Sequence[str] | None = None, threads: int | None = None) -> Runtime:
    """The runtime that a user's `client` argument stands for. Close it after use."""
    # There can be no current client unless its package was imported, which takes half a second.
    if client is not None and (client != "auto" or "distributed" in sys.modules):
        from neembed.runtime.cluster.clients import find_client
        from neembed.runtime.cluster.runtime import DaskRuntime

        if found := find_client(client):
            return DaskRuntime.on_workers_of(found, worker_addresses, threads)
    if worker_addresses is not None:
        raise InputError("worker_addresses needs a Dask client, and there is none. Pass one as `client`.")
    return ThreadRuntime(threads)


def despite_losses(
    runtime: Runtime, attempt: Callable[[], T], going_on: str, advice: str, progress: Callable[[], object] = tuple
) -> T:
    """Start over on the other workers whenever one is lost. `going_on` and `advice` end the warning and the error."""
    marks = []
    while True:
        try:
            return attempt()
        except WorkerLost as lost:
            marks.append(progress())
            if marks.count(marks[-1]) >= MAX_LOSSES or not runtime.go_on_without(lost):
                why = " Too few workers stay up to go on." if lost.address else ""
                raise WorkerLost(f"{lost}{why} {advice}", lost.address) from None
            warn(f"{lost} {going_on} without it.")


def connect(address: str) -> Any:
    """A Dask client of the scheduler at this address."""
    from neembed.runtime.cluster import clients

    return clients.connect(address)
