"""Choose the two columns of a table that hold the ends of its edges."""

import re
from collections.abc import Sequence

from neembed.base.errors import InputError
from neembed.graph.heading import Heading
from neembed.graph.names import (
    WEIGHTS,
    describes_edge,
    find_ends,
    find_twins,
    is_row_number,
    normal,
    sounds_like_header,
)
from neembed.graph.options import Options
from neembed.graph.weights import looks_numeric

ROLES = ("source", "target")

_MAX_UNNAMED_COLUMNS = 9
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})($|[ T])")


def choose_ends(heading: Heading, options: Options, free: list[int]) -> tuple[int, int]:
    source = None if options.source is None else heading.find(options.source, "source")
    target = None if options.target is None else heading.find(options.target, "target")
    if source is not None and target is not None:
        return source, target
    names = heading.names
    if names and (usual := _usual_ends(heading, names)):
        candidates = [heading.only(free, names[end], role) for end, role in zip(usual, ROLES, strict=True)]
        if target is None and source not in (None, *candidates):
            candidates.reverse()
    else:
        candidates = _likely_ends(names, free) if names else free
        if source is None and target is None:
            if names and (twins := _twin_ends(heading, names, candidates)):
                return twins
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


def _usual_ends(heading: Heading, names: Sequence[str]) -> tuple[int, int] | None:
    """`from` and `to` give way to a later pair if they hold dates."""
    ends = find_ends(names)
    if ends and (values := _values(heading, ends[0])) and all(map(_DATE.match, values)):
        return find_ends(["" if position in ends else name for position, name in enumerate(names)]) or ends
    return ends


def _likely_ends(names: Sequence[str], free: list[int]) -> list[int]:
    if len(names) == 2 and not any(normal(name) in WEIGHTS or not name for name in names):
        return free
    return [position for position in free if not (is_row_number(names[position]) or describes_edge(names[position]))]


def _twin_ends(heading: Heading, names: Sequence[str], candidates: list[int]) -> tuple[int, int] | None:
    """Columns such as `drug_a` and `drug_b` are the ends, unless those before them have as good a claim."""
    found = find_twins([names[position] for position in candidates])
    if found is None:
        return None
    twins, before = (candidates[found[0]], candidates[found[1]]), candidates[: min(found)][:2]
    values = _values(heading, twins[0]) | _values(heading, twins[1])
    if len(before) == 2:
        share_ids = bool(_values(heading, before[0]) & _values(heading, before[1]))
        have_claim = share_ids or all(sounds_like_header(names[position]) for position in before)
        if sounds_like_header(names[twins[0]]):
            is_doubtful = have_claim
        elif have_claim or all(map(looks_numeric, values)):
            return None  # details of the two ends, as in home, away, goals1, goals2
        else:
            is_doubtful = True
    else:  # a node and its neighbours, as in name, friend1, friend2
        is_doubtful = any(not looks_numeric(value) for at in before for value in values & _values(heading, at))
    if is_doubtful:
        raise _doubt(heading, *twins)
    return twins if before else (min(twins), max(twins))


def _refuse_other_tables(heading: Heading, candidates: list[int]) -> None:
    first_two = [normal(heading.names[position]) for position in candidates[:2]] if heading.names else []
    if first_two in (["id", "label"], ["id", "name"]):
        kind = "a table of nodes. Pass the table of edges"
    elif not heading.names and len(candidates) > _MAX_UNNAMED_COLUMNS:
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
    first, second, third = (_values(heading, position) for position in candidates[:3])
    is_text = bool(third) and not any(map(looks_numeric, third))
    is_apart = is_text and not first & second
    if is_apart and (first & third or 4 * len(second) <= len(third)):
        raise _doubt(heading, candidates[0], candidates[2])
    is_named_id = bool(heading.names and normal(heading.names[candidates[0]]) == "id")
    if len(first) == len(heading.values(candidates[0])) and (is_named_id or (is_apart and second & third)):
        raise _doubt(heading, candidates[1], candidates[2])


def _values(heading: Heading, position: int) -> set[str]:
    return set(map(str, heading.values(position)))


def _doubt(heading: Heading, *ends: int) -> InputError:
    source, target = (heading.names[position] if heading.names else position for position in ends)
    return InputError(
        f"{heading.place} does not show which columns are the ends of an edge. {heading.listing()} "
        f"Name them, as in source={source!r}, target={target!r}."
    )
