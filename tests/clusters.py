"""Real worker processes, on loopback only."""

import multiprocessing
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import dask
from distributed import Client, LocalCluster, Worker
from distributed.utils import get_mp_context

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}

_FRUGAL = {
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
_PRELOADED = "neembed.models neembed.heads neembed.runtime.cluster.runtime dask.dataframe numba.np.arraymath"


def make_workers_cheap():
    """Their imports and Dask's own monitors would take a third of the suite's time. The notebooks use the defaults."""
    dask.config.set(_FRUGAL)
    get_mp_context()  # the first call sets Dask's own list
    multiprocessing.set_forkserver_preload(_PRELOADED.split())


@contextmanager
def cluster_client(workers, **options):
    """A client that is not the default, so that a fit uses it only when told to."""
    options = {"threads_per_worker": 1, "memory_limit": "3GB", "silence_logs": 50, **LOOPBACK, **options}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def leftovers(client):
    """Actors, data and threads of neembed's on the workers, and tasks on the scheduler."""

    def on_worker(dask_worker):
        import threading

        threads = [thread.name for thread in threading.enumerate() if thread.name.startswith("neembed")]
        return [*dask_worker.state.actors, *dask_worker.data, *threads]

    tasks = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
    return [*tasks, *(item for items in client.run(on_worker).values() for item in items)]


def assert_clean(client):
    wait_until(lambda: not leftovers(client))
    left = leftovers(client)
    assert not left, left


def limit_files(size):
    """Have the system refuse to write past this size, as on a full disk. -1 lifts the limit."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def dask_scheduler(preamble=""):
    """The process of a scheduler of its own, and a client of it. Its one worker is in this process."""
    code = f"""{preamble}
import asyncio, distributed
async def serve():
    async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(serve())"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            with Client(process.stdout.readline().decode().strip(), set_as_default=False) as client:

                async def start():
                    return await Worker(client.scheduler.address, nthreads=1, memory_limit=0, **on_loopback)

                on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
                worker = client.sync(start)
                try:
                    yield process, client
                finally:
                    process.send_signal(signal.SIGCONT)
                    client.sync(worker.close)
        finally:
            process.kill()
