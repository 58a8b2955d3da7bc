"""Find what separates the fields of delimited text."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise

from neembed.base.errors import InputError
from neembed.graph.heading import SAMPLE_ROWS
from neembed.graph.names import find_ends
from neembed.graph.options import SPACES
from neembed.graph.records import Record, commonest
from neembed.graph.weights import looks_numeric
from neembed.io.graphs.lines import TextBlock, split_records

HEADER_DEPTH = 50  # records among which a header is looked for
_MARKS = ("\t", ";", "|", ",")
_NODE_AND_LIST = re.compile(r"\d+ \d+(,\d+)*")
_OPEN_BRACKET = re.compile(r"[(\[{][^()\[\]{}]*$")


def sample_records(head: TextBlock, sep: str) -> list[Record]:
    return list(islice(split_records(head, sep), SAMPLE_ROWS))


def find_separator(head: TextBlock, name: str) -> str:
    samples = {sep: [row for row in sample_records(head, sep) if not row.is_marked] for sep in (*_MARKS, SPACES)}
    for sep in _MARKS:
        if any(_is_header(row, sep) for row in samples[sep][:HEADER_DEPTH]):
            return sep
    reach = {sep: _share(len(row.fields) > 1 for row in samples[sep]) for sep in _MARKS}
    marks = [sep for sep in _MARKS if reach[sep] >= max(0.5, 0.9 * max(reach.values()))]
    if not marks:
        return SPACES
    if marks[0] == "\t" or reach["\t"] >= 0.5:
        return SPACES if _tabs_are_spaces(samples["\t"], samples[SPACES]) else "\t"
    marks = [sep for sep in marks if not cuts_brackets(samples[sep])]
    if not marks:
        if cuts_brackets(samples[SPACES]) or _share(row.width > 1 for row in samples[SPACES]) < 0.5:
            raise brackets_are_cut(name, head.line)
        return SPACES
    marks = [sep for sep in marks if _is_even(samples[sep])] or marks
    if len(marks) == 2 and marks[1] == "," and _commas_are_inside_fields(samples[marks[0]]):
        marks.pop()
    if _is_even(samples[SPACES]):
        if marks == [","] and all(map(_has_only_decimal_commas, samples[SPACES])):
            return SPACES
        if all(row.width == 2 and _NODE_AND_LIST.fullmatch(" ".join(row.fields)) for row in samples[SPACES]):
            return SPACES
        if marks == ["|"] and all(map(_has_bars_in_both_ids, samples[SPACES])):
            marks.append(SPACES)
        elif len(marks) == 1 and all(_has_mark_only_in_a_label(row, marks[0]) for row in samples[SPACES]):
            marks.append(SPACES)  # or it is `The Big Sleep,Bogart`
            marks = [sep for sep in marks if _shows_edges(samples[sep])] or marks
    if len(marks) > 1:
        choices = " or ".join(f"sep={sep!r}" for sep in marks)
        raise InputError(f"{name}, line {head.line}: more than one character may separate the fields. Pass {choices}.")
    return marks[0]


def cuts_brackets(rows: list[Record]) -> bool:
    """Whether most rows were split inside a pair of brackets, as `(0,1) (1,0)` is at its commas."""
    return _share(any(map(_OPEN_BRACKET.search, row.fields[:2])) for row in rows) > 0.5


def brackets_are_cut(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: brackets enclose the separator. If they are part of an id, put quotes around it or "
        "tabs between the fields. If not, remove them. To split inside them all the same, pass sep=."
    )


def _is_header(row: Record, sep: str) -> bool:
    ends = find_ends(row.fields)
    return ends is not None and not any(other in row.fields[end] for end in ends for other in _MARKS if other != sep)


def _share(truths: Iterable[bool]) -> float:
    listed = list(truths)
    return sum(listed) / max(len(listed), 1)


def _is_even(rows: list[Record]) -> bool:
    width = commonest(len(row.fields) for row in rows)
    return _share(len(row.fields) == width for row in rows) >= 0.9


def _tabs_are_spaces(by_tabs: list[Record], by_spaces: list[Record]) -> bool:
    """True where tabs line up the columns, or mix with spaces between numbers."""
    if len({len(row.fields) for row in by_spaces}) != 1 or all(map(_same_fields, by_tabs, by_spaces)):
        return False
    if len({row.width for row in by_tabs}) == 1 and any(row.width > len(by_spaces[0].fields) for row in by_tabs):
        return False  # a column that is blank throughout
    is_lined_up = all(" " not in field for row in by_tabs for field in row.fields)
    return is_lined_up or all(looks_numeric(field) for row in by_spaces[1:] or by_spaces for field in row.fields)


def _same_fields(one: Record, other: Record) -> bool:
    return one.fields[: one.width] == other.fields


def _commas_are_inside_fields(rows: list[Record]) -> bool:
    """As in `0,5` and `Smith, Ann`."""
    return all(looks_numeric(field) or not re.search(r",(?! )", field) for row in rows for field in row.fields)


def _has_only_decimal_commas(row: Record) -> bool:
    ends, rest = row.fields[:2], row.fields[2:]
    return bool(rest) and "," not in "".join(ends) and all(looks_numeric(field) for field in rest if "," in field)


def _has_bars_in_both_ids(row: Record) -> bool:
    """As in UniProt's `sp|P04637|P53_HUMAN`."""
    return len(row.fields) > 1 and row.fields[0].strip("|").count("|") == row.fields[1].strip("|").count("|") > 0


def _has_mark_only_in_a_label(row: Record, mark: str) -> bool:
    """As in `ann bob x,y`: two ids, and then one word with the mark inside it."""
    labels = [field for field in row.fields[2:] if not looks_numeric(field)]
    is_inside = all(label == label.strip(mark) for label in labels)
    return mark not in "".join(row.fields[:2]) and len(labels) < 2 and is_inside


def _shows_edges(rows: list[Record]) -> bool:
    """Whether the first two columns have usual names or hold integers, or two columns side by side share an id."""
    if find_ends(rows[0].fields) or all(field.isdecimal() for row in rows for field in row.fields[:2]):
        return True
    columns = [set(column) for column in zip(*(row.fields for row in rows), strict=False)]
    return any(one & other for one, other in pairwise(columns))
