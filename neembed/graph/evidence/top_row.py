"""What one of the first rows of delimited text shows of being a header."""

import re
from functools import cached_property

from neembed.graph.heading import SAMPLE_ROWS
from neembed.graph.names import (
    describes_edge,
    find_ends,
    find_twins,
    names_a_kind,
    names_two_nodes,
    normal,
    sounds_like_header,
    words,
)
from neembed.graph.options import SPACES, Options
from neembed.graph.records import Record, commonest
from neembed.graph.types import type_key
from neembed.graph.weights import looks_numeric

MAX_TITLES = 5  # that are as wide as the header

_NO_VALUE = frozenset({"", "na", "null", "none"})  # as `normal` spells them
_YEAR = re.compile(r"(19|20)\d\d")


class TopRow:
    def __init__(self, records: list[Record], index: int, sep: str, options: Options, name: str) -> None:
        self.record, self.below = row, below = records[index], records[index + 1 :]
        self.index, self.width, self.place = index, row.width, f"{name}, line {row.line}"
        self.shown = str(row.fields[: min(row.width, 4)])
        self.first_rows = [sep.join(other.fields) for other in records[index : index + 3]]
        self._cells = cells = [cell for cell in row.fields if cell]
        self._is_spaced, self._options = sep == SPACES, options
        # The rows above that could be edges.
        self.titles = [
            other
            for other in records[:index]
            if other.width == row.width and not other.is_marked and other.fields != row.fields and all(other.fields[:2])
        ]
        self.titles_shown = ", ".join(str(title.fields[: min(row.width, 4)]) for title in self.titles)
        self.is_above_gap = bool(below) and below[0].line > row.line + 1
        self._is_set_off = bool(index) and row.line > records[index - 1].line + 1

        usual, pair = commonest(other.width for other in records if not other.is_marked), find_ends(row.fields)
        self.has_usual_pair = pair is not None
        self._ends = [row.fields[end] for end in pair] if pair else cells[:2]
        self.has_numeric_end = any(map(looks_numeric, self._ends))
        self.numbers = {at: cell for at, cell in enumerate(row.fields) if looks_numeric(cell)}
        self.is_underlined = bool(below) and below[0].is_rule(sep)
        self.has_given_names = options.are_named_in(row.fields)
        self.has_corner = row.width > 2 and not row.fields[0] and bool(below) and all(any(o.fields[:1]) for o in below)
        firsts = [other.fields[0] for other in below if other.fields]
        is_full = len(set(firsts)) == len(firsts) >= max(3, min(row.width - 1, SAMPLE_ROWS // 2)) and set(firsts) <= {
            *cells
        }
        self.names_the_rows = is_full and not self.numbers and looks_numeric(below[0].fields[-1])
        # With spaces between fields, a title such as "Flights from A to B" must not pass.
        is_close = not below or commonest(other.width for other in below) - row.width in (0, 1)
        is_as_wide = row.width == usual or (row.width > usual and not self._is_spaced)
        self.fits = row.width > 1 and (
            (is_close or not self._is_spaced) if pair else is_as_wide or row.lacks_row_names(below, options.source)
        )
        is_first = all(other.width == 1 and not looks_numeric(other.fields[0]) for other in records[:index])
        self.may_be_counts = is_first and row.width < 5 and all(map(str.isdecimal, cells))
        widths = {other.width for other in below}
        self.is_short_counts = self.may_be_counts and len(below) > 2 and len(widths) == 1 and row.width not in widths
        self.numbers_columns = is_first and cells == [str(at) for at in range(len(cells))]
        self.starts_with_0_1 = is_first and cells[:2] == ["0", "1"]
        # A list of edges in order starts with 0 1 too. pandas writes no spaces unless it is told to.
        self.starts_a_count = row.width == 2 and (
            firsts[:1] in (["0"], ["1"] * self._is_spaced) or firsts[:2] == ["1", "2"][: len(firsts)]
        )

    @cached_property
    def heads_numbers(self) -> bool:
        """A word stands above a column of numbers, and no title looks like the rows below."""
        for at, cell in enumerate(self.record.fields):
            if at not in self.numbers and normal(cell) not in _NO_VALUE:
                values = [other.fields[at] for other in self.below if other.width > at and not other.is_marked]
                values = [value for value in values if value and value != cell]
                if values and sum(map(looks_numeric, values)) >= 0.9 * len(values):
                    return not any(_is_like(title, self.below[0]) for title in self.titles)
        return False

    @property
    def heads_words(self) -> bool:
        """One word alone may be a name among integers."""
        columns = zip(*(other.fields for other in self.below if other.width >= self.width), strict=False)
        return sum(len(column) for column in columns if all(column) and not any(map(looks_numeric, column))) > 1

    @property
    def heads_names(self) -> bool:
        are_names = not any(looks_numeric(cell) for row in self.below for cell in row.fields[:2])
        return len(self.below) > 1 and (are_names or any(map(describes_edge, self._cells[2:])))

    @cached_property
    def recurs(self) -> bool:
        return self._come_again(self._ends)

    @cached_property
    def has_siblings(self) -> bool:
        """`user1` is one of a family with `user7`."""
        stems = {tuple(words(cell)[:-1]) for cell in self._ends if words(cell)[-1:] != ["id"]} - {()}
        others = [field for row in self.below if row.fields[:2] != self._ends for field in row.fields[:2]]
        return bool(stems) and 4 * sum(tuple(words(field)[:-1]) in stems for field in others) > len(others)

    @property
    def stands_alone(self) -> bool:
        return bool(self.below) and not self.recurs and not self.has_siblings

    @property
    def follows_edges(self) -> bool:
        if not self.titles or self.numbers:
            return any(_is_like(title, self.record) or not self.has_usual_pair for title in self.titles)
        if self.has_usual_pair:
            return len(self.titles) > MAX_TITLES or (self._is_letters and not self._is_set_off)
        return len(self.titles) > MAX_TITLES or not self.stands_alone or self._titles_recur

    @property
    def may_be_ids(self) -> bool:
        """`parent,child` may be an edge in a graph of words, and `u,v` in one of letters."""
        is_crowded = bool(self.titles) and not self._is_set_off
        if not self.has_usual_pair:
            return is_crowded and not all(len(words(cell)) > 1 for cell in self._ends)
        is_bare = self._is_letters and self.width == 2
        is_doubtful = is_crowded and (len(self.titles) > 1 or self._titles_recur or self.recurs)
        return not self.numbers and (is_doubtful or (is_bare and self.recurs))

    @property
    def outranks_titles(self) -> bool:
        return not self.titles or self.has_names or all(map(looks_numeric, self.below[0].fields[:2]))

    @property
    def skips_edges(self) -> bool:
        if self.is_underlined or self.has_given_names or (self.has_names and self.heads_numbers):
            return False
        return any(not self._is_set_off or _is_like(title, row) for title in self.titles for row in self.below[:1])

    @cached_property
    def names_nodes(self) -> bool:
        """`Ship A`, `Ship B` are no ids if those below have no such tags. In capitals they may be genes, as BRCA1."""
        fields, twins = self.record.fields, find_twins(self.record.fields)
        if twins and not re.fullmatch(r"[A-Z\d]+", fields[twins[0]]):
            styles = [_tag_style(other.fields[at]) for other in self.below for at in twins if at < other.width]
            if 10 * styles.count(_tag_style(fields[twins[0]]) or "") < len(styles):
                return True
        return names_two_nodes(self._cells)

    @property
    def has_given_types(self) -> bool:
        types = {type_key(name) for name in self._options.types or ()}
        return bool(types) and types <= {*map(type_key, self._cells)} and self.fits and not self.recurs

    @property
    def may_name_types(self) -> bool:
        """A relation must have a header, unless the caller names its types or its ids carry them."""
        are_words = not re.search(r"[\d:]", "".join(self._ends))
        return self._options.is_relation and not self._options.types and are_words and not self.titles

    @property
    def has_word_for_type(self) -> bool:
        """A usual word for a node, or any word above codes."""
        columns = zip(*(row.fields[:2] for row in self.below if row.width > 1), strict=False)
        heads_codes = any(all(re.search(r"\d", cell) for cell in column) for column in columns)
        is_usual = any(sounds_like_header(cell) or names_a_kind(cell) for cell in self._ends)
        return heads_codes or is_usual

    @property
    def names_a_detail(self) -> bool:
        """Such as a weight or a time. The second cell may be a triple's relation."""
        cells = [*self._cells[: not self.numbers], *self._cells[2:]] if len(self._cells) > 2 else []
        return any(describes_edge(cell) and not self._come_again([cell]) for cell in cells)

    @property
    def has_names(self) -> bool:
        return self.has_usual_pair or self.has_corner or self.names_nodes or self.names_a_detail

    @property
    def has_years(self) -> bool:
        return bool(self.numbers) and all(map(_YEAR.fullmatch, self.numbers.values()))

    @property
    def has_odd_numbers(self) -> bool:
        """Years above other numbers, or any whole numbers beside usual names."""
        values = [cell for row in self.below for at, cell in enumerate(row.fields) if at in self.numbers]
        alike = [value for value in values if re.fullmatch(r"\d{3,4}", value)]
        if self.has_years and 2 * len(alike) < len(values) and not any(map(_YEAR.fullmatch, alike)):
            return True
        are_whole = bool(self.numbers) and all(map(str.isdecimal, self.numbers.values()))
        return are_whole and self.has_usual_pair and not self._is_letters

    @property
    def stands_out(self) -> bool:
        """Plain words above codes or above an empty row, or one word for a node."""
        row, below = self.record, self.below
        if len(below) < 3:
            return False
        are_codes = len(below) >= 10 and all(re.search(r"\d", field) for other in below for field in other.fields[:2])
        is_title = self._is_spaced and row.line + 1 < below[0].line == below[2].line - 2
        is_plain = not re.search(r"\d", "".join(self._ends))
        return (is_plain and (are_codes or is_title)) or any(map(sounds_like_header, self._ends))

    @property
    def _is_letters(self) -> bool:
        return all(len(end) == 1 for end in self._ends)

    @property
    def _titles_recur(self) -> bool:
        ids = [cell for title in self.titles for cell in set(title.fields[:2])]
        return len(set(ids)) < len(ids) or self._come_again(ids)

    def _come_again(self, cells: list[str]) -> bool:
        """Other than in a second copy of the header."""
        return any(cell in row.fields for row in self.below if row.fields[:2] != cells for cell in cells)


def _tag_style(cell: str) -> str | None:
    """`_a` for `ship_b`, and `1` for `Mapk8`."""
    parts = words(cell)
    if len(parts) < 2 or len(parts[-1]) > 1:
        return None
    return ("" if cell[-2].isalnum() else cell[-2]) + ("1" if cell[-1].isdigit() else "a")


def _is_like(one: Record, other: Record) -> bool:
    return list(map(looks_numeric, one.fields)) == list(map(looks_numeric, other.fields))
