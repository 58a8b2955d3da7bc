"""A matrix as delimited text, with or without the names of its rows and columns."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder, counted
from neembed.graph.matrices import add_labelled_matrix
from neembed.graph.names import sounds_like_header
from neembed.graph.records import Record
from neembed.graph.weights import WeightReader, looks_numeric
from neembed.io.graphs.lines import TextBlock, bad_quotes, split_records

_NO_EDGE = frozenset({"", "0", "0.0", "-", "NA"})


def read_text_matrix(builder: Builder, blocks: Iterator[TextBlock], sep: str, name: str) -> None:
    """Only the entries that are not zero are kept. `blocks` start at the header, or else at the first row."""
    from scipy.sparse import coo_array

    options = builder.options
    records = (row for block in blocks for row in split_records(block, sep) if not _is_comment(row))
    lines, firsts, entries, texts, widths = list[int](), [], [], [], []
    for row in records:
        if not row.fields:
            raise bad_quotes(name, row.line)
        filled = [at for at, cell in enumerate(row.fields) if cell not in _NO_EDGE]
        if not lines:
            top = row
        lines.append(row.line)
        firsts.append(row.fields[0])
        widths.append((row.width, len(row.fields)))
        entries.append(np.array(filled, np.int32))
        texts.append(pa.array([row.fields[at] for at in filled], pa.large_string()))
    width = max(width for width, _ in widths)
    has_header = _is_header(top, firsts[1:], width) if options.header is None else options.header
    has_labels = not all(map(_is_entry, firsts[has_header:])) or (has_header and _has_corner(top, width, firsts[1:]))
    for line, (_, fields) in list(zip(lines, widths, strict=True))[has_header:]:
        if fields < width:
            raise InputError(f"{name}, line {line}: found {counted(fields, 'field')}, not {width}. Complete the row.")
    rows = np.repeat(np.arange(len(lines)), list(map(len, entries))) - has_header
    columns = np.concatenate(entries) - has_labels
    inside = (rows >= 0) & (columns >= 0)
    rows, columns, cells = rows[inside], columns[inside], pa.concat_arrays(texts).filter(inside)
    try:
        values = WeightReader(name, options.decimal, doubt_points=sep == ";").numbers(cells)
    except BadValue as error:
        problem = error.problem.partition(" Mend it")[0]
        raise InputError(f"{name}, line {lines[rows[error.position] + has_header]}: {problem}") from None
    shape = len(lines) - has_header, width - has_labels
    names = top.fields[: top.width][-shape[1] :] if has_header else None
    if names and len(names) < shape[1]:
        raise InputError(f"{name}, line {top.line}: found {len(names)} names for {shape[1]} columns. Name them all.")
    way_out = "If they are the same nodes in the same order, pass format='matrix'. If not, pass bipartite=True."
    matrix, labels = coo_array((values, (rows, columns)), shape=shape), firsts[has_header:] if has_labels else None
    add_labelled_matrix(builder, matrix, name, labels, names, "" if options.format else way_out)


def _is_comment(row: Record) -> bool:
    return row.is_marked and row.fields[0][1:2] in ("", " ")


def _is_entry(cell: str) -> bool:
    return cell in _NO_EDGE or looks_numeric(cell) or cell.lower() in ("true", "false")


def _is_header(top: Record, firsts: list[str], width: int) -> bool:
    """Words, or numbers that count the columns, unless the matrix is square with that row."""
    cells = [cell for cell in top.fields[1:] if cell]
    if not all(map(_is_entry, cells)) or (not _is_entry(top.fields[0]) and firsts and all(map(_is_entry, firsts))):
        return True
    start = int(cells[0]) if cells and cells[0].isdecimal() else 0
    is_count = len(cells) > 1 and cells == list(map(str, range(start, start + len(cells))))
    is_square = len(firsts) + 1 == width - (not _is_entry(top.fields[0]))
    return len(set(cells)) == len(cells) > 1 and (not top.fields[0] or (is_count and not is_square))


def _has_corner(top: Record, width: int, firsts: list[str]) -> bool:
    """Whether a first column of numbers names the rows."""
    is_distinct = len(set(firsts)) == len(firsts)
    corner, *names = top.fields[:width]
    is_apart = all(map(_is_entry, names)) and not _is_entry(corner)
    is_named = sounds_like_header(corner) and not any(map(sounds_like_header, names)) and len(firsts) != width
    return not corner or top.width < width or is_apart or (is_distinct and (is_named or set(firsts) == set(names)))
