"""Tell a row of column names from the titles above it and from an edge."""

import re
from itertools import pairwise

from neembed.base.errors import InputError
from neembed.graph.names import describes_edge, find_ends, find_twins, normal, sounds_like_header, words
from neembed.graph.options import SPACES, Options
from neembed.graph.weights import looks_numeric
from neembed.io.graphs.lines import Record
from neembed.io.graphs.separator import HEADER_DEPTH, commonest

_NO_VALUE = frozenset({"", "na", "null", "none"})  # as `normal` spells them
_TITLE_DEPTH = 5
_YEAR = re.compile(r"(19|20)\d\d")


def find_header(records: list[Record], sep: str, options: Options, name: str) -> int | None:
    width = commonest(row.width for row in records if not row.is_marked)
    candidates = [index for index, row in enumerate(records[:HEADER_DEPTH]) if row.width > 1 and not row.is_marked]
    for index in candidates:
        row, below = records[index], records[index + 1 :]
        if below and is_rule(below[0], sep):
            return index
        # With spaces between fields, a title such as "Flights from A to B" would pass.
        fits = sep != SPACES or not below or commonest(row.width for row in below) - row.width in (0, 1)
        if fits and is_named(row, options):
            above = [records[earlier] for earlier in candidates if earlier < index]
            if options.header or options.column_names or _is_header_below(above, row, below, name):
                return index
            break
    fitting = [
        index
        for index in candidates
        if records[index].width == width
        or (records[index].width > width and sep != SPACES)
        or lacks_row_names(records[index], records[index + 1 :], options)
    ]
    if not fitting:
        return None
    if later := _find_below_titles(records, fitting[: _TITLE_DEPTH + 1], options, name):
        return later
    row, below = records[fitting[0]], records[fitting[0] + 1 :]
    return fitting[0] if options.header or options.column_names or _is_header(row, below, sep, name) else None


def is_rule(row: Record, sep: str) -> bool:
    """The dashes below the header of a Markdown table, or of one that is typed."""
    dashes = r"(:?-+:?)?" if sep == "|" else r"(-{3,}|={3,})?"
    return row.width > 1 and all(re.fullmatch(dashes, cell) for cell in row.fields)


def is_named(row: Record, options: Options) -> bool:
    if options.column_names:
        return set(map(normal, options.column_names)) <= set(map(normal, row.fields))
    return find_ends(row.fields) is not None


def names_two_nodes(cells: list[str]) -> bool:
    """Whether a row has words for both ends of an edge, such as `user_id`, `item_id` or `Person A`, `Person B`."""
    twins = find_twins(cells)
    return all(map(sounds_like_header, cells[:2])) or (twins is not None and sounds_like_header(cells[twins[0]]))


def heads_numbers(row: Record, below: list[Record]) -> bool:
    """Whether a word stands above a column of numbers."""
    for position, cell in enumerate(row.fields):
        values = [other.fields[position] for other in below if other.width > position and not other.is_marked]
        values = [value for value in values if value and value != cell]
        is_word = normal(cell) not in _NO_VALUE and not looks_numeric(cell)
        if is_word and values and sum(map(looks_numeric, values)) >= 0.9 * len(values):
            return True
    return False


def lacks_row_names(header: Record, below: list[Record], options: Options) -> bool:
    """R writes no name above its row names."""
    if not is_one_name_short(header, below):
        return False
    if options.source and not isinstance(options.source, str):
        return True
    is_numbered = len(below) > 2 and all(row.fields[0] == str(number) for number, row in enumerate(below, 1))
    # Or the numbers may be sources, and the last name the absent one.
    return is_numbered and not looks_numeric(below[0].fields[1])


def is_one_name_short(header: Record, below: list[Record]) -> bool:
    if header.width < 2 or not below or any(map(looks_numeric, header.fields)):
        return False
    return all(len(row.fields) == len(header.fields) + 1 for row in below)


def stands_alone(row: Record, below: list[Record]) -> bool:
    return row.width > 1 and not any(map(looks_numeric, row.fields)) and not _recurs(row.fields[:2], below)


def _is_header_below(above: list[Record], row: Record, below: list[Record], name: str) -> bool:
    """Judge a row of usual names. It may be an edge all the same: `node1,node2`, or `u,v` in a graph of letters."""
    ends = [row.fields[end] for end in find_ends(row.fields) or ()]
    if heads_numbers(row, below) and not any(_is_like(earlier, below[0]) for earlier in above):
        return True
    is_letters = all(len(end) == 1 for end in ends)
    if any(map(looks_numeric, row.fields)):
        is_first = not any(_is_like(earlier, row) for earlier in above)
        return is_first and _has_numbers_for_names(row, ends, below, name)
    if row.width == 2 and _has_siblings(ends, below):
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


def _find_below_titles(records: list[Record], fitting: list[int], options: Options, name: str) -> int | None:
    """A header without a usual pair of names, below titles that have as many cells as an edge."""
    for count, index in enumerate(fitting):
        row, below, above = records[index], records[index + 1 :], [records[earlier] for earlier in fitting[:count]]
        cells = [cell for cell in row.fields if cell]
        if not below or any(map(looks_numeric, cells)) or _recurs(cells[:2], below) or _has_siblings(cells[:2], below):
            continue
        has_ends = names_two_nodes(cells) or _has_lone_twins(row, below)
        has_names = has_ends or any(map(describes_edge, _beside_ends(cells)))
        if not above:
            if has_names:
                return None
        elif heads_numbers(row, below) and not any(_is_like(title, below[0]) for title in above):
            if has_names or all(map(looks_numeric, below[0].fields[:2])):
                return index
        elif has_ends and not any(_recurs(title.fields[:2], [*above, *below]) for title in above):
            # `parent,child` may be an edge in a graph of words, but `user_id,item_id` is not.
            if options.header or row.line > above[-1].line + 1 or all(len(words(cell)) > 1 for cell in cells[:2]):
                return index
            raise _doubt(row, name)
    return None


def _is_header(row: Record, below: list[Record], sep: str, name: str) -> bool:
    """Judge a first row that has no usual pair of names."""
    cells = [cell for cell in row.fields if cell]
    ends = cells[:2]
    if cells == [str(position) for position in range(len(cells))]:  # pandas' names for columns that have none
        return _is_index(row, below) or _heads_words(row, below)
    if any(map(looks_numeric, ends)):
        return False
    recurs = _recurs(ends, below)
    if heads_numbers(row, below) and not recurs:
        return True
    if any(map(looks_numeric, cells)):
        return _has_numbers_for_names(row, ends, below, name)
    if _is_index(row, below) or any(
        describes_edge(cell) and not _recurs([cell], below) for cell in _beside_ends(cells)
    ):
        return True
    if recurs or _has_siblings(ends, below):
        return False
    if names_two_nodes(cells) or _has_lone_twins(row, below):
        return True
    coded = len(below) >= 10 and all(re.search(r"\d", field) for other in below for field in other.fields[:2])
    # Two words above an empty row may be a title.
    is_set_off = sep == SPACES and len(below) > 2 and row.line + 1 < below[0].line == below[2].line - 2
    stands_out = (coded or is_set_off) and not re.search(r"\d", "".join(ends))
    if stands_out or (len(below) > 2 and any(map(sounds_like_header, ends))):
        raise _doubt(row, name)
    return False


def _has_numbers_for_names(row: Record, ends: list[str], below: list[Record], name: str) -> bool:
    """A row with a number in it is an edge, such as `time,money,0.5`, unless it is like `source,target,2020`."""
    numbers = {position: cell for position, cell in enumerate(row.fields) if looks_numeric(cell)}
    if not below or not all(map(str.isdecimal, numbers.values())) or _recurs(ends, below) or _has_siblings(ends, below):
        return False
    are_years = all(map(_YEAR.fullmatch, numbers.values()))
    is_usual = find_ends(ends) is not None or any(describes_edge(c) and not _recurs([c], below) for c in row.fields[2:])
    if are_years and (is_usual or names_two_nodes(ends)):
        return True
    values = [value for other in below for position, value in enumerate(other.fields) if position in numbers]
    alike = [value for value in values if re.fullmatch(r"\d{3,4}", value)]
    stands_out = are_years and 2 * len(alike) < len(values) and not any(map(_YEAR.fullmatch, alike))
    if stands_out or (is_usual and len(ends[0]) > 1):
        raise _doubt(row, name)
    return False


def _has_lone_twins(row: Record, below: list[Record]) -> bool:
    """`Ship A`, `Ship B` are no ids if those below have no such tags. In capitals they may be genes, as BRCA1 is."""
    twins = find_twins(row.fields)
    if twins is None or re.fullmatch(r"[A-Z\d]+", row.fields[twins[0]]):
        return False
    styles = [_tag_style(other.fields[at]) for other in below for at in twins if at < other.width]
    return 10 * styles.count(_tag_style(row.fields[twins[0]]) or "") < len(styles)


def _tag_style(cell: str) -> str | None:
    """`_a` for `ship_b`, and `1` for `Mapk8`."""
    parts = words(cell)
    if len(parts) < 2 or len(parts[-1]) > 1:
        return None
    return ("" if cell[-2].isalnum() else cell[-2]) + ("1" if cell[-1].isdigit() else "a")


def _heads_words(row: Record, below: list[Record]) -> bool:
    """Whether the row stands above whole columns of words. One word alone may be a name among integers."""
    columns = zip(*(other.fields for other in below if other.width >= row.width), strict=False)
    return sum(len(column) for column in columns if all(column) and not any(map(looks_numeric, column))) > 1


def _beside_ends(cells: list[str]) -> list[str]:
    """The cells that may name a weight or a time. The second may be a triple's relation."""
    return [cells[0], *cells[2:]] if len(cells) > 2 else []


def _is_like(one: Record, other: Record) -> bool:
    return list(map(looks_numeric, one.fields)) == list(map(looks_numeric, other.fields))


def _is_index(row: Record, below: list[Record]) -> bool:
    """pandas and R leave the cell above the names of the rows empty."""
    is_filled_below = bool(below) and all(other.fields[:1] != [""] for other in below)
    return row.width > 2 and not row.fields[0] and is_filled_below


def _recurs(cells: list[str], below: list[Record]) -> bool:
    """Whether a cell comes again, other than in a second copy of the same header."""
    return any(cell in row.fields for row in below if row.fields[:2] != cells for cell in cells)


def _has_siblings(cells: list[str], below: list[Record]) -> bool:
    """Whether `user1` is one of a family with `user7`."""
    stems = {tuple(words(cell)[:-1]) for cell in cells if words(cell)[-1:] != ["id"]} - {()}
    others = [field for row in below if row.fields[:2] != cells for field in row.fields[:2]]
    return 4 * sum(tuple(words(field)[:-1]) in stems for field in others) > len(others)


def _doubt(row: Record, name: str) -> InputError:
    return InputError(
        f"{name}, line {row.line}: {row.fields[:4]} may be a header or an edge. Pass header=True or header=False."
    )
