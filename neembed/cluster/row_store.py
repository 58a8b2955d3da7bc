"""An embedding's rows, in one actor on each of some workers. `neembed.embedding.store` describes the methods."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any, NoReturn, TypeVar

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future

from neembed.base.errors import InputError, WorkerLost
from neembed.cluster.crew import Crew, Host, spare_our_workers
from neembed.cluster.link import Link
from neembed.cluster.placement import choose_workers, find_workers, free_memory

T = TypeVar("T")

_MESSAGE_FLOATS = 2**22  # the scheduler relays what the caller sends and receives, so it goes in pieces
_LARGEST_TASK_BYTES = 2**20
_INDEX_BYTES = 32  # for each row
_WORKING_BYTES = 100 * 2**20


class RowHost(Host):
    """Its guest is a `Holding`. The async methods run on the worker's event loop, so no two of them overlap."""

    def start(self, make: Callable[[], Any]) -> None:
        """Called by a task. One that comes again changes nothing."""
        if self.guest is None:
            self.guest = make()

    async def take(self, positions: np.ndarray) -> np.ndarray:
        return self.require_guest().take(positions)

    async def take_between(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        positions = self.require_guest().between(start, stop)
        return positions, self.guest.take(positions)

    async def add(self, parcel: list[np.ndarray]) -> None:
        self.require_guest().add(*parcel)


class ActorStore:
    """The actors live until `close`, or until nothing refers to `link`."""

    def __init__(
        self,
        client: Client,
        workers: Sequence[str],
        members: Sequence[np.ndarray],
        block_owners: Sequence[int],
        dim: int,
        make_holding: Callable[[np.ndarray, int], Any],
    ) -> None:
        """`members` has each block's positions, and `block_owners` the index of its worker."""
        self.dim, self.block_owners = dim, block_owners
        self.place = f"in actors on {len(workers)} Dask worker{'s' * (len(workers) > 1)}"
        self.owners = np.empty(sum(map(len, members)), np.min_scalar_type(len(workers)))  # by position
        self._blocks_at: list[list[int]] = [[] for _ in workers]
        for block, owner in enumerate(block_owners):
            self.owners[members[block]] = owner
            self._blocks_at[owner].append(block)
        spare_our_workers(client)
        sizes = [4 * dim * sum(len(members[block]) for block in blocks) for blocks in self._blocks_at]
        self.crew = crew = Crew(client, workers, RowHost, sizes=sizes)
        try:
            self.link = Link(crew)
            for index, blocks in enumerate(self._blocks_at):
                make = self._packed(index, make_holding, np.concatenate([members[block] for block in blocks]), dim)
                self._gather([crew.submit_to_host(index, RowHost.start, make)])
        except BaseException:
            crew.close()
            raise

    def whole(self, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} needs all the vectors in this process, but they are {self.place}. If they fit here, use "
            "the copy that e.gather() returns. If not, use e.pull(ids), e.to_dask_array() or e.to_parquet(path)."
        )

    def take(self, positions: np.ndarray) -> np.ndarray:
        with loss_explained():
            return take_rows(self.link, positions, self.owners[positions], self.dim)

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        with loss_explained():
            add_to_rows(self.link, positions, self.owners[positions], deltas)

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        with loss_explained():
            return self._gather([self.submit(index, function, *arguments) for index in range(len(self._blocks_at))])

    def each_block(self, function: Callable[..., T], blocks: int, arguments: Callable[[int], tuple]) -> list[T]:
        results: dict[int, T] = {}
        with loss_explained():
            for turn in zip_longest(*self._blocks_at):  # one block at a time on each worker, which bounds the memory
                now = [block for block in turn if block is not None]
                tasks = [self.submit(self.block_owners[block], function, *arguments(block)) for block in now]
                results.update(zip(now, self._gather(tasks), strict=True))
        return [results[block] for block in range(blocks)]

    def chunk(self, start: int, stop: int) -> tuple[Callable[[], np.ndarray]]:
        return (partial(_take_range, self.link, len(self._blocks_at), start, stop, self.dim),)

    def close(self) -> None:
        self.crew.close()

    def submit(
        self, index: int, function: Callable[..., Any], *arguments: Any, inputs: Sequence[Future] = ()
    ) -> Future:
        """A task that calls function(holding, *values of inputs, *arguments)."""
        return self.crew.submit(index, _visit, self._packed(index, function, *arguments), *inputs)

    def _packed(self, index: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Hide the arguments from Dask, which would search them for tasks, and keep large ones out of its graph."""
        call = _Call(function, arguments)
        is_small = sizeof(arguments) < _LARGEST_TASK_BYTES
        return call if is_small else self.crew.watch.scatter(call, [self.crew.workers[index]])

    def _gather(self, tasks: list[Future]) -> list[Any]:
        try:
            return self.crew.watch.gather(tasks)
        finally:
            for task in tasks:  # an exception's traceback would keep them alive
                task.release()


def placed_store(
    client: Client, members: Sequence[np.ndarray], dim: int, make_holding: Callable[[np.ndarray, int], Any]
) -> ActorStore:
    """A store of zeros on the workers that have room for it."""
    free = free_memory(client, find_workers(client, None))
    if not free:
        raise InputError("The Dask cluster has no workers. Start some, or pass client=None to read into this process.")
    block_bytes = max(map(len, members)) * (4 * dim + _INDEX_BYTES)
    workers = choose_workers(free, len(members), block_bytes, _WORKING_BYTES, "This embedding")
    owners = [block * len(workers) // len(members) for block in range(len(members))]
    return ActorStore(client, workers, members, owners, dim, make_holding)


def take_rows(link: Link, positions: np.ndarray, owners: np.ndarray, dim: int) -> np.ndarray:
    """This and `add_to_rows` need only the rows' own owners, so a task on a worker can use them too."""
    rows = np.empty((len(positions), dim), np.float32)
    for shares in _by_owner(owners, dim):
        replies = link.call("take", {owner: (positions[share],) for owner, share in shares.items()})
        for share, reply in zip(shares.values(), replies, strict=True):
            rows[share] = reply
    return rows


def add_to_rows(link: Link, positions: np.ndarray, owners: np.ndarray, deltas: np.ndarray) -> None:
    for shares in _by_owner(owners, deltas.shape[1]):
        parcels = {owner: [positions[share], deltas[share]] for owner, share in shares.items()}
        link.call("add", {owner: (parcel,) for owner, parcel in parcels.items()})
        for parcel in parcels.values():
            parcel.clear()  # Dask leaves a call's arguments in a reference cycle, until a full garbage collection


def _by_owner(owners: np.ndarray, dim: int) -> Iterator[dict[int, np.ndarray]]:
    """For each piece of `owners`, the indices that fall to each actor."""
    step = max(1, _MESSAGE_FLOATS // dim)
    for start in range(0, len(owners), step):
        piece = owners[start : start + step]
        yield {int(owner): start + np.flatnonzero(piece == owner) for owner in np.unique(piece)}


def _take_range(link: Link, actors: int, start: int, stop: int, dim: int) -> np.ndarray:
    rows = np.empty((stop - start, dim), np.float32)
    with loss_explained():
        for positions, reply in link.call("take_between", dict.fromkeys(range(actors), (start, stop))):
            rows[positions - start] = reply
    return rows


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: tuple) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self, *first: Any) -> Any:
        return self._function(*first, *self._arguments)


def _visit(holding: Any, call: _Call, *inputs: Any) -> Any:
    return call(holding, *inputs)


@contextmanager
def loss_explained() -> Iterator[None]:
    try:
        yield
    except WorkerLost as lost:
        advice = "Read an export with read_embedding, or fit again, which is quick from a finished checkpoint."
        raise WorkerLost(f"{lost} The embedding's vectors are out of reach. {advice}", lost.address) from None
