"""The bags that corpora are made of. They run on threads when there is no client."""

import sys
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import dask.threaded
from dask.bag import Bag, Item
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task

from neembed.base.threads import Pool
from neembed.table.shard import plain
from neembed.training.interface import Cells, Feed

_HELD: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


class Broadcast:
    """A large value that tasks name but do not carry. Dask would drop its own replicas whenever they were idle.

    In any process that holds this object, `held_as` finds the value by its `name`.
    """

    def __init__(self, value: Any, name: str | None = None) -> None:
        self.name = name or f"neembed-held-{uuid.uuid4().hex}"
        self._value = _HELD.setdefault(self.name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self._value, self.name)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self._value)


def held_as(name: str) -> Any:
    return _HELD[name]


def _compute_on_threads(dsk: Any, keys: Any, **options: Any) -> Any:
    """With a pool of its own: a forked child inherits Dask's shared one without its threads, and waits for ever."""
    with closing(Pool(options.get("num_workers") or dask.config.get("num_workers", None))) as pool:
        return dask.threaded.get(dsk, keys, **{"pool": dask.config.get("pool", None) or pool, **options})


class _ThreadedBag(Bag):
    """Dask's default for bags starts processes, each of which would be sent the graph and load the kernels."""

    __dask_scheduler__ = staticmethod(_compute_on_threads)

    # Most methods keep a bag's class, but not these two, which are how people first look at one.
    def take(self, k: int, npartitions: int = 1, compute: bool = True, warn: bool = True) -> Any:
        taken = super().take(k, npartitions, compute=False, warn=warn)
        taken = _ThreadedBag(taken.dask, taken.name, 1)
        return tuple(taken.compute()) if compute else taken

    def reduction(self, *arguments: Any, **options: Any) -> Any:
        result = super().reduction(*arguments, **options)
        if isinstance(result, Item):
            return _ThreadedItem(result.dask, result.key)
        return _ThreadedBag(result.dask, result.name, 1)


class _ThreadedItem(Item):
    __dask_scheduler__ = staticmethod(_compute_on_threads)


def bag_of_calls(function: Callable[..., list[Any]], calls: Iterable[tuple[Any, ...]]) -> Bag:
    """A partition for each tuple of arguments, none of them lazy. It is several times quicker than by `delayed`."""
    name = f"neembed-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    tasks: dict[Any, Any] = {(name, at): Task((name, at), function, *call) for at, call in enumerate(calls)}
    return _ThreadedBag(tasks, name, len(tasks))


def feed_by_slot(source: Any, slots: int) -> Feed:
    """`source.draw(episode, slot)` gives a slot's `Cells`. The feed closes `source.shards`."""
    held = Broadcast(source)

    def bag(episode: int, _threads: int) -> Bag:
        return bag_of_calls(_drawn, ((held.name, episode, slot) for slot in range(slots)))

    return Feed(bag, _as_drawn, held, by_slot=True, close=source.shards.close)


def _drawn(source: str, episode: int, slot: int) -> list[Cells]:
    return [held_as(source).draw(episode, slot)]


def _as_drawn(elements: Sequence[Cells], *_: Any) -> list[Cells]:
    return [Cells(plain(examples), plain(bounds)) for examples, bounds in elements]


def threaded_bag(partitions: Iterable[Delayed]) -> Bag:
    parts: list[Any] = list(partitions)
    name = f"neembed-{parts[0].key}"
    layer: dict[Any, Any] = {(name, index): part.key for index, part in enumerate(parts)}
    return _ThreadedBag(HighLevelGraph.from_collections(name, layer, dependencies=parts), name, len(parts))
