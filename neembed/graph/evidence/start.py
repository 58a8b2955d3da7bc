"""What the start of a text file shows of its format."""

import re
from dataclasses import dataclass
from functools import cached_property

from neembed.graph.names import find_ends
from neembed.graph.weights import looks_numeric

GML_START = re.compile(r"^[^\S\n]*graph\s*\[|(?<=\")\s+graph\s*\[", re.MULTILINE)
METIS_COUNTS = re.compile(r"\d{1,18} \d{1,18}( [01]{1,3}( \d{1,3})?)?")

_LONG = 4000  # characters of a start that may be less than the file
_METIS_SUFFIXES = (".graph", ".metis")
_SUFFIXES = {".adj": "adjlist", **{f".{name}": name for name in ("adjlist", "gexf", "gml", "graphml", "mtx")}}


@dataclass
class Start:
    place: str
    text: str
    suffix: str
    has_columns: bool  # the caller has named some
    first_rows = ()

    def matches(self, pattern: str) -> bool:
        return re.match(pattern, self.text, re.IGNORECASE) is not None

    @property
    def is_all_comments(self) -> bool:
        """Then the format shows itself further down. The last line may be cut."""
        return self.matches(r"([%#][^\n]*+\s*+)++[^\n]*+\Z")

    @property
    def is_gml(self) -> bool:
        return GML_START.search(self.text) is not None and re.search(r"\b(node|edge)\s*\[", self.text) is not None

    @property
    def format_of_suffix(self) -> str | None:
        if self.suffix != ".sif" or self.has_columns:
            return _SUFFIXES.get(self.suffix)
        # Tables with a header, and plain lists of edges, are given this suffix too.
        rows = (line.split("\t" if "\t" in self.text else None) for line in self.text.split("\n"))
        row = next((row for row in rows if len(row) > 1 and not row[0].startswith("#")), [])
        is_table = len(row) < 3 or find_ends(row) or "INTERACTION_TYPE" in row
        return None if is_table or (looks_numeric(row[2]) and not looks_numeric(row[0])) else "sif"

    @cached_property
    def _rows(self) -> list[list[str]]:
        rows = [line.split() for line in self.text.split("\n") if not line.startswith("%")]
        return rows[:-1] if len(self.text) > _LONG else rows

    @cached_property
    def may_be_metis(self) -> bool:
        """Line i lists j where line j lists i. Lists of one length pass for a table, so their counts must hold too."""
        counts, *rows = self._rows or [[]]
        if self.has_columns or not METIS_COUNTS.fullmatch(" ".join(counts)):
            return False
        size, declared, (skipped, step) = int(counts[0]), int(counts[1]), metis_layout(counts)
        lists = {str(node): set(row[skipped::step]) for node, row in enumerate(rows, 1)}
        agree = [node in lists[other] for node, others in lists.items() for other in others if lists.get(other)]
        if any(rows[size:]) or not all(agree):
            return False
        if len({len(row) for row in rows if row}) > 1:
            return len(agree) > 1 or self.suffix in _METIS_SUFFIXES
        arcs = sum(map(len, lists.values()))
        is_cut = len(self.text) > _LONG and len(rows) < size
        return bool(agree) and (arcs <= 2 * declared if is_cut else arcs == len(agree) == 2 * declared)

    @property
    def is_metis(self) -> bool:
        return self.may_be_metis and (self.suffix in _METIS_SUFFIXES or len({*map(len, self._rows)} - {0}) > 1)


def metis_layout(counts: list[str]) -> tuple[int, int]:
    """How many numbers on a line describe its node, and how many each neighbour."""
    has_size, has_weights, has_edge_weights = map(int, "".join(counts[2:3]).zfill(3))
    return has_size + has_weights * int("".join(counts[3:4]) or 1), 1 + has_edge_weights
