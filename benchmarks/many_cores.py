"""Project a fit's speed on many cores, from CPU times measured on however few there are.

DeepWalk is cut up as for that many cores, and run on one. Its CPU time falls into four parts:

- the kernels of the jobs, which are replayed on that many cores, each when its blocks are free;
- the Python around each job, which the replay lets only one thread run at a time, as the GIL does;
- the other kernels, which are taken to divide evenly;
- everything else, which is taken to be serial.

It is an estimate. It knows nothing of memory bandwidth or NUMA, and it counts its own timers as time under the GIL.

python benchmarks/many_cores.py [GRAPH] [CORES] [BLOCKS]
"""

import heapq
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from harness import cpu_name, edges_path
from numba.core.dispatcher import Dispatcher

import neembed as ne
from neembed.base.threads import Pool
from neembed.training import grid, shard
from neembed.training.schedule import Executor

EPISODES = 3  # are measured, and stand for the rest
PACKAGES = ("neembed.corpus", "neembed.objectives", "neembed.training")
IN_JOB = threading.Event()  # only one thread runs kernels at a time


def time_kernels(seconds):
    def timed(kernel):
        def call(*arguments):
            began = time.thread_time()
            result = kernel(*arguments)
            seconds["training" if IN_JOB.is_set() else "other kernels"].append(time.thread_time() - began)
            return result

        return call

    for module in [module for name, module in sys.modules.items() if name.startswith(PACKAGES)]:
        for name, value in list(vars(module).items()):
            if isinstance(value, Dispatcher):
                setattr(module, name, timed(value))


def time_jobs(seconds, rounds):
    """Fill `rounds` with each round's jobs, in the executor's order of preference, and their CPU times."""
    begin_round, work = Executor.begin_round, Executor.work

    def timed_begin(executor):
        rounds.append(dict.fromkeys(executor.jobs))
        begin_round(executor)

    def timed_work(executor, run, send):
        def timed_run(job):
            began = time.thread_time()
            run(job)
            rounds[-1][job] = time.thread_time() - began

        began = time.thread_time()
        IN_JOB.set()
        idle = work(executor, timed_run, send)
        IN_JOB.clear()
        seconds["jobs"].append(time.thread_time() - began)
        return idle

    Executor.begin_round, Executor.work = timed_begin, timed_work


def replay(durations, cores, with_gil):
    """When the last job ends, if each holds the GIL for `with_gil` seconds and then runs for its duration."""
    jobs, queues = list(durations), defaultdict(list)
    for index in sorted(range(len(jobs)), key=lambda index: -jobs[index].step):
        for name in jobs[index].blocks:
            queues[name].append(index)

    def ready_after(names):
        heads = {queues[name][-1] for name in names if queues[name]}
        return {index for index in heads if all(queues[name][-1] == index for name in jobs[index].blocks)}

    ready, running, now, gil_free = ready_after(queues), [], 0.0, 0.0
    while ready or running:
        while ready and len(running) < cores:
            ready.remove(index := min(ready))
            gil_free = max(gil_free, now) + with_gil
            heapq.heappush(running, (gil_free + durations[jobs[index]], index))
        now, index = heapq.heappop(running)
        for name in jobs[index].blocks:
            queues[name].pop()
        ready |= ready_after(jobs[index].blocks)
    return now


def use_one_thread():
    """Work is still cut up for many. But they would fight over the few cores, and that would count as CPU time."""

    def start(pool, threads):
        ThreadPoolExecutor.__init__(pool, 1)
        pool.threads = threads

    Pool.__init__ = start
    shard.wait = lambda futures, **_: wait(futures)  # polling for progress follows the clock, not the work


def main(name="cnr2000", cores=32, blocks=None):
    graph, model = ne.read_graph(edges_path(name)), ne.DeepWalk(threads=int(cores), blocks=blocks and int(blocks))
    use_one_thread()
    grid._SHORT = grid._LONG  # so that the first episodes stand for the rest
    ne.DeepWalk(threads=1).fit(ne.Graph.from_edges([(0, 1)]))
    seconds, rounds, marks = defaultdict(list), [], []
    time_kernels(seconds)
    time_jobs(seconds, rounds)

    def mark(_record=None):
        marks.append([time.process_time(), *(sum(seconds[part]) for part in ("training", "jobs", "other kernels"))])
        return len(marks) == EPISODES + 2

    mark()
    model.fit(graph, callbacks=[mark])
    mark()
    episode = np.diff(marks, axis=0)[1:-1].mean(axis=0)
    once = np.subtract(marks[-1], marks[0]) - (EPISODES + 1) * episode  # counting, planning and gathering
    episodes = round(0.5 / (1 - model.history_["learning_rate"].iloc[0] / model.learning_rate))
    total, training, jobs, others = once * (1, 0, 0, 1) + episodes * episode
    serial, around_job = total - jobs - others, (episode[2] - episode[1]) / len(rounds[0])

    kernel_times = [{job: spent * episode[1] / sum(own.values()) for job, spent in own.items()} for own in rounds[1:]]
    cells = np.array(list(kernel_times[0].values()))
    slots = np.bincount([job.slot for job in rounds[0]], cells)
    replayed = episodes * np.mean([replay(own, int(cores), around_job) for own in kernel_times])
    print(f"{name}: {len(slots)} blocks, {episodes} episodes, {total:.0f} s of CPU time")
    print(
        f"  serial {serial / total:.2%}, around jobs {(jobs - training) / total:.2%} ({around_job * 1e6:.0f} µs each)"
    )
    longest, busiest = cells.max() / cells.mean(), slots.max() / slots.mean()
    print(f"  the longest cell is {longest:.1f} times the mean, and the busiest slot {busiest:.2f}")
    print(f"  on {cores} cores, training alone: {jobs / replayed:.1f} times one core")
    print(f"  the whole fit: {total / (serial + others / min(int(cores), len(slots)) + replayed):.1f} times")


if __name__ == "__main__":
    print(cpu_name())
    main(*sys.argv[1:])
