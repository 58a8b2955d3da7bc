"""The two things that a model gives the trainer: a corpus, which has the examples, and an objective, which learns.

An example is a row of integers. The first two are the places of its centre and its context within their blocks.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from neembed.base.threads import Pool
from neembed.kernels.tiles import padded
from neembed.training.grid import Grid

if TYPE_CHECKING:
    from dask.bag import Bag

INPUTS, OUTPUTS = 0, 1  # the matrices of the centres and of the contexts


class Cells(NamedTuple):
    """One slot's examples for an episode."""

    examples: np.ndarray
    # [round, cell] gives (start, split, end). Only the rows before split count as examples. An objective may
    # have a use for more, as LINE has for centres that only take negatives.
    bounds: np.ndarray


# On a shard, expand(a bag's elements, episode, slots, pool, lend) gives those slots' examples. lend(n) gives n bytes.
Expander = Callable[[Sequence[Any], int, range, Pool, Callable[[int], np.ndarray]], Sequence[Cells]]


class Feed(NamedTuple):
    """A corpus, cut into episodes."""

    bag: Callable[[int, int], "Bag"]  # of (episode, threads); how the bag is partitioned never changes the result
    expand: Expander
    held: Any = None  # what every shard must hold for the bag's tasks to run beside it
    stored: bool = False  # whether the bag is cut from persisted pieces
    by_slot: bool = False  # whether the bag's partition k is for slot k alone. If not, every shard gets all.
    close: Callable[[], object] = lambda: None


class Corpus(Protocol):
    counts: np.ndarray  # float64: how much work each token is
    examples: int  # expected in the whole run
    max_episodes: int
    max_blocks: int
    columns: int = 2  # of an example
    rows_per_example: int = 1  # with the centres that only take negatives
    bytes_on_all: float = 0  # for each example of an episode, that every shard holds
    held_bytes: int = 0  # of `Feed.held`
    divided_bytes: int = 0  # that its feed keeps on a cluster's workers, each with a share
    even_episodes: int = 0  # if it wants so many, with no warm-up
    busy_tokens: int = 0  # if most tokens are rare: how many the length of an episode should go by
    num_sequences: int = 0  # that are centres too
    sides: tuple[np.ndarray, np.ndarray] | None = None  # flags, if only some tokens are centres, or contexts

    def rounds(self, episodes: int) -> int:
        """How many times an episode should visit each cell."""
        return 1

    def feed(self, grid: Grid) -> Feed: ...


class Matrix(NamedTuple):
    width: int
    state: int = 0  # floats of optimiser state for each row
    rows_per_token: int = 1  # a block has its tokens' vectors first, and then any further rows

    @property
    def token_bytes(self) -> int:
        return 4 * self.rows_per_token * (padded(self.width) + self.state)


class MatrixBlock(NamedTuple):
    """The rows of a matrix that train, travel and are saved together."""

    number: int
    rows: np.ndarray  # float32, padded with zeros to whole tiles
    trained: np.ndarray  # a flag for each row, which the objective sets
    state: np.ndarray  # float32, of shape (rows, `Matrix.state`)


class Visit(NamedTuple):
    """A cell's turn. Nothing else touches its blocks, or its copy of the shared table, meanwhile."""

    examples: np.ndarray
    split: int  # see `Cells`
    centres: MatrixBlock
    contexts: MatrixBlock  # with one matrix, perhaps the same block
    shared: Any
    share_done: float  # of the run
    key: np.uint64  # of its own random stream
    stop: np.ndarray  # one flag. A long kernel should look at it, and return if it is set.
    slot_cells: Cells  # all of its slot's examples in this round, with a row of bounds for each cell


class Objective:
    """A loss and its optimiser. Every shard gets a copy, so it must keep all that changes in the blocks or `shared`.

    With two matrices, centres are rows of the first and contexts of the second. With one, both are rows of that.
    """

    matrices: Sequence[Matrix]  # one or two
    learning_rate: float
    table_bytes: int = 0  # of what `prepare` makes

    def prepare(self, grid: Grid) -> None:
        """Make any tables that depend on the blocks. It is called once, before the copies are sent."""

    def initialize(self, matrix: int, block: MatrixBlock) -> None:
        """Give first values to a block of zeros."""
        raise NotImplementedError

    def first_shared(self, grid: Grid) -> np.ndarray | None:
        """A small table that all cells need, with padded rows. Each slot trains its own copy for an episode."""
        return None

    def rate_at(self, share_done: float) -> float:
        return self.learning_rate * (1 - share_done)

    def train_cell(self, visit: Visit) -> float:
        """Train on the visit's examples, and return the sum of their losses. Infinity says that training diverged."""
        raise NotImplementedError

    def merge(self, before: np.ndarray, copies: list[np.ndarray], examples: list[int]) -> np.ndarray:
        """The shared table after an episode, from the copies of the slots that had examples, in the slots' order.

        By default it is their mean by those numbers, which suits a table whose every row trains in every slot.
        """
        total = sum(examples)
        return np.asarray(sum(it.astype(np.float64) * (n / total) for it, n in zip(copies, examples, strict=True)))
