"""One fit: its stages in turn, again from the checkpoint if a worker is lost."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.digest import digest
from neembed.base.errors import InputError, WorkerLost
from neembed.base.progress import Monitor
from neembed.embedding import Embedding
from neembed.models.gathering import new_result
from neembed.models.refresh import Refresh
from neembed.training.checkpoint import Checkpoint, Record
from neembed.training.site import Site
from neembed.training.trainer import Stage, train

_MAX_LOSSES = 8  # in a row with no new checkpoint: something keeps killing the workers


class Work(NamedTuple):
    """A model's data, ready to train. With two stages, each fills half of the columns, at unit length."""

    ids: pa.Array
    in_data: np.ndarray  # false for ids that are there only for keep_missing
    stages: list[Stage]
    why_no_pairs: str
    why_untrained: str
    corpus_summary: dict[str, int] | None = None


Prepare = Callable[[Site], AbstractContextManager[Work]]


class Fitted(NamedTuple):
    embeddings: list[Embedding]  # the tokens', then the sequences' if they have vectors
    history: list[Record]
    corpus_summary: dict[str, int] | None


class Circumstances(NamedTuple):
    """How a fit runs, as against what it trains."""

    site: Site
    monitor: Monitor
    checkpoint: Checkpoint | None
    gather: bool
    refresh: Refresh | None


def fit_with_recovery(prepare: Prepare, given: Circumstances) -> Fitted:
    site, checkpoint = given.site, given.checkpoint
    saves_at_losses: list[int] = []
    while True:
        try:
            with prepare(site) as work:
                return _fit(work, given)
        except WorkerLost as lost:
            if checkpoint is None:
                advice = "Give fit a checkpoint (--checkpoint), and it will go on with the other workers."
                raise WorkerLost(f"{lost} Its part of the model is gone. {advice}", lost.address) from None
            saves_at_losses.append(checkpoint.saves)
            if saves_at_losses.count(checkpoint.saves) >= _MAX_LOSSES or not site.go_on_without(lost):
                advice = "The checkpoint is kept: mend the cluster, and make the same call again."
                raise WorkerLost(f"{lost} Too few workers stay up to go on. {advice}", lost.address) from None
            warnings.warn(f"{lost} Going on from the last checkpoint without it.", stacklevel=3)


def _fit(work: Work, given: Circumstances) -> Fitted:
    site, monitor, checkpoint, gather, refresh = given
    first = work.stages[0]
    stages = [stage for stage in work.stages if stage.corpus.pairs]
    if not stages:
        raise InputError(f"There is no pair to train: {work.why_no_pairs}")
    if work.corpus_summary:
        summary = work.corpus_summary
        shown = [name for name in summary if summary["tokens_kept"] < summary["tokens"] or "kept" not in name]
        counts = (f"{summary[name]:,} {name.replace('_', ' ')}" for name in shown)
        monitor.note(f"The corpus has {', '.join(counts)}.")
    start = None
    if refresh:
        start, overlap = refresh.match(work.ids, work.in_data)
        monitor.note(overlap)
    if checkpoint:
        checkpoint.require_data(
            digest(work.ids) + first.corpus.fingerprint() + (refresh.fingerprint() if refresh else "")
        )

    history: list[Record] = []
    shape = work.ids, first.corpus.num_sequences, first.settings.width, len(work.stages)
    with closing(new_result(site, gather, *shape)) as result:
        for stage in stages:
            if start or not monitor.stops_at(stage.number, 0):  # a stage that is not trained still keeps old vectors
                with train(stage, site, monitor, checkpoint, start) as trained:
                    result.take(trained, stage.number)
                    history += trained.history
        stopped = monitor.stops_at(len(work.stages), 0)
        if not stopped and not any(record["pairs"] for record in history):
            raise InputError("There is no pair to train: subsampling dropped them all. Raise sample, or set it to 0.")
        embeddings = result.embeddings()
    untrained = len(work.ids) - int(np.count_nonzero(embeddings[0].trained))
    if untrained > 0.01 * len(work.ids):
        cause = "a callback stopped training early." if stopped else work.why_untrained
        share = f"{untrained / len(work.ids):.1%} of the vectors ({untrained:,} of {len(work.ids):,})"
        warnings.warn(f"{share} are untrained: {cause} `trained` marks the others.", stacklevel=4)
    return Fitted(embeddings, history, work.corpus_summary)
