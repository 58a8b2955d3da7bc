"""What only all the rows of a table can tell: whether its ends are two kinds of node, and a row is an edge."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import DoubtfulRow, Schema
from neembed.base.errors import InputError

_LOOPS_BY_CHANCE = 7  # where so many are expected, there are none less than once in a thousand times


def is_no_edge(row: DoubtfulRow, nodes: int, are_alone: Callable[[tuple[str, ...]], bool]) -> bool:
    """Words are no edge if no other row has them, and numbers are none if they count the nodes and the other rows."""
    if not all(map(str.isdecimal, row.cells)):
        return are_alone(row.cells[:2])
    first, second, *more = (int(cell[:19]) for cell in row.cells * 2)
    if row.others > 2 and more[0] == row.others and len(row.cells) == 3 and first + second >= nodes:
        return True  # the rows, columns and entries of a matrix
    fits = [
        row.others in (edges, 2 * edges) and nodes - 2 <= size <= 4 * nodes
        for size, edges in ((first, second), (second, first))
    ]
    return row.others > 2 and any(fits)


def are_two_kinds(
    schema: Schema, ids: pa.Array, flags: Callable[[], np.ndarray], pairs: Callable[[], np.ndarray]
) -> bool:
    """`flags` gives those of the sources and the targets among `ids`, and `pairs` the positions of distinct rows."""
    if schema.kinds in ("one", "two"):
        return schema.kinds == "two"
    shared = ids.filter((sides := flags()).all(axis=0)).cast(pa.large_string())
    if not len(shared) or 2 * pc.utf8_is_decimal(shared).true_count < len(shared):
        # A few words are in both by chance, as with a self-titled album.
        return schema.kinds == "open" and 100 * len(shared) < sides.sum(axis=1).min()
    if _show_one_kind(sides, pairs(), _LOOPS_BY_CHANCE if schema.kinds == "open" else 0):
        return False
    raise InputError(schema.doubts["sides"])


def _show_one_kind(sides: np.ndarray, pairs: np.ndarray, least_chance: int) -> bool:
    """Whether the ends hold much the same numbers, in a way that two unrelated numberings would not."""
    (sources, targets), size, (fewer, more) = pairs, sides.shape[1], sorted(sides.sum(axis=1))
    if np.count_nonzero(sides.all(axis=0)) < max(fewer / 2, more / 4):
        return False
    loops = int(np.count_nonzero(sources == targets))
    if np.all(sources <= targets) or np.all(sources >= targets):  # each edge is written from the same end
        return len(sources) - loops > (20 if loops or least_chance else 0)
    # Chance pairs user 7 with item 7 about so often, and gives the square of that in both orders.
    chance = int(np.bincount(sources, minlength=size) @ np.bincount(targets, minlength=size)) / len(sources)
    both_ways = np.count_nonzero(np.isin(sources * size + targets, targets * size + sources)) - loops
    if both_ways > max(2 * chance**2, len(sources) / 4) or (both_ways == len(sources) and not loops):
        return True
    tops = [int(np.flatnonzero(side)[-1]) for side in sides]
    return not loops and chance >= least_chance and abs(tops[0] - tops[1]) <= min(size / 3, 5 + size / 20)
