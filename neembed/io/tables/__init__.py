"""The one reader of tables. From text, Parquet or memory, each gives a `Sample` and then batches of columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from neembed.schema.sample import Sample

T = TypeVar("T")
Convert = Callable[[list[Any]], T]


class TableReader(Protocol):
    sample: Sample

    def batches(self, positions: Sequence[int], convert: Convert[T]) -> Iterator[T]:
        """convert(these columns) for each run of rows in turn, perhaps on threads. A `BadValue` is given its place."""
