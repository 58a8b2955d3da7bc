"""What every runtime does. Each job is written once, against these classes.

A *shard* is any object that holds one worker's part of a job. An *actor group* is one shard on each of some workers.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from neembed.base.errors import WorkerLost

if TYPE_CHECKING:
    import pyarrow as pa
    from dask.bag import Bag
    from dask.delayed import Delayed

S = TypeVar("S", covariant=True)  # a shard
T = TypeVar("T")

Calls = Iterable[tuple]  # the arguments of each
Report = Callable[[float], None]  # is told the share of some work that is done
MakePieces = Callable[..., Iterable["pa.RecordBatch"]]
Pieces = AbstractContextManager[list["Delayed"]]


class Stopped(Exception):
    """The shard was told to give up."""


class Footprint(NamedTuple):
    """A job's memory, in bytes."""

    blocks: int  # the most shards that can share it
    rows: int  # divided among the shards
    batch: int = 0  # divided too
    shared: int = 0  # that every shard holds in full
    in_transit: int = 0  # more for every shard, where blocks travel
    ahead: int = 0  # more to divide, where the next batch is made meanwhile


class Peers:
    """A shard's place in its group. As it stands, this serves a shard that is alone."""

    index, count = 0, 1
    report: Report  # during `ActorGroup.run`; raises if the shard should give up

    def __init__(self, threads: int | None) -> None:
        self.threads = threads  # that the shard may use, or None for all cores

    def send(self, shard: int, message: tuple, delivered: Callable[[], None]) -> None:
        """Have another shard's `receive(*message)` called, without waiting. Messages to one shard keep their order.

        `delivered` is called once the receiver has it and, within a time limit, `has_room()` for another.
        """
        raise AssertionError("a shard that is alone has nobody to send to")

    def count_unsent(self) -> int:
        return 0


class ActorGroup(Protocol[S]):
    """Its methods call function(shard, *arguments) where the shards are, and return the results in order.

    They raise `WorkerLost`, and never hang, if a shard is gone. The shards live until `close`, which calls their own
    `close` if they have one, or until the group is garbage-collected.
    """

    workers: list[str]
    location: str  # for users to read; empty if it is this process
    message_bytes: int  # the most that one `call` should carry

    def map_each(self, function: Callable[..., T], calls: Iterable[tuple[int, tuple]]) -> list[T]:
        """Work of any size, for each (shard's index, arguments). It must do no harm if it runs twice."""

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """`map_each`, once on every shard."""
        return self.map_each(function, ((index, arguments) for index in range(len(self.workers))))

    def run(self, function: Callable[..., T], *arguments: Any, report: Report = lambda _: None) -> list[T]:
        """Long work with small arguments, exactly once on every shard. Only here may shards send to their peers.

        If it fails, it may have stopped anywhere, so the group is of no more use.
        """

    def call(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        """Short work, exactly once on the shards with these indices. No two calls on a shard overlap.

        A task or a mapped function that was given the group can use this too.
        """

    def ask(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        """`call`, for a function that changes nothing. These may overlap, and a reply may be a view of the shard."""
        return self.call(function, arguments)

    def colocated(self) -> Any:
        """An argument for a group on the same workers. On each, it turns into this group's shard there."""

    def local(self, wanted_for: str) -> S:
        """The one shard itself, or `InputError` if the shards are not in this process."""

    def deferred(self, function: Callable[[], Any]) -> Any:
        """What stands for function() in a user's Dask graph, which may be computed anywhere."""

    def mirror(self, array: Any) -> Any:
        """An array that came from the shards, read-only unless they would see a change to it."""

    def count_threads(self) -> int:
        """Of all its workers."""

    def runtime(self) -> "Runtime":
        """A new runtime on the group's workers."""

    def advise(self, advice: str) -> None:
        """Have `WorkerLost` say this too, also in the runtimes and groups that are made from this one."""
        return

    def close(self) -> None: ...


class Runtime(Protocol):
    """Some workers, for the length of one job. The groups that it starts outlive it."""

    workers: list[str]
    threads: int | None  # for each shard

    def place(self, footprint: Footprint, what: str, min_workers: int = 1, *, way_out: str = "") -> list[str]:
        """The workers that a job should use, or `InputError` if `what` would not fit. `way_out` takes less."""

    def start(
        self, make: Callable[..., S], workers: list[str], calls: Calls, sizes: Sequence[int] = ()
    ) -> ActorGroup[S]:
        """A group of make(peers, *its call's arguments) on each worker. `sizes` are the shards' bytes, for Dask."""

    def compute(self, tasks: Sequence["Delayed"]) -> list[Any]: ...

    def share(self, value: Any, workers: list[str]) -> Any:
        """Something that stands for a large value among the arguments of many tasks or shards on these workers."""

    def feed(
        self, group: ActorGroup[S], take: Callable[[S, list], None], bag: "Bag", shares: Sequence[range], stored: bool
    ) -> Callable[[], object]:
        """Compute a bag, and call take(shard, the elements of its share of the partitions) on every shard.

        It may begin at once, and has ended when the function that is returned has been called. `stored` says that the
        bag is cut from persisted pieces. If not, it is computed beside the shards.
        """

    def deliver(self, group: ActorGroup[S], take: Callable[..., T], tasks: Sequence["Delayed"], *more: Any) -> list[T]:
        """take(shard, a task's result, *more) for each task, on any one shard. It must do no harm if it runs twice."""

    def persist(self, make: MakePieces, calls: Calls) -> Pieces:
        """Call `make` with each of these arguments, and hold all the pieces that it yields, in order."""

    def adopt(self, pieces: list["Delayed"]) -> Pieces:
        """Hold pieces that the caller has on its disk."""

    def widened(self) -> "Runtime":
        """Itself, but free to take any of the cluster's workers after a loss."""
        return self

    def go_on_without(self, lost: WorkerLost) -> bool:
        """Drop a worker, and say whether any are left."""
        return False

    def close(self) -> None: ...
