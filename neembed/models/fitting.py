"""One attempt at a fit: what the user's options have opened, and the steps that every model takes with it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.memory import require_memory
from neembed.base.progress import Monitor
from neembed.graph.nodes import NodeIndex
from neembed.models.refresh import Refresh
from neembed.models.validation import PairScorer, Validation
from neembed.runtime import Footprint, Runtime
from neembed.training.checkpoint import Checkpoint, Record
from neembed.training.interface import Corpus, Objective
from neembed.training.trainer import GridOptions, Trainer


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


@dataclass
class Fit:
    """A lost worker ends the attempt and frees all that it holds. The next one finds the checkpoint."""

    runtime: Runtime
    monitor: Monitor
    options: GridOptions
    checkpoint: Checkpoint | None = None
    gather: bool = False
    keep_context: bool = False
    refresh: Refresh | None = None
    validation: Validation | None = None
    stack: ExitStack = field(default_factory=ExitStack, init=False)
    results: list[Any] = field(default_factory=list, init=False)  # that outlive the attempt
    history: list[Record] = field(default_factory=list, init=False)

    def new_attempt(self) -> "Fit":
        """With the same options, and nothing held or trained."""
        return replace(self)

    def hold(self, resource: C) -> C:
        """It is closed when the attempt ends, unless it has become a result."""
        self.stack.callback(lambda: None if resource in self.results else resource.close())
        return resource

    def trial(self, label: str, name: str) -> "Fit":
        """For a fit on the way to this one, to be run within its `stack`. Callbacks and validation do not see it."""
        trial = Fit(
            self.runtime, self.monitor.aside(label), self.options, self.checkpoint and self.checkpoint.aside(name)
        )
        trial.hold(trial.monitor)
        return trial

    def begin(self, nodes: NodeIndex, fingerprint: Callable[[], str]) -> None:
        """Check the checkpoint and the held-out pairs against the data. `fingerprint` tells all of it but the ids."""
        if self.checkpoint:
            old = self.refresh.fingerprint() if self.refresh else ""
            self.checkpoint.require_data(digest(nodes.ids) + fingerprint() + old)
        if self.validation:
            self.validation.draw_negatives(nodes, self.refresh.old.parameters if self.refresh else {})

    def trainer(self, corpus: Corpus, objective: Objective, stage: int = 0, **options: Any) -> Trainer:
        return Trainer(corpus, objective, self.options._replace(**options), self.checkpoint, stage)

    def place(self, footprints: Sequence[Footprint], peak_bytes: int = 0, result_bytes: int = 0) -> list[str]:
        """Workers with room for each footprint in turn, and for the `peak_bytes` of tables that follow training."""
        most = Footprint(*map(max, zip(*footprints, strict=True)))
        or_episodes = " or episode_size" if 4 * most.batch > most.rows else ""
        way_out = (
            f"Lower dim{or_episodes} to need less. Raise blocks to spread it over more than {most.blocks} workers."
        )
        needed = most._replace(rows=max(most.rows, peak_bytes))
        workers = self.runtime.place(needed, "Training this model", way_out=way_out)
        if self.gather:
            require_memory(result_bytes, "The result", "Lower dim or, on a cluster, pass gather=False.")
        return workers

    def start(self, trainer: Trainer, workers: list[str]) -> None:
        trainer.start(self.runtime, workers)
        self.hold(trainer)

    def train(self, trainer: Trainer, score: PairScorer | None = None, **labels: Any) -> None:
        """`score` is for `validation`, and `labels` are the first columns of the history."""
        trainer.train(self.monitor, lambda record: labels | record | self.validate(score))
        self.history += trainer.history

    def validate(self, score: PairScorer | None) -> Record:
        if self.validation and not score:
            raise InputError("This model takes no validation.")
        return {"validation_auc": self.validation.auc(score)} if self.validation and score else {}

    @property
    def was_stopped(self) -> bool:
        """By a callback, at any point before the end of the last stage."""
        return self.monitor.stops_at(self.monitor.stages, 0)
