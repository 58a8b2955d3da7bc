"""Choose the columns of a table that hold its edges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from neembed.errors import InputError
from neembed.graph.builder import Layout
from neembed.graph.names import WEIGHTS, describes_edge, find_ends, is_row_number, normal
from neembed.graph.options import Options
from neembed.graph.weights import looks_numeric

_MOST_NAMES_SHOWN = 30
_MOST_UNNAMED_COLUMNS = 9
_ROLES = ("source", "target")
_NO_NAMES = (["0", "1", "2"], ["", "0", "1", "2"])  # as pandas saves three unnamed columns


class Columns(NamedTuple):
    source: int
    target: int
    weight: int | None
    layout: Layout

    @property
    def positions(self) -> list[int]:
        return [self.source, self.target] if self.weight is None else [self.source, self.target, self.weight]


@dataclass
class Heading:
    """What is known of a table before it is read."""

    place: str
    names: Sequence[str] | None  # None where there is no header
    width: int
    sample: Callable[[int], Sequence[Any]]  # the first values of a column

    def label(self, position: int) -> str:
        return repr(self.names[position]) if self.names and self.names[position] else f"column {position}"

    def values(self, position: int) -> list[Any]:
        return [value for value in self.sample(position) if value is not None and str(value)]

    def listing(self) -> str:
        if self.names is None:
            return f"It has {self.width} columns, numbered from 0, and no header."
        more = ", ..." if self.width > _MOST_NAMES_SHOWN else ""
        return f"Its columns are {', '.join(map(repr, self.names[:_MOST_NAMES_SHOWN]))}{more}."

    def find(self, column: str | int, option: str) -> int:
        if isinstance(column, str):
            names = self.names or ()
            matches = [position for position, name in enumerate(names) if name == column] or [
                position for position, name in enumerate(names) if normal(name) == normal(column)
            ]
        else:
            matches = [int(column)] if column < self.width else []
        if len(matches) > 1:
            raise InputError(f"{self.place} has {len(matches)} columns named {column!r}. Give {option}= a position.")
        if not matches:
            raise InputError(f"{self.place} has no column {column!r} for {option}=. {self.listing()}")
        return matches[0]


def choose_columns(heading: Heading, options: Options) -> Columns:
    weight = None if options.weight in (None, "auto") else heading.find(options.weight or 0, "weight")
    # A sheet whose table does not start in its first column has blank ones.
    filled = [
        position
        for position in range(heading.width)
        if heading.names or heading.values(position) or not heading.sample(position)
    ]
    source, target = _choose_ends(heading, options, [position for position in filled if position != weight])
    if len({source, target, weight}) < 3:
        raise InputError(f"{heading.place}: source, target and weight must be different columns. {heading.listing()}")
    rest = [position for position in filled if position not in (source, target)]
    is_guess = False
    if options.weight == "auto" and heading.names and heading.names not in _NO_NAMES:
        usual = usual_weight([heading.names[position] for position in rest])
        if usual is not None:
            weight = _only(heading, rest, heading.names[rest[usual]], "weight")
    elif options.weight == "auto" and (len(filled) == 3 or heading.names) and rest[-1:] == filled[-1:]:
        is_guess = any(map(looks_numeric, heading.values(rest[-1])))
        weight = rest[-1] if is_guess else None
    layout = Layout(
        heading.label(source),
        heading.label(target),
        None if weight is None else heading.label(weight),
        is_guess,
        tuple(heading.label(position) for position in rest if position != weight),
        _sides(heading, source, target) if options.bipartite else None,
    )
    return Columns(source, target, weight, layout)


def usual_weight(names: Sequence[str]) -> int | None:
    plain = [normal(name) for name in names]
    return next((plain.index(name) for name in WEIGHTS if name in plain), None)


def choose_attribute(names: Sequence[str], options: Options, place: str) -> str | None:
    """The attribute that holds the weights, in a format whose edges have attributes in place of columns."""
    if options.weight is None:
        return None
    if options.weight == "auto":
        position = usual_weight(names)
    elif isinstance(options.weight, str):
        position = Heading(place, names, len(names), lambda _: ()).find(options.weight, "weight")
    else:
        raise InputError(f"The edges of {place} have attributes, not positions. Give weight= one of {list(names)}.")
    return None if position is None else names[position]


def _choose_ends(heading: Heading, options: Options, free: list[int]) -> tuple[int, int]:
    source = None if options.source is None else heading.find(options.source, "source")
    target = None if options.target is None else heading.find(options.target, "target")
    if source is not None and target is not None:
        return source, target
    names = heading.names
    if names and (usual := find_ends(names)):
        candidates = [_only(heading, free, names[end], role) for end, role in zip(usual, _ROLES, strict=True)]
        if target is None and source not in (None, *candidates):
            candidates.reverse()
    else:
        candidates = _likely_ends(names, free) if names else free
        if source is None and target is None:
            _refuse_other_tables(heading, candidates)
            _refuse_doubtful_ends(heading, candidates)
    others = (position for position in candidates if position not in (source, target))
    source = next(others, None) if source is None else source
    target = next(others, None) if target is None else target
    if source is None or target is None:
        raise InputError(
            f"{heading.place} does not have two columns of ids. {heading.listing()} Name them with source= and target=."
        )
    return source, target


def _likely_ends(names: Sequence[str], free: list[int]) -> list[int]:
    if len(names) == 2 and not any(normal(name) in WEIGHTS or not name for name in names):
        return free
    return [position for position in free if not (is_row_number(names[position]) or describes_edge(names[position]))]


def _refuse_other_tables(heading: Heading, candidates: list[int]) -> None:
    first_two = [normal(heading.names[position]) for position in candidates[:2]] if heading.names else []
    if first_two in (["id", "label"], ["id", "name"]):
        kind = "a table of nodes. Pass the table of edges"
    elif not heading.names and len(candidates) > _MOST_UNNAMED_COLUMNS:
        kind = "lists of neighbours or tokens. For a file of neighbours, pass format='adjlist'"
    else:
        return
    raise InputError(
        f"{heading.place} seems to hold {kind}. If it does list edges, name their columns with source= and target=."
    )


def _refuse_doubtful_ends(heading: Heading, candidates: list[int]) -> None:
    """The first two columns are the ends, unless the first may number the rows or the second may name a relation."""
    if len(candidates) < 3:
        return
    columns = [[str(value) for value in heading.values(position)] for position in candidates[:3]]
    first, second, third = map(set, columns)
    is_text = bool(third) and not any(map(looks_numeric, third))
    is_triple = is_text and not first & second and (bool(first & third) or 4 * len(second) <= len(third))
    has_row_ids = len(first) == len(columns[0]) and (
        normal(heading.names[candidates[0]]) == "id"
        if heading.names
        else is_text and bool(second & third) and not first & second
    )
    if is_triple or has_row_ids:
        one, two, three = (heading.names[position] if heading.names else position for position in candidates[:3])
        raise InputError(
            f"{heading.place} does not show which columns are the ends of an edge. {heading.listing()} "
            f"Name them, as in source={one if is_triple else two!r}, target={three!r}."
        )


def _only(heading: Heading, among: list[int], name: str, option: str) -> int:
    matches = [position for position in among if heading.names and normal(heading.names[position]) == normal(name)]
    if len(matches) != 1:
        raise InputError(f"{heading.place} has no single column for {option}=. {heading.listing()} Give its position.")
    return matches[0]


def _sides(heading: Heading, source: int, target: int) -> tuple[str, str]:
    if heading.names and "" != heading.names[source] != heading.names[target] != "":
        return heading.names[source], heading.names[target]
    return _ROLES
