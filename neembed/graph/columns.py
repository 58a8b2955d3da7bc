"""Choose the columns of a table that hold its edges: as the caller says, and else by the evidence."""

from collections.abc import Sequence
from typing import NamedTuple

from neembed.base.errors import InputError
from neembed.graph.builder import ROLES, Builder, ColumnRoles
from neembed.graph.evidence import clues
from neembed.graph.evidence.sample import Choice, Sample
from neembed.graph.heading import Heading
from neembed.graph.names import find_id_spaces, may_be_weight, usual_weight
from neembed.graph.options import Options
from neembed.graph.types import named_types, type_key


class Columns(NamedTuple):
    source: int
    target: int
    weight: int | None
    layout: ColumnRoles

    @property
    def positions(self) -> list[int]:
        return [self.source, self.target] if self.weight is None else [self.source, self.target, self.weight]


def is_matrix(builder: Builder, sample: Sample) -> bool:
    is_open = sample.options.source is None and sample.options.target is None
    found = is_open and builder.decide(None, clues.SHAPE, sample).verdict == "matrix"
    if found and builder.options.is_relation:
        raise InputError(
            f"{sample.place} is a matrix, but a relation has a row for each edge. If it does list edges, pass "
            f"{sample.first_two}."
        )
    return found


def choose_columns(builder: Builder, sample: Sample) -> Columns:
    options, heading = sample.options, sample.heading
    given = _given_ends(sample, options)
    sample.ends = given or _by_types(builder.decide("ends", clues.ENDS, sample).verdict, sample)
    source, target = sample.ends.positions
    weight, certainty = sample.given_weight, "sure"
    if len({source, target, weight}) < 3:
        raise InputError(f"{heading.place}: source, target and weight must be different columns. {heading.listing}")
    if options.weight == "auto" and (finding := builder.decide("weight", clues.WEIGHT, sample)).verdict:
        (weight,), certainty = finding.found.positions, finding.verdict
    names = [heading.names[source], heading.names[target]] if heading.names else ["", ""]
    sides, spaces = None, find_id_spaces(*names)
    if options.is_relation:
        sides, spaces = options.types or named_types(*names), None
    elif options.bipartite:
        sides = (names[0], names[1]) if "" != names[0] != names[1] != "" else ROLES
    elif not spaces:
        builder.decide(None, clues.KINDS, sample)
    layout = ColumnRoles(
        heading.label(source),
        heading.label(target),
        None if weight is None else heading.label(weight),
        certainty,
        tuple(heading.label(position) for position in sample.rest if position != weight),
        sides,
        spaces,
    )
    return Columns(source, target, weight, layout)


def _by_types(ends: Choice, sample: Sample) -> Choice:
    """A column that is named for one of the caller's types holds that type, whichever comes first."""
    if not (sample.options.types and sample.heading.names):
        return ends
    source, target = (type_key(sample.heading.names[at]) for at in ends.positions)
    first, second = map(type_key, sample.options.types)
    is_reversed = (source == second) + (target == first) > (source == first) + (target == second)
    return sample.choice(*reversed(ends.positions)) if is_reversed else ends


def _given_ends(sample: Sample, options: Options) -> Choice | None:
    heading = sample.heading
    given = [None if (column := getattr(options, role)) is None else heading.find(column, role) for role in ROLES]
    if given == [None, None]:
        return None
    usual = sample.usual_pair if None in given else None
    candidates = list(usual.positions) if usual else sample.candidates
    if usual and given[0] not in (None, *candidates):
        candidates.reverse()
    others = (position for position in candidates if position not in given)
    source, target = (next(others, None) if position is None else position for position in given)
    if source is None or target is None:
        raise InputError(f"{heading.place} has no two columns of ids. {heading.listing} Pass source= and target=.")
    return sample.choice(source, target)


def choose_attribute(names: Sequence[str], options: Options, place: str) -> tuple[str | None, str]:
    """The attribute that holds the weights, where edges have attributes in place of columns, and how surely."""
    if options.weight is None:
        return None, "sure"
    if options.weight == "auto":
        position = usual_weight(names)
        likely = [name for name in names if may_be_weight(name, len(names))]
        if position is None and len(likely) == 1 and not options.count_repeats:
            return likely[0], "likely"
    elif isinstance(options.weight, str):
        position = Heading(place, names, len(names), lambda _: ()).find(options.weight, "weight")
    else:
        raise InputError(f"The edges of {place} have attributes, not positions. Give weight= one of {list(names)}.")
    return None if position is None else names[position], "sure"
