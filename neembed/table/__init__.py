"""Rows of floats, in blocks that live in a runtime's shards. It knows positions, but no ids.

A new operation is a function of a `TableShard`, which runs beside each. docs/architecture.md has an example.
"""

from neembed.table.shard import Block, TableShard
from neembed.table.table import RowSelection, Table, slice_of

__all__ = ["Block", "RowSelection", "Table", "TableShard", "slice_of"]
