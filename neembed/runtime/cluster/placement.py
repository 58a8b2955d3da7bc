"""Choose workers, and check that they can run a job before it starts."""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from dask.utils import format_bytes
from distributed.comm import resolve_address
from distributed.diagnostics.plugin import SchedulerPlugin

from neembed.base.errors import InputError
from neembed.runtime.cluster.watch import Roster, Watch, life_of
from neembed.runtime.interface import Footprint
from neembed.version import __version__

KEY_PREFIX = "neembed-"

_USABLE_SHARE = 0.8  # of a worker's memory limit: above it, Dask gives the worker no tasks
_LOADED_BYTES = 220 * 2**20  # a worker with the libraries and kernels, which a new one has yet to load
_WORKING_BYTES = 50 * 2**20  # buffers and messages
_ARRIVAL_SECONDS = 30
_LEAVING = ("closing", "closing_gracefully")  # as at the end of its lifetime


class SpareOurWorkers(SchedulerPlugin):
    """Adaptive scaling would retire a worker that runs no task, even if it holds an actor."""

    name = "neembed-spare-workers"
    idempotent = True

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [one for one in workers if not any(str(task.key).startswith(KEY_PREFIX) for task in one.has_what)]


def wait_for_workers(watch: Watch, count: int, wanted: Collection[str] | None, shunned: Collection[str]) -> Roster:
    """The usable workers, once there are `count` or a while has passed. `wanted` has addresses, and `shunned` lives."""
    deadline, demand = time.monotonic() + _ARRIVAL_SECONDS, None
    while True:
        usable = {
            address: facts
            for address, facts in watch.roster().items()
            if address in (wanted or [address]) and life_of(facts) not in shunned and facts["status"] not in _LEAVING
        }
        if len(usable) >= count or time.monotonic() >= deadline:
            return usable
        demand = demand or watch.node.submit(int, pure=False)  # an adaptive cluster starts workers only for a task
        time.sleep(0.2)


def checked_addresses(watch: Watch, addresses: Any) -> list[str]:
    """`worker_addresses` as the scheduler spells them. A worker's name will do too."""
    known = watch.roster()
    by_name = {str(facts["name"]): address for address, facts in known.items()}
    result = []
    for given in [addresses] if isinstance(addresses, str) else addresses:
        address = by_name.get(str(given), str(given))
        with suppress(OSError, ValueError):  # no such host, or no address at all
            address = address if address in known else resolve_address(address)
        if address not in known:
            raise InputError(
                f"worker_addresses names {given!r}, which is no worker of this cluster. It has {list(known)}."
            )
        result.append(address)
    if not result:
        raise InputError("worker_addresses is empty. Name some workers, or pass None to use them all.")
    return result


def require_same_release(watch: Watch) -> None:
    """Of the scheduler, which unpickles every task, and of the watched workers."""

    def release() -> str:  # nested, so that it is pickled by value and runs without neembed
        try:
            return f"neembed {__import__('neembed').__version__}"
        except Exception as error:
            return f"no neembed that it can import ({error})"

    client = watch.node
    found = {"scheduler": watch.wait(lambda: client.run_on_scheduler(release))}
    on_workers = watch.wait(lambda: client.run(release, workers=watch.workers)) if watch.workers else {}
    found |= {f"worker {address}": answer for address, answer in on_workers.items()}
    if wrong := [(who, answer) for who, answer in found.items() if answer != f"neembed {__version__}"]:
        raise InputError(
            f"The Dask {wrong[0][0]} has {wrong[0][1]}, but this process has neembed {__version__}. Install this "
            f"release for the scheduler and every worker ({len(wrong)} of {len(found)} differ), and restart them."
        )


def free_memory(watch: Watch, workers: Sequence[str]) -> dict[str, float]:
    """Bytes that each worker can still take, most first. Data that Dask can spill to disk is no obstacle."""
    free, spillable = {}, watch.wait(lambda: watch.node.run_on_scheduler(_spillable_bytes))
    for address, facts in watch.roster().items():
        if address in workers:
            used = max(facts["metrics"]["memory"] - spillable.get(address, 0), _LOADED_BYTES)
            free[address] = max(_USABLE_SHARE * (facts["memory_limit"] or math.inf) - used, 0)
    return dict(sorted(free.items(), key=lambda item: -item[1]))


def _spillable_bytes(dask_scheduler: Any) -> dict[str, int]:
    return {
        address: max(worker.memory.managed - sum(actor.get_nbytes() for actor in worker.actors), 0)
        for address, worker in dask_scheduler.workers.items()
    }


def bytes_on_each(footprint: Footprint, workers: int) -> int:
    block = (footprint.rows + footprint.batch + footprint.ahead) // footprint.blocks
    return -(-footprint.blocks // workers) * block + footprint.shared + footprint.in_transit + _WORKING_BYTES


def workers_needed(footprint: Footprint, room: float) -> int | None:
    """The fewest workers with this much room that will do."""
    return next((count for count in range(1, footprint.blocks + 1) if bytes_on_each(footprint, count) <= room), None)


def choose_workers(
    free: dict[str, float], footprint: Footprint, what: str, min_workers: int, way_out: str = ""
) -> list[str]:
    """As many workers as have room, up to one for each block."""
    ranked = list(free)[: footprint.blocks]
    for count in range(len(ranked), min_workers - 1, -1):
        if bytes_on_each(footprint, count) <= free[ranked[count - 1]]:
            return sorted(ranked[:count])
    each, enough = bytes_on_each(footprint, len(ranked)), workers_needed(footprint, free[ranked[-1]])
    if enough:
        cure = f"It needs at least {enough} workers of this size, or a higher memory limit."
    elif footprint.shared + _WORKING_BYTES < free[ranked[-1]]:
        cure = f"It has too few blocks ({footprint.blocks}) for workers of this size. Raise their memory limit."
    else:
        cure = "No number of workers of this size will do. Raise their memory limit."
    raise InputError(
        f"{what} does not fit in the workers' memory: on {len(ranked)} it takes {format_bytes(each)} each, but one has "
        f"only {format_bytes(int(free[ranked[-1]]))} free. {cure} {way_out}".strip()
    )
