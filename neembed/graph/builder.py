"""Every reader hands its edges to a `Builder`, which applies the rules for ids, weights and direction."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError, warn
from neembed.base.ids import BadValue, as_ids
from neembed.graph.adjacency import Adjacency
from neembed.graph.evidence.census import OF_ALL_FILES, Census
from neembed.graph.evidence.clue import Clue, Finding, first_finding
from neembed.graph.merge import Ends, add_reverse_arcs, link_unweighted, link_weighted, sum_repeats, unpack
from neembed.graph.numbering import Numbering
from neembed.graph.options import Options
from neembed.graph.spellings import slips
from neembed.graph.weights import WeightReader

ROLES = ("source", "target")

_EARLIEST_TIMESTAMP = 10**8


class ColumnRoles(NamedTuple):
    """Where a table or file keeps its edges, in words for the user."""

    source: str = "source"
    target: str = "target"
    weight: str | None = None
    certainty: str = "sure"  # a "guess" is no weight if it holds timestamps, and a "likely" one if a value is unfit
    left: tuple[str, ...] = ()
    sides: tuple[str, str] | None = None  # the types of the ends, which are the prefixes of their ids
    spaces: tuple[str, str] | None = None  # prefixes for two declared kinds of node, used only if they share an id


class Report(NamedTuple):
    """What happened to the input on its way to a graph."""

    layout: ColumnRoles
    repeats: int
    reversed: int
    remarks: tuple[str, ...]
    evidence: tuple[tuple[str, str], ...] = ()  # each question, and what decided it in the first file
    relations: tuple["RelationReport", ...] = ()  # if there are some, they hold all but the remarks


class RelationReport(NamedTuple):
    name: str
    types: tuple[str, ...]
    num_edges: int
    weighted: bool
    report: Report | None


class Parts(NamedTuple):
    """All that a `Graph` is made of."""

    ids: np.ndarray
    adjacency: Adjacency
    directed: bool
    num_edges: int
    report: Report | None = None
    types: tuple[str, ...] = ()  # the prefixes of the ids, in the order given: a bipartite graph's first column first
    relations: tuple[tuple[str, str], ...] = ()  # the source's and the target's type of each, where those were named


class _Batch(NamedTuple):
    sources: int  # columns of the numbering
    targets: int
    weights: np.ndarray | None
    two_way: bool | np.ndarray


class Builder:
    def __init__(self, options: Options, name: str) -> None:
        self.options = options
        self.name = name
        self.saw_arcs = False  # set by a reader whose format says that the graph is directed
        self._layout: ColumnRoles | None = None
        self._layout_place = name
        self._numbering = Numbering()
        self._batches: list[_Batch] = []
        self._remarks: dict[str, None] = {}
        self._evidence: dict[str, str] = {}
        self._findings: list[
            tuple[Finding, int, str | None]
        ] = []  # that may warn: its file's first batch, its question
        self._file_starts: list[int] = []
        self._unfit_weight = ""

    def decide(self, question: str | None, clues: Iterable[Clue], seen: Any) -> Finding:
        finding = first_finding(clues, seen).accepted()
        self.note(question, finding)
        return finding

    def note(self, question: str | None, finding: Finding, answer: str = "") -> None:
        if finding.clue.warn:
            self._findings.append((finding, len(self._batches), None if question in self._evidence else question))
        if question is not None:
            self.explain(question, f"{answer}, by {finding.clue.sign}" if answer else finding.clue.sign)

    def explain(self, question: str, answer: str) -> None:
        self._evidence.setdefault(question, answer)

    def read_weights(self, reader: WeightReader, values: Any) -> np.ndarray | None:
        """A weight that is only likely never costs an edge, or the file."""
        if self._layout is None or self._layout.certainty != "likely":
            return reader.read(values)
        if self._unfit_weight:
            return None
        try:
            weights = reader.read(values)
        except InputError as error:
            self._unfit_weight = error.problem if isinstance(error, BadValue) else str(error)
            return None
        if not weights.all():
            self._unfit_weight = (
                f"some are zero. To use them and leave out those edges, pass weight={self._layout.weight}. "
                "To keep every edge, pass weight=None."
            )
        return weights

    def begin(self, layout: ColumnRoles, place: str) -> None:
        """Start a file or partition, which must agree with those before it."""
        self._file_starts.append(len(self._batches))
        if layout.sides is None:
            layout = layout._replace(sides=ROLES if self.options.bipartite else self.options.types)
        if self._layout is None:
            self._layout, self._layout_place = layout, place
        elif _signature(layout) != _signature(self._layout):
            raise InputError(
                f"{place} has its edges in {_describe(layout)}, but {self._layout_place} has them in "
                f"{_describe(self._layout)}. Give all the files the same columns and header."
            )
        elif str(layout.weight).casefold() != str(self._layout.weight).casefold():
            self._layout = layout if layout.weight else self._layout
            self._unfit_weight = "only some of the files have them. Add them to the others, or pass weight=None."

    @property
    def ends(self) -> str:
        layout = self._layout or ColumnRoles()
        return f"{layout.source} and {layout.target}"

    def warn(self, message: str) -> None:
        warn(message)

    def remark(self, text: str) -> None:
        self._remarks[text] = None

    def add_edges(
        self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: bool | np.ndarray = False
    ) -> None:
        """Take checked ids and weights. If the graph is directed, edges marked `two_way` become two arcs."""
        if len(sources):
            self._batches.append(_Batch(self.add_nodes(sources, 0), self.add_nodes(targets, 1), weights, two_way))

    def add_nodes(self, ids: pa.Array, side: int | None = None) -> int:
        if side is not None and self._layout and self._layout.sides:
            prefix, joint = (pa.scalar(text, pa.large_string()) for text in (self._layout.sides[side], ":"))
            ids = pc.binary_join_element_wise(prefix, ids.cast(pa.large_string()), joint)
        return self._numbering.add(ids)

    def finish(self) -> Parts:
        if not self._batches or self._layout is None:
            raise self._no_edges()
        self._add_callers_nodes(self._layout)
        layout = self._settle_weights(self._layout)
        directed = self.saw_arcs if self.options.directed is None else self.options.directed
        ids, columns = self._numbering.finish(self.name)
        may_slip = self.options.id_type is None and not self.options.is_relation  # whose types are judged one by one
        doubts = [f"{self.name} {slip}" for slip in slips(ids)] if may_slip else []  # before a prefix hides them
        if layout.spaces and not layout.sides and Census(ids, self._ends(columns), 0, 0).shared_ids():
            layout, (ids, columns) = self._keep_apart(layout, ids, columns)
        pa.default_memory_pool().release_unused()
        for doubt in (*doubts, *self._doubts(ids, self._ends(columns))):
            self.warn(doubt)
        ends, weights = self._collect(columns, directed)
        pa.default_memory_pool().release_unused()  # the batches' weights were Arrow's
        if weights is None and not self.options.count_repeats:
            adjacency, tally = link_unweighted(ends, len(ids), directed=directed)
            num_edges = tally.edges
        else:
            keys, weights, tally = sum_repeats(ends, weights, directed=directed)
            keys, weights = self._check_sums(ids, keys, weights)
            adjacency, num_edges = link_weighted(keys, weights, len(ids)), len(keys)
            del keys  # the peak of memory comes next
            adjacency = adjacency if directed else add_reverse_arcs(adjacency)
        merged = tally.rows - tally.as_written, tally.as_written - tally.edges
        report = Report(layout, *merged, tuple(self._remarks), tuple(self._evidence.items()))
        relations = (layout.sides,) if layout.sides else ()
        return Parts(ids, adjacency, directed, num_edges, report, tuple(dict.fromkeys(layout.sides or ())), relations)

    def _no_edges(self) -> InputError:
        causes = "".join(f" {remark}" for remark in list(self._remarks)[:3])
        return InputError(f"Found no edges in {self.name}.{causes} A graph needs at least one edge.")

    def _add_callers_nodes(self, layout: ColumnRoles) -> None:
        if self.options.nodes is None:
            return
        nodes = as_ids(self.options.nodes, what="nodes", id_type=self.options.id_type)
        self.add_nodes(require_prefixes(nodes, layout.sides) if layout.sides else nodes)

    def _settle_weights(self, layout: ColumnRoles) -> ColumnRoles:
        is_time = layout.certainty == "guess" and all(_are_timestamps(batch.weights) for batch in self._batches)
        if layout.weight and (is_time or self._unfit_weight):
            self._batches = [batch._replace(weights=None) for batch in self._batches]
            if is_time:
                self.remark(
                    f"{layout.weight.capitalize()} holds timestamps, so it is no weight. weight=2 makes it one."
                )
            else:
                self.warn(f"{self.name} is read without the weights in {layout.weight}: {self._unfit_weight}")
            self._evidence["weight"] = "timestamps" if is_time else "a value that is unfit"
            layout = layout._replace(weight=None, left=(*layout.left, layout.weight))
        if self.options.min_weight is not None and layout.weight is None and not self.options.count_repeats:
            raise InputError(
                f"min_weight is set, but {self.name} has no weights. Name their column with weight=, "
                "or pass count_repeats=True."
            )
        return layout

    def _ends(self, columns: list[np.ndarray]) -> list[Ends]:
        return [(columns[batch.sources], columns[batch.targets]) for batch in self._batches]

    def _keep_apart(
        self, layout: ColumnRoles, ids: np.ndarray, columns: list[np.ndarray]
    ) -> tuple[ColumnRoles, tuple[np.ndarray, list[np.ndarray]]]:
        """Number the nodes again, each with the prefix of its kind."""
        self._layout = layout = layout._replace(sides=layout.spaces)
        known, batches, self._batches, self._numbering = pa.array(ids), self._batches, [], Numbering()
        for batch in batches:
            self.add_edges(known.take(columns[batch.sources]), known.take(columns[batch.targets]), *batch[2:])
        self._add_callers_nodes(layout)
        self.remark(f"The two kinds of node share ids, so each id starts with {' or '.join(layout.sides or ())}.")
        return layout, self._numbering.finish(self.name)

    def _collect(self, columns: list[np.ndarray], directed: bool) -> tuple[list[Ends], np.ndarray | None]:
        """Move the batches' ends out of `columns`, less the rows that are too light."""
        # Rows are judged as written, or a file that lists both directions would pass at half the limit.
        limit = None if self.options.count_repeats else self.options.min_weight
        ends, all_weights, dropped = [], [], 0
        for batch in self._batches:
            sources, targets, weights = columns[batch.sources], columns[batch.targets], batch.weights
            if directed and np.any(batch.two_way):
                back = batch.two_way & (sources != targets)
                sources, targets = np.append(sources, targets[back]), np.append(targets, sources[back])
                weights = None if weights is None else np.append(weights, weights[back])
            if weights is not None:
                if not (keep := weights >= limit if limit else weights > 0).all():
                    sources, targets, weights = sources[keep], targets[keep], weights[keep]
                    dropped += len(keep) - len(weights)
                all_weights.append(weights)
            ends.append((sources, targets))
        self._remark_on_dropped(dropped, limit)
        self._batches = []
        columns.clear()
        return ends, np.concatenate(all_weights) if all_weights else None

    def _doubts(self, ids: np.ndarray, ends: list[Ends]) -> Iterator[str]:
        """The warnings of the evidence, once for each clue."""
        starts, settled = sorted({*self._file_starts, len(ends)}), dict[Clue, Any]()
        for finding, first, question in self._findings:
            while first < len(ends) and (clue := finding.clue).warn:
                if not (found := settled.get(clue)) and clue not in settled:
                    census = Census(ids, ends, first, starts[bisect_right(starts, first)], finding.found)
                    if found := clue.only_if is None or clue.only_if(census):
                        yield finding.message(found)
                    if found or clue.only_if in OF_ALL_FILES:
                        settled[clue] = found
                if found or finding.otherwise is None:
                    break
                finding = finding.otherwise
                if question is not None:
                    self._evidence[question] = self._evidence[question].replace(clue.sign, finding.clue.sign)

    def _check_sums(self, ids: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        limit = self.options.min_weight
        if limit and not (keep := weights >= limit).all():
            keys, weights = keys[keep], weights[keep]
            self._remark_on_dropped(len(keep) - len(keys), limit)
        if len(keys) == 0:
            raise self._no_edges()
        if np.isinf(weights.max()):
            source, target = (ids[end].tolist()[0] for end in unpack(keys[[np.argmax(weights)]]))
            raise InputError(
                f"{self.name}: the weights of the repeated edge from {source!r} to {target!r} add up to infinity. "
                "Scale the weights down."
            )
        return keys, weights

    def _remark_on_dropped(self, count: int, limit: float | None) -> None:
        if count:
            reason = f"a weight under min_weight={limit:g}" if limit else "a weight of zero"
            self.remark(f"Left out {counted(count, 'edge')} with {reason}.")


def require_prefixes(nodes: pa.Array, types: Sequence[str]) -> pa.Array:
    prefixes = tuple(f"{name}:" for name in types)
    for node in nodes.to_pylist():
        if not str(node).startswith(prefixes):
            raise InputError(f"nodes has {node!r}, but ids here start with {' or '.join(prefixes)} Add one.")
    return nodes


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _are_timestamps(values: np.ndarray | None) -> bool:
    return values is not None and bool(np.all(values >= _EARLIEST_TIMESTAMP) and np.all(values == np.floor(values)))


def _signature(layout: ColumnRoles) -> tuple[object, ...]:
    certain = layout._replace(weight=None) if layout.certainty == "likely" else layout
    return _describe(certain).casefold(), layout.sides


def _describe(layout: ColumnRoles) -> str:
    return ", ".join(name for name in (layout.source, layout.target, layout.weight) if name)
