"""What DeepWalk, LINE and Word2Vec share: their parameters, their training, and the checks of its result."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError, warn
from neembed.embedding import Contents
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.models.base import Model
from neembed.models.diagnostics import check_vectors
from neembed.models.fitting import Fit
from neembed.models.refresh import WarmStart
from neembed.models.validation import cosines
from neembed.objectives.skip_gram import SkipGram
from neembed.table import TableShard
from neembed.training.interface import OUTPUTS, Corpus
from neembed.training.trainer import Trainer

if TYPE_CHECKING:
    from neembed.embedding import Embedding


@dataclass(kw_only=True, eq=False, repr=False)
class SkipGramModel(Model):
    """The parameters of skip-gram, word2vec's way to train: nodes that occur together get similar vectors.

    loss: "ns" for negative sampling, "hs" for hierarchical softmax, or "both".
    negative: the random nodes, or negatives, that each pair is told apart from.
    ns_exponent: negatives are drawn by their counts to this power.
    """

    loss: Literal["ns", "hs", "both"] = "ns"
    negative: int = 5
    ns_exponent: float = 0.75

    if TYPE_CHECKING:
        context_embedding_: Embedding = field(init=False)

    def _require_fit_options(self, given: list[str]) -> None:
        if "keep_context" in given and (self.loss == "hs" or self.get_params().get("order", 2) != 2):
            way_out = 'Use loss="ns" or loss="both".' if self.loss == "hs" else "Use order=2."
            raise InputError(f"keep_context needs context vectors, which {self!r} does not have. {way_out}")

    def _objective(self, width: int, context_counts: np.ndarray, **more: Any) -> SkipGram:
        negative, hierarchical = 0 if self.loss == "hs" else self.negative, self.loss != "ns"
        return SkipGram(width, self.learning_rate, context_counts, negative, self.ns_exponent, hierarchical, **more)

    def _train_on_windows(
        self, fit: Fit, nodes: NodeIndex, corpus: Corpus, start: WarmStart | None, peak_tables: int = 2
    ) -> dict[str, Any]:
        """`peak_tables` is the most that the model holds at once, in sizes of the result."""
        frozen = start.frozen(corpus.counts) if start else None
        trainer = fit.trainer(corpus, self._objective(self.dim, corpus.counts, frozen=frozen))
        result_bytes = 4 * self.dim * (len(nodes) * (1 + fit.keep_context) + corpus.num_sequences)
        fit.start(trainer, fit.place([trainer.footprint], peak_tables * result_bytes, result_bytes))
        return run_skip_gram(fit, trainer, nodes, start)

    def _review(self, fit: Fit, vectors: Contents, links: ArcShards, why_untrained: str, train_longer: str) -> None:
        """Score the finished vectors, and warn if they are of little use. `links` say which should be alike."""
        if not fit.was_stopped and not any(record["pairs"] for record in fit.history):
            raise InputError("There is no pair to train: subsampling dropped them all. Raise sample, or set it to 0.")
        if fit.refresh and fit.refresh.is_foreign:
            fit.refresh.scale_new_rows(vectors.nodes, vectors.table)
        fit.history[-1].update(fit.validate(cosines(vectors.table.take)))
        if (untrained := np.count_nonzero(~vectors.trained)) > 0.01 * len(vectors):
            cause = "a callback stopped training early, or " * fit.was_stopped + why_untrained
            share = f"{untrained / len(vectors):.1%} of the vectors ({untrained:,} of {len(vectors):,})"
            warn(f"{share} are untrained: {cause} `trained` marks the others.")
        pairs = sum(record["pairs"] for record in fit.history) // fit.monitor.stages
        advice = "A callback stopped it early: let it go on." if fit.was_stopped else train_longer
        if useless := check_vectors(vectors.table, links, pairs, self.get_params(), advice):
            warn(useless)


def run_skip_gram(
    fit: Fit, trainer: Trainer, nodes: NodeIndex, start: WarmStart | None, **labels: Any
) -> dict[str, Any]:
    """Train from the old vectors, if there are any, and free the trainer. Returns the embeddings by their names."""
    if start and not trainer.done:
        start.put_into(trainer)
    fit.train(trainer, cosines(lambda tokens: trainer.select(tokens).pull()), **labels)
    if start:  # after the last save, so that a resume does it once too
        start.shorten_moves(trainer)

    trainer.end_training(keep_outputs=fit.keep_context)
    layout = trainer.grid.layout
    results = {"embedding_": Contents(nodes, fit.hold(trainer.table()), layout.blocks_of())}
    if fit.keep_context:
        (contexts := fit.hold(trainer.table(OUTPUTS))).group.map(_flag_moved_rows)
        results["context_embedding_"] = Contents(nodes, contexts, layout.blocks_of())
    if layout.num_sequences:
        numbers, table = np.arange(layout.num_sequences), fit.hold(trainer.table(sequences=True))
        results["sequence_embedding_"] = Contents(NodeIndex(pa.array(numbers)), table, numbers % layout.blocks)
    trainer.close()
    return results


def _flag_moved_rows(contexts: TableShard) -> None:
    """They start at zero."""
    contexts.block.trained[:] = contexts.block.rows.any(axis=1)
