"""The runtime's own promises, with shards that do nothing else."""

import asyncio
import sys
import threading
import time
from contextlib import closing
from functools import partial

import cloudpickle
import numpy as np
import pytest
from clusters import wait_until

import neembed as ne
from neembed.runtime import choose_runtime
from neembed.runtime.cluster.watch import Watch

cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Mailbox:
    """It has room for two messages, and refuses one that is None."""

    def __init__(self, peers, content=None):
        self.peers, self.content, self.received, self.read, self.fullest = peers, content, [], 0, 0

    def receive(self, value):
        if value is None:
            raise ZeroDivisionError
        self.received.append(value)
        self.fullest = max(self.fullest, len(self.received) - self.read)

    def has_room(self):
        return len(self.received) - self.read < 2


@pytest.fixture(params=["threads", "dask"])
def runtime(request, client):
    with closing(choose_runtime(client if request.param == "dask" else None)) as runtime:
        yield runtime


def mailboxes(runtime, *contents):
    return closing(runtime.start(Mailbox, runtime.workers, [contents] * len(runtime.workers)))


def test_every_way_to_call_reaches_each_shard_in_order(runtime):
    everyone, large = list(range(len(runtime.workers))), np.arange(10**6)
    with mailboxes(runtime, runtime.share(large, runtime.workers)) as group:
        assert group.map(lambda box, more: (box.peers.index, (box.content + more).sum()), large) == [
            (index, 2 * large.sum()) for index in everyone
        ]
        assert group.run(lambda box, step: box.peers.index + step, 1) == [index + 1 for index in everyone]
        assert group.call(lambda box, step: box.peers.index + step, {everyone[-1]: (5,)}) == [everyone[-1] + 5]
        calls = [(index, (turn,)) for turn in range(2) for index in reversed(everyone)]
        assert group.map_each(lambda box, turn: (box.peers.index, (turn,)), calls) == calls


def test_a_colocated_group_turns_into_the_shard_on_the_same_worker(runtime):
    with mailboxes(runtime, "one") as one, mailboxes(runtime, "other") as other:
        found = one.map(lambda box, beside: (beside.content, beside.peers.index - box.peers.index), other.colocated())
        assert set(found) == {("other", 0)}


def test_an_error_in_a_shard_comes_back_as_it_is(runtime):
    with mailboxes(runtime) as group:
        for way in group.map, partial(group.call, arguments={0: ()}), group.run:
            with pytest.raises(ZeroDivisionError):
                way(lambda _: 1 / 0)


def test_messages_keep_their_order_and_do_not_pile_up_at_a_slow_shard(client):
    def exchange(box):
        for number in range(20 * (box.peers.index == 0)):
            box.peers.send(1, (number,), lambda: None)
        while box.peers.index == 1 and box.read < 20:
            time.sleep(0.02)
            box.read = min(box.read + 1, len(box.received))
        return box.received, box.fullest

    with closing(choose_runtime(client)) as runtime, mailboxes(runtime) as group:
        assert group.run(exchange)[1] == (list(range(20)), 2)


def test_a_failed_send_ends_the_others(client):
    def send_on(box):
        if box.peers.index == 0:
            box.peers.send(1, (None,), lambda: None)
            for number in range(5):  # nobody reads these, so they wait for room
                box.peers.send(2, (number,), lambda: None)
            while True:
                box.peers.report(0)
                threading.Event().wait(0.02)

    async def sends():
        return [task for task in map(repr, asyncio.all_tasks()) if "deliver" in task]

    with closing(choose_runtime(client)) as runtime, mailboxes(runtime) as group:
        with pytest.raises(ZeroDivisionError):
            group.run(send_on)
        assert wait_until(lambda: not any(client.run(sends).values()), seconds=3)


def test_a_closed_group_raises_here_and_in_a_task(client):
    with closing(choose_runtime(client)) as runtime, mailboxes(runtime) as group:
        ask = partial(group.call, lambda box: box.peers.index, {1: ()})
        assert client.submit(ask, pure=False).result() == ask() == [1]
    assert "freed" in str(client.submit(ask, pure=False).exception())
    for use in ask, partial(group.map, id):
        with pytest.raises(ne.WorkerLost, match="freed"):
            use()


def test_a_loss_while_results_wait_to_be_fetched_leaves_the_client_whole(client, monkeypatch):
    watch, task = Watch(client), client.submit(int, 7, pure=False)
    task.result()

    def lose_a_worker_once_it_waits():
        if client._gather_future:
            raise ne.WorkerLost("A worker was lost.")

    monkeypatch.setattr(watch, "_check", lose_a_worker_once_it_waits)
    monkeypatch.setattr(client, "_gather_semaphore", turns := asyncio.Semaphore(0))  # as when others are fetching
    with pytest.raises(ne.WorkerLost):
        watch.gather([task])
    client.sync(asyncio.sleep, 0.05)
    client.loop.add_callback(turns.release)
    assert task.result() == 7
    task.release()
