"""Types of node: what the names of columns, and the prefixes of ids, say of them."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import of_type
from neembed.graph import names

Pair = tuple[str, str]

_MAX_PREFIXES = 60  # with more, a colon is just a part of the ids
_PREFIX = re.compile(r"([^\W\d][^:]*):(?!//)")
_KEY_WORDS = frozenset({"id", "ids", "key", "uuid", "guid", "pk", "fk", "idx"})
_NO_TYPE = re.compile(r"|(node|vertex|name|index|unnamed|column|col|field|var)\d*|[cfvx]?\d+")
# Such a column names another node of the type beside it, or may.
_RELATIVES = frozenset(
    "child cited cites citing followed followee follower following follows friend manager neighbor neighbour "  # noqa: SIM905
    "other parent related similar".split()
)
_ROLES = _RELATIVES | names.END_WORDS | {"start", "end", "left", "right"}
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]{0,14})[.,]0$"
_TAG = re.compile(r"[\dabijxy]")


def type_key(name: str) -> str:
    """The same for `paper`, `Papers`, `paper_id` and `PaperID`."""
    return re.sub(r"(?<=.)(id|s)+$", "", "".join(_stem(name)))


def is_key(name: str) -> bool:
    """True of `paper_id`, but not of `id` or `row_id`."""
    return not _KEY_WORDS.isdisjoint(names.words(name)) and _is_type(name) and not names.is_row_number(name)


def named_types(source: str, target: str) -> Pair | None:
    """The types that the names of a relation's ends give. Both of `citing_paper` and `cited_paper` are `paper`."""
    spaces = names.id_space(source), names.id_space(target)
    if spaces[0] and spaces[1]:
        return spaces[0], spaces[1]
    source, target = names.undeclared(source), names.undeclared(target)
    if not (_is_type(source) and _is_type(target)):
        return None
    if type_key(source) == type_key(target):  # `gene` beside `gene_id` is no relation, but a list of names
        return (source, source) if names.normal(source) == names.normal(target) else None
    stems = _stem(source), _stem(target)
    bare = [_without_role(stem) for stem in stems]
    one, other = map("_".join, bare)
    if one == other or (one and other and bare[0] != stems[0] and bare[1] != stems[1]):
        return (one, other) if _is_type(one) and _is_type(other) else None
    shorter, longer = sorted(stems, key=len)
    may_be_one = longer[-len(shorter) :] == shorter  # as `user` and `blocked_user` are, but not `group` and `age_group`
    return None if may_be_one or any(map(_RELATIVES.issuperset, stems)) else (source, target)


def find_types(columns: Sequence[str], types: Pair) -> tuple[int, int] | None:
    """The positions of the two columns that are named for two different types."""
    keys = list(map(type_key, columns))
    found = [[at for at, key in enumerate(keys) if key == type_key(name)] for name in types]
    return (found[0][0], found[1][0]) if len(found[0]) == len(found[1]) == 1 and found[0] != found[1] else None


def prefixes(ids: np.ndarray) -> dict[str, range]:
    """The positions of each type among ids in order, if every id starts with one, as `paper:7` does."""
    found, at = dict[str, range](), 0
    while at < len(ids):
        if len(found) == _MAX_PREFIXES or not (match := _PREFIX.match(str(ids[at]))):
            return {}
        found[match[1]] = of_type(ids, match[1])
        at = found[match[1]].stop
    return found


def type_named(column: object, types: Collection[str]) -> str | None:
    """The one of `types` that a column is named for."""
    if not isinstance(column, str) or column in types:
        return column if isinstance(column, str) else None
    alike = [name for name in types if names.normal(name) == names.normal(column)]
    alike = alike or [name for name in types if _is_type(column) and type_key(name) == type_key(column)]
    return alike[0] if len(alike) == 1 else None


def column_types(columns: Collection[Any], types: Collection[str]) -> dict[Any, str]:
    """The columns that are named for `types`, in order: each by itself, or two together as a relation's ends."""
    found = {column: name for column in columns if (name := type_named(column, types))}
    if types and len(found) < 2:
        for ends in combinations([column for column in columns if isinstance(column, str)], 2):
            source, target = (type_named(name, types) for name in named_types(*ends) or (None, None))
            if source and target:
                return {ends[0]: source, ends[1]: target}
    exact = {column: name for column, name in found.items() if names.normal(column) == names.normal(name)}
    return exact if len(exact) == 2 and set(exact.values()) == set(found.values()) else found


def positions_of_types(ids: np.ndarray, types: Iterable[str]) -> np.ndarray | range:
    """Ascending, among ids in order."""
    runs = sorted((of_type(ids, name) for name in set(types)), key=lambda run: run.start) or [range(0)]
    return runs[0] if len(runs) == 1 else np.concatenate([np.arange(run.start, run.stop) for run in runs])


def as_integers(ids: pa.Array) -> pa.Array:
    """`7` for `7.0` if all are so, which is how pandas writes a column of integers that had a gap."""
    if pa.types.is_integer(ids.type) or not len(ids) or not re.match(_WHOLE_FLOAT, ids[0].as_py()):
        return ids
    is_float = pc.and_(pc.match_substring_regex(ids, _WHOLE_FLOAT), pc.ends_with(ids, ids[0].as_py()[-2:]))
    return pc.utf8_slice_codeunits(ids, 0, -2) if pc.all(is_float).as_py() else ids


def spelled_like(known: np.ndarray, ids: pa.Array, column: object) -> pa.Array:
    """A table's ids as the `known` ones are spelled: without `.0`, and with the type that the column is named for."""
    types = prefixes(known)
    name = type_named(column, types)
    if len(known) and not re.search(r"[.,]0$", str(known[types[name].start if name else 0])):
        ids = as_integers(ids)
    if name is None:
        return ids
    ids = ids.cast(pa.large_string())
    starts = {other: pc.sum(pc.starts_with(ids, f"{other}:"), min_count=0).as_py() for other in types}
    return ids if starts[name] or sum(starts.values()) == len(ids) else prefixed(name, ids)


def prefixed(name: str, ids: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(ids, 0, 0, f"{name}:")


def _stem(name: str) -> list[str]:
    return [word for word in names.words(name) if word not in _KEY_WORDS]


def _without_role(stem: list[str]) -> list[str]:
    return [word for at, word in enumerate(stem) if word not in _ROLES and not (at and _TAG.fullmatch(word))]


def _is_type(name: str) -> bool:
    return _NO_TYPE.fullmatch("".join(_stem(name))) is None
