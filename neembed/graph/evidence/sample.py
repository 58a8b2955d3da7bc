"""What the names and first values of a table's columns show."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from neembed.graph import names, types
from neembed.graph.heading import SAMPLE_ROWS, Heading
from neembed.graph.options import Options
from neembed.graph.weights import TRUTHS, looks_numeric

_MAX_UNNAMED_COLUMNS = 9
_TIME = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d:\d\d)($|[ T])")
_ARROWS = frozenset({"->", "-->", "--", "<->", "=>", "\u2192"})


class Choice(NamedTuple):
    """Some columns: as messages name them, and as the options that choose them."""

    positions: tuple[int, ...]
    labels: str
    options: str


class Column:
    def __init__(self, values: list[object]) -> None:
        self.cells = ["" if value is None or value != value else str(value) for value in values]
        self.ids = set(self.cells) - {""}
        self.is_float = any(isinstance(value, float) or type(value).__name__ == "float32" for value in values)
        self.is_distinct = len(self.ids) == sum(map(bool, self.cells))
        self.is_time = bool(self.ids) and all(map(_TIME.match, self.ids))
        self.has_numbers = any(map(looks_numeric, self.ids))
        self.is_numeric = all(looks_numeric(id) or id.lower() in ("na", "true", "false") for id in self.ids)
        self.is_text = bool(self.ids) and not self.has_numbers
        are_whole = all(re.fullmatch(r"-?\d{1,30}([.,]0*)?", id) for id in self.ids)
        self.integers = {int(re.split("[.,]", id)[0]) for id in self.ids} if are_whole else set()
        self.may_be_ids = bool(self.integers) or not (self.is_numeric or self.is_time)

    def likeness(self, other: "Column") -> float:
        """From 0 to 1: the share of the ids that both hold or, for integers, of the range."""
        share = len(self.ids & other.ids) / max(len(self.ids | other.ids), 1)
        if not (self.integers and other.integers):
            return share if self.may_be_ids and other.may_be_ids else 0
        lows, highs = (sorted(map(end, (self.integers, other.integers))) for end in (min, max))
        return max(share, (highs[0] - lows[1] + 1) / (highs[1] - lows[0] + 1))


class Sample:
    def __init__(self, heading: Heading, options: Options, *, is_text: bool) -> None:
        self.heading, self.place, self.options, self._is_text = heading, heading.place, options, is_text
        self._names = heading.names or []
        self._columns: dict[int, Column] = {}
        self.given_weight = None if options.weight in (None, "auto") else heading.find(options.weight or 0, "weight")
        # A sheet whose table does not start in its first column has blank ones.
        self.filled = [at for at in range(heading.width) if self._names or heading.width == 2 or self[at].ids]
        self.candidates = self._free = [at for at in self.filled if at != self.given_weight]
        if self._names and (
            len(self._names) > 2 or not all(self._names) or names.usual_weight(self._names) is not None
        ):
            self.candidates = [at for at in self._free if names.may_name_ends(self._names[at])]
        self.ends = self.choice()
        self.as_matrix = (
            "pass format='matrix', or format='matrix', bipartite=True if its rows and columns are two kinds of node"
            if is_text
            else "call Graph.from_scipy, with any names of rows as the index"
        )

    def __getitem__(self, at: int) -> Column:
        if at not in self._columns:
            self._columns[at] = Column(list(self.heading.sample(at)))
        return self._columns[at]

    def choice(self, *positions: int) -> Choice:
        keys = [
            name if self._names.count(name := "".join(self._names[at : at + 1])) == 1 and name else at
            for at in positions
        ]
        roles = ("weight",) if len(positions) == 1 else ("source", "target")
        options = ", ".join(f"{role}={key!r}" for role, key in zip(roles, keys, strict=False))
        return Choice(positions, " and ".join(map(self.heading.label, positions)), options)

    def pair(self, one: int, other: int) -> Choice:
        return self.choice(self.candidates[one], self.candidates[other])

    @property
    def first_two(self) -> str:
        return (self.pair(0, 1) if len(self.candidates) > 1 else self.choice(0, 1)).options

    @property
    def as_lists(self) -> str:
        if not self._is_text:
            return "give each neighbour its own row"
        rows = zip(*(self[at].cells for at in self.filled), strict=False)
        return "pass format='adjlist', header=True" if self._names else advise_on_lists(rows)

    @property
    def first_rows(self) -> list[str]:
        rows = zip(*(self[at].cells[:3] for at in self.filled[:12]), strict=False)
        return [" | ".join(row) for row in (self._names[:12], *rows) if row]

    # The shape

    @property
    def is_labelled_square(self) -> bool:
        labels, count = self[0].ids, len(self._names) - 1
        if not (self[0].is_distinct and labels <= {*self._names[1:]}):
            return False
        is_whole = len(labels) == min(count, SAMPLE_ROWS) and self._are_numeric(self.filled[1:])
        if self[0].has_numbers:
            return is_whole and count > 3  # pandas numbers the rows and the columns of three edges alike
        columns = [self[self._names.index(label)] for label in labels]
        is_named = len(labels) > 2 and not any(column.is_text and not column.is_numeric for column in columns)
        return is_named or (is_whole and count == 2 and not self._names[0])

    @property
    def is_two_mode(self) -> bool:
        rest = self.filled[1:]
        if len(self._names) < 4 or not self[0].is_distinct or len(self[0].ids) < 2 or not self._are_numeric(rest):
            return False
        if self._are_flags(rest):
            return not self._are_flags([0]) and (self[0].is_text or not self._names[0])
        cells = [cell for at in rest for cell in self[at].cells]
        return self[0].is_text and not self._names[0] and 3 * sum(map(_is_zero, cells)) >= len(cells)

    @property
    def is_matrix(self) -> bool:
        """Three weighted edges are a square of numbers too, but not with these regularities."""
        has_labels = self[0].is_text or (bool(self._names) and not self._names[0])
        block = self.filled[has_labels:]
        if len(block) < 3 or not self._are_numeric(block):
            return False
        columns = [self[at].cells for at in block]
        if [column[:1] for column in columns] == [[str(at)] for at in range(len(block))] and len(columns[0]) > len(
            block
        ):
            columns = [column[1:] for column in columns]  # pandas' names for columns
        rows, is_binary = list(zip(*columns, strict=False)), all(_is_flag(cell) for cell in set().union(*columns))
        if len(rows) != min(len(block), SAMPLE_ROWS) and len(rows) != SAMPLE_ROWS - 1:
            return is_binary and len(rows) > 2
        diagonal = {row[at] for at, row in enumerate(rows) if at < len(row)}
        is_symmetric = rows == [tuple(column) for column in columns] and len(diagonal) == 1
        is_sparse = len(block) > 3 and not self._names and all(any(map(_is_zero, row)) for row in rows)
        return is_binary or is_symmetric or is_sparse or all(map(_is_zero, diagonal))

    @property
    def may_be_matrix(self) -> bool:
        has_labels = self[0].is_text and self[0].is_distinct
        block = self.filled[has_labels:]
        if len(block) < 3 or not self._are_numeric(block):
            return False
        has_zeros = sum(any(map(_is_zero, self[at].cells)) for at in block) > len(block) - 1
        is_square = len(self[0].cells) == len(block)
        return (
            has_labels
            or not all(self[at].integers for at in block[:2])
            or (is_square and (has_zeros or len(block) > 3))
        )

    @property
    def has_stray_arrows(self) -> bool:
        rows = list(zip(*(self[at].cells for at in self.filled[1:8]), strict=False))
        return bool(rows) and all(map(_ARROWS.intersection, rows)) and not self[self.filled[1]].ids <= _ARROWS

    @cached_property
    def nominations(self) -> list[int]:
        """Numbered columns, such as `friend1`, `friend2` and `friend3`, that hold the ids of an earlier one."""
        family = names.find_family(self._names)
        keys = [at for at in self.candidates if family and at < family[0] and self[at].is_distinct]
        ids = Column([cell for at in family for cell in self[at].cells if cell != "NA"])
        is_key = any(ids.likeness(self[at]) > (0.5 if ids.integers else 0) for at in keys)
        return family if is_key and (len(family) > 2 or ids.is_text or "" in ids.cells) else []

    @property
    def lists_neighbours(self) -> bool:
        firsts, lasts = self[0].ids, self[self.heading.width - 1].cells
        if self.nominations:
            return len(self.nominations) == self.heading.width - 1
        if not self._is_text:
            return not self._names and len(self._free) > _MAX_UNNAMED_COLUMNS
        if self.heading.width == 2:  # as in `1<tab>2,3,4`
            if all(map(str.isdecimal, firsts)):
                return 4 * sum(bool(re.fullmatch(r"\d+((, ?| )\d+)+", cell)) for cell in lasts) > len(lasts)
            if 4 * sum(bool(re.search(r",\S", cell) and firsts & {*cell.split(",")}) for cell in lasts) > len(lasts):
                return True
        is_sif = len(self.candidates) > 2 and self.triple is not None
        is_padded = "" in lasts and (is_sif or (self[0].is_distinct and self.may_list_neighbours))
        has_colons = len(firsts) > 1 and all(id.endswith(":") for id in firsts)
        return has_colons or (not self._names and (is_padded or len(self._free) > _MAX_UNNAMED_COLUMNS))

    @property
    def may_list_neighbours(self) -> bool:
        if len(self.candidates) < 3:
            return False
        first, *others = (self[at] for at in self.candidates)
        if first.is_text:
            return all(other.ids & (first.ids | others[0].ids) for other in others[1:])
        ids = Column([cell for other in others for cell in other.cells])
        is_ragged = len(others) > 2 or "" in ids.cells
        return is_ragged and first.is_distinct and bool(ids.integers) and first.likeness(ids) > 0.5

    @property
    def lists_nodes(self) -> bool:
        first_two = [names.normal(self._names[at]) for at in self.candidates[:2] if self._names]
        return first_two in (["id", "label"], ["id", "name"]) and not self.twins

    @property
    def mixes_nodes_and_edges(self) -> bool:
        return "_labels" in self._names and "_start" in self._names and "" in self[self._names.index("_start")].cells

    @property
    def may_list_nodes(self) -> bool:
        first = self[self.candidates[0]]
        is_key = bool(self._names) and names.sounds_like_header(self._names[self.candidates[0]]) and first.is_distinct
        return is_key and len(first.ids) > 9 and not (first.is_text and self.share_ids)

    def _are_numeric(self, positions: list[int]) -> bool:
        return all(self[at].is_numeric for at in positions)

    def _are_flags(self, positions: list[int]) -> bool:
        return all(all(map(_is_flag, self[at].ids)) for at in positions)

    # The ends

    @property
    def typed_pair(self) -> Choice | None:
        ends = names.find_typed_ends(self._names)
        return ends and self.choice(*ends)

    @cached_property
    def given_types(self) -> Choice | None:
        ends = self.options.types and types.find_types(self._names, self.options.types)
        return self.choice(*ends) if ends else None

    @cached_property
    def _keys(self) -> list[int]:
        """In a relation, the columns such as `paper_id`."""
        is_named = self.options.is_relation and self._names
        return [at for at in self.candidates if is_named and types.is_key(self._names[at])]

    @property
    def key_pair(self) -> Choice | None:
        """As in a database's `id,paper_id,year,venue_id`."""
        if len(self._keys) != 2:
            return None
        before = [names.normal(self._names[at]) for at in self.candidates if at < self._keys[0]]
        return self.choice(*self._keys) if before in ([], ["id"]) else None

    @property
    def third_type(self) -> Choice | None:
        """A relation has two ends, but a table may name more nodes on each row."""
        if not (self.options.is_relation and self._names):
            return None
        named = [at for at in self.candidates if at in self._keys or names.names_a_kind(self._names[at])]
        return self.choice(*named[:2]) if len({types.type_key(self._names[at]) for at in named}) > 2 else None

    @cached_property
    def usual_pair(self) -> Choice | None:
        """`from` and `to` give way to a later pair if they hold dates."""
        ends = names.find_ends(self._names)
        if ends and self[ends[0]].is_time:
            ends = names.find_ends(["" if at in ends else name for at, name in enumerate(self._names)]) or ends
        roles = zip(ends or (), ("source", "target"), strict=False)
        return ends and self.choice(*(self.heading.only(self._free, self._names[at], role) for at, role in roles))

    @cached_property
    def twins(self) -> Choice | None:
        """Such as `drug_a` and `drug_b`, unless they describe two columns before them, as `goals1` and `goals2` do."""
        labels = [self._names[at] for at in self.candidates] if self._names else []
        found = names.find_twins(labels, lambda *pair: self._hold_ids(self.pair(*pair))) or names.find_twins(labels)
        if found is None:
            return None
        twins = self.pair(*found) if min(found) else self.pair(*sorted(found))
        are_details = min(found) > 1 and (self.names_nodes or self.share_ids or self._are_numeric([*twins.positions]))
        return None if are_details and not names.sounds_like_header(self._names[twins.positions[0]]) else twins

    def _hold_ids(self, ends: Choice) -> bool:
        """Not only 0 and 1. Fractions are ids only below a word for nodes, as arXiv's are in `paper1`."""
        are_ids = all(self[at].may_be_ids or names.sounds_like_header(self._names[at]) for at in ends.positions)
        return are_ids and not (len(self[0].cells) > 1 and self._are_flags([*ends.positions]))

    @property
    def contested_twins(self) -> Choice | None:
        if self.twins is None or self.candidates[1] >= min(self.twins.positions):
            return None
        is_sure = names.sounds_like_header(self._names[self.twins.positions[0]])
        return None if is_sure and not (self.names_nodes or self.share_ids) else self.twins

    @property
    def twins_after_key(self) -> Choice | None:
        """In `id,friend1,friend2`, the first column may hold the nodes, which seldom name themselves."""
        if self.twins is None:
            return None
        one, other = (self[at].cells for at in self.twins.positions)
        ids = Column([*one, *other])
        for key in (self[at] for at in self.candidates if at < min(self.twins.positions)):
            own = sum(id in named for id, *named in zip(key.cells, one, other, strict=False))
            if key.is_distinct and key.likeness(ids) > 0 and 4 * own <= len(one):
                return self.twins
        return None

    @property
    def unfit_ends(self) -> Choice | None:
        if self.twins and len(self.candidates) > 2 and not self._hold_ids(self.twins):
            return self.twins
        zeros = {at: sum(bool(cell) and _is_zero(cell) for cell in self[at].cells) for at in self.candidates[:12]}
        sparse = {at for at, count in zeros.items() if 4 * count >= max(len(self[at].cells), 1)}
        ends = self.twins or self.pair(0, 1) if len(sparse) > 2 else None
        return ends if ends and ends.positions[1] in sparse else None

    @property
    def has_fractions_for_ids(self) -> bool:
        first, second = (self[at] for at in self.candidates[:2])
        return first.is_text and len(second.ids) > 2 and second.has_numbers and not second.may_be_ids

    @property
    def names_nodes(self) -> bool:
        return bool(self._names) and all(names.sounds_like_header(self._names[at]) for at in self.candidates[:2])

    @property
    def share_ids(self) -> bool:
        return not self[self.candidates[0]].ids.isdisjoint(self[self.candidates[1]].ids)

    @property
    def triple(self) -> Choice | None:
        first, second, third = (self[at] for at in self.candidates[:3])
        is_relation = bool(first.ids & third.ids) or 4 * len(second.ids) <= len(third.ids)
        return self.pair(0, 2) if third.is_text and not self.share_ids and is_relation else None

    @property
    def after_key(self) -> Choice | None:
        first, second, third = (self[at] for at in self.candidates[:3])
        is_named_id = bool(self._names) and names.normal(self._names[self.candidates[0]]) == "id"
        is_apart = third.is_text and not self.share_ids and bool(second.ids & third.ids)
        is_dated = first.is_time and second.likeness(third) > 0
        return self.pair(1, 2) if is_dated or (first.is_distinct and (is_named_id or is_apart)) else None

    @cached_property
    def rival(self) -> Choice | None:
        """Two columns that are far more alike than the first two, and have about as many ids."""
        first, second = (self[at] for at in self.candidates[:2])
        may_order_rows = min(first.integers, default=0) >= 10**8 or (first.is_distinct and len(first.integers) > 9)
        if len({*(self.options.types or ())}) == 2 and not may_order_rows:
            return None  # two types need not be alike

        def claim(pair: tuple[int, int]) -> float:
            one, other = self[pair[0]], self[pair[1]]
            likeness, count = one.likeness(other), len(one.ids | other.ids)
            is_next = pair[0] == self.candidates[1]
            if one.is_text and other.is_text and not (first.is_text and second.is_text) and (likeness or is_next):
                likeness = max(likeness, 0.5)
            elif is_next and likeness and min(first.integers, default=-1) > max(one.integers, default=0):
                likeness = max(likeness, 0.5)  # sorted sources show little of their range
            are_times = min(one.integers, default=0) >= 10**8 > min(second.integers, default=0)
            is_many = 2 * min(len(one.ids), len(other.ids)) >= max(len(second.ids), 4)
            return likeness * count if likeness >= 0.5 and is_many and not are_times else 0

        best = max(combinations(self.candidates[1:8], 2), key=claim)
        return self.choice(*best) if claim(best) > 2 * first.likeness(second) * len(first.ids | second.ids) else None

    @property
    def has_one_pair(self) -> bool:
        """After two columns of ids come only numbers and times, or labels with few values."""
        first, second, *others = (self[at] for at in self.candidates)
        few = min(len(second.ids) // 2, 20) if first.is_text or second.is_text or len(others) > 1 else SAMPLE_ROWS
        are_details = all(other.is_numeric or other.is_time or len(other.ids) <= max(few, 1) for other in others)
        return first.may_be_ids and second.may_be_ids and are_details

    # The weight, and the kinds of node

    @property
    def rest(self) -> list[int]:
        return [at for at in self.filled if at not in self.ends.positions]

    @property
    def usual_weight(self) -> Choice | None:
        found = names.usual_weight([self._names[at] for at in self.rest] if self._names else [])
        return (
            None
            if found is None
            else self.choice(self.heading.only(self.rest, self._names[self.rest[found]], "weight"))
        )

    @cached_property
    def _numbers(self) -> list[int]:
        is_detail = [bool(name) and not (names.is_time(name) or names.is_row_number(name)) for name in self._names]
        return [at for at in self.rest if (not self._names or is_detail[at]) and self[at].ids and self[at].is_numeric]

    @property
    def likely_weight(self) -> Choice | None:
        likely = [
            at for at in self._numbers if self._names and names.may_be_weight(self._names[at], len(self._numbers))
        ]
        return self.choice(*likely) if len(likely) == 1 and not self.options.count_repeats else None

    @property
    def third(self) -> Choice | None:
        is_unnamed = len(self.filled) == 3 if not self._names else names.are_positions(self._names)
        is_last = is_unnamed and self.rest[-1:] == self.filled[-1:]
        return self.choice(self.rest[-1]) if is_last and self[self.rest[-1]].has_numbers else None

    @property
    def has_float_type(self) -> bool:
        """In an array, the ids are floats too, and the type says nothing."""
        return self[self.filled[-1]].is_float and not self[self.ends.positions[0]].is_float

    @property
    def unused_ties(self) -> Choice | None:
        """The column that best says which pairs are tied."""
        truths = [at for at in self.rest if self[at].ids and {*map(str.lower, self[at].ids)} <= {*TRUTHS}]
        numbers = sorted(self._numbers, key=lambda at: not self._are_flags([at]))
        words = [at for at in self.rest if self[at].is_text and len({*self[at].cells}) == 2]
        return next(map(self.choice, [*truths, *numbers, *words]), None)

    @property
    def names_two_kinds(self) -> bool:
        labels = list(map(self.heading.label, self.ends.positions))
        kinds = [re.findall(r"[(\uff08](\w+)", label) for label in labels]  # as in `Start ID (Actor)`
        return names.are_two_kinds(*labels) or (all(kinds) and kinds[0] != kinds[1])

    @property
    def may_be_ratings(self) -> bool:
        """Counts are mostly at the foot of their range. Stars, out of 5 or 10, are not."""
        if self._names or self.options.source is not None or not 0 < len(self.rest) < 3:
            return False
        stars = [cell.replace(",", ".") for cell in self[self.rest[0]].cells]
        if len(set(stars)) < 2 or not all(re.fullmatch(r"(10|\d)(\.[05]0*)?", cell) for cell in stars):
            return False
        values = list(map(float, stars))
        foot = 1 if max(values) <= 5 else 2
        is_spread = 2 * sum(value <= foot for value in values) < len(values)
        return is_spread and bool(self[self.ends.positions[0]].integers)


def advise_on_lists(rows: Iterable[Sequence[str]]) -> str:
    """The options for lists of neighbours in which no header was found."""
    first, *others = lists = [cells for row in rows if (cells := [cell for cell in row if cell])] or [[]]
    seconds = {cell for row in lists for cell in row[1:2]}
    nodes = {cell for row in lists for cell in (*row[:1], *row[2:])}
    if 2 not in map(len, lists) and seconds.isdisjoint(nodes) and not all(map(looks_numeric, nodes)):
        return f"pass format='sif' if {min(seconds, default='')!r} is a kind of interaction, and else format='adjlist'"
    if not any(map(looks_numeric, first)) and all({*first}.isdisjoint(row) for row in others):
        return f"pass format='adjlist', header=True if {first[:4]} names the columns, and else format='adjlist'"
    return "pass format='adjlist'"


def _is_zero(cell: str) -> bool:
    return not cell.strip("0.,e+") or cell.lower() == "false"


def _is_flag(cell: str) -> bool:
    return re.fullmatch(r"([01]([.,]0*(e\+00)?)?|true|false)?", cell, re.IGNORECASE) is not None
