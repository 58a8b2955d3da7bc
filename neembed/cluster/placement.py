"""Choose workers, and check that a job fits on them before it starts."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from dask.utils import format_bytes
from distributed import Client
from distributed.comm import normalize_address, resolve_address

from neembed.base.errors import InputError
from neembed.cluster.watch import list_workers

_USABLE_SHARE = 0.8  # of a worker's memory limit: above it, Dask gives the worker no tasks
_ARRIVAL_SECONDS = 30


def find_workers(client: Client, wanted: Sequence[str] | None, dropped: Collection[str] = ()) -> list[str]:
    """The addresses of the workers to use. If there is none, wait a while for one to start."""
    deadline, demand = time.monotonic() + _ARRIVAL_SECONDS, None
    while True:
        known = list_workers(client)
        usable = [address for address in known if address not in dropped and (wanted is None or address in wanted)]
        if usable or wanted is not None or time.monotonic() > deadline or client.status != "running":
            return usable
        demand = demand or client.submit(int, pure=False)  # an adaptive cluster starts workers only for a task
        time.sleep(0.2)


def checked_addresses(client: Client, addresses: Any) -> list[str]:
    """`worker_addresses` as the scheduler spells them. A worker's name will do too."""
    known = list_workers(client)
    by_name = {str(facts["name"]): address for address, facts in known.items()}
    result = []
    for given in [addresses] if isinstance(addresses, str) else addresses:
        address = by_name.get(str(given), str(given))
        if address not in known and "localhost" in address:
            address = resolve_address(address)
        if (address := address if address in known else normalize_address(address)) not in known:
            raise InputError(
                f"worker_addresses names {given!r}, which is no worker of this cluster. It has {list(known)}."
            )
        result.append(address)
    if not result:
        raise InputError("worker_addresses is empty. Name some workers, or pass None to use them all.")
    return result


def free_memory(client: Client, workers: Sequence[str]) -> dict[str, float]:
    """Bytes that each worker can still take, most first. Data that Dask can spill to disk is no obstacle."""
    free, spillable = {}, client.run_on_scheduler(_spillable_bytes)
    for address, facts in list_workers(client).items():
        if address in workers:
            used = max(facts["metrics"]["memory"] - spillable.get(address, 0), 0)
            free[address] = (
                max(_USABLE_SHARE * facts["memory_limit"] - used, 0) if facts["memory_limit"] else float("inf")
            )
    return dict(sorted(free.items(), key=lambda item: -item[1]))


def _spillable_bytes(dask_scheduler: Any) -> dict[str, int]:
    return {
        address: max(worker.memory.managed - sum(actor.get_nbytes() for actor in worker.actors), 0)
        for address, worker in dask_scheduler.workers.items()
    }


def choose_workers(free: dict[str, float], blocks: int, block_bytes: int, fixed_bytes: int, what: str) -> list[str]:
    """As many workers as have room, up to one for each block. Each needs its blocks' bytes and the fixed ones."""

    def needed(workers: int) -> int:
        return -(-blocks // workers) * block_bytes + fixed_bytes

    ranked = list(free)
    for count in range(min(blocks, len(ranked)), 0, -1):
        if needed(count) <= free[ranked[count - 1]]:
            return sorted(ranked[:count])

    count = max(1, min(blocks, len(ranked)))
    room = free[ranked[count - 1]] if ranked else 0
    enough = next((workers for workers in range(count, blocks + 1) if needed(workers) <= room), None)
    way_out = f"It needs {enough} workers of this size" if enough else "No number of workers of this size will do"
    raise InputError(
        f"{what} does not fit in the workers' memory: on {count} it takes {format_bytes(needed(count))} each, but one "
        f"has only {format_bytes(int(room))} free. {way_out}. Or raise their memory limit, or lower dim."
    )
