"""Where an embedding's vectors are. This is the side that needs no cluster; `neembed.cluster` has the other."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from neembed.embedding.holding import Holding

T = TypeVar("T")


class Store(Protocol):
    """Rows by position. They lie in one or more `Holding`s, and each block lies whole in one of them."""

    dim: int
    place: str  # such as "in memory"

    def whole(self, wanted_for: str) -> np.ndarray:
        """The array itself, or `InputError` if it is not in this process."""

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A copy of some rows."""

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        """Add to distinct rows, exactly once."""

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Call function(holding, *arguments) beside each holding. It must do no harm if it runs twice."""

    def each_block(self, function: Callable[..., T], blocks: int, arguments: Callable[[int], tuple]) -> list[T]:
        """The same with function(holding, *arguments(block)) for each block, beside the holding that has it."""

    def chunk(self, start: int, stop: int) -> Any:
        """What stands for a range of rows in a Dask graph."""

    def close(self) -> None: ...


class MemoryStore:
    place = "in memory"

    def __init__(self, vectors: np.ndarray, trained: np.ndarray) -> None:
        self._holding = Holding(vectors, trained)
        self.dim = vectors.shape[1]

    def whole(self, wanted_for: str) -> np.ndarray:
        return self._holding.vectors

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self._holding.take(positions)

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        self._holding.add(positions, deltas)

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [function(self._holding, *arguments)]

    def each_block(self, function: Callable[..., T], blocks: int, arguments: Callable[[int], tuple]) -> list[T]:
        return [function(self._holding, *arguments(block)) for block in range(blocks)]

    def chunk(self, start: int, stop: int) -> np.ndarray:
        view = self._holding.vectors[start:stop]
        view.flags.writeable = False
        return view

    def close(self) -> None:
        """The array is freed with its last user."""
