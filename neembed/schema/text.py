"""The separator and the header of delimited text, from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from neembed.base.errors import InputError, advice
from neembed.base.options import SPACES
from neembed.schema import names
from neembed.schema.sample import Column, looks_numeric

_MARKS = ("\t", "::", ";", "|", ",")
_MAX_TITLES = 5  # that are as wide as the table


class Row(NamedTuple):
    line: int
    cells: list[str]
    width: int  # up to the last cell that holds something
    is_marked: bool  # as a comment is
    is_spaced: bool  # so a title splits into cells too


class Top(NamedTuple):
    names: list[str] | None
    width: int
    line: int  # where the rows start
    header: Row | None = None
    doubt: str = ""  # the refusal, if all the rows show that the first is not one of them


def find_separator(split: Callable[[str], list[Row]], place: str) -> str:
    """split(sep) gives the first rows."""
    rows = {sep: [row.cells for row in split(sep) if not row.is_marked] or [[""]] for sep in (*_MARKS, SPACES)}
    for sep in _MARKS:
        if any(len(row) > 1 and names.find_ends(row) for row in rows[sep][:50]):
            return sep
    spaced = rows[SPACES]
    is_spaced = len({*map(len, spaced)}) == 1 and len(spaced[0]) > 1
    marks = [sep for sep in _MARKS if fmean(len(row) > 1 for row in rows[sep]) >= 0.5 and not cuts_brackets(rows[sep])]
    if "\t" in marks:  # unless they only line up the columns
        has_phrases = any(" " in cell for row in rows["\t"] for cell in row if not cell[0:1].isdigit())
        return SPACES if is_spaced and not has_phrases and rows["\t"] != spaced else "\t"
    evenness = {sep: [*map(len, rows[sep])].count(_commonest(map(len, rows[sep]))) for sep in marks}
    marks = [sep for sep in marks if evenness[sep] == max(evenness.values())]
    if marks[1:] == [","] and all(looks_numeric(it) or ", " in it for row in rows[marks[0]] for it in row if "," in it):
        marks.pop()  # as in `0,5` or `Smith, Ann`
    if is_spaced and len(marks) == 1 and not any(it != it.strip(marks[0]) for row in spaced for it in row):
        if all(looks_numeric(cell) for row in spaced for cell in row if marks[0] in cell):
            return SPACES
        marks += [SPACES] * all(row[0].count(marks[0]) == row[1].count(marks[0]) for row in spaced)
    if len(marks) > 1 or (not marks and cuts_brackets(spaced)):
        choices = " or ".join(f"sep={sep!r}" for sep in marks) or "sep=, or take out the brackets around it"
        raise InputError(f"{place}: it does not show what separates the fields. Pass {choices}.")
    return marks[0] if marks else SPACES if fmean(len(row) > 1 for row in spaced) > 0.5 else ","


def cuts_brackets(rows: list[list[str]]) -> bool:
    """Whether most rows were split inside a pair of brackets, as `(0,1) (1,0)` is at its commas."""
    return 2 * sum(any(re.search(r"[(\[{][^()\[\]{}]*$", cell) for cell in row[:2]) for row in rows) > len(rows)


def find_top(
    rows: list[Row], place: str, header: bool | None, given: Sequence[object], nodes: Container[str], are_triples: bool
) -> Top:
    """`rows` may start with comments. `given` are the caller's columns and types, and `nodes` the ids that it knows."""
    body = [row for row in rows if not row.is_marked or row.cells[0] in nodes]
    width, filled = _commonest(len(row.cells) for row in body), _commonest(row.width for row in body)
    wide = [row for row in body if len(row.cells) == width and 2 * row.width > filled] or body
    first, later = wide[0], wide[1:]
    if header is not False:
        if found := _find_header(body, wide, given, nodes, place if header is None else None, are_triples):
            return _below(found, body, width, given)
        comment = [row for row in rows if row.line < first.line and row.is_marked][-1:]
        if comment and len(cells := _commented_names(comment[0], width)) == width and _are_names(cells, [], given):
            return Top(cells, width, first.line)
    # Only an empty row below them tells titles from rows that lack a cell. A line of counts may have any width.
    has_titles = first is not body[0] and not body[0].cells[0].isdecimal()
    start = first if has_titles and (header or first.line > body[body.index(first) - 1].line + 1) else body[0]
    if header:
        return _below(start, body, width, given)
    tags = [it for it in rows if it.line < start.line and it.width == width and re.match(r"#\w", it.cells[0])]
    if tags and not looks_numeric(first.cells[0]):  # a hashtag may be an id
        start = tags[0]
    cells = start.cells[: start.width]
    is_counts = 0 < len(cells) < 5 and all(map(str.isdecimal, cells))
    if header is False or any(cell in nodes for cell in cells):
        return Top(None, width, start.line)
    if is_counts and cells == list(map(str, range(width))) and later:  # as pandas names columns
        if any(not any(looks_numeric(row.cells[at]) for row in later) for at in (0, 1)) and len(later) > 1:
            return _below(start, body, width, given)
        if not (start.is_spaced or (width == 2 and later[0].cells[0] in ("0", "1"))):  # as a list in order starts
            raise _either(start, place)
    if start.is_marked or (cells[0].isdecimal() and start is not first and len(later) > 1 and body[1:] == wide):
        raise _either(start, place)
    is_doubtful = is_counts or (len(later) > 1 and not _is_code(cells[0], later))
    return Top(None, width, start.line, doubt=str(_either(start, place)) * is_doubtful)


def _find_header(
    body: list[Row],
    wide: list[Row],
    given: Sequence[object],
    nodes: Container[str],
    place: str | None,
    are_triples: bool,
) -> Row | None:
    """The first row of usual names, or the last of words above numbers or nodes. With `place`, a doubt is refused."""
    top, below = [row for row in body if row.line <= wide[: _MAX_TITLES + 1][-1].line], wide[len(wide) // 2 :]
    columns = [Column(cells) for cells in zip(*(row.cells for row in below), strict=False)]
    values = [at for at, it in enumerate(columns) if it.is_numeric or it.is_dates or any(c in nodes for c in it.cells)]
    values = [at for at in values if at == 1 or not are_triples]  # one triple's tail is a word, and the next's a year

    def is_above_values(row: Row) -> bool:
        words = Column([row.cells[at] for at in values if at < row.width])
        has_values = words.is_dates or any(looks_numeric(it) or it in nodes for it in words.cells)
        return bool(words.values) and not has_values

    for row, following in zip(top, [*body[1:], None], strict=False):
        others = [other for other in body if other.cells != row.cells]
        is_wide = row.width > 1 and (len(row.cells) - len(wide[0].cells) in (-1, 0) or not row.is_spaced)
        if is_wide and (_is_rule(following) or _are_names(row.cells, others, given)):
            # `parent,child` may be an edge in a graph of words, and then so are the rows just above it.
            is_crowded = any(it.line == row.line - 1 and not any(map(looks_numeric, it.cells)) for it in wide)
            recurs = any(it in nodes or any(it in other.cells for other in others) for it in row.cells[:2] if it)
            is_plain = all(cell.isalpha() for cell in row.cells[:2]) and row.cells[0].lower() != "source"
            if place and is_plain and (is_crowded or recurs) and not (given or is_above_values(row)):
                raise _either(row, place)
            return row
    candidates = [row for row in top[: len(body) - 1] if row in wide or row.width == len(columns) - 1 > 1]
    words = list(takewhile(is_above_values, candidates))
    is_data = words and nodes and any(it in row.cells for row in below for it in words[-1].cells if it)
    return words[-1] if words and not is_data else None


def _below(header: Row, body: list[Row], width: int, given: Sequence[object]) -> Top:
    rows, cells = [row for row in body if row.line > header.line], header.cells[: header.width]
    line = 1 + (rows.pop(0).line if rows and _is_rule(rows[0]) else header.line + "".join(cells).count("\n"))
    if all(map(str.isdecimal, cells)):  # counts, or pandas' numbers for columns
        return Top(None, width, line, header)
    if rows and all(row.width == len(header.cells) + 1 for row in rows):  # R writes no name above its row names
        firsts = [row.cells[0] for row in rows]
        has_words = not looks_numeric(rows[0].cells[1 if len(cells) > 2 else -1])
        is_numbered = has_words and firsts == [str(at + 1) for at in range(len(rows))]
        cells = ["", *cells] if is_numbered or firsts == cells[: len(rows)] or 1 in given else cells
    fits = rows and _commonest(row.width for row in rows) <= max(len(cells), len(header.cells))
    return Top(cells + [""] * (width - len(cells) if fits else 0), max(len(cells), width if fits else 0), line, header)


def _are_names(row: list[str], others: list[Row], given: Sequence[object]) -> bool:
    cells, named = [cell for cell in row if cell], {names.type_key(it) for it in given if isinstance(it, str)}
    numbers = [cell for cell in cells if looks_numeric(cell)]
    if named and named <= {*map(names.type_key, cells)}:
        return True
    if not row[0] and all(other.cells[0] for other in others if other.width > 1):  # as above pandas' index
        return len(set(cells)) == len(cells) > 1 or cells == ["0"]
    are_years = all(re.fullmatch(r"(19|20)\d\d", it) for it in numbers)
    if len(numbers) == len(cells) - 1 > 2 and cells[1:] == sorted(set(numbers), key=lambda it: (len(it), it)):
        return are_years or names.is_for_nodes(cells[0])  # a matrix
    if not are_years or any(_is_code(cell, others) for cell in cells[:2]):
        return False
    has_twins = any(not cells[at][-2:].isalnum() for pair in names.find_twins(cells) for at in pair)
    has_weight = any(names.normal(cell) in names.WEIGHTS for cell in cells[2:])
    has_nodes = sum(map(names.is_for_nodes, cells)) > 1 or names.normal(cells[0]) == "id"
    return has_twins or has_weight or has_nodes or bool(names.find_ends(cells) or names.find_triple(cells))


def _is_rule(row: Row | None) -> bool:
    """The dashes below the header of a Markdown table, or of one that is typed."""
    return row is not None and all(re.fullmatch(r":?-{2,}:?|:-|-:|={3,}", it) for it in [*filter(None, row.cells)][:2])


def _is_code(cell: str, others: list[Row]) -> bool:
    """True of `C41D11`, and of `user_1` or `Team A` near `user_7` or `Team C`."""
    stem = re.sub(r"\d+$|(?<=[ _])[A-Za-z]$", "", cell)
    has_sibling = any(it.startswith(stem) and it != cell for row in others[:20] for it in row.cells[:2])
    return len(re.findall(r"\d", cell)) > 1 or looks_numeric(cell) or (stem != cell and has_sibling)


def _commented_names(comment: Row, width: int) -> list[str]:
    """Those in a comment such as `# source,target,label`, `#,from,to` or `# columns: time, from, to`."""
    if listed := re.fullmatch(r"(?i)[#% ]+(?:columns|fields|format|header)\s*:\s*(.+)", " ".join(comment.cells)):
        return re.split(r"[\s,;|]+", listed[1])
    cells = [comment.cells[0].lstrip("#% "), *comment.cells[1:]]
    return cells[1:] if not cells[0] and (comment.is_spaced or len(cells) > width) else cells


def _either(row: Row, place: str) -> InputError:
    readings = ("If it names the columns or counts the rows", {"header": True}), ("If it is data", {"header": False})
    comment = " If it is a comment, put a space after the #." * row.is_marked
    return InputError(f"{place}, line {row.line}: {row.cells[:4]} may be a header. {advice(*readings)}{comment}")


def _commonest(widths: Iterable[int]) -> int:
    """Of those above 1, and the last of any that tie, since titles come first."""
    return max(reversed(counts := Counter(it for it in widths if it > 1)), key=counts.__getitem__, default=1)
