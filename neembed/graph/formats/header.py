"""Find the header of delimited text, if it has one, and the line where its edges start."""

import re
from itertools import pairwise
from typing import NamedTuple

from neembed.errors import InputError
from neembed.graph.formats.lines import Block, Record, split_records
from neembed.graph.formats.separator import HEADER_DEPTH, SAMPLE_RECORDS, commonest
from neembed.graph.names import describes_edge, find_ends, is_time, normal, sounds_like_header, words
from neembed.graph.options import SPACES, Options
from neembed.graph.weights import looks_numeric

_NO_VALUE = frozenset({"", "na", "null", "none"})  # as `normal` spells them
_TITLE_DEPTH = 5


class Top(NamedTuple):
    names: list[str] | None
    width: int
    rows: list[Record]  # the first edges
    header: Record | None = None
    remarks: tuple[str, ...] = ()


def find_top(records: list[Record], comment: str | None, sep: str, options: Options, name: str) -> Top:
    """`records` are the first below the leading comments, of which `comment` is the last."""
    index = None if options.header is False else _find_header(records, sep, options, name)
    commented = None if options.header is False else _commented_names(comment, records, sep, options)
    if commented and (index is None or not _is_named(records[index], options)):
        return Top(commented, len(commented), records)
    if index is not None:
        return _below_header(records, index)
    titles = _count_titles(records)
    rows = records[titles:]
    while rows and rows[0].is_marked:
        rows = rows[1:]
    usual = commonest(len(row.fields) for row in rows if not row.is_marked)
    width = max([2, *(row.width for row in rows if len(row.fields) == usual)])
    remarks = _title_remarks(records[:titles])
    if options.header is None and len(rows) > 1 and _stands_alone(rows[0], rows[1:]):
        remarks += (f"Found no header, so line {rows[0].line} is an edge: {rows[0].fields[:2]}. See header=.",)
    if comment and re.match(r"[#%]\w", comment) and len(_fields(comment, sep)) == width:
        remarks += (f"Took {comment[:60]!r} for a comment. If it is an edge, put a header above it.",)
    return Top(None, width, rows, remarks=remarks)


def refuse_matrix(top: Top, name: str) -> None:
    """An adjacency matrix would pass for a short edge list with many columns."""
    rows = [row.fields[: top.width] for row in top.rows if row.fields]
    if top.names:
        is_matrix = len(rows) > 2 and [row[0] for row in rows] == top.names[1 : len(rows) + 1]
    else:
        is_square = top.width > 3 and len(rows) == min(top.width, SAMPLE_RECORDS)
        is_matrix = is_square and all(
            all(map(looks_numeric, row)) and any(not cell.strip("0.,e+") for cell in row) for row in rows
        )
    if is_matrix:
        raise InputError(
            f"{name} holds an adjacency matrix, not a list of edges. Load it with pandas or NumPy, and call "
            "Graph.from_scipy. If it does list edges, name their columns with source= and target=."
        )


def _find_header(records: list[Record], sep: str, options: Options, name: str) -> int | None:
    width = commonest(row.width for row in records if not row.is_marked)
    candidates = [index for index, row in enumerate(records[:HEADER_DEPTH]) if row.width > 1 and not row.is_marked]
    for index in candidates:
        row, below = records[index], records[index + 1 :]
        # With spaces between fields, a title such as "Flights from A to B" would pass.
        fits = sep != SPACES or not below or commonest(row.width for row in below) - row.width in (0, 1)
        if fits and _is_named(row, options):
            above = [records[earlier] for earlier in candidates if earlier < index]
            if options.header or options.column_names or _is_header_below(above, row, below, name):
                return index
            break
    for index in candidates:
        row, below = records[index], records[index + 1 :]
        if row.width == width or (row.width > width and sep != SPACES) or _lacks_row_names(row, below):
            return index if options.header or options.column_names or _is_header(row, below, name) else None
    return None


def _is_named(row: Record, options: Options) -> bool:
    if options.column_names:
        return set(map(normal, options.column_names)) <= set(map(normal, row.fields))
    return find_ends(row.fields) is not None


def _is_header_below(above: list[Record], row: Record, below: list[Record], name: str) -> bool:
    """Judge a row of usual names. It may be an edge all the same: `node1,node2`, or `u,v` in a graph of letters."""
    ends = [row.fields[end] for end in find_ends(row.fields) or ()]
    if _heads_numbers(row, below) and not any(_is_like(earlier, below[0]) for earlier in above):
        return True
    is_letters = all(len(end) == 1 for end in ends)
    if any(map(looks_numeric, row.fields)) or (row.width == 2 and _has_siblings(ends, below)):
        return False
    last_gap = max([0, *(b.line for a, b in pairwise([*above, row]) if b.line > a.line + 1)])
    rivals = [earlier for earlier in above if earlier.width == row.width and all(earlier.fields[:2])]
    if any(rival.line >= last_gap for rival in rivals) or len(rivals) > _TITLE_DEPTH:
        if is_letters or len(rivals) > _TITLE_DEPTH:
            return False
        if len(rivals) > 1 or _recurs(ends, below) or _recurs(rivals[0].fields[:2], below):
            raise _doubt(row, name)
    if is_letters and row.width == 2 and _recurs(ends, below):
        raise _doubt(row, name)
    return True


def _is_header(row: Record, below: list[Record], name: str) -> bool:
    """Judge a first row that has no usual pair of names."""
    cells = [cell for cell in row.fields if cell]
    ends = cells[:2]
    if cells == [str(position) for position in range(len(cells))]:  # pandas' names for columns that have none
        return _is_index(row, below) or (
            len(below) > 2 and not any(looks_numeric(r.fields[0]) for r in below if r.fields)
        )
    if any(map(looks_numeric, ends)):
        return False
    recurs = _recurs(ends, below)
    if any(describes_edge(cell) and not _recurs([cell], below) for cell in _beside_ends(cells)):
        return True
    if _is_index(row, below) and not any(map(looks_numeric, cells)):
        return True
    if _heads_numbers(row, below) and not recurs:
        return True
    if recurs or any(map(looks_numeric, cells)) or _has_siblings(ends, below):
        return False
    if all(map(sounds_like_header, ends)):
        return True
    coded = len(below) >= 10 and all(re.search(r"\d", field) for other in below for field in other.fields[:2])
    if (coded and not re.search(r"\d", "".join(ends))) or (len(below) > 2 and any(map(sounds_like_header, ends))):
        raise _doubt(row, name)
    return False


def _beside_ends(cells: list[str]) -> list[str]:
    """The cells that may name a weight or a time. The second may be a triple's relation."""
    return [cells[0], *cells[2:]] if len(cells) > 2 else []


def _below_header(records: list[Record], index: int) -> Top:
    header, rows = records[index], records[index + 1 :]
    names = header.fields[: max(header.width, commonest(row.width for row in rows))]
    if _lacks_row_names(header, rows):
        names = ["", *names]
    remarks = _title_remarks([row for row in records[:index] if not row.is_marked])
    return Top(names, len(names), rows, header, remarks)


def _commented_names(comment: str | None, records: list[Record], sep: str, options: Options) -> list[str] | None:
    """The names in a last comment such as `#node1 node2 ... combined_score`, where they tell more than positions."""
    if comment is None:
        return None
    width = commonest(row.width for row in records)
    for names in (_fields(comment.lstrip("#% "), sep), _fields(comment, sep)):
        if len(names) == width or (sep != SPACES and len(names) == commonest(len(row.fields) for row in records)):
            ends = find_ends(names)
            if options.header or (options.column_names and _is_named(Record(0, names), options)):
                return names
            if ends and (width > 3 or ends != (0, 1) or any(map(is_time, names))):
                return names
    return None


def _fields(line: str, sep: str) -> list[str]:
    return next((record.fields for record in split_records(Block(line + "\n", 0), sep)), [])


def _count_titles(records: list[Record]) -> int:
    """Without a header, only an empty row below them tells titles from edges that lack an end."""
    count = 0
    for index, (row, following) in enumerate(pairwise(records)):
        if not row.is_marked and (row.width != 1 or looks_numeric(row.fields[0])):
            break
        if following.line > row.line + 1:
            count = index + 1
    return count


def _title_remarks(titles: list[Record]) -> tuple[str, ...]:
    if not titles:
        return ()
    lines = f"line {titles[0].line}" if len(titles) == 1 else f"lines {titles[0].line} to {titles[-1].line}"
    return (f"Skipped {lines} as a title.",)


def _heads_numbers(row: Record, below: list[Record]) -> bool:
    """Whether a word stands above a column of numbers."""
    for position, cell in enumerate(row.fields):
        values = [other.fields[position] for other in below if other.width > position and not other.is_marked]
        values = [value for value in values if value and value != cell]
        is_word = normal(cell) not in _NO_VALUE and not looks_numeric(cell)
        if is_word and values and sum(map(looks_numeric, values)) >= 0.9 * len(values):
            return True
    return False


def _is_like(one: Record, other: Record) -> bool:
    return list(map(looks_numeric, one.fields)) == list(map(looks_numeric, other.fields))


def _is_index(row: Record, below: list[Record]) -> bool:
    """pandas and R leave the cell above the names of the rows empty."""
    is_filled_below = bool(below) and all(other.fields[:1] != [""] for other in below)
    return row.width > 2 and not row.fields[0] and is_filled_below


def _lacks_row_names(header: Record, below: list[Record]) -> bool:
    """R writes no name above its row names."""
    if header.width < 2 or len(below) < 3 or any(map(looks_numeric, header.fields)):
        return False
    for number, row in enumerate(below, 1):
        if len(row.fields) != len(header.fields) + 1 or row.fields[0] != str(number):
            return False
    return not looks_numeric(below[0].fields[1])  # or the numbers may be sources, and the last name the absent one


def _recurs(cells: list[str], below: list[Record]) -> bool:
    """Whether a cell comes again, other than in a second copy of the same header."""
    return any(cell in row.fields for row in below if row.fields[:2] != cells for cell in cells)


def _has_siblings(cells: list[str], below: list[Record]) -> bool:
    """Whether `user1` is one of a family with `user7`."""
    stems = {tuple(words(cell)[:-1]) for cell in cells if words(cell)[-1:] != ["id"]} - {()}
    others = [field for row in below if row.fields[:2] != cells for field in row.fields[:2]]
    return 4 * sum(tuple(words(field)[:-1]) in stems for field in others) > len(others)


def _stands_alone(row: Record, below: list[Record]) -> bool:
    return row.width > 1 and not any(map(looks_numeric, row.fields)) and not _recurs(row.fields[:2], below)


def _doubt(row: Record, name: str) -> InputError:
    return InputError(
        f"{name}, line {row.line}: {row.fields[:4]} may be a header or an edge. Pass header=True or header=False."
    )
