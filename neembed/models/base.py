"""What all models share: scikit-learn's protocol, and `fit`."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from neembed.base import checks, html
from neembed.base.errors import InputError
from neembed.base.estimator import Estimator
from neembed.base.progress import Callback, Monitor, shows_progress
from neembed.embedding import Embedding, contents_of, embedding_of, origin
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.kernels.jit import on_first_compile
from neembed.models.fitting import Fit, Fitted, Prepare
from neembed.models.parameters import Parameters, advice_on_foreign, checked
from neembed.models.refresh import can_go_on, open_refresh
from neembed.models.validation import Validation
from neembed.runtime import choose_runtime
from neembed.training.checkpoint import Checkpoint

_COMPILING = "Compiling kernels, which takes some seconds. Later runs will find them ready."
_ATTRIBUTES = {"token": "embedding_", "context": "context_embedding_", "sequence": "sequence_embedding_"}


@dataclass(kw_only=True, eq=False, repr=False)
class Model(Estimator):
    """The parameters that all models take.

    dim: the width of the vectors.
    loss: "ns" for negative sampling, "hs" for hierarchical softmax, or "both".
    negative: negatives for each pair.
    ns_exponent: negatives are drawn by their counts to this power.
    learning_rate: the first rate, which falls to zero.
    seed: the same seed gives the same result.
    threads: threads here, or on each worker. By default, all cores.
    blocks: blocks of the grid, which cap the threads and workers. By default, chosen by the data.
    episode_size: pairs in an episode. By default, chosen by the data.
    """

    dim: int = 128
    loss: Literal["ns", "hs", "both"] = "ns"
    negative: int = 5
    ns_exponent: float = 0.75
    learning_rate: float = 0.025
    seed: int = 0
    threads: int | None = None
    blocks: int | None = None
    episode_size: int | None = None

    if TYPE_CHECKING:  # `fit` sets these, which are no parameters
        embedding_: Embedding = field(init=False)
        sequence_embedding_: Embedding = field(init=False)
        context_embedding_: Embedding = field(init=False)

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
        gather: with False, the vectors stay in actors on the workers until `embedding_.close()`.
        checkpoint: a folder or fsspec URL, written at most every `checkpoint_every` seconds and at the end. The same
            call goes on from it, and a fit that loses a worker goes on with the rest.
        init: an earlier embedding, or the path of an export, whose space the new vectors should stay in.
        freeze: keep the vectors from `init` exactly as they are.
        keep_missing: keep the ids of `init` that the data lacks, as they are. With False they are left out.
        keep_context: also set `context_embedding_`, whose products with `embedding_` say how likely a pair is.
        validation: held-out pairs, as from `evaluate.split_edges`. `history_` gains `validation_auc`: how often one
            scores above a random pair. The vectors are the same without it.
        progress: whether to show a bar; "auto" does in a terminal or a notebook.
        callbacks: each gets every episode's row of `history_` as a dict, and can return True to stop training.
        """
        parameters = checked(self.get_params())
        threads = parameters.pop("threads")
        described = {"model": type(self).__name__, **parameters}
        show = shows_progress(progress)
        gather, keep_context = checks.flags(gather=gather, keep_context=keep_context)
        freeze, keep_missing = checks.flags(freeze=freeze, keep_missing=keep_missing)
        options = {"init": init is not None, "freeze": freeze, "keep_context": keep_context}
        self._require_fit_options([name for name, is_given in options.items() if is_given])
        if init is not None:
            described["init"] = {"freeze": freeze, "keep_missing": keep_missing}
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise InputError(f"checkpoint must be the path or URL of a folder, not {public_name(repr(checkpoint))}.")
        every = checks.number("checkpoint_every", checkpoint_every, 0, float("inf"))
        validation = None if validation is None else Validation(validation, data)

        with ExitStack() as stack:
            monitor = stack.enter_context(closing(Monitor(type(self).__name__, show, _checked_callbacks(callbacks))))
            runtime = stack.enter_context(closing(choose_runtime(client, worker_addresses, threads)))
            saved = None if checkpoint is None else Checkpoint(Folder(checkpoint, storage_options), every, described)
            parameters |= saved.choices if saved else {}
            # Old vectors in actors would be lost with a worker, and the fit could not go on.
            reading = {"client": client, "gather": gather or saved is not None, "storage_options": storage_options}
            keep_missing = parameters.pop("keep_missing", keep_missing)
            refresh = stack.enter_context(open_refresh(init, freeze, keep_missing, parameters["dim"], **reading))
            old = contents_of(refresh.old).parameters if refresh else {}
            own = origin.edges_of(data) if isinstance(data, Graph) else {}
            if refresh:
                refresh = refresh._replace(arcs=origin.arcs_learnt(own), as_given="as_given" in parameters)
                if not refresh.as_given and not can_go_on(old, parameters):
                    refresh, described = refresh._replace(is_foreign=True), described | {"foreign_init": True}
            fit = Fit(runtime, monitor, saved, gather, keep_context, refresh, validation)
            stack.enter_context(on_first_compile(lambda: monitor.note(_COMPILING)))
            described = described | origin.edges_seen(old, own)
            if refresh and own and refresh.hides_size(data.nodes):
                described["size_unknown"] = True
            fitted = self._run(fit, data, parameters, threads)
            described |= origin.space_to_join(
                old, (contents_of(refresh.old) if refresh else fitted.embeddings["token"]).table
            )

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        for kind, contents in fitted.embeddings.items():
            setattr(self, _ATTRIBUTES.get(kind, f"{kind}_"), embedding_of(contents.noting(described)))
        vars(self).update(fitted.attributes)
        self.history_ = pd.DataFrame(fitted.history)
        return self

    def _repr_html_(self) -> str:
        rows = {"Parameters": html.verbatim(f"{name}={value!r}" for name, value in self.get_params().items())}
        rows["Training"] = _training_summary(self.history_) if hasattr(self, "history_") else "Not fitted"
        for title, name in (("Embedding", "embedding_"), ("Sequences", "sequence_embedding_")):
            if hasattr(self, name):
                rows[title] = html.verbatim([repr(getattr(self, name))])
        return html.table(type(self).__name__, rows)

    def _require_fit_options(self, given: list[str]) -> None:
        """Refuse those of `fit`'s options that the model cannot follow."""
        if "keep_context" in given and (self.loss == "hs" or self.get_params().get("order", 2) != 2):
            way_out = 'Use loss="ns" or loss="both".' if self.loss == "hs" else "Use order=2."
            raise InputError(f"keep_context needs context vectors, which {self!r} does not have. {way_out}")

    def _run(self, fit: Fit, data: Any, parameters: Parameters, threads: int | None) -> Fitted:
        with self._open(data, parameters, fit.refresh.ids_to_keep if fit.refresh else None, threads) as prepare:
            return fit.run(prepare)

    def _open(
        self, data: Any, parameters: Parameters, more_ids: NodeIndex | None, threads: int | None
    ) -> AbstractContextManager[Prepare]:
        """Take in what can be read only once. The rest is prepared again after a worker is lost."""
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
