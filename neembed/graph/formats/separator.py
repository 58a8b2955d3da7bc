"""Find what separates the fields of delimited text."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from neembed.errors import InputError
from neembed.graph.formats.lines import Block, Record, split_records
from neembed.graph.names import find_ends
from neembed.graph.options import SPACES
from neembed.graph.weights import looks_numeric

SAMPLE_RECORDS = 200
HEADER_DEPTH = 50  # records among which a header is looked for
_MARKS = ("\t", ";", "|", ",")


def sample_records(head: Block, sep: str) -> list[Record]:
    return list(islice(split_records(head, sep), SAMPLE_RECORDS))


def commonest(widths: Iterable[int]) -> int:
    """The most frequent width that an edge can have, and the earliest of those that tie."""
    counts = Counter(width for width in widths if width > 1)
    return counts.most_common(1)[0][0] if counts else 2


def find_separator(head: Block, name: str) -> str:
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
    marks = [sep for sep in marks if _is_even(samples[sep])] or marks
    if len(marks) == 2 and marks[1] == "," and _commas_are_inside_fields(samples[marks[0]]):
        marks.pop()
    if _is_even(samples[SPACES]):
        if marks == [","] and all(map(_has_only_decimal_commas, samples[SPACES])):
            return SPACES
        if marks == ["|"] and all(map(_has_bars_in_both_ids, samples[SPACES])):
            marks.append(SPACES)
    if len(marks) > 1:
        choices = " or ".join(f"sep={sep!r}" for sep in marks)
        raise InputError(f"{name}, line {head.line}: more than one character may separate the fields. Pass {choices}.")
    return marks[0]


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
