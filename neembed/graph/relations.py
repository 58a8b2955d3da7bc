"""A typed graph from relations. Each is read as a bipartite graph is, and they are joined by their ids."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.options import ENDS, Options
from neembed.base.pieces import counted
from neembed.graph.building import build
from neembed.graph.combining import on_nodes
from neembed.graph.nodes import NO_TYPE, NodeIndex, prefixed_by
from neembed.graph.numbering import Numbering, checked_nodes, distinct
from neembed.graph.parts import Parts, Report, TableReport
from neembed.io.graphs.files import edges_in_files, is_path
from neembed.io.graphs.frames import edges_in_table
from neembed.runtime import Runtime
from neembed.schema.names import type_key

# The command line has its own words for these.
HOW_TO_NAME = "Name them in a mapping, as in {('paper', 'author'): relation}."
HOW_TO_PASS = "A relation takes options as a pair, as in (relation, {'weight': None})."

_OPTIONS = [*(field.name for field in fields(Options) if field.name != "types"), "nodes", "storage_options"]
_AS_WRITTEN = f"If they are meant so, pass id_type='string'. {HOW_TO_PASS}"


class Relation(NamedTuple):
    data: Any
    key: tuple[str, ...]  # the two types, if the caller named them, with any name of the relation between
    options: dict[str, Any]
    name: str  # for a table, which has none of its own


class _Read(NamedTuple):
    name: str
    parts: Parts
    ids: dict[str, pa.Array]  # of each type, without the prefix
    are_given: bool  # the types' names are the caller's, not the columns'
    relation: Relation


def listed(relations: Any, directed: bool) -> list[Relation]:
    """What `Graph.from_relations` was given."""
    if not isinstance(relations, Mapping | list | tuple) or not relations:
        raise InputError(
            "relations must be a list of one or more tables or paths, or a mapping from (source_type, target_type) "
            f"to each, not this {type(relations).__name__}."
        )
    if not isinstance(relations, Mapping):
        return [_relation(data, (), at, directed) for at, data in enumerate(relations)]
    for key in relations:
        if not (isinstance(key, tuple) and len(key) in (2, 3) and all(isinstance(name, str) for name in key)):
            raise InputError(
                f"relations has the key {key!r:.60}. Write each as ('paper', 'author') or ('paper', 'cites', 'paper')."
            )
    return [_relation(data, key, key, directed) for key, data in relations.items()]


def _relation(data: Any, key: tuple[str, ...], place: Any, directed: bool) -> Relation:
    has_options = isinstance(data, tuple) and len(data) == 2 and isinstance(data[1], Mapping)
    options: dict[str, Any] = {"directed": directed}
    if has_options and not isinstance(data[0], Mapping):  # two mappings are two rows
        data, options = data[0], {**options, **data[1]}
    options["nodes"] = checked_nodes(options.get("nodes"), None)
    return Relation(list(data) if isinstance(data, Iterator) else data, key, options, f"relations[{place!r}]")


def join(relations: Sequence[Relation], runtime: Runtime | None) -> Parts:
    with ExitStack() as stack:
        return _joined([_read(relation, runtime, stack) for relation in relations])


def _joined(read: list[_Read]) -> Parts:
    names, remarks = _agree_on_names(read)
    types = tuple(dict.fromkeys(names[name] for relation in read for name in relation.parts.nodes.types))
    read = [one._replace(ids={names[name]: ids for name, ids in one.ids.items()}) for one in read]
    for check in (_unshared_types, _unshared_ids, _shared_names, _misnamed, _copies):
        for problem in check(read, types):
            raise InputError(problem)

    numbering, own_types = Numbering(), [tuple(names[old] for old in one.parts.nodes.types) for one in read]
    for one, own in zip(read, own_types, strict=True):
        numbering.add(prefixed_by(one.parts.nodes.bare, own, one.parts.nodes.codes))
    for nodes in (it for one in read if (it := one.relation.options.get("nodes")) is not None and len(it)):
        given = NodeIndex(distinct([nodes], "nodes").cast(pa.large_string()), types)
        for stray in given.ids.filter(given.codes == NO_TYPE)[:1].to_pylist():
            raise InputError(f"nodes has {stray!r}, but ids here start with {' or '.join(types)} and a colon. Add one.")
        numbering.add(given.ids)
    ids, positions = numbering.finish("the graph")
    # Once one table has a relation, the others' are named after their types.
    has_relations = any(len(one.relation.key) == 3 or (one.parts.edges and one.parts.edges.names) for one in read)
    given_names = [
        one.relation.key[1:-1] or ("-".join((own * 2)[:2]),) for one, own in zip(read, own_types, strict=True)
    ]
    tables = [
        (one.parts, at, it[0] if has_relations else None)
        for one, at, it in zip(read, positions, given_names, strict=False)
    ]
    parts = on_nodes(tables, NodeIndex(ids, types))
    arcs = parts.arcs
    if np.isinf(arcs.max_weight()):
        parts.close()
        raise InputError("The weights of an edge that several relations give add up to infinity. Scale them down.")
    if not has_relations and (shared := sum(one.parts.arcs.num_arcs for one in read) - arcs.num_arcs):
        remarks.append(
            f"Merged {counted(shared if parts.directed else (shared + 1) // 2, 'edge')} of several relations."
        )
    if arcs.weighted and not all(one.parts.adjacency.weighted for one in read):
        remarks.append("An edge of a relation without weights weighs 1.")
    reports = tuple(
        TableReport(one.name, own, one.parts.num_edges, one.parts.adjacency.weighted, one.parts.report)
        for one, own in zip(read, own_types, strict=True)
    )
    ends = dict.fromkeys((names[source], names[target]) for one in read for source, target in one.parts.end_types)
    return parts._replace(report=Report(None, tuple(remarks), tables=reports), end_types=tuple(ends))


def _read(relation: Relation, runtime: Runtime | None, stack: ExitStack) -> _Read:
    if unknown := [name for name in relation.options if name not in _OPTIONS]:
        raise InputError(f"{relation.name} has the option {unknown[0]!r}. A relation takes {', '.join(_OPTIONS)}.")
    named = {"relation": None} if len(relation.key) == 3 else {}
    options = Options.among(
        {**relation.options, **named, "bipartite": "auto", "types": relation.key[:1] + relation.key[-1:]}
    )
    if is_path(relation.data):
        edges = edges_in_files(relation.data, options, relation.options.get("storage_options"), runtime is not None)
    else:
        edges = edges_in_table(relation.data, options, relation.name)
    try:
        parts = stack.enter_context(closing(build(edges, options, None, runtime)))
    except InputError as error:
        first, *rows = str(error).split("\n")
        has_options = re.search(rf" ({'|'.join(_OPTIONS)})=", first)
        raise InputError("\n".join([f"{first} {HOW_TO_PASS}" if has_options else first, *rows])) from None
    nodes, schema = parts.nodes, parts.schema
    if not nodes.types:
        ends = " and ".join(str(schema and schema.label(end)) for end in ENDS)
        raise InputError(
            f"{edges.name}: its ends, {ends}, do not say which types of node they hold. {HOW_TO_NAME} "
            "Both may be the same type."
        )
    for name in (name for name in nodes.types if ":" in name or not name or name != name.strip()):
        raise InputError(
            f"{edges.name}: {name!r} can't be a type, since a type is the part of an id before its first colon, "
            f"with no space around it. Choose other types. {HOW_TO_NAME}"
        )
    ids = {name: nodes.bare.filter(nodes.codes == nodes.types.index(name)) for name in sorted(nodes.types)}
    for name, own in ids.items() if options.id_type is None else ():
        packed = own.filter(pc.match_substring_regex(own, "[|;,]"))
        lists = packed.filter(pc.is_in(pc.replace_substring_regex(packed, r"^.*[|;,] *", ""), own))
        if 4 * len(lists) > len(own):
            raise InputError(
                f"{edges.name} has ids of {name!r} such as {lists[0].as_py()!r}, which looks like a list. Give each "
                f"its own row. {_AS_WRITTEN}"
            )
    return _Read(edges.name, parts, ids, bool(relation.key) or not nodes.declared, relation)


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
            raise InputError(
                f"{name!r} in {place} and {best!r} in {places[best]} may be one type. Write it alike, or rename one."
            )
    return names, remarks


def _unshared_types(read: list[_Read], _types: Sequence[str]) -> Iterator[str]:
    linked = set(read[0].ids)
    for _ in read:
        linked.update(*(relation.ids for relation in read if linked & {*relation.ids}))
    if apart := next((relation for relation in read if not (relation.are_given or linked & {*relation.ids})), None):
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
            elif len(only_own) == len(own) and not (relation.are_given and _are_numbers(own) == _are_numbers(theirs)):
                one, other = own[0].as_py(), theirs[0].as_py()
                problem = f"shares no id of {name!r} with {others[0].name}: it has {one!r}, and that has {other!r}"
            else:
                continue
            if relation.relation.options.get("id_type") is None:
                yield f"{relation.name} {problem}. If they are the same nodes, write them alike. {_AS_WRITTEN}"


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
                    f"{name!r} in {first[name].name} and {other!r} in {first[other].name} are named as two types, but "
                    f"share {len(shared):,} ids, such as {shared[0].as_py()!r}. Say whether they are. {HOW_TO_NAME}"
                )


def _misnamed(read: list[_Read], types: Sequence[str]) -> Iterator[str]:
    """A table under another's types still has its own header."""
    way_out = f"Check its types. If they are right, name its ends with source= and target=. {HOW_TO_PASS}"
    for one in (one for one in read if one.relation.key and one.relation.options.get("source") is None):
        schema: Any = one.parts.schema
        for label, name in zip(map(schema.label, ENDS), schema.sides, strict=True):
            unused = [schema.labels[at] for at in schema.unused if type_key(schema.labels[at]) == type_key(name)]
            if type_key(name) != type_key(label) and (unused or type_key(label) in map(type_key, types)):
                yield f"{one.name} has the column {[*unused, label][0]}, but {label} was given as {name!r}. {way_out}"


def _copies(read: list[_Read], _types: Sequence[str]) -> Iterator[str]:
    weighted = [
        one for one in read if one.parts.adjacency.weighted and len(one.relation.key) < 3 and not one.parts.edges
    ]
    for one, other in combinations(weighted, 2):
        if one.ids == other.ids and len({it.parts.arcs.fingerprint() for it in (one, other)}) == 1:
            yield f"{other.name} repeats the edges of {one.name}, which would double their weights. Leave one out."


def _are_numbers(ids: pa.Array) -> bool:
    return bool(pc.all(pc.utf8_is_decimal(ids)).as_py())


def _without(ids: pa.Array, others: pa.Array) -> pa.Array:
    return ids.filter(pc.invert(pc.is_in(ids, others)))


def _loosely(ids: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(pc.utf8_lower(pc.utf8_trim_whitespace(ids)), "0")
