"""What all models share: scikit-learn's protocol, and `fit`, which opens its options and calls the model's `_train`."""

import os
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from neembed.base import checks, html
from neembed.base.errors import InputError, WorkerLost
from neembed.base.estimator import Estimator
from neembed.base.progress import Callback, Monitor, shows_progress
from neembed.embedding import Contents, Embedding, embedding_of, origin
from neembed.graph import Graph
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.kernels.jit import on_first_compile
from neembed.models.fitting import Fit
from neembed.models.parameters import advice_on_foreign, checked
from neembed.models.refresh import open_refresh
from neembed.models.validation import Validation
from neembed.runtime import choose_runtime, despite_losses
from neembed.training.checkpoint import Checkpoint
from neembed.training.trainer import GridOptions

UPDATING = threading.Lock()  # or of two updates at once, one would be lost
_COMPILING = "Compiling code, which takes some seconds. Later runs will find it ready."


@dataclass(kw_only=True, eq=False, repr=False)
class Model(Estimator):
    """The parameters that all models take.

    dim: the width of the vectors.
    learning_rate: the first rate, which falls to zero.
    seed: the same seed gives the same result.
    threads: threads here, or on each worker. By default, all cores. It never changes the result.
    blocks: the parts that the model is cut into, and so the most threads or workers that can train at once. More cost a
        little quality. By default, 1 below 288 nodes, 8 for 10,000, 32 for 100,000, and 64 for a million.
    episode_size: the most pairs of nodes in an episode, which is the training between two progress reports. Longer
        ones take more memory and less network traffic. By default, chosen by the data.
    """

    dim: int = 128
    learning_rate: float = 0.025
    seed: int = 0
    threads: int | None = None
    blocks: int | None = None
    episode_size: int | None = None

    if TYPE_CHECKING:  # `fit` sets these, which are no parameters
        embedding_: Embedding = field(init=False)
        history_: pd.DataFrame = field(init=False)

    def __new__(cls, *data: Any, **parameters: Any) -> Self:
        if data and cls.__module__.startswith("neembed."):
            raise TypeError(f"{cls.__name__} takes keywords only. Pass the data to fit: {cls.__name__}().fit(data).")
        return super().__new__(cls, **parameters)

    @classmethod
    def _instead_of(cls, name: str, known: Collection[str]) -> str:
        return advice_on_foreign(name, known) or super()._instead_of(name, known)

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        client: Any = "auto",
        worker_addresses: Sequence[str] | None = None,
        gather: bool = True,
        checkpoint: FilePath | None = None,
        checkpoint_every: float = 300.0,
        storage_options: StorageOptions = None,
        init: Embedding | FilePath | None = None,
        freeze: bool = False,
        keep_missing: bool = True,
        keep_context: bool = False,
        validation: Any = None,
        progress: bool | Literal["auto"] = "auto",
        callbacks: Iterable[Callback] = (),
    ) -> Self:
        """Train, and set `embedding_` and `history_`. `y` is ignored: scikit-learn's tools pass one.

        client: a Dask client, "auto" for the current one if there is one, or None to train in this process.
            Inside a Dask task, "auto" trains in that task.
        worker_addresses: the only workers to use.
        gather: with False, the vectors stay on the workers until `embedding_.close()`.
        checkpoint: a folder or fsspec URL, written at most every `checkpoint_every` seconds and at the end. The same
            call goes on from it, and a fit that loses a worker goes on with the rest.
        storage_options: for the fsspec file system of a URL.
        init: an earlier embedding, or the path of an export, whose space the new vectors should stay in.
        freeze: keep the vectors from `init` exactly as they are.
        keep_missing: keep the ids of `init` that the data lacks, as they are. With False they are left out.
        keep_context: also set `context_embedding_`, with each node's second vector, which stands for it as another's
            neighbour. Their products with `embedding_` say how likely a pair is.
            `loss="hs"` and first-order LINE have none.
        validation: held-out pairs, as from `evaluate.split_edges`. `history_` gains `validation_auc`: how often one
            scores above a random pair. The vectors are the same without it.
        progress: whether to show a bar; "auto" does in a terminal or a notebook. Without it, notes go to the `neembed`
            logger at level INFO.
        callbacks: each gets every new row of `history_` as a dict, and can return True to stop training.

        `history_` is a DataFrame with a row for each `episode`: its `pairs`, `learning_rate` and mean `loss`, LINE's
        `order`, and the `bytes_moved` between workers. Its time is split into `corpus_seconds` (waiting for walks or
        other data), `expand_seconds` (making pairs), `train_seconds`, `wait_seconds` (idle) and `checkpoint_seconds`.
        """
        parameters = checked(self.get_params())
        described = {"model": type(self).__name__, **parameters}
        threads, show = described.pop("threads"), shows_progress(progress)
        gather, keep_context = checks.flags(gather=gather, keep_context=keep_context)
        freeze, keep_missing = checks.flags(freeze=freeze, keep_missing=keep_missing)
        given = {"init": init is not None, "freeze": freeze, "keep_context": keep_context}
        self._require_fit_options([name for name in given if given[name]])
        if init is not None:
            described["init"] = {"freeze": freeze, "keep_missing": keep_missing}
        elif freeze:
            raise InputError("freeze needs init: the embedding to start from.")
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise InputError(f"checkpoint must be the path or URL of a folder, not {public_name(repr(checkpoint))}.")
        every = checks.number("checkpoint_every", checkpoint_every, 0, float("inf"))
        validation = None if validation is None else Validation(validation, data)

        with ExitStack() as stack:
            monitor = stack.enter_context(closing(Monitor(type(self).__name__, show, _checked_callbacks(callbacks))))
            stack.enter_context(on_first_compile(lambda: monitor.note(_COMPILING)))
            runtime = stack.enter_context(closing(choose_runtime(client, worker_addresses, threads)))
            saved = None if checkpoint is None else Checkpoint(Folder(checkpoint, storage_options), every, described)
            choices = saved.choices if saved else {}
            model = copy(self)  # with plain values, and with what "auto" came to when the checkpoint began
            vars(model).update({name: choices.get(name, value) for name, value in parameters.items()})

            edges, refresh = origin.edges_of(data) if isinstance(data, Graph) else {}, None
            if init is not None:  # old vectors in actors would be lost with a worker, and the fit could not go on
                reading = {"client": client, "gather": gather or saved is not None, "storage_options": storage_options}
                refresh = stack.enter_context(open_refresh(init, described, edges, choices, **reading))
            options = GridOptions(model.seed, model.blocks, model.episode_size)
            fit = Fit(runtime, monitor, options, saved, gather, keep_context, refresh, validation)
            described = described | (refresh.origin(data) if refresh else edges)
            results = model._train_despite_losses(stack.enter_context(model._read(data, fit)), fit, described)

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        for name, value in results.items():
            setattr(self, name, embedding_of(value) if isinstance(value, Contents) else value)
        return self

    def _train_despite_losses(self, data: Any, fit: Fit, described: origin.Parameters) -> dict[str, Any]:
        """Recovery has no path of its own: it starts over on the other workers, and finds the checkpoint."""

        def attempt() -> dict[str, Any]:
            with (own := fit.new_attempt()).stack:
                results = self._train(data, own) | {"history_": pd.DataFrame(own.history)}
                space = origin.space_to_join(described, results["embedding_"].table)
                embeddings = {name: it for name, it in results.items() if isinstance(it, Contents)}
                for name, it in embeddings.items():
                    results[name] = replace(it, table=it.table.gather() if fit.gather else it.table).noting(
                        described | space
                    )
                own.results += [results[name].table for name in embeddings]
                return results

        if saved := fit.checkpoint:
            advice = "The checkpoint is kept: mend the cluster, and make the same call again."
            return despite_losses(
                fit.runtime, attempt, "Going on from the last checkpoint", advice, saved.saves.__len__
            )
        try:
            return attempt()
        except WorkerLost as lost:
            advice = "Give fit a checkpoint (--checkpoint), and it can go on from there."
            raise WorkerLost(f"{lost} The model is gone. {advice}", lost.address) from None

    def _repr_html_(self) -> str:
        rows = {"Parameters": html.verbatim(f"{name}={value!r}" for name, value in self.get_params().items())}
        rows["Training"] = _training_summary(self.history_) if hasattr(self, "history_") else "Not fitted"
        for title, name in (("Embedding", "embedding_"), ("Sequences", "sequence_embedding_")):
            if hasattr(self, name):
                rows[title] = html.verbatim([repr(getattr(self, name))])
        return html.table(type(self).__name__, rows)

    def _require_fit_options(self, given: list[str]) -> None:
        """Refuse those of `init`, `freeze` and `keep_context` that were given, and that the model cannot follow."""
        if given:
            raise InputError(f"{type(self).__name__} takes no {given[0]}.")

    def _read(self, data: Any, fit: Fit) -> AbstractContextManager[Any]:
        """Take in data that can be read only once, for `_train`."""
        return nullcontext(data)

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        """One attempt. Returns the fitted attributes by name, with `Contents` for each embedding."""
        raise NotImplementedError


def _checked_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [] if callbacks is None else [callbacks]
    if not all(map(callable, listed)):
        raise InputError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed


def _training_summary(history: pd.DataFrame) -> str:
    """A line for each order of LINE, whose losses are not comparable."""
    history = history[history["pairs"] > 0]  # an episode without pairs has no loss
    stages = history.groupby("order") if "order" in history else [(None, history)]
    lines = [
        ("" if order is None else f"Order {order}: ")
        + f"{stage['pairs'].sum():,} pairs, last loss {stage['loss'].iloc[-1]:.3f}"
        for order, stage in stages
        if len(stage)
    ]
    return "\n".join(lines) or "Stopped before the first pair"
