"""The error for a row of delimited text with too few or too many fields, with the likeliest way out."""

from neembed.base.errors import InputError
from neembed.graph.builder import counted
from neembed.graph.evidence.sample import advise_on_lists
from neembed.graph.names import is_total
from neembed.graph.records import Record
from neembed.io.graphs.header import Top


def misfit(record: Record, top: Top, sep: str, name: str) -> InputError:
    found = f"{counted(record.width, 'field')} ({sep.join(record.fields)[:80]!r})"
    return InputError(f"{name}, line {record.line}: found {found}, not {top.width}. {_way_out(record, top, sep)}")


def _way_out(record: Record, top: Top, sep: str) -> str:
    if record.width == 1 and all("::" in row.fields[0] for row in top.rows if row.fields and not row.is_marked):
        return "If '::' separates the fields, pass sep=':'. For users and items, as in MovieLens, add bipartite=True."
    if is_total(record.fields[0]):
        return "If it is a row of totals, remove it."
    if record.width == 1:
        way_out = "Give the edge its other end, start a comment with #, or name the separator with sep=."
    elif record.width > top.width and sep == ",":
        way_out = "Put quotes around names and numbers that hold a comma."
    else:
        way_out = "Mend the line, put quotes around names that hold the separator, or name that with sep=."
    header, rows = (top.header, top.rows) if top.header else (top.rows[0], top.rows[1:])
    if header.is_one_name_short(rows):
        return (
            f"Line {header.line} has one name too few. If the first column holds row names, as R writes them, pass "
            f"the positions of the ends, such as source=1, target=2. If the last column has no name, add one. {way_out}"
        )
    lists = advise_on_lists(row.fields for row in top.rows if not row.is_marked)
    return way_out if top.names else f"{way_out} If each line lists a node's neighbours, {lists}."
