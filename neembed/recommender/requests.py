"""What a recommender is asked, checked against its graph alone, so that a slip costs no training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, to_numpy
from neembed.embedding.index import (
    is_collection,
    listed_for,
    positions_among,
    refuse_near_misses,
    require_known,
    require_same_spelling,
)
from neembed.embedding.queries import MAX_K, Group, require_room_for_hits
from neembed.graph import Graph
from neembed.graph.more_rows import rows_like
from neembed.graph.nodes import NO_TYPE, NodeIndex, prefixed
from neembed.graph.pairs import (
    NO_NODES,
    Types,
    column_names,
    edges_like,
    first_side_first,
    only_relation,
    require_types,
    types_of,
)
from neembed.table.approximate import require_faiss
from neembed.table.search import Among

UNKNOWN = ("error", "popular")
_ALIKE = "Write every id in that way, even a new one."


class Arguments(NamedTuple):
    """Those of `Recommender.recommend`, as they were given."""

    ids: Any
    k: int
    among: Any = None
    exclude_known: bool = True
    new_edges: Any = None
    approximate: bool = False
    exclude: Any = None
    unknown: str = "error"


class Request(NamedTuple):
    ids: pa.Array
    rows: np.ndarray  # -1 for an id that the graph lacks
    groups: list[Group]
    k: int
    exclude_known: bool
    new: Graph | None
    in_new: np.ndarray  # each id's position there, or -1
    approximate: bool
    exclude: Graph | None

    def is_in_order(self) -> bool:
        """Whether one group after another gives the ids as they were asked for."""
        return all(np.all(np.diff(group) == 1) for group, _ in self.groups)


class Requests:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._types = graph, types_of(graph)
        self._index = graph.nodes

    def checked(self, given: Arguments, are_kept: bool = True) -> Request:
        """Unless the results `are_kept`, they need no room if they can be passed on in batches."""
        exclude_known, approximate = checks.flags(exclude_known=given.exclude_known, approximate=given.approximate)
        if approximate:
            require_faiss()
        k = checks.whole_number("k", given.k, 1, MAX_K)
        new = None if given.new_edges is None else rows_like(given.new_edges, self._graph, "new_edges", are_whole=False)
        candidates, serves_all = self.among(given.among), checks.choice("unknown", given.unknown, UNKNOWN) == "popular"
        for_new = "To serve a new one, pass its new_edges, or unknown='popular' for the most popular."
        with self.explained(_ALIKE if serves_all else for_new, new):
            asked, rows, in_new, codes = self._asked(given.ids, new, serves_all)
        groups: list[Group] = [(np.arange(len(asked)), candidates)]
        if given.among is None and self._types and len(asked):
            groups = candidate_groups(self._index, self._types, codes)
        exclude = self._excluded(given.exclude)
        request = Request(asked, rows, groups, k, exclude_known, new, in_new, approximate, exclude)
        if are_kept or not request.is_in_order():
            require_room_for_hits(len(asked), min(k, self._graph.num_nodes if candidates is None else len(candidates)))
        return request

    def among(self, among: Any) -> Among:
        ids = listed_for(self._index, among, "among") if is_collection(among) else among
        if is_collection(ids) and len(found := self._known(ids)):
            return found
        with self.explained():
            return positions_among(self._index, ids)

    def basket(self, items: Any) -> np.ndarray:
        """As in `among`, those that the graph lacks are passed over, unless it lacks them all."""
        if not len(found := self._known(items := listed_for(self._index, items, "items"))):
            with self.explained():
                require_known(self._index, items, np.zeros(len(items), np.bool_))
        relation = only_relation(self._graph)
        if relation and len(found) and np.ptp(self._index.codes[found]):
            raise InputError(f"items has ids of both {relation[0]!r} and {relation[1]!r}. Give those of one side.")
        return found

    def _known(self, ids: Any) -> np.ndarray:
        is_known = (positions := self._index.find(ids)) >= 0
        if is_known.any() and not is_known.all():
            with self.explained(_ALIKE):
                require_known(self._index, ids, is_known | ~self._are_misspelled(as_ids(ids, what="ids")))
        return np.unique(positions[is_known])

    @contextmanager
    def explained(
        self, way_out: str = "A new one is known only after update.", new: Graph | None = None
    ) -> Iterator[None]:
        """For an unknown id, which is more often a bare one than a new one."""
        try:
            yield
        except KeyError as error:
            problem = error.args[0].replace("the embedding", "the graph")
            spelling = f"Its ids are such as {self._graph.ids[[0, -1]].tolist()}"
            if new is not None and new.num_pairs:
                way_out += f" One of those given was read as {tuple(first_side_first(new).iloc[0, :2].tolist())}."
            raise KeyError(f"{problem} {spelling}{', with their type' * self._index.is_spelled}. {way_out}") from None

    def _excluded(self, pairs: Any) -> Graph | None:
        if pairs is None:
            return None
        ends = {"source": "id", "target": "candidate"} if column_names(pairs) >= {"id", "candidate"} else {}
        own = edges_like(pairs, self._graph, "exclude", weight=None, directed=self._graph.directed, **ends)
        if own is not None:
            require_types(self._index, own, "exclude")
            require_same_spelling(self._index, own.nodes, "exclude has")
        return own

    def _asked(
        self, ids: Any, new: Graph | None, serves_all: bool
    ) -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray]:
        """The ids, their positions in the graph and in `new`, and their types' codes.

        New ids are looked up apart, so that serving one costs nothing for each of the graph's.
        """
        index, theirs = self._index, NO_NODES if new is None else new.nodes
        spelled, codes, relation = index.spelling(theirs), index.codes_of(theirs), only_relation(self._graph)
        more = np.flatnonzero((positions := index.find(spelled)) < 0)
        refuse_near_misses(index.lookup, spelled.take(more), "new_edges has")
        is_first = codes == index.types.index(relation[0]) if relation else np.ones(len(codes), np.bool_)
        if relation and index.hidden_types:  # a new user may have the number of an item
            spelled = pc.if_else(is_first, theirs.bare, spelled.cast(pa.large_string()))
        more = more[is_first[more]] if ids is None else more[np.argsort(~is_first[more], kind="stable")]
        more_ids = as_ids(spelled.take(more), what="new_edges")
        kind = pa.int64() if more_ids.type == index.ids.type == pa.int64() else pa.large_string()
        if ids is None:
            rows = np.asarray(index.of_type(relation[0]) if relation else np.arange(len(index)), np.int64)
            asked = pa.concat_arrays([index.ids.take(rows).cast(kind), more_ids.cast(kind)])
            rows, in_new = np.append(rows, np.full(len(more), -1)), np.append(np.full(len(rows), -1), more)
        else:
            in_new = np.append(more, -1)[IdIndex(to_numpy(more_ids)).find(ids := listed_for(index, ids))]
            rows = np.where(in_new < 0, index.find(ids), -1)
            asked, is_known = as_ids(ids, what="ids"), (rows >= 0) | (in_new >= 0)
            require_known(index, ids, is_known | (serves_all and ~self._are_misspelled(asked)))
            asked = asked.cast(kind) if asked.type == pa.int64() else asked
        old = np.flatnonzero(positions >= 0)
        in_new = np.where(rows >= 0, np.append(old, -1)[IdIndex(positions[old]).find(rows)], in_new)
        codes = np.where(rows >= 0, index.codes[rows], np.append(codes, NO_TYPE)[in_new])
        if len(strangers := np.flatnonzero((rows < 0) & (in_new < 0))):
            codes[strangers] = self._guessed_codes(asked.take(strangers))
        return asked, rows, in_new, codes

    def _are_misspelled(self, ids: pa.Array) -> np.ndarray:
        """With a prefix too few or too many, or a wrong one, known ids would pass for new ones."""
        index, text = self._index, ids.cast(pa.large_string())
        others = [prefixed(name, ids) for name in index.prefixes]
        if index.hidden_types:
            others.append(pc.replace_substring_regex(text, "^[^:]+:(.)", r"\1"))
        flags = np.any([np.zeros(len(ids), np.bool_), *(index.find(it) >= 0 for it in others)], axis=0)
        if index.is_spelled and index.declared:
            is_own = np.any([to_numpy(pc.starts_with(text, f"{name}:")) for name in index.types], axis=0)
            flags |= to_numpy(pc.match_substring(text, ":")) & ~is_own
        return flags

    def _guessed_codes(self, ids: pa.Array) -> np.ndarray:
        """Of unknown ids: the type that they spell, or else that of the graph's first sources."""
        codes, ends = self._index.split(ids, None)[0], self._graph.parts.end_types
        return np.where(codes >= 0, codes, self._index.types.index(ends[0][0]) if ends else NO_TYPE)


def candidate_groups(nodes: NodeIndex, types: Types, codes: np.ndarray) -> list[Group]:
    """The queries with each of `codes`, in order of appearance, and the `nodes` of the types that it has edges to."""
    linked = list(types.values())
    return [
        (np.flatnonzero(codes == code), None if code < 0 else nodes.of_type(*linked[code]))
        for code in codes[np.sort(np.unique(codes, return_index=True)[1])]
    ]
