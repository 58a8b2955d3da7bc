"""One fit: its stages in turn, again from the checkpoint if a worker is lost."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.digest import digest
from neembed.base.errors import InputError, WorkerLost, warn
from neembed.base.memory import require_memory
from neembed.base.progress import Monitor
from neembed.corpus.base import Layout
from neembed.embedding import Contents, contents_of
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.models.diagnostics import check_vectors
from neembed.models.refresh import Refresh
from neembed.models.validation import PairScorer, Validation, cosines
from neembed.runtime import Runtime
from neembed.table import Table
from neembed.training.checkpoint import Checkpoint, Record, TrainingState
from neembed.training.plan import Size, choose_grid, size_of
from neembed.training.shard import ResultKind
from neembed.training.trainer import Stage, Trainer
from neembed.training.warm_start import WarmStart

_MAX_LOSSES = 8  # in a row with no new checkpoint: something keeps killing the workers


Tables = dict[str, Table]  # by kind: "token", "context", "sequence", and any that a `Finish` adds


class Finish(NamedTuple):
    """Work on the trained tables, where they are."""

    apply: Callable[[Tables], Tables]  # gives the results; the tables that it leaves out are freed
    peak_tables: int  # the most that it holds at once, of the model's width
    score_pairs: Callable[[Tables, np.ndarray, np.ndarray], np.ndarray] | None = None  # if not by the tokens' cosine
    results: int = 1  # the width of all that it gives, in the model's widths


class TrainingData(NamedTuple):
    """A model's data, ready to train. With two stages, each fills half of the columns, at unit length."""

    nodes: NodeIndex
    in_data: np.ndarray  # false for ids that are there only for keep_missing
    stages: list[Stage]
    why_no_pairs: str
    why_untrained: str
    links: ArcShards  # the graph, or which tokens follow each other in a sample of the corpus
    train_longer: str  # advice, as a sentence
    notes: Sequence[str] = ()
    corpus_summary: dict[str, int] | None = None
    chosen: dict[str, Any] | None = None  # the values of parameters that may be "auto"
    finish: Finish | None = None
    is_refined: bool = False
    score_pairs: PairScorer = cosines  # during training, for `validation`


Prepare = Callable[[Runtime], AbstractContextManager[TrainingData]]


class Fitted(NamedTuple):
    embeddings: dict[str, Contents]
    history: list[Record]
    attributes: dict[str, Any]  # more for the model


def place(runtime: Runtime, size: Size, rows_bytes: int = 0) -> list[str]:
    or_episodes = " or episode_size" if 4 * size.episode_bytes > size.model_bytes else ""
    way_out = f"Lower dim{or_episodes} to need less. Raise blocks to spread it over more than {size.blocks} workers."
    return runtime.place(size.footprint(rows_bytes), "Training this model", way_out=way_out)


@dataclass(frozen=True)
class Fit:
    runtime: Runtime
    monitor: Monitor
    checkpoint: Checkpoint | None
    gather: bool = False
    keep_context: bool = False
    refresh: Refresh | None = None
    validation: Validation | None = None

    def run(self, prepare: Prepare) -> Fitted:
        """Recovery has no path of its own: it starts over on the other workers, and finds the checkpoint."""
        saves_at_losses: list[int] = []
        while True:
            try:
                with prepare(self.runtime) as data:
                    return self._attempt(data)
            except WorkerLost as lost:
                if self.checkpoint is None:
                    advice = "Give fit a checkpoint (--checkpoint), and it can go on from there."
                    raise WorkerLost(f"{lost} The model is gone. {advice}", lost.address) from None
                saves_at_losses.append(self.checkpoint.saves)
                if saves_at_losses.count(self.checkpoint.saves) >= _MAX_LOSSES or not self.runtime.go_on_without(lost):
                    advice = "The checkpoint is kept: mend the cluster, and make the same call again."
                    raise WorkerLost(f"{lost} Too few workers stay up to go on. {advice}", lost.address) from None
                warn(f"{lost} Going on from the last checkpoint without it.")

    def _attempt(self, data: TrainingData) -> Fitted:
        if not any(stage.corpus.pairs for stage in data.stages):
            raise InputError(f"There is no pair to train: {data.why_no_pairs}")
        if summary := data.corpus_summary:
            shown = [name for name in summary if summary["tokens_kept"] < summary["tokens"] or "kept" not in name]
            counts = (f"{summary[name]:,} {name.replace('_', ' ')}" for name in shown)
            self.monitor.note(f"The corpus has {', '.join(counts)}.")
        for note in data.notes:
            self.monitor.note(note)
        start = None
        if self.refresh:
            arcs = None if data.corpus_summary else data.links
            data = data._replace(nodes=self.refresh.with_old_types(data.nodes, arcs))
            start, overlap = self.refresh.match(data.nodes, data.in_data, arcs)
            self.monitor.note(overlap)
        if self.checkpoint:
            old = self.refresh.fingerprint() if self.refresh else ""
            self.checkpoint.require_data(digest(data.nodes.ids) + data.stages[0].corpus.fingerprint() + old)
            self.checkpoint.choices |= data.chosen or {}

        auc = self.validation and self.validation.scorer(
            data.nodes, contents_of(self.refresh.old).parameters if self.refresh else {}
        )

        def measure(tables: Any, score: Any = data.score_pairs) -> Record:
            return {"validation_auc": auc(score, tables)} if auc else {}

        with ExitStack() as unless_handed_over:
            tables, layout, history = self._train(data, start, measure, unless_handed_over)
            stopped = self.monitor.stops_at(len(data.stages), 0)
            if not stopped and not any(record["pairs"] for record in history):
                way_out = "Raise sample, or set it to 0."
                raise InputError(f"There is no pair to train: subsampling dropped them all. {way_out}")
            if self.refresh and self.refresh.is_foreign:
                self.refresh.scale_new_rows(data.nodes, tables["token"])
            if data.finish:
                trained, tables = tables, data.finish.apply(tables)
                for table in tables.values():
                    unless_handed_over.enter_context(closing(table))
                for table in set(trained.values()) - set(tables.values()):
                    table.close()
            if not tables:  # a trial, which has had all it wanted
                return Fitted({}, history, {})
            own_score = data.finish and data.finish.score_pairs
            history[-1].update(measure(tables, own_score) if own_score else measure([tables["token"]], cosines))
            embeddings = {}
            for kind, table in tables.items():
                tables[kind], is_sequence = table.gather() if self.gather else table, kind == "sequence"
                nodes = NodeIndex(pa.array(np.arange(len(table)))) if is_sequence else data.nodes
                embeddings[kind] = Contents(nodes, tables[kind], layout.blocks_of(sequences=is_sequence))
            if (untrained := np.count_nonzero(~embeddings["token"].trained)) > 0.01 * len(data.nodes):
                cause = "a callback stopped training early, or " * stopped + data.why_untrained
                share = f"{untrained / len(data.nodes):.1%} of the vectors ({untrained:,} of {len(data.nodes):,})"
                warn(f"{share} are untrained: {cause} `trained` marks the others.")
            if useless := _check(data, tables["token"], history, stopped):
                warn(useless)
            if not self.gather:
                unless_handed_over.pop_all()
        attributes = {"corpus_summary": summary, **(data.chosen or {})} if summary else {}
        return Fitted(embeddings, history, {f"{name}_": value for name, value in attributes.items()})

    def _train(
        self, data: TrainingData, start: WarmStart | None, measure: Callable[[list[Table]], Record], stack: ExitStack
    ) -> tuple[Tables, Layout, list[Record]]:
        """The results' tables, which `stack` closes, their layout, and the history."""
        stages, first = [stage for stage in data.stages if stage.corpus.pairs], data.stages[0]
        counts: dict[ResultKind, int] = {
            "context": len(data.nodes) * self.keep_context,
            "token": len(data.nodes),
            "sequence": first.corpus.num_sequences,
        }
        dim = first.settings.width * first.of
        result_bytes = 4 * dim * sum(counts.values())
        states = [self.checkpoint.state_of(stage.number) if self.checkpoint else None for stage in stages]
        if self.checkpoint and _is_weighed_otherwise(stages, states):
            self.monitor.note("The checkpoint is from a release that weighed this data otherwise. Starting again.")
            self.checkpoint.forget()
            states = [None] * len(stages)
        has_head_start = states[0].spec.head_start if states[0] else bool(stages[0].head_start) and not start
        stages = [stage.started(has_head_start) for stage in stages]
        sizes = [size_of(it.corpus, it.settings, own and own.spec) for it, own in zip(stages, states, strict=True)]
        if states[0]:  # a later stage's blocks must line up with those of the first
            sizes = [size._replace(blocks=states[0].spec.blocks) for size in sizes]
        # The result is filled beside the inputs, and waits beside a second stage.
        size = Size(*map(max, zip(*sizes, strict=True)))
        peak_bytes = 4 * dim * len(data.nodes) * data.finish.peak_tables if data.finish else 2 * result_bytes
        ahead = stages[0].head_start.peak_bytes if stages[0].head_start and not all(states) else 0
        beside_model = result_bytes * (len(stages) > 1) + max(ahead - size.episode_bytes, 0)
        rows_bytes = max(peak_bytes, size.model_bytes + beside_model)
        workers = place(self.runtime, size, rows_bytes)
        if self.gather:
            gathered = 4 * dim * len(data.nodes) * data.finish.results if data.finish else result_bytes
            require_memory(gathered, "The result", "Lower dim or, on a cluster, pass gather=False.")

        tables: Tables = {}
        history: list[Record] = []
        for stage, state, size in zip(stages, states, sizes, strict=True):
            if not start and self.monitor.stops_at(stage.number, 0):  # one that is not trained still keeps old vectors
                break
            if state is None:
                spec = choose_grid(stage.corpus, stage.settings, size)._replace(head_start=has_head_start)
                state = TrainingState(spec, [], None)
            with closing(Trainer(stage, state, start, self.runtime, workers)) as trainer:
                trainer.train(self.monitor, self.checkpoint, measure)
                history += trainer.state.history
                layout = trainer.plan.grid.layout
                for kind in filter(counts.get, counts):
                    if kind not in tables:
                        members = [layout.members(at, sequences=kind == "sequence")[0] for at in range(layout.blocks)]
                        tables[kind] = stack.enter_context(closing(Table.zeros(self.runtime, workers, members, dim)))
                    trainer.write_result(tables[kind], kind)
        return tables, layout, history


def _is_weighed_otherwise(stages: list[Stage], states: list[TrainingState | None]) -> bool:
    """Whether going on would mix two ways of drawing the pairs."""
    if not states[0] or all(state and len(state.history) == state.spec.episodes for state in states):
        return False
    saved, counts = states[0].spec.counts, stages[0].corpus.counts
    return not np.allclose(saved / saved.max(), counts / counts.max(), rtol=1e-3, atol=1e-9)


def _check(data: TrainingData, table: Table, history: list[Record], stopped: bool) -> str | None:
    pairs = sum(record["pairs"] for record in history) // len(data.stages)
    first_order = all(stage.settings.one_matrix for stage in data.stages)
    advice = "A callback stopped it early: let it go on." if stopped else data.train_longer
    rate = data.stages[0].settings.learning_rate
    return check_vectors(table, data.links, pairs, rate, first_order, data.is_refined, advice)
