"""What an `Embedding` is made of. The package's functions take this value and return a new one."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neembed.embedding.index import positions_of
from neembed.embedding.parquet import group_rows, groups_per_block
from neembed.embedding.rows import require_room
from neembed.graph.nodes import NodeIndex
from neembed.table import Table


@dataclass(frozen=True, eq=False)
class Contents:
    """Row i of the table is the vector of node i."""

    nodes: NodeIndex
    table: Table
    blocks: np.ndarray | None = None  # each row's part in a folder; with None, a part is a run of rows
    parameters: dict[str, Any] = field(default_factory=dict)  # of the fit, and the vectors' origin; never changed

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def dim(self) -> int:
        return self.table.dim

    @property
    def trained(self) -> np.ndarray:
        return self.table.trained

    def noting(self, parameters: dict[str, Any]) -> "Contents":
        """The same rows, with these parameters added or replaced."""
        return replace(self, parameters=self.parameters | parameters)

    def positions(self, ids: Any, what: str = "ids") -> np.ndarray:
        """Of a user's ids, which must all be here."""
        return positions_of(self.nodes, ids, what)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A copy of some rows, if this process has room for it."""
        require_room(len(positions), self.dim, "Take fewer rows at a time, or export them with to_parquet.")
        return self.table.take(positions)


def block_members(blocks: np.ndarray | None, count: int, dim: int) -> list[np.ndarray]:
    """Each block's positions, ascending. There is always at least one block."""
    if blocks is None:
        step = group_rows(dim) * groups_per_block(-(-count // group_rows(dim)))
        return np.split(np.arange(count), range(step, count, step))
    return np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks))[:-1])
