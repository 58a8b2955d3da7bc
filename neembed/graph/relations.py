"""A typed graph from relations. Each is read as a bipartite graph is, and they are joined by their ids."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError, warn
from neembed.base.ids import as_ids, of_type, to_numpy
from neembed.graph.builder import Builder, ColumnRoles, Parts, RelationReport, Report, counted, require_prefixes
from neembed.graph.numbering import Numbering
from neembed.graph.options import Options
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import union
from neembed.graph.spellings import slips
from neembed.graph.tables import read_table
from neembed.graph.types import Pair, as_integers, prefixed, prefixes, type_key
from neembed.runtime import Runtime

# The command line has its own words for these.
HOW_TO_NAME = "Name them in a mapping, as in {('paper', 'author'): relation}."
HOW_TO_PASS = "A relation takes options as a pair, as in (relation, {'weight': None})."

_OPTIONS = [*(field.name for field in fields(Options) if field.name not in ("is_relation", "types")), "storage_options"]
_NULLS = ["null", "\\n", "none", "nan", "n/a", "#n/a", "<na>"]  # in lower case. `NA` may be Namibia.


class Relation(NamedTuple):
    data: Any
    types: Pair | None
    options: dict[str, Any]
    name: str  # for a table, which has none of its own


class _Read(NamedTuple):
    name: str
    parts: Parts
    ids: dict[str, pa.Array]  # of each type, without the prefix, in the order of `parts.ids`
    are_given: bool  # the types' names are the caller's, not the columns'
    arcs: ArcShards


@singledispatch
def reader_of(data: Any, _storage_options: Any) -> tuple[str | None, Callable[[Builder], None]]:
    """Its name, and what hands its rows to a builder. `neembed.io`, which lies above this package, registers paths."""
    return None, partial(read_table, edges=data)


def listed(relations: Any, directed: bool) -> list[Relation]:
    """What `Graph.from_relations` was given."""
    if not isinstance(relations, Mapping | list | tuple) or not relations:
        raise InputError(
            "relations must be a list of one or more tables or paths, or a mapping from (source_type, target_type) "
            f"to each, not this {type(relations).__name__}."
        )
    if not isinstance(relations, Mapping):
        return [_relation(data, None, at, directed) for at, data in enumerate(relations)]
    for key in relations:
        if not (isinstance(key, tuple) and len(key) == 2 and all(isinstance(name, str) for name in key)):
            raise InputError(f"relations has the key {key!r:.60}. Make each a pair of types, as ('paper', 'author').")
    return [_relation(data, key, key, directed) for key, data in relations.items()]


def _relation(data: Any, types: Pair | None, key: int | Pair, directed: bool) -> Relation:
    has_options = isinstance(data, tuple) and len(data) == 2 and isinstance(data[1], Mapping)
    options: dict[str, Any] = {"directed": directed}
    if has_options and not isinstance(data[0], Mapping):  # two mappings are two rows
        data, options = data[0], {**options, **data[1]}
    return Relation(list(data) if isinstance(data, Iterator) else data, types, options, f"relations[{key!r}]")


def join(relations: Sequence[Relation], runtime: Runtime | None) -> Parts:
    with ExitStack() as stack:
        return _joined([_read(relation, runtime, stack) for relation in relations], relations)


def _joined(read: list[_Read], relations: Sequence[Relation]) -> Parts:
    names, remarks = _agree_on_names(read)
    types = tuple(dict.fromkeys(names[name] for relation in read for name in relation.parts.types))
    read = [one._replace(ids={names[name]: ids for name, ids in one.ids.items()}) for one in read]
    for doubt in (
        *_unshared_types(read),
        *_unshared_ids(read, types),
        *_shared_names(read, types),
        *_copies(read),
        *_misnamed(read, types),
    ):
        warn(doubt)

    numbering = Numbering()
    for relation in read:
        numbering.add(pa.concat_arrays([prefixed(name, ids) for name, ids in relation.ids.items()]))
    for nodes in (relation.options["nodes"] for relation in relations if relation.options.get("nodes") is not None):
        numbering.add(require_prefixes(as_ids(nodes, what="nodes"), types))
    ids, positions = numbering.finish("the graph")
    parts, directed = [relation.arcs for relation in read], any(relation.parts.directed for relation in read)
    arcs = union(list(zip(parts, positions, strict=False)), len(ids))
    if np.isinf(arcs.max_weight()):
        arcs.close()
        raise InputError("The weights of an edge that several relations give add up to infinity. Scale them down.")
    if shared := sum(part.num_arcs for part in parts) - arcs.num_arcs:
        remarks.append(f"Merged {counted(shared if directed else (shared + 1) // 2, 'edge')} of several relations.")
    if arcs.weighted and not all(part.weighted for part in parts):
        remarks.append("An edge of a relation without weights weighs 1.")
    reports = tuple(
        RelationReport(name, tuple(names[old] for old in own.types), own.num_edges, own.adjacency.weighted, own.report)
        for name, own, *_ in read
    )
    report = Report(ColumnRoles(), 0, 0, tuple(remarks), relations=reports)
    ends = ((names[source], names[target]) for relation in read for source, target in relation.parts.relations)
    edges = arcs.count_edges(directed)
    return Parts(to_numpy(ids), arcs.settled(), directed, edges, report, types, tuple(dict.fromkeys(ends)))


class _RelationBuilder(Builder):
    def begin(self, layout: ColumnRoles, place: str) -> None:
        for name in layout.sides or ():
            if ":" in name or not name or name != name.strip():
                raise InputError(
                    f"{place}: {name!r} can't be a type, since a type is the part of an id before its first colon, "
                    f"with no space around it. Choose other types. {HOW_TO_NAME}"
                )
        super().begin(layout, place)

    def warn(self, message: str) -> None:
        super().warn(_advised(message))


def _advised(message: str) -> str:
    first, *rows = message.split("\n")
    return "\n".join([f"{first} {HOW_TO_PASS}", *rows]) if re.search(rf" ({'|'.join(_OPTIONS)})=", first) else message


def _read(relation: Relation, runtime: Runtime | None, stack: ExitStack) -> _Read:
    if unknown := [name for name in relation.options if name not in _OPTIONS]:
        raise InputError(f"{relation.name} has the option {unknown[0]!r}. A relation takes {', '.join(_OPTIONS)}.")
    given: dict[str, Any] = {**relation.options, "nodes": None, "bipartite": False}
    storage_options = given.pop("storage_options", None)
    options = Options(**given, is_relation=True, types=relation.types)
    path, read = reader_of(relation.data, storage_options)
    place = path or relation.name
    try:
        parts = _RelationBuilder.build(options, place, read, runtime)
    except InputError as error:
        raise InputError(_advised(str(error))) from None
    arcs, is_named = stack.enter_context(closing(ArcShards.of(parts.adjacency))), bool(parts.types)
    if not is_named:
        parts = parts._replace(types=tuple(prefixes(parts.ids)))
    if not parts.types:
        ends = " and ".join(parts.report.layout[:2] if parts.report else ())
        raise InputError(
            f"{place}: its ends, {ends}, do not say which types of node they hold. {HOW_TO_NAME} "
            "Both may be the same type."
        )
    ids = {}
    for name, at in sorted(((name, of_type(parts.ids, name)) for name in parts.types), key=lambda item: item[1].start):
        ids[name] = pc.utf8_slice_codeunits(pa.array(parts.ids[at.start : at.stop], pa.large_string()), len(name) + 1)
        if options.id_type is None:
            ids[name] = as_integers(ids[name])  # or they would not join those of the other relations
            for slip in _slips(ids[name]):
                warn(_advised(f"{place}, in its type {name!r}, {slip}"))
    return _Read(place, parts, ids, relation.types is not None or not is_named, arcs)


def _slips(ids: pa.Array) -> Iterator[str]:
    """Signs that a column holds something else than one id in each cell."""
    way_out = "If it is meant, pass id_type='string'."
    if len(nulls := ids.filter(pc.is_in(pc.utf8_lower(ids), pa.array(_NULLS, ids.type)))):
        yield (
            f"has the id {nulls[0].as_py()!r}, which may stand for an empty cell, and links all the rows that have it. "
            f"Remove those rows. {way_out}"
        )
    packed = ids.filter(pc.match_substring_regex(ids, "[|;,]"))
    lists = packed.filter(pc.is_in(pc.replace_substring_regex(packed, r"^.*[|;,] *", ""), ids))
    if 4 * len(lists) > len(ids):
        yield f"has the id {lists[0].as_py()!r}, which looks like a list of its ids. Give each its own row. {way_out}"
    yield from slips(to_numpy(ids.filter(pc.invert(pc.is_in(ids, nulls))).sort()))


def _agree_on_names(read: list[_Read]) -> tuple[dict[str, str], list[str]]:
    """Columns that spell one type in several ways take the caller's name for it, or else the shortest."""
    given = {name for relation in read if relation.are_given for name in relation.ids}
    places = {name: relation.name for relation in reversed(read) for name in relation.ids}
    names, remarks = {}, []
    for name, place in places.items():
        alike = [other for other in places if type_key(other) == type_key(name)]
        best = min(alike, key=lambda other: (other not in given, len(other), other.swapcase()))
        names[name] = name if name in given else best
        if names[name] != name:
            remarks.append(f"Took {name!r} in {place} for the type {best!r}.")
        elif name != best:
            warn(f"{name!r} in {place} and {best!r} in {places[best]} are two types. If they are one, spell it alike.")
    return names, remarks


def _unshared_types(read: list[_Read]) -> Iterator[str]:
    linked = set(read[0].ids)
    for _ in read:
        linked.update(*(relation.ids for relation in read if linked & {*relation.ids}))
    if apart := next((relation for relation in read if not linked & {*relation.ids}), None):
        yield (
            f"No relation links the types of {apart.name}, {list(apart.ids)}, to those of {read[0].name}, "
            f"{sorted(linked)}, so their vectors can't be compared. If two of them are one type, give it one name. "
            f"{HOW_TO_NAME}"
        )


def _unshared_ids(read: list[_Read], types: Sequence[str]) -> Iterator[str]:
    """Two exports may spell one id in two ways, or hold different keys of one table."""
    for name in types:
        holders = [relation for relation in read if name in relation.ids]
        for relation in holders[1:]:
            others = [other for other in holders if other is not relation]
            own, theirs = relation.ids[name], pa.concat_arrays([other.ids[name] for other in others])
            only_own, only_theirs = _without(own, theirs), _without(theirs, own)
            twins = pc.index_in(_loosely(only_own), _loosely(only_theirs))
            if 20 * (len(twins) - twins.null_count) > len(twins):  # a few codes may differ only in case by chance
                at = pc.index(twins.is_valid(), True).as_py()
                one, other = only_own[at].as_py(), only_theirs[twins[at].as_py()].as_py()
                problem = f"has ids of {name!r} such as {one!r}, where another relation has {other!r}"
            elif len(only_own) == len(own):
                one, other = own[0].as_py(), theirs[0].as_py()
                problem = f"shares no id of {name!r} with {others[0].name}: it has {one!r}, and that has {other!r}"
            else:
                continue
            yield f"{relation.name} {problem}. They are different nodes. If they should be the same, spell them alike."


def _shared_names(read: list[_Read], types: Sequence[str]) -> Iterator[str]:
    """Two tables may both number their rows from 1, but they seldom have the same words for ids."""
    first = {name: next(relation for relation in read if name in relation.ids) for name in types}
    words = {
        name: relation.ids[name].filter(pc.match_substring_regex(relation.ids[name], r"\pL"))
        for name, relation in first.items()
        if not relation.are_given
    }
    for at, (name, own) in enumerate(words.items()):
        for other, theirs in list(words.items())[:at]:
            shared = own.filter(pc.is_in(own, theirs))
            if 2 * len(shared) > max(min(len(own), len(theirs)), 4):
                yield (
                    f"{name!r} in {first[name].name} and {other!r} in {first[other].name} were read as two types, but "
                    f"share {len(shared):,} ids, such as {shared[0].as_py()!r}. Say whether they are. {HOW_TO_NAME}"
                )


def _misnamed(read: list[_Read], types: Sequence[str]) -> Iterator[str]:
    """A table under another's types still has its own header."""
    for relation in read:
        layout = relation.parts.report.layout if relation.parts.report else ColumnRoles()
        for label, name in zip((layout.source, layout.target), layout.sides or (), strict=False):
            if type_key(name) != type_key(label) in map(type_key, types):
                yield f"{relation.name} has the column {label}, but was given as {name!r}. Check its types."
            elif unused := [other for other in layout.left if type_key(other) == type_key(name) != type_key(label)]:
                yield (
                    f"{relation.name} has the column {unused[0]}, but its ids of {name!r} were taken from {label}. "
                    f"Keep only the two columns of the ends, or name those with source= and target=. {HOW_TO_PASS}"
                )


def _copies(read: list[_Read]) -> Iterator[str]:
    for at, relation in enumerate(read):
        for other in read[:at] if relation.arcs.weighted else ():
            if relation.ids == other.ids and relation.arcs.fingerprint() == other.arcs.fingerprint():
                yield f"{relation.name} repeats the edges of {other.name}, which doubles their weights. Leave one out."


def _without(ids: pa.Array, others: pa.Array) -> pa.Array:
    return ids.filter(pc.invert(pc.is_in(ids, others)))


def _loosely(ids: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(pc.utf8_lower(pc.utf8_trim_whitespace(ids)), "0")
