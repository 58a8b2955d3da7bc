import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from neembed.training.schedule import Executor, cells_by_slot, ring, tournament


@pytest.mark.parametrize("make", [ring, tournament])
@pytest.mark.parametrize("blocks", [1, 2, 3, 8, 9])
def test_every_cell_comes_once_and_a_step_shares_no_block(make, blocks):
    schedule = make(blocks)
    cells = [tuple(cell) for own in cells_by_slot(schedule) for cell in own.tolist()]
    assert sorted(cells) == list(product(range(blocks), repeat=2))
    assert max(Counter((job.step, name) for job in schedule for name in job.blocks).values()) == 1


@pytest.mark.parametrize("make", [ring, tournament])
@pytest.mark.parametrize(("blocks", "shards"), [(1, 1), (4, 4), (7, 3), (8, 2), (19, 2)])
def test_each_block_meets_its_jobs_in_order_whatever_the_timing(make, blocks, shards):
    schedule, rounds, delays = make(blocks), 2, random.Random(0)
    expected, by_slot = defaultdict(list), defaultdict(list)
    for job in schedule * rounds:
        for name in job.blocks:
            expected[name].append(job)
    homes = [slot * shards // blocks for slot in range(blocks)]
    held = [{} for _ in range(shards)]
    for name in expected:
        held[homes[name[1]]][name] = []
    executors = [Executor(schedule, homes, shard, held[shard]) for shard in range(shards)]

    def deliver(shard, name, block):
        time.sleep(delays.random() / 500)
        executors[shard].receive(name, block)

    def run_shard(executor, blocks):
        def run(job):
            by_slot[job.slot].append(job)
            time.sleep(delays.random() / 1000)
            by_slot[job.slot].append(job)
            for name in job.blocks:
                blocks[name].append(job)

        for _ in range(rounds):
            executor.begin_round()
            list(pool.map(lambda _: executor.work(run, lambda *message: pool.submit(deliver, *message)), range(2)))

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(run_shard, executors, held))
    assert {name: held[homes[name[1]]].pop(name) for name in expected} == expected
    assert not any(held)
    for slot, jobs in by_slot.items():  # which share a copy of the shared table, so none may overlap
        assert jobs == [job for job in schedule * rounds if job.slot == slot for _ in range(2)]
