"""Every reader hands its edges to a `Builder`, which applies the rules for ids, weights and direction."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError, warn
from neembed.base.ids import BadValue, as_ids, to_numpy
from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.evidence.census import OF_ALL_FILES, Census, Counts
from neembed.graph.evidence.clue import Clue, Doubt, Finding, first_finding
from neembed.graph.numbering import Numbering
from neembed.graph.options import Options
from neembed.graph.rows import HeldRows, RowStore, Rules
from neembed.graph.shards import ArcShards
from neembed.graph.spellings import slips
from neembed.graph.weights import WeightReader
from neembed.runtime import Runtime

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
    adjacency: Adjacency | ArcShards  # whole, or on a cluster
    directed: bool
    num_edges: int
    report: Report | None = None
    types: tuple[str, ...] = ()  # the prefixes of the ids, in the order given: a bipartite graph's first column first
    relations: tuple[tuple[str, str], ...] = ()  # the source's and the target's type of each, where those were named


@dataclass
class Reading:
    """What a builder has learnt beside the rows themselves."""

    layout: ColumnRoles | None = None
    layout_place: str = ""
    saw_arcs: bool = False
    remarks: dict[str, None] = field(default_factory=dict)
    evidence: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    doubts: list[tuple[Doubt, int, str | None]] = field(
        default_factory=list
    )  # with the file's first batch, and question
    file_starts: list[int] = field(default_factory=list)
    unfit_weight: str = ""
    only_timestamps: bool = True  # among weights that are a guess


class Builder:
    def __init__(self, options: Options, name: str, rows: RowStore | None = None) -> None:
        self.options, self.name, self.reading, self.rows = options, name, Reading(), rows or HeldRows()

    @classmethod
    def build(cls, options: Options, name: str, read: Callable[[Any], None], runtime: Runtime | None) -> Parts:
        """What read(builder) gives, in shards on a runtime's workers if there is one."""
        from neembed.graph.spooled_rows import SpooledRows

        with closing(SpooledRows(runtime) if runtime else HeldRows()) as rows:
            read(builder := cls(options, name, rows))
            return builder.finish()

    def read_each(self, read: Callable[["Builder", Any], None], items: list[Any]) -> None:
        """read(builder, item) for each file or table, or what a Dask task gives, wherever the rows are to be kept."""
        self.rows.read_each(self, read, items)

    def take_in(self, other: Reading, first_batch: int) -> None:
        """What another builder has read, as if this one had."""
        own = self.reading
        if other.layout:
            self._agree(other.layout, other.layout_place)
        own.doubts += [(doubt, first_batch + at, None if it in own.evidence else it) for doubt, at, it in other.doubts]
        own.file_starts += [first_batch + at for at in other.file_starts]
        own.remarks |= other.remarks
        own.evidence |= {question: it for question, it in other.evidence.items() if question not in own.evidence}
        own.warnings += other.warnings
        own.saw_arcs |= other.saw_arcs
        own.only_timestamps &= other.only_timestamps
        own.unfit_weight = own.unfit_weight or other.unfit_weight

    def decide(self, question: str | None, clues: Iterable[Clue], seen: Any) -> Finding:
        finding = first_finding(clues, seen).accepted()
        self.note(question, finding)
        return finding

    def note(self, question: str | None, finding: Finding, answer: str = "") -> None:
        if finding.clue.warn:
            is_first = question not in self.reading.evidence
            self.reading.doubts.append((finding.as_doubt(), self.rows.count, question if is_first else None))
        if question is not None:
            self.explain(question, f"{answer}, by {finding.clue.sign}" if answer else finding.clue.sign)

    def explain(self, question: str, answer: str) -> None:
        self.reading.evidence.setdefault(question, answer)

    def read_weights(self, reader: WeightReader, values: Any) -> np.ndarray | None:
        """A weight that is only likely never costs an edge, or the file."""
        reading = self.reading
        if reading.layout is None or reading.layout.certainty != "likely":
            return reader.read(values)
        if reading.unfit_weight:
            return None
        try:
            weights = reader.read(values)
        except InputError as error:
            reading.unfit_weight = error.problem if isinstance(error, BadValue) else str(error)
            return None
        if not weights.all():
            reading.unfit_weight = (
                f"some are zero. To use them and leave out those edges, pass weight={reading.layout.weight}. "
                "To keep every edge, pass weight=None."
            )
        return weights

    def begin(self, layout: ColumnRoles, place: str) -> None:
        """Start a file or partition, which must agree with those before it."""
        self.reading.file_starts.append(self.rows.count)
        if layout.sides is None:
            layout = layout._replace(sides=ROLES if self.options.bipartite else self.options.types)
        self._agree(layout, place)

    def _agree(self, layout: ColumnRoles, place: str) -> None:
        reading = self.reading
        if reading.layout is None:
            reading.layout, reading.layout_place = layout, place
        elif _signature(layout) != _signature(reading.layout):
            raise InputError(
                f"{place} has its edges in {_describe(layout)}, but {reading.layout_place} has them in "
                f"{_describe(reading.layout)}. Give all the files the same columns and header."
            )
        elif str(layout.weight).casefold() != str(reading.layout.weight).casefold():
            reading.layout = layout if layout.weight else reading.layout
            reading.unfit_weight = "only some of the files have them. Add them to the others, or pass weight=None."

    def warn(self, message: str) -> None:
        """It is given at the end, in the caller."""
        self.reading.warnings.append(message)

    def remark(self, text: str) -> None:
        self.reading.remarks[text] = None

    def add_edges(
        self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: bool | np.ndarray = False
    ) -> None:
        """Take checked ids and weights. If the graph is directed, edges marked `two_way` become two arcs."""
        if len(sources):
            if (layout := self.reading.layout) and layout.certainty == "guess" and self.reading.only_timestamps:
                self.reading.only_timestamps = _are_timestamps(weights)
            self.rows.add(self._on_side(sources, 0), self._on_side(targets, 1), weights, two_way)

    def add_nodes(self, ids: pa.Array, side: int | None = None) -> None:
        self.rows.add_nodes(ids if side is None else self._on_side(ids, side))

    def _on_side(self, ids: pa.Array, side: int) -> pa.Array:
        if not ((layout := self.reading.layout) and layout.sides):
            return ids
        prefix, joint = (pa.scalar(text, pa.large_string()) for text in (layout.sides[side], ":"))
        return pc.binary_join_element_wise(prefix, ids.cast(pa.large_string()), joint)

    def finish(self) -> Parts:
        options, reading = self.options, self.reading
        if not self.rows.count or reading.layout is None:
            raise self._no_edges()
        for nodes in self._callers_nodes(reading.layout):
            self.add_nodes(nodes)
        layout = self._settle_weights(reading.layout)
        directed = reading.saw_arcs if options.directed is None else options.directed
        counts = Counts(to_numpy(self.rows.number(self.name)), self.rows)
        may_slip = options.id_type is None and not options.is_relation  # whose types are judged one by one
        slipped = (
            [f"{self.name} {slip}" for slip in slips(counts.ids)] if may_slip else []
        )  # before a prefix hides them
        if layout.spaces and not layout.sides and Census(counts).shared_ids():
            reading.layout = layout = layout._replace(sides=layout.spaces)
            counts = Counts(self._keep_apart(layout, counts), self.rows)
        release_memory()
        for doubt in (*slipped, *self._doubts(counts)):
            self.warn(doubt)
        for message in dict.fromkeys(reading.warnings):
            warn(message)

        # Rows are judged as written, or a file that lists both directions would pass at half the limit.
        ids, limit = counts.ids, None if options.count_repeats else options.min_weight
        rules = Rules(directed, layout.weight is not None, options.count_repeats, limit)
        del counts
        arcs, tally, dropped = self.rows.link(len(ids), rules)
        self._remark_on_dropped(dropped, limit)
        if arcs is None:
            raise self._no_edges()
        merged = tally.rows - tally.as_written, tally.as_written - tally.edges
        arcs, num_edges = self._checked_sums(ids, arcs, directed, tally.edges) if arcs.weighted else (arcs, tally.edges)
        report = Report(layout, *merged, tuple(reading.remarks), tuple(reading.evidence.items()))
        relations = (layout.sides,) if layout.sides else ()
        return Parts(ids, arcs, directed, num_edges, report, tuple(dict.fromkeys(layout.sides or ())), relations)

    def _no_edges(self) -> InputError:
        causes = "".join(f" {remark}" for remark in list(self.reading.remarks)[:3])
        return InputError(f"Found no edges in {self.name}.{causes} A graph needs at least one edge.")

    def _callers_nodes(self, layout: ColumnRoles) -> Iterator[pa.Array]:
        if self.options.nodes is not None:
            nodes = as_ids(self.options.nodes, what="nodes", id_type=self.options.id_type)
            yield require_prefixes(nodes, layout.sides) if layout.sides else nodes

    def _settle_weights(self, layout: ColumnRoles) -> ColumnRoles:
        is_time, unfit = layout.certainty == "guess" and self.reading.only_timestamps, self.reading.unfit_weight
        if layout.weight and (is_time or unfit):
            if is_time:
                self.remark(
                    f"{layout.weight.capitalize()} holds timestamps, so it is no weight. weight=2 makes it one."
                )
            else:
                self.warn(f"{self.name} is read without the weights in {layout.weight}: {unfit}")
            self.reading.evidence["weight"] = "timestamps" if is_time else "a value that is unfit"
            layout = layout._replace(weight=None, left=(*layout.left, layout.weight))
        if self.options.min_weight is not None and layout.weight is None and not self.options.count_repeats:
            raise InputError(
                f"min_weight is set, but {self.name} has no weights. Name their column with weight=, "
                "or pass count_repeats=True."
            )
        return layout

    def _keep_apart(self, layout: ColumnRoles, counts: Counts) -> np.ndarray:
        """Number the nodes again, each with the prefix of its kind."""
        numbering, positions = Numbering(), np.zeros(counts.sides.shape, np.int32)
        sides = [self._on_side(pa.array(counts.ids[flags]), side) for side, flags in enumerate(counts.sides)]
        for column in (*sides, *self._callers_nodes(layout)):
            numbering.add(column)
        ids, columns = numbering.finish(self.name)
        positions[counts.sides] = np.concatenate(columns[:2])
        self.rows.renumber(positions)
        self.remark(f"The two kinds of node share ids, so each id starts with {' or '.join(layout.sides or ())}.")
        return to_numpy(ids)

    def _doubts(self, counts: Counts) -> Iterator[str]:
        """The warnings of the evidence, once for each clue."""
        evidence, batches = self.reading.evidence, self.rows.count
        starts, settled = sorted({*self.reading.file_starts, batches}), dict[tuple[str, str], Any]()
        for doubt, first, question in self.reading.doubts:
            while first < batches and doubt.advice:
                if not (found := settled.get(clue := (doubt.sign, doubt.advice))) and clue not in settled:
                    census = Census(counts, slice(first, starts[bisect_right(starts, first)]), doubt.found)
                    if found := doubt.only_if is None or doubt.only_if(census):
                        yield doubt.worded(found)
                    if found or doubt.only_if in OF_ALL_FILES:
                        settled[clue] = found
                if found or doubt.otherwise is None:
                    break
                if question is not None:
                    evidence[question] = evidence[question].replace(doubt.sign, doubt.otherwise.sign)
                doubt = doubt.otherwise

    def _checked_sums(
        self, ids: np.ndarray, arcs: Adjacency | ArcShards, directed: bool, edges: int
    ) -> tuple[Adjacency | ArcShards, int]:
        shards, limit = ArcShards.of(arcs), self.options.min_weight
        try:
            for infinite in filter(None, shards.group.map(_first_infinite)):
                source, target = ids[infinite].tolist()
                raise InputError(
                    f"{self.name}: the weights of the repeated edge from {source!r} to {target!r} add up to infinity. "
                    "Scale the weights down."
                )
            if limit and self.options.count_repeats:
                shards = shards.replaced(_heavy_arcs, limit)
                self._remark_on_dropped(edges - (edges := shards.count_edges(directed)), limit)
            if not edges:
                raise self._no_edges()
        except InputError:
            shards.close()
            raise
        return shards.settled(), edges

    def _remark_on_dropped(self, count: int, limit: float | None) -> None:
        if count:
            reason = f"a weight under min_weight={limit:g}" if limit else "a weight of zero"
            self.remark(f"Left out {counted(count, 'edge')} with {reason}.")


def _first_infinite(arcs: Adjacency) -> list[int]:
    if arcs.weights is None or np.isfinite(arcs.weights.max(initial=0)):
        return []
    arc = np.argmax(arcs.weights)
    return [int(arcs.offsets.searchsorted(arc, "right")) - 1, int(arcs.targets[arc])]


def _heavy_arcs(arcs: Adjacency, limit: float) -> Adjacency:
    return arcs if arcs.weights is None else arcs.without(arcs.weights < limit)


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
