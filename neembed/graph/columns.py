"""Choose the columns of a table that hold its edges."""

from collections.abc import Sequence
from typing import NamedTuple

from neembed.base.errors import InputError
from neembed.graph.builder import ColumnRoles
from neembed.graph.ends import ROLES, choose_ends
from neembed.graph.heading import Heading
from neembed.graph.names import WEIGHTS, normal
from neembed.graph.options import Options
from neembed.graph.weights import looks_numeric

_NO_NAMES = (["0", "1", "2"], ["", "0", "1", "2"])  # as pandas saves three unnamed columns


class Columns(NamedTuple):
    source: int
    target: int
    weight: int | None
    layout: ColumnRoles

    @property
    def positions(self) -> list[int]:
        return [self.source, self.target] if self.weight is None else [self.source, self.target, self.weight]


def choose_columns(heading: Heading, options: Options) -> Columns:
    weight = None if options.weight in (None, "auto") else heading.find(options.weight or 0, "weight")
    # A sheet whose table does not start in its first column has blank ones.
    filled = [
        position
        for position in range(heading.width)
        if heading.names or heading.values(position) or not heading.sample(position)
    ]
    source, target = choose_ends(heading, options, [position for position in filled if position != weight])
    if len({source, target, weight}) < 3:
        raise InputError(f"{heading.place}: source, target and weight must be different columns. {heading.listing()}")
    rest = [position for position in filled if position not in (source, target)]
    is_guess = False
    if options.weight == "auto" and heading.names and heading.names not in _NO_NAMES:
        usual = usual_weight([heading.names[position] for position in rest])
        if usual is not None:
            weight = heading.only(rest, heading.names[rest[usual]], "weight")
    elif options.weight == "auto" and (len(filled) == 3 or heading.names) and rest[-1:] == filled[-1:]:
        is_guess = any(map(looks_numeric, heading.values(rest[-1])))
        weight = rest[-1] if is_guess else None
    layout = ColumnRoles(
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


def _sides(heading: Heading, source: int, target: int) -> tuple[str, str]:
    if heading.names and "" != heading.names[source] != heading.names[target] != "":
        return heading.names[source], heading.names[target]
    return ROLES
