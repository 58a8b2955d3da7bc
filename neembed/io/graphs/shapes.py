"""Refuse text that holds a graph in another shape, and would pass for a list of edges."""

import re

from neembed.base.errors import InputError
from neembed.graph.names import find_ends
from neembed.graph.weights import looks_numeric
from neembed.io.graphs.header import Top
from neembed.io.graphs.separator import SAMPLE_RECORDS

_ARROWS = frozenset({"->", "-->", "--", "<->", "=>", "\u2192"})


def refuse_other_shapes(top: Top, name: str) -> None:
    rows = [row.fields[: top.width] for row in top.rows if row.fields]
    has_arrows = all(_ARROWS.intersection(row.fields[1:-1]) for row in top.rows)
    if has_arrows and any(row.fields[1] not in _ARROWS for row in top.rows):
        raise InputError(f"{name} has arrows between names that hold spaces. Replace each arrow with a tab.")
    if _is_matrix(top, rows):
        what = "an adjacency matrix, not a list of edges. Load it with pandas or NumPy, and call Graph.from_scipy"
    elif (top.width == 2 and _lists_neighbours(rows)) or (len(rows) > 1 and all(row[0].endswith(":") for row in rows)):
        what = f"lists of neighbours. Pass format='adjlist'{' and header=True' if top.header else ''}"
    else:
        return
    raise InputError(f"{name} holds {what}. If it does list edges, name their columns with source= and target=.")


def _is_matrix(top: Top, rows: list[list[str]]) -> bool:
    firsts = [row[0] for row in rows]
    has_labels = not any(map(looks_numeric, firsts))
    if top.names and firsts == top.names[1 : len(rows) + 1]:
        if has_labels or len(rows) > 3:  # pandas numbers the rows and columns of three edges alike
            return len(rows) > (2 if top.names[0] else 1)
        has_labels = True
    if len(rows) > 3 and rows[0] == firsts[1:] and has_labels:  # R writes no name above the names of the rows
        return all(looks_numeric(row[-1]) for row in rows[1:])
    if top.names and find_ends(top.names):
        return False
    is_wide = not top.names and top.width > 3 and len(rows) == min(top.width, SAMPLE_RECORDS)
    if is_wide and all(all(map(looks_numeric, row)) and any(map(_is_zero, row)) for row in rows):
        return True
    if len(rows) == top.width + 1 and rows[0] == list(map(str, range(top.width))):  # pandas' names for columns
        rows = rows[1:]
    return _is_square_of_weights([row[1:] for row in rows] if has_labels else rows)


def _is_square_of_weights(rows: list[list[str]]) -> bool:
    """Three weighted edges are a square of numbers too, but not with these regularities."""
    if len(rows) < 3 or not all(len(row) == len(rows) and all(map(looks_numeric, row)) for row in rows):
        return False
    diagonal = {row[position] for position, row in enumerate(rows)}
    is_symmetric = rows == list(map(list, zip(*rows, strict=True)))
    is_binary = all(cell in ("0", "1") for row in rows for cell in row)
    return is_binary or all(map(_is_zero, diagonal)) or (is_symmetric and len(diagonal) == 1)


def _is_zero(cell: str) -> bool:
    return not cell.strip("0.,e+")


def _lists_neighbours(rows: list[list[str]]) -> bool:
    """As in `1<tab>2,3,4`: second cells that fall into integers, or into ids from the first column."""
    firsts = {row[0] for row in rows}
    if all(map(str.isdecimal, firsts)):
        lists = [row for row in rows if re.fullmatch(r"\d+((, ?| )\d+)+", row[-1])]
    else:
        lists = [row for row in rows if re.search(r",\S", row[-1]) and not firsts.isdisjoint(row[-1].split(","))]
    return 4 * len(lists) > len(rows)
