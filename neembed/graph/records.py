"""A row of delimited text."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from neembed.graph.weights import looks_numeric

COMMENT_MARKS = ("#", "%")


class Record(NamedTuple):
    line: int
    fields: list[str]  # stripped, unless they span lines; empty if the record's quotes are amiss
    unclosed: bool = False  # a quote is still open at the end of the block

    @property
    def width(self) -> int:
        """The number of fields up to the last that holds something."""
        width = len(self.fields)
        while width and not self.fields[width - 1]:
            width -= 1
        return width

    @property
    def is_marked(self) -> bool:
        return bool(self.fields) and self.fields[0].startswith(COMMENT_MARKS)

    def is_rule(self, sep: str) -> bool:
        """The dashes below the header of a Markdown table, or of one that is typed."""
        dashes = r"(:?-+:?)?" if sep == "|" else r"(-{3,}|={3,})?"
        return self.width > 1 and all(re.fullmatch(dashes, cell) for cell in self.fields)

    def is_one_name_short(self, below: list["Record"]) -> bool:
        if self.width < 2 or not below or any(map(looks_numeric, self.fields)):
            return False
        return all(len(row.fields) == len(self.fields) + 1 for row in below)

    def lacks_row_names(self, below: list["Record"], source: str | int | None) -> bool:
        """R writes no name above its row names."""
        if not self.is_one_name_short(below):
            return False
        firsts = [row.fields[0] for row in below]
        if (source and not isinstance(source, str)) or (len(below) > 2 and firsts == self.fields[: len(below)]):
            return True
        if self.width > 2 and len(set(firsts)) == len(firsts) and {*below[0].fields[1:]} <= {"0", "1"}:
            return True  # of a matrix
        is_numbered = len(below) > 2 and firsts == [str(number + 1) for number in range(len(below))]
        # Or the numbers may be sources, and the last name the absent one.
        return is_numbered and not looks_numeric(below[0].fields[1])


def commonest(widths: Iterable[int]) -> int:
    """The most frequent width that an edge can have, and the earliest of those that tie."""
    counts = Counter(width for width in widths if width > 1)
    return counts.most_common(1)[0][0] if counts else 2
