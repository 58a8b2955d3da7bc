"""What a user's metapaths mean on a graph."""

from collections.abc import Collection, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError

Metapaths = list[list[str]]

_EXAMPLE = "[['author', 'paper', 'author']]"
_SHOWN = 20


class Step(NamedTuple):
    """By names. The types are None in a graph that has none."""

    source: str | None
    relation: str | None  # None for any
    target: str | None


def checked_metapaths(name: str, value: Any) -> Metapaths:
    """Those checks that need no graph. A relation may be a number."""
    if not _is_list(value) or not all(_is_list(path) for path in value):
        raise InputError(
            f"{name} must be a list of one or more lists of types or relations, as {_EXAMPLE}, not {value!r:.80}."
        )
    for path in map(list, value):
        if not all(isinstance(step, str | Integral) for step in path):
            raise InputError(f"The metapath {path!r:.200} must hold the names of types or relations, as {_EXAMPLE}.")
    return [list(map(str, path)) for path in value]


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes) and len(value) > 0


def steps_of(path: list[str], types: list[str], relations: list[str], given: Collection[Step]) -> list[Step]:
    """`given` are the steps that some edge allows."""
    said = f"The metapath {path}"
    for name in (name for name in path if name not in types and name not in relations):
        known = {kind: names[:_SHOWN] for kind, names in (("type", types), ("relation", relations)) if names}
        choices = " and ".join(f"the {kind}s {names}" for kind, names in known.items())
        raise InputError(f"{said} has the unknown {' or '.join(known)} {name!r}. The graph has {choices}.")
    if not types:
        return [Step(None, name, None) for name in path]
    if len(path) < 2 or not (readings := list(_readings(path, types, relations))):
        between = ", with at most one relation between two of them and none at an end" * bool(relations)
        raise InputError(f"{said} must name two or more types{between}. The graph has the types {types}.")
    if path[0] != path[-1]:
        raise InputError(
            f"{said} is not a cycle: it starts at {path[0]!r} and ends at {path[-1]!r}, so a walk can't repeat it. "
            f"Lead it back, as in {path + path[-2::-1]}."
        )
    possible = [steps for steps in readings if all(step in given for step in steps)]
    if len(possible) > 1:
        both = next(name for name in path if name in types and name in relations)
        raise InputError(
            f"{said} can be read in two ways, since {both!r} is a type and a relation. Name a relation for every "
            "step, or rename one of the two."
        )
    if not possible:
        raise InputError(f"{said} {_why_not(next(step for step in readings[0] if step not in given), given)}")
    return possible[0]


def _readings(path: list[str], types: list[str], relations: list[str]) -> Iterator[list[Step]]:
    """There may be several, where a relation is named as a type is."""
    if len(path) == 1 and path[0] in types:
        yield []
    elif path and path[0] in types:
        for relation, rest in [(path[1], path[2:])] * (path[1] in relations) + [(None, path[1:])]:
            yield from ([Step(path[0], relation, rest[0]), *more] for more in _readings(rest, types, relations))


def _why_not(step: Step, given: Collection[Step]) -> str:
    source, relation, target = step
    between = sorted(it.relation for it in given if it.relation is not None and it[::2] == step[::2])
    way_out = f"From {source!r}, edges lead to {sorted({str(it.target) for it in given if it.source == source})}."
    if Step(target, relation, source) in given:
        way_out = "Its edges lead only the other way. Read the graph undirected."
    elif between:
        way_out = f"The relations that do are {between[:_SHOWN]}."
    giver = "no relation gives" if relation is None else f"{relation!r} does not give"
    return f"has a step from {source!r} to {target!r}, which {giver}. {way_out}"
