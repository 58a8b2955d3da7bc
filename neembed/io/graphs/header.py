"""Find the header of delimited text, if it has one, and the line where its edges start."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from neembed.graph.builder import Builder
from neembed.graph.evidence import clues
from neembed.graph.evidence.clue import Finding, first_finding
from neembed.graph.evidence.top_row import MAX_TITLES, TopRow
from neembed.graph.names import WEIGHTS, find_ends, find_twins, is_time, names_two_nodes, normal, words
from neembed.graph.options import SPACES, Options
from neembed.graph.records import Record, commonest
from neembed.graph.types import find_types
from neembed.graph.weights import looks_numeric
from neembed.io.graphs.lines import TextBlock, split_records
from neembed.io.graphs.separator import HEADER_DEPTH

# A comment that calls the third of three columns one of these takes away the weight that it is without a header.
_NO_STRENGTHS = frozenset("category class id kind label layer predicate relation sign t type".split())  # noqa: SIM905
_LISTED_NAMES = re.compile(r"[#% ]+(?:columns|fields|format|header)\s*:\s*(.+)", re.IGNORECASE)


class Top(NamedTuple):
    names: list[str] | None
    width: int
    rows: list[Record]  # the first edges
    header: Record | None = None
    remarks: tuple[str, ...] = ()

    def column(self, at: int) -> list[str]:
        rows = (row for row in self.rows if row.fields and not (row.is_marked and row.width != self.width))
        return [row.fields[at] if at < len(row.fields) else "" for row in rows]


def find_top(builder: Builder, records: list[Record], comment: str | None, sep: str, name: str) -> Top:
    """`records` are the first below the leading comments, of which `comment` is the last."""
    options = builder.options
    if options.header is not False:
        finding = _find_header(records, sep, options, name)
        row = finding.seen if finding and (finding.verdict or options.header or options.column_names) else None
        is_sure = row and (row.has_given_names or row.has_usual_pair or row.heads_numbers)
        if not is_sure and (commented := _below_comment(records, comment, sep, options)):
            builder.explain("header", "the last comment")
            return commented
        if finding and options.header is None:
            if row:
                builder.decide(None, clues.TITLES, finding.accepted().seen)
            builder.note("header", finding, f"line {row.record.line}" if row else "none")
        if row:
            return _below_header(records, row, sep, options)
    titles = _count_titles(records, sep)
    rows = records[titles:]
    while rows and rows[0].is_marked:
        rows = rows[1:]
    usual = commonest(len(row.fields) for row in rows if not row.is_marked)
    width = max([2, *(row.width for row in rows if len(row.fields) == usual)])
    remarks = _title_remarks(records[:titles])
    if options.header is None and rows and _is_words_alone(TopRow(rows, 0, sep, options, name)):
        remarks += (f"Found no header, so line {rows[0].line} is an edge: {rows[0].fields[:2]}. See header=.",)
    if comment and re.match(r"[#%]\w", comment) and len(_fields(comment, sep)) == width:
        remarks += (f"Took {comment[:60]!r} for a comment. If it is an edge, put a header above it.",)
        if any(_fields(comment, sep)[1] in row.fields[:2] for row in rows):
            builder.warn(f"{name}: {remarks[-1]} If not, put a space after {comment[0]}.")
    return Top(None, width, rows, remarks=remarks)


def _find_header(records: list[Record], sep: str, options: Options, name: str) -> Finding | None:
    """The finding on the likeliest header or, if there is none, on the first row that may be an edge."""
    findings, room = [], MAX_TITLES + 1
    for index, record in enumerate(records[:HEADER_DEPTH]):
        is_named = find_ends(record.fields) or options.are_named_in(record.fields)
        if record.fields and not record.is_marked and (room > 0 or is_named):
            row = TopRow(records, index, sep, options, name)
            findings.append(first_finding(clues.HEADER, row))
            room = 0 if findings[-1].verdict and row.has_names else room - row.fits
            if is_named and row.fits:
                break  # any such row further down is an edge, or a second copy

    def strength(finding: Finding) -> tuple[int, int]:
        """Of two rows of plain words above numbers, the upper is a title."""
        row = finding.seen
        return clues.HEADER.index(finding.clue), row.index if row.has_names else 2 * HEADER_DEPTH - row.index

    first = next((finding for finding in findings if finding.seen.fits), None)
    return min((finding for finding in findings if finding.verdict), key=strength, default=first)


def _is_words_alone(row: TopRow) -> bool:
    return row.width > 1 and not row.numbers and bool(row.below) and not row.recurs


def _below_header(records: list[Record], row: TopRow, sep: str, options: Options) -> Top:
    header, rows = row.record, row.below[row.is_underlined :]
    width = commonest(other.width for other in rows)
    remarks = _title_remarks([other for other in records[: row.index] if not other.is_marked])
    if row.may_be_counts and not (row.numbers_columns and row.width == width) and not options.column_names:
        return Top(None, width, rows, remarks=remarks)  # counts name nothing
    names = header.fields[: max(header.width, width)]
    if header.lacks_row_names(rows, options.source):
        names = ["", *names]
    return Top(names, len(names), rows, header, remarks)


def _below_comment(records: list[Record], comment: str | None, sep: str, options: Options) -> Top | None:
    """The last comment above the edges may name their columns."""
    above = list(takewhile(lambda row: row.is_marked or (row.width == 1 and not looks_numeric(row.fields[0])), records))
    if above and above[-1].is_marked:
        comment = sep.join(above[-1].fields)
    else:
        above = []
    rows = records[len(above) :]
    names = None if comment is None else _commented_names(comment, rows, sep, options)
    if names is None:
        return None
    return Top(names, len(names), rows, remarks=_title_remarks([row for row in above if not row.is_marked]))


def _commented_names(comment: str, records: list[Record], sep: str, options: Options) -> list[str] | None:
    """The names in a comment such as `# source,target,label`, where they tell more than positions."""
    width = commonest(row.width for row in records)
    readings = [_fields(comment.lstrip("#% "), sep)]
    if sep != SPACES or _counts_rows(records):
        readings.append(_fields(comment, sep))  # "#" may head a column of row numbers
    if listed := _LISTED_NAMES.fullmatch(comment):
        readings = [re.split(r"[\s,;|]+", listed[1])]
    for names in readings:
        if len(names) == width or (sep != SPACES and len(names) == commonest(len(row.fields) for row in records)):
            if options.header or options.are_named_in(names) or (options.types and find_types(names, options.types)):
                return names
            if _tells_more(names[:width], records):
                return names
    return None


def _counts_rows(records: list[Record]) -> bool:
    numbers = [int(row.fields[0][:18]) if "".join(row.fields[:1]).isdecimal() else -1 for row in records]
    return all(0 <= one == other - 1 for one, other in pairwise(numbers))


def _tells_more(names: list[str], rows: list[Record]) -> bool:
    if ends := find_ends(names):
        if ends != (0, 1) or len(names) > 3:
            return True
    elif len(names) > 2 and not names[0] and all(names[1:]):  # a column of row numbers, headed "#"
        return not any(map(looks_numeric, names))
    elif not (names_two_nodes(names) or find_twins(names)):
        return False
    if len(names) == 2 or any(map(looks_numeric, names)):
        return False
    if len(names) > 3 or 2 in (find_twins(names) or ()) or normal(names[2]) in WEIGHTS:
        return True
    are_flags = {field for row in rows for field in row.fields[2:3]} == {"0", "1"}
    return are_flags or is_time(names[2]) or not _NO_STRENGTHS.isdisjoint(words(names[2]))


def _fields(line: str, sep: str) -> list[str]:
    return next((record.fields for record in split_records(TextBlock(line + "\n", 0), sep)), [])


def _count_titles(records: list[Record], sep: str) -> int:
    """Without a header, only an empty row below them tells titles from edges that lack an end."""
    count, usual = 0, commonest(row.width for row in reversed(records))
    for index, (row, following) in enumerate(pairwise(records)):
        is_phrase = row.width == 1 or (sep == SPACES and 0 < row.width != usual)
        if not row.is_marked and (not is_phrase or looks_numeric(row.fields[0])):
            break
        if following.line > row.line + 1:
            count = index + 1
    return count


def _title_remarks(titles: list[Record]) -> tuple[str, ...]:
    if not titles:
        return ()
    lines = f"line {titles[0].line}" if len(titles) == 1 else f"lines {titles[0].line} to {titles[-1].line}"
    return (f"Skipped {lines} as a title.",)
