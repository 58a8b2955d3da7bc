"""A cluster of `dask scheduler` and `dask worker` programs, on loopback."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Client

_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Programs:
    def __init__(self, folder, memory_limit):
        self._folder, self._memory_limit = Path(folder), memory_limit
        self.workers, self._started = [], []
        self.address = self.scheduler = None

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
        nannys = {name: str(value) for name, value in dask.config.get("distributed.nanny.pre-spawn-environ").items()}
        with open(self._folder / "log.txt", "a") as log:
            self._started.append(subprocess.Popen(command, stderr=log, env=nannys | os.environ))
        return self._started[-1]

    def start_scheduler(self):
        file = self._folder / "scheduler.json"
        self.scheduler = scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        while not (file.exists() and file.read_text().endswith("}")):
            if scheduler.poll() is not None:
                raise RuntimeError((self._folder / "log.txt").read_text())
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def grow_to(self, count):
        """Start one-thread workers until `count` run. Each is the process that is listed: it has a nanny's
        environment, but no nanny.
        """
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--no-nanny", "--nthreads", "1", "--memory-limit", self._memory_limit]
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, *options, "--local-directory", str(self._folder)))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def close(self):
        for program in self._started:
            program.kill()
            program.wait()


@contextmanager
def dask_programs(workers, memory_limit="4GB"):
    with tempfile.TemporaryDirectory() as folder:
        programs = Programs(folder, memory_limit)
        try:
            programs.start_scheduler()
            programs.grow_to(workers)
            yield programs
        finally:
            programs.close()
